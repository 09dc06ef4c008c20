// One seed's network in training: its weights, its optimizer's state and its order of the examples.

import { range } from "../../shared/numbers.js";
import { LOSSES, answerOf } from "./losses.js";
import { randomNumbers, shuffle } from "./random.js";

/** @import { Model } from "./model.js" */
/** @typedef {{x: Float32Array, y: Float32Array}} Split  Scaled inputs row by row, and their classes or scaled targets. */
/** @typedef {{optimizer: string, loss: string, rate: number, batch: number, l2: number}} Method  A batch of 0 is all examples. */
/**
 * @typedef {object} Score
 * @property {number} loss
 * @property {number} fit  The share of right answers, or R² in regression.
 * @property {Uint8Array} answers  Each example's class.
 */

const [BETA_1, BETA_2, EPSILON] = [0.9, 0.999, 1e-8];
const DIVERGED_AT = 1e12;

/** The last batch of an epoch may be smaller. @param {Split} split @param {Method} method */
export const stepsPerEpoch = ({ y }, { batch }) => Math.ceil(y.length / (batch || y.length)) || 1;

export class Learner {
  /** @param {Model} model @param {number} seed @param {Float64Array} [weights]  In place of those that the seed draws. */
  constructor(model, seed, weights = model.initialWeights(seed)) {
    this.model = model;
    this.weights = weights;
    this.gradient = new Float64Array(model.size);
    this.means = new Float64Array(model.size);
    this.squares = new Float64Array(model.size);
    this.adamSteps = 0;
    this.random = randomNumbers(seed, 1);
    /** @type {number[]} */
    this.order = [];
    this.position = 0;
    this.hasDiverged = false;
  }

  /** Makes Adam start afresh. */
  forgetMomentum() {
    this.means.fill(0);
    this.squares.fill(0);
    this.adamSteps = 0;
  }

  /** One update on the next batch. Each epoch has a new order. @param {Split} split @param {Method} method */
  step(split, method) {
    const count = split.y.length;
    if (this.hasDiverged || !count) return;
    if (this.order.length !== count) [this.order, this.position] = [range(count), 0];
    if (this.position === 0) shuffle(this.order, this.random);
    const end = Math.min(count, this.position + (method.batch || count));
    this.update(split, method, this.order, this.position, end);
    this.position = end % count;
  }

  /**
   * One update on the examples `rows[from]` up to `rows[to]`.
   * @param {Split} split @param {Method} method @param {number[]} rows @param {number} from @param {number} to
   */
  update({ x, y }, method, rows, from, to) {
    const { model, weights, gradient } = this;
    const { rate, l2 } = method;
    const loss = LOSSES[method.loss], share = 1 / (to - from);
    let total = 0;
    for (let at = from; at < to; at++) {
      total += loss(model.forward(weights, x, rows[at]), y[rows[at]], model.design.output, model.last.errors);
      model.backward(weights, gradient);
    }
    for (let i = 0; i < weights.length; i++) gradient[i] = share * gradient[i] + l2 * weights[i];
    if (method.optimizer === "adam") this.scaleByAdam();
    let largest = 0;
    for (let i = 0; i < weights.length; i++) {
      weights[i] -= rate * gradient[i];
      largest = Math.max(largest, Math.abs(weights[i]));
    }
    gradient.fill(0);
    this.hasDiverged = !(Math.max(share * total, largest) < DIVERGED_AT);
  }

  /** Replaces the gradient by Adam's direction. */
  scaleByAdam() {
    const { gradient, means, squares } = this;
    this.adamSteps++;
    const meanFactor = 1 / (1 - BETA_1 ** this.adamSteps), squareFactor = 1 / (1 - BETA_2 ** this.adamSteps);
    for (let i = 0; i < gradient.length; i++) {
      const mean = BETA_1 * means[i] + (1 - BETA_1) * gradient[i];
      means[i] = Math.abs(mean) < 1e-100 ? 0 : mean; // Subnormal numbers would slow a processor down.
      squares[i] = BETA_2 * squares[i] + (1 - BETA_2) * gradient[i] * gradient[i] + 1e-100;
      gradient[i] = (meanFactor * means[i]) / (Math.sqrt(squareFactor * squares[i]) + EPSILON);
    }
  }

  /** How it does on a split's first `count` examples. @param {Split} split @param {string} lossName @returns {Score} */
  score({ x, y }, lossName, count = y.length) {
    const { model, weights } = this;
    const { output } = model.design;
    const [loss, answers] = [LOSSES[lossName], new Uint8Array(count)];
    let [total, right, missed, sum, squares] = [0, 0, 0, 0, 0];
    for (let row = 0; row < count; row++) {
      const logits = model.forward(weights, x, row);
      total += loss(logits, y[row], output, model.last.errors);
      answers[row] = answerOf(logits);
      if (answers[row] === y[row]) right++;
      missed += (logits[0] - y[row]) ** 2;
      sum += y[row];
      squares += y[row] ** 2;
    }
    const fit = output === "linear" ? 1 - missed / (squares - sum ** 2 / count) : right / count;
    return this.hasDiverged ? { loss: NaN, fit: NaN, answers } : { loss: total / count, fit, answers };
  }
}
