// A table's columns: their values in one row, and a form for a row of the reader's own.

import { h } from "../shared/elements.js";
import { amount, exact, range, shortest } from "../shared/numbers.js";
import { featureName } from "./names.js";
import { index, selection } from "./state.js";

export const MOST_COLUMNS = 40;
const DAY = 86_400_000; // A date's input is in days since 1970.

const valueText = ({ isDate }, value) => (isDate ? new Date(Math.round(value * DAY)).toISOString().slice(0, 16).replace("T00:00", "").replace("T", " ") : exact(value));

/** One column of a row, as text. The inputs of a category column become its one word. */
export const cellText = (column, input) =>
  column.categories ? column.categories.find((_, at) => input[column.first + at] === 1) ?? "none of the known values" : valueText(column, input[column.first]);

/** A row with the fills and categories of the chosen configuration. `filled` marks the columns that were empty. */
export function refilled(input, filled) {
  const { fills } = selection().config;
  if (!fills) return input;
  const values = Float64Array.from(input);
  for (const [at, { first, categories }] of index.columns.entries()) {
    if (filled?.[at]) values.set(fills.emptyRow.slice(first, first + (categories?.length ?? 1)), first);
  }
  for (const at of fills.untrained) values[at] = 0;
  return values;
}

/** A row as `[column, value]` pairs. `filled` marks the columns that were empty. */
export function inputFacts(input, filled) {
  const columns = index.columns ?? range(input.length).map((at) => ({ name: featureName(at), first: at }));
  const listed = columns.slice(0, MOST_COLUMNS).map((column, at) =>
    [column.name, filled?.[at] ? h("span.filled", `empty, filled with ${cellText(column, input)}`) : cellText(column, input)]);
  return [...listed, columns.length > listed.length && ["…", `${amount(columns.length - listed.length)} more`]];
}

/** The sentence that says which column each of an example's small bars is. */
export const barsKey = () =>
  index.columns && `An example's bars are, from the left: ${range(Math.min(index.features?.length ?? index.columns.length, MOST_COLUMNS)).map(featureName).join(", ")}. `;

/**
 * A field for each column. `show(input, filled)` puts a row into them, and each valid edit calls `changed(input)`.
 * An empty field is filled as the training rows' gaps were.
 */
export function rowForm(changed) {
  const emptyRow = selection().config.fills?.emptyRow;
  const columns = index.columns.map((column) => ({ ...column, fill: emptyRow?.[column.first] ?? column.fill }));
  const fields = columns.map(({ categories, fill: usual, isDate }, at) => (categories
    ? h("select", { key: `column-${at}` }, [...categories, "(another word)"].map((word) => h("option", word)))
    : h("input", { key: `column-${at}`, type: isDate ? "datetime-local" : "number", step: "any", required: typeof usual === "number" ? null : "", placeholder: typeof usual === "number" ? `empty: ${valueText({ isDate }, usual)}` : null })));
  const read = () => columns.flatMap(({ categories, fill: usual, isDate }, at) =>
    (categories ? categories.map((_, word) => Number(word === fields[at].selectedIndex)) : fields[at].value === "" ? usual : fields[at].valueAsNumber / (isDate ? DAY : 1)));
  const form = h("form.row-form", { oninput: () => form.checkValidity() && changed(Array.from(refilled(read()))), onsubmit: (event) => event.preventDefault() },
    index.columns.map(({ name }, at) => h("label", name, fields[at])));
  function show(input, filled) {
    for (const [at, { first, categories, isDate }] of index.columns.entries()) {
      if (categories) fields[at].selectedIndex = [...input.slice(first, first + categories.length), 1].indexOf(1);
      else if (filled?.[at]) fields[at].value = "";
      else fields[at].valueAsNumber = isDate ? Math.round(input[first] * DAY) : shortest(input[first]);
    }
  }
  return { form, show };
}
