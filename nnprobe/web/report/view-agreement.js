// Where a configuration's seeds agree, and the labels that they doubt.

import { load } from "../shared/blocks.js";
import { chart, ticks } from "../shared/charts.js";
import { card, figures, h, note, notice, svg } from "../shared/elements.js";
import { amount, largest, number, percent, plural, range, sum } from "../shared/numbers.js";
import { withPanel } from "./controls.js";
import { examplePanel, gallery, labelOf, loadExamples, placeOf } from "./examples.js";
import { besideGuessing, metricLabel, testExamples } from "./metrics.js";
import { splitName } from "./names.js";
import { python, seedsCode } from "./python.js";
import { absence, index, otherDataRemark } from "./state.js";

const MOST_BINS = 32;

export async function agreementView(chosen) {
  const { agreement } = await load(`configuration-${chosen.at}`);
  if (!(agreement?.seeds > 1)) return ((!chosen.config.fitsData || !chosen.okCount) && absence(chosen)) || notice("Agreement needs two seeds of this configuration that did not diverge.");
  const store = await loadExamples();
  const { seeds, missedBy } = agreement;
  const points = (share) => `± ${number(100 * share, 2)}`;
  return withPanel([
    card(`How far the ${amount(seeds)} seeds agree`, null,
      figures(
        [percent(agreement.accuracy, 2), `mean ${metricLabel("test_accuracy")}`],
        [percent(agreement.ensembleAccuracy, 2), "as an ensemble"],
        [percent(agreement.disagreement), "of answers differ between two seeds"]),
      note(besideGuessing(agreement.accuracy), index.isTruthTable ? "Scores are on the training rows: a truth table has no others, and no sampling noise."
        : [`Accuracy varies by ${points(agreement.std)} points over seeds. Equally good networks would show `,
          `${points(agreement.samplingStd)}, because there are only ${testExamples()}.`], otherDataRemark(chosen)),
      h("h3", `${amount(missedBy[0])} of the ${index.isTruthTable ? "rows" : "test examples"} are right in every seed, and ${amount(missedBy[seeds])} in none`),
      missedBy[0] < index.testCount && missedChart(missedBy),
      python(seedsCode(chosen), "found = nnp.agreement(seeds, *data.test)", "found.accuracy.mean(), found.ensemble_accuracy, found.disagreement")),
    doubtsCard(chosen, agreement, store),
  ], await examplePanel(chosen), "Click an example for how the seeds voted.");
}

function doubtsCard(chosen, { seeds, suspects, suspectCounts, suggested, suspectVotes }, store) {
  const isTestOnly = index.splits.length === 1;
  const counts = index.splits.map(([name, size], at) =>
    `${amount(suspectCounts[at])} of the ${amount(size)} ${index.isTruthTable ? "" : `${splitName(name)} `}labels`);
  const answer = (rank) => index.classes[suggested[rank]];
  return card(index.isTruthTable ? "Rows that the ensemble gets wrong" : "Labels that the seeds doubt", null,
    note(`The ensemble rejects ${new Intl.ListFormat("en").format(counts)}. `,
      sum(suspectCounts) > suspects.length && `These are the ${suspects.length} it is surest of. `,
      suspects.length > 0 && !index.columns && "Each reads label → answer. ",
      !index.isTruthTable && [isTestOnly ? "The training labels are too many to check here; the Python below does. " : "A network can learn a wrong training label by heart. ",
        suspects.length > 0 && "Look before relabelling: seeds share their blind spots."]),
    suspects.length > 0 && h("div.roomy", gallery(store, "Suspected labels", suspects,
      ["answer", (rank) => (index.columns ? answer(rank) : `${labelOf(store, suspects[rank])} → ${answer(rank)}`)],
      ["votes", (rank) => `${amount(suspectVotes[rank])} of ${amount(seeds)}`],
      !isTestOnly && ["split", (rank) => placeOf(suspects[rank]).split])),
    python(seedsCode(chosen), "{name: nnp.agreement(seeds, *split).table for name, split in data.splits.items()}"));
}

/** The examples that some seed misses, by how many seeds do. */
function missedChart(missedBy) {
  const width = Math.ceil((missedBy.length - 1) / MOST_BINS);
  const counts = range(Math.ceil((missedBy.length - 1) / width)).map((bin) => sum(missedBy.slice(1 + bin * width, 1 + (bin + 1) * width)));
  const top = 1.05 * largest(counts);
  const last = (bin) => Math.min((bin + 1) * width, missedBy.length - 1);
  return chart({
    label: "Examples by the number of seeds that miss them",
    height: 180,
    axis: { share: (count) => count / top, marks: ticks(0, top, 3).filter(Number.isInteger), write: amount },
    across: (room) => range(counts.length)
      .filter((bin) => (counts.length - 1 - bin) % Math.ceil((counts.length * 48) / room) === 0)
      .map((bin) => [(bin + 0.5) / counts.length, amount(last(bin))]),
    title: "examples by the number of seeds that miss them",
    draw: (x, y) => counts.map((count, bin) =>
      svg("rect.column", { x: x((bin + 0.12) / counts.length), width: x(0.76 / counts.length) - x(0), y: y(count), height: y(0) - y(count), rx: 2 },
        svg("title", `${plural(count, "example")} missed by ${width > 1 ? `${1 + bin * width} to ` : ""}${last(bin)}`))),
  });
}
