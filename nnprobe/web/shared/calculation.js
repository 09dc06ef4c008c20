// One input's way through an MLP, written out step by step as `nnp.trace` gives it.

import { row } from "./blocks.js";
import { facts, fill, h, note, table } from "./elements.js";
import { amount, digitsFor, exact, foremost, number, plural, range } from "./numbers.js";

const MOST_TERMS = 8;
const MOST_UNITS_WRITTEN = 64;

/** @type {(net: Network, input: Numbers, stages: Stage[], names: Names) => HTMLElement[]} */
export function calculationSteps(net, input, stages, names) {
  const isScaled = net.offset.some(Boolean) || net.scale.some((value) => value !== 1);
  const steps = [
    isScaled && ["Scale each input as in training", scalingTable(net, input, stages[0].inputs, names.inputs)],
    ...stages.map((stage, depth) => layerStep(net, stage, depth, stages.length, names)),
    net.targets && ["Undo the scaling of the target", targetTable(net.targets, stages[stages.length - 1], names.outputs)],
  ];
  return steps.filter(Array.isArray).map(([title, ...content], at) => h("section.step", h("h3", `${at + 1}. ${title}`), content));
}

/** @type {(text: string) => HTMLElement} */
const termsHead = (text) => h("th.terms", text);

/** @type {(value: number, digits?: number) => string} */
const bracketed = (value, digits) => (value < 0 ? `(${number(value, digits)})` : number(value, digits));

/** @type {(net: Network, input: Numbers, scaled: Numbers, names: string[]) => HTMLElement} */
const scalingTable = (net, input, scaled, names) =>
  table(["input", termsHead("(value − offset) ÷ scale"), "scaled"], Array.from(scaled, (result, at) => {
    // Longitudes and times differ from their mean in the late digits only.
    const digits = Math.max(4, digitsFor(net.offset[at], Math.abs(net.scale[at]) / 1000));
    return h("tr", { "data-scaled": result }, h("td.wraps", names[at]),
      h("td.terms", `(${exact(input[at])} − ${bracketed(net.offset[at], digits)}) ÷ ${bracketed(net.scale[at], 4)}`), h("td", number(result, 4)));
  }));

/** @type {Record<string, string>} */
const RULES = { softmax: "exp(z) ÷ Σ exp(z)", sigmoid: "1 ÷ (1 + exp(−z))", relu: "max(z, 0)", step: "1 if z > 0, else 0", linear: "z" };

/**
 * A sum's terms. A long sum is a fold, whose terms are named.
 * @type {(weights: Numbers, inputs: Numbers, name: (at: number) => string) => Child}
 */
function termList(weights, inputs, name) {
  const term = (/** @type {number} */ at) => `${bracketed(weights[at])}×${bracketed(inputs[at])}`;
  if (inputs.length <= MOST_TERMS) return range(inputs.length).map(term).join(" + ");
  const terms = h("div");
  const open = () => fill(terms, facts(range(inputs.length).map((at) => [name(at), `${term(at)} = ${number(weights[at] * inputs[at])}`])));
  return h("details", { ontoggle: open }, h("summary", `${amount(inputs.length)} terms`), terms);
}

/** @type {(net: Network, stage: Stage, depth: number, count: number, names: Names) => Child[]} */
function layerStep(net, { inputs, kernel, bias, z, outputs }, depth, count, names) {
  const isLast = depth === count - 1;
  const name = count > 2 ? `hidden layer ${depth + 1}` : "the hidden layer";
  const rule = isLast ? net.output : net.activation;
  const units = isLast ? foremost(outputs, MOST_UNITS_WRITTEN) : range(Math.min(z.length, MOST_UNITS_WRITTEN));
  const rows = units.map((unit) => {
    const terms = termList(row(kernel, unit), inputs.slice(), (at) => (depth ? `unit ${at}` : names.inputs[at]));
    return h("tr", { "data-z": z[unit] }, h("td.wraps", isLast ? names.outputs[unit] : String(unit)), h("td.terms", terms),
      [z[unit] - bias[unit], -bias[unit], z[unit], isLast && net.targets ? z[unit] : outputs[unit]].map((value) => h("td", number(value))));
  });
  return [
    `Compute ${isLast ? "the output layer" : name}`,
    note(`z = weighted sum − threshold, where the threshold is the negated bias. Then output = ${RULES[rule] ?? `${rule}(z)`}.`,
      units.length < z.length && ` These are ${units.length} of ${plural(z.length, "unit")}.`),
    table(["unit", termsHead("Σ weight × input"), "weighted sum", "threshold", "z", "output"], rows),
  ];
}

/** @type {(targets: { offset: Numbers, scale: Numbers }, stage: Stage, names: string[]) => HTMLElement} */
const targetTable = (targets, { z, outputs }, names) =>
  table(["target", termsHead("output × scale + offset"), "answer"], Array.from(z.slice(0, MOST_UNITS_WRITTEN), (value, at) =>
    h("tr", h("td.wraps", names[at]),
      h("td.terms", `${bracketed(value, 4)} × ${bracketed(targets.scale[at], 4)} + ${bracketed(targets.offset[at], 4)}`), h("td", number(outputs[at], 4)))));
