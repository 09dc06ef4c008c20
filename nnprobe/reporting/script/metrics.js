// What is known of each metric: its range, its better end, and how it is written.

/** `{name, low, high, higherIsBetter, note}`. An open end of the range, or an unknown direction, is null. */
const metricNamed = (name) => index.metrics.find((each) => each.name === name);
const isShare = (name) => metricNamed(name).low === 0 && metricNamed(name).high === 1;
const score = (name, value, decimals = 2) => (isShare(name) ? percent(value, decimals) : number(value, 2 + decimals));

function metricLabel(name) {
  const label = words(name).replace(/\b(rmse|mae)\b/, (short) => short.toUpperCase()).replace(/\br2\b/, "R²");
  // A truth table has no other rows to be tested on.
  return index.isTruthTable ? label.replace(/^test /, "") : label;
}

/** How far the test set's own sampling may put a score off, as "±0.32 points". It is known for the default metric. */
function samplingMargin({ sampling: { margin } }, metric) {
  if (metric !== index.defaultMetric || margin === null) return null;
  return isShare(metric) ? `±${number(100 * margin, 2)} points` : `±${number(Number(margin.toPrecision(2)))}`;
}

/** "1,000 test examples", or what stands in for them. */
const testExamples = () => (index.isTruthTable ? `${amount(index.testCount)} rows of the truth table` : plural(index.testCount, "test example"));

/** On a truth table, whether the member at position `i` gets every row right. Otherwise null. */
const solves = (config, i) => (index.isTruthTable && config.scores.test_accuracy ? config.scores.test_accuracy.values[i] === 1 : null);

/** "17 of 32", for a truth table. */
function solvedBy(config) {
  if (solves(config, 0) === null) return null;
  return `${amount(config.seeds.filter((_, i) => solves(config, i)).length)} of ${amount(config.seeds.length)}`;
}

/** "best on validation data" for the best of several configurations, and otherwise false. */
const bestRemark = (at) =>
  index.configurations.length > 1 && index.rankedBy !== null && at === index.ranking[0] && `best on ${index.rankedBy} data`;
