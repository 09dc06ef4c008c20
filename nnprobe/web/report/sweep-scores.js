// A metric against each axis, with every seed as a dot.

import { chart, legend, polyline } from "../shared/charts.js";
import { categoryColours, css } from "../shared/colours.js";
import { badge, card, figures, h, note, svg } from "../shared/elements.js";
import { capital, shortNames } from "../shared/names.js";
import { amount, between, largest, range, sum } from "../shared/numbers.js";
import { pickerFor } from "./controls.js";
import { bestRemark, BLOWN_UP, forAxis, guessLines, isSound, metricAxis, metricLabel, metricNamed, noBetterBadge, samplingMargin, score, solvedBy, solves, troubles } from "./metrics.js";
import { python, quoted } from "./python.js";
import { allDiverged, go, index, whose } from "./state.js";

const MOST_SINGLE_DOTS = 1500;
const MOST_NAMED_SERIES = 16;

export function scoresCard(chosen, metric, names) {
  const any = (test) => index.configurations.some(test);
  return card(`${capital(metricLabel(metric))} over seeds`,
    pickerFor("metric", "Metric", names.map((name) => [name, capital(metricLabel(name))]), metric),
    headline(chosen, metric),
    h(index.axes.length === 4 ? "div.charts.narrow" : "div.charts", (index.axes.length ? range(index.axes.length) : [null]).map((along) => scoreChart(chosen, metric, along))),
    note("Each dot is one seed; click it to select that network. ",
      any((config) => config.seeds.some((_, i) => solves(config, i) === false)) && "Hollow dots are seeds that do not solve it. ",
      any((config) => config.divergedAt.length) && "A cross counts the seeds that diverged. ",
      forAxis(metric, index.configurations, isSound).length < index.configurations.length && ["Seeds that blew up may lie off the scale, where an arrow counts them. ", BLOWN_UP],
      any(({ scores }) => scores[metric].low !== null) && "Black bars are means with their intervals. ",
      metricNamed(metric).note),
    python(`sweep.summary(${quoted(metric)})  # sweep.members has each seed`));
}

/** The configurations by the values of every axis but `along`. */
function seriesAlong(along) {
  const series = new Map();
  index.configurations.forEach((config, at) => {
    for (const place of config.places) {
      const name = index.axes.flatMap((axis, i) => (i === along ? [] : `${axis.name} ${axis.values[place[i]]}`)).join(", ");
      if (!series.has(name)) series.set(name, []);
      series.get(name).push({ at, config, slot: along === null ? at : place[along] });
    }
  });
  return [...series].map(([name, points]) => ({ name, points: points.sort((a, b) => a.slot - b.slot) }));
}

/** Of very many series, only the one through the selection has its seeds. */
function scoreChart(chosen, metric, along) {
  const { name: title, values: slots } = index.axes[along] ?? { name: "seeds, in their order", values: index.configurations.map(() => "") };
  const series = seriesAlong(along);
  const isCrowded = series.length > MOST_NAMED_SERIES;
  const colours = categoryColours(isCrowded ? 1 : series.length).map(css);
  const lane = 0.6 / slots.length / (isCrowded ? 1 : series.length);
  const place = (slot, line, within = 0.5) => (slot + 0.2) / slots.length + lane * ((isCrowded ? 0 : line) + 0.15 + 0.7 * within);
  const members = index.configurations.flatMap((config) => Array.from(config.scores[metric].values, (value, i) => ({ value, blewUp: config.blownUp[i] })));
  const reach = 3 * largest(forAxis(metric, members.filter(({ value }) => Number.isFinite(value)), ({ blewUp }) => !blewUp).map(({ value }) => value));
  const axis = metricAxis(metric, members.map(({ value }) => value).filter((value) => Math.abs(value) <= reach),
    forAxis(metric, index.configurations, isSound).flatMap(({ scores }) => [scores[metric].low, scores[metric].high, scores[metric].beatsGuessing === false ? scores[metric].guess : null]));
  const passesSelection = ({ points }) => points.some((point) => point.at === chosen.at);

  function drawSeries(each, line, x, y) {
    const d = polyline(each.points.map(({ config, slot }) => [x(place(slot, line)), axis.holds(config.scores[metric].mean ?? NaN) ? y(config.scores[metric].mean) : NaN]));
    if (isCrowded && !passesSelection(each)) return svg("path.line.other", { d });
    return svg("g", { style: { color: colours[isCrowded ? 0 : line] } },
      svg(isCrowded ? "path.line" : "path.line.thin", { d }),
      each.points.map((point) => drawSeeds(chosen, point, metric, axis, `${along ?? 0}-${line}-${point.slot}`, (within) => x(place(point.slot, line, within)), y)));
  }
  /** @returns {[number, string][]} */
  function labels(width) {
    const names = shortNames(slots, Math.max(10, Math.floor(width / slots.length / 7)));
    const every = Math.ceil(((Math.max(...names.map((text) => text.length)) * 6.4 + 4) * slots.length) / width);
    return names.flatMap((text, i) => (i % every ? [] : [[(i + 0.5) / slots.length, text]]));
  }
  return h("figure",
    chart({
      label: `${metricLabel(metric)} against ${title}`,
      height: 300,
      above: 18,
      axis,
      across: labels,
      title,
      draw: (x, y) => [guessLines(metric, axis, x, y), (isCrowded ? series.toSorted((a, b) => passesSelection(a) - passesSelection(b)) : series).map((each, line) => drawSeries(each, line, x, y))],
    }),
    series.length > 1 && legend(isCrowded
      ? [[colours[0], series.find(passesSelection)?.name], ["var(--quiet)", `the means of ${amount(series.length - 1)} others`]]
      : series.map(({ name }, line) => [colours[line], name])));
}

