// Metrics through training: means of several configurations, or each seed of the selected one.

import { row } from "../shared/blocks.js";
import { axisOver, chart, marksAcross, polyline } from "../shared/charts.js";
import { categoryColours, css, PALETTE_SIZE } from "../shared/colours.js";
import { buttonGroup, card, h, note, svg } from "../shared/elements.js";
import { capital } from "../shared/names.js";
import { amount, argmax, extent, number, range } from "../shared/numbers.js";
import { chooser, pickerFor, segmentsFor } from "./controls.js";
import { BLOWN_UP, forAxis, guessesNote, guessLines, isSound, metricAxis, metricLabel, score } from "./metrics.js";
import { agreesWith, heldAxes } from "./names.js";
import { python, seedsCode } from "./python.js";
import { allDiverged, index, option } from "./state.js";

const MOST_CURVES_AT_FIRST = 16;
const DASHES = ["none", "7 5", "9 4 0.1 4", "16 5"];
const DOTTED = "0.1 4";
const SPLITS = ["validation", "train"];

const hasCurve = (config, name) => Object.hasOwn(config.curves, name);

export function curvesCard(chosen) {
  const recorded = index.metrics.map(({ name }) => name).filter((name) => index.configurations.some((config) => hasCurve(config, name)));
  if (!recorded.length) return null;
  const splitOf = (name) => SPLITS.find((split) => name.startsWith(`${split}_`));
  const splits = SPLITS.filter((split) => recorded.some((name) => splitOf(name) === split));
  const sides = splits.length > 1 ? ["both", ...splits] : splits;
  const split = option("split", sides);
  const times = ["epoch", "step", "log step"];
  const time = option("time", index.countsSteps ? ["step", ...times] : times);
  const choices = curveChoices();
  const shown = option("curves", choices.map(([value]) => value));
  const lines = shown === "seeds" ? seedLines(chosen) : meanLines(chosen, shown);
  const kindOf = (name) => name.replace(/^(train|validation)_/, "");
  const metrics = recorded.filter((name) => [split === "both" ? "validation" : split, undefined].includes(splitOf(name)));
  const withTraining = (name) => split === "both" && splitOf(name) && `train_${kindOf(name)}`;

  const hasBand = shown !== "seeds" && metrics.some((name) => chosen.config.curves[name]?.low?.some(Number.isFinite));
  const seedCount = chosen.config.seedsWithCurves;
  return card("Learning curves",
    [pickerFor("curves", "Which curves", choices, shown), segmentsFor("split", sides, split), segmentsFor("time", times, time)],
    h("div.charts.narrow", metrics.map((metric) => curveChart(metric, withTraining(metric), lines, time))),
    lines.length > 1 && curveLegend(lines),
    note(!chosen.okCount && `${allDiverged(chosen.config)} with ${chosen.config.name}. ${shown === "seeds" ? "" : "Choose “Each seed” for their curves until then. "}`,
      split === "both" && lines.length > 0 && `Dotted ${lines.some((line) => line.isChosen) ? "is the selection" : "lines are"} on the training data; the others are on validation data. `,
      shown === "seeds" ? `Each line is one seed of ${chosen.config.name}${seedCount < chosen.config.seeds.length ? `; the page has the first ${amount(seedCount)}` : ""}. `
      : lines.some(({ config }) => config.seeds.length > 1) && "Lines are means over the seeds that did not diverge. ",
      Number.isInteger(shown) && heldAxes(chosen.config, [shown]),
      hasBand && "The band is the selected configuration's 95% interval over seeds. ",
      index.hasPatience && (shown === "seeds" ? "A curve ends where its seed stopped early. " : "A mean is over the seeds that had not stopped yet. "),
      split !== "validation" && "Training figures are means over the batches since the point before. ",
      metrics.map(guessesNote).find(Boolean),
      lines.some((line) => line.blewUp) && BLOWN_UP,
      lines.length > 0 && "Point at a curve, or use the arrow keys, to read it."),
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

function seedCurve(config, seed) {
  const member = config.seeds.indexOf(seed);
  return (metric) => hasCurve(config, metric) && member >= 0 && member < config.seedsWithCurves && { mean: row(config.curves[metric].seeds, member) };
}

const seedLines = ({ config, seed }) =>
  styled(Array.from(config.seeds.slice(0, config.seedsWithCurves), (each, i) => ({
    name: `seed ${each}${config.diverged[i] ? " (diverged)" : ""}`,
    blewUp: config.blownUp[i] === 1,
    diverged: config.diverged[i] === 1,
    changes: { seed: each, unit: null },
    config,
    curve: seedCurve(config, each),
    isChosen: each === seed,
  })));

/** The means of all configurations, or of those that differ from the selected one `along` one axis only. */
function meanLines({ at: chosenAt, config: chosen, seed }, along) {
  const isInLine = along === "all" ? () => true : agreesWith(chosen, [along]);
  const means = styled(index.configurations.flatMap((config, at) => (!config.places.some(isInLine) || !config.diverged.includes(0) ? [] : {
    name: along === "all" ? config.name : `${index.axes[along].name} ${index.axes[along].values[config.places.find(isInLine)[along]]}`,
    blewUp: !isSound(config),
    changes: { config: at, unit: null },
    config,
    curve: (metric) => hasCurve(config, metric) && config.curves[metric],
    isChosen: at === chosenAt,
  })));
  const member = chosen.seeds.indexOf(seed);
  const single = { name: `seed ${seed}`, blewUp: chosen.blownUp[member] === 1, changes: { seed }, config: chosen, curve: seedCurve(chosen, seed), colour: "var(--ink)", dash: "4 4" };
  return member >= 0 && member < chosen.seedsWithCurves && chosen.seeds.length > 1 ? [...means, single] : means;
}

/** Every line's name. Pointing at one, or focusing it, fades the other lines. */
function curveLegend(lines) {
  const highlight = (which) => (event) => {
    for (const each of event.target.closest(".card").querySelectorAll("[data-line]")) each.classList.toggle("faded", which !== null && Number(each.dataset.line) !== which);
  };
  return buttonGroup("div.legend.of-lines", "The curves", lines.map(({ name, changes, colour, dash, isChosen, blewUp }, i) =>
    chooser("named-line", `line-${i}`, changes,
      { "aria-pressed": Boolean(isChosen), onpointerenter: highlight(i), onpointerleave: highlight(null), onkeyup: highlight(i), onblur: highlight(null) },
      svg("svg", { width: 28, height: 8, style: { color: colour } }, svg("path.line", { d: "M2,4H26", "stroke-dasharray": dash })), name, blewUp && " (blew up)")));
}

/** `training` names a metric to draw beside `metric`: dotted, for the chosen line, or for all where none is chosen. */
function curveChart(metric, training, lines, time) {
  const numbered = lines.map((line, i) => ({ ...line, i }));
  const dotted = training ? numbered.filter((line) => line.isChosen || !lines.some((each) => each.isChosen)) : [];
  const drawn = [
    ...numbered.map((line) => ({ ...line, ...line.curve(metric), name: training ? `${line.name}, validation` : line.name })),
    ...dotted.map((line) => ({ ...line, mean: line.curve(training).mean, name: `${line.name}, training`, dash: DOTTED })),
  ].filter((line) => line.mean?.some(Number.isFinite));
  const [chosen, others] = [true, false].map((kind) => drawn.filter((line) => Boolean(line.isChosen) === kind));
  if (!drawn.length) return null;
  const timesOf = ({ config }) => (time === "epoch" ? config.epochs : config.steps);
  const timeAxis = axisOver(drawn.flatMap((line) => extent(timesOf(line).filter((_, i) => Number.isFinite(line.mean[i])))), { isLog: time === "log step", margin: 0 });
  const sound = forAxis(metric, drawn, (line) => !line.blewUp && !line.diverged);
  const axis = metricAxis(metric, sound.flatMap((line) => [...line.mean]), sound.flatMap((line) => (line.isChosen && line.low ? [...line.low, ...line.high] : [])));
  const isOff = (value) => Number.isFinite(value) && !axis.holds(value);
  const spots = (line, curve, x, y) => Array.from(curve, (value, i) => [x(timeAxis.share(timesOf(line)[i])), y(value)]);

  function drawLine(line, x, y) {
    const points = spots(line, line.mean, x, y);
    const inside = points.map((point, i) => (isOff(line.mean[i]) ? [NaN, NaN] : point));
    const edge = (curve) => spots(line, curve, x, y).filter((point) => point.every(Number.isFinite));
    const off = points[line.mean.findIndex(isOff)];
    return svg("g", { "data-line": line.i, style: { color: line.colour } },
      line.isChosen && !off && line.low?.some(Number.isFinite) && svg("path.band", { d: polyline([...edge(line.low), ...edge(line.high).reverse()]) }),
      svg(`path.line.${line.dash === DOTTED ? "training" : "curve"}${line.isChosen ? "" : ".thin"}`, { d: polyline(inside), "stroke-dasharray": line.dash }, svg("title", line.name)),
      points.length <= 12 && line.dash !== DOTTED && svg("path.knots", { d: inside.map((point) => polyline([point])).join("") }),
      off && svg("text.lost", { x: off[0] + 6 + 9 * (line.i % 8), y: off[1] + (off[1] < 50 ? 8 : -2) }, off[1] < 50 ? "↑" : "↓"));
  }
  const read = (line, x, y) => spots(line, line.mean, x, y)
    .map(([across, up], i) => ({ x: across, y: up, text: `${line.name}, ${time.replace("log ", "")} ${number(timesOf(line)[i], 4)}: ${score(metric, line.mean[i])}` }))
    .filter((_, i) => Number.isFinite(line.mean[i]));
  const name = metricLabel(training ? metric.replace("validation_", "") : metric);
  return h("figure", h("h3", capital(name), drawn.some((line) => line.mean.some(isOff)) && " (an arrow is a curve off the scale)"), chart({
    label: `${name} by ${time}`,
    height: 230,
    axis,
    across: (width) => marksAcross(timeAxis, width),
    title: time === "log step" ? "step, on a log scale" : time,
    draw: (x, y) => [guessLines(metric, axis, x, y), [...others, ...chosen].map((line) => drawLine(line, x, y))],
    readings: (x, y) => [...chosen, ...others].map((line) => read(line, x, y)),
  }));
}
