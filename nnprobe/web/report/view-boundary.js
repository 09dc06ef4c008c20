// Two-input data: the boundary through training, and the calculation for a point.

import { load, row } from "../shared/blocks.js";
import { calculationSteps } from "../shared/calculation.js";
import { axisOver, drawFitted, legend, marksAcross } from "../shared/charts.js";
import { categoryColours, colourScale, css } from "../shared/colours.js";
import { diagram } from "../shared/diagram.js";
import { ARROWS, badge, card, figures, fill, h, note, svg } from "../shared/elements.js";
import { calculator, classScores, decide } from "../shared/network.js";
import { amount, argmax, clamp, number, percent, range, shortest } from "../shared/numbers.js";
import { signKey } from "../shared/pictures.js";
import { rowForm } from "./columns.js";
import { landing } from "./controls.js";
import { solvedBy, solves } from "./metrics.js";
import { featureName, namesIn, targetChoice } from "./names.js";
import { netCode, python } from "./python.js";
import { chosenFrame, scrubber, snapshotsHint } from "./scrubber.js";
import { absence, index, loadNetworks, numbersIn, remember, RUNNABLE } from "./state.js";
import { logitsOver, planePoint, planeShares, scoreColours, surface, targetAxis } from "./surface.js";

export async function boundaryView(chosen) {
  if (absence(chosen)) return absence(chosen);
  const { config } = chosen;
  const [nets, { points: changed }] = await Promise.all([loadNetworks(chosen), load(`configuration-${chosen.at}`)]);
  const splits = { ...index.plane.points, ...changed };
  const seeds = chosen.seed === null ? config.embedded : [chosen.seed];
  const fails = seeds.map((seed) => solves(config, config.seeds.indexOf(seed)) === false);
  const { steps } = nets[0];
  const { target, targetPicker } = index.classes ? {} : targetChoice();
  const colourOf = scoreColours(target);
  let frame = chosenFrame(steps);
  let point = numbersIn("point").length === 2 ? numbersIn("point") : Array.from(row(splits.train.x, 0), shortest);

  const [ground, calculation, when] = [h("div.ground"), h("div", { id: "calculation" }), h("span")];
  const lines = svg("svg.lines", { viewBox: "0 0 1 1" });
  const marker = h("i.marker");
  function showPoint() {
    const [across, up] = planeShares(point);
    Object.assign(marker.style, { left: `${100 * across}%`, bottom: `${100 * up}%` });
    drawFitted(fill(calculation, pointDetails(nets[0], frame, point, target),
      python(netCode(chosen, seeds[0], steps[frame]),
        config.isRunnable ? `nnp.trace(net, [${point.join(", ")}]).table  # nnp.boundary(net, *data.train) gives the surface`
          : `net.${index.classes ? "probabilities" : "predict"}([[${point.join(", ")}]])`)));
  }
  function showFrame() {
    const { canvas, boundaries } = surface(nets, frame, config.isRunnable ? config.parameters : 0, colourOf);
    fill(ground, canvas);
    fill(lines, boundaries.map((d, i) => svg(`path.boundary${nets.length > 1 ? ".one-of-many" : ""}${fails[i] ? ".fails" : ""}`, { d })));
    fill(when, steps[frame] !== null && badge(`at step ${amount(steps[frame])}`));
    showPoint();
  }
  function choosePoint(to, wasTyped = false) {
    point = to;
    if (!wasTyped) fields.show(point);
    remember({ point: point.join() });
    showPoint();
  }
  const plane = h("div.plane", {
    tabindex: 0, key: "plane", role: "application", "aria-label": "The plane of inputs. Arrow keys move the point.",
    onclick: (event) => choosePoint(pointAt(event, plane, splits)),
    onkeydown(event) {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      const [across, down] = ARROWS[event.key];
      choosePoint(roundedPoint(planeShares(point).map((share, axis) => clamp(share + [across, -down][axis] / 40, 0, 1))));
    },
  }, ground, lines, dataPoints(splits, colourOf), marker);
  const fields = rowForm((typed) => choosePoint(typed, true));
  fields.show(point);
  showFrame();

  const title = index.classes ? "Decision boundary" : `Predicted ${index.targets[target]}`;
  return h("div.columns.even.beside-plane",
    card(`${title}, ${nets.length > 1 ? `${nets.length} seeds` : `seed ${seeds[0]}`}`, targetPicker,
      steps.length > 1 ? scrubber(steps, config, (to) => { frame = to; showFrame(); }) : snapshotsHint(),
      planeAxes(plane),
      index.classes ? legend(categoryColours(index.classes.length).map((colour, at) => [css(colour), index.classes[at]]))
        : colourScale(index.targets[target], marksAcross(targetAxis(target), 260)),
      note(solvedBy(config) && h("b", `${solvedBy(config)} seeds solve it. `),
        nets.length > 1 && `The shade is the seeds' mean${index.classes ? ", and each line one seed's boundary" : ""}. `,
        fails.includes(true) && (nets.length > 1 ? "Red lines are seeds that fail. " : `Seed ${seeds[0]} fails. `),
        !index.classes && "Points have the colour of their actual value. ",
        splits.test && "Points with a bold ring are test examples. ", "Click anywhere for that point's calculation.")),
    landing(card([`The calculation in seed ${seeds[0]}`, when], null, fields.form, calculation)));
}

