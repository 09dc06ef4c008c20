// Inputs and templates as pictures.

import { barList } from "./bars.js";
import { signedRamp } from "./colours.js";
import { h } from "./elements.js";
import { clamp, foremost, largest, sum } from "./numbers.js";

/** @param {HTMLCanvasElement} canvas */
export const contextOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { willReadFrequently: true }));

/**
 * A canvas whose pixel number `i` has the colour `colourAt(i)`. Painting an old `canvas` again is quicker than making one.
 * @type {(height: number, width: number, colourAt: (i: number) => Colour, canvas?: HTMLCanvasElement) => HTMLCanvasElement}
 */
export function raster(height, width, colourAt, canvas = h("canvas.picture", { width, height })) {
  const pixels = new ImageData(width, height);
  pixels.data.fill(255);
  for (let i = 0, { data } = pixels; i < width * height; i++) {
    const colour = colourAt(i);
    for (let channel = 0; channel < colour.length; channel++) data[4 * i + channel] = colour[channel];
  }
  contextOf(canvas).putImageData(pixels, 0, 0);
  return canvas;
}

/**
 * Three channels are a colour, and any other number of them is averaged.
 * @type {(values: Numbers, image: number[], level: (value: number) => number, single?: (value: number) => Colour) => HTMLCanvasElement}
 */
export function imageOf(values, [height, width, channels], level, single = (/** @type {number} */ value) => Array(3).fill(level(value))) {
  return raster(height, width, (i) => {
    const pixel = values.slice(i * channels, (i + 1) * channels);
    return channels === 3 ? Array.from(pixel, level) : single(sum(pixel) / channels);
  });
}

/**
 * Where a template's scale ends. A few outliers saturate, so as not to wash out the rest.
 * @type {(values: Numbers) => number}
 */
export function templateLimit(values) {
  const sizes = Float32Array.from(values, Math.abs).sort();
  return sizes[Math.floor(0.995 * sizes.length)] || largest(values);
}

export const TILE_FEATURES = 8;
const numberedInput = (/** @type {number} */ at) => `x${at + 1}`;

/**
 * Weights over an image, or as bars over at most `most` named features.
 * @type {(values: Numbers, image: number[] | null, options?: { limit?: number, most?: number, name?: (at: number) => string }) => HTMLElement}
 */
export function templatePicture(values, image, { limit = templateLimit(values), most = TILE_FEATURES, name = numberedInput } = {}) {
  if (!image) {
    const rows = foremost(values, most).map((at) => ({ label: name(at), value: values[at] }));
    return barList(rows, { limit, signed: true });
  }
  const ramp = signedRamp();
  const step = (/** @type {number} */ value) => Math.round(127 + 127 * clamp(value / limit, -1, 1)) || 0;
  return imageOf(values, image, step, (value) => ramp[step(value)]);
}

/** @type {(image?: number[] | null) => Child} */
export const signKey = (image) =>
  image?.[2] === 3 ? "Grey is zero. " : [h("span.keyed", h("i.key.positive"), "positive,"), " ", h("span.keyed", h("i.key.negative"), "negative."), " "];
