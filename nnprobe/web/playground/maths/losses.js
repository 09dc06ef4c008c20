// nnprobe's losses. Each returns one example's loss, and writes its gradient by the logits into `errors`.

import { ACTIVATIONS, answers } from "../../shared/network.js";
import { argmax } from "../../shared/numbers.js";
import { SLOPES } from "./model.js";

/** @typedef {(logits: Float64Array, label: number, output: string, errors: Float64Array) => number} Loss */

/** The class that the logits stand for. @param {Float64Array} logits */
export const answerOf = (logits) => (logits.length > 1 ? argmax(logits) : ACTIVATIONS.step(logits[0]));

/** What an output unit should answer. @param {Float64Array} logits @param {number} label @param {number} unit */
const target = (logits, label, unit) => (logits.length === 1 ? label : unit === label ? 1 : 0);

/** @type {Loss} */
function crossEntropy(logits, label, output, errors) {
  if (logits.length === 1) {
    const z = logits[0];
    const isSure = ACTIVATIONS.sigmoid(Math.abs(z));
    errors[0] = (z > 0 ? isSure : 1 - isSure) - label;
    return Math.max(z, 0) - z * label - Math.log(isSure);
  }
  const [shares, best] = [answers(logits, { output }), argmax(logits)];
  errors.set(shares);
  errors[label] -= 1;
  return logits[best] - logits[label] - Math.log(shares[best]); // The label's own share may have underflowed.
}

/**
 * The sum over the output units of a cost of each one's distance from its target.
 * @param {(miss: number) => number} cost
 * @param {(miss: number) => number} slope
 * @returns {Loss}
 */
const ofDistance = (cost, slope) => (logits, label, output, errors) => {
  if (logits.length === 1) {
    const answer = ACTIVATIONS[output](logits[0]);
    errors[0] = slope(answer - label) * SLOPES[output](logits[0], answer);
    return cost(answer - label);
  }
  const shares = answers(logits, { output });
  let [loss, mean] = [0, 0];
  shares.forEach((share, unit) => {
    const miss = share - target(logits, label, unit);
    loss += cost(miss);
    errors[unit] = slope(miss);
    mean += share * errors[unit];
  });
  errors.set(shares.map((share, unit) => share * (errors[unit] - mean)));
  return loss;
};

/** Its gradient is (answer − target) × input, so SGD on it is the perceptron's rule. @type {Loss} */
function perceptron(logits, label, _, errors) {
  const answer = answerOf(logits);
  let loss = 0;
  for (let unit = 0; unit < logits.length; unit++) {
    errors[unit] = target(logits, answer, unit) - target(logits, label, unit);
    loss += errors[unit] * logits[unit];
  }
  return loss;
}

/** @type {Record<string, Loss>} */
export const LOSSES = {
  cross_entropy: crossEntropy,
  squared_error: ofDistance((miss) => 0.5 * miss * miss, (miss) => miss),
  absolute_error: ofDistance(Math.abs, Math.sign),
  perceptron,
};
