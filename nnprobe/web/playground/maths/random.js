// Random numbers that a seed repeats in every browser.

/** @typedef {() => number} Random  Gives the next number, from 0 up to 1. */

/** Spreads each bit of a 32-bit number over all of them. @param {number} bits */
function scramble(bits) {
  for (const factor of [0x85ebca6b, 0xc2b2ae35]) bits = Math.imul(bits ^ (bits >>> 15), factor);
  return (bits ^ (bits >>> 16)) >>> 0;
}

/**
 * @param {number} seed
 * @param {number} stream  One seed's streams are independent of each other.
 * @returns {Random}
 */
export function randomNumbers(seed, stream) {
  let counter = scramble(scramble(seed + 1) + stream);
  return () => {
    counter = (counter + 0x9e3779b9) | 0;
    return scramble(counter) / 2 ** 32;
  };
}

/** @param {Random} random */
export const normal = (random) => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());

/**
 * Shuffles in place.
 * @template T
 * @param {T[]} items
 * @param {Random} random
 */
export function shuffle(items, random) {
  for (let last = items.length - 1; last > 0; last--) {
    const other = Math.floor(random() * (last + 1));
    const item = items[last];
    items[last] = items[other];
    items[other] = item;
  }
  return items;
}
