// Bars: in lists with their names, and small ones under a picture.

import { h, svg } from "./elements.js";
import { clamp, foremost, largest, number } from "./numbers.js";

/**
 * Labelled horizontal bars, each `{label, value, text, spread = 0, dots, tone}`, on a scale up to
 * `limit`. With `signed` they start in the middle.
 * @type {(rows: { label: Child, value: number, text?: string, spread?: number, dots?: number[], tone?: string }[], options?: { limit?: number, signed?: boolean }) => HTMLElement}
 */
export const barList = (rows, scale = {}) =>
  h(scale.signed ? "div.bars.signed" : "div.bars", rows.map(({ label, value, text, ...marks }) =>
    h("div.bar-row", { "data-value": value }, h("span.name", label), track(value, { ...scale, ...marks }), h("span.value", text ?? number(value)))));

/**
 * One bar of `barList`.
 * @type {(value: number, options: { limit?: number, signed?: boolean, spread?: number, dots?: number[], tone?: string }) => HTMLElement}
 */
export function track(value, { limit = 1, signed = false, spread = 0, dots = [], tone }) {
  const place = (/** @type {number} */ at) => 100 * clamp(signed ? 0.5 + at / limit / 2 : at / limit, 0, 1) || 0;
  /** @type {(from: number, to: number) => object} */
  const span = (from, to) => ({ left: `${Math.min(place(from), place(to))}%`, width: `${Math.abs(place(to) - place(from))}%` });
  return h("span.track",
    h(`i.${tone ?? (!signed ? "plain" : value < 0 ? "negative" : "positive")}`, { style: span(0, value) }),
    spread > 0 && h("i.whisker", { style: span(value - spread, value + spread) }),
    dots.map((dot) => h("i.dot", { style: { left: `${place(dot)}%` } })));
}

/**
 * A bar for each value, small enough to stand under a picture.
 * @type {(values: Numbers, limit: number, options?: { signed?: boolean }) => SVGElement}
 */
export function smallBars(values, limit, { signed = true } = {}) {
  const base = signed ? 1 : 2;
  const outline = (/** @type {number} */ sign) =>
    Array.from(values, (value, i) =>
      Math.sign(value) === sign ? `M${i + 0.14},${base}h0.72v${(-base * clamp(value / limit, -1, 1)).toFixed(3)}h-0.72z` : "").join("");
  return svg("svg.small-bars", { viewBox: `0 0 ${values.length} 2`, preserveAspectRatio: "none", "aria-hidden": true },
    svg(signed ? "path.positive" : "path.plain", { d: outline(1) }),
    svg("path.negative", { d: outline(-1) }),
    svg("line.base", { x2: values.length, y1: base, y2: base }));
}

/** @type {(share: number) => HTMLElement} */
export const meter = (share) => h("span.track.meter", h("i.plain", { style: { width: `${100 * clamp(share || 0, 0, 1)}%` } }));

/**
 * A unit's effects under its picture: small bars, or for a single target the number itself.
 * @type {(effects: { values: Numbers, names: string[] }, limit: number) => Child}
 */
export function tileBars({ values, names }, limit) {
  if (values.length === 1) return h("span.effect", barList([{ label: names[0], value: values[0] }], { limit, signed: true }));
  const letters = names.length * Math.max(...names.map((name) => name.length));
  const labels = letters <= 36 && h(letters > 12 ? "span.bar-names.long" : "span.bar-names", names.map((name) => h("span", name)));
  return [smallBars(values, limit), labels];
}

/** @type {(effects: { values: Numbers, names: string[], spreads: Numbers }) => HTMLElement} */
export function effectList({ values, names, spreads }) {
  const rows = foremost(values, 12).map((at) => ({ label: names[at], value: values[at], spread: spreads[at] }));
  return barList(rows, { signed: true, limit: largest(Array.from(values, (value, at) => Math.abs(value) + (spreads[at] || 0))) });
}
