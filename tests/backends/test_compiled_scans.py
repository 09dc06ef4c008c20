"""A model's own scan runs inside a kernel, and gives what XLA gives."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from compiling import left_to_xla, natively, numbers, rewritten
from jax import lax
from plain import assert_close

TABLE = numbers((5, 1000), 7)

# Each takes weights, a pair of carries and a row, and gives the next pair and any outputs.
BODIES = {
    "recurrent": lambda w, a, b, x: ((h := jnp.tanh(a @ w.T + x), b + h), (h, h)),
    "carries that swap": lambda w, a, b, x: ((b, a * x), (a, x)),
    "old carries read late": lambda w, a, b, x: ((a + 1, b * 0.5), ((a + 1) @ w + a * b, b.T)),
    "a transposed carry": lambda w, a, b, x: (((w @ a.T).T / 4, b + a.sum()), a.max() > 1),
    "constants": lambda w, a, b, x: ((jnp.ones_like(a), w[:5] * 2), (w, 3.0, a.sum() + b.sum())),
    "unused inputs": lambda w, a, b, x: ((a, x), None),
    "a large constant": lambda w, a, b, x: ((a + (TABLE * a[:, :1]).mean(), b), None),
    "nested": lambda w, a, b, x: (
        (lax.scan(lambda h, row: (jnp.tanh(h @ w + row[None]), h[0]), a, x)[0], b),
        lax.scan(lambda n, _: (n + 1, n), 0, None, 3)[1],
    ),
}


def scanned(body, **options):
    def function(w, a, xs):
        return lax.scan(lambda pair, x: body(w, *pair, x), (a, a * 2), xs, **options)

    return function


def arrays(length, *members):
    shapes = (20, 20), (5, 20), (length, 5, 20)
    return [numbers((*members, *shape), seed) / 3 for seed, shape in enumerate(shapes)]


def assert_same(found, expected):
    assert_close(*jax.tree.map(np.float32, (found, expected)), 1e-4)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(BODIES)))
def test_a_scan_is_native_and_right(seed, name):
    function, given = scanned(BODIES[name], reverse=seed % 2 == 1), arrays(4)
    assert "scan" not in left_to_xla(function, *given)
    assert_same(natively(function, *given, seed=seed), jax.jit(function)(*given))


@pytest.mark.parametrize(
    ("length", "axes"), [(1, (0, 0, 0)), (3, (0, None, None)), (3, (None, 0, None))]
)
def test_members_that_share_some_inputs_scan_apart(length, axes):
    function = scanned(BODIES["recurrent"])
    given = [x if axis == 0 else x[0] for x, axis in zip(arrays(length, 3), axes, strict=True)]
    assert_same(*(jax.jit(jax.vmap(f, axes))(*given) for f in (rewritten(function), function)))


def test_a_result_that_overwrites_an_input_and_outputs_whose_carry_is_dropped():
    def function(w, a, xs):
        (_, last), (outputs, _) = scanned(BODIES["recurrent"])(w, a, xs)
        return w + 1, last, outputs

    found = jax.jit(rewritten(function, in_place=True))(*arrays(3))
    assert_same(found, jax.jit(function)(*arrays(3)))


def test_a_body_that_needs_xla_in_each_turn_is_left_to_it():
    function = scanned(lambda w, a, b, x: ((jnp.sort(a + x), b), a))
    assert "scan" in left_to_xla(function, *arrays(3))
    assert_same(natively(function, *arrays(3)), jax.jit(function)(*arrays(3)))


@pytest.mark.parametrize("cell", [nn.GRUCell, nn.OptimizedLSTMCell])
def test_a_recurrent_networks_gradient(cell):
    model, x = nn.RNN(cell(9)), numbers((6, 5, 3))
    shapes = jax.eval_shape(model.init, jax.random.key(0), x)
    params = jax.tree.map(lambda leaf: numbers(leaf.shape, leaf.size) / 3, shapes)
    gradient = jax.grad(lambda params, x: jnp.square(model.apply(params, x)).sum(), (0, 1))
    assert "scan" not in left_to_xla(gradient, params, x)
    assert_same(jax.jit(rewritten(gradient))(params, x), jax.jit(gradient)(params, x))
