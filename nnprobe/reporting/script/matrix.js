// Confusions as a matrix, or with many classes as a list. `cells` has `actual`, `predicted`, `counts` and `totals`.

const cellName = (cells, i) => `${index.classes[cells.actual[i]]} called ${index.classes[cells.predicted[i]]}`;
const cellShare = (cells, i) => cells.counts[i] / cells.totals[cells.actual[i]];

/** Without a `store` of examples, the cell is for looking at only. */
function cellElement(name, cells, i, store, attributes, ...content) {
  const cell = `${cells.actual[i]},${cells.predicted[i]}`;
  const label = `${cellName(cells, i)}: ${amount(cells.counts[i])}`;
  if (!store) return h(`span.${name}`, { title: label, ...attributes }, content);
  return chooser(name, `cell-${cell}`, { cell, example: null }, { "aria-label": label, title: label, ...attributes }, content);
}

function matrix(cells, mode, store) {
  const size = index.classes.length;
  const values = Array.from(cells.counts, (count, i) => (mode === "shares" ? cellShare(cells, i) : count));
  const isRight = (i) => cells.actual[i] === cells.predicted[i];
  // Mistakes have their own scale, or the diagonal would leave them all pale. A film's frames share one.
  const [topRight, topWrong] = cells.scale ?? [true, false].map((kind) => largest(values.filter((_, i) => isRight(i) === kind)));

  function cell(i) {
    const strength = Math.sqrt(values[i] / (isRight(i) ? topRight : Math.max(topWrong, 0.02 * topRight))) || 0;
    const text = () => (mode === "shares" ? percent(values[i], values[i] < 0.0995 ? 1 : 0) : values[i] < 0.05 ? "<0.1" : amount(values[i]));
    return cellElement(`cell.${isRight(i) ? "right" : "wrong"}`, cells, i, store, { style: { "--strength": strength } },
      cells.counts[i] > 0 && (mode === "exemplars" ? examplePicture(store, row(cells.exemplars, i)[0]) : text()));
  }
  const names = shortNames(index.classes, 48);
  const name = (kind, at) => h(`span.${kind}`, { title: index.classes[at] }, h("span", names[at]));
  const longest = Math.max(...names.map((each) => each.length));
  const grid = buttonGroup(longest > (size > 4 ? 2 : 8) ? "div.matrix.long" : "div.matrix", "Confusion matrix",
    h("span.corner", "actual"), range(size).map((at) => name("column-name", at)), h("span.corner.margin", "recall"),
    range(size).map((actual) => [
      name("row-name", actual),
      range(size).map((predicted) => cell(actual * size + predicted)),
      h("span.margin", percent(cellShare(cells, actual * size + actual))),
    ]));
  return h("div.scroll.whole", h("div.matrix-frame", { style: { "--size": size, "--letters": longest } }, h("p.axis-name", "predicted"), grid));
}

function pairList(cells, store) {
  if (!cells.counts.length) return notice("There are no mistakes.");
  const top = cells.scale?.[1] ?? largest(cells.counts);
  return buttonGroup("div.pairs", "Top confusions", Array.from(cells.counts, (count, i) =>
    cellElement(cells.exemplars ? "pair-row" : "pair-row.bare", cells, i, store, {},
      h("span.name", h("b", index.classes[cells.actual[i]]), " called ", h("b", index.classes[cells.predicted[i]])),
      meter(count / top),
      h("span.value", amount(count)),
      h("span.value.share", percent(cellShare(cells, i), 0)),
      cells.exemplars && h("span.strip", Array.from(row(cells.exemplars, i).slice(0, 3), (position) => position >= 0 && examplePicture(store, position))))));
}
