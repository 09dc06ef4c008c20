// One input's way through an MLP, written out step by step as `nnp.trace` gives it.

const MOST_TERMS = 8;
const MOST_UNITS_WRITTEN = 64;

function calculationSteps(net, input, stages) {
  const isScaled = net.offset.some(Boolean) || net.scale.some((value) => value !== 1);
  const steps = [
    isScaled && ["Scale each input as in training", scalingTable(net, input, stages[0].inputs)],
    ...stages.map((stage, depth) => layerStep(net, stage, depth === stages.length - 1, stages.length > 2 ? `hidden layer ${depth + 1}` : "the hidden layer")),
    net.targets && ["Undo the scaling of the target", targetTable(net, stages.at(-1))],
  ];
  return steps.filter(Boolean).map(([title, ...content], at) => h("section.step", h("h3", `${at + 1}. ${title}`), content));
}

const termsHead = (text) => h("th.terms", text);
const bracketed = (value, digits) => (value < 0 ? `(${number(value, digits)})` : number(value, digits));

const scalingTable = (net, input, scaled) =>
  table(["input", termsHead("(value − offset) ÷ scale"), "scaled"], Array.from(scaled, (result, at) => {
    // Longitudes and times differ from their mean in the late digits only.
    const digits = Math.max(4, digitsFor(net.offset[at], Math.abs(net.scale[at]) / 1000));
    return h("tr", { "data-scaled": result }, h("td.wraps", featureName(at)),
      h("td.terms", `(${exact(input[at])} − ${bracketed(net.offset[at], digits)}) ÷ ${bracketed(net.scale[at], 4)}`), h("td", number(result, 4)));
  }));

const RULES = { softmax: "exp(z) ÷ Σ exp(z)", sigmoid: "1 ÷ (1 + exp(−z))", relu: "max(z, 0)", step: "1 if z > 0, else 0", linear: "z" };

function layerStep(net, { inputs, kernel, bias, z, outputs }, isLast, name) {
  const rule = isLast ? net.output : net.activation;
  const units = isLast ? foremost(outputs, MOST_UNITS_WRITTEN) : range(Math.min(z.length, MOST_UNITS_WRITTEN));
  const rows = units.map((unit) => {
    const terms = inputs.length > MOST_TERMS ? `${amount(inputs.length)} terms`
      : Array.from(inputs, (input, i) => `${bracketed(row(kernel, unit)[i])}×${bracketed(input)}`).join(" + ");
    return h("tr", { "data-z": z[unit] }, h("td.wraps", isLast ? outputNames(z.length)[unit] : String(unit)), h("td.terms", terms),
      [z[unit] - bias[unit], -bias[unit], z[unit], isLast && net.targets ? z[unit] : outputs[unit]].map((value) => h("td", number(value))));
  });
  return [
    `Compute ${isLast ? "the output layer" : name}`,
    note(`z = weighted sum − threshold, where the threshold is the negated bias. Then output = ${RULES[rule] ?? `${rule}(z)`}.`,
      units.length < z.length && ` These are ${units.length} of ${plural(z.length, "unit")}.`),
    table(["unit", termsHead("Σ weight × input"), "weighted sum", "threshold", "z", "output"], rows),
  ];
}

const targetTable = ({ targets }, { z, outputs }) =>
  table(["target", termsHead("output × scale + offset"), "answer"], Array.from(z.slice(0, MOST_UNITS_WRITTEN), (value, at) =>
    h("tr", h("td.wraps", index.targets[at]),
      h("td.terms", `${bracketed(value, 4)} × ${bracketed(targets.scale[at], 4)} + ${bracketed(targets.offset[at], 4)}`), h("td", number(outputs[at], 4)))));
