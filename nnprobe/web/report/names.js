// The names of inputs, outputs and examples.

import { range } from "../shared/numbers.js";
import { pickerFor } from "./controls.js";
import { index, option } from "./state.js";

/** The names of the output units. A single unit speaks for the second class. */
export const outputNames = (count) => index.classes?.slice(-count) ?? index.targets;
export const featureName = (at) => index.features?.[at] ?? `${index.isTokens ? "token " : "x"}${at + 1}`;

/** The names of a network's inputs and outputs. */
export const namesIn = (net) => ({ inputs: range(net.offset.length).map(featureName), outputs: outputNames(net.layers.at(-1).bias.shape[1]) });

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

export const splitName = (name) => (name === "train" ? "training" : name);
