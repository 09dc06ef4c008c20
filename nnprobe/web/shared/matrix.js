// Confusions as a matrix, or with many classes as a list. `cells` has `actual`, `predicted`, `counts` and `totals`.

import { meter } from "./bars.js";
import { row } from "./blocks.js";
import { buttonGroup, h, notice } from "./elements.js";
import { shortNames } from "./names.js";
import { amount, largest, percent, range } from "./numbers.js";

/** @type {(cells: Cells, classes: string[], i: number) => string} */
export const cellName = (cells, classes, i) => `${classes[cells.actual[i]]} called ${classes[cells.predicted[i]]}`;

/** @type {(cells: Cells, i: number) => number} */
export const cellShare = (cells, i) => cells.counts[i] / cells.totals[cells.actual[i]];

/**
 * Without a `button`, the cell is for looking at only.
 * @type {(name: string, cells: Cells, classes: string[], i: number, button: CellButton | undefined, attributes: Attributes, ...content: Child[]) => HTMLElement}
 */
function cellElement(name, cells, classes, i, button, attributes, ...content) {
  const cell = `${cells.actual[i]},${cells.predicted[i]}`;
  const label = `${cellName(cells, classes, i)}: ${amount(cells.counts[i])}`;
  if (!button) return h(`span.${name}`, { title: label, ...attributes }, content);
  return button(name, cell, { "aria-label": label, title: label, ...attributes }, content);
}

/** @type {(cells: Cells, classes: string[], options?: { mode?: string, button?: CellButton, picture?: (example: number) => Child }) => HTMLElement} */
export function matrix(cells, classes, { mode = "counts", button, picture } = {}) {
  const size = classes.length;
  const values = Array.from(cells.counts, (count, i) => (mode === "shares" ? cellShare(cells, i) : count));
  const isRight = (/** @type {number} */ i) => cells.actual[i] === cells.predicted[i];
  // Mistakes have their own scale, or the diagonal would leave them all pale. A film's frames share one.
  const [topRight, topWrong] = cells.scale ?? [true, false].map((kind) => largest(values.filter((_, i) => isRight(i) === kind)));
  const texts = values.map((value) => (mode === "shares" ? percent(value, value < 0.0995 ? 1 : 0).replace("%", "") : value < 0.05 ? "<0.1" : amount(value).replaceAll(",", "")));
  const width = Math.max(3, ...texts.map((text) => text.replace(".", "").length + 0.5 * text.replace(/\d/g, "").length)); // In digits.

  /** @type {(i: number) => HTMLElement} */
  function cell(i) {
    const strength = Math.sqrt(values[i] / (isRight(i) ? topRight : Math.max(topWrong, 0.02 * topRight))) || 0;
    return cellElement(`cell.${isRight(i) ? "right" : "wrong"}`, cells, classes, i, button, { style: { "--strength": strength } },
      cells.counts[i] > 0 && (mode === "exemplars" && picture && cells.exemplars ? picture(row(cells.exemplars, i)[0]) : texts[i]));
  }
  const recall = (/** @type {number} */ at) => percent(cellShare(cells, at * size + at));
  const names = shortNames(classes, 48);
  /** @type {(kind: string, at: number) => HTMLElement} */
  const name = (kind, at) => h(`span.${kind}`, { title: classes[at], "data-recall": recall(at) }, h("span", names[at]));
  const longest = Math.max(...names.map((each) => each.length));
  const grid = buttonGroup(longest > (size > 4 ? 2 : 8) ? "div.matrix.long" : "div.matrix", "Confusion matrix",
    h("span.corner", "actual"), range(size).map((at) => name("column-name", at)), h("span.corner.margin", "recall"),
    range(size).map((actual) => [
      name("row-name", actual),
      range(size).map((predicted) => cell(actual * size + predicted)),
      h("span.margin", recall(actual)),
    ]));
  return h("div.scroll.whole", h("div.matrix-frame", { style: { "--size": size, "--letters": longest, "--digits": width } }, h("p.axis-name", "predicted"), grid));
}

/** @type {(cells: Cells, classes: string[], options?: { button?: CellButton, picture?: (example: number) => Child }) => HTMLElement} */
export function pairList(cells, classes, { button, picture } = {}) {
  if (!cells.counts.length) return notice("There are no mistakes.");
  const top = cells.scale?.[1] ?? largest(cells.counts);
  return buttonGroup("div.pairs", "Top confusions", Array.from(cells.counts, (count, i) =>
    cellElement(cells.exemplars ? "pair-row" : "pair-row.bare", cells, classes, i, button, {},
      h("span.name", h("b", classes[cells.actual[i]]), " called ", h("b", classes[cells.predicted[i]])),
      meter(count / top),
      h("span.value", amount(count)),
      h("span.value.share", percent(cellShare(cells, i), 0)),
      cells.exemplars && h("span.strip", Array.from(row(cells.exemplars, i).slice(0, 3), (position) => position >= 0 && picture?.(position))))));
}
