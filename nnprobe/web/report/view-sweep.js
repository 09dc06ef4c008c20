// The opening view: the selected configuration, and its place among the others.

import { card, facts, h, note, table } from "../shared/elements.js";
import { amount, extent, runs } from "../shared/numbers.js";
import { metricLabel, score, troubles } from "./metrics.js";
import { absence, index, option } from "./state.js";
import { compareCard } from "./sweep-compare.js";
import { curvesCard } from "./sweep-curves.js";
import { heatMapCard } from "./sweep-heat-map.js";
import { scoresCard } from "./sweep-scores.js";
import { tableCard } from "./sweep-table.js";

export function sweepView(chosen) {
  const names = index.metrics.filter((each) => each.isScored).map((each) => each.name);
  const metric = names.length ? option("metric", [index.defaultMetric, ...names].filter((name) => names.includes(name))) : null;
  return h("div.stack",
    metric ? scoresCard(chosen, metric, names) : !chosen.okCount && absence(chosen),
    metric && heatMapCard(chosen, metric),
    curvesCard(chosen),
    h("div.columns",
      h("div.stack", metric && tableCard(chosen, metric), metric && index.configurations.length > 1 && compareCard(chosen, metric), divergedCard()),
      settingsCard(chosen)),
    index.dataNotes.length > 0 && card("How the data was read", null, index.dataNotes.map((text) => note(text))));
}

function settingsCard({ config, seed }) {
  const at = config.seeds.indexOf(seed);
  const text = (name) => Object.hasOwn(config.scores, name) && score(name, seed === null ? config.scores[name].mean : config.scores[name].values[at]);
  const names = Object.keys(config.scores).filter((name) => name !== "test_error" && config.scores[name].values.some(Number.isFinite));
  const splitOf = (name) => name.match(/^(train|validation|test)_/)?.[1];
  const splits = [...new Set(names.map(splitOf).filter(Boolean))];
  const kinds = [...new Set(names.filter(splitOf).map((name) => name.slice(splitOf(name).length + 1)))];
  return card(`${config.name}, ${seed === null ? "all seeds" : `seed ${seed}`}`, null,
    kinds.length > 0 && h("div.own-scores", table(["metric", ...(index.isTruthTable ? ["all rows"] : splits)], kinds.map((kind) =>
      h("tr", h("td.wraps", metricLabel(kind)), splits.map((split) => h("td", text(`${split}_${kind}`) || "–")))))),
    facts([
      seed === null ? troubles(config).length > 0 && ["seeds", troubles(config).join(", ")]
        : config.diverged[at] + config.blownUp[at] > 0 && ["status", config.diverged[at] ? "diverged" : "blew up"],
      ...names.filter((name) => !splitOf(name)).map((name) => [metricLabel(name), text(name)]),
      ...(config.areCrossed ? [["init seed", config.initSeeds], ["order seed", config.orderSeeds]] : [])
        .map(([name, seeds]) => [name, runs(seed === null ? [...new Set(seeds.toSorted())] : [seeds[at]])]),
      ...config.settings,
    ]));
}

function divergedCard() {
  const rows = index.configurations.filter((config) => config.divergedAt.length).map((config) => {
    const seeds = config.seeds.filter((_, i) => config.diverged[i]);
    const steps = config.divergedAt.filter(Number.isFinite);
    return h("tr", h("td", config.name),
      h("td", `${amount(seeds.length)} of ${amount(config.seeds.length)}`),
      h("td", steps.length ? [...new Set(extent(steps))].map(amount).join(" to ") : "–"),
      h("td", runs(seeds.slice(0, 24)), seeds.length > 24 && ", …"));
  });
  return rows.length > 0 && card("Diverged members", null,
    table(["configuration", "diverged", "by step", "seeds"], rows),
    note("Their loss or weights stopped being finite, which a lower learning rate usually cures. They are in no mean."));
}
