"""The page's training against Flax and Optax, for all that its controls offer."""

import itertools
import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import nnprobe as nnp
from nnprobe.models.activations import ACTIVATIONS, step

pytestmark = pytest.mark.slow

STEPS, BATCH, ROWS = 20, 3, 24
QUICK_TO_COMPILE = {"xla_backend_optimization_level": 0}
NAMES = {
    "activation": ["tanh", "sigmoid", "relu", "step"],
    "output": ["sigmoid", "step", "softmax", "linear"],
    "loss": ["cross_entropy", "squared_error", "absolute_error", "perceptron"],
    "optimizer": ["sgd", "adam"],
}

# Every activation, loss and optimizer that the page lets go together, with L2 in every other.
IN_THE_PAGE = """([shape, classes, x, y, batches]) => {
  const features = shape.data === "digits" ? [] : ["a", "b"];
  const split = { x: Float32Array.from(x), y: Float32Array.from(y) };
  const problem = { classes: classes ? Array(classes).fill("") : null, features, train: split };
  const offered = new Map();
  for (const activation of CHOICES.activation) for (const loss of CHOICES.loss) {
    for (const optimizer of CHOICES.optimizer) {
      const asked = { ...DEFAULTS, ...shape, activation, loss, optimizer };
      const settings = consistent(asked, !classes);
      const pair = [designOf(settings, problem), methodOf(settings)];
      offered.set(JSON.stringify(pair), pair);
    }
  }
  return JSON.stringify([...offered.values()].map(([design, usual], seed) => {
    const method = { ...usual, rate: 0.01, l2: (seed >> 1) % 2 ? 0.03 : 0 };
    const learner = new Learner(new Model(design), seed);
    const first = [...learner.weights];
    for (const rows of batches) learner.update(split, method, rows, 0, rows.length);
    const score = learner.score(split, method.loss).loss;
    return { ...design, ...method, first, last: [...learner.weights], score };
  }));
}"""


def chosen(index, values):
    """One of several values, by an index that `vmap` may carry."""
    return jnp.stack(values)[index]


def mean_loss(logits, y, case):
    one = logits.shape[1] == 1
    targets = y[:, None] if one else jax.nn.one_hot(y.astype(int), logits.shape[1])
    outputs = [jax.nn.sigmoid(logits), step(logits), jax.nn.softmax(logits), logits]
    answers = chosen(case["output"], outputs)
    decided = logits > 0 if one else jax.nn.one_hot(logits.argmax(1), logits.shape[1])
    losses = [
        optax.sigmoid_binary_cross_entropy(logits, targets)[:, 0]
        if one
        else optax.softmax_cross_entropy(logits, targets),
        optax.l2_loss(answers, targets).sum(1),
        jnp.abs(answers - targets).sum(1),
        ((decided - targets) * logits).sum(1),
    ]
    return chosen(case["loss"], losses).mean()


def in_flax(design, x, y, batches, case):
    """One case's last weights, flat, and its loss on all rows."""

    def activation(z):
        return chosen(case["activation"], [ACTIVATIONS[name](z) for name in NAMES["activation"]])

    common = {"activation": activation, "outputs": design["outputs"]}
    filters = design["filters"]
    model = nnp.CNN(filters, 1, **common) if filters else nnp.MLP(hidden=design["hidden"], **common)
    shapes = jax.eval_shape(model.init, jax.random.key(0), x)["params"]

    def loss(flat, rows):
        params, start = {name: {} for name in shapes}, 0
        for name, part in itertools.product(sorted(shapes), ("kernel", "bias")):
            shape = shapes[name][part]
            params[name][part] = flat[start : start + shape.size].reshape(shape.shape)
            start += shape.size
        return mean_loss(model.apply({"params": params}, x[rows]), y[rows], case)

    decay = optax.add_decayed_weights(case["l2"])
    optimizers = [optax.chain(decay, each(case["rate"])) for each in (optax.sgd, optax.adam)]

    def update(carry, rows):
        flat, states = carry
        gradient = jax.grad(loss)(flat, rows)
        pairs = [o.update(gradient, s, flat) for o, s in zip(optimizers, states, strict=True)]
        change = chosen(case["optimizer"], [change for change, _ in pairs])
        return (optax.apply_updates(flat, change), [state for _, state in pairs]), None

    states = [each.init(case["first"]) for each in optimizers]
    (last, _), _ = jax.lax.scan(update, (case["first"], states), batches)
    return last, loss(last, jnp.arange(len(x)))


@pytest.mark.parametrize(
    ("shape", "classes"),
    [
        *itertools.product([{"hidden": []}, {"hidden": [4, 1, 3]}], [2, 4, 0]),
        ({"data": "digits", "hidden": [8]}, 10),
        ({"data": "digits", "filters": 4}, 10),
    ],
    ids=str,
)
def test_twenty_steps_agree_with_flax_and_optax(script, shape, classes):
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, 2))
    y = random.integers(classes, size=ROWS) if classes else random.normal(size=ROWS)
    if "data" in shape:
        x = nnp.load_dataset("mnist-5k").train.x[:ROWS] / 255
        x[0] = random.random(x[0].shape)  # No digit reaches the borders.
    x, y = (each.astype(np.float32).astype(float) for each in (x, y))
    batches = random.integers(ROWS, size=(STEPS, BATCH))
    arguments = [shape, classes, x.ravel().tolist(), y.tolist(), batches.tolist()]
    cases = json.loads(script(IN_THE_PAGE, arguments))
    assert len(cases) >= 12

    columns = {name: np.array([case[name] for case in cases]) for name in ("first", "rate", "l2")}
    columns |= {n: np.array([NAMES[n].index(case[n]) for case in cases]) for n in NAMES}
    with jax.enable_x64():  # Adam turns float32's rounding of a zero gradient into whole steps.
        train = jax.vmap(lambda case: in_flax(cases[0], *map(jnp.asarray, (x, y, batches)), case))
        last, losses = map(np.asarray, jax.jit(train, compiler_options=QUICK_TO_COMPILE)(columns))
    for case, weights, loss in zip(cases, last, losses, strict=True):
        which = str({name: case[name] for name in NAMES})
        np.testing.assert_allclose(case["last"], weights, rtol=0, atol=1e-4, err_msg=which)
        assert case["score"] == pytest.approx(loss, abs=1e-4), which
        assert np.abs(weights - case["first"]).max() > 1e-3, which


def test_an_epoch_takes_each_example_once_in_a_new_order(script):
    batches = script("""() => {
      const problem = generatedProblem({ ...DEFAULTS, points: 10 });
      const learner = new Learner(new Model(designOf(DEFAULTS, problem)), 0), seen = [];
      learner.update = (split, method, rows, from, to) => seen.push(rows.slice(from, to));
      for (let step = 0; step < 6; step++) learner.step(problem.train, { batch: 4 });
      return seen;
    }""")
    assert [len(rows) for rows in batches] == [4, 4, 2] * 2
    first, second = np.concatenate(batches).reshape(2, 10).tolist()
    assert sorted(first) == sorted(second) == list(range(10)) and first != second


def test_first_weights_are_spread_as_flax_spreads_them(script):
    weights = script("""() => {
      const model = new Model(designOf({ ...DEFAULTS, ...DIGITS_DEFAULTS }, digits));
      return [...model.initialWeights(0).subarray(0, 784 * 16)];
    }""")
    flax = jax.nn.initializers.lecun_normal()(jax.random.key(0), (784, 16))
    shares = np.linspace(0, 1, 11)
    np.testing.assert_allclose(np.quantile(weights, shares), np.quantile(flax, shares), atol=2e-3)
