// Regression: the size of the errors, predicted against actual, and the worst examples.

import { load, row } from "../shared/blocks.js";
import { axisOver, chart, marksAcross, polyline } from "../shared/charts.js";
import { buttonGroup, card, figures, h, note, notice, svg, table } from "../shared/elements.js";
import { amount, between, digitsFor, exact, extent, number } from "../shared/numbers.js";
import { chooser, withPanel } from "./controls.js";
import { exampleName, examplePanel, loadExamples, targetsOf } from "./examples.js";
import { testExamples } from "./metrics.js";
import { targetChoice, TARGETS_WITH_ERRORS } from "./names.js";
import { python, subjectCode } from "./python.js";
import { absence, index, otherDataRemark, whose } from "./state.js";

/** The selection's errors. A seed whose weights are not in the page has their size, without examples. */
async function loadErrors({ at, seed }) {
  const { errors } = await load(`configuration-${at}`);
  if (seed === null) return errors;
  const member = await load(`member-${at}-${seed}`);
  if (member) return member.errors;
  const position = errors?.bySeed?.seeds.indexOf(seed) ?? -1;
  if (position < 0) return null;
  const own = (name) => ({ mean: row(errors.bySeed[name], position) });
  return { seeds: 1, guessRmse: errors.guessRmse, guessMae: errors.guessMae, rmse: own("rmse"), mae: own("mae"), r2: own("r2") };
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
  const { subject, line } = subjectCode(chosen);
  const found = [line, `found = nnp.residuals(${subject}, *data.test)`];
  return withPanel([
    card(`Errors in ${name}, ${whose(chosen.seed, errors.seeds)}`, targetPicker,
      figures(figure("rmse", "root mean squared error"), [write(errors.guessRmse[target]), "by always guessing the mean"],
        figure("mae", "mean absolute error"), figure("r2", "R²")),
      note(`Errors are in the units of ${name}, on the ${testExamples()}. Guessing the mean has a mean absolute error of ${write(errors.guessMae[target])} and an R² of 0. `,
        errors.seeds > 1 && (index.targets.length > 1 ? "Intervals are over seeds on one test set, whose examples add a sampling error of their own." : chosen.config.sampling.note),
        index.targets.length > TARGETS_WITH_ERRORS && ` The page has the first ${TARGETS_WITH_ERRORS} targets.`, otherDataRemark(chosen)),
      errors.predicted ? predictedAgainstActual(row(errors.predicted, target), target) : note("The page has the size of this seed's errors, but no room for its examples."),
      python(found, "found.summary")),
    errors.worst && card("The worst examples", null, errors.seeds > 1 && note("Predictions are the mean of the seeds' answers, here and above."), worstTable(errors, target, store),
      python(found, `worst = np.argsort(-abs(found.errors[:, ${target}]), kind="stable")[:${errors.worst.shape[1]}]`,
        `worst, found.actual[worst, ${target}], found.predicted[worst, ${target}]`)),
  ], await examplePanel(chosen), "Click one of the worst examples for its inputs.");
}

/** A dot for each of the test examples in `index.scatter`. `others` are further values that the axes must hold. */
export function predictedAgainstActual(predicted, target, others = []) {
  const actual = row(index.scatter, target);
  const axis = axisOver([...extent(actual), ...extent(predicted), ...others], { margin: 0.04 });
  return h("figure.scatter", h("h3", `Predicted ${index.targets[target]}`), chart({
    label: `Predicted against actual ${index.targets[target]}`,
    height: 380,
    axis,
    across: (width) => marksAcross(axis, width),
    title: `actual ${index.targets[target]}`,
    draw: (x, y) => [
      svg("line.base", { x1: x(0), x2: x(1), y1: y(-Infinity), y2: y(Infinity) }),
      svg("path.dots", { d: Array.from(actual, (value, i) => polyline([[x(axis.share(value)), y(predicted[i])]])).join("") }),
    ],
  }), note("A dot on the line is exactly right.", actual.length < index.testCount && ` These are ${amount(actual.length)} of the ${testExamples()}.`));
}

function worstTable(errors, target, store) {
  const predicted = row(errors.worstPredicted, target);
  const rows = Array.from(row(errors.worst, target), (position, rank) => {
    const actual = targetsOf(store, position)[target];
    const error = predicted[rank] - actual;
    const digits = Math.max(4, digitsFor(actual, Math.abs(error) / 10));
    return h("tr",
      h("td", chooser("link", `example-${position}`, { example: position }, {}, exampleName(store, position))),
      h("td", exact(actual)), h("td", number(predicted[rank], Math.min(digits, 8))), h("td", error > 0 && "+", number(error)));
  });
  return buttonGroup("div.worst", "The worst examples", table([store.rows ? "in the file" : "test example", "actual", "predicted", "error"], rows));
}
