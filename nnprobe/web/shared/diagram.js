// A network as circles and lines, with each unit's value for one input.

import { fitted } from "./charts.js";
import { note, svg } from "./elements.js";
import { shortNames } from "./names.js";
import { clamp, largest, number, range } from "./numbers.js";

const MOST_NODES = 32;
const MOST_NAMES_ABOVE = 4; // In a fuller column, names stand beside their circles.

/** @type {(stages: Stage[], names: Names) => Child} */
export function diagram(stages, names) {
  const columns = [stages[0].inputs, ...stages.map((stage) => stage.outputs)];
  const counts = columns.map((values) => Math.min(values.length, MOST_NODES));
  const height = clamp(80 * Math.max(...counts), 190, 400);
  return [
    fitted("diagram", height, (width) => drawDiagram(stages, names, columns, counts, width, height)),
    columns.some((values) => values.length > MOST_NODES) && note(`The diagram has the first ${MOST_NODES} units of each layer.`),
  ];
}

/** @type {(stages: Stage[], names: Names, columns: Numbers[], counts: number[], width: number, height: number) => SVGElement} */
function drawDiagram(stages, names, columns, counts, width, height) {
  const radii = counts.map((count) => Math.min(21, (0.42 * height) / count));
  const [inputNames, answerNames] = [names.inputs, names.outputs]
    .map((all) => shortNames(all.slice(0, MOST_NODES), Math.floor(width / (all.length > MOST_NAMES_ABOVE ? 28 : 14))));
  const [left, right] = [inputNames, answerNames].map((short) => (short.length > MOST_NAMES_ABOVE ? 30 + 6.2 * Math.max(...short.map((name) => name.length)) : 30));
  /** @type {(depth: number, unit: number) => number[]} */
  const spot = (depth, unit) => [left + (depth * (width - left - right)) / stages.length, (height * (unit + 0.55)) / counts[depth]];

  const edges = stages.map(({ kernel, inputs }, depth) => {
    const limit = largest(kernel);
    const along = counts[depth] < counts[depth + 1] ? 0.68 : 0.32; // Lines are furthest apart by the fuller column.
    return range(counts[depth + 1]).map((to) => range(counts[depth]).map((from) => {
      const weight = kernel[to * inputs.length + from];
      const [[x1, y1], [x2, y2]] = [spot(depth, from), spot(depth + 1, to)];
      const strength = Math.abs(weight) / limit || 0;
      return [
        svg(weight < 0 ? "line.edge.negative" : "line.edge.positive",
          { x1, y1, x2, y2, "stroke-width": 0.4 + (kernel.length > 40 ? 1.4 : 3) * strength, opacity: (kernel.length > 40 ? 0.05 : 0.3) + 0.55 * strength }),
        kernel.length <= 9 && svg("text.on-lines", { x: x1 + along * (x2 - x1), y: y1 + along * (y2 - y1) + 4 }, number(weight)),
      ];
    }));
  }).flat(3).filter((each) => each !== false).sort((a, b) => a.tagName.localeCompare(b.tagName));

  /** @type {(depth: number, unit: number) => SVGElement} */
  function nameOf(depth, unit) {
    const [[x, y], isInput] = [spot(depth, unit), depth === 0];
    const name = (isInput ? inputNames : answerNames)[unit];
    if (counts[depth] > MOST_NAMES_ABOVE) return svg(isInput ? "text.node-name.end" : "text.node-name.start", { x: x + (isInput ? -1 : 1) * (radii[depth] + 6), y: y + 4 }, name);
    const edge = name.length <= 8 ? { x, side: "" } : isInput ? { x: 2, side: ".start" } : { x: width - 2, side: ".end" };
    return svg(`text.node-name.on-lines${edge.side}`, { x: edge.x, y: y - radii[depth] - 6 }, name);
  }
  const nodes = columns.map((values, depth) => range(counts[depth]).map((unit) => {
    const [[cx, cy], value] = [spot(depth, unit), values[unit]];
    return [
      svg(value < 0 ? "circle.node.negative" : "circle.node.positive",
        { cx, cy, r: radii[depth], style: { "--strength": Math.abs(value) / Math.max(1, largest(values)) || 0 } },
        svg("title", number(value, 4))),
      radii[depth] > 15 && svg("text.inside", { x: cx, y: cy + 4 }, number(Math.abs(value) < 100 ? Number(value.toFixed(2)) : value, 3)),
      (depth === 0 || depth === stages.length) && nameOf(depth, unit),
    ];
  }));
  return svg("svg", { width, height, role: "img", "aria-label": "The network, with each unit's value" }, edges, nodes);
}
