// Inputs and weights as pictures.

import { smallBars } from "../shared/bars.js";
import { h } from "../shared/elements.js";
import { amount } from "../shared/numbers.js";
import { imageOf, signKey, TILE_FEATURES } from "../shared/pictures.js";
import { segmentsFor } from "./controls.js";
import { index, state } from "./state.js";

const TOKENS_SHOWN = 8;

export function inputPicture(values, { low, high }) {
  if (index.image) return imageOf(values, index.image, (value) => (255 * (value - low)) / (high - low || 1));
  if (index.isTokens) return h("span.picture.of-tokens", values.slice(0, TOKENS_SHOWN).join(" "), values.length > TOKENS_SHOWN && " …");
  const shares = Array.from(values, (value, i) => 0.06 + (0.94 * (value - low[i])) / (high[i] - low[i] || 1));
  return h("span.picture.of-bars", smallBars(shares, 1, { signed: false }));
}

export const showsRawWeights = (spread) => !spread || state.weights === "raw";

/** Templates as they are drawn: each weight times its input's standard deviation, unless raw ones are asked for. */
export function asDrawn(templates, spread) {
  if (!templates || showsRawWeights(spread)) return templates;
  return Object.assign(templates.map((weight, i) => weight * spread[i % spread.length]), { shape: templates.shape });
}

export const weightsSwitch = (spread) =>
  spread && segmentsFor("weights", ["spread", "raw"], showsRawWeights(spread) ? "raw" : "spread", (kind) => (kind === "raw" ? "raw weights" : "× input spread"));

/** The sentences that say what pictures of weights show. */
export const weightsKey = (spread, templates, image) => [
  showsRawWeights(spread) ? "Raw weights over the input: " : "Each weight × its input's standard deviation over the training rows: ",
  signKey(image),
  !image && templates.shape.at(-1) > TILE_FEATURES && `A tile has the ${TILE_FEATURES} largest of ${amount(templates.shape.at(-1))}. `,
];
