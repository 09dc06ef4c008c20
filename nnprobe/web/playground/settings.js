// Everything that a link restores, and what follows from it.

import { range } from "../shared/numbers.js";
import { isRegression } from "./data/generated.js";
import { SEEDS } from "./maths/seeds.js";

/** @import { Problem } from "./data/problem.js" */

export const DEFAULTS = {
  /** 0 is none. */
  lesson: 0,
  data: "circle",
  /** The number of the Boolean function. */
  truth: 6,
  /** The data's seed. */
  draw: 0,
  noise: 0,
  points: 200,
  /** Codes of `paintedCode`. */
  painted: /** @type {number[]} */ ([]),
  classes: 2,
  hidden: [4],
  filters: 0,
  activation: "tanh",
  optimizer: "adam",
  loss: "cross_entropy",
  rate: 0.03,
  batch: 10,
  l2: 0,
  /** How long one press of Train lasts. */
  epochs: 100,
  /** The fit at which a seed has solved the task. */
  goal: 1,
  speed: "normal",
  /** The seed that is open. */
  seed: 0,
  /** A seed, then the weights that were set for it by hand. */
  guess: /** @type {number[]} */ ([]),
};

/** @typedef {typeof DEFAULTS} Settings */

export const MOST_LAYERS = 4;
export const MOST_UNITS = 8;
export const MOST_PAINTED = 600;
export const MOST_WEIGHT = 1e6;
export const DIGITS_WIDTHS = [8, 16, 32];
export const DIGITS_DEFAULTS = { data: "digits", hidden: [16], filters: 0, activation: "relu", optimizer: "adam", loss: "cross_entropy", rate: 0.003, batch: 30, l2: 0.01, epochs: 3, goal: 0.85 };

/** The values that a setting may take. */
export const CHOICES = {
  lesson: range(9),
  data: ["linear", "circle", "spiral", "random", "boolean", "curve", "hills", "painted", "digits", "table"],
  truth: range(16),
  noise: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8],
  points: [4, 6, 10, 15, 20, 30, 40, 60, 100, 150, 200, 250, 350, 500],
  classes: [2, 3, 4],
  filters: [0, 4, 6, 8],
  activation: ["tanh", "sigmoid", "relu", "step"],
  optimizer: ["perceptron", "sgd", "adam"],
  loss: ["cross_entropy", "squared_error", "absolute_error"],
  rate: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10],
  batch: [1, 4, 10, 30, 100, 0],
  l2: [0, 0.0001, 0.001, 0.003, 0.01, 0.03, 0.1],
  epochs: [1, 3, 10, 30, 100, 300, 1000, 3000],
  goal: [1, 0.99, 0.95, 0.9, 0.85, 0.8],
  speed: ["slow", "normal", "full"],
  seed: range(SEEDS),
};

/** @type {(low: number, high: number) => (value: number) => boolean} */
const isWhole = (low, high) => (value) => Number.isInteger(value) && value >= low && value <= high;

/** Checks of the settings that have no list. @type {Record<string, (value: any) => boolean>} */
const CHECKS = {
  draw: isWhole(0, 1e9),
  painted: (codes) => codes.length <= MOST_PAINTED && codes.every(isWhole(0, 2 ** 19 - 1)),
  hidden: (sizes) => sizes.length <= MOST_LAYERS && sizes.every(isWhole(1, Math.max(...DIGITS_WIDTHS))),
  guess: (values) => !values.length || (CHOICES.seed.includes(values[0]) && values.every((value) => Math.abs(value) <= MOST_WEIGHT)),
};

/** A link's fragment. Lists are joined by underscores, which need no escape. @param {Settings} settings */
export function fragmentOf(settings) {
  const written = (/** @type {unknown} */ value) => [value].flat().join("_");
  const changed = Object.entries(settings).filter(([name, value]) => name === "data" || written(value) !== written(DEFAULTS[name]));
  return new URLSearchParams(changed.map(([name, value]) => [name, written(value)])).toString();
}

/** The settings in a fragment, and the names of those that cannot be used. @param {string} fragment */
export function readFragment(fragment) {
  /** @type {Partial<Settings>} */
  const given = {};
  const refused = [];
  const numberOf = (/** @type {string} */ text) => (text.trim() ? Number(text) : NaN);
  for (const [name, text] of new URLSearchParams(fragment)) {
    if (name === "theme") continue;
    const usual = Object.hasOwn(DEFAULTS, name) ? DEFAULTS[name] : null;
    const value = Array.isArray(usual) ? (text ? text.split("_").map(numberOf) : []) : typeof usual === "number" ? numberOf(text) : text;
    if (usual !== null && (CHECKS[name]?.(value) ?? CHOICES[name].includes(value))) given[name] = value;
    else refused.push(name);
  }
  return { given, refused };
}

/** The usual loss comes first. @param {boolean} isNumeric  Whether the label is a number. */
export const lossesFor = (isNumeric) => (isNumeric ? CHOICES.loss.slice(1) : CHOICES.loss.slice(0, 2));

/** The nearest settings that go together. @param {Settings} settings @param {boolean} isNumeric  Whether the label is a number. @returns {Settings} */
export function consistent(settings, isNumeric = isRegression(settings.data)) {
  const next = { ...settings };
  if (next.data === "digits") {
    next.hidden = next.filters ? [] : next.hidden.slice(0, 1).map((width) => (DIGITS_WIDTHS.includes(width) ? width : 16));
    next.guess = [];
    if (next.activation === "step") next.activation = "relu";
  } else [next.hidden, next.filters] = [next.hidden.map((units) => Math.min(units, MOST_UNITS)), 0];
  if (next.optimizer === "perceptron" && (isNumeric || next.hidden.length || next.filters)) next.optimizer = "adam";
  if (!lossesFor(isNumeric).includes(next.loss)) [next.loss] = lossesFor(isNumeric);
  next.classes = Math.max(next.classes, ...next.painted.map((code) => (code & 3) + 1));
  return next;
}

/** @param {Settings} settings @param {Problem} problem @returns {import("./maths/model.js").Design} */
export function designOf({ data, hidden, filters, activation, optimizer }, { classes, features, train }) {
  const outputs = classes && classes.length > 2 ? classes.length : 1;
  const output = !classes ? "linear" : outputs > 1 ? "softmax" : activation === "step" || optimizer === "perceptron" ? "step" : "sigmoid";
  const inputs = features.length || train.x.length / train.y.length;
  return { inputs, hidden, filters, outputs, activation, output, init: data === "digits" ? "lecun" : "uniform" };
}

/** The perceptron's rule is SGD on a loss of its own. @param {Settings} settings @returns {import("./maths/learner.js").Method} */
export const methodOf = ({ optimizer, loss, rate, batch, l2 }) =>
  optimizer === "perceptron" ? { optimizer: "sgd", loss: "perceptron", rate, batch, l2 } : { optimizer, loss, rate, batch, l2 };

/** The score that counts: on the training points, or for the digits on the test. @param {Settings} settings @param {Pick<import("./maths/seeds.js").Member, "train" | "test">} member */
export const fitOf = ({ data }, member) => (data === "digits" ? member.test : member.train)?.fit ?? NaN;
