"""Each of the CPU's passes against the function that it rewrites, or against NumPy."""

import itertools
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain import assert_close

from nnprobe.backends.cpu import layout, operations
from nnprobe.backends.cpu.axis_order import AxisOrder
from nnprobe.backends.cpu.views import View, plain

SHAPES = [
    shape
    for rank in range(1, 5)
    for shape in itertools.product([1, 2, 3, 4, 6, 12, 24], repeat=rank)
    if math.prod(shape) == 24
]


def numbers(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@settings(max_examples=25)
@given(st.data(), st.sampled_from(SHAPES), st.sampled_from(SHAPES))
def test_a_view_is_the_array_that_numpy_makes(draws, shape, reshaped):
    varies = draws.draw(st.tuples(*(st.sampled_from([1, length]) for length in shape)))
    first, second = (draws.draw(st.permutations(range(len(s)))) for s in (shape, reshaped))
    x = numbers(varies)

    def through_views(x):
        view = View.of(x).broadcast(shape, range(len(shape)))
        return plain(view.transposed(first).reshaped(reshaped).transposed(second))

    expected = np.broadcast_to(x, shape).transpose(first).reshape(reshaped).transpose(second)
    np.testing.assert_array_equal(jax.jit(through_views)(x), expected)


@pytest.mark.parametrize(
    ("product", "lengths"),
    [
        ("bi,io->bo", {"b": 40, "i": 140, "o": 3}),
        ("bi,bo->oi", {"b": 40, "i": 140, "o": 30}),
        ("bi,io->bo", {"b": 1, "i": 1, "o": 1}),
        ("bti,ihd->bthd", {"b": 32, "t": 3, "i": 14, "h": 1, "d": 3}),
        ("bthd,hdo->bto", {"b": 32, "t": 3, "h": 3, "d": 3, "o": 3}),
        ("bto,bthd->ohd", {"b": 32, "t": 3, "h": 3, "d": 3, "o": 3}),
        ("bqhd,bkhd->bhqk", {"b": 32, "q": 3, "k": 3, "h": 3, "d": 3}),
        ("bhqk,bkhd->bhqd", {"b": 32, "q": 1, "k": 4, "h": 2, "d": 3}),
        ("bi,bi->b", {"b": 32, "i": 5}),
        ("bi,bj->bij", {"b": 32, "i": 3, "j": 3}),
        ("bi,i->b", {"b": 32, "i": 5}),
        ("i,j->ij", {"i": 3, "j": 3}),
    ],
)
def test_a_product_is_numpys_however_its_operands_are_stored(product, lengths):
    rng = np.random.default_rng(0)
    names = product.split("->")[0].split(",")
    a, b = (numbers([lengths[axis] for axis in own], seed) for seed, own in enumerate(names))
    orders = [[rng.permutation(x.ndim) for x in (a, b)] for _ in range(3)]

    def products(stored):
        return [
            jnp.einsum(product, *(x.transpose(np.argsort(o)) for x, o in zip(xs, os, strict=True)))
            for xs, os in zip(stored, orders, strict=True)
        ]

    stored = [[a.transpose(first), b.transpose(second)] for first, second in orders]
    for found in jax.jit(layout.reordered(products, AxisOrder(64)))(stored):
        np.testing.assert_allclose(found, np.einsum(product, a, b), atol=1e-4)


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
    rewritten = layout.reordered(operations.vectorised(gradient), AxisOrder(32))
    assert_close(jax.jit(rewritten)(params), jax.jit(gradient)(params), 1e-4)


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
    lambda x, axis, weights: x.reshape(len(x), -1),
    lambda x, axis, weights: x.reshape(len(x), math.gcd(x[0].size, 2), 1, -1),
    lambda x, axis, weights: x + x.reshape(len(x), *x.shape[:0:-1]).reshape(x.shape) ** 2 / 9,
    lambda x, axis, weights: jnp.take(x, np.array([[0, -1], [-1, -1]]), axis),
]


@pytest.mark.parametrize("seed", range(3))
def test_a_generated_programs_gradient_is_the_same_when_rewritten(seed):
    def loss(pool, x):
        rng = np.random.default_rng(seed)

        def weights(shape):
            shape = [length or rng.choice([1, 4, 4, 14]) for length in shape]
            return pool[rng.integers(len(pool), size=math.prod(shape))].reshape(shape) / 2

        for choice in rng.integers(len(OPERATIONS), size=7):
            x = OPERATIONS[choice](x, int(rng.integers(1, x.ndim)), weights)
        return jnp.sin(x).mean() * 10

    gradient = jax.value_and_grad(loss, (0, 1))
    rewritten = layout.reordered(operations.vectorised(gradient), AxisOrder(32))
    arguments = numbers((2, 50)), numbers((2, 32, 4, 4), seed)
    assert_close(*(jax.jit(jax.vmap(f))(*arguments) for f in (rewritten, gradient)), 1e-4)


def test_an_embedding_keeps_its_answers_for_odd_tokens_and_odd_rows():
    table = np.array([[1, 2], [-np.inf, 4], [5, 6]], np.float32)
    tokens = np.array([[0, 2], [-1, 3], [-4, 1]])
    found = jax.jit(operations.vectorised(lambda *a: jnp.take(*a, axis=0)))(table, tokens)
    nothing = [np.nan, np.nan]
    expected = [[[1, 2], [5, 6]], [[5, 6], nothing], [nothing, [-np.inf, 4]]]
    np.testing.assert_array_equal(found, expected)


@given(st.lists(st.sampled_from([1, 3, 16, 50, 300]), max_size=2), st.integers(1, 200))
def test_a_stored_parameter_is_restored(shape, batch_size):
    order, x = AxisOrder(batch_size), numbers(shape)
    np.testing.assert_array_equal(order.restored(order.stored(x, x), x), x)
    both = order.stored(np.stack([x, -x]), x)
    np.testing.assert_array_equal(both[1], order.stored(-x, x))
    np.testing.assert_array_equal(order.restored(both, x), [x, -x])
