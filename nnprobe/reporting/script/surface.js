// A two-input network's answers over the plane, and the lines between its classes.

/** A function from a point to the logits at one frame. It reads a stored grid for other models. */
function logitsOver(net, frame) {
  if (net.layers) {
    const calculate = calculator(net, frame);
    return (point) => calculate(point).at(-1).z;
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
const planeShares = (point) => index.plane.limits.map(([low, high], axis) => (point[axis] - low) / (high - low));
const planePoint = (shares) => index.plane.limits.map(([low, high], axis) => low + shares[axis] * (high - low));

/** The range of one target's values, as an axis. */
const targetAxis = (target) => axisOver(index.plane.targetRanges[target], { margin: 0, count: 4 });

/** A function from class scores, or from a regression's values, to a colour. */
function scoreColours(target) {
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
function surface(nets, frame, cost, colourOf) {
  const side = Math.round(clamp(Math.sqrt(4e7 / (nets.length * (cost + 800))), 24, 128));
  const points = range(side * side).map((i) => planePoint([(i % side) / (side - 1), 1 - Math.floor(i / side) / (side - 1)]));
  const means = points.map(() => []);
  const boundaries = nets.map((net) => {
    const logitsAt = logitsOver(net, frame);
    const leads = points.map((point, i) => {
      const logits = logitsAt(point);
      classScores(logits, net).forEach((value, at) => (means[i][at] = (means[i][at] ?? 0) + value / nets.length));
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

/** Where values on a square grid pass through zero, by marching squares. */
function zeroLine(values, side) {
  const corners = [[0, 0], [1, 0], [1, 1], [0, 1]];
  let path = "";
  for (let y = 0; y < side - 1; y++) {
    for (let x = 0; x < side - 1; x++) {
      let crossings = 0;
      corners.forEach(([x1, y1], edge) => {
        const [x2, y2] = corners[(edge + 1) % 4];
        const [a, b] = [values[(y + y1) * side + x + x1], values[(y + y2) * side + x + x2]];
        const share = a / (a - b);
        if (a > 0 === b > 0 || !Number.isFinite(share)) return;
        const at = [x + x1 + share * (x2 - x1), y + y1 + share * (y2 - y1)];
        path += `${crossings++ % 2 ? "L" : "M"}${at.map((v) => (v / (side - 1)).toFixed(4))}`;
      });
    }
  }
  return path;
}
