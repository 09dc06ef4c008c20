import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import random_layers, random_network, stack_of, sweep_of

import nnprobe as nnp

X = np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
IMAGES = np.random.default_rng(0).normal(size=(5, 6, 5, 3)).astype(np.float32)


def dense(params, x):
    return x @ params["kernel"] + params.get("bias", np.zeros(1))[None]


def module(function):
    """A compact module from a function of its input."""
    return type("Custom", (nn.Module,), {"__call__": nn.compact(lambda _, x: function(x))})()


class Block(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train)(nn.Dense(5, use_bias=False)(x))
        return nn.Dropout(0.5, deterministic=not train)(jnp.tanh(x))


class Backwards(nn.Module):
    """Its names sort, and are defined, against the order of the calls."""

    def setup(self):
        self.a_head, self.z_body = nn.Dense(3), Block()

    def __call__(self, x, train=True):
        return nn.log_softmax(self.a_head(self.z_body(x, train)))


def test_twelve_layers_are_taken_in_the_order_of_their_calls():
    weights = random_layers(4, *[3] * 11, 2)
    net = nnp.Network.from_weights(weights, "tanh")
    assert [layer.name for layer in nnp.layers(net)] == [f"Dense_{n}" for n in range(12)]
    np.testing.assert_allclose(nnp.readout(net).weights, weights[-1][0].T, rtol=1e-6)
    for layer in (10, -2, "Dense_10", ("Dense_10",)):
        np.testing.assert_allclose(nnp.templates(net, layer=layer).bias, weights[10][1], rtol=1e-6)


def test_nested_module_with_batch_norm_dropout_and_no_bias():
    net = random_network(Backwards(), (4,))
    body, stats = net.params["z_body"], net.state["batch_stats"]["z_body"]["BatchNorm_0"]
    normal = (dense(body["Dense_0"], X) - stats["mean"]) / np.sqrt(stats["var"] + 1e-5)
    hidden = np.tanh(normal * body["BatchNorm_0"]["scale"] + body["BatchNorm_0"]["bias"])
    assert [layer.name for layer in nnp.layers(net)] == ["z_body/Dense_0", "a_head"]
    np.testing.assert_allclose(nnp.activations(net, X), hidden, atol=1e-5)
    np.testing.assert_array_equal(nnp.templates(net).weights, body["Dense_0"]["kernel"].T)
    np.testing.assert_array_equal(nnp.templates(net).bias, np.zeros(5))
    np.testing.assert_array_equal(nnp.readout(net).weights, net.params["a_head"]["kernel"].T)
    answer = nnp.trace(net, X[0]).stages[-1].outputs
    np.testing.assert_allclose(answer, net.probabilities(X)[0], atol=1e-5)


@settings(max_examples=8)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.sampled_from([1, 3, 1030]))
def test_activations_match_numpy_in_every_layer(hidden, count):
    weights = random_layers(4, *hidden, 2)
    net = nnp.Network.from_weights(weights, scaling=nnp.Scaling(1, 2))
    x = np.random.default_rng(1).normal(size=(count, 4))
    expected = (x - 1) / 2
    for layer, (kernel, bias) in enumerate(weights):
        expected = expected @ kernel + bias
        expected = np.maximum(expected, 0) if layer < len(hidden) else expected
        np.testing.assert_allclose(nnp.activations(net, x, layer=layer), expected, atol=1e-5)


def test_feature_maps_are_the_filters_slid_over_the_image_before_pooling():
    net = random_network(nnp.CNN(2, 2, kernel_size=2, outputs=3), (6, 5, 3))
    filters, maps = nnp.templates(net), nnp.feature_maps(net, IMAGES[0]).maps
    assert filters.weights.shape == (2, 2, 2, 3)
    assert {name: found.shape for name, found in maps.items()} == {
        "Conv_0": (2, 5, 4),
        "Conv_1": (4, 2, 2),
    }
    for found, weights, bias in zip(maps["Conv_0"], filters.weights, filters.bias, strict=True):
        slid = scipy.signal.correlate(IMAGES[0], weights, "valid")[..., 0]
        np.testing.assert_allclose(found, np.maximum(slid + bias, 0), atol=1e-5)
    assert nnp.activations(net, IMAGES).shape == (5, 5 * 4 * 2)