/** The point at these shares of the plane, with the digits that a thousandth of the plane needs. */
const roundedPoint = (shares) =>
  planePoint(shares).map((value, axis) => {
    const [low, high] = index.plane.limits[axis];
    const step = 10 ** Math.floor(Math.log10((high - low) / 1000));
    return Number((Math.round(value / step) * step).toPrecision(14));
  });

/** The clicked place, or the example next to it. */
function pointAt(event, plane, splits) {
  const box = plane.getBoundingClientRect();
  const shares = [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
  const points = Object.values(splits).flatMap(({ x }) => range(x.shape[0]).map((i) => [...row(x, i)]));
  const closeness = points.map((point) => -box.width * Math.hypot(...planeShares(point).map((share, axis) => share - shares[axis])));
  return Math.max(...closeness) > -10 ? points[argmax(closeness)].map(shortest) : roundedPoint(shares);
}

function dataPoints(splits, colourOf) {
  const colours = index.classes && categoryColours(index.classes.length);
  return svg("svg.points", { viewBox: "0 0 100 100" }, Object.entries(splits).map(([split, { x, y }]) =>
    range(x.shape[0]).map((i) => {
      const [across, up] = planeShares(row(x, i));
      const colour = css(colours ? colours[y[i]] : colourOf(row(y, i)));
      return svg(`circle.${split}`, { cx: 100 * across, cy: 100 - 100 * up, r: x.shape[0] > 16 ? 0.8 : 2.2, style: { fill: colour } });
    })));
}

function planeAxes(plane) {
  const [across, up] = index.plane.limits.map((ends) => axisOver(ends, { margin: 0 }));
  const marks = (list, side) => h(`div.marks.${side}`, list.map(([share, text]) => h("span", { style: { [side]: `${100 * share}%` } }, text)));
  const upright = marksAcross(up, Infinity);
  return h("div.plane-frame", { style: { "--letters": Math.max(...upright.map(([, text]) => text.length)) } },
    h("span.axis-name.upright", featureName(1)), marks(upright, "bottom"), plane, marks(marksAcross(across, 280), "left"), h("span.axis-name", featureName(0)));
}

function pointDetails(net, frame, point, target) {
  const logits = logitsOver(net, frame)(point);
  const scores = classScores(logits, net);
  const best = decide(logits, net.output);
  const certainty = net.output === "linear" ? number(scores[best]) : percent(scores[best]);
  const summary = figures(
    index.classes ? [scores.every(Number.isFinite) ? index.classes[best] : "–", `answer, at ${certainty}`] : [number(scores[target], 4), `predicted ${index.targets[target]}`]);
  if (!net.layers) return [summary, note(`This answer is interpolated from a grid: ${RUNNABLE}.`)];
  const stages = calculator(net, frame)(point);
  return [summary, diagram(stages, namesIn(net)), note("Lines are weights: ", signKey(), "Circles hold each unit's value."), calculationSteps(net, point, stages, namesIn(net))];
}
