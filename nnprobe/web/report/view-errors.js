// Regression: the size of the errors, predicted against actual, and the worst examples.

import { load, row } from "../shared/blocks.js";
import { axisOver, chart, marksAcross, polyline } from "../shared/charts.js";
import { buttonGroup, card, figures, h, note, notice, svg, table } from "../shared/elements.js";
import { amount, between, clamp, digitsFor, exact, extent, number, ranked } from "../shared/numbers.js";
import { withPanel } from "./controls.js";
import { exampleLink, exampleName, examplePanel, loadExamples, targetsOf } from "./examples.js";
import { testExamples } from "./metrics.js";
import { targetChoice, TARGETS_WITH_ERRORS } from "./names.js";
import { python, subjectCode } from "./python.js";
import { absence, go, index, numbersIn, otherDataRemark, whose } from "./state.js";

/** The selection's errors. A seed whose weights are not in the page has their size, without examples. */
async function loadErrors({ at, seed }) {
  const { errors } = await load(`configuration-${at}`);
  if (seed === null) return errors;
  const member = await load(`member-${at}-${seed}`);
  if (member) return member.errors;
  const position = errors?.bySeed?.seeds.indexOf(seed) ?? -1;
  if (position < 0) return null;
  const ofSeed = (name) => ({ mean: row(errors.bySeed[name], position) });
  return { seeds: 1, guessRmse: errors.guessRmse, guessMae: errors.guessMae, rmse: ofSeed("rmse"), mae: ofSeed("mae"), r2: ofSeed("r2") };
}

export async function errorsView(chosen) {
  const errors = await loadErrors(chosen);
  if (!errors) return absence(chosen) ?? notice("The answers on the test examples are not finite numbers.");
  const store = await loadExamples();
  const { target, targetPicker } = targetChoice();
  const name = index.targets[target];
  const write = (value) => number(value, 4);
  function figure(metric, label) {
    const { mean, low, high } = errors[metric];
    return [write(mean[target]), label, errors.seeds > 1 && `95% interval ${between(low[target], high[target], write)}`];
  }
  function answerFacts(position) {
    if (!errors.scatter) return [];
    const error = row(errors.worstErrors, target)[row(errors.worst, target).indexOf(position)] ?? row(errors.scatter, target)[index.scatter.positions.indexOf(position)];
    if (error === undefined) return [];
    const [, predicted, signed] = errorTexts(targetsOf(store, position)[target], error);
    return [[errors.seeds > 1 ? "mean prediction" : "prediction", predicted], ["error", signed]];
  }
  const { subject, line } = subjectCode(chosen);
  const found = [line, `found = nnp.residuals(${subject}, *data.test)`];
  return withPanel([
    card(`Errors in ${name}, ${whose(chosen.seed, errors.seeds)}`, targetPicker,
      figures(figure("rmse", "root mean squared error"), [write(errors.guessRmse[target]), "by always guessing the mean"],
        figure("mae", "mean absolute error"), figure("r2", "R²")),
      note(`Errors are in the units of ${name}, on the ${testExamples()}. Guessing the mean has a mean absolute error of ${write(errors.guessMae[target])} and an R² of 0. `,
        errors.seeds > 1 && "Each score is the mean of the seeds' own scores, not the score of their mean answer. ",
        errors.seeds > 1 && (index.targets.length > 1 ? "Intervals are over seeds on one test set, whose examples add a sampling error of their own." : chosen.config.scores[index.defaultMetric]?.note),
        index.targets.length > TARGETS_WITH_ERRORS && ` The page has the first ${TARGETS_WITH_ERRORS} targets.`, otherDataRemark(chosen)),
      errors.scatter ? predictedAgainstActual(row(errors.scatter, target), target, { store, seeds: errors.seeds }) : note("The page has the size of this seed's errors, but no room for its examples."),
      python(found, "found.summary")),
    errors.worst && card("The worst examples", null, errors.seeds > 1 && note(`A prediction is the mean answer of the ${amount(errors.seeds)} seeds.`), worstTable(errors, target, store),
      python(found, `worst = np.argsort(-abs(found.errors[:, ${target}]), kind="stable")[:${errors.worst.shape[1]}]`,
        `worst, found.actual[worst, ${target}], found.predicted[worst, ${target}]`)),
  ], await examplePanel(chosen, answerFacts), "Click a dot, or one of the worst examples, for its inputs.");
}

/** An actual value, its prediction and the error, with the digits that tell the first two apart. */
const errorTexts = (actual, error) =>
  [exact(actual), number(actual + error, clamp(digitsFor(actual, Math.abs(error) / 10), 4, 12)), `${error > 0 ? "+" : ""}${number(error)}`];

export const predictions = (errors, target) => Array.from(row(index.scatter.actual, target), (actual, i) => actual + errors[i]);

/** A dot for each example in `index.scatter`, which with a `store` can be chosen. The axes hold `others` too. */
export function predictedAgainstActual(errors, target, { others = /** @type {number[]} */ ([]), store = null, seeds = 1 }) {
  const [actual, predicted, { positions }] = [row(index.scatter.actual, target), predictions(errors, target), index.scatter];
  const axis = axisOver([...extent(actual), ...extent(predicted), ...others], { margin: 0.04 });
  const spot = (i, x, y) => [x(axis.share(actual[i])), y(predicted[i])];
  const chosen = store ? positions.indexOf(numbersIn("example")[0]) : -1;
  function reading(i, x, y) {
    const [[across, up], [value, prediction, error]] = [spot(i, x, y), errorTexts(actual[i], errors[i])];
    const text = `${exampleName(store, positions[i])}: ${value}, predicted ${prediction} (${error})`;
    return { x: across, y: up, text, choose: () => go({ example: positions[i] }) };
  }
  return h("figure.scatter", h("h3", `Predicted ${index.targets[target]}`, seeds > 1 && `, the mean answer of ${amount(seeds)} seeds`), chart({
    label: `Predicted against actual ${index.targets[target]}`,
    height: 380,
    axis,
    across: (width) => marksAcross(axis, width),
    title: `actual ${index.targets[target]}`,
    draw: (x, y) => [
      svg("line.base", { x1: x(0), x2: x(1), y1: y(-Infinity), y2: y(Infinity) }),
      svg("path.dots", { d: predicted.map((_, i) => polyline([spot(i, x, y)])).join("") }),
      chosen >= 0 && svg("circle.ring.chosen", { cx: spot(chosen, x, y)[0], cy: spot(chosen, x, y)[1], r: 7 }),
    ],
    readings: store ? (x, y) => [ranked(actual).reverse().map((i) => reading(i, x, y))] : undefined,
  }), note("A dot on the line is exactly right.", actual.length < index.testCount && ` These are ${amount(actual.length)} of the ${testExamples()}.`));
}

function worstTable(errors, target, store) {
  const rows = Array.from(row(errors.worst, target), (position, rank) =>
    h("tr", h("td", exampleLink(store, position)),
      errorTexts(targetsOf(store, position)[target], row(errors.worstErrors, target)[rank]).map((text) => h("td", text))));
  return buttonGroup("div.worst.rows", "The worst examples", table([store.rows ? "in the file" : "test example", "actual", "predicted", "error"], rows));
}
