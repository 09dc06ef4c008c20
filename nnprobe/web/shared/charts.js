// Axes, lines and legends.

import { ARROWS, BUTTONS, fill, h, svg, withArrowKeys } from "./elements.js";
import { argmax, clamp, extent, number, range } from "./numbers.js";

/**
 * About `count` round numbers from `low` to `high`.
 * @type {(low: number, high: number, count: number) => number[]}
 */
export function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= 0.8 * rough) ?? 10);
  const first = Math.ceil(low / step);
  return range(Math.max(0, Math.floor(high / step) - first + 1) || 0).map((n) => (first + n) * step);
}

/** @type {(mark: number) => string} */
export const tickText = (mark) => number(mark, 12);

/**
 * An axis over `values`: `share(value)` is a place on it from 0 to 1, and `marks` are written by `write`.
 * @type {(values: Iterable<number>, options?: { isLog?: boolean, margin?: number, count?: number, write?: Axis["write"] }) => Axis & { holds: (value: number) => boolean }}
 */
export function axisOver(values, { isLog = false, margin = 0.08, count = 5, write = tickText } = {}) {
  /** @type {(value: number) => number} */
  const warp = isLog ? (value) => Math.log10(Math.max(value, 1e-300)) : (value) => value;
  const [least, most] = extent(values).map(warp);
  const room = most > least ? margin * (most - least) : 0.02 * Math.abs(most) || 0.02;
  const [low, high] = [least - room, most + room];
  const powers = isLog ? ticks(low, high, Math.min(count, 0.9 * (high - low))).filter(Number.isInteger).map((n) => 10 ** n) : [];
  return {
    share: (value) => clamp((warp(value) - low) / (high - low), 0, 1),
    marks: !isLog ? ticks(low, high, count) : powers.length > 1 ? powers : ticks(10 ** low, 10 ** high, Math.min(count, 3)),
    write,
    holds: (value) => warp(value) >= low && warp(value) <= high,
  };
}

/**
 * The marks of a horizontal axis as `[share, text]`, as many as fit in `width`.
 * @type {(axis: Axis, width: number) => [number, string][]}
 */
export function marksAcross({ marks, share, write }, width) {
  const room = 14 + 6.6 * Math.max(...marks.map((mark) => write(mark).length));
  const every = Math.ceil((room * marks.length) / width) || 1;
  return marks.filter((_, i) => i % every === 0).map((mark) => [share(mark), write(mark)]);
}

/**
 * An element that holds `draw(width)`. It is drawn by `drawFitted`, and again whenever its width changes.
 * @type {(name: string, height: number, draw: (width: number) => Child) => HTMLElement}
 */
export function fitted(name, height, draw) {
  const holder = h(`div.fitted.${name}`, { style: { height: `${height}px` } });
  let drawnAt = 0;
  function fit() {
    if (!holder.clientWidth || holder.clientWidth === drawnAt) return;
    drawnAt = holder.clientWidth;
    fill(holder, draw(drawnAt));
  }
  holder.addEventListener("fit", fit);
  new ResizeObserver(fit).observe(holder);
  return holder;
}

/** @type {(within: ParentNode) => void} */
export function drawFitted(within) {
  for (const holder of within.querySelectorAll(".fitted")) holder.dispatchEvent(new Event("fit"));
}

/**
 * A chart as wide as its place. `across(width)` gives the labels below it as `[share, text]`, and
 * `draw(x, y)` its marks, where `x` takes a share of the width and `y` a value. `above` is room over it.
 * `readings(x, y)` gives the points whose values can be read, as a list for each line.
 * @type {(options: { label: string, height?: number, above?: number, axis: Axis, title: string,
 *   across: (width: number) => [number, string][], draw: (x: Axis["share"], y: Axis["share"]) => Child,
 *   readings?: (x: Axis["share"], y: Axis["share"]) => Reading[][] }) => HTMLElement}
 */
