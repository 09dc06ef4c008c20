// The selected configuration minus another, seed by seed. The intervals come from comparisons.py.

import { row } from "../shared/blocks.js";
import { axisOver, fitted, marksAcross, polyline } from "../shared/charts.js";
import { card, figures, h, labelled, note, svg } from "../shared/elements.js";
import { amount, between, extent, number, range } from "../shared/numbers.js";
import { pickerFor } from "./controls.js";
import { guessesNote, isNoBetter, isShare, metricLabel, metricNamed, NO_BETTER, samplingMargin } from "./metrics.js";
import { python, quoted } from "./python.js";
import { allDiverged, index, option } from "./state.js";

/** The members of two configurations that share their seeds and did not diverge, as pairs of positions. */
function pairedMembers(a, b) {
  const key = (config, i) => `${config.initSeeds[i]},${config.orderSeeds[i]}`;
  const okPositions = (config) => range(config.seeds.length).filter((i) => !config.diverged[i]);
  const partners = new Map(okPositions(b).map((i) => [key(b, i), i]));
  return okPositions(a).filter((i) => partners.has(key(a, i))).map((i) => [i, Number(partners.get(key(a, i)))]);
}

/** `[mean, low, high]` of configuration `a` minus `b`, or null where the page had no room for it. */
function difference(comparisons, metric, a, b) {
  const [first, second] = [a, b].map((at) => index.ranking.indexOf(at));
  const table = comparisons[metric][Math.min(first, second)];
  if (!table) return null;
  const [mean, low, high] = row(table, Math.abs(first - second) - 1);
  return first < second ? [mean, low, high] : [-mean, -high, -low];
}

export function compareCard(chosen, metric) {
  const others = index.ranking.filter((at) => at !== chosen.at);
  const other = option("versus", others);
  const [a, b] = [chosen.config, index.configurations[other]];
  const named = (list) => list.map((at) => [at, index.configurations[at].name]);
  return card("Compare two configurations",
    [pickerFor("config", "First configuration", named(range(index.configurations.length)), chosen.at),
      labelled("minus", pickerFor("versus", "Second configuration", named(others.toSorted((p, q) => p - q)), other))],
    h("div", { id: "comparison" }, comparison(a, b, metric, difference(index.comparisons, metric, chosen.at, other))),
    python(`a = ${a.code}`, `b = ${b.code}`, `nnp.compare(a, b, metric=${quoted(metric)})`));
}

function comparison(a, b, metric, found) {
  const pairs = pairedMembers(a, b);
  const lost = [a, b].find((config) => !config.diverged.includes(0));
  if (lost) return note(`${allDiverged(lost)} with ${lost.name}, so there is nothing to compare.`);
  if (!pairs.length) return note("Members are paired by their seeds, and these two have no seed that is fine in both.");
  if (!found) return note("The page has room for comparisons with the best configurations only. The Python call compares any two.");
  const [mean, low, high] = found;
  if (!Number.isFinite(mean)) return note(`These two cannot be compared in ${metricLabel(metric)}: it was not measured on the same examples in both.`);
  const differences = pairs.map((pair) => a.scores[metric].values[pair[0]] - b.scores[metric].values[pair[1]]);
  const [scale, unit] = isShare(metric) ? [100, " points"] : [1, ""];
  const write = (value) => `${value > 0 ? "+" : ""}${number(scale * value)}`;
  const left = Math.max(...[a, b].map((config) => config.seeds.length)) - pairs.length;
  const { higherIsBetter } = metricNamed(metric);
  const [first, second] = [a, b]
    .map(({ name }, side) => ({ name, wins: differences.filter((value) => (side === Number(higherIsBetter === false) ? value > 0 : value < 0)).length }))
    .sort((p, q) => q.wins - p.wins);
  const ties = pairs.length - first.wins - second.wins;
  const margins = samplingMargin([a, b], metric);
  return [
    figures(
      [`${write(mean)}${unit}`, `of ${metricLabel(metric)}`, first.wins > 0 && Number.isFinite(low) && `95% interval ${between(low, high, write)}`],
      first.wins ? [`${amount(first.wins)} of ${amount(pairs.length)}`, `seeds are ${higherIsBetter === null ? "higher" : "better"} with ${first.name}`,
        [second.wins && `${amount(second.wins)} with ${second.name}`, ties && `${amount(ties)} tied`].filter(Boolean).join(", ")]
        : [`${amount(ties)} of ${amount(pairs.length)}`, "seeds tie"]),
    differenceStrip(differences.map((value) => scale * value), found.map((value) => scale * value), `${a.name} minus ${b.name}`),
    note("Each dot is one seed's difference. ",
      first.wins > 0 && (!Number.isFinite(low) ? "These seeds are too few for an interval. "
        : [`The interval is over paired${a.areCrossed ? ", crossed" : ""} seeds${metric.startsWith("test_") && !index.isTruthTable ? " on one test set" : ""}. `,
          low > 0 || high < 0 ? "It leaves out zero. " : `It includes zero, so ${second.wins ? "either may be ahead" : "the size of the difference is uncertain"}. `]),
      left > 0 && "Seeds that diverged or have no partner are left out. ",
      margins && `The examples add a sampling error of ${margins} to each side's score. `,
      guessesNote(metric), [a, b].map((config) => isNoBetter(config, metric) && `With ${config.name}, it is ${NO_BETTER}. `)),
  ];
}

function differenceStrip(differences, [mean, low, high], label) {
  const axis = axisOver([0, low, high, ...extent(differences)], { count: 6 });
  return fitted("chart", 96, (width) => {
    const x = (value) => 16 + axis.share(value) * (width - 32);
    return svg("svg", { width, height: 96, role: "img", "aria-label": label },
      marksAcross(axis, width).map(([share, text]) => svg("text.mark", { x: 16 + share * (width - 32), y: 90 }, text)),
      svg("line.base", { x1: 0, x2: width, y1: 73, y2: 73 }),
      svg("line.base", { x1: x(0), x2: x(0), y1: 0, y2: 73 }),
      svg("path.dots", { d: differences.map((value, i) => polyline([[x(value), 8 + (36 * (i + 0.5)) / differences.length]])).join("") }),
      svg("path.mean", { d: `M${x(mean)},52v14${Number.isFinite(low) ? `M${x(low)},59H${x(high)}` : ""}` }));
  });
}
