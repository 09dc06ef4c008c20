// A CSV file as columns, and chosen columns as a problem.

import { amount, extent, plural, range, sum } from "../../shared/numbers.js";
import { randomNumbers, shuffle } from "../maths/random.js";
import { placeOf, problemOf } from "./problem.js";

/** @typedef {{name: string, cells: string[], numbers: number[] | null, values: string[]}} Column  `values` are its distinct cells. */
/** @typedef {{inputs: number[], label: number, isRegression: boolean}} Choice  Positions of columns. */
/** @typedef {{name: string, columns: Column[], choice: Choice}} Table */

export const MOST_INPUTS = 8;
export const MOST_BYTES = 2e6;
const MOST_CLASSES = 10;
const FEWEST_ROWS = 4;
const MISSING = /^(|na|n\/a|#n\/a|nan|null|\?)$/i;

/** A fault in the learner's file. Its message is for them. */
export class TableError extends Error {}

/** The rows that are not empty. @param {string} text @param {string} separator */
function rowsOf(text, separator) {
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(new RegExp(`(?: *"([^"]*(?:""[^"]*)*)" *|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "g"))) {
    rows[rows.length - 1].push((quoted?.replaceAll('""', '"') ?? bare).trim());
    if (end !== separator) rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}

/** The rows from the header on, if the separator cuts nearly all lines alike. @param {string} text @param {string} separator */
function gridOf(text, separator) {
  const rows = rowsOf(text, separator);
  const width = rows.map((row) => row.length).sort((a, b) => a - b)[rows.length >> 1];
  // A title above the header has another width, or only one cell with text.
  const first = rows.findIndex((row) => row.length === width && row.filter(Boolean).length >= Math.min(2, width - 1) && row.slice(1).some(Boolean));
  return width > 1 && first >= 0 && first <= rows.length / 2 ? rows.slice(first) : null;
}

/** The cells' numbers, with NaN for a gap. Null if any is a word, or if the column could be read in two ways. @param {string[]} cells */
function numbersOf(cells) {
  const given = cells.filter((cell) => !MISSING.test(cell));
  const isWrittenWith = (/** @type {string} */ mark) => {
    const pattern = new RegExp(`^[-+−]?(\\d+([${mark}]\\d*)?|[${mark}]\\d+)(e[-+]?\\d+)?$`, "i");
    return given.every((cell) => pattern.test(cell));
  };
  const mayBeThousands = given.every((cell) => /^[-+−]?(\d{1,3}|[1-9]\d{0,2},\d{3})$/.test(cell));
  if (!given.length || !(isWrittenWith(".") || (isWrittenWith(",") && !mayBeThousands))) return null;
  return cells.map((cell) => (MISSING.test(cell) ? NaN : Number(cell.replace(",", ".").replace("−", "-"))));
}

/** What makes two cells the same class. @param {Pick<Column, "cells" | "numbers">} column @param {number} row */
const keyOf = ({ cells, numbers }, row) => (MISSING.test(cells[row]) ? null : (numbers?.[row] ?? cells[row].toLowerCase()));

/** @param {string} name @param {string[]} cells @returns {Column} */
function columnOf(name, cells) {
  const numbers = numbersOf(cells);
  const firsts = new Map(cells.map((cell, row) => /** @type {const} */ ([keyOf({ cells, numbers }, row), cell])).reverse());
  firsts.delete(null);
  const values = [...firsts].sort(([a], [b]) => (/** @type {any} */ (a) < /** @type {any} */ (b) ? -1 : 1)).map(([, cell]) => cell);
  return { name, cells, numbers, values };
}

/** @param {Column} column */
export const canBeClasses = ({ values }) => values.length >= 2 && values.length <= MOST_CLASSES;

/** @param {Column} column */
export const canBeLabel = (column) => canBeClasses(column) || (column.numbers !== null && column.values.length > 1);

/** Whether a column only numbers the rows. In a sorted file it would give the label away. @param {Column} column */
const isCounter = ({ numbers }) => numbers?.every((value, row) => value === numbers[0] + row);

/** The choice for a label: the other inputs stay, or else the first columns of numbers are taken. @param {Column[]} columns @param {number} label @param {number[]} kept @returns {Choice} */
export function choiceFor(columns, label, kept = []) {
  const usable = range(columns.length).filter((at) => at !== label && columns[at].numbers);
  const candidates = [kept.filter((at) => at !== label), usable.filter((at) => !isCounter(columns[at])).slice(0, 2), usable.slice(0, 1)];
  const inputs = candidates.find((each) => each.length);
  if (!inputs) throw new TableError("It needs a column of numbers for an input, beside the label. Numbers look like 1234.5 or 1234,5.");
  return { inputs, label, isRegression: !canBeClasses(columns[label]) || Boolean(columns[label].numbers?.some((value) => value % 1)) };
}

/** @param {string} name @param {string} text @returns {Table} */
export function readTable(name, text) {
  const rows = ["\t", ";", ",", "|"].map((separator) => gridOf(text, separator)).find(Boolean);
  if (!rows || text.includes("\0")) throw new TableError("It is not a table with two columns or more. Save it as CSV.");
  const ragged = rows.findIndex((row) => row.length !== rows[0].length);
  if (ragged > 0) throw new TableError(`The row that starts with “${rows[ragged][0].slice(0, 30)}” has ${plural(rows[ragged].length, "cell")}, and the first has ${rows[0].length}.`);

  const bodies = rows[0].map((_, at) => rows.slice(1).map((row) => row[at]));
  const hasHeader = bodies.some((cells, at) => rows[0][at] && numbersOf(cells) && !numbersOf([rows[0][at], ...cells]));
  const columns = bodies.map((cells, at) => columnOf((hasHeader && rows[0][at]) || `column ${at + 1}`, hasHeader ? cells : [rows[0][at], ...cells]));
  const labels = range(columns.length).filter((at) => canBeLabel(columns[at]));
  const label = labels.findLast((at) => columns.some(({ numbers }, other) => numbers && other !== at)) ?? labels[0];
  if (label === undefined) throw new TableError(`It needs a column for the label: numbers, or 2 to ${MOST_CLASSES} classes.`);
  return { name, columns, choice: choiceFor(columns, label) };
}

/** Means and standard deviations, short enough to be written out in full. @param {number[][]} rows @returns {import("./problem.js").Scaling} */
function standardScaling(rows) {
  const pairs = rows[0].map((_, at) => {
    const mean = sum(rows.map((row) => row[at])) / rows.length;
    const scale = Number(Math.sqrt(sum(rows.map((row) => (row[at] - mean) ** 2)) / rows.length).toPrecision(3));
    if (rows.every((row) => row[at] === rows[0][at])) return [rows[0][at], 1];
    const unit = 10 ** (Math.floor(Math.log10(scale)) - 2);
    return [Number((Math.round(mean / unit) * unit).toPrecision(15)), scale];
  });
  return { offset: pairs.map(([offset]) => offset), scale: pairs.map(([, scale]) => scale) };
}

/**
 * Rows with a gap are left out. A fifth is held out, with equal inputs on one side, and the rest sets the scaling.
 * @param {Table} table @param {number} draw  Chooses the fifth.
 */
export function tableProblem({ columns, choice }, draw) {
  const [inputs, label] = [choice.inputs.map((at) => columns[at]), columns[choice.label]];
  const keys = choice.isRegression ? [] : label.values.map((value) => keyOf(label, label.cells.indexOf(value)));
  const complete = range(label.cells.length)
    .filter((row) => keyOf(label, row) !== null)
    .map((row) => ({ input: inputs.map(({ numbers }) => numbers?.[row] ?? NaN), label: choice.isRegression ? Number(keyOf(label, row)) : keys.indexOf(keyOf(label, row)) }))
    .filter((row) => [...row.input, row.label].every((value) => Math.abs(value) < 1e30));
  if (complete.length < FEWEST_ROWS) throw new TableError(`It needs ${FEWEST_ROWS} rows with a value in each chosen column, and has ${amount(complete.length)}.`);

  const random = randomNumbers(draw, 5);
  const distinct = shuffle([...new Set(complete.map(({ input }) => input.join()))], random);
  const heldOut = new Set(distinct.slice(0, Math.floor(distinct.length / 5)));
  const examples = shuffle(complete, random).map((row) => ({ ...row, isTest: heldOut.has(row.input.join()) }));
  const training = examples.filter(({ isTest }) => !isTest);
  const description = {
    features: inputs.map(({ name }) => name),
    classes: choice.isRegression ? null : label.values,
    target: label.name,
    scaling: standardScaling(training.map(({ input }) => input)),
    targets: choice.isRegression ? standardScaling(training.map((row) => [row.label])) : null,
  };
  const places = examples.map((example) => placeOf(example, description));
  const limits = [0, 1].map((axis) => extent(places.map((place) => place[axis]))).map(([low, high]) => [low - 0.08 * (high - low || 9), high + 0.08 * (high - low || 9)]);
  return problemOf(examples, { ...description, limits });
}
