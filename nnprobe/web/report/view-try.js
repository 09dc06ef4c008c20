// A drawing or an example, taken through the network in the page.

import { barList } from "../shared/bars.js";
import { load, row } from "../shared/blocks.js";
import { calculationSteps } from "../shared/calculation.js";
import { drawingPad, drawnInput } from "../shared/drawing.js";
import { card, facts, figures, fill, h, note, notice } from "../shared/elements.js";
import { calculator, classScores, decide } from "../shared/network.js";
import { argmax, foremost, largest, number, percent, range, sum } from "../shared/numbers.js";
import { templatePicture } from "../shared/pictures.js";
import { refilled, rowForm } from "./columns.js";
import { landing } from "./controls.js";
import { exampleFacts, examplePicture, exampleTitle, filledIn, gallery, inputCode, inputOf, labelOf, loadExamples } from "./examples.js";
import { namesIn, outputNames } from "./names.js";
import { asDrawn, inputPicture, weightsKey, weightsSwitch } from "./pictures.js";
import { netCode, python, someSeedsCode } from "./python.js";
import { absence, go, index, loadNetworks, numbersIn, remember, RUNNABLE, state } from "./state.js";

const MOST_UNITS_SHOWN = 512;

const strokes = []; // They outlast a change of network.
let isPadCleared = false;

export async function tryView(chosen) {
  if (absence(chosen)) return absence(chosen);
  if (!chosen.config.isRunnable) return notice(`This model cannot be tried here: ${RUNNABLE}.`);
  const [store, nets, { spread }] = await Promise.all([loadExamples(), loadNetworks(chosen), load(`configuration-${chosen.at}`)]);
  const seed = chosen.seed ?? chosen.config.embedded[0];
  const calculators = nets.map((net) => calculator(net));
  const offered = Array.from(index.choices).filter((position) => inputOf(store, position));
  const canDraw = index.style.kind === "strokes";
  const [wanted] = numbersIn("example");
  let typed = index.columns && numbersIn("row").length === nets[0].offset.length ? Array.from(refilled(numbersIn("row"))) : null;
  let position = inputOf(store, wanted) ? wanted : typed || strokes.length || isPadCleared ? null : offered[0];
  if (position !== null) strokes.length = 0;

  const [seen, verdict, outputs, steps] = [h("div.lead.seen"), h("div", { "aria-live": "polite" }), h("div", { id: "outputs" }), h("div")];
  const besidePad = h("p.beside-pad", { "aria-hidden": true });
  const layers = nets[0].layers.slice(0, -1).map((_, depth) => layerLights(nets[0], depth, spread));
  const fields = index.columns && rowForm((input) => edited(input));
  fields?.show(inputOf(store, position) ?? typed, position !== null && filledIn(store, position));
  function update() {
    if (position === null && !typed && !strokes.length) {
      for (const each of [verdict, besidePad]) fill(each, "Draw something, or pick an example.");
      return;
    }
    const input = inputOf(store, position) ?? typed ?? drawnInput(strokes, index.image, index.style);
    const all = calculators.map((calculate) => calculate(input));
    const logits = all.map((stages) => stages[stages.length - 1].z);
    fill(seen, index.image && inputPicture(input, store),
      facts(position === null ? [["input", typed ? "your own row" : "your drawing, centred and scaled"]] : [["input", exampleTitle(position).toLowerCase()], ...exampleFacts(store, position)]));
    const { answer, bars } = answerOf(logits, nets[0]);
    fill(verdict, figures(...answer));
    fill(besidePad, h("b", answer[0][0]), ` ${answer[0][1]}`);
    fill(outputs, bars, nets.length > 1 && note("Bars are the mean, and each mark is one seed."), (position !== null || typed) && answerCode(chosen, position === null ? `[[${typed?.join(", ")}]]` : inputCode(position)));
    outputs.dataset.logits = JSON.stringify(logits.map((each) => [...each]));
    for (const [depth, { light }] of layers.entries()) light(all[0][depth].outputs);
    if (fields) fill(steps, calculationSteps(nets[0], input, all[0], namesIn(nets[0])));
  }
  function edited(/** @type {number[] | null} */ input = null) {
    typed = input;
    if (typed || "example" in state) remember({ example: null, row: typed?.join() ?? null });
    position = null;
    choices.querySelector('[aria-pressed="true"]')?.setAttribute("aria-pressed", "false");
    update();
  }
  function clear() {
    [strokes.length, isPadCleared] = [0, true];
    go({ example: null });
  }
  const choices = h(index.image ? "div.compact" : "div", gallery(store, "Examples to try", offered, !index.image && !fields && ["", (rank) => labelOf(store, offered[rank])]));
  choices.querySelector(`[data-key="example-${position}"]`)?.setAttribute("aria-pressed", "true");
  update();
  const answerCard = card(nets.length > 1 ? `The answer of ${nets.length} seeds` : `The answer of seed ${seed}`, null, h("div.answer", seen, verdict), outputs);
  return h("div.stack",
    h("div.columns.even",
      card(canDraw ? "Draw, or pick an example" : fields ? "Type a row, or pick an example" : "Pick an example",
        canDraw && h("button.action", { type: "button", key: "clear", onclick: clear }, "Clear"),
        besidePad, fields?.form,
        h("div.inputs", canDraw && drawingPad(strokes, position === null ? null : /** @type {HTMLCanvasElement} */ (examplePicture(store, position)), edited), choices)),
      fields ? answerCard : landing(answerCard)),
    fields ? landing(card(`The calculation in seed ${seed}`, null, steps))
      : layers.map(({ grid }, depth) => card(`Activations of Dense_${depth}, seed ${seed}`, depth === 0 && index.image && weightsSwitch(spread), grid)));
}

