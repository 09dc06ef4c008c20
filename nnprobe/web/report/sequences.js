// What the views of heads and of positions share: their blocks, the example, and curves over seeds.

import { load, row } from "../shared/blocks.js";
import { chart, marksAcross, polyline } from "../shared/charts.js";
import { h, note, svg } from "../shared/elements.js";
import { number, range, runs } from "../shared/numbers.js";
import { pickerFor } from "./controls.js";
import { option } from "./state.js";

/**
 * The selection's blocks: `together` for all seeds, and `single` for the examples, which is null where the page had no room.
 * `member` is the seed's place among those that did not diverge, and `seeds` are those behind `single`.
 */
export async function loadSequences({ at, seed }) {
  const together = await load(`sequences-${at}`);
  const only = seed ?? (together.seeds.length === 1 ? together.seeds[0] : null);
  const seeds = only === null ? together.shown : [only];
  const example = option("sequence", range(together.examples));
  return {
    together,
    single: await load(`sequences-${at}-${seeds.length === 1 ? seeds[0] : "all"}`),
    seeds,
    seed: only,
    member: only === null ? null : together.seeds.indexOf(only),
    example,
    examplePicker: together.examples > 1 && pickerFor("sequence", "Example", range(together.examples).map((each) => [each, `Test example ${each}`]), example),
  };
}

export const noRoom = ({ shown }) =>
  note("The page has no room for this. ", shown.length > 0 && `It holds seeds ${runs(shown)} of this configuration. `, "For others, write a report of fewer: ", h("code", "nnp.report(sweep.select(...), data, path)"));

/** A cell's shade for a share from 0 to 1. */
export const shade = (share) => ({ "--strength": String(Math.min(share, 1) || 0) });

/** Lines for `{seeds, mean, ci_low, ci_high}`: each seed thin, and strong the mean or the chosen `member`. */
export function seedLines(curves, seeds, member) {
  const each = range(curves.seeds.shape[0]).map((at) => ({ name: `seed ${seeds[at]}`, values: row(curves.seeds, at), colour: "var(--quiet)", isThin: true }));
  const strong = member !== null && each[member] ? { ...each[member], isThin: false } : { name: "mean", values: curves.mean, low: curves.ci_low, high: curves.ci_high };
  return [...each.filter((_, at) => at !== member), { ...strong, colour: "var(--accent)" }];
}

/** Lines `{name, values, colour, isThin, low, high}` over `places`, with a dotted one at `level`. */
export function linesChart({ label, title, places, across, axis, lines, level, height = 240 }) {
  const spots = (values, x, y) => Array.from(values, (value, i) => [x(across.share(places[i])), y(value)]);
  const edge = (values, x, y) => spots(values, x, y).filter((point) => point.every(Number.isFinite));
  return chart({
    label,
    title,
    height,
    axis,
    across: (width) => marksAcross(across, width),
    draw: (x, y) => [
      axis.holds(level) && svg("line.guess", { x1: x(0), x2: x(1), y1: y(level), y2: y(level) }),
      lines.map(({ values, colour, isThin, low, high }) => svg("g", { style: { color: colour } },
        low?.some(Number.isFinite) && svg("path.band", { d: polyline([...edge(low, x, y), ...edge(high, x, y).reverse()]) }),
        svg(isThin ? "path.line.thin" : "path.line.strong", { d: polyline(spots(values, x, y)), "data-values": JSON.stringify([...values].map((value) => (Number.isFinite(value) ? value : "none"))) }),
        !isThin && places.length <= 20 && svg("path.knots", { d: edge(values, x, y).map((point) => polyline([point])).join("") }))),
    ],
    readings: (x, y) => lines.toReversed().map(({ name, values }) => spots(values, x, y)
      .map(([left, top], i) => ({ x: left, y: top, text: `${name}, ${title.split(",")[0]} ${places[i]}: ${number(values[i])}` }))
      .filter((_, i) => Number.isFinite(values[i]))),
  });
}
