// What carries a sweep on in Python: the file for `nnp.load_playground`, and the code that trains the same sweep.

import { SEEDS } from "./maths/seeds.js";
import { methodOf } from "./settings.js";

/** @import { Problem } from "./data/problem.js" */
/** @import { Model } from "./maths/model.js" */
/** @import { Settings } from "./settings.js" */

export const EXPORT_NAME = "playground.json";

/** Flat weights under Flax's names. A diverged network's are NaN, which JSON writes as null. @param {Model} model @param {{weights: Float64Array, hasDiverged: boolean}} member */
function paramsOf({ layers, design }, { weights, hasDiverged }) {
  const part = (/** @type {number} */ from, /** @type {number} */ to) => Array.from(weights.subarray(from, to), (value) => (hasDiverged ? NaN : Number(value.toPrecision(8))));
  return Object.fromEntries(layers.map(({ kernel, bias, end }, depth) =>
    [design.filters ? ["Conv_0", "Dense_0"][depth] : `Dense_${depth}`, { kernel: part(kernel, bias), bias: part(bias, end) }]));
}

/** nnprobe/teaching/loading.py reads it. @param {Problem} problem @param {Model} model @param {{weights: Float64Array, hasDiverged: boolean}[]} members */
export function exportText({ examples, features, classes, target, scaling, targets }, model, members) {
  const [train, test] = [false, true].map((isTest) => examples.filter((example) => example.isTest === isTest))
    .map((chosen) => ({ x: chosen.map(({ input }) => input), y: chosen.map(({ label }) => label) }));
  return JSON.stringify({
    format: "nnprobe-playground",
    version: 1,
    data: features.length ? { train, test, features, classes, target } : "mnist-5k",
    scaling,
    target_scaling: targets,
    model: model.design,
    params: members.map((member) => paramsOf(model, member)),
  });
}

/** @param {Settings} settings @param {Model} model @param {number} epochs */
export function pythonCode(settings, { design }, epochs) {
  const { hidden, filters, activation, init, outputs, output } = design;
  const { optimizer, loss, rate, batch, l2 } = methodOf(settings);
  const shape = filters ? `CNN(${filters}, depth=1` : `MLP(hidden=(${hidden.join(", ")}${hidden.length === 1 ? "," : ""})`;
  const plain = `optax.${optimizer}(${rate})`;
  return `import nnprobe as nnp\nimport optax

exported, data = nnp.load_playground("${EXPORT_NAME}")
sweep = nnp.train(
    data,
    nnp.${shape}, activation="${activation}", init="${init}", outputs=${outputs}),
    ${l2 ? `optax.chain(optax.add_decayed_weights(${l2}), ${plain})` : plain},
    seeds=${SEEDS},
    epochs=${epochs},
    batch_size=${batch || '"full"'},
    loss="${loss}",
    output="${output}",
    scaling=exported.network(seed=0).scaling,
    validation=0,
)
print(sweep)`;
}