/** One configuration's dots, mean and interval. `x` takes a share of its lane. */
function drawSeeds(chosen, { at, config }, metric, axis, key, x, y) {
  const { values, mean, low, high } = config.scores[metric];
  const spot = (i) => [x(values.length > 1 ? i / (values.length - 1) : 0.5), y(values[i])];
  const shown = range(values.length).filter((i) => axis.holds(values[i]));
  const beyond = values.filter(Number.isFinite).length - shown.length;
  const isBetterHigh = metricNamed(metric).higherIsBetter;
  const lost = [config.divergedAt.length > 0 && `×${config.divergedAt.length}`, beyond > 0 && `${isBetterHigh ? "↓" : "↑"}${beyond}`].filter(Boolean);
  const isChosen = (i) => at === chosen.at && config.seeds[i] === chosen.seed;
  const isDense = sum(index.configurations.map((each) => each.seeds.length)) > MOST_SINGLE_DOTS;
  function dot(i) {
    const fails = solves(config, i) === false;
    const label = `${config.name}, seed ${config.seeds[i]}: ${score(metric, values[i])}${fails ? ", does not solve it" : ""}`;
    const choose = () => go({ config: at, seed: config.seeds[i], unit: null });
    return svg(fails ? "circle.seed.fails" : "circle.seed", {
      cx: spot(i)[0], cy: spot(i)[1], r: isChosen(i) ? 5 : 3.2,
      role: "button", key: `dot-${key}-${i}`, "aria-label": label, "aria-pressed": isChosen(i),
      onclick: choose,
      onkeydown(event) {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        choose();
      },
    }, svg("title", label));
  }
  const [left, right] = [x(-0.2) - 3, x(1.2) + 3];
  const worstEnd = isBetterHigh ? y(-Infinity) - 2 : y(Infinity) - 4;
  return [
    at === chosen.at && index.configurations.length > 1 && svg("rect.spotlight", { x: left - 3, width: right - left + 6, y: y(Infinity), height: y(-Infinity) - y(Infinity), rx: 5 }),
    lost.length > 0 && svg("text.lost", { x: x(0.5), y: worstEnd }, lost.join(" "), svg("title", `${config.name}: ${troubles(config).join(", ")}`)),
    isDense && svg("path.swarm", { d: shown.map((i) => polyline([spot(i)])).join("") }),
    axis.holds(mean ?? NaN) && svg("path.mean", { d: `M${x(0)},${y(mean)}H${x(1)}${low === null ? "" : `M${x(0.5)},${y(low)}V${y(high)}`}` }),
    shown.filter((i) => !isDense || isChosen(i) || config.embedded.includes(config.seeds[i])).map(dot),
  ];
}

/** The selected configuration's score in large figures. */
function headline({ at, config, seed, okCount }, metric) {
  const { values, mean, low, high, guess } = config.scores[metric];
  const member = config.seeds.indexOf(seed);
  const write = (value) => score(metric, value);
  const name = h("p.selected", h("b", config.name), badge(bestRemark(at)), noBetterBadge(config, metric));
  if (!okCount) return [name, figures([allDiverged(config), "so there is no score", "try a lower learning rate"])];
  return [
    name,
    figures(
      seed !== null && [config.diverged[member] ? "diverged" : write(values[member]), `${metricLabel(metric)} of seed ${seed}`, config.blownUp[member] === 1 && "which blew up"],
      index.isTruthTable && solvedBy(config) && [solvedBy(config), "seeds solve it", "every row right"],
      [write(mean), `${metricLabel(metric)}, ${whose(null, okCount)}`, low !== null && `95% interval over seeds: ${between(low, high, write)}`],
      guess !== null && [write(guess), `by always guessing the ${index.targets ? "mean" : "commonest class"}`],
      samplingMargin([config], metric) !== null && [samplingMargin([config], metric), "sampling error of the examples", "which more seeds do not reduce"],
      okCount < config.seeds.length && [amount(config.seeds.length - okCount), "diverged", "left out of the mean"],
      !isSound(config) && [amount(sum(config.blownUp)), "blew up", "counted in the mean"]),
  ];
}
