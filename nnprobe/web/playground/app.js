// The page's state, and what each change means for the networks in the worker.

import { load, startWorker } from "../shared/blocks.js";
import { generatedProblem, isRegression, paintedProblem } from "./data/generated.js";
import { digitsProblem } from "./data/problem.js";
import { tableProblem } from "./data/table.js";
import { Model } from "./maths/model.js";
import { DEFAULTS, consistent, designOf, methodOf } from "./settings.js";

/** @import { Problem } from "./data/problem.js" */
/** @import { Table } from "./data/table.js" */
/** @import { Settings } from "./settings.js" */
/** @import { Frame } from "./worker.js" */

const DATA_SETTINGS = ["data", "truth", "draw", "noise", "points"];

export class App {
  settings = DEFAULTS;
  /** @type {Table | null} */
  table = null;
  /** Null from a new start until the worker has answered. @type {Frame | null} */
  frame = null;
  /** The position of the example whose calculation is shown. @type {number | null} */
  pattern = null;
  /** The class that is painted, or "erase" or "inspect". @type {number | string} */
  brush = "inspect";
  /** How many commands the worker was sent; and how many before it last started, and before the last guess. */
  counts = { sent: 0, start: 0, guess: 0 };
  guessedAtStep = 0;
  /** The seeds whose weights were set by hand since the last start. @type {Set<number>} */
  byHand = new Set();
  isRunning = false;
  /** Called after the settings change. `isRebuilt` means that the networks started again. @type {(isRebuilt: boolean) => void} */
  onChange = () => {};
  /** Called when the pictures are out of date. */
  onFrame = () => {};

  /** @param {any} digits  The embedded block. */
  constructor(digits) {
    this.digits = { problem: digitsProblem(digits), style: digits.style };
    this.problem = generatedProblem(DEFAULTS);
    this.model = new Model(designOf(DEFAULTS, this.problem));
    this.worker = startWorker("worker");
    this.worker.onmessage = ({ data }) => {
      if (data.heard >= this.counts.start) this.frame = data;
      if (data.heard === this.counts.sent) this.isRunning = data.isRunning;
      this.onFrame();
    };
  }

  static async open() {
    return new App(await load("digits"));
  }

  /** @param {object} commands  Those of worker.js. */
  send(commands) {
    this.counts.sent++;
    this.isRunning = "run" in commands || (this.isRunning && !["start", "pause", "step"].some((name) => name in commands));
    this.worker.postMessage(commands);
    this.onFrame();
  }

  /** Whether the frame is the last that will come. */
  get isSettled() {
    return this.frame !== null && this.frame.heard === this.counts.sent && this.frame.isScored && !this.frame.isRunning;
  }

  /** @param {Settings} settings @param {Table | null} table @returns {Problem} */
  problemFor(settings, table) {
    if (settings.data === "digits") return this.digits.problem;
    if (settings.data === "table" && table) return tableProblem(table, settings.draw);
    return settings.data === "painted" ? paintedProblem(settings) : generatedProblem(settings);
  }

  /**
   * Other data or another network starts the seeds again. Painting, and changes to how they learn, keep their weights.
   * If the table cannot be used, this throws and nothing changes.
   * @param {Partial<Settings>} changes
   */
  change(changes, { table = this.table, isReset = false } = {}) {
    const old = this.settings;
    const asked = { ...old, ...changes };
    const settings = consistent(asked, asked.data === "table" ? table?.choice.isRegression : isRegression(asked.data));
    const differs = (/** @type {string} */ name) => String(settings[name]) !== String(old[name]);
    const isNewData = table !== this.table || DATA_SETTINGS.some(differs);
    const hasNewPoints = isNewData || !this.counts.sent || ["painted", "classes"].some(differs);
    const problem = hasNewPoints ? this.problemFor(settings, table) : this.problem;
    const design = designOf(settings, problem);
    const isNewDesign = JSON.stringify(design) !== JSON.stringify(this.model.design);
    const model = isNewDesign ? new Model(design) : this.model;
    const isRebuilt = isReset || isNewData || isNewDesign;
    const isNewShape = differs("hidden") || differs("data") || table !== this.table;
    if (settings.guess.length !== model.size + 1 || (isNewShape && !changes.guess)) settings.guess = [];

    /** @type {Record<string, unknown>} */
    const commands = {};
    const [seed, ...weights] = settings.guess;
    const method = methodOf(settings);
    if (hasNewPoints) commands.data = { train: problem.train, test: problem.test, scoredRows: problem.scoredRows };
    if (isRebuilt) commands.start = { design, method };
    else if (hasNewPoints || JSON.stringify(method) !== JSON.stringify(methodOf(old))) commands.tune = method;
    if (isRebuilt) this.byHand.clear();
    if (weights.length && (isRebuilt || changes.guess)) {
      this.byHand.add(seed);
      Object.assign(commands, { pause: null, guess: { seed, weights } });
      [this.counts.guess, this.guessedAtStep] = [this.counts.sent + 1, isRebuilt ? 0 : (this.frame?.steps ?? 0)];
    }
    commands.watch = { speed: settings.speed, seed: settings.seed };
    if (isRebuilt && !isReset && this.isRunning) commands.run = settings.epochs;

    if (hasNewPoints) this.pattern = null;
    if (differs("data")) this.brush = settings.data === "painted" ? 0 : "inspect";
    if (isRebuilt) [this.frame, this.counts.start] = [null, this.counts.sent + 1];
    Object.assign(this, { settings, table, problem, model });
    this.send(commands);
    this.onChange(isRebuilt);
  }

  /** The open seed's weights. A guess counts at once, before the worker has confirmed it. @returns {Float64Array} */
  get weights() {
    const [seed, ...guessed] = this.settings.guess;
    if (seed === this.settings.seed && (this.frame?.heard ?? 0) < this.counts.guess) return Float64Array.from(guessed);
    return this.frame?.members[this.settings.seed].weights ?? this.model.initialWeights(this.settings.seed);
  }

  /** Sets one of the open seed's weights by hand. The others are rounded to two decimals, as they are shown. @param {number} at @param {number} value */
  setWeight(at, value) {
    const { seed, guess } = this.settings;
    const isDiverged = this.frame?.members[seed].hasDiverged;
    const others = Array.from(isDiverged ? this.model.initialWeights(seed) : this.weights, (weight, each) =>
      (weight === guess[each + 1] ? weight : Math.round(100 * weight) / 100));
    this.change({ guess: [seed, ...others.with(at, value)] });
  }

  /** @param {number | null} pattern */
  choosePattern(pattern) {
    this.pattern = pattern;
    this.onFrame();
  }
}