function answerCode(chosen, input) {
  const answer = `net.${index.classes ? "probabilities" : "predict"}(${input})[0]`;
  if (chosen.seed !== null) return python(netCode(chosen, chosen.seed), answer);
  return python(someSeedsCode(chosen, chosen.config.embedded), `np.mean([${answer} for net in seeds], axis=0)`);
}

/** The answer as `[value, what it is]` pairs, and the outputs as bars. */
function answerOf(logits, net) {
  const { output } = net;
  const each = logits.map((z) => classScores(z, net));
  const means = each[0].map((_, at) => sum(each.map((scores) => scores[at])) / each.length);
  const names = outputNames(means.length);
  const best = logits.length > 1 ? argmax(means) : decide(logits[0], output);
  const isProbability = output !== "linear";
  const agreeing = logits.filter((z) => decide(z, output) === best).length;
  return {
    answer: index.classes ? [[names[best], logits.length > 1 ? `is the answer of ${agreeing} of ${logits.length} seeds` : "is the answer"]]
      : means.slice(0, 3).map((value, at) => [number(value, 4), `predicted ${names[at]}`]),
    bars: barList(foremost(means, 12).map((at) => ({
      label: names[at],
      value: means[at],
      text: isProbability ? percent(means[at]) : number(means[at], 4),
      dots: each.length > 1 ? each.map((scores) => scores[at]) : [],
    })), isProbability ? {} : { signed: true, limit: largest(each.flat()) }),
  };
}

/** A layer's units, and `light(values)`, which shows how active each is. */
function layerLights(net, depth, spread) {
  const count = Math.min(net.layers[depth].bias.shape[1], MOST_UNITS_SHOWN);
  const templates = depth === 0 && index.image && asDrawn(row(net.layers[0].kernel, 0), spread);
  const lamps = range(count).map((unit) =>
    h("div.lamp", { title: `Unit ${unit}` }, templates ? templatePicture(row(templates, unit), index.image) : h("span.picture.glow"), h("span.caption")));
  function light(values) {
    const limit = ["sigmoid", "tanh", "step"].includes(net.activation) ? 1 : largest(values);
    lamps.forEach((lamp, unit) => {
      lamp.style.setProperty("--strength", String(Math.abs(values[unit]) / limit));
      lamp.classList.toggle("below", values[unit] < 0);
      lamp.children[1].textContent = values[unit].toFixed(2).replace("-", "−");
    });
  }
  const key = note("The more active a unit, the stronger its colour. ", templates && weightsKey(spread, templates, index.image),
    count < net.layers[depth].bias.shape[1] && `These are the first ${count} units.`);
  return { light, grid: [key, h("div.lamps", lamps)] };
}
