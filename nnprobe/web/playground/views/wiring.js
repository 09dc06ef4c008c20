// The open seed's network: each unit with its own map, and weights and thresholds to turn by hand.

import { buttonGroup, card, fill, h, labelled, note, picker, svg } from "../../shared/elements.js";
import { answers } from "../../shared/network.js";
import { capital } from "../../shared/names.js";
import { clamp, largest, number, range } from "../../shared/numbers.js";
import { signKey } from "../../shared/pictures.js";
import { scaled } from "../data/problem.js";
import { CHOICES, MOST_LAYERS, MOST_UNITS, MOST_WEIGHT } from "../settings.js";
import { action, settingPicker, whenChanged } from "./controls.js";
import { gridOver, paintSigned } from "./maps.js";
import { namesOf } from "./pattern.js";

/** @import { App } from "../app.js" */

const MAP_SIDE = 28;
const MOST_LABELLED = 8; // A layer with more wires shows no numbers on them.
const PIXELS_PER_UNIT = 40;

/** @param {number} value */
const short = (value) => number(Math.abs(value) < 100 ? Number(value.toFixed(2)) : value, Math.abs(value) < 100 ? 4 : 3);

/** For the inputs and then each layer, each unit's value at each point of a grid. @param {App} app @param {Float32Array} x */
function unitValues({ model, weights }, x) {
  const count = x.length / model.inputs.length;
  const columns = [model.inputs, ...model.layers.map(({ z }) => z)].map((column) => range(column.length).map(() => new Float32Array(count)));
  for (let at = 0; at < count; at++) {
    const logits = model.forward(weights, x, at);
    columns.forEach((units, depth) => {
      const values = depth === model.layers.length ? answers(logits, model.design) : depth ? model.layers[depth - 1].outputs : model.inputs;
      for (let unit = 0; unit < units.length; unit++) units[unit][at] = values[unit];
    });
  }
  return columns;
}

/** @param {App} app */
export function activationPicker(app) {
  const { hidden, filters, output } = app.model.design;
  const write = (/** @type {string} */ name) => (name === "relu" ? "ReLU" : capital(name));
  if (hidden.length || filters) return settingPicker(app, "activation", "Activation", write, CHOICES.activation.filter((name) => name !== "step" || app.settings.data !== "digits"));
  const options = app.settings.optimizer === "perceptron" ? ["step"] : ["sigmoid", "step"];
  return options.includes(output) && picker("activation", "Activation", options.map((name) => [name, write(name)]), output, (activation) => app.change({ activation }));
}

/** The buttons above a hidden layer. Taking away its last unit removes it. @param {App} app @param {number} depth */
function stepper(app, depth) {
  const { hidden } = app.settings;
  const by = (/** @type {number} */ change) => () => app.change({ hidden: hidden.with(depth, hidden[depth] + change).filter(Boolean) });
  return [
    action(`fewer-${depth}`, "−", by(-1), { "aria-label": `One unit fewer in layer ${depth + 1}` }),
    h("b", hidden[depth]),
    action(`more-${depth}`, "+", by(1), { "aria-label": `One unit more in layer ${depth + 1}`, disabled: hidden[depth] < MOST_UNITS ? null : "" }),
  ];
}

/** Adding a layer to a perceptron also takes an optimizer and an activation that can train it. @param {App} app */
function addLayer(app) {
  const { hidden, optimizer } = app.settings;
  app.change({ hidden: [...hidden, hidden.at(-1) ?? 3], ...(optimizer === "perceptron" && { optimizer: "adam", activation: "tanh", batch: 10 }) });
}

