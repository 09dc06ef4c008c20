// An MLP's calculation, from the weights in the page. It follows nnprobe/models/.

import { row } from "./blocks.js";
import { argmax, sum } from "./numbers.js";

/** @type {Record<string, (z: number) => number>} */
export const ACTIVATIONS = {
  relu: (z) => Math.max(z, 0),
  sigmoid: (z) => 1 / (1 + Math.exp(-z)),
  tanh: Math.tanh,
  gelu: (z) => 0.5 * z * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (z + 0.044715 * z ** 3))),
  silu: (z) => z / (1 + Math.exp(-z)),
  leaky_relu: (z) => (z < 0 ? 0.01 * z : z),
  step: (z) => (z > 1e-12 ? 1 : 0), // 0.1 + 0.2 − 0.3 is 0 on paper.
  linear: (z) => z,
};

/**
 * A function from an unscaled input to the network's stages at one frame, each
 * `{inputs, z, outputs, kernel, bias}`. The next call overwrites their arrays.
 * @type {(net: Network, frame?: number) => (input: Numbers) => Stage[]}
 */
export function calculator(net, frame = net.steps.length - 1) {
  const activate = ACTIVATIONS[net.activation];
  let inputs = new Float64Array(net.offset.length);
  const stages = net.layers.map((layer) => {
    const [kernel, bias] = [row(layer.kernel, frame), row(layer.bias, frame)];
    const stage = { inputs, kernel, bias, z: new Float64Array(bias.length), outputs: new Float64Array(bias.length) };
    inputs = stage.outputs;
    return stage;
  });
  const [scaled, last] = [stages[0].inputs, stages[stages.length - 1]];
  return (x) => {
    for (let i = 0; i < scaled.length; i++) scaled[i] = (x[i] - net.offset[i]) / net.scale[i];
    for (const stage of stages) {
      const { inputs: given, kernel, bias, z, outputs } = stage;
      for (let unit = 0, at = 0; unit < z.length; unit++) {
        let total = bias[unit];
        for (let i = 0; i < given.length; i++) total += kernel[at++] * given[i];
        z[unit] = total;
        if (stage !== last) outputs[unit] = activate(total);
      }
    }
    last.outputs.set(answers(last.z, net));
    return stages;
  };
}

/**
 * The output units' values. In regression, in the targets' units.
 * @type {(logits: Numbers, net: Pick<Network, "output" | "targets">) => number[]}
 */
export function answers(logits, { output, targets }) {
  if (targets) return Array.from(logits, (z, at) => z * targets.scale[at] + targets.offset[at]);
  if (output !== "softmax") return Array.from(logits, ACTIVATIONS[output]);
  const top = logits[argmax(logits)];
  const powers = [];
  for (let at = 0; at < logits.length; at++) powers.push(Math.exp(logits[at] - top));
  const total = sum(powers);
  return powers.map((power) => power / total);
}

/**
 * A value for each class, or for each target in regression.
 * @type {(logits: Numbers, net: Pick<Network, "output" | "targets">) => number[]}
 */
export function classScores(logits, net) {
  const values = answers(logits, net);
  return !net.targets && values.length === 1 ? [1 - values[0], values[0]] : values;
}

/**
 * For each class, how far its logit is ahead of all others.
 * @type {(logits: Numbers, output: string) => number[]}
 */
export function margins(logits, output) {
  if (logits.length === 1) {
    const above = logits[0] - (output === "linear" ? 0.5 : 0);
    return [-above, above];
  }
  const best = argmax(logits);
  const second = logits.reduce((most, z, i) => (i === best ? most : Math.max(most, z)), -Infinity);
  return Array.from(logits, (z, i) => z - (i === best ? second : logits[best]));
}

/** @type {(logits: Numbers, output: string) => number} */
export const decide = (logits, output) => argmax(margins(logits, output));
