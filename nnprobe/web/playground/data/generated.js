// The data sets that the page draws itself, and painted points.

import { range } from "../../shared/numbers.js";
import { normal, randomNumbers } from "../maths/random.js";
import { problemOf, unscaled } from "./problem.js";

/** @import { Random } from "../maths/random.js" */
/** @import { Settings } from "../settings.js" */

/** Function number k answers 00, 01, 10 and 11 with the four binary digits of k. */
export const BOOLEAN_FUNCTIONS = [
  "always 0", "a AND b", "a AND NOT b", "a", "b AND NOT a", "b", "a XOR b", "a OR b",
  "a NOR b", "a XNOR b", "NOT b", "b IMPLIES a", "NOT a", "a IMPLIES b", "a NAND b", "always 1",
];
export const PAINT_COLOURS = ["blue", "red", "green", "yellow"];

const TEST_POINTS = 200;
const EDGE = 2.4;
const GOLDEN = (Math.sqrt(5) - 1) / 2;
const TURN = 2 * Math.PI;

/** @param {Random} random @param {number} reach */
const within = (random, reach) => reach * (2 * random() - 1);

/** @param {number} radius @param {number} angle */
const polar = (radius, angle) => [radius * Math.cos(angle), radius * Math.sin(angle)];

/**
 * Each kind draws its shape, and gives a function from an example's number to its input and its label.
 * @type {Record<string, (shape: Random, settings: Settings) => (at: number, random: Random) => [number[], number]>}
 */
const KINDS = {
  linear(shape) {
    const [[cos, sin], shift] = [polar(1, TURN * shape()), within(shape, 0.5)];
    return (at, random) => {
      for (;;) {
        const [x, y] = [within(random, 2), within(random, 2)];
        if ((at % 2 ? 1 : -1) * (cos * x + sin * y - shift) > 0.3) return [[x, y], at % 2];
      }
    };
  },
  circle(shape) {
    const [x, y, inner] = [within(shape, 0.2), within(shape, 0.2), 0.7 + 0.3 * shape()];
    return (at, random) => {
      const [across, up] = polar(at % 2 ? inner * Math.sqrt(random()) : 2 - (1.55 - inner) * random(), TURN * random());
      return [[x + across, y + up], at % 2];
    };
  },
  spiral(shape) {
    const [start, winding] = [TURN * shape(), (shape() < 0.5 ? -1.5 : 1.5) * TURN];
    return (at, random) => {
      const along = (((at >> 1) * GOLDEN + 0.02 * random()) % 1) ** 0.6; // These steps leave no gap in an arm.
      return [polar(0.2 + 1.9 * along + within(random, 0.07), start + winding * along + (at % 2) * Math.PI), at % 2];
    };
  },
  random: () => (at, random) => [[within(random, 2), within(random, 2)], at % 2],
  boolean: (_, { truth }) => (at) => [[(at >> 1) & 1, at & 1], (truth >> (3 - (at % 4))) & 1],
  curve(shape) {
    const [phase, frequency] = [TURN * shape(), 1.6 + shape()];
    return (_, random) => {
      const x = within(random, 2.2);
      return [[x], 1.4 * Math.sin(frequency * x + phase)];
    };
  },
  hills(shape) {
    const start = TURN * shape();
    const centres = range(4).map((hill) => polar(1 + 0.5 * shape(), start + (hill * TURN) / 4 + within(shape, 0.3)));
    return (_, random) => {
      const [x, y] = [within(random, 2.2), within(random, 2.2)];
      return [[x, y], centres.reduce((height, [a, b], hill) => height + (hill % 2 ? 2.5 : -2.5) * Math.exp(-((x - a) ** 2) - (y - b) ** 2), 0)];
    };
  },
};

/** @param {string} kind */
export const isRegression = (kind) => kind === "curve" || kind === "hills";

/** Whether the data is a Boolean function's four rows. @param {Settings} settings */
export const isTruthTable = ({ data, noise }) => data === "boolean" && !noise;

/** Two decimals, so that a calculation can be followed by hand. @param {number} value */
const short = (value) => Math.round(100 * value) / 100;

/** @param {string[]} features @param {string[] | null} classes */
function described(features, classes, ends = [-EDGE, EDGE]) {
  return { features, classes, target: classes ? "class" : "y", scaling: unscaled(features.length), targets: null, limits: [ends, ends] };
}

/** Noise moves the inputs, or in regression the label. More points add to the same first ones. @param {Settings} settings */
export function generatedProblem(settings) {
  const { data, draw, noise, points } = settings;
  const example = KINDS[data](randomNumbers(draw, 2), settings);
  const examples = (isTruthTable(settings) ? [4] : [points, TEST_POINTS]).flatMap((count, split) => {
    const random = randomNumbers(draw, 3 + split);
    const blurred = (/** @type {number} */ value) => short(value + noise * normal(random));
    return range(count).map((at) => {
      const [input, label] = example(at + 1000 * split, random);
      return isRegression(data) ? { input: input.map(short), label: blurred(label), isTest: split > 0 } : { input: input.map(blurred), label, isTest: split > 0 };
    });
  });
  // The plane grows until it holds every training point.
  const [centre, usual] = data === "boolean" ? [0.5, 1.1] : [0, EDGE];
  const places = examples.flatMap(({ input, label, isTest }) => (isTest ? [] : data === "curve" ? [label] : input));
  const reach = Math.max(usual, ...places.map((value) => 1.05 * Math.abs(value - centre)));
  const [features, classes] = data === "boolean" ? [["a", "b"], ["0", "1"]] : [data === "curve" ? ["x"] : ["x1", "x2"], isRegression(data) ? null : PAINT_COLOURS.slice(0, 2)];
  return problemOf(examples, described(features, classes, [centre - reach, centre + reach]));
}

/**
 * A painted point as one whole number: a byte for each input, a bit for a test point, and two for the class.
 * From the eleventh point on, every fifth is a test point. It stays one when others are erased.
 * @param {number[]} place @param {number} label @param {number} position
 */
export const paintedCode = ([x, y], label, position) =>
  (Math.round(50 * x + 128) << 11) | (Math.round(50 * y + 128) << 3) | (position >= 10 && position % 5 === 0 ? 4 : 0) | label;

/** @param {Settings} settings */
export function paintedProblem({ painted, classes }) {
  const examples = painted.map((code) => ({
    input: [code >> 11, (code >> 3) & 255].map((byte) => (byte - 128) / 50),
    label: code & 3,
    isTest: (code & 4) > 0,
  }));
  return problemOf(examples, described(["x1", "x2"], PAINT_COLOURS.slice(0, classes)));
}
