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

const lacks = (place, axis) => index.axes[axis].values[place[axis]] === "–";

/** The selection's place. On an axis that it lacks, as a linear model does width, that of the best configuration which has it. */
function heldPlace(config) {
  const places = [config, ...index.ranking.map((at) => index.configurations[at])].map((each) => each.places[0]);
  return index.axes.map((_, axis) => (places.find((place) => !lacks(place, axis)) ?? places[0])[axis]);
}

/** The test of whether a place is at the selection's values on those of its axes that are not `free`. */
export function agreesWith(config, free) {
  const here = heldPlace(config);
  return (place) => place.every((value, axis) => free.includes(axis) || lacks(place, axis) || value === here[axis]);
}

/** The sentence that gives those values. */
export function heldAxes(config, free) {
  const here = heldPlace(config);
  const held = range(here.length).filter((axis) => !free.includes(axis));
  const reason = held.some((axis) => index.axes[axis].values[0] === "–") ? "where that applies" : "as the selection is";
  return held.length > 0 && `All are at ${held.map((axis) => `${index.axes[axis].name} ${index.axes[axis].values[here[axis]]}`).join(", ")}, ${reason}. `;
}

export const splitName = (name) => (name === "train" ? "training" : name);
