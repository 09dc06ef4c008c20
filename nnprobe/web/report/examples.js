// The examples in the page, and the details of one. A position counts through the test split, and on through the others.

import { barList } from "../shared/bars.js";
import { fromBase64, load, row } from "../shared/blocks.js";
import { buttonGroup, facts, h, note, table } from "../shared/elements.js";
import { capital } from "../shared/names.js";
import { amount, exact, number, plural, shortest, sum } from "../shared/numbers.js";
import { contextOf } from "../shared/pictures.js";
import { attributionMap } from "./attribution.js";
import { cellText, inputFacts, MOST_COLUMNS, refilled } from "./columns.js";
import { chooser, panel } from "./controls.js";
import { splitName } from "./names.js";
import { inputPicture } from "./pictures.js";
import { address, go, index, numbersIn, RUNNABLE } from "./state.js";

let exampleStore;

/** The block "examples", with `slots` from a position to its place here. */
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
  return slot < store.inputs.shape[0] ? refilled(row(store.inputs, slot), filledIn(store, position)) : null;
}

/** Which of a table's columns were empty in the file. */
export const filledIn = (store, position) => store.filled && row(store.filled, store.slots.get(position));

/** The split that an example is from, as "test", "training" or "validation", and its position there. */
export function placeOf(position, [[name, size], ...later] = index.splits) {
  return position < size ? { name, split: splitName(name), within: position } : placeOf(position - size, later);
}

/** An example as a batch of one, in Python. */
export function inputCode(position) {
  const { name, within } = placeOf(position);
  return `data.${name}.x[[${within}]]`;
}

export const exampleTitle = (position) => (index.isTruthTable ? `Row ${position}` : `${capital(placeOf(position).split)} example ${placeOf(position).within}`);

const TARGETS_LISTED = 16;
export const targetsOf = (store, position) => row(store.labels, store.slots.get(position));

export function labelOf(store, position) {
  const label = targetsOf(store, position);
  return index.classes?.[label[0]] ?? Array.from(label.slice(0, 3), (value) => number(value, 4)).join(", ");
}

/** What is known of an example, as `[name, value]` pairs: its label or targets, and where it is from. */
export function exampleFacts(store, position) {
  const slot = store.slots.get(position);
  return [
    ...(index.classes ? [[index.label ?? "label", labelOf(store, position)]]
      : Array.from(targetsOf(store, position).slice(0, TARGETS_LISTED), (value, at) => [index.targets[at], exact(value)])),
    store.files && ["file", h("code", store.files[slot])],
    store.rows && ["row in the file", String(store.rows[slot])],
    store.names?.[slot] && ["name", store.names[slot]],
  ];
}

/** "row 17" of a table's file, and otherwise the position in its split. */
export const exampleName = (store, position) => (store.rows ? `row ${store.rows[store.slots.get(position)]}` : `#${placeOf(position).within}`);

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

/** Examples to click on: pictures, or a table's rows. Each of `captions` is `[heading, text(rank)]`. */
export function gallery(store, label, positions, ...captions) {
  const [shown, lines] = [Array.from(positions).filter((position) => position >= 0), captions.filter(Boolean)];
  const labelName = index.classes ? "label" : "target";
  if (index.columns) return buttonGroup("div.rows", label, rowTable(store, shown, [[index.label ?? labelName, (rank) => labelOf(store, shown[rank])], ...lines]));
  return buttonGroup("div.gallery", label, shown.map((position, rank) => {
    const texts = lines.map(([, text]) => text(rank));
    const name = [`Example ${exampleName(store, position)}`, `${labelName} ${labelOf(store, position)}`, ...texts].join(", ");
    return chooser("tile", `example-${position}`, { example: position, row: null }, { "aria-label": name },
      examplePicture(store, position),
      h("span.caption", exampleName(store, position)),
      texts.map((text) => h("span.caption.strong", text)));
  }));
}

export const exampleLink = (store, position) =>
  chooser("link.row-label", `example-${position}`, { example: position, row: null }, {}, exampleName(store, position), store.names && h("small", store.names[store.slots.get(position)]));

/** A line under a number is its place between the column's lowest and highest value. */
function rowTable(store, positions, captions) {
  const columns = index.columns.slice(0, MOST_COLUMNS);
  function cells(position) {
    const input = inputOf(store, position);
    return columns.map((column, at) => {
      if (!input) return h("td", "…");
      const [text, { first }] = [cellText(column, input), column];
      if (filledIn(store, position)?.[at]) return h("td.filled", `${text} (filled)`);
      return column.categories ? h("td", text) : h("td.measured", { style: { "--share": (input[first] - store.low[first]) / (store.high[first] - store.low[first]) || 0 } }, text);
    });
  }
  return table(["example", ...captions.map(([heading]) => heading), ...columns.map(({ name }) => name)], positions.map((position, rank) =>
    h("tr", h("td", exampleLink(store, position)), captions.map(([, text]) => h("td.strong", text(rank))), cells(position))));
}

/** The details of the selected example, or null where none is selected. */
export async function examplePanel(chosen, moreFacts) {
  const [store, { agreement }] = await Promise.all([loadExamples(), load(`configuration-${chosen.at}`)]);
  const [position] = numbersIn("example");
  if (!store.slots.has(position)) return null;
  const [slot, input] = [store.slots.get(position), inputOf(store, position)];
  const inputs = index.image || !input ? [] : inputFacts(input, filledIn(store, position));
  return panel(exampleTitle(position),
    h("div.lead", index.image && examplePicture(store, position), facts([...(moreFacts?.(position) ?? []), ...exampleFacts(store, position), ...inputs])),
    followLink(chosen, input),
    input && (await attributionMap(chosen, input, store.labels[slot], inputCode(position))),
    agreement && ballot(agreement, slot, store.labels[slot]));
}

/** The way to an example's calculation in the trained network, or the reason why there is none. */
function followLink({ config, seed }, input) {
  const refusal = (reason) => h("p.note.cannot-follow", `It cannot be followed through the network here: ${reason}`);
  if (!config.isRunnable) return refusal(`${RUNNABLE}. In Python, nnp.trace does it for any model, and nnp.attribution says which inputs counted.`);
  if (seed === null ? !config.embedded.length : !config.embedded.includes(seed)) return refusal("the page has no room for these weights.");
  if (!input) return refusal(`the page is full at 15 MB, and has ${index.image ? "at most a preview of this image" : "no room for its inputs"}.`);
  const changes = index.plane ? { view: "boundary", step: null, point: Array.from(input, shortest).join() } : { view: "run", row: null };
  function follow(event) {
    event.preventDefault();
    go(changes, "calculation");
  }
  return h("p", h("a.action", { href: address(changes), onclick: follow }, "Follow it through the network"));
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
