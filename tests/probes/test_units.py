"""The probes that say what single units do: readout, responses and ablation."""

import copy
from unittest import mock

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from planted import random_layers, random_network

import nnprobe as nnp
from nnprobe.probes.network.responses import strongest

RNG = np.random.default_rng(0)
X = 2 * RNG.normal(size=(1100, 4))


def test_readout_is_raw_and_its_bars_are_centred_only_for_softmax():
    weights = random_layers(4, 5, 3)
    raw = weights[1][0].T
    result = nnp.readout(nnp.Network.from_weights(weights))
    np.testing.assert_allclose(result.weights, raw, rtol=1e-6)
    np.testing.assert_allclose(result.bias, weights[1][1], rtol=1e-6)
    np.testing.assert_allclose(result.bars, raw - raw.mean(0), atol=1e-6)
    np.testing.assert_allclose(result.templates.weights, weights[0][0].T, rtol=1e-6)
    plain = nnp.readout(nnp.Network.from_weights(weights, output="sigmoid"))
    np.testing.assert_allclose(plain.bars, raw, rtol=1e-6)


def test_results_do_not_share_the_networks_arrays():
    net = nnp.Network.from_weights(random_layers(4, 1, 1))
    before = net.logits(X)
    nnp.templates(net).weights[:] = nnp.readout(net).weights[:] = 0
    np.testing.assert_array_equal(net.logits(X), before)


def test_a_unit_that_never_fires_does_not_matter_however_large_its_weights():
    (w1, b1), (w2, b2) = random_layers(4, 5, 3)
    b1[2], w2[:, :] = -1e3, w2 * np.where(np.arange(5) == 2, 50, 1)[:, None]
    net = nnp.Network.from_weights([(w1, b1), (w2, b2)])
    result = nnp.readout(net, X)
    expected = np.maximum(X @ w1 + b1, 0).std(0) * np.linalg.norm(result.bars, axis=0)
    np.testing.assert_allclose(result.importance, expected, rtol=1e-4)
    assert result.importance[2] == 0


def test_deeper_units_have_their_strongest_examples_and_the_gradient_there():
    (w1, b1), (w2, b2), last = random_layers(4, 6, 5, 3)
    net = nnp.Network.from_weights([(w1, b1), (w2, b2), last], "tanh")
    hidden = np.tanh(X @ w1 + b1)
    top = np.argsort(-(hidden @ w2), axis=0)[:4].T
    gradients = [((1 - hidden[rows] ** 2) * w2[:, u] @ w1.T).mean(0) for u, rows in enumerate(top)]
    result = nnp.responses(net, X, k=4)
    np.testing.assert_array_equal(result.positions, top)
    np.testing.assert_allclose(result.gradients, gradients, atol=1e-5)
    assert nnp.readout(net, X).templates is None
    np.testing.assert_array_equal(nnp.readout(net, X).examples, X[top])


@given(st.integers(0, 999), st.integers(0, 25), st.integers(1, 20))
def test_the_strongest_of_many_blocks_are_those_of_one_sort(seed, k, blocks):
    values, ties = np.random.default_rng(seed).integers(4, size=(2, 20, 3)).astype(float)
    parts = zip(np.array_split(values, blocks), np.array_split(ties, blocks), strict=True)
    expected = np.lexsort((-ties, -values), axis=0)[:k].T
    with mock.patch("nnprobe.probes.network.responses._SORTED_AT_ONCE", 3 * (seed % 20)):
        found = strongest(parts, k)
    np.testing.assert_array_equal(found.positions, expected)
    np.testing.assert_allclose(found[2], values.std(0))


def test_saturated_units_are_ranked_by_their_sums_and_k_may_exceed_the_examples():
    net = nnp.Network.from_weights([([[1.0]], [0]), ([1], [0])], "sigmoid")
    assert nnp.responses(net, [[40.0], [90.0], [60.0]]).positions.tolist() == [[1, 2, 0]]


@pytest.mark.parametrize(
    ("model", "shape", "layer", "reader"),
    [
        (nnp.MLP(4, 2, "sigmoid", outputs=3), (4,), None, "Dense_2"),
        (nnp.MLP(4, 2, outputs=3), (4,), 0, "Dense_1"),
        (nnp.MLP(4, 1, "step", outputs=1), (4,), None, "Dense_1"),
        (nnp.CNN(3, 2, "tanh", kernel_size=2, outputs=3), (5, 5, 1), "Conv_0", "Conv_1"),
    ],
)
def test_ablation_equals_cutting_the_units_outgoing_weights(model, shape, layer, reader):
    net = random_network(model, shape, seed=3)
    x = 2 * np.random.default_rng(0).normal(size=(1100, *shape))
    y = np.random.default_rng(1).integers(len(net.classes), size=1100)
    result = nnp.ablate(net, x, y, layer=layer)
    whole = sklearn.metrics.recall_score(y, net.predict(x), average=None)
    np.testing.assert_allclose(result.recall, whole)
    assert result.drop.any()
    for unit in range(result.layer.units):
        params = copy.deepcopy(net.params)
        params[reader]["kernel"][..., unit, :] = 0
        predicted = net.replace(params=params).predict(x)
        recall = sklearn.metrics.recall_score(y, predicted, average=None)
        np.testing.assert_allclose(result.drop[:, unit], whole - recall, atol=1e-9)
        assert result.accuracy - result.accuracy_drop[unit] == pytest.approx(
            np.mean(predicted == y)
        )


def test_ablation_has_the_readouts_bars_and_no_figure_for_an_absent_class():
    net = nnp.Network.from_weights(random_layers(4, 5, 3))
    result = nnp.ablate(net, X, np.arange(1100) % 2)
    np.testing.assert_allclose(result.bars, nnp.readout(net).bars, atol=1e-5)
    assert np.isnan(result.drop[2]).all() and np.isfinite(result.drop[:2]).all()


def test_refusals_name_the_cause():
    y = np.zeros(1100, int)
    with pytest.raises(nnp.NotApplicable, match="no hidden layer"):
        nnp.ablate(nnp.Network.from_weights(random_layers(4, 3)), X, y)
    with pytest.raises(nnp.NotApplicable, match="regression"):
        nnp.ablate(nnp.Network.from_weights(random_layers(4, 3, 1), output="linear"), X, y)
    with pytest.raises(nnp.NotApplicable, match="finite answers"):
        nnp.ablate(nnp.Network.from_weights(random_layers(4, 5, 3)), X * np.nan, y)
