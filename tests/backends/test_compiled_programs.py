"""Whole functions through the CPU's compiler, against the same functions through XLA."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from compiling import left_to_xla, numbers, rewritten
from hypothesis import given
from hypothesis import strategies as st
from jax import lax
from plain import assert_close

import nnprobe as nnp
from nnprobe.backends.cpu.axis_order import AxisOrder
from nnprobe.backends.cpu.compiler.prefetching import prefetch


class Sequences(nn.Module):
    """Its axes have equal lengths, so that taking one for another would raise no error."""

    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(5, 4)(tokens) + self.param("places", nn.initializers.normal(), (1, 4, 4))
        x += nn.MultiHeadDotProductAttention(2)(nn.LayerNorm()(x), mask=nn.make_causal_mask(tokens))
        gate, value = jnp.split(nn.Dense(8)(x), 2, axis=-1)
        x = jnp.concatenate([nn.gelu(gate) * value, x[:, ::-1, 1:3]], axis=-1)
        x = nn.Dense(4)(x.swapaxes(1, 2)).cumsum(1)
        return nn.Dense(4)(x[:, -1] + x.max(1) + x.reshape(len(x), -1)[:, :4])


def test_a_sequence_models_gradient_is_the_same_when_rewritten():
    tokens = np.random.default_rng(0).integers(5, size=(32, 4))
    model = Sequences()
    shapes, structure = jax.tree.flatten(jax.eval_shape(model.init, jax.random.key(0), tokens))
    params = structure.unflatten([numbers(s.shape, n) / 2 for n, s in enumerate(shapes)])
    gradient = jax.value_and_grad(lambda params: jnp.sin(model.apply(params, tokens) / 9).mean())
    assert_close(jax.jit(rewritten(gradient))(params), jax.jit(gradient)(params), 1e-4)


def dense(x, axis, weights):
    return jnp.tanh(jnp.tensordot(x, weights((x.shape[axis], None)), (axis, 0)))


def attention(x, axis, weights):
    x = x.reshape(len(x), x.shape[1], -1)
    return jax.nn.softmax(x @ x.swapaxes(1, 2)) @ x


def joined(x, axis, weights):
    parts = jnp.split(jnp.concatenate([x, jnp.sin(x)], axis), [1], axis)
    return jax.lax.slice_in_dim(parts[1], 0, None, 2, axis)


def masked(x, axis, weights):
    return jnp.where(jax.lax.broadcasted_iota(int, x.shape, axis) % 2 == 0, x, x.min())


def repeated(x, axis, weights):
    return jnp.broadcast_to(x.mean(axis, keepdims=True), x.shape)


# Each takes an array with its examples first, one of its other axes, and a source of weights.
OPERATIONS = [
    *(dense, dense, attention, joined, masked, repeated),
    lambda x, axis, weights: x + weights((1, *x.shape[1:])),
    lambda x, axis, weights: x.sum(axis, keepdims=True) * weights((1, *x.shape[1:])) / 4,
    lambda x, axis, weights: x - x.max(axis, keepdims=True) + x.mean(0, keepdims=True),
    lambda x, axis, weights: x.swapaxes(1, axis),
    lambda x, axis, weights: jnp.pad(nn.relu(x), [(int(a == axis), 0) for a in range(x.ndim)]),
    lambda x, axis, weights: jnp.stack([x, x.sum(axis, keepdims=True) - x], axis).mean(1),
    lambda x, axis, weights: x.reshape(len(x), -1),
    lambda x, axis, weights: x.reshape(len(x), math.gcd(x[0].size, 2), 1, -1),
    lambda x, axis, weights: x + x.reshape(len(x), *x.shape[:0:-1]).reshape(x.shape) ** 2 / 9,
    lambda x, axis, weights: jnp.take(x, np.array([[0, -1], [-1, -1]]), axis),
]


def check_generated_program(seed):
    def loss(pool, x):
        rng = np.random.default_rng(seed)

        def weights(shape):
            shape = [length or rng.choice([1, 4, 4, 14]) for length in shape]
            return pool[rng.integers(len(pool), size=math.prod(shape))].reshape(shape) / 2

        for choice in rng.integers(len(OPERATIONS), size=7):
            x = OPERATIONS[choice](x, int(rng.integers(1, x.ndim)), weights)
        return jnp.sin(x).mean() * 10

    gradient = jax.value_and_grad(loss, (0, 1))
    arguments = numbers((2, 50)), numbers((2, 32, 4, 4), seed)
    assert_close(*(jax.jit(jax.vmap(f))(*arguments) for f in (rewritten(gradient), gradient)), 1e-4)


def test_a_generated_programs_gradient_is_the_same_when_rewritten(any_registers):
    for seed in range(2):
        check_generated_program(seed + any_registers.lanes)


@pytest.mark.parametrize(
    "model", [nnp.MLP(8, 2, outputs=3), nnp.MLP(8, activation="tanh", outputs=3)]
)
def test_nothing_of_a_dense_networks_step_is_left_to_xla(model):
    x, optimizer = numbers((20, 6)), optax.adam(0.1)
    params = model.init(jax.random.key(0), x)

    def step(params, state):
        grads = jax.grad(lambda params: jax.nn.log_softmax(model.apply(params, x))[:, 0].mean())
        return optimizer.update(grads(params), state)

    assert not left_to_xla(step, params, optimizer.init(params))


UPDATES = {
    "position by position": lambda a, b: (a + b, a * b),
    "swapped": lambda a, b: (b * 2, a * 3),
    "transposed": lambda a, b: (a.T + b, b + a),
    "read afterwards": lambda a, b: (a + 1, b + a.sum(0, keepdims=True)),
    "shifted": lambda a, b: (jnp.roll(a, 1, 0), b - b[:1]),
    "looked up": lambda a, b: (a[jnp.arange(20) // 2] + 1, b[b.argmax(1)]),
    "multiplied": lambda a, b: (a @ b / 5, b @ b / 5),
    "one for both": lambda a, b: (a + b,) * 2,
    "kept": lambda a, b: (jnp.sin(b) + a, a),
}


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_in_place_reads_only_old_values(name):
    """Both arguments start as one array, and the members share it until they differ."""

    def repeated(update):
        def run(scale, a):
            a, b = update(*[a + 1] * 2)
            return lax.fori_loop(0, 2, lambda _, pair: update(*pair), update(a * scale, b))

        scales, a = np.float32([1, -1]), numbers((20, 20)) / 2 - 1
        return jax.jit(run)(scales[0], a), jax.jit(jax.vmap(run, (0, None)))(scales, a)

    assert_close(repeated(rewritten(UPDATES[name], in_place=True)), repeated(UPDATES[name]), 1e-4)


@pytest.mark.parametrize("batch", [1, 13, 64])
def test_members_that_share_a_prefetched_batch_get_what_each_gets_alone(batch):
    table, weights = numbers((90, 300)), numbers((3, 300, 16), 1) / 20
    rows = np.random.default_rng(0).integers(90, size=batch, dtype=np.int32)

    def gradient(weights, table, rows):
        prefetch(table, rows)
        return jax.grad(lambda w: jnp.tanh(table[rows] / 3 @ w).sum())(weights)

    together = jax.jit(jax.vmap(rewritten(gradient), (0, None, None)))(weights, table, rows)
    alone = jax.jit(rewritten(gradient))
    np.testing.assert_array_equal(together, [alone(member, table, rows) for member in weights])
    x = table[rows].astype(float) / 3
    assert_close(together, x.T @ (1 - np.tanh(x @ weights) ** 2), 1e-4)


def test_loops_branches_other_types_and_callbacks_still_run():
    seen = []

    def function(x, key):
        jax.debug.callback(seen.append, x.max())
        x = lax.scan(lambda h, row: (jnp.tanh(h * row + 1), h), x[0], x)[1].T
        x = lax.cond(x[0, 0] > 0, lambda x: x * 2, jnp.exp, x)
        x = lax.while_loop(lambda x: x.max() < 50, lambda x: abs(x) * 2, x)
        x = jnp.where(jax.random.bernoulli(key, 0.5, x.shape), x.astype(jnp.bfloat16) * 2, 0)
        return jnp.concatenate([x.astype(jnp.float32), jnp.zeros((0, 5))]), jnp.sort(x)[:, 1]

    x, keys = numbers((2, 5, 20)), jax.random.split(jax.random.key(0))
    found, expected = (jax.jit(jax.vmap(f))(x, keys) for f in (rewritten(function), function))
    assert_close(*jax.tree.map(np.float32, (found, expected)), 1e-4)
    jax.effects_barrier()
    assert sorted(seen) == sorted(2 * list(x.max((1, 2))))


@given(st.lists(st.sampled_from([1, 3, 16, 50, 300]), max_size=2), st.integers(1, 200))
def test_a_stored_parameter_is_restored(shape, batch_size):
    order, x = AxisOrder(batch_size), numbers(shape)
    both = order.transposed(np.stack([x, -x]), x)
    np.testing.assert_array_equal(both[1], order.transposed(-x, x))
    np.testing.assert_array_equal(order.transposed(both, x), [x, -x])
