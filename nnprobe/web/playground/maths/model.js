// nnprobe's MLP, and its CNN of depth 1, forwards and backwards for one example at a time.
// A network's weights are one flat array: each layer's kernel in Flax's order, then its bias.

import { ACTIVATIONS } from "../../shared/network.js";
import { normal, randomNumbers } from "./random.js";

/**
 * @typedef {object} Design
 * @property {number} inputs
 * @property {number[]} hidden  The units of each hidden layer.
 * @property {number} filters  If not 0, the inputs are a square image, which is convolved and pooled first.
 * @property {number} outputs
 * @property {string} activation
 * @property {string} output  softmax, sigmoid, step or linear.
 * @property {"uniform" | "lecun"} init
 */

const FILTER_SIDE = 5;
const { sigmoid } = ACTIVATIONS;

/**
 * Each activation's slope at `z`, where its value is `a`. The step borrows the sigmoid's, or it would never learn.
 * @type {Record<string, (z: number, a: number) => number>}
 */
export const SLOPES = {
  tanh: (_, a) => 1 - a * a,
  sigmoid: (_, a) => a * (1 - a),
  relu: (z) => (z > 0 ? 1 : 0),
  step: (z) => sigmoid(z) * sigmoid(-z),
  linear: () => 1,
};

/** Every unit is wired to every input. */
class Dense {
  /**
   * @param {number} fanIn  The weights of one unit.
   * @param {number} units
   * @param {number} start  Where its kernel starts among the weights.
   * @param {number} [size]  How many values it gives.
   */
  constructor(fanIn, units, start, size = units) {
    this.fanIn = fanIn;
    this.units = units;
    this.kernel = start;
    this.bias = start + fanIn * units;
    this.end = this.bias + units;
    this.z = new Float64Array(size);
    this.outputs = new Float64Array(size);
    /** The loss's gradient by `z`. */
    this.errors = new Float64Array(size);
  }

  /** Fills `z`. @param {Float64Array} weights @param {Float64Array} inputs */
  forward(weights, inputs) {
    const { z, units, fanIn, kernel, bias } = this;
    for (let unit = 0; unit < units; unit++) z[unit] = weights[bias + unit];
    for (let i = 0, at = kernel; i < fanIn; i++, at += units) {
      const input = inputs[i];
      if (input !== 0) for (let unit = 0; unit < units; unit++) z[unit] += input * weights[at + unit];
    }
  }

  /** Adds to the weights' gradient, from `errors`. @param {Float64Array} gradient @param {Float64Array} inputs */
  backward(gradient, inputs) {
    const { errors, units, fanIn, kernel, bias } = this;
    for (let unit = 0; unit < units; unit++) gradient[bias + unit] += errors[unit];
    for (let i = 0, at = kernel; i < fanIn; i++, at += units) {
      const input = inputs[i];
      if (input !== 0) for (let unit = 0; unit < units; unit++) gradient[at + unit] += input * errors[unit];
    }
  }

  /**
   * Fills the `errors` of the layer below.
   * @param {Float64Array} weights @param {Dense} below @param {(z: number, a: number) => number} slopeAt
   */
  passBack(weights, below, slopeAt) {
    const { errors, units, fanIn, kernel } = this;
    for (let i = 0, at = kernel; i < fanIn; i++, at += units) {
      const slope = slopeAt(below.z[i], below.outputs[i]);
      let total = 0;
      if (slope !== 0) for (let unit = 0; unit < units; unit++) total += weights[at + unit] * errors[unit];
      below.errors[i] = slope * total;
    }
  }
}

/** A convolution with 2×2 max pooling. Pooling before a rising activation gives the same as pooling after it. */
export class Convolution extends Dense {
  /** @param {number} side  The image's. @param {number} filters */
  constructor(side, filters) {
    const mapSide = side - FILTER_SIDE + 1;
    super(FILTER_SIDE ** 2, filters, 0, (mapSide / 2) ** 2 * filters);
    this.side = side;
    this.mapSide = mapSide;
    /** Each filter's weighted sum at each place, before pooling: (row, column, filter). */
    this.maps = new Float64Array(mapSide ** 2 * filters);
    /** For each pooled value, the first pixel of the patch that gave it. */
    this.winners = new Int32Array(this.z.length);
  }

