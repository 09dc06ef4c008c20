// A network's answers over the plane, as colours and lines. The plane's coordinates are scaled inputs.

import { mix, signedRamp, themeColour, css } from "../../shared/colours.js";
import { zeroLine } from "../../shared/contour.js";
import { fill, h, svg } from "../../shared/elements.js";
import { ACTIVATIONS } from "../../shared/network.js";
import { clamp, range } from "../../shared/numbers.js";
import { raster } from "../../shared/pictures.js";
import { placeOf, scaled } from "../data/problem.js";

/** @import { Example, Problem } from "../data/problem.js" */
/** @import { Model } from "../maths/model.js" */
/** @typedef {{side: number, x: Float32Array, heights: Float32Array}} Grid  Inputs for a square of points, row by row from the top. */
/**
 * @typedef {object} Field  A network's answer at each point of a grid.
 * @property {Uint8Array} answers  The class.
 * @property {Float32Array} values  How far its logit is ahead of the next; in regression, the prediction.
 */

const CLASS_COLOURS = ["negative", "positive", "series-2", "series-4", "series-6", "series-3", "series-7", "series-9", "series-5", "series-8"];
const REGRESSION_REACH = 2.5; // The scaled target that has the deepest colour.
const SHADES = 32;

/** @param {number} label */
export const classColour = (label) => `var(--${CLASS_COLOURS[label]})`;

/** Blue for −1, and red for 1. @param {Colour[]} ramp @param {number} value */
const signedColour = (ramp, value) => ramp[Math.round(127 + 127 * clamp(value || 0, -1, 1))];

/** Paints the square canvas in `holder`, or puts one there. @param {Element} holder @param {number} side @param {(at: number) => Colour} colourAt */
function repaint(holder, side, colourAt) {
  const old = holder.querySelector("canvas");
  const canvas = raster(side, side, colourAt, old?.width === side ? old : undefined);
  if (canvas !== old) fill(holder, canvas);
  return canvas;
}

/** Shows a square of values in `holder`, deepest at `limit`. @param {Element} holder @param {Float32Array} values @param {number} limit */
export function paintSigned(holder, values, limit) {
  const ramp = signedRamp();
  repaint(holder, Math.sqrt(values.length), (at) => signedColour(ramp, values[at] / limit));
}

/** A place on the plane as shares of its width and height, from the top left. @param {Problem} problem @param {number[]} place */
export const sharesOf = ({ limits: [[left, right], [bottom, top]] }, [x, y]) => [(x - left) / (right - left), (top - y) / (top - bottom)];

/** @param {Problem} problem @param {number[]} shares */
export const placeAt = ({ limits: [[left, right], [bottom, top]] }, [across, down]) => [left + across * (right - left), top - down * (top - bottom)];

/** Inputs after the second are held at an example's values, or at their means. @param {Problem} problem @param {number} side @param {Example} [example] @returns {Grid} */
export function gridOver(problem, side, example) {
  const count = problem.features.length;
  const held = example ? scaled(example.input, problem.scaling) : Array(count).fill(0);
  const [x, heights] = [new Float32Array(side * side * count), new Float32Array(side * side)];
  for (let at = 0; at < side * side; at++) {
    const [across, up] = placeAt(problem, [(at % side) / (side - 1), Math.floor(at / side) / (side - 1)]);
    for (let input = 0; input < count; input++) x[at * count + input] = input > 1 ? held[input] : input ? up : across;
    heights[at] = up;
  }
  return { side, x, heights };
}

/** @param {Model} model @param {Float64Array} weights @param {Grid} grid @returns {Field} */
export function fieldOf(model, weights, { side, x }) {
  const [answers, values] = [new Uint8Array(side * side), new Float32Array(side * side)];
  const isRegression = model.design.output === "linear";
  for (let at = 0; at < values.length; at++) {
    const logits = model.forward(weights, x, at);
    if (logits.length === 1) {
      answers[at] = ACTIVATIONS.step(logits[0]);
      values[at] = isRegression ? logits[0] : Math.abs(logits[0]);
      continue;
    }
    let best = 0, second = -Infinity;
    for (let unit = 1; unit < logits.length; unit++) {
      second = Math.max(second, Math.min(logits[unit], logits[best]));
      if (logits[unit] > logits[best]) best = unit;
    }
    answers[at] = best;
    values[at] = logits[best] - second;
  }
  return { answers, values };
}

