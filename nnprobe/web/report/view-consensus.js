// The units that recur across a configuration's seeds.

import { barList, effectList, meter, tileBars } from "../shared/bars.js";
import { load, row } from "../shared/blocks.js";
import { card, figures, h, note } from "../shared/elements.js";
import { amount, between, foremost, largest, percent } from "../shared/numbers.js";
import { templateLimit, templatePicture } from "../shared/pictures.js";
import { barsKey } from "./columns.js";
import { chooser, panel, withPanel } from "./controls.js";
import { effectsKey, effectsOf, unitCaption } from "./effects.js";
import { examplePanel, loadExamples } from "./examples.js";
import { matches } from "./matches.js";
import { featureName } from "./names.js";
import { asDrawn, weightsKey, weightsSwitch } from "./pictures.js";
import { python } from "./python.js";
import { index, numbersIn } from "./state.js";
import { loadMember, strongestExamples, tileGrid, unitLead, unitPicture } from "./units.js";

export async function consensusView(chosen, consensus) {
  const { units, foundIn, image, searched, reference } = consensus;
  const [store, member, { spread }] = await Promise.all([loadExamples(), loadMember(chosen.at, reference), load(`configuration-${chosen.at}`)]);
  const [templates, means, deviations] = ["templates", "meanTemplates", "templateDeviations"].map((name) => asDrawn(consensus[name], spread));
  const limit = largest(consensus.bars.values);
  const picture = (rank, most) =>
    templates ? templatePicture(row(templates, rank), image, { most, name: featureName, limit: image ? undefined : largest(templates) })
      : member?.layers.length > 0 && unitPicture(member, 0, units[rank], store);
  const share = (rank) => `${foundIn[rank]} of ${searched.length}`;
  const tiles = Array.from(units, (unit, rank) => {
    const effects = effectsOf(consensus.bars, rank);
    return chooser("tile", `unit-0,${unit}`, { unit: `0,${unit}`, example: null }, { "aria-label": `Unit ${unit}, found in ${share(rank)} other seeds` },
      picture(rank), tileBars(effects, limit), meter(foundIn[rank] / searched.length), unitCaption(share(rank), effects));
  });

  function meanOfMatches(rank) {
    const [mean, deviation] = [means, deviations].map((each) => each && row(each, rank));
    const captioned = (values, caption) => h("figure", templatePicture(values, image, { limit: templateLimit(mean) }), h("figcaption", caption));
    return [
      h("h3", `The mean of its ${foundIn[rank]} matches, ± one standard deviation`),
      mean && (image ? h("div.pair", captioned(mean, "mean"), captioned(deviation, "standard deviation"))
        : barList(foremost(mean, 40).map((at) => ({ label: featureName(at), value: mean[at], spread: deviation[at] })), { signed: true, limit: largest(means) })),
      h("h3", "Their effect on the outputs"),
      effectList(effectsOf(consensus.meanBars, rank)),
    ];
  }
  const details = async (rank) =>
    panel(`Unit ${units[rank]} of seed ${reference}`,
      note(`Found in ${share(rank)} other seeds (95% interval ${between(consensus.low[rank], consensus.high[rank], (v) => percent(v, 0))}).`),
      unitLead(image, spread, templates && picture(rank, 40), effectList(effectsOf(consensus.bars, rank))),
      member?.layers.length > 0 && (await matches(chosen.at, member, 0, units[rank], searched)),
      foundIn[rank] > 1 && meanOfMatches(rank),
      member?.layers.length > 0 && strongestExamples(member.layers[0], units[rank], store));

  const [depth, unit] = numbersIn("unit");
  const rank = depth === 0 ? units.indexOf(unit) : -1;
  return withPanel([
    recurrenceCard(chosen, consensus),
    card(`The units of seed ${reference}, most recurrent first`, templates && weightsSwitch(spread),
      note("Under each unit is the number of other seeds that have it too. ",
        templates ? weightsKey(spread, templates, image) : ["Each is shown by its strongest examples. ", barsKey()], effectsKey(),
        consensus.live < consensus.size && `Of the ${consensus.size} units of ${consensus.layer}, ${consensus.live} have an effect. `,
        units.length < consensus.live && `These are the ${units.length} most recurrent. `,
        "Choose a seed for its own units."),
      tileGrid(templates && !image, "Recurring units", tiles)),
  ], (await examplePanel(chosen)) ?? (rank >= 0 ? await details(rank) : null),
  "Click a unit for its matches in other seeds and its strongest examples.");
}

function recurrenceCard(chosen, { trained, rotated, untrained, seeds, remark }) {
  const write = (share) => percent(share, 0);
  function intervalOf({ low, high }) {
    const decimals = [0, 1].find((count) => percent(low, count) !== percent(high, count));
    return decimals !== undefined && `95% interval ${between(low, high, (share) => percent(share, decimals))}`;
  }
  const figure = (found, label) => found && [write(found.mean), label, intervalOf(found)];
  const isCut = seeds.length < chosen.okCount;
  return card(`What ${isCut ? "the first " : ""}${amount(seeds.length)} seeds have in common`, null,
    figures(figure(trained, "of units recur in any one other seed, on average"), figure(rotated, "in rotated layers"), figure(untrained, "before training")),
    note(`A unit recurs in a seed that has a unit whose activations correlate with its own by ${index.threshold} or more. `,
      "The share is the mean over pairs of seeds, so more units than this are found in at least one. ",
      "A rotated layer keeps what the trained one represents and loses its units, so the excess over it is what the seeds' units really share. ",
      remark),
    python(`seeds = ${chosen.config.code}${isCut ? `.select(seed=[${seeds.join(", ")}])` : ""}`,
      "found = nnp.consensus(seeds, data.test.x)",
      "found.overall, found.overall_rotated, found.overall_untrained, found.table"));
}
