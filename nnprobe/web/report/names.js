// The names of inputs, outputs and examples.

import { amount, exact, range } from "../shared/numbers.js";
import { pickerFor } from "./controls.js";
import { index, option } from "./state.js";

/** The names of the output units. A single unit speaks for the second class. */
export const outputNames = (count) => index.classes?.slice(-count) ?? index.targets;
export const featureName = (at) => index.features?.[at] ?? `${index.isTokens ? "token " : "x"}${at + 1}`;

/** The names of a network's inputs and outputs. */
export const namesIn = (net) => ({ inputs: range(net.offset.length).map(featureName), outputs: outputNames(net.layers.at(-1).bias.shape[1]) });

export const MOST_INPUTS_LISTED = 40;

/** A table's row as `[column, value]` pairs. The inputs of a category column become its one word. */
export function inputFacts(input) {
  const columns = index.columns ?? range(input.length).map((at) => ({ name: featureName(at), first: at }));
  const listed = columns.slice(0, MOST_INPUTS_LISTED).map(({ name, first, categories }) =>
    [name, categories ? categories.find((_, at) => input[first + at] === 1) ?? "none of the known values" : exact(input[first])]);
  return [...listed, columns.length > listed.length && ["…", `${amount(columns.length - listed.length)} more`]];
}

export const TARGETS_WITH_ERRORS = 16;

/** The position of the target that the views show, and the list from which to choose it. */
export function targetChoice() {
  const names = index.targets.slice(0, TARGETS_WITH_ERRORS);
  const target = option("target", range(names.length));
  return { target, targetPicker: names.length > 1 && pickerFor("target", "Target", names.map((name, at) => [at, name]), target) };
}

/** The sentence that gives the selection's values on all axes but the `free` ones. */
export function heldAxes({ places: [here] }, free) {
  const held = index.axes.flatMap(({ name, values }, axis) => (free.includes(axis) ? [] : `${name} ${values[here[axis]]}`));
  return held.length > 0 && `All are at ${held.join(", ")}, as the selection is. `;
}
