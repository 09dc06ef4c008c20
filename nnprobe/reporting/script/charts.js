// Axes, lines and legends.

/** About `count` round numbers from `low` to `high`. */
function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.8 * rough);
  const first = Math.ceil(low / step);
  return range(Math.max(0, Math.floor(high / step) - first + 1) || 0).map((n) => (first + n) * step);
}

const tickText = (mark) => number(mark, 12);

/** An axis over `values`: `share(value)` is a place on it from 0 to 1, and `marks` are written by `write`. */
function axisOver(values, { isLog = false, margin = 0.08, count = 5, write = tickText } = {}) {
  const warp = isLog ? (value) => Math.log10(Math.max(value, 1e-300)) : (value) => value;
  const [least, most] = extent(values).map(warp);
  const room = most > least ? margin * (most - least) : 0.02 * Math.abs(most) || 0.02;
  const [low, high] = [least - room, most + room];
  const powers = isLog && ticks(low, high, Math.min(count, 0.9 * (high - low))).filter(Number.isInteger).map((n) => 10 ** n);
  return {
    share: (value) => clamp((warp(value) - low) / (high - low), 0, 1),
    marks: !isLog ? ticks(low, high, count) : powers.length > 1 ? powers : ticks(10 ** low, 10 ** high, Math.min(count, 3)),
    write,
  };
}

/** An axis over a metric's `values` and the `ends` of their intervals. Losses that span much are drawn by their logarithm. */
function metricAxis(metric, values, ends = [], options = {}) {
  const { low, high } = metricNamed(metric);
  const [lowest, highest] = extent(values);
  const isLog = !isShare(metric) && lowest > 0 && highest > 100 * lowest;
  const write = isShare(metric) ? (mark) => `${number(100 * mark, 6)}%` : tickText;
  const axis = axisOver([lowest, highest, ...ends.filter((end) => !isLog || end > 0)], { isLog, write, ...options });
  return { ...axis, marks: axis.marks.filter((mark) => mark >= (low ?? -Infinity) && mark <= (high ?? Infinity) + 1e-9) };
}

/** The marks of a horizontal axis as `[share, text]`, as many as fit in `width`. */
function marksAcross({ marks, share, write }, width) {
  const room = 14 + 6.6 * Math.max(...marks.map((mark) => write(mark).length));
  const every = Math.ceil((room * marks.length) / width) || 1;
  return marks.filter((_, i) => i % every === 0).map((mark) => [share(mark), write(mark)]);
}

/** An element that holds `draw(width)`. It is drawn by `drawFitted`, and again whenever its width changes. */
function fitted(name, height, draw) {
  const holder = h(`div.fitted.${name}`, { style: { height: `${height}px` } });
  let drawnAt = 0;
  holder.fit = () => {
    if (holder.clientWidth && holder.clientWidth !== drawnAt) fill(holder, draw((drawnAt = holder.clientWidth)));
  };
  new ResizeObserver(holder.fit).observe(holder);
  return holder;
}

const drawFitted = (within) => within.querySelectorAll(".fitted").forEach((holder) => holder.fit());

/**
 * A chart as wide as its place. `across(width)` gives the labels below it as `[share, text]`, and
 * `draw(x, y)` its marks, where `x` takes a share of the width and `y` a value. `above` is room over it.
 */
function chart({ label, height = 260, above = 8, axis, across, title, draw }) {
  return fitted("chart", height, (width) => {
    const left = 14 + 6.6 * Math.max(...axis.marks.map((mark) => axis.write(mark).length), 2);
    const [right, bottom] = [width - 12, height - 42];
    const x = (share) => left + share * (right - left);
    const y = (value) => bottom - axis.share(value) * (bottom - above);
    const drawn = svg("svg", { width, height, tabindex: -1, "aria-label": label }, // Chromium would make it a stop for Tab.
      axis.marks.map((mark) => [
        svg("line.rule", { x1: left, x2: right, y1: y(mark), y2: y(mark) }),
        svg("text.end", { x: left - 8, y: y(mark) + 4 }, axis.write(mark)),
      ]),
      svg("line.base", { x1: left, x2: right, y1: bottom, y2: bottom }),
      across(right - left).map(([share, text]) => svg("text.mark", { x: x(share), y: bottom + 17 }, text)),
      svg("text.title", { x: x(0.5), y: height - 6 }, title),
      draw(x, y));
    drawn.setAttribute("role", drawn.querySelector(BUTTONS) ? "group" : "img");
    return withArrowKeys(drawn);
  });
}

/** A path through points, broken where one is missing. */
function polyline(points) {
  const isThere = (point) => point?.every(Number.isFinite);
  return points
    .map((point, i) => (isThere(point) ? `${isThere(points[i - 1]) ? "L" : "M"}${point.map((v) => v.toFixed(1))}h0` : ""))
    .join("");
}

const swatch = (colour) => h("i", { style: { background: colour } });

/** Names with their colours, each `[colour, name]`. */
const legend = (items) => h(items.length > 24 ? "div.legend.long" : "div.legend", items.map(([colour, name]) => h("span", swatch(colour), name)));
