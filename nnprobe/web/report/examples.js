// The test examples in the page, and the details of one.

import { barList } from "../shared/bars.js";
import { fromBase64, load, row } from "../shared/blocks.js";
import { buttonGroup, facts, h, note } from "../shared/elements.js";
import { amount, exact, number, plural, shortest, sum } from "../shared/numbers.js";
import { contextOf } from "../shared/pictures.js";
import { chooser, panel } from "./controls.js";
import { inputFacts } from "./names.js";
import { inputPicture } from "./pictures.js";
import { address, index, numbersIn, RUNNABLE } from "./state.js";

let exampleStore;

/** The block "examples", with `slots` from a position in the test split to its place here. */
export function loadExamples() {
  exampleStore ??= load("examples").then(async (store) => {
    store.slots = new Map(Array.from(store.positions, (position, slot) => [position, slot]));
    if (store.sheet) store.sheet.bitmap = await createImageBitmap(new Blob([fromBase64(store.sheet.jpeg)]));
    return store;
  });
  return exampleStore;
}

/** An example's exact input, or null where the page has at most a preview of it. */
export function inputOf(store, position) {
  const slot = store.slots.get(position);
  return slot < store.inputs.shape[0] ? row(store.inputs, slot) : null;
}

const TARGETS_LISTED = 16;
export const targetsOf = (store, position) => row(store.labels, store.slots.get(position));

export function labelOf(store, position) {
  const label = targetsOf(store, position);
  return index.classes?.[label[0]] ?? Array.from(label.slice(0, 3), (value) => number(value, 4)).join(", ");
}

/** What is known of an example, as `[name, value]` pairs: its label or targets, where it is from, and a table's inputs. */
export function exampleFacts(store, position) {
  const [slot, input] = [store.slots.get(position), inputOf(store, position)];
  return [
    ...(index.classes ? [[index.label ?? "label", labelOf(store, position)]]
      : Array.from(targetsOf(store, position).slice(0, TARGETS_LISTED), (value, at) => [index.targets[at], exact(value)])),
    store.files && ["file", h("code", store.files[slot])],
    store.rows && ["row in the file", String(store.rows[slot])],
    ...(index.image || !input ? [] : inputFacts(input)),
  ];
}

/** "row 17" of a table's file, and otherwise the position in the test split. */
export const exampleName = (store, position) => (store.rows ? `row ${store.rows[store.slots.get(position)]}` : `#${position}`);

export function examplePicture(store, position) {
  const input = inputOf(store, position);
  if (input) return inputPicture(input, store);
  const at = store.slots.get(position) - store.inputs.shape[0];
  if (!(at < store.sheet?.count)) return h("span.picture.missing", { title: "The page had no room for this input" }, "…");
  const { bitmap, columns, cell, size } = store.sheet;
  const canvas = h("canvas.picture", { width: size[0], height: size[1] });
  contextOf(canvas).drawImage(bitmap, (at % columns) * cell[0], Math.floor(at / columns) * cell[1], size[0], size[1], 0, 0, size[0], size[1]);
  return canvas;
}

/** Examples to click on, each with its name and the lines of `caption(rank)`. */
export const gallery = (store, label, positions, caption) =>
  buttonGroup("div.gallery", label, Array.from(positions, (position, rank) => {
    if (position < 0) return null;
    const lines = [caption(rank)].flat().filter(Boolean);
    const name = [`Example ${exampleName(store, position)}`, `${index.classes ? "label" : "target"} ${labelOf(store, position)}`, ...lines].join(", ");
    return chooser("tile", `example-${position}`, { example: position }, { "aria-label": name },
      examplePicture(store, position),
      h("span.caption", exampleName(store, position)),
      lines.map((line) => h("span.caption.strong", line)));
  }));

/** The details of the selected example, or null where none is selected. */
export async function examplePanel(chosen) {
  const [store, { agreement }] = await Promise.all([loadExamples(), load(`configuration-${chosen.at}`)]);
  const [position] = numbersIn("example");
  if (!store.slots.has(position)) return null;
  const slot = store.slots.get(position);
  return panel(`${index.isTruthTable ? "Row" : "Test example"} ${position}`,
    h("div.lead", index.image && examplePicture(store, position), facts(exampleFacts(store, position))),
    followLink(chosen, inputOf(store, position)),
    agreement && ballot(agreement, slot, store.labels[slot]));
}

/** The way to an example's calculation in the trained network, or the reason why there is none. */
function followLink({ config, seed }, input) {
  const refusal = (reason) => h("p.note.cannot-follow", `It cannot be followed through the network here: ${reason}`);
  if (!config.isRunnable) return refusal(`${RUNNABLE}. In Python, nnp.trace does it for any model.`);
  if (seed === null ? !config.embedded.length : !config.embedded.includes(seed)) return refusal("the page has no room for these weights.");
  if (!input) return refusal(`the page is full at 15 MB, and has ${index.image ? "at most a preview of this image" : "no room for its inputs"}.`);
  const changes = index.plane ? { view: "boundary", step: null, point: Array.from(input, shortest).join() } : { view: "run" };
  return h("p", h("a.action", { href: address(changes) }, "Follow it through the network"));
}

function ballot({ seeds, voters, ballots }, slot, label) {
  const [classes, votes] = [row(ballots.classes, slot), row(ballots.votes, slot)];
  const rows = Array.from(classes, (each, rank) => ({ each, count: votes[rank] })).filter(({ each, count }) => count && each !== label);
  rows.push({ each: label, count: ballots.right[slot] });
  const rest = seeds - sum(rows.map(({ count }) => count));
  return [
    h("h3", seeds > 1 ? `How the ${amount(seeds)} seeds voted` : "The answer"),
    barList(rows.sort((a, b) => b.count - a.count).map(({ each, count }) => ({
      label: index.classes[each],
      value: count,
      text: amount(count),
      tone: each === label ? "right" : "wrong",
    })), { limit: seeds }),
    rest > 0 && note(`${plural(rest, "further vote")} went to other classes.`),
    h("div.chips", Array.from(voters, (seed, i) => {
      const answer = row(ballots.predictions, slot)[i];
      return h(answer === label ? "span.chip.right" : "span.chip.wrong", h("small", `seed ${seed}`), h("b", index.classes[answer]));
    })),
    voters.length < seeds && note("The bars count every seed. Single answers are listed for the seeds in this page."),
  ];
}