/** @param {App} app @returns {import("./controls.js").View} */
export function wiringCard(app) {
  const { layers, design } = app.model;
  const { inputs, units, outputs } = namesOf(app);
  const names = [inputs, ...units, outputs];
  const most = Math.max(...names.map((column) => column.length));
  const spot = (/** @type {number} */ depth, /** @type {number} */ unit) => [(100 * depth) / layers.length, (100 * (unit + 0.5)) / names[depth].length];
  const placed = (/** @type {number[]} */ [left, top]) => ({ left: `${left}%`, top: `${top}%` });
  // These controls outlast their network by a moment, until the next one is drawn.
  const turn = (/** @type {number} */ at, /** @type {number} */ value) => layers === app.model.layers && app.setWeight(at, value);
  let chosen = [layers.length, 0];

  /** What makes an element turn a weight when it is dragged. A threshold is the negated bias. @param {number[]} owner @param {number} at @param {number} sign @returns {Attributes} */
  function draggable(owner, at, sign) {
    let [from, start, last] = [0, 0, 0];
    return {
      "data-weight": at,
      onpointerdown(event) {
        event.currentTarget.setPointerCapture(event.pointerId);
        for (const { box } of boxes) box.blur();
        [from, start, last, chosen] = [event.clientX - event.clientY, sign * app.weights[at] || 0, 0, owner];
        app.onFrame();
      },
      onpointermove(event) {
        const change = Math.trunc((10 * (event.clientX - event.clientY - from)) / PIXELS_PER_UNIT);
        if (!event.currentTarget.hasPointerCapture(event.pointerId) || change === last) return;
        last = change;
        turn(at, sign * clamp(Math.round(10 * start + change) / 10, -MOST_WEIGHT, MOST_WEIGHT));
      },
      onclick: () => last || /** @type {HTMLInputElement | null} */ (editor.querySelector(`[data-key="weight-${at}"]`))?.select(),
    };
  }

  const wires = layers.flatMap(({ kernel, fanIn, units: count }, depth) => range(fanIn * count).map((offset) => {
    const [from, to, at] = [Math.floor(offset / count), offset % count, kernel + offset];
    const [[x1, y1], [x2, y2]] = [spot(depth, from), spot(depth + 1, to)];
    const along = fanIn === 1 || count === 1 ? 0.5 : fanIn <= count ? 0.35 : 0.65; // Near the emptier column, wires have not crossed yet.
    const label = fanIn * count <= MOST_LABELLED && layers.length <= 2 &&
      h("span.knob", { style: placed([x1 + along * (x2 - x1), y1 + along * (y2 - y1)]), ...draggable([depth + 1, to], at, 1) });
    const line = svg("line.wire", { x1, y1, x2, y2 });
    const grip = svg("g", draggable([depth + 1, to], at, 1), svg("title", `${names[depth][from]} → ${names[depth + 1][to]}`), svg("line.grip", { x1, y1, x2, y2 }), line);
    return { at, line, label, grip };
  }));
  const nodes = names.flatMap((column, depth) => column.map((name, unit) => {
    const at = depth ? layers[depth - 1].bias + unit : -1;
    const map = depth ? h("button.unit-map", { type: "button", key: `unit-${depth}-${unit}`, "aria-label": `${name}: set its weights`, onclick() { chosen = [depth, unit]; app.onFrame(); } }) : h("span.unit-map");
    const threshold = depth > 0 && h("span.knob.threshold", { title: "Threshold", ...draggable([depth, unit], at, -1) });
    const value = h("span.unit-value");
    return { depth, unit, at, map, value, threshold, element: h(depth % layers.length ? "div.unit.inner" : "div.unit", { style: placed(spot(depth, unit)) }, map, h("span.unit-name", name), value, threshold) };
  }));

  const editor = h("div.editor");
  /** @type {{at: number, sign: number, box: HTMLInputElement}[]} */
  let boxes = [];
  const showEditor = whenChanged((/** @type {number} */ depth, /** @type {number} */ unit) => {
    const { kernel, bias, units: count } = layers[depth - 1];
    const [name, sources] = [names[depth][unit], names[depth - 1]];
    boxes = [...sources, null].map((source, from) => {
      const [at, sign] = source === null ? [bias + unit, -1] : [kernel + from * count + unit, 1];
      const box = /** @type {HTMLInputElement} */ (h("input", {
        type: "number", step: 0.1, key: `weight-${at}`, "aria-label": source === null ? `Threshold of ${name}` : `Weight from ${source} to ${name}`,
        oninput: () => Math.abs(box.valueAsNumber) <= MOST_WEIGHT && turn(at, sign * box.valueAsNumber),
        onfocus: () => app.isRunning && app.send({ pause: null }),
        onblur: () => app.onFrame(),
      }));
      return { at, sign, box };
    });
    const rule = depth < layers.length ? design.activation : design.output;
    fill(editor, h("span", h("b", name), ` = ${rule === "linear" ? "" : rule}(`),
      boxes.map(({ box }, from) => (from < sources.length ? h("span", from > 0 && "+ ", box, ` × ${sources[from]}`) : h("span", "− ", box, " )"))));
  });

  const showMaps = whenChanged((/** @type {Float64Array} */ _, /** @type {number | null} */ pattern) => {
    const example = app.problem.examples[pattern ?? -1];
    const columns = unitValues(app, gridOver(app.problem, MAP_SIDE, example).x);
    const forExample = example && unitValues(app, Float32Array.from(scaled(example.input, app.problem.scaling)));
    for (const { depth, unit, map, value } of nodes) {
      fill(value, forExample && short(forExample[depth][unit][0]));
      const values = columns[depth][unit];
      const isAnswer = depth === layers.length && design.outputs === 1 && design.output !== "linear"; // Its 0 is the blue class.
      paintSigned(map, isAnswer ? values.map((share) => 2 * share - 1) : values, 2 * Math.max(1, largest(values)));
    }
  });

  const activation = activationPicker(app);
  const heads = names.map((column, depth) => h("div.column-head", { style: { left: `${spot(depth, 0)[0]}%` } },
    depth === 0 ? (column.length > 1 ? "inputs" : "input") : depth === layers.length ? (column.length > 1 ? "outputs" : "output") : stepper(app, depth - 1)));
  return {
    element: card(`Network ${names.map((column) => column.length).join("-")}`,
      [activation && labelled("Activation", activation), action("add-layer", "+ Add a layer", () => addLayer(app), { disabled: units.length < MOST_LAYERS ? null : "" })],
      h(`div.wiring${most > 4 ? ".crowded" : ""}${layers.length > 3 ? ".deep" : ""}`, { style: { "--rows": most } }, h("div.column-heads", heads),
        buttonGroup("div.wires", "Units", svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, wires.map(({ grip }) => grip)),
          wires.map(({ label }) => label), nodes.map(({ element }) => element))),
      editor,
      note("Wires are weights: ", signKey(), "Under each unit is its threshold. Drag any of them, or choose a unit and type.")),
    draw({ members }) {
      const weights = members[app.settings.seed].hasDiverged ? app.weights.map(() => NaN) : app.weights;
      const thickest = wires.length > 40 ? 4.5 : 8;
      for (const { at, line, label } of wires) {
        const tone = weights[at] < 0 ? "negative" : weights[at] > 0 ? "positive" : "quiet";
        line.setAttribute("stroke-width", String(0.6 + thickest * Math.tanh(Math.abs(weights[at] || 0) / 4)));
        line.style.setProperty("--tone", `var(--${tone})`);
        if (label) fill(label, short(weights[at])).style.setProperty("--tone", `var(--${tone})`);
      }
      for (const { depth, unit, at, map, threshold } of nodes) {
        if (!threshold) continue;
        fill(threshold, short(-weights[at]));
        map.ariaPressed = String(depth === chosen[0] && unit === chosen[1]);
      }
      showMaps(app.weights, app.pattern);
      showEditor(chosen[0], chosen[1]);
      for (const { at, sign, box } of boxes) {
        if (box !== document.activeElement) box.value = String((weights[at] === app.settings.guess[at + 1] ? sign * weights[at] : Number((sign * weights[at]).toFixed(2))) || 0);
      }
    },
  };
}
