// Metrics through training: means of several configurations, or each seed of the selected one.

import { row } from "../shared/blocks.js";
import { axisOver, chart, marksAcross, polyline } from "../shared/charts.js";
import { categoryColours, css, PALETTE_SIZE } from "../shared/colours.js";
import { buttonGroup, card, h, note, svg } from "../shared/elements.js";
import { capital } from "../shared/names.js";
import { amount, argmax, extent, largest, range } from "../shared/numbers.js";
import { chooser, pickerFor, segmentsFor } from "./controls.js";
import { isShare, metricAxis, metricLabel } from "./metrics.js";
import { heldAxes } from "./names.js";
import { python, seedsCode } from "./python.js";
import { index, option } from "./state.js";

const MOST_CURVES_AT_FIRST = 16;
const DASHES = ["none", "7 5", "0.1 4", "9 4 0.1 4"];
const SPLITS = ["validation", "train"];

const hasCurve = (config, name) => Object.hasOwn(config.curves, name);

export function curvesCard(chosen) {
  const recorded = index.metrics.map(({ name }) => name).filter((name) => index.configurations.some((config) => hasCurve(config, name)));
  if (!recorded.length) return null;
  const splitOf = (name) => SPLITS.find((split) => name.startsWith(`${split}_`));
  const splits = SPLITS.filter((split) => recorded.some((name) => splitOf(name) === split));
  const split = option("split", splits);
  const times = ["epoch", "step", "log step"];
  const time = option("time", index.countsSteps ? ["step", ...times] : times);
  const choices = curveChoices();
  const shown = option("curves", choices.map(([value]) => value));
  const lines = shown === "seeds" ? seedLines(chosen) : meanLines(chosen, shown);
  const metrics = recorded.filter((name) => [split, undefined].includes(splitOf(name)));

  const hasBand = shown !== "seeds" && metrics.some((name) => chosen.config.curves[name]?.low?.some(Number.isFinite));
  const ownCount = chosen.config.seedsWithCurves;
  return card("Learning curves",
    [pickerFor("curves", "Which curves", choices, shown), segmentsFor("split", splits, split), segmentsFor("time", times, time)],
    h("div.charts.narrow", metrics.map((metric) => curveChart(metric, lines, time))),
    lines.length > 1 ? curveLegend(lines) : !lines.length && note("Every seed diverged. Choose “Each seed” to see their curves until then."),
    note(shown === "seeds" ? `Each line is one seed of ${chosen.config.name}${ownCount < chosen.config.seeds.length ? `; the page has the first ${amount(ownCount)}` : ""}. `
      : index.configurations.some((config) => config.seeds.length > 1) && "Lines are means over the seeds that did not diverge. ",
      Number.isInteger(shown) && heldAxes(chosen.config, [shown]),
      hasBand && "The band is the selected configuration's 95% interval over seeds. ",
      index.hasPatience && (shown === "seeds" ? "A curve ends where its seed stopped early. " : "A mean is over the seeds that had not stopped yet. "),
      split === "train" && "Training figures are means over the batches since the point before."),
    python(shown === "seeds" ? [seedsCode(chosen), "seeds.history"] : "nnp.curves(sweep).lines"));
}

/** Each `[value, text]`. The first is the default. */
function curveChoices() {
  const count = index.configurations.length;
  const all = ["all", count > 1 ? "All configurations" : "Mean of the seeds"];
  const along = index.axes.length > 1 ? index.axes.map((axis, at) => [at, `Along ${axis.name}`]) : [];
  return [...(count > MOST_CURVES_AT_FIRST ? [...along, all] : [all, ...along]), ["seeds", "Each seed"]];
}

/**
 * Gives lines `{name, changes, config, curve(metric), isChosen}` a colour and a dash. A curve is `{mean, low, high}`.
 * Where it tells them apart, the colour follows the axis with the most values, and the dash the other axes.
 */
function styled(lines) {
  const numbered = (keys) => keys.map((key) => [...new Set(keys)].indexOf(key));
  const places = lines.map(({ config }) => config.places[0]);
  const main = argmax(index.axes.map((_, axis) => new Set(places.map((place) => place[axis])).size));
  let [hues, dashes] = [places.map((place) => place[main]), places.map((place) => place.filter((_, axis) => axis !== main).join())].map(numbered);
  if (new Set(hues.map((hue, i) => `${hue} ${dashes[i]}`)).size < lines.length || Math.max(...dashes) >= DASHES.length) {
    hues = range(lines.length);
    dashes = hues.map((i) => (lines.length > PALETTE_SIZE ? i % DASHES.length : 0));
  }
  const colours = categoryColours(Math.max(...hues, 0) + 1).map(css);
  return lines.map((line, i) => ({ colour: colours[hues[i]], dash: DASHES[dashes[i]], ...line }));
}