def test_a_skip_connection_is_no_part_of_a_layers_activations():
    net = random_network(module(lambda x: nn.Dense(3)(x + nn.relu(nn.Dense(4, name="f")(x)))), (4,))
    expected = np.maximum(dense(net.params["f"], X), 0)
    np.testing.assert_allclose(nnp.activations(net, X), expected, atol=1e-5)
    assert nnp.readout(net).templates is None
    with pytest.raises(nnp.NotApplicable, match="skip connections"):
        nnp.diagram(net)


def test_parallel_branches_need_a_path():
    def branches(x):
        left, right = nn.relu(nn.Dense(2, name="left")(x)), jnp.tanh(nn.Dense(2, name="right")(x))
        return nn.Dense(3)(left * right)

    net = random_network(module(branches), (4,))
    with pytest.raises(nnp.NotApplicable, match="layer='left' or layer='right'"):
        nnp.templates(net)
    expected = np.maximum(dense(net.params["left"], X), 0)
    np.testing.assert_allclose(nnp.activations(net, X, layer="left"), expected, atol=1e-5)
    assert nnp.templates(net, layer="right").weights.shape == (2, 4)


@pytest.mark.parametrize(
    "prepare", [lambda x: x.transpose(0, 3, 1, 2), lambda x: 2 * x.transpose(0, 2, 1, 3) - 1]
)
def test_templates_lie_over_the_input_however_it_is_flattened(prepare):
    model = module(lambda x: nn.Dense(3)(prepare(x).reshape(len(x), -1)))
    net = random_network(model, (6, 5, 3))
    slopes = jax.jacobian(lambda x: model.apply({"params": net.params}, x[None])[0])(IMAGES[0])
    gain = np.ptp(prepare(IMAGES)) / np.ptp(IMAGES)
    np.testing.assert_allclose(nnp.templates(net).weights * gain, slopes, atol=1e-5)
    terms = nnp.weighted_sum(net, IMAGES[0], 1)
    assert terms.bias + terms.product.sum() == pytest.approx(net.logits(IMAGES)[0, 1], abs=1e-4)


def test_pooled_input_has_no_templates_unless_the_layer_is_named():
    pooled = module(lambda x: nn.Dense(3)(x.mean(1).reshape(len(x), -1)))
    net = random_network(pooled, (6, 5, 3))
    with pytest.raises(nnp.NotApplicable, match="pools, crops or mixes"):
        nnp.templates(net)
    assert nnp.templates(net, layer="Dense_0").weights.shape == (3, 15)


def test_a_convolutional_head_has_no_readout():
    net = random_network(module(lambda x: nn.Conv(3, (2, 2))(x).mean((1, 2))), (6, 5, 3))
    with pytest.raises(nnp.NotApplicable, match="is a convolution"):
        nnp.readout(net)


def test_a_layer_inside_remat_is_a_layer_like_any_other():
    net = random_network(module(lambda x: nn.Dense(3)(nn.relu(nn.remat(nn.Dense)(7)(x)))), (4,))
    first = net.params["CheckpointDense_0"]
    assert nnp.readout(net).weights.shape == (3, 7)
    np.testing.assert_array_equal(nnp.templates(net).weights, first["kernel"].T)
    np.testing.assert_allclose(nnp.activations(net, X), np.maximum(dense(first, X), 0), atol=1e-5)


def test_refusals_name_the_cause():
    def twice(x):
        shared = nn.Dense(4)
        return shared(nn.relu(shared(x)))

    net = random_network(module(twice), (4,))
    with pytest.raises(nnp.NnprobeError, match="called more than once"):
        nnp.activations(net, X, layer="Dense_0")
    with pytest.raises(nnp.NnprobeError, match=r"No layer is 2.*0 or 'Dense_0'"):
        nnp.activations(net, X, layer=2)
    with pytest.raises(nnp.NnprobeError, match="empty"):
        nnp.activations(net, X[:0])
    with pytest.raises(nnp.NotApplicable, match=r"sweep\.best\(\)"):
        nnp.templates(sweep_of(stack_of([net])))
    with pytest.raises(nnp.NotApplicable, match=r"calls no Dense"):
        nnp.templates(random_network(module(jnp.tanh), (4,)))
