// What is known of each metric: its range, its better end, and how it is written.

import { axisOver, tickText } from "../shared/charts.js";
import { h, svg } from "../shared/elements.js";
import { words } from "../shared/names.js";
import { amount, extent, number, percent, plural, sum } from "../shared/numbers.js";
import { index } from "./state.js";

/** `{name, low, high, higherIsBetter, note}`. An open end of the range, or an unknown direction, is null. */
export const metricNamed = (name) => index.metrics.find((each) => each.name === name);
export const isShare = (name) => metricNamed(name).low === 0 && metricNamed(name).high === 1;
export const score = (name, value, decimals = 2) => (isShare(name) ? percent(value, decimals) : number(value, 2 + decimals));

export function metricLabel(name) {
  const label = words(name).replace(/\b(rmse|mae|auc)\b/, (short) => short.toUpperCase()).replace(/\br2\b/, "R²");
  // A truth table has no other rows to be tested on.
  return index.isTruthTable ? label.replace(/^test /, "") : label;
}

/** How far the examples' own sampling may put these configurations' scores off, as "±0.32 to ±0.41 points", where that is known. */
export function samplingMargin(configurations, metric) {
  const margins = configurations.map(({ scores }) => scores[metric].margin).filter(Number.isFinite);
  const twoDigits = new Intl.NumberFormat("en", { minimumSignificantDigits: 2, maximumSignificantDigits: 2 });
  const write = (margin) => `±${twoDigits.format((isShare(metric) ? 100 : 1) * margin)}`;
  return margins.length ? `${[...new Set(extent(margins).map(write))].join(" to ")}${isShare(metric) ? " points" : ""}` : null;
}

/** "1,000 test examples", or what stands in for them. */
export const testExamples = () => (index.isTruthTable ? `${amount(index.testCount)} rows of the truth table` : plural(index.testCount, "test example"));

/** On a truth table, whether the member at position `i` gets every row right. Otherwise null. */
export const solves = (config, i) => (index.isTruthTable && config.scores.test_accuracy ? config.scores.test_accuracy.values[i] === 1 : null);

/** "17 of 32", for a truth table. */
export function solvedBy(config) {
  if (solves(config, 0) === null) return null;
  return `${amount(config.seeds.filter((_, i) => solves(config, i)).length)} of ${amount(config.seeds.length)}`;
}

/** "best on validation data" for the best of several configurations, and otherwise false. */
export const bestRemark = (at) =>
  index.configurations.length > 1 && index.rankedBy !== null && at === index.ranking[0] && `best on ${index.rankedBy} data`;

/** An axis over a metric's `values` and the `ends` of their intervals. Losses that span much are drawn by their logarithm. */
export function metricAxis(metric, values, ends = [], options = {}) {
  const { low, high } = metricNamed(metric);
  const [lowest, highest] = extent(values);
  const isLog = !isShare(metric) && lowest > 0 && highest > 30 * lowest;
  const write = isShare(metric) ? (mark) => `${number(100 * mark, 6)}%` : tickText;
  const axis = axisOver([lowest, highest, ...ends.filter((end) => !isLog || end > 0)], { isLog, write, ...options });
  return { ...axis, marks: axis.marks.filter((mark) => mark >= (low ?? -Infinity) && mark <= (high ?? Infinity) + 1e-9) };
}

export const isSound = (config) => !config.blownUp.includes(1);

/**
 * The `items` that set a metric's axis. A loss or an error that blew up would flatten all the others, so
 * only those that pass `test` count, if there are any.
 */
export function forAxis(metric, items, test) {
  const canBlowUp = !isShare(metric) && metricNamed(metric).higherIsBetter !== null;
  return canBlowUp && items.some(test) ? items.filter(test) : items;
}

/** What went wrong in a configuration, as short remarks. */
export const troubles = (config) =>
  [config.divergedAt.length > 0 && `${amount(config.divergedAt.length)} diverged`, !isSound(config) && `${amount(sum(config.blownUp))} blew up`].filter(Boolean);

export const BLOWN_UP = "A seed blew up if its training loss stayed finite, but rose to over ten times that of guessing and of the calmest seed. ";

export const NO_BETTER = "no better than guessing";
export const isNoBetter = (config, metric) => config.scores[metric].beatsGuessing === false;
export const noBetterBadge = (config, metric) => isNoBetter(config, metric) && h("span.badge.warning", NO_BETTER);

/** What guessing scores in a metric, without repeats. Configurations on different data may differ in it. */
const guesses = (metric) => [...new Set(index.configurations.map(({ scores }) => scores[metric]?.guess).filter(Number.isFinite))];

/** A line across a chart for each of the `guesses` that its axis holds. */
export const guessLines = (metric, axis, x, y) =>
  guesses(metric).filter(axis.holds).map((guess, i) =>
    [svg("line.guess", { x1: x(0), x2: x(1), y1: y(guess), y2: y(guess) }), !i && svg("text.guess.end", { x: x(1), y: y(guess) - 4 }, "guessing")]);

const guessingText = (text) => `Always guessing the ${index.targets ? "mean" : "commonest class"} scores ${text}`;

/** The sentence that gives the `guesses`. */
export const guessesNote = (metric) =>
  guesses(metric).length > 0 && `${guessingText([...new Set(extent(guesses(metric)).map((guess) => score(metric, guess)))].join(" to "))}. `;

/** The sentence that stands beside an accuracy on the test examples. */
export const besideGuessing = (accuracy) => `${guessingText(percent(index.guessing, 2))}${accuracy <= index.guessing + 1e-6 ? ": this does no better" : ""}. `;
