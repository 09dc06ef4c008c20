"""Sharpness and landscapes against the full Hessian, and against losses computed one by one."""

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from drawn import words
from jax.flatten_util import ravel_pytree
from planted import random_layers, random_network

import nnprobe as nnp
from nnprobe.probes.deeper.landscape import random_direction
from nnprobe.results import scoring


def mean_loss(net, x, y):
    """A function of the flat parameters, through Flax and Optax alone."""
    flat, as_tree = ravel_pytree(net.params)
    x, y = net.scaled(x).astype(net.adapter.input_dtype), np.asarray(y)
    mode = {"train": False} if net.state else {}

    def loss(flat):
        logits = net.model.apply({"params": as_tree(flat), **net.state}, x, **mode)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, np.maximum(y, 0))
        return losses.mean(where=y >= 0)

    return jax.jit(loss), flat


def hessian(net, x, y):
    loss, flat = mean_loss(net, x, y)
    return np.asarray(jax.jit(jax.hessian(loss))(flat), float)


def test_eigenvalues_are_the_full_hessians(seeds, table, tokens):
    x, y, sweep = tokens
    for source, examples in [(seeds.at(0), table.test), (sweep, (x, y))]:
        result = nnp.sharpness(source, *examples, k=3)
        expected = np.linalg.eigvalsh(hessian(source.network(seed=1), *examples))[:-4:-1]
        np.testing.assert_allclose(result.eigenvalues[1], expected, rtol=1e-3)
    np.testing.assert_allclose(result.table.ci_low, nnp.interval(result.eigenvalues).ci_low)
    assert "2 / learning rate" in words(nnp.plot.sharpness(result, learning_rate=0.1))


@pytest.mark.parametrize("inputs", [2, 20])
def test_repeated_and_zero_eigenvalues_are_found(inputs):
    """Each output of a linear regression has the same Hessian, whose rank is the examples'."""
    x, y = np.random.default_rng(0).normal(size=(2, inputs)), np.ones((2, 3))
    net = nnp.Network.from_weights(random_layers(inputs, 3), output="linear")
    moments = np.linalg.eigvalsh((x @ x.T + 1) / 2)[::-1]
    found = nnp.sharpness(net, x, y, k=7).eigenvalues
    np.testing.assert_allclose(found, [*moments.repeat(3), 0], rtol=1e-3, atol=1e-3)
    assert not nnp.sharpness(net.replace(loss="absolute_error"), x, y).eigenvalues.any()


def test_a_plane_curves_as_the_hessian_says(seeds, table):
    result = nnp.landscape(seeds, *table.test, points=3, span=0.03)
    net, rng = seeds.network(seed=2), np.random.default_rng([0, 2])
    directions = np.array([random_direction(net.params, rng) for _ in range(2)])
    moved = ravel_pytree(net.params)[1](directions[0])["Dense_0"]
    lengths = (np.linalg.norm(each["kernel"], axis=0) for each in (moved, net.params["Dense_0"]))
    np.testing.assert_allclose(*lengths, rtol=1e-5)
    assert not moved["bias"].any()
    cuts = result.loss[2, 1], result.loss[2, :, 1]
    expected = np.diag(directions @ hessian(net, *table.test) @ directions.T)
    np.testing.assert_allclose(np.diff(cuts, 2)[:, 0] / 0.03**2, expected, rtol=0.02)
    assert "mean of 4 seeds" in words(nnp.plot.landscape(result))


def test_a_plane_goes_through_three_networks_with_their_batch_statistics(images):
    x, y, a = images
    flat, as_tree = ravel_pytree(a.params)
    steps = 0.3 * np.eye(2, len(flat), 5, np.float32) * [[1], [2]]
    b, c = (a.replace(params=as_tree(flat + step)) for step in steps)
    c = c.replace(state=jax.tree.map(lambda leaf: 2 * leaf, c.state))
    result = nnp.landscape([a, b, c], x, y, points=7)
    np.testing.assert_allclose(result.corners, [[0, 0], [0.3, 0], [0, 0.6]], atol=1e-6)
    expected = [loss(at) for loss, at in (mean_loss(net, x, y) for net in (a, b, c))]
    np.testing.assert_allclose(result.loss[[1, 1, 5], [1, 5, 1]], expected, rtol=1e-4)
    assert "three networks" in words(nnp.plot.landscape(result))
    for networks, message in [([a, b], "three networks, not 2"), ([a, b, a], "one line")]:
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.landscape(networks, x, y)


class Strided(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.tanh(nn.Conv(4, (2, 3), (2, 1), feature_group_count=2)(x))
        return nn.Dense(2)(nn.max_pool(x, (2, 2), (1, 2)).reshape(len(x), -1)[:, ::3])


def test_sharpness_of_convolutions_and_pooling_over_several_blocks(monkeypatch):
    net, rng = random_network(Strided(), (5, 4, 2)), np.random.default_rng(0)
    x, y = rng.normal(size=(10, 5, 4, 2)), rng.integers(2, size=10)
    expected = np.linalg.eigvalsh(hessian(net, x, y))[-1]
    monkeypatch.setattr(scoring, "_EXAMPLES_AT_ONCE", 4)
    assert nnp.sharpness(net, x, y).eigenvalues[0] == pytest.approx(expected, rel=1e-3)