  /** Most pixels are blank, so each lit one adds to the places that see it. @param {Float64Array} weights @param {Float64Array} image */
  forward(weights, image) {
    const { side, mapSide, units, maps } = this;
    maps.fill(0);
    for (let y = 0; y < side; y++) {
      for (let x = 0; x < side; x++) {
        const pixel = image[y * side + x];
        if (pixel === 0) continue;
        const left = Math.max(0, x - mapSide + 1), right = Math.min(FILTER_SIDE - 1, x);
        for (let down = Math.max(0, y - mapSide + 1); down < FILTER_SIDE && down <= y; down++) {
          for (let across = left; across <= right; across++) {
            const from = (down * FILTER_SIDE + across) * units, to = ((y - down) * mapSide + x - across) * units;
            for (let unit = 0; unit < units; unit++) maps[to + unit] += pixel * weights[from + unit];
          }
        }
      }
    }
    this.pool(weights);
  }

  /** @param {Float64Array} weights */
  pool(weights) {
    const { side, mapSide, units, maps, z, winners, bias } = this;
    for (let y = 0, at = 0; y < mapSide; y += 2) {
      for (let x = 0; x < mapSide; x += 2) {
        for (let unit = 0; unit < units; unit++, at++) {
          const top = (y * mapSide + x) * units + unit, bottom = top + mapSide * units;
          let best = maps[top], shift = 0;
          if (maps[top + units] > best) { best = maps[top + units]; shift = 1; }
          if (maps[bottom] > best) { best = maps[bottom]; shift = side; }
          if (maps[bottom + units] > best) { best = maps[bottom + units]; shift = side + 1; }
          z[at] = best + weights[bias + unit];
          winners[at] = y * side + x + shift;
        }
      }
    }
  }

  /** @param {Float64Array} gradient @param {Float64Array} image */
  backward(gradient, image) {
    const { side, units, errors, winners, bias } = this;
    for (let at = 0; at < errors.length; at++) {
      const error = errors[at];
      if (error === 0) continue;
      let to = at % units;
      gradient[bias + to] += error;
      for (let down = 0, from = winners[at]; down < FILTER_SIDE; down++, from += side) {
        for (let across = 0; across < FILTER_SIDE; across++, to += units) gradient[to] += error * image[from + across];
      }
    }
  }
}

/** A design's layers, which hold the values of the last example. Any number of networks can share one. */
export class Model {
  /** @param {Design} design */
  constructor(design) {
    this.design = design;
    this.inputs = new Float64Array(design.inputs);
    /** @type {Dense[]} */
    this.layers = design.filters ? [new Convolution(Math.sqrt(design.inputs), design.filters)] : [];
    for (const units of [...design.hidden, design.outputs]) {
      const below = this.layers.at(-1);
      this.layers.push(new Dense(below?.z.length ?? design.inputs, units, below?.end ?? 0));
    }
    this.last = this.layers[this.layers.length - 1];
    this.size = this.last.end;
    this.activate = ACTIVATIONS[design.activation];
    this.slope = SLOPES[design.activation];
  }

  /** A seed's first weights, drawn as by nnprobe's `init` of the same name. @param {number} seed */
  initialWeights(seed) {
    const random = randomNumbers(seed, 0);
    const weights = new Float64Array(this.size);
    if (this.design.init === "uniform") return weights.map(() => 2 * random() - 1);
    for (const { kernel, bias, fanIn } of this.layers) {
      for (let at = kernel; at < bias; ) {
        const drawn = normal(random);
        if (Math.abs(drawn) < 2) weights[at++] = drawn / (0.8796 * Math.sqrt(fanIn)); // Cut at 2, its deviation is 0.8796.
      }
    }
    return weights;
  }

  /** The logits for one row of `x`. @param {Float64Array} weights @param {Float32Array} x */
  forward(weights, x, row = 0) {
    const { layers, last, activate } = this;
    let { inputs } = this;
    for (let i = 0, at = row * inputs.length; i < inputs.length; i++) inputs[i] = x[at + i];
    for (let depth = 0; depth < layers.length - 1; depth++) {
      const { z, outputs } = layers[depth];
      layers[depth].forward(weights, inputs);
      for (let i = 0; i < z.length; i++) outputs[i] = activate(z[i]);
      inputs = outputs;
    }
    last.forward(weights, inputs);
    return last.z;
  }

  /** Adds the last example's gradient, once a loss has filled `last.errors`. @param {Float64Array} weights @param {Float64Array} gradient */
  backward(weights, gradient) {
    const { layers } = this;
    for (let depth = layers.length - 1; depth > 0; depth--) {
      layers[depth].backward(gradient, layers[depth - 1].outputs);
      layers[depth].passBack(weights, layers[depth - 1], this.slope);
    }
    layers[0].backward(gradient, this.inputs);
  }
}
