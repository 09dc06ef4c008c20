// The digits: each seed's templates or filters, a pad to draw on, and the confusion matrix.

import { barList, tileBars } from "../../shared/bars.js";
import { drawingPad, drawnInput } from "../../shared/drawing.js";
import { buttonGroup, card, fill, h, note, picker } from "../../shared/elements.js";
import { cellName, matrix } from "../../shared/matrix.js";
import { answers } from "../../shared/network.js";
import { amount, argmax, largest, percent, plural, range, ranked } from "../../shared/numbers.js";
import { imageOf, signKey } from "../../shared/pictures.js";
import { Convolution } from "../maths/model.js";
import { SEEDS } from "../maths/seeds.js";
import { CHOICES, DIGITS_WIDTHS } from "../settings.js";
import { action, keepingFocus, whenChanged } from "./controls.js";
import { paintSigned } from "./maps.js";
import { seedsCard } from "./seeds.js";
import { activationPicker } from "./wiring.js";

/** @import { App } from "../app.js" */
/** @import { Split } from "../maths/learner.js" */
/** @import { Model } from "../maths/model.js" */
/** @import { View } from "./controls.js" */

const IMAGE = [28, 28, 1];
const PIXELS = 28 * 28;
const [MOST_DISPUTED, MOST_IN_CELL] = [9, 30];
const NETWORKS = [
  { name: "No hidden layer", hidden: [], filters: 0 },
  ...DIGITS_WIDTHS.map((width) => ({ name: `MLP, ${width} units`, hidden: [width], filters: 0 })),
  ...CHOICES.filters.slice(1).map((filters) => ({ name: `CNN, ${filters} filters`, hidden: [], filters })),
];

/** The input that the open seed is asked about: a drawing if there are strokes, or else a test digit. It outlasts a change of network. */
const question = { strokes: /** @type {number[][][]} */ ([]), drawn: new Float32Array(PIXELS), example: 0 };

/** @param {Split} split @param {number} at */
const pixelsOf = ({ x }, at) => x.subarray(at * PIXELS, (at + 1) * PIXELS);

/** @param {Split} split @param {number} at */
export const digitPicture = (split, at) => imageOf(pixelsOf(split, at), IMAGE, (value) => 255 * value);

/** One of every `stride` values, from `first` on. @param {Float64Array} values @param {number} first @param {number} stride @param {number} count */
const strided = (values, first, stride, count) => new Float32Array(count).map((_, at) => values[first + at * stride]);

/**
 * Shows a first-layer unit's weights. Each has its own scale, but one that has faded away stays pale.
 * @param {Element} holder @param {Model} model @param {Float64Array} weights @param {number} unit
 */
function paintUnit(holder, { layers: [{ fanIn, units }], design }, weights, unit) {
  const values = strided(weights, unit, units, fanIn);
  paintSigned(holder, values, (design.filters ? 1.1 : 0.9) * Math.max(largest(values), 0.5 / Math.sqrt(fanIn)));
}

/** A test digit that becomes the question when it is chosen. @param {App} app @param {number} at @param {Child} [caption] */
function exampleTile(app, at, caption) {
  function ask() {
    [question.strokes.length, question.example] = [0, at];
    app.onFrame();
  }
  return h("button.tile", { type: "button", key: `example-${at}`, "aria-label": `Ask about this ${app.problem.test.y[at]}`, onpointerdown: () => app.isRunning && ask(), onclick: ask },
    digitPicture(app.problem.test, at), caption && h("span.caption.strong", caption));
}

/** @param {App} app @returns {View} */
function digitSeeds(app) {
  const pictures = range(SEEDS).map(() => h(app.settings.filters ? "span.quad.apart" : "span.quad", range(4).map(() => h("span"))));
  const [disputed, caption] = [h("div"), h("span")];
  const seeds = seedsCard(app, pictures, h("figure.disagreement", disputed, h("figcaption", h("b", "Where they disagree"), caption)));
  const show = whenChanged((/** @type {import("../maths/seeds.js").Member[]} */ members) => {
    members.forEach(({ weights }, seed) => {
      for (const unit of range(4)) paintUnit(pictures[seed].children[unit], app.model, weights, unit);
    });
    const voters = members.flatMap(({ test, hasDiverged }) => (test && !hasDiverged ? [test.answers] : []));
    const votes = range(app.problem.test.y.length).map((at) => {
      const counts = new Uint8Array(10);
      for (const each of voters) counts[each[at]]++;
      return counts;
    });
    const dissent = votes.map((counts) => voters.length - counts[argmax(counts)]);
    const tiles = ranked(dissent).slice(0, MOST_DISPUTED).filter((at) => dissent[at]).map((at) => exampleTile(app, at, `${ranked(votes[at]).slice(0, 2).join(" or ")}?`));
    keepingFocus(() => fill(disputed, buttonGroup("div.disputed", "The most disputed digits", tiles)));
    fill(caption, `on ${percent(dissent.filter(Boolean).length / dissent.length, 0)} of the test digits`);
  });
  return {
    element: seeds.element,
    draw(frame) {
      show(frame.members);
      seeds.draw(frame);
    },
  };
}

