// Inputs and templates as pictures.

/** A canvas whose pixel number `i` has the colour `colourAt(i)`. */
function raster(height, width, colourAt) {
  const canvas = h("canvas.picture", { width, height });
  const pixels = new ImageData(width, height);
  pixels.data.fill(255);
  for (let i = 0; i < width * height; i++) pixels.data.set(colourAt(i), 4 * i);
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(pixels, 0, 0);
  return canvas;
}

/** Three channels are a colour, and any other number of them is averaged. */
function imageOf(values, [height, width, channels], level, single = (value) => Array(3).fill(level(value))) {
  return raster(height, width, (i) => {
    const pixel = values.slice(i * channels, (i + 1) * channels);
    return channels === 3 ? Array.from(pixel, level) : single(sum(pixel) / channels);
  });
}

const TOKENS_SHOWN = 8;

function inputPicture(values, { low, high }) {
  if (index.image) return imageOf(values, index.image, (value) => (255 * (value - low)) / (high - low || 1));
  if (index.isTokens) return h("span.picture.of-tokens", values.slice(0, TOKENS_SHOWN).join(" "), values.length > TOKENS_SHOWN && " …");
  const shares = Array.from(values, (value, i) => 0.06 + (0.94 * (value - low[i])) / (high[i] - low[i] || 1));
  return h("span.picture.of-bars", smallBars(shares, 1, { signed: false }));
}

/** Where a template's scale ends. A few outliers saturate, so as not to wash out the rest. */
function templateLimit(values) {
  const sizes = Float32Array.from(values, Math.abs).sort();
  return sizes[Math.floor(0.995 * sizes.length)] || largest(values);
}

const TILE_FEATURES = 8;

/** Weights over an image, or as bars over at most `most` named features. */
function templatePicture(values, image, { limit = templateLimit(values), most = TILE_FEATURES } = {}) {
  if (!image) {
    const rows = foremost(values, most).map((at) => ({ label: featureName(at), value: values[at] }));
    return barList(rows, { limit, signed: true });
  }
  const ramp = signedRamp();
  const step = (value) => Math.round(127 + 127 * clamp(value / limit, -1, 1)) || 0;
  return imageOf(values, image, step, (value) => ramp[step(value)]);
}

const showsRawWeights = (spread) => !spread || state.weights === "raw";

/** Templates as they are drawn: each weight times its input's standard deviation, unless raw ones are asked for. */
function asDrawn(templates, spread) {
  if (!templates || showsRawWeights(spread)) return templates;
  return Object.assign(templates.map((weight, i) => weight * spread[i % spread.length]), { shape: templates.shape });
}

const weightsSwitch = (spread) =>
  spread && segments("weights", ["spread", "raw"], showsRawWeights(spread) ? "raw" : "spread", (kind) => (kind === "raw" ? "raw weights" : "× input spread"));

const signKey = (image) =>
  image?.[2] === 3 ? "Grey is zero. " : [h("span.keyed", h("i.key.positive"), "positive,"), " ", h("span.keyed", h("i.key.negative"), "negative."), " "];

/** The sentences that say what pictures of weights show. */
const weightsKey = (spread, templates, image) => [
  showsRawWeights(spread) ? "Raw weights over the input: " : "Each weight × its input's standard deviation over the training rows: ",
  signKey(image),
  !image && templates.shape.at(-1) > TILE_FEATURES && `A tile has the ${TILE_FEATURES} largest of ${amount(templates.shape.at(-1))}. `,
];
