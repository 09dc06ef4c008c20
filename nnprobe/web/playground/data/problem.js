// Examples as the networks and the pictures take them.

import { range } from "../../shared/numbers.js";

/** @typedef {{input: number[], label: number, isTest: boolean}} Example  In the data's own units. */
/** @typedef {{offset: number[], scale: number[]}} Scaling */
/**
 * @typedef {object} Description
 * @property {string[]} features
 * @property {string[] | null} classes  Null in regression.
 * @property {string} target  The label's name.
 * @property {Scaling} scaling
 * @property {Scaling | null} targets  A regression's scaling of its label.
 * @property {number[][]} limits  The ends of the plane, across and up, in scaled units.
 */
/** @typedef {Description & import("../maths/seeds.js").Splits & {examples: Example[]}} Problem */

/** @param {number} count @returns {Scaling} */
export const unscaled = (count) => ({ offset: Array(count).fill(0), scale: Array(count).fill(1) });

/** @param {number[]} values @param {Scaling | null} scaling */
export const scaled = (values, scaling) => (scaling ? values.map((value, at) => (value - scaling.offset[at]) / scaling.scale[at]) : values);

/** Where an example lies on the plane. With one input, its label is the height. @param {Example} example @param {Omit<Description, "limits">} description */
export function placeOf({ input, label }, { scaling, targets, classes }) {
  const [across, up] = scaled(input, scaling);
  return [across, up ?? (classes ? label : scaled([label], targets)[0])];
}

/** @param {Example[]} examples @param {Description} description @returns {Problem} */
export function problemOf(examples, description) {
  const [train, test] = [false, true].map((isTest) => {
    const chosen = examples.filter((example) => example.isTest === isTest);
    return {
      x: Float32Array.from(chosen.flatMap(({ input }) => scaled(input, description.scaling))),
      y: Float32Array.from(chosen, ({ label }) => scaled([label], description.targets)[0]),
    };
  });
  return { ...description, examples, train, test, scoredRows: train.y.length };
}

const DIGITS_SCORED = 300;

/** The embedded MNIST. Its pixels are divided by 255. @returns {Problem} */
export function digitsProblem(block) {
  const [train, test] = [block.train, block.test].map(({ x, y }) => ({ x: new Float32Array(x).map((pixel) => pixel / 255), y: new Float32Array(y) }));
  const scaling = { offset: [0], scale: [255] };
  return { features: [], classes: range(10).map(String), target: "digit", scaling, targets: null, limits: [], examples: [], train, test, scoredRows: DIGITS_SCORED };
}
