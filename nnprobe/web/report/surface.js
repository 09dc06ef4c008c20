// A two-input network's answers over the plane, and the lines between its classes.

import { row } from "../shared/blocks.js";
import { axisOver } from "../shared/charts.js";
import { categoryColours, mix, orderedColour, themeColour } from "../shared/colours.js";
import { zeroLine } from "../shared/contour.js";
import { calculator, classScores, margins } from "../shared/network.js";
import { argmax, clamp, range } from "../shared/numbers.js";
import { raster } from "../shared/pictures.js";
import { index } from "./state.js";

/** A function from a point to the logits at one frame. It reads a stored grid for other models. */
export function logitsOver(net, frame) {
  if (net.layers) {
    const calculate = calculator(net, frame);
    return (point) => calculate(point)[net.layers.length - 1].z;
  }
  const { grid } = net;
  const sheets = range(net.surface.shape[1]).map((output) => row(row(net.surface, frame), output));
  return (point) => {
    const [u, v] = planeShares(point).map((share) => clamp(share * (grid - 1), 0, grid - 1.001));
    const [at, across, up] = [Math.floor(v) * grid + Math.floor(u), u % 1, v % 1];
    const along = (sheet, from) => sheet[from] * (1 - across) + sheet[from + 1] * across;
    return sheets.map((sheet) => along(sheet, at) * (1 - up) + along(sheet, at + grid) * up);
  };
}

/** A point as shares of the plane's width and height, and back. */
export const planeShares = (point) => index.plane.limits.map(([low, high], axis) => (point[axis] - low) / (high - low));
export const planePoint = (shares) => index.plane.limits.map(([low, high], axis) => low + shares[axis] * (high - low));

/** The range of one target's values, as an axis. */
export const targetAxis = (target) => axisOver(index.plane.targetRanges[target], { margin: 0, count: 4 });

/** A function from class scores, or from a regression's values, to a colour. */
export function scoreColours(target) {
  if (!index.classes) {
    const { share } = targetAxis(target);
    return (values) => orderedColour(share(values[target]));
  }
  const [ground, colours] = [themeColour("card"), categoryColours(index.classes.length)];
  return (scores) => {
    const lead = margins(scores, "softmax");
    return mix(ground, colours[argmax(lead)], 0.42 * clamp(Math.max(...lead), 0, 1) || 0);
  };
}

/** The networks' mean answer as a canvas, and each one's boundary as a path in the unit square. */
export function surface(nets, frame, cost, colourOf) {
  const side = Math.round(clamp(Math.sqrt(4e7 / (nets.length * (cost + 800))), 24, 128));
  const points = range(side * side).map((i) => planePoint([(i % side) / (side - 1), 1 - Math.floor(i / side) / (side - 1)]));
  const means = points.map(() => /** @type {number[]} */ ([]));
  const boundaries = nets.map((net) => {
    const logitsAt = logitsOver(net, frame);
    const leads = points.map((point, i) => {
      const logits = logitsAt(point);
      means[i] = classScores(logits, net).map((value, at) => (means[i][at] ?? 0) + value / nets.length);
      return index.classes ? margins(logits, net.output) : [];
    });
    const classes = range(leads[0].length === 2 ? 1 : leads[0].length);
    return classes.map((at) => zeroLine(leads.map((lead) => lead[at]), side)).join("");
  });
  const canvas = raster(side, side, (i) => colourOf(means[i]));
  // The outermost pixels' centres lie on the plane's edges.
  Object.assign(canvas.style, { inset: `${-50 / (side - 1)}%`, width: `${(100 * side) / (side - 1)}%` });
  return { canvas, boundaries };
}
