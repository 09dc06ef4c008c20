"""The figures across seeds, tested by the values that they draw."""

import io

import numpy as np
import pytest
from disguises import disguised, seeds_of
from drawn import bar_lengths, tile, words
from matplotlib.figure import Figure
from PIL import Image
from planted import random_layers, stack_of, sweep_of

import nnprobe as nnp

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(200, 6, 5, 1)), RNG.integers(3, size=200)
CLASSES = ("$5 & up$ \\frac", "猫", "</script>")
NETS = [
    nnp.Network.from_weights(
        random_layers(30, 4, 3, seed=seed), "tanh", input_shape=(6, 5, 1), classes=CLASSES
    )
    for seed in range(3)
]
SWEEP = seeds_of([NETS[0], disguised(NETS[0], 1)[0], *NETS[1:]])


def scored(width, *values):
    stack = stack_of(NETS[: len(values)], {"width": width}, scores={"test_accuracy": values})
    return sweep_of(stack)


def proportional(drawn, values):
    np.testing.assert_allclose(
        *(np.ravel(each) / np.abs(each).max() for each in (drawn, values)), atol=1e-5
    )


@pytest.fixture(scope="module")
def consensus():
    return nnp.consensus(SWEEP, X)


def test_consensus_draws_recurrence_templates_spread_and_bars(consensus):
    figure = nnp.plot.consensus(consensus, units=[2, 0])
    ax = figure.axes[0]
    ticks = {label.get_text(): label.get_position()[1] for label in ax.get_yticklabels()}
    floor, height = ticks["0%"], ticks["100%"] - ticks["0%"]
    (found,) = (bars for bars in ax.collections if bars.get_gid() == "recurrence")
    tops = np.array([path.vertices[2, 1] for path in found.get_paths()])
    np.testing.assert_allclose((tops - floor) / height, [1 / 3, 1 / 3])
    nulls = {line.get_gid(): (line.get_ydata()[0] - floor) / height for line in ax.lines}
    assert nulls["rotated"] == pytest.approx(consensus.overall_rotated.mean)
    drawn = [tile(ax.images[image], row, 0, (6, 5)) for image, row in ((0, 0), (0, 1), (1, 0))]
    expected = [consensus.reference_templates[2], consensus.templates[2], consensus.spread[2]]
    np.testing.assert_allclose(drawn, np.array(expected)[..., 0], atol=1e-6)
    assert all(image.colorbar is not None for image in ax.images)
    proportional(bar_lengths(ax), consensus.bars[:, [2, 0]])
    assert "1/3" in words(figure) and consensus.headline in nnp.plot.caption(figure)


def test_partners_and_alignment_put_a_disguised_unit_under_its_original(consensus):
    figures = (
        nnp.plot.partners(consensus, units=[3, 1]),
        nnp.plot.alignment(SWEEP.network(seed=1), NETS[0], units=[3, 1]),
    )
    for figure in figures:
        drawn = [tile(figure.axes[0].images[0], row, 1, (6, 5)) for row in (0, 1)]
        proportional(drawn, [nnp.templates(NETS[0]).weights[1]] * 2)
    assert "1.00" in words(figures[0])


def test_recurrence_draws_trained_and_rotated_at_every_threshold(consensus):
    right = nnp.plot.recurrence(consensus).axes[1]
    lines = {line.get_label(): line.get_xydata() for line in right.lines}
    for name, each in (("trained", consensus), ("rotated", consensus.rotated)):
        expected = [np.mean(each.similarity >= threshold) for threshold in lines[name][:, 0]]
        np.testing.assert_allclose(lines[name][:, 1], expected)


