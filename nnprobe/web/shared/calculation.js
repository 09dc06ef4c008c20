// One input's way through an MLP, written out step by step as `nnp.trace` gives it.
// Each number is computed from the rounded numbers before it, so that all adds up on paper.

import { row } from "./blocks.js";
import { facts, fill, h, note, table } from "./elements.js";
import { ACTIVATIONS, answers } from "./network.js";
import { amount, argmax, digitsFor, exact, foremost, number, plural, range, shortest } from "./numbers.js";

const MOST_TERMS = 8;
const MOST_UNITS_WRITTEN = 64;
const [FEWEST_DECIMALS, MOST_DECIMALS] = [2, 9];

/** @typedef {{weights: number[], inputs: number[], total: number, threshold: number, z: number, output: number}} Line  One unit's. */

/** @type {(value: number, decimals: number) => number} */
const rounded = (value, decimals) => Number(value.toFixed(decimals));

/** @type {(value: number) => string} */
const written = (value) => number(value, 15);

/** @type {(value: number) => string} */
const bracketed = (value) => (value < 0 ? `(${written(value)})` : written(value));

/**
 * A scaling with enough digits for results with these decimals. Longitudes and times differ from their mean in the late digits only.
 * @type {(scaling: { offset: Numbers, scale: Numbers }, at: number, decimals: number) => number[]}
 */
function roundedScaling({ offset, scale }, at, decimals) {
  const step = Math.abs(scale[at]) / 10 ** (decimals + 1);
  return [offset[at], scale[at]].map((value) => Number(shortest(value).toPrecision(digitsFor(value, step))));
}

/** The whole calculation with so many decimals. @type {(net: Network, input: Numbers, stages: Stage[], decimals: number) => { scaled: number[], layers: Line[][] }} */
function onPaper(net, input, stages, decimals) {
  const round = (/** @type {number} */ value) => rounded(value, decimals);
  const scaled = range(input.length).map((at) => {
    const [offset, scale] = roundedScaling(net, at, decimals);
    return round((shortest(input[at]) - offset) / scale);
  });
  let inputs = scaled;
  const layers = stages.map(({ kernel, bias }, depth) => {
    const lines = range(bias.length).map((unit) => {
      const weights = Array.from(row(kernel, unit), round);
      const [total, threshold] = [round(weights.reduce((before, weight, at) => before + weight * inputs[at], 0)), round(-bias[unit])];
      return { weights, inputs, total, threshold, z: round(total - threshold) };
    });
    const z = lines.map((line) => line.z);
    inputs = (depth < stages.length - 1 ? z.map(ACTIVATIONS[net.activation]) : answers(z, { output: net.output })).map(round);
    return lines.map((line, unit) => ({ ...line, output: inputs[unit] }));
  });
  return { scaled, layers };
}

/** Whether the written calculation gives the true one's outputs, and its answer. @type {(net: Network, layers: Line[][], stages: Stage[], tolerance: number) => boolean} */
function isFaithful(net, layers, stages, tolerance) {
  const [z, trueZ] = [layers[layers.length - 1].map((line) => line.z), stages[stages.length - 1].z];
  const truths = stages.map((stage, depth) => (net.targets && depth === stages.length - 1 ? stage.z : stage.outputs));
  const isNear = layers.every((lines, depth) => lines.every(({ output }, unit) => Math.abs(output - truths[depth][unit]) <= tolerance));
  return isNear && (z.length > 1 ? argmax(z) === argmax(trueZ) : ACTIVATIONS.step(z[0]) === ACTIVATIONS.step(trueZ[0]));
}

/**
 * It takes as few decimals as keep each written output within `tolerance` of the true one.
 * @type {(net: Network, input: Numbers, stages: Stage[], names: Names, tolerance?: number) => HTMLElement[]}
 */