function ownCurve(config, seed) {
  const member = config.seeds.indexOf(seed);
  return (metric) => hasCurve(config, metric) && member >= 0 && member < config.seedsWithCurves && { mean: row(config.curves[metric].seeds, member) };
}

const seedLines = ({ config, seed }) =>
  styled(Array.from(config.seeds.slice(0, config.seedsWithCurves), (each, i) => ({
    name: `seed ${each}${config.diverged[i] ? " (diverged)" : ""}`,
    changes: { seed: each, unit: null },
    config,
    curve: ownCurve(config, each),
    isChosen: each === seed,
  })));

/** The means of all configurations, or of those that differ from the selected one `along` one axis only. */
function meanLines({ at: chosenAt, config: chosen, seed }, along) {
  const isInLine = (place) => along === "all" || place.every((value, axis) => axis === along || value === chosen.places[0][axis]);
  const means = styled(index.configurations.flatMap((config, at) => (!config.places.some(isInLine) || !config.diverged.includes(0) ? [] : {
    name: along === "all" ? config.name : `${index.axes[along].name} ${index.axes[along].values[config.places.find(isInLine)[along]]}`,
    changes: { config: at, unit: null },
    config,
    curve: (metric) => hasCurve(config, metric) && config.curves[metric],
    isChosen: at === chosenAt,
  })));
  const member = chosen.seeds.indexOf(seed);
  const own = { name: `seed ${seed}`, changes: { seed }, config: chosen, curve: ownCurve(chosen, seed), colour: "var(--ink)", dash: "4 4" };
  return member >= 0 && member < chosen.seedsWithCurves && chosen.seeds.length > 1 ? [...means, own] : means;
}

/** Every line's name. Pointing at one, or focusing it, fades the other lines. */
function curveLegend(lines) {
  const highlight = (which) => (event) => {
    for (const each of event.target.closest(".card").querySelectorAll("[data-line]")) each.classList.toggle("faded", which !== null && Number(each.dataset.line) !== which);
  };
  return buttonGroup("div.legend.of-lines", "The curves", lines.map(({ name, changes, colour, dash, isChosen }, i) =>
    chooser("named-line", `line-${i}`, changes,
      { "aria-pressed": Boolean(isChosen), onpointerenter: highlight(i), onpointerleave: highlight(null), onkeyup: highlight(i), onblur: highlight(null) },
      svg("svg", { width: 28, height: 8, style: { color: colour } }, svg("path.line", { d: "M2,4H26", "stroke-dasharray": dash })), name)));
}

function curveChart(metric, lines, time) {
  const drawn = lines.map((line, i) => ({ ...line, i, ...line.curve(metric) })).filter((line) => line.mean?.some(Number.isFinite));
  if (!drawn.length) return null;
  const timesOf = ({ config }) => (time === "epoch" ? config.epochs : config.steps);
  const timeAxis = axisOver(drawn.flatMap((line) => extent(timesOf(line).filter((_, i) => Number.isFinite(line.mean[i])))), { isLog: time === "log step", margin: 0 });
  const chosen = drawn.find((line) => line.isChosen);

  // A loss that has exploded would flatten all the others.
  const usual = chosen ? largest(chosen.mean) : Math.min(...drawn.map((line) => largest(line.mean)));
  const isInRange = (value) => isShare(metric) || !(Math.abs(value) > Math.max(1, 1000 * usual));
  const values = drawn.flatMap((line) => [...line.mean]);

  function drawLine(line, x, y) {
    const times = timesOf(line);
    const points = (curve) => Array.from(curve, (value, i) => [x(timeAxis.share(times[i])), isInRange(value) ? y(value) : NaN]);
    const edge = (curve) => points(curve).filter((point) => point.every(Number.isFinite));
    return svg("g", { "data-line": line.i, style: { color: line.colour } },
      line.isChosen && line.low?.some(Number.isFinite) && svg("path.band", { d: polyline([...edge(line.low), ...edge(line.high).reverse()]) }),
      svg(line.isChosen ? "path.line.curve" : "path.line.curve.thin", { d: polyline(points(line.mean)), "stroke-dasharray": line.dash }, svg("title", line.name)),
      times.length <= 12 && svg("path.knots", { d: points(line.mean).map((point) => polyline([point])).join("") }));
  }
  return h("figure", h("h3", capital(metricLabel(metric)), !values.every(isInRange) && " (far larger ones are left out)"), chart({
    label: `${metricLabel(metric)} by ${time}`,
    height: 230,
    axis: metricAxis(metric, values.filter(isInRange), [...(chosen?.low ?? []), ...(chosen?.high ?? [])]),
    across: (width) => marksAcross(timeAxis, width),
    title: time === "log step" ? "step, on a log scale" : time,
    draw: (x, y) => drawn.toSorted((a, b) => Number(a === chosen) - Number(b === chosen)).map((line) => drawLine(line, x, y)),
  }));
}
