// A unit's effects on the outputs.

import { row } from "../shared/blocks.js";
import { h } from "../shared/elements.js";
import { argmax } from "../shared/numbers.js";
import { outputNames } from "./names.js";
import { index } from "./state.js";

/** One unit's effects on the outputs. Of very many outputs, the page has the most affected. */
export function effectsOf({ values, outputs, spreads }, unit) {
  const names = outputNames(outputs ? Infinity : values.shape[1]);
  return {
    values: row(values, unit),
    names: outputs ? Array.from(row(outputs, unit), (at) => names[at]) : names,
    spreads: spreads ? row(spreads, unit) : [],
  };
}

/** A tile's last line: a name, and the class that the unit speaks for most. */
export function unitCaption(name, effects) {
  const votes = index.classes && effects?.values.length > 1 && effects.values.some(Boolean) && effects.values.every(Number.isFinite);
  return h("span.caption.line", h("span", name), votes && h("b", `→ ${effects.names[argmax(effects.values)]}`));
}

export const effectsKey = () =>
  index.classes ? "The bars are how much a unit raises or lowers each output. "
    : `The bars are the change in ${index.targets.length > 1 ? "each target" : index.targets[0]}, in its own units, when a unit's activation rises by 1. `;
