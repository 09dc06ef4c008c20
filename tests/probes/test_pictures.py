"""Weights times their inputs' standard deviations, which is what figures draw."""

import flax.linen as nn
import numpy as np
import optax
import pytest
from disguises import seeds_of
from planted import random_network

import nnprobe as nnp

RNG = np.random.default_rng(0)
SHAPE = (4, 3, 2)
X = RNG.normal(size=(600, *SHAPE)) * RNG.uniform(0, 3, SHAPE)
SPREAD = X.std(0).astype(np.float32)


def flat(x):
    return x.reshape(len(x), -1)


@pytest.mark.parametrize(
    "model",
    [
        nnp.MLP(3, outputs=2),
        nn.Sequential([lambda x: flat(x.transpose(0, 3, 1, 2) * 5 - 1), nn.Dense(3), nn.Dense(2)]),
        nn.Sequential([flat, nn.BatchNorm(use_running_average=True), nn.Dense(3), nn.Dense(2)]),
    ],
)
def test_a_picture_is_how_far_one_deviation_of_each_input_moves_the_sum(model):
    net = random_network(model, SHAPE, input_spread=SPREAD)
    result = nnp.templates(net)
    steps = np.concatenate([np.zeros((1, *SHAPE)), np.eye(24).reshape(-1, *SHAPE) * SPREAD])
    sums = np.array([nnp.trace(net, x).stages[0].z for x in steps])
    np.testing.assert_allclose(abs(flat(result.pictures)), abs(sums[1:] - sums[0]).T, atol=1e-3)
    np.testing.assert_array_equal(np.sign(result.pictures), np.sign(result.weights))
    raw = nnp.templates(net.replace(input_spread=None))
    np.testing.assert_array_equal([raw.pictures, raw.weights], [result.weights] * 2)
    assert "standard deviation" in result.note and raw.note == "Raw weights."


def test_filters_get_their_channels_spread_and_deeper_layers_none():
    net = random_network(nnp.CNN(3, kernel_size=2, outputs=2), SHAPE, input_spread=SPREAD)
    result, channels = nnp.templates(net), np.sqrt(X.var(0).mean((0, 1)))
    np.testing.assert_allclose(result.pictures, result.weights * channels, rtol=1e-5)
    assert nnp.templates(net, layer=1).input_spread is None


def test_inputs_that_a_module_mixes_have_no_known_spread():
    model = nn.Sequential([flat, nn.LayerNorm(), nn.Dense(2)])
    assert nnp.templates(random_network(model, SHAPE, input_spread=SPREAD)).input_spread is None


def test_every_probe_draws_the_same_picture_of_a_first_layer_unit():
    net = random_network(nnp.MLP(3, activation="tanh", outputs=2), SHAPE, input_spread=SPREAD)
    across = nnp.consensus(seeds_of([net, net]), X)
    for pictures in (
        nnp.readout(net).templates.pictures,
        nnp.ablate(net, X, np.arange(600) % 2).templates.pictures,
        nnp.responses(net, X).pictures,
        across.pictures(across.templates),
    ):
        np.testing.assert_allclose(pictures, nnp.templates(net).weights * SPREAD, atol=1e-5)


@pytest.mark.slow
def test_a_linear_classifiers_pictures_resemble_the_digits_under_plain_adam(real_data):
    data = nnp.load_dataset(real_data / "mnist")
    net = nnp.train(data, nnp.MLP(depth=0), optax.adam(1e-3), epochs=10, progress=False).best()
    means = np.array([data.train.x[data.train.y == digit].mean(0) for digit in range(10)])
    result = nnp.templates(net)
    drawn, raw = (
        np.mean(
            [
                np.corrcoef(*pair)[0, 1]
                for pair in zip(flat(w), flat(means - means.mean(0)), strict=True)
            ]
        )
        for w in (result.pictures, result.weights)
    )
    assert drawn >= 0.65 and raw < drawn - 0.1
    assert not result.pictures[:, 0, 0].any() and result.weights[:, 0, 0].all()
