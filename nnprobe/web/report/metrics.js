// What is known of each metric: its range, its better end, and how it is written.

import { axisOver, tickText } from "../shared/charts.js";
import { words } from "../shared/names.js";
import { amount, extent, number, percent, plural } from "../shared/numbers.js";
import { index } from "./state.js";

/** `{name, low, high, higherIsBetter, note}`. An open end of the range, or an unknown direction, is null. */
export const metricNamed = (name) => index.metrics.find((each) => each.name === name);
export const isShare = (name) => metricNamed(name).low === 0 && metricNamed(name).high === 1;
export const score = (name, value, decimals = 2) => (isShare(name) ? percent(value, decimals) : number(value, 2 + decimals));

export function metricLabel(name) {
  const label = words(name).replace(/\b(rmse|mae)\b/, (short) => short.toUpperCase()).replace(/\br2\b/, "R²");
  // A truth table has no other rows to be tested on.
  return index.isTruthTable ? label.replace(/^test /, "") : label;
}

/** How far the test set's own sampling may put a score off, as "±0.32 points". It is known for the default metric. */
export function samplingMargin({ sampling: { margin } }, metric) {
  if (metric !== index.defaultMetric || margin === null) return null;
  return isShare(metric) ? `±${number(100 * margin, 2)} points` : `±${number(Number(margin.toPrecision(2)))}`;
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
  const isLog = !isShare(metric) && lowest > 0 && highest > 100 * lowest;
  const write = isShare(metric) ? (mark) => `${number(100 * mark, 6)}%` : tickText;
  const axis = axisOver([lowest, highest, ...ends.filter((end) => !isLog || end > 0)], { isLog, write, ...options });
  return { ...axis, marks: axis.marks.filter((mark) => mark >= (low ?? -Infinity) && mark <= (high ?? Infinity) + 1e-9) };
}
