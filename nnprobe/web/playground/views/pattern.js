// The chosen example's whole calculation, and a calculator for the activation function.

import { RULES, calculationSteps } from "../../shared/calculation.js";
import { polyline } from "../../shared/charts.js";
import { fill, h, note, svg } from "../../shared/elements.js";
import { ACTIVATIONS, calculator } from "../../shared/network.js";
import { clamp, exact, number, range } from "../../shared/numbers.js";
import { answerOf } from "../maths/losses.js";
import { keepingFocus, whenChanged } from "./controls.js";

/** @import { App } from "../app.js" */

const TOLERANCE = 0.006; // Two decimals mostly do, as in the diagram.

/** Hidden units are named by their layer's letter and their number. @param {App} app @returns {Required<Names>} */
export function namesOf({ problem: { features, classes, target }, model: { design } }) {
  const units = design.hidden.map((size, depth) => range(size).map((unit) => `${"ABCD"[depth]}${unit + 1}`));
  return { inputs: features, units, outputs: classes ? (design.outputs > 1 ? classes : ["output"]) : [target] };
}

/** The open seed as the shared modules take a network. @param {App} app @returns {Network} */
function networkOf({ problem, model: { layers, design }, weights }) {
  return {
    ...problem.scaling,
    targets: problem.targets,
    activation: design.activation,
    output: design.output,
    steps: [0],
    layers: layers.map(({ kernel, bias, end, fanIn, units }) => ({
      kernel: Object.assign(new Float64Array(units * fanIn).map((_, at) => weights[kernel + (at % fanIn) * units + Math.floor(at / fanIn)]), { shape: [1, units, fanIn] }),
      bias: Object.assign(weights.slice(bias, end), { shape: [1, units] }),
    })),
  };
}

let typed = "0.5";

/** @param {string} name */
function activationCalculator(name) {
  const activate = ACTIVATIONS[name];
  const top = name === "relu" ? 4 : 1;
  const place = (/** @type {number} */ z) => [44 + 10 * z, name === "tanh" ? 18 - 14 * activate(z) : 32 - (28 * activate(z)) / top];
  const [result, dot] = [h("output", { id: "calculated" }), svg("circle", { r: 3.5 })];
  function show() {
    const z = typed === "" ? NaN : Number(typed);
    const [cx, cy] = place(clamp(z || 0, -4, 4));
    fill(result, number(Number.isFinite(z) ? activate(z) : NaN, 4));
    dot.setAttribute("transform", `translate(${cx} ${cy})`);
  }
  show();
  return h("div.calculator", { title: RULES[name] },
    h("label", `${name}(`, h("input", { type: "number", step: "any", key: "calculator", value: typed, "aria-label": `A value for ${name}`, oninput({ target }) { typed = target.value; show(); } }), ") = ", result),
    svg("svg", { width: 88, height: 36, "aria-hidden": true }, svg("line.base", { x1: 44, x2: 44, y2: 36 }),
      svg("path.line.thin", { d: polyline(range(161).map((step) => place(step / 20 - 4))) }), dot));
}

/** @param {App} app @returns {import("./controls.js").View} */
export function patternCard(app) {
  const { hidden, activation, output } = app.model.design;
  const body = h("div", { id: "calculation" });
  const show = whenChanged((/** @type {number | null} */ pattern, /** @type {unknown} */ _) => keepingFocus(() => {
    const { examples, features, classes, target } = app.problem;
    if (pattern === null) return fill(body, note("Click a point on the big map to see every sum behind its answer."));
    if (app.frame?.members[app.settings.seed].hasDiverged) return fill(body, note("This network diverged, so its sums mean nothing."));
    const { input, label } = examples[pattern];
    const net = networkOf(app);
    const stages = calculator(net)(input);
    const { z, outputs } = stages[stages.length - 1];
    const answer = answerOf(Float64Array.from(z));
    fill(body,
      h("p.verdict", `For ${input.map((value, at) => `${features[at]} = ${exact(value)}`).join(", ")}, seed ${app.settings.seed} answers `,
        classes ? [h("b", classes[answer]), answer === label ? [". That is ", h("b.is-right", "right"), "."] : [". That is ", h("b.is-wrong", "wrong"), `: it should be ${classes[label]}.`]]
          : [h("b", number(outputs[0], 4)), `. The true ${target} is ${exact(label)}.`]),
      calculationSteps(net, input, stages, namesOf(app), TOLERANCE));
  }));
  const rule = hidden.length || output === "softmax" || output === "linear" ? activation : output;
  return {
    element: h("section.card.pattern", h("div.card-head", h("h2", "The calculation"), activationCalculator(rule)), body),
    draw: (frame) => show(app.pattern, app.pattern === null ? null : frame),
  };
}