/** The open seed's units, and its answer to the question. @param {App} app */
function unitsAndAnswer(app) {
  const { hidden, filters } = app.settings;
  const classes = app.problem.classes ?? [];
  const tiles = range(app.model.layers[0].units).map(() => [h("div"), h("div")]);
  const units = h(filters ? "div.filters" : "div.tiles.small", { id: "units" }, tiles.map((parts) => h("div.tile", parts)));
  const [title, padHolder, answer, bars] = [h("span"), h("div"), h("span"), h("div", { id: "outputs" })];
  function drawn() {
    question.drawn = Float32Array.from(drawnInput(question.strokes, IMAGE, app.digits.style), (ink) => ink / 255);
    app.onFrame();
  }
  function clear() {
    [question.strokes.length, question.example] = [0, (question.example + 1) % app.problem.test.y.length];
    app.onFrame();
  }
  const showPad = whenChanged((/** @type {number} */ example, /** @type {number} */ _) => fill(padHolder, drawingPad(question.strokes, digitPicture(app.problem.test, example), drawn)));
  const clearer = action("clear-pad", "Clear", clear);
  let [clearings, hadStrokes] = [0, false];
  const current = NETWORKS.find((each) => String([each.hidden, each.filters]) === String([hidden, filters])) ?? NETWORKS[0];
  const key = filters ? "Under each filter is where it responds in the digit on the pad."
    : hidden.length ? "Under each template are its votes for the ten digits." : "With no hidden layer, each digit has one template.";

  return {
    units: card(title, [picker("network", "Network", NETWORKS.map((each) => [each, each.name]), current, (to) => app.change({ hidden: to.hidden, filters: to.filters })), activationPicker(app)],
      units, note("Weights are ", signKey(), key, " Each seed above shows its first four.")),
    pad: card(answer, clearer, h("div.pad-and-bars", padHolder, bars)),
    /** @param {import("../worker.js").Frame} frame */
    draw({ members }) {
      const { model, weights, settings: { seed } } = app;
      const { layers: [first], last } = model;
      if (hadStrokes && !question.strokes.length) clearings++;
      hadStrokes = question.strokes.length > 0;
      const label = hadStrokes ? "Clear" : "Another digit";
      if (clearer.textContent !== label) clearer.textContent = label;
      showPad(question.example, clearings);
      fill(title, `Seed ${seed}'s ${filters ? "filters" : "templates"}`);

      const shares = answers(model.forward(weights, hadStrokes ? question.drawn : pixelsOf(app.problem.test, question.example)), model.design);
      const { hasDiverged } = members[seed];
      fill(answer, `Seed ${seed} `, hasDiverged ? "diverged" : ["reads ", h("b.digit", { id: "answer" }, argmax(shares))]);
      fill(bars, !hasDiverged && barList(shares.map((value, digit) => ({ label: classes[digit], value, text: percent(value, 0) }))));
      const votes = weights.subarray(last.kernel, last.bias);
      tiles.forEach(([picture, under], unit) => {
        paintUnit(picture, model, weights, unit);
        if (first instanceof Convolution) {
          paintSigned(under, strided(first.maps, unit, filters, first.mapSide ** 2).map((z) => model.activate(z + weights[first.bias + unit])), largest(first.outputs));
        } else fill(under, first === last ? h("p.caption.strong", classes[unit]) : tileBars({ values: votes.subarray(10 * unit, 10 * unit + 10), names: classes }, largest(votes)));
      });
    },
  };
}

/** @param {App} app @returns {View} */
function confusionCard(app) {
  const { test: { y }, classes } = app.problem;
  const [grid, examples, score] = [h("div"), h("div", { id: "cell" }), h("div.right-answers")];
  let open = -1;
  /** @type {CellButton} */
  function button(name, cell, attributes, content) {
    const at = Number(cell.replace(",", ""));
    const choose = () => { open = at; app.onFrame(); };
    // While they train, the matrix is replaced too often for a whole click to land on one button.
    return h(`button.${name}`, { type: "button", key: `cell-${cell}`, "aria-pressed": at === open, onpointerdown: () => app.isRunning && choose(), onclick: choose, ...attributes }, content);
  }
  const show = whenChanged((/** @type {string} */ joined, /** @type {number} */ _) => keepingFocus(() => {
    for (const holder of [grid, examples, score]) fill(holder);
    if (!joined) return;
    const places = Array.from(joined, (answer, at) => 10 * y[at] + Number(answer));
    const [counts, totals] = [new Int32Array(100), new Int32Array(10)];
    places.forEach((place, at) => { counts[place]++; totals[y[at]]++; });
    const cells = { actual: range(100).map((at) => Math.floor(at / 10)), predicted: range(100).map((at) => at % 10), counts, totals };
    fill(score, h("b", { id: "right" }, `${amount(places.filter((place) => place % 11 === 0).length)} of ${amount(y.length)} test digits right`));
    fill(grid, matrix(cells, classes ?? [], { button }));
    fill(examples, open < 0 ? note("Choose a cell to see its digits.") : [
      h("h3", `${cellName(cells, classes ?? [], open)}: ${plural(counts[open], "digit")}`),
      buttonGroup("div.in-cell", "The cell's digits", range(y.length).filter((at) => places[at] === open).slice(0, MOST_IN_CELL).map((at) => exampleTile(app, at))),
    ]);
  }));
  return {
    element: card("Confusions", score, h("div.confusions", grid, examples)),
    draw({ members }) {
      const { test, hasDiverged } = members[app.settings.seed];
      show(test && !hasDiverged ? test.answers.join("") : "", open);
    },
  };
}

/** Everything beside the settings, for the digits. @param {App} app @param {View} curves @returns {View} */
export function digitsStage(app, curves) {
  const [seeds, open, confusions] = [digitSeeds(app), unitsAndAnswer(app), confusionCard(app)];
  return {
    element: h("div.stack", seeds.element, h("div.workbench", h("div.stack", open.units, confusions.element), h("div.stack", open.pad, curves.element))),
    draw(frame) {
      for (const view of [seeds, open, confusions, curves]) view.draw(frame);
    },
  };
}
