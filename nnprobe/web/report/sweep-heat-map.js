// A metric's mean over any two axes. Further axes stay at the selected configuration's values.

import { marksAcross } from "../shared/charts.js";
import { colourScale, css, orderedColour } from "../shared/colours.js";
import { buttonGroup, card, h, labelled, note } from "../shared/elements.js";
import { capital } from "../shared/names.js";
import { range } from "../shared/numbers.js";
import { chooser, pickerFor } from "./controls.js";
import { bestRemark, forAxis, isNoBetter, isSound, metricAxis, metricLabel, metricNamed, NO_BETTER, score, troubles } from "./metrics.js";
import { agreesWith, heldAxes } from "./names.js";
import { index, option } from "./state.js";

/** The axes that span a grid with `axis`. Where one's value fixes the other's, as a width does the model, most cells would be empty. */
function crossing(axis) {
  const places = index.configurations.flatMap((config) => config.places);
  return range(index.axes.length).filter((other) =>
    new Set(places.map((place) => `${place[axis]},${place[other]}`)).size > Math.max(index.axes[axis].values.length, index.axes[other].values.length));
}

export function heatMapCard(chosen, metric) {
  const { axes, configurations } = index;
  const crossed = range(axes.length).filter((axis) => crossing(axis).length);
  if (!crossed.length) return null;
  const rows = option("rows", crossed);
  const columns = option("columns", crossing(rows));
  const isShown = agreesWith(chosen.config, [rows, columns]);
  const cells = new Map(configurations.flatMap((config, at) =>
    config.places.filter(isShown).map((place) => [`${place[rows]},${place[columns]}`, at])));
  const shown = [...cells.values()].map((at) => configurations[at]);
  const scale = metricAxis(metric, forAxis(metric, shown, isSound).map(({ scores }) => scores[metric].mean), [], { margin: 0, count: 4 });
  const { higherIsBetter } = metricNamed(metric);
  const merit = (value) => (higherIsBetter === false ? 1 - scale.share(value) : scale.share(value));

  function cell(key) {
    const at = cells.get(key);
    if (at === undefined) return h("span.heat.absent", { title: "Not trained" }, "–");
    const { name, scores, divergedAt: { length: lost } } = configurations[at];
    const { mean } = scores[metric];
    const remarks = [bestRemark(at), isNoBetter(configurations[at], metric) && NO_BETTER, ...troubles(configurations[at])].filter(Boolean);
    const label = [`${name}: ${score(metric, mean)}`, ...remarks].join(", ");
    const style = mean === null ? {} : { background: css(orderedColour(merit(mean))), color: merit(mean) > 0.55 ? "#000" : "#fff" };
    return chooser("heat", `heat-${key}`, { config: at, unit: null }, { "aria-pressed": at === chosen.at, "aria-label": label, title: label, style },
      h("span", bestRemark(at) && "★ ", score(metric, mean, 1), isNoBetter(configurations[at], metric) && "*"), h("small", lost > 0 && `×${lost} `, !isSound(configurations[at]) && "blew up"));
  }
  const grid = buttonGroup("div.heat-map", `${metricLabel(metric)} by ${axes[rows].name} and ${axes[columns].name}`,
    h("span.corner", axes[rows].name), axes[columns].values.map((value) => h("span.column-name", value)),
    axes[rows].values.map((value, down) => [h("span.row-name", value), axes[columns].values.map((_, across) => cell(`${down},${across}`))]));
  const letters = Math.max(...shown.map(({ scores }) => score(metric, scores[metric].mean, 1).length));
  const axisPicker = (name, current, offered) =>
    labelled(name, pickerFor(name, `Axis of the ${name}`, offered.map((at) => [at, axes[at].name]), current));
  return card(`${capital(metricLabel(metric))} over two axes`, [axisPicker("rows", rows, crossed), axisPicker("columns", columns, crossing(rows))],
    h("div.scroll.whole", h("div.heat-frame", { style: { "--size": axes[columns].values.length, "--cell": `${Math.max(42, 12 + 6.6 * letters)}px` } }, h("p.axis-name", axes[columns].name), grid)),
    colourScale(`mean ${metricLabel(metric)}${higherIsBetter === null ? "" : "; yellow is better"}`, marksAcross({ ...scale, share: merit }, 260)),
    note("Click a cell to select it. ",
      heldAxes(chosen.config, [rows, columns]),
      [...cells.values()].some(bestRemark) && `★ is the ${bestRemark(index.ranking[0])}. `,
      shown.some((config) => isNoBetter(config, metric)) && `* is ${NO_BETTER}. `,
      shown.some((config) => config.divergedAt.length) && "× counts the seeds that diverged."));
}