export function calculationSteps(net, input, stages, names, tolerance = 2e-4) {
  let decimals = FEWEST_DECIMALS;
  while (decimals < MOST_DECIMALS && !isFaithful(net, onPaper(net, input, stages, decimals).layers, stages, tolerance)) decimals++;
  const { scaled, layers } = onPaper(net, input, stages, decimals);
  const isScaled = net.offset.some(Boolean) || net.scale.some((value) => value !== 1);
  const scalingRow = (/** @type {number} */ at) => {
    const [offset, scale] = roundedScaling(net, at, decimals).map(bracketed);
    return h("tr", { "data-scaled": stages[0].inputs[at] }, h("td.wraps", names.inputs[at]), h("td.terms", `(${exact(input[at])} − ${offset}) ÷ ${scale}`), h("td", written(scaled[at])));
  };
  const steps = [
    isScaled && ["Scale each input as in training", table(["input", termsHead("(value − offset) ÷ scale"), "scaled"], range(scaled.length).map(scalingRow))],
    ...layers.map((lines, depth) => layerStep(net, lines, stages, depth, names)),
    net.targets && ["Undo the scaling of the target", targetTable(net.targets, layers[layers.length - 1], decimals, names.outputs)],
  ];
  return steps.filter(Array.isArray).map(([title, ...content], at) => h("section.step", h("h3", `${at + 1}. ${title}`), content));
}

/** @type {(text: string) => HTMLElement} */
const termsHead = (text) => h("th.terms", text);

/** @type {Record<string, string>} */
export const RULES = { softmax: "exp(z) ÷ Σ exp(z)", sigmoid: "1 ÷ (1 + exp(−z))", relu: "max(z, 0)", step: "1 if z > 0, else 0", linear: "z" };

/**
 * A sum's terms. A long sum is a fold, whose terms are named.
 * @type {(line: Line, name: (at: number) => string) => Child}
 */
function termList({ weights, inputs }, name) {
  const term = (/** @type {number} */ at) => `${bracketed(weights[at])}×${bracketed(inputs[at])}`;
  if (inputs.length <= MOST_TERMS) return range(inputs.length).map(term).join(" + ");
  const terms = h("div");
  const open = () => fill(terms, facts(range(inputs.length).map((at) => [name(at), `${term(at)} = ${number(weights[at] * inputs[at], 12)}`])));
  return h("details", { ontoggle: open }, h("summary", `${amount(inputs.length)} terms`), terms);
}

/** @type {(net: Network, lines: Line[], stages: Stage[], depth: number, names: Names) => Child[]} */
function layerStep(net, lines, stages, depth, names) {
  const isLast = depth === stages.length - 1;
  const name = stages.length > 2 ? `hidden layer ${depth + 1}` : "the hidden layer";
  const rule = isLast ? net.output : net.activation;
  const units = isLast ? foremost(stages[depth].outputs, MOST_UNITS_WRITTEN) : range(Math.min(lines.length, MOST_UNITS_WRITTEN));
  const rows = units.map((unit) => {
    const { total, threshold, z, output } = lines[unit];
    const terms = termList(lines[unit], (at) => (depth ? (names.units?.[depth - 1][at] ?? `unit ${at}`) : names.inputs[at]));
    return h("tr", { "data-z": stages[depth].z[unit] },
      h("td.wraps", isLast ? names.outputs[unit] : (names.units?.[depth][unit] ?? String(unit))), h("td.terms", terms),
      [total, threshold, z, output].map((value) => h("td", written(value))));
  });
  return [
    `Compute ${isLast ? "the output layer" : name}`,
    note(depth ? "Here" : "z = weighted sum − threshold, where the threshold is the negated bias. Then", ` output = ${RULES[rule] ?? `${rule}(z)`}.`,
      units.length < lines.length && ` These are ${units.length} of ${plural(lines.length, "unit")}.`),
    table(["unit", termsHead("Σ weight × input"), "weighted sum", "threshold", "z", "output"], rows),
  ];
}

/** @type {(targets: { offset: Numbers, scale: Numbers }, lines: Line[], decimals: number, names: string[]) => HTMLElement} */
const targetTable = (targets, lines, decimals, names) =>
  table(["target", termsHead("output × scale + offset"), "answer"], lines.slice(0, MOST_UNITS_WRITTEN).map(({ output }, at) => {
    const [offset, scale] = roundedScaling(targets, at, decimals);
    const answer = output * scale + offset;
    return h("tr", h("td.wraps", names[at]), h("td.terms", `${bracketed(output)} × ${bracketed(scale)} + ${bracketed(offset)}`),
      h("td", number(answer, digitsFor(answer, Math.abs(scale) / 10 ** decimals))));
  }));
