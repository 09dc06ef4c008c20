// Bars: in lists with their names, and small ones under a picture.

/**
 * Labelled horizontal bars, each `{label, value, text, spread, dots, tone}`, on a scale up to
 * `limit`. With `signed` they start in the middle.
 */
function barList(rows, { limit = 1, signed = false } = {}) {
  const place = (value) => 100 * clamp(signed ? 0.5 + value / limit / 2 : value / limit, 0, 1) || 0;
  const span = (from, to) => ({ left: `${Math.min(place(from), place(to))}%`, width: `${Math.abs(place(to) - place(from))}%` });
  return h(signed ? "div.bars.signed" : "div.bars", rows.map(({ label, value, text, spread, dots = [], tone }) =>
    h("div.bar-row", { "data-value": value },
      h("span.name", label),
      h("span.track",
        h(`i.${tone ?? (!signed ? "plain" : value < 0 ? "negative" : "positive")}`, { style: span(0, value) }),
        spread > 0 && h("i.whisker", { style: span(value - spread, value + spread) }),
        dots.map((dot) => h("i.dot", { style: { left: `${place(dot)}%` } }))),
      h("span.value", text ?? number(value)))));
}

/** A bar for each value, small enough to stand under a picture. */
function smallBars(values, limit, { signed = true } = {}) {
  const base = signed ? 1 : 2;
  const outline = (sign) =>
    Array.from(values, (value, i) =>
      Math.sign(value) === sign ? `M${i + 0.14},${base}h0.72v${(-base * clamp(value / limit, -1, 1)).toFixed(3)}h-0.72z` : "").join("");
  return svg("svg.small-bars", { viewBox: `0 0 ${values.length} 2`, preserveAspectRatio: "none", "aria-hidden": true },
    svg(signed ? "path.positive" : "path.plain", { d: outline(1) }),
    svg("path.negative", { d: outline(-1) }),
    svg("line.base", { x2: values.length, y1: base, y2: base }));
}

const meter = (share) => h("span.track.meter", h("i.plain", { style: { width: `${100 * clamp(share || 0, 0, 1)}%` } }));

/** One unit's effects on the outputs. Of very many outputs, the page has the most affected. */
function effectsOf({ values, outputs, spreads }, unit) {
  const names = outputNames(outputs ? Infinity : values.shape[1]);
  return {
    values: row(values, unit),
    names: outputs ? Array.from(row(outputs, unit), (at) => names[at]) : names,
    spreads: spreads ? row(spreads, unit) : [],
  };
}

/** A unit's effects under its picture: small bars, or for a single target the number itself. */
function tileBars({ values, names }, limit) {
  if (values.length === 1) return h("span.effect", barList([{ label: names[0], value: values[0] }], { limit, signed: true }));
  const letters = names.length * Math.max(...names.map((name) => name.length));
  const labels = letters <= 36 && h(letters > 12 ? "span.bar-names.long" : "span.bar-names", names.map((name) => h("span", name)));
  return [smallBars(values, limit), labels];
}

function effectList({ values, names, spreads }) {
  const rows = foremost(values, 12).map((at) => ({ label: names[at], value: values[at], spread: spreads[at] }));
  return barList(rows, { signed: true, limit: largest(Array.from(values, (value, at) => Math.abs(value) + (spreads[at] || 0))) });
}

/** A tile's last line: a name, and the class that the unit speaks for most. */
function unitCaption(name, effects) {
  const votes = index.classes && effects?.values.length > 1 && effects.values.some(Boolean) && effects.values.every(Number.isFinite);
  return h("span.caption.line", h("span", name), votes && h("b", `→ ${effects.names[argmax(effects.values)]}`));
}

const effectsKey = () =>
  index.classes ? "The bars are how much a unit raises or lowers each output. "
    : `The bars are the change in ${index.targets.length > 1 ? "each target" : index.targets[0]}, in its own units, when a unit's activation rises by 1. `;
