// Which class is taken for which, and the examples behind each cell.

import { load, row } from "../shared/blocks.js";
import { card, facts, h, note, notice } from "../shared/elements.js";
import { cellName, cellShare, matrix, pairList } from "../shared/matrix.js";
import { amount, between, percent, plural } from "../shared/numbers.js";
import { barsKey } from "./columns.js";
import { chooser, panel, segmentsFor, withPanel } from "./controls.js";
import { examplePanel, examplePicture, gallery, loadExamples } from "./examples.js";
import { besideGuessing, testExamples } from "./metrics.js";
import { python, subjectCode } from "./python.js";
import { absence, index, numbersIn, option, otherDataRemark, whose } from "./state.js";

/** The selection's confusion. A seed whose weights are not in the page has its counts, without examples. */
async function loadConfusion({ at, seed }) {
  const { confusion } = await load(`configuration-${at}`);
  if (seed === null) return confusion;
  const member = await load(`member-${at}-${seed}`);
  if (member) return member.confusion;
  const position = confusion?.bySeed?.seeds.indexOf(seed) ?? -1;
  if (position < 0) return null;
  const { isGrid, actual, predicted, totals, bySeed } = confusion;
  return { isGrid, actual, predicted, totals, seeds: 1, counts: row(bySeed.counts, position), accuracy: bySeed.accuracy[position] };
}

export async function confusionView(chosen) {
  const cells = await loadConfusion(chosen);
  if (!cells) return absence(chosen) ?? notice("The answers on the test examples are not finite numbers.");
  const store = await loadExamples();
  const modes = ["counts", "shares", ...(cells.exemplars ? ["exemplars"] : [])];
  const mode = option("mode", modes);
  const [actual, predicted] = numbersIn("cell");
  const cell = cells.actual.findIndex((each, i) => each === actual && cells.predicted[i] === predicted);
  const { subject, line } = subjectCode(chosen);
  const parts = {
    mode,
    button: (name, key, ...rest) => chooser(name, `cell-${key}`, { cell: key, example: null }, ...rest),
    picture: (position) => examplePicture(store, position),
  };
  return withPanel(
    card(`${cells.isGrid ? "Confusion" : "Top confusions"}, ${whose(chosen.seed, cells.seeds)}`, cells.isGrid && segmentsFor("mode", modes, mode),
      note(`${percent(cells.accuracy, 2)} of the ${testExamples()} are right. `, besideGuessing(cells.accuracy),
        cells.isGrid && mode === "shares" && "Shares are percentages of each row's examples. ",
        cells.isGrid && mode === "exemplars" && `Each cell shows its most ${cells.seeds > 1 ? "agreed-on" : "confident"} example. `,
        (mode === "exemplars" || !cells.isGrid) && barsKey(),
        !cells.exemplars && `The page has this seed's counts, but no room for its examples${cells.isGrid ? "" : ". The pairs are the commonest over all seeds"}.`,
        otherDataRemark(chosen)),
      cells.isGrid ? matrix(cells, index.classes, parts) : pairList(cells, index.classes, parts),
      python(line, `found = nnp.confusion(${subject}, *data.test, k=12)`, cells.isGrid ? "found.counts" : "found.pairs")),
    (await examplePanel(chosen)) ?? (cell >= 0 ? cellPanel(cells, cell, store) : null),
    `Click a ${cells.isGrid ? "cell" : "row"} for its examples, then an example for how the seeds voted.`);
}

function cellPanel(cells, i, store) {
  const isMean = cells.seeds > 1;
  function examples() {
    if (!cells.counts[i]) return note("No example is in this cell.");
    if (!cells.exemplars) return note("The page has no room for this seed's examples. Choose all seeds to see those of the cell.");
    const [positions, confidence, votes] = ["exemplars", "confidence", "votes"].map((name) => row(cells[name], i));
    return [
      h("h3", isMean ? "Examples that most seeds put here" : "Most confident examples"),
      gallery(store, "Examples in the cell", positions, ["confidence", (rank) => percent(confidence[rank])], isMean && ["votes", (rank) => plural(votes[rank], "seed")]),
      !index.columns && note(`Under each are its position in the test split and the ${isMean ? "mean confidence of those seeds" : "confidence"}.`),
    ];
  }
  return panel(cellName(cells, index.classes, i),
    facts([
      [isMean ? "mean count" : "count", amount(cells.counts[i])],
      isMean && cells.counts[i] > 0 && ["95% interval over seeds", between(cells.low[i], cells.high[i], amount)],
      ["share of its class", percent(cellShare(cells, i))],
    ]),
    examples());
}
