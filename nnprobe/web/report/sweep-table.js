// The configurations in a table that sorts by any column.

import { badge, card, h, note, table, withArrowKeys } from "../shared/elements.js";
import { amount, between, range, sum } from "../shared/numbers.js";
import { chooser } from "./controls.js";
import { bestRemark, guessesNote, isSound, metricLabel, metricNamed, noBetterBadge, score, solvedBy, solves } from "./metrics.js";
import { python, quoted } from "./python.js";
import { go, index, option } from "./state.js";

/** Each `{id, head, value(config, at), text(config, at)}`. Without `text`, the value is a count. */
function tableColumns(metric) {
  const write = (value) => score(metric, value);
  const statistic = (name, head) => ({ id: name, head, value: ({ scores }) => scores[metric][name], text: ({ scores }) => write(scores[metric][name]) });
  const any = (test) => index.configurations.some(test);
  const ranks = new Map(index.ranking.map((at, rank) => [at, rank + 1]));
  return [
    { id: "name", head: "configuration", value: (_, at) => at },
    index.configurations.length > 1 && index.rankedBy && { id: "rank", head: `${index.rankedBy} rank`, value: (_, at) => ranks.get(at) },
    any(solvedBy) && { id: "solved", head: "solve it", value: (config) => config.seeds.filter((_, i) => solves(config, i)).length / config.seeds.length, text: solvedBy },
    statistic("mean", metricLabel(metric)),
    any(({ scores }) => scores[metric].low !== null) && [
      { ...statistic("low", "95% interval"), text: ({ scores }) => between(scores[metric].low, scores[metric].high, write) },
      statistic("std", "std"),
    ],
    { id: "seeds", head: "seeds", value: (config) => config.seeds.length - config.divergedAt.length },
    any((config) => config.divergedAt.length) && { id: "diverged", head: "diverged", value: (config) => config.divergedAt.length },
    !index.configurations.every(isSound) && { id: "blown", head: "blew up", value: (config) => sum(config.blownUp) },
  ].flat().filter(Boolean);
}

export function tableCard(chosen, metric) {
  const columns = tableColumns(metric);
  const sort = option("sort", columns.flatMap(({ id }) => [id, `-${id}`]));
  const sign = sort.startsWith("-") ? -1 : 1;
  const sorted = columns.find(({ id }) => id === sort.replace("-", ""));
  const values = index.configurations.map(sorted.value);
  const order = range(values.length).sort((a, b) => Number(values[a] === null) - Number(values[b] === null) || sign * (values[a] - values[b]));

  const heads = columns.map((column) => {
    const startsHigh = column.id === "solved" || (["mean", "low"].includes(column.id) && metricNamed(metric).higherIsBetter);
    const isFalling = column === sorted ? sign > 0 : startsHigh;
    return h("th", { "aria-sort": column !== sorted ? null : sign > 0 ? "ascending" : "descending" },
      h("button", { type: "button", key: `sort-${column.id}`, onclick: () => go({ sort: `${isFalling ? "-" : ""}${column.id}` }) }, column.head));
  });
  const rows = order.map((at) => {
    const config = index.configurations[at];
    return h(at === chosen.at ? "tr.chosen" : "tr",
      h("td.wraps", chooser("link", `config-${at}`, { config: at, unit: null }, { "aria-pressed": at === chosen.at }, config.name), badge(bestRemark(at)), noBetterBadge(config, metric)),
      columns.slice(1).map(({ id, value, text }) => h("td", { "data-column": id }, text ? text(config, at) : amount(value(config, at)))));
  });
  const element = table(heads, rows);
  for (const part of element.getElementsByTagName("table")[0].children) withArrowKeys(/** @type {HTMLElement} */ (part));
  return card("Configurations", null, element,
    note(rows.length > 1 && "Click a heading to sort. ",
      rows.length > 1 && index.rankedBy && !index.isTruthTable && `The rank is by ${metricLabel(index.rankingMetric)}, with failures counting against; test scores have no say in it. `,
      guessesNote(metric), metricNamed(metric).note),
    python(`sweep.summary(${quoted(metric)}), sweep.ranking()`));
}