export function chart({ label, height = 260, above = 8, axis, across, title, draw, readings }) {
  return fitted("chart", height, (width) => {
    const left = 14 + 6.6 * Math.max(...axis.marks.map((mark) => axis.write(mark).length), 2);
    const [right, bottom] = [width - 12, height - 42];
    const x = (/** @type {number} */ share) => left + share * (right - left);
    const y = (/** @type {number} */ value) => bottom - axis.share(value) * (bottom - above);
    const drawn = svg("svg", { width, height, tabindex: -1, key: `chart-${label}`, "aria-label": label }, // Chromium would make it a stop for Tab.
      axis.marks.map((mark) => [
        svg("line.rule", { x1: left, x2: right, y1: y(mark), y2: y(mark) }),
        svg("text.end", { x: left - 8, y: y(mark) + 4 }, axis.write(mark)),
      ]),
      svg("line.base", { x1: left, x2: right, y1: bottom, y2: bottom }),
      across(right - left).map(([share, text]) => svg("text.mark", { x: x(share), y: bottom + 17 }, text)),
      svg("text.title", { x: x(0.5), y: height - 6 }, title),
      draw(x, y));
    drawn.setAttribute("role", drawn.querySelector(BUTTONS) ? "group" : "img");
    return readings ? withReadings(drawn, readings(x, y), width) : withArrowKeys(drawn);
  });
}

/**
 * Shows the text of the point nearest to the pointer. The left and right keys move along a line, and up and down between lines.
 * @type {(drawn: SVGElement, lines: Reading[][], width: number) => Child}
 */
function withReadings(drawn, lines, width) {
  const [ring, text] = [svg("circle.ring"), h("span.reading", { role: "status" })];
  /** @type {Reading | undefined} */
  let current;
  function show(/** @type {Reading | undefined} */ point) {
    current = point;
    for (const [name, value] of Object.entries({ cx: point?.x, cy: point?.y, r: point && 5 })) ring.setAttribute(name, String(value ?? 0));
    fill(text, point?.text);
    if (point) Object.assign(text.style, { left: `${clamp(point.x - text.offsetWidth / 2, 0, width - text.offsetWidth)}px`, top: `${point.y - 10}px` });
  }
  /** @type {(points: Reading[], x: number, y: number) => Reading} */
  const nearest = (points, x, y) => points[argmax(points.map((point) => -Math.hypot(point.x - x, point.y - y)))];
  function point(/** @type {MouseEvent} */ event) {
    const { left, top } = drawn.getBoundingClientRect();
    show(nearest(lines.flat(), event.clientX - left, event.clientY - top));
  }
  drawn.append(ring);
  drawn.tabIndex = 0;
  drawn.setAttribute("role", "application");
  drawn.addEventListener("pointermove", point);
  drawn.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(undefined));
  drawn.addEventListener("blur", () => show(undefined));
  drawn.addEventListener("click", (event) => {
    point(event);
    current?.choose?.();
  });
  drawn.addEventListener("keydown", (event) => {
    if (event.key === "Enter") current?.choose?.();
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    if (!current) return show(lines[0]?.at(-1));
    const [[along, across], from] = [ARROWS[event.key], current];
    const at = lines.findIndex((line) => line.includes(from));
    show((along ? lines[at][lines[at].indexOf(from) + along] : nearest(lines[at + across] ?? [], from.x, from.y)) ?? from);
  });
  return [drawn, text];
}

/**
 * A path through points, broken where one is missing.
 * @type {(points: number[][]) => string}
 */
export function polyline(points) {
  /** @type {(point?: number[]) => boolean | undefined} */
  const isThere = (point) => point?.every(Number.isFinite);
  return points
    .map((point, i) => (isThere(point) ? `${isThere(points[i - 1]) ? "L" : "M"}${point.map((v) => v.toFixed(1))}h0` : ""))
    .join("");
}

/** @type {(colour: string) => HTMLElement} */
export const swatch = (colour) => h("i", { style: { background: colour } });

/**
 * Names with their colours, each `[colour, name]`.
 * @type {(items: string[][]) => HTMLElement}
 */
export const legend = (items) => h(items.length > 24 ? "div.legend.long" : "div.legend", items.map(([colour, name]) => h("span", swatch(colour), name)));
