// Arithmetic on lists, and numbers as text. What is not a number is written as a dash.

/** @type {(count: number) => number[]} */
export const range = (count) => Array.from({ length: count }, (_, i) => i);

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** @type {(values: Numbers) => number} */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @type {(values: Numbers) => number} */
export const argmax = (values) => values.reduce((best, value, i) => (value > values[best] ? i : best), 0);

/**
 * The lowest and the highest finite value.
 * @type {(values: Iterable<number>) => [number, number]}
 */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low <= high ? [low, high] : [0, 1];
}

/** @type {(values: Iterable<number>) => number} */
export const largest = (values) => Math.max(...extent(values).map(Math.abs)) || 1;

/**
 * Positions in `values`, the highest first.
 * @type {(values: Numbers) => number[]}
 */
export const ranked = (values) => range(values.length).sort((a, b) => values[b] - values[a]);

/**
 * The positions of the `most` values that are furthest from zero, or all in their order.
 * @type {(values: Numbers, most: number) => number[]}
 */
export const foremost = (values, most) =>
  values.length <= most ? range(values.length) : ranked(Array.from(values, Math.abs)).slice(0, most);

/** @type {Intl.NumberFormat[]} */
const numberFormats = [];

/**
 * At least `digits` significant digits. Those before the decimal point are never rounded away.
 * @type {(value: number, digits?: number) => string}
 */
export function number(value, digits = 3) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e13)) return Number(value.toPrecision(digits)).toExponential().replaceAll("-", "−");
  const kept = clamp(Math.floor(Math.log10(size)) + 1, digits, 17);
  numberFormats[kept - 1] ??= new Intl.NumberFormat("en", { maximumSignificantDigits: kept, useGrouping: "min2" });
  return numberFormats[kept - 1].format(value || 0).replace("-", "−");
}

/**
 * The shortest decimal that stands for a stored value: 0.1 for float32's 0.10000000149.
 * @type {(value: number) => number}
 */
export function shortest(value) {
  if (Math.fround(value) !== value || Number.isInteger(value)) return value;
  return range(9).map((n) => Number(value.toPrecision(n + 1))).find((short) => Math.fround(short) === value) ?? value;
}

/**
 * A value from the data, as its file had it.
 * @type {(value: number) => string}
 */
export const exact = (value) => number(shortest(value), 15);

/**
 * How many significant digits tell `value` from one that is `step` away.
 * @type {(value: number, step: number) => number}
 */
export const digitsFor = (value, step) => clamp(Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(step)) + 1, 1, 15) || 1;

/** @type {(share: number, decimals?: number) => string} */
export const percent = (share, decimals = 1) =>
  Number.isFinite(share) ? `${(100 * share).toFixed(decimals)}%`.replace("-", "−") : "–";

/** @type {(value: number) => string} */
export const amount = (value) =>
  Number.isFinite(value)
    ? value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 })
    : "–";

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(low: number, high: number, write: (value: number) => string) => string} */
export const between = (low, high, write) => (Number.isFinite(low) ? `${write(low)} to ${write(high)}` : "–");

/**
 * Whole numbers with their runs shortened, as in "0–3, 7".
 * @type {(numbers: Iterable<number>) => string}
 */
export function runs(numbers) {
  const found = [];
  for (const value of numbers) {
    if (found.at(-1)?.[1] === value - 1) found[found.length - 1][1] = value;
    else found.push([value, value]);
  }
  return found.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}