/** Whether the plane is a graph of the label against the only input. @param {Problem} problem */
export const isGraph = ({ classes, features }) => !classes && features.length === 1;

/** The lines between the classes, or a graph's curve, as a path in the unit square. @param {Problem} problem @param {Field} field @param {Grid} grid */
export function boundaryOf(problem, { answers, values }, { side, heights }) {
  if (isGraph(problem)) return zeroLine(values.map((value, at) => value - heights[at]), side);
  // The last class's outline is made of the others'.
  return range((problem.classes?.length ?? 1) - 1).map((label) => zeroLine(values.map((lead, at) => (answers[at] === label ? lead + 1e-9 : -lead)), side)).join("");
}

/** A function that gives a field's colour at a point. @param {Problem} problem @param {Model} model @returns {(field: Field, at: number) => Colour} */
export function fieldColours(problem, { design }) {
  const ground = themeColour("card");
  if (isGraph(problem)) return () => ground;
  if (!problem.classes) {
    const ramp = signedRamp().map((colour) => mix(ground, colour, 0.75));
    return ({ values }, at) => signedColour(ramp, values[at] / REGRESSION_REACH);
  }
  const ramps = problem.classes.map((_, label) => themeColour(CLASS_COLOURS[label])).map((colour) =>
    range(SHADES + 1).map((lead) => mix(ground, colour, design.output === "step" ? 0.3 : 0.05 + 0.35 * Math.tanh((2.5 * lead) / SHADES))));
  return ({ answers, values }, at) => ramps[answers[at]][Math.round(Math.min(SHADES, (SHADES * values[at]) / 5)) || 0];
}

/** A path whose round stroke is a dot on each example, in a square of 100. @param {Problem} problem @param {Example[]} examples */
export const dotsPath = (problem, examples) =>
  examples.map((example) => `M${sharesOf(problem, placeOf(example, problem)).map((share) => (100 * share).toFixed(2))}h0`).join("");

/** Examples as round dots of `size` in a square of 100. Test examples are rings. @param {Problem} problem @param {Example[]} examples @param {number} size @param {Child} [overRims] */
export function pointDots(problem, examples, size, hasRim = false, overRims = null) {
  const ramp = signedRamp();
  const colourOf = (/** @type {Example} */ { label }) => problem.classes ? classColour(label)
    : isGraph(problem) ? "var(--muted)" : css(signedColour(ramp, Math.round(8 * scaled([label], problem.targets)[0]) / 8 / REGRESSION_REACH));
  const dots = (/** @type {Example[]} */ chosen, /** @type {string} */ stroke, /** @type {number} */ width) =>
    svg("path.spots", { d: dotsPath(problem, chosen), style: { stroke, "stroke-width": width } });
  return [true, false].map((isTest) => {
    const chosen = examples.filter((example) => example.isTest === isTest);
    const colours = chosen.map(colourOf);
    return [
      hasRim && dots(chosen, problem.classes || isGraph(problem) ? "var(--card)" : "var(--muted)", size + Math.min(1.4, 0.3 * size)),
      !isTest && overRims,
      [...new Set(colours)].map((colour) => dots(chosen.filter((_, at) => colours[at] === colour), colour, size)),
      isTest && dots(chosen, "var(--card)", 0.55 * size),
    ];
  });
}

/** A square with a ground of colours, lines in the unit square, and points. @param {string} name @param {Attributes} [attributes] */
export function planeMap(name, attributes = {}) {
  const [ground, lines, points] = [h("div.ground"), svg("svg", { viewBox: "0 0 1 1" }), svg("svg", { viewBox: "0 0 100 100" })];
  return {
    element: h(`div.plane.${name}`, attributes, ground, lines, points),
    lines,
    points,
    /** @param {number} side @param {(at: number) => Colour} colourAt */
    paint(side, colourAt) {
      const canvas = repaint(ground, side, colourAt);
      // The outermost pixels' centres lie on the plane's edges.
      Object.assign(canvas.style, { inset: `${-50 / (side - 1)}%`, width: `${(100 * side) / (side - 1)}%` });
    },
  };
}
