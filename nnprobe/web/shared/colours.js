// Colours for signed values, for ordered values and for categories, as red, green and blue.

import { h } from "./elements.js";
import { clamp, range } from "./numbers.js";

/** @type {(name: string) => Colour} */
export function themeColour(name) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

/** @type {(from: Colour, to: Colour, share: number) => Colour} */
export const mix = (from, to, share) => from.map((value, i) => value + (to[i] - value) * share);

/** @type {(colour: Colour) => string} */
export const css = (colour) => `rgb(${colour.map(Math.round).join(" ")})`;

/** @type {Record<string, Colour[]>} */
const signedRamps = {};

/** The colours of the values from -1 to 1, in 255 steps. */
export function signedRamp() {
  const { theme = "light" } = document.documentElement.dataset;
  if (!signedRamps[theme]) {
    const stops = ["negative-far", "negative", "zero", "positive", "positive-far"].map(themeColour);
    signedRamps[theme] = range(255).map((step) => {
      const size = Math.abs(step - 127) / 127;
      const [near, far] = step < 127 ? [stops[1], stops[0]] : [stops[3], stops[4]];
      return size < 0.7 ? mix(stops[2], near, size / 0.7) : mix(near, far, (size - 0.7) / 0.3);
    });
  }
  return signedRamps[theme];
}

const VIRIDIS = [[68, 1, 84], [65, 68, 135], [42, 120, 142], [34, 168, 132], [122, 209, 81], [253, 231, 37]];

/**
 * The colour of a share from 0 to 1.
 * @type {(share: number) => Colour}
 */
export function orderedColour(share) {
  const place = (clamp(share, 0, 1) || 0) * (VIRIDIS.length - 1);
  const below = Math.min(Math.floor(place), VIRIDIS.length - 2);
  return mix(VIRIDIS[below], VIRIDIS[below + 1], place - below);
}

/**
 * The scale of `orderedColour`, with `marks` as `[share, text]`.
 * @type {(title: string, marks: [number, string][]) => HTMLElement}
 */
export const colourScale = (title, marks) =>
  h("div.colour-scale",
    h("i", { style: { background: `linear-gradient(to right, ${VIRIDIS.map(css).join()})` } }),
    h("div.marks.left", marks.map(([share, text]) => h("span", { style: { left: `${100 * share}%` } }, text))),
    h("span.axis-name", title));

export const PALETTE_SIZE = 10;

/**
 * `count` colours, no two alike. Beyond the palette they go round the hues, in three lightnesses.
 * @type {(count: number) => Colour[]}
 */
export function categoryColours(count) {
  if (count <= PALETTE_SIZE) return range(count).map((at) => themeColour(`series-${at}`));
  return range(count).map((at) => {
    const light = [0.44, 0.62, 0.3][at % 3] + (document.documentElement.dataset.theme === "dark" ? 0.08 : 0);
    return [0, 8, 4].map((shift) => {
      const turn = (shift + 7 + (12 * at) / count) % 12;
      return 255 * (light - 0.64 * Math.min(light, 1 - light) * clamp(Math.min(turn - 3, 9 - turn), -1, 1));
    });
  });
}
