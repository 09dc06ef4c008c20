// Sixteen seeds that train in step, with their scores and their loss curves.

import { range } from "../../shared/numbers.js";
import { Learner } from "./learner.js";
import { Model } from "./model.js";

/** @import { Method, Score, Split } from "./learner.js" */
/** @typedef {{train: Split, test: Split, scoredRows: number}} Splits  Only the first `scoredRows` training examples are scored. */
/**
 * @typedef {object} Member  What the page shows of one seed.
 * @property {Float64Array} weights
 * @property {boolean} hasDiverged
 * @property {Score | null} train
 * @property {Score | null} test
 * @property {number[][]} history  Rows of step, training loss and test loss.
 */

export const SEEDS = 16;
const MOST_HISTORY = 160;
const SCORED_PER_TRAINED = 0.75; // Training an example costs three times as much as scoring it.
const OPEN_SEED_URGENCY = 8;

export class Seeds {
  /** @param {import("./model.js").Design} design @param {Splits} splits @param {Method} method */
  constructor(design, splits, method) {
    const model = new Model(design);
    this.splits = splits;
    this.method = method;
    this.learners = range(SEEDS).map((seed) => new Learner(model, seed));
    /** @type {Member[]} */
    this.members = this.learners.map(({ weights }) => ({ weights, hasDiverged: false, train: null, test: null, history: [] }));
    /** For each seed, how many changes its scores have missed. */
    this.lags = this.learners.map(() => 1);
    this.steps = 0;
    this.open = 0;
    this.credit = 0;
  }

  /** One update of every seed, and as much scoring as that pays for. */
  step() {
    const { train, test, scoredRows } = this.splits;
    for (const learner of this.learners) learner.step(train, this.method);
    this.steps++;
    this.lags = this.lags.map((lag) => lag + 1);
    this.credit = Math.min(this.credit, 0) + SEEDS * SCORED_PER_TRAINED * Math.min(train.y.length, this.method.batch || Infinity);
    while (this.credit > 0 && this.scoreNext()) this.credit -= scoredRows + test.y.length;
  }

  /** Scores the seed that has waited longest. False if all are up to date. */
  scoreNext() {
    const urgency = this.lags.map((lag, seed) => (seed === this.open ? OPEN_SEED_URGENCY * lag : lag));
    const seed = urgency.indexOf(Math.max(...urgency));
    if (!this.lags[seed]) return false;
    const [learner, member, { train, test, scoredRows }] = [this.learners[seed], this.members[seed], this.splits];
    member.hasDiverged = learner.hasDiverged;
    member.train = scoredRows ? learner.score(train, this.method.loss, scoredRows) : null;
    member.test = test.y.length ? learner.score(test, this.method.loss) : null;
    this.lags[seed] = 0;

    const { history } = member;
    const [before, last] = [history.at(-2)?.[0] ?? -Infinity, history.at(-1)?.[0] ?? -Infinity];
    if (last === this.steps || last - before < this.steps / MOST_HISTORY) history.pop();
    history.push([this.steps, member.train?.loss ?? NaN, member.test?.loss ?? NaN]);
    if (history.length > MOST_HISTORY) member.history = history.filter((_, row) => row % 2 === 0);
    return true;
  }

  /** Carries on from the same weights, with other examples or another method. @param {Splits} splits @param {Method} method */
  retune(splits, method) {
    if (method.loss !== this.method.loss) for (const member of this.members) member.history = [];
    if (method.optimizer !== this.method.optimizer) for (const learner of this.learners) learner.forgetMomentum();
    [this.splits, this.method] = [splits, method];
    this.lags = this.lags.map((lag) => lag + 1);
  }

  /** @param {number} seed @param {ArrayLike<number>} weights */
  setWeights(seed, weights) {
    const learner = this.learners[seed];
    learner.weights.set(weights);
    learner.forgetMomentum();
    learner.hasDiverged = false;
    this.lags[seed]++;
  }
}