def test_agreement_suspects_and_noise():
    result = nnp.agreement(SWEEP, X, Y)
    left, right = nnp.plot.agreement(result).axes
    misses = sum(net.predict(X) != Y for net in SWEEP)
    assert [bar.get_height() for bar in left.patches] == list(np.bincount(misses))
    np.testing.assert_allclose(right.collections[0].get_offsets()[:, 1], result.accuracy)
    assert right.lines[0].get_ydata() == [result.ensemble_accuracy]

    figure, first = nnp.plot.suspects(result), result.suspects[0]
    drawn = tile(figure.axes[0].images[0], 0, 0, (6, 5))
    proportional(drawn - drawn.min(), X[first] - X[first].min())
    assert figure.axes[0].texts[0].get_text().endswith(f"#{first}")

    bells = [line.get_xydata().T for line in nnp.plot.noise(result).axes[0].lines[1:]]
    widths = [np.sqrt(np.cov(x, aweights=height, ddof=0)) for x, height in bells]
    np.testing.assert_allclose(widths, [result.noise.std, result.noise.sampling_std], rtol=0.01)


def test_barrier_draws_both_lines():
    result = nnp.barrier(*NETS[:2], X, Y, points=3)
    for ax, kind in zip(nnp.plot.barrier(result).axes, ("accuracy", "loss"), strict=True):
        expected = [getattr(line, kind) for line in (result, result.aligned)]
        np.testing.assert_allclose([line.get_ydata() for line in ax.lines], expected)


def test_compare_draws_the_interval_in_points_or_says_there_is_none():
    result = nnp.compare(scored(8, 0.9, 0.8, 0.7), scored(4, 0.5, 0.6, 0.4))
    dots, interval = nnp.plot.compare(result).axes[1].collections
    np.testing.assert_allclose(dots.get_offsets()[:, 1], [40, 20, 30])
    np.testing.assert_allclose(interval.get_segments()[0][:, 1], [5.1586, 54.8414], atol=1e-3)
    alone = nnp.plot.compare(nnp.compare(scored(8, 0.9), scored(4, 0.5)))
    assert "One seed gives no interval" in words(alone)


def test_cka_draws_the_matrix_with_its_names():
    result = nnp.cka_matrix({"$a$": NETS[0], "b": NETS[1]}, X)
    ax = nnp.plot.cka(result).axes[0]
    np.testing.assert_allclose(ax.images[0].get_array(), result.values)
    assert ax.get_yticklabels()[1].get_text() == r"\$a\$ · Dense_1"


def test_results_show_themselves_in_a_notebook(consensus):
    votes = nnp.agreement(SWEEP.select(seed=0), X, Y)
    line, matrix = nnp.barrier(*NETS[:2], X, Y, points=2), nnp.cka_matrix(SWEEP, X)
    paired = nnp.compare(scored(8, 0.9), scored(4, 0.5))
    for result in (consensus, votes, votes.noise, line, matrix, paired):
        assert np.ptp(Image.open(io.BytesIO(result._repr_png_()[0])).convert("L")) > 200
        assert len(repr(result)) < 500


def test_tables_regression_and_dead_units_are_drawn_in_a_users_axes():
    x, layers = X.reshape(200, -1)[:, :2], [random_layers(2, 3, 1, seed=n) for n in range(2)]
    layers[0][0][1][0] = -99
    nets = [
        nnp.Network.from_weights(each, output="linear", features=("$u", "v$")) for each in layers
    ]
    result = nnp.consensus(seeds_of(nets), x)
    figure = Figure()
    axes = figure.subplots(2, 2).ravel()
    assert nnp.plot.consensus(result, units=[0, 1], ax=axes[0]) is figure
    assert nnp.plot.partners(result, units=[0, 1], ax=axes[1]) is figure
    assert nnp.plot.recurrence(result, ax=axes[2]) is figure
    assert nnp.plot.barrier(nnp.barrier(*nets, x, x[:, 0], points=2), ax=axes[3]) is figure
    figure.savefig(io.BytesIO())
    assert all(text in words(figure) for text in ("1 dead unit", "$u, v$", "squared error"))
    with pytest.raises(nnp.NnprobeError, match=r"nnprobe\.agreement"):
        nnp.plot.suspects(result)
