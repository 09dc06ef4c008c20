"""Weights are drawn times their input's standard deviation, where that is known."""

import numpy as np
import pytest
from disguises import seeds_of
from drawn import bar_lengths, tile, words
from planted import random_layers

import nnprobe as nnp

RNG = np.random.default_rng(0)
SPREAD = RNG.uniform(size=(6, 5, 1)).astype(np.float32)
X, Y = RNG.normal(size=(60, 6, 5, 1)), np.arange(60) % 3
NETS = [
    nnp.Network.from_weights(
        random_layers(30, 4, 3, seed=n), "tanh", input_shape=(6, 5, 1)
    ).replace(input_spread=SPREAD)
    for n in range(2)
]
KERNEL = random_layers(30, 4, 3)[0][0]
ARGUMENTS = {
    "templates": lambda: [nnp.templates(NETS[0])],
    "readout": lambda: [nnp.readout(NETS[0])],
    "ablation": lambda: [nnp.ablate(NETS[0], X, Y)],
    "consensus": lambda: [nnp.consensus(seeds_of(NETS), X)],
    "partners": lambda: [nnp.consensus(seeds_of(NETS), X)],
    "alignment": lambda: [NETS[1], NETS[0]],
    "responses": lambda: [nnp.responses(NETS[0], X, k=1)],
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_template_is_drawn_times_the_spread_and_says_so_unless_raw_is_asked(name):
    arguments = ARGUMENTS[name]()
    for options, factor in (({}, SPREAD[..., 0]), ({"raw": True}, 1)):
        figure = getattr(nnp.plot, name)(*arguments, units=[2], **options)
        drawn = tile(figure.axes[0].images[name == "responses"], 0, 0, (6, 5))
        expected = KERNEL[:, 2].reshape(6, 5) * factor
        expected = expected / np.abs(expected).max() if name == "responses" else expected
        np.testing.assert_allclose(drawn, expected, atol=1e-6)
        caption = nnp.plot.caption(figure)
        assert ("standard deviation" in caption, "are raw" in caption) == (
            not options,
            bool(options),
        )


def test_a_tables_bars_follow_the_spread_and_name_their_categories():
    features = ("mass", *(f"island = {name}" for name in range(60)))
    spread = np.r_[1, np.linspace(0.01, 0.5, 60)]
    net = nnp.Network.from_weights([(np.ones(61), [0])], features=features)
    figure = nnp.plot.templates(nnp.templates(net.replace(input_spread=spread)))
    (ax,) = figure.axes
    shown = [features.index(label.get_text()) for label in ax.get_xticklabels()]
    assert shown == [0, *range(14, 61)] and "48 of 61 inputs" in words(figure)
    np.testing.assert_allclose(bar_lengths(ax) / bar_lengths(ax)[0], spread[shown], rtol=1e-5)


def test_an_unknown_spread_leaves_the_weights_raw():
    figure = nnp.plot.templates(nnp.templates(NETS[0].replace(input_spread=None)))
    assert "are raw" in nnp.plot.caption(figure)
