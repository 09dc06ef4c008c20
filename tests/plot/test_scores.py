"""Learning curves and scores against an axis, tested by the values that they draw."""

import numpy as np
import pytest
import scipy.stats
from drawn import words
from matplotlib.collections import FillBetweenPolyCollection, PathCollection
from matplotlib.colors import rgb_to_hsv, to_rgb
from planted import XOR, stack_of, sweep_of

import nnprobe as nnp

SEEDS = np.array([0.80, 0.84, 0.91])


def configuration(*places, shift=0.0, seeds=3, **settings):
    values = SEEDS[:seeds] + shift
    history = {"train_loss": np.outer(values, [3, 2]), "train_accuracy": np.outer(values, [0.5, 1])}
    scores = {"test_accuracy": values, "test_loss": 1 - values}
    return stack_of([XOR] * seeds, *places, scores=scores, history=history, **settings)


def dots(ax):
    return [c.get_offsets()[:, 1].tolist() for c in ax.collections if isinstance(c, PathCollection)]


def band(ax, x):
    shaded = next(c for c in ax.collections if isinstance(c, FillBetweenPolyCollection))
    corners = shaded.get_paths()[0].vertices
    heights = corners[np.isclose(corners[:, 0], x), 1]
    return heights.min(), heights.max()


def t_interval(values):
    return scipy.stats.t.interval(0.95, len(values) - 1, values.mean(), scipy.stats.sem(values))


def test_curves_are_means_in_their_t_intervals_without_the_diverged():
    figure = nnp.plot.curves(sweep_of(configuration(diverged=[0])))
    loss, accuracy = figure.axes
    np.testing.assert_allclose(loss.lines[0].get_xydata(), [[1, 2.625], [2, 1.75]])
    np.testing.assert_allclose(band(accuracy, 2), np.clip(t_interval(SEEDS[1:]), 0, 1))
    assert "2 seeds" in words(figure) and "1 diverged seed" in words(figure)
    assert loss.get_ylabel() == "train loss"


def test_accuracy_has_a_line_for_each_other_axis_and_a_dot_for_each_seed():
    stacks = [
        configuration({"rate": rate, "width": width}, shift=width / 1e4 - rate)
        for rate in (0.1, 0.2)
        for width in (128, 8, 32)
    ]
    ax = nnp.plot.accuracy(sweep_of(*stacks)).axes[0]
    widths = np.array([8, 32, 128])
    assert (ax.get_xlabel(), ax.get_xscale()) == ("width", "log")
    np.testing.assert_allclose(ax.lines[0].get_data(), [widths, SEEDS.mean() + widths / 1e4 - 0.1])
    np.testing.assert_allclose(band(ax, 32), t_interval(SEEDS + 32e-4 - 0.1))
    np.testing.assert_allclose(dots(ax)[5], SEEDS + 128e-4 - 0.2)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0.1", "0.2"]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["relu", "$a$"], ["relu", r"\$a\$"]),
        ([(4, 2), (8,)], ["(4, 2)", "(8,)"]),
        ([16, None, 4], ["none", "4", "16"]),
        ([1e-2, 0.0, 1e-4, 1e-3], ["0", "0.0001", "0.001", "0.01"]),
        ([0.01, 0.1, 1e30], ["0.01", "0.1", "1e+30"]),
        ([True, False], ["True", "False"]),
        ([3, "auto"], ["3", "auto"]),
    ],
)
def test_any_axis_values_get_their_ticks_and_their_seeds(values, labels):
    places = [{} if value is None else {"kind": value} for value in values]
    ax = nnp.plot.accuracy(sweep_of(*map(configuration, places))).axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == labels
    assert dots(ax) == [SEEDS.tolist()] * len(values)


def test_a_linear_model_starts_the_line_of_every_width():
    linear = configuration({"depth": 0, "width": 8}, {"depth": 0, "width": 16})
    deep = [configuration({"depth": 1, "width": width}) for width in (8, 16)]
    result = nnp.scores(sweep_of(linear, *deep), "depth")
    assert [(line.axes, [p.at for p in line.points]) for line in result.lines] == [
        ({"width": 8}, [0, 1]),
        ({"width": 16}, [0, 1]),
    ]
    assert nnp.scores(sweep_of(linear), "parameters").lines[0].points[0].at == 9


def test_diverged_members_are_marked_and_one_seed_has_no_interval():
    lost = configuration({"width": 2}, seeds=1, diverged=[0])
    sweep = sweep_of(configuration({"width": 1}, seeds=1), lost)
    figure = nnp.plot.accuracy(sweep, metric="test_error")
    assert dots(figure.axes[0]) == [[pytest.approx(0.2)], []]
    assert "1 diverged" in words(figure) and "Intervals" not in words(figure)
    assert "2 (1 diverged)" in words(nnp.plot.curves(sweep))
    assert "1 diverged" in words(nnp.plot.accuracy(sweep_of(lost)))
    with pytest.raises(nnp.NotApplicable, match="diverged"):
        nnp.plot.curves(sweep_of(lost))


def test_regression_shows_its_loss():
    line = nnp.Network.from_weights([([2], [1])], output="linear")
    sweep = sweep_of(stack_of([line] * 2, scores={"test_loss": [3, 5]}))
    assert dots(nnp.plot.accuracy(sweep).axes[0]) == [[3, 5]]
    assert [ax.get_ylabel() for ax in nnp.plot.curves(sweep).axes] == ["train loss"]


def test_a_metric_or_axis_that_is_not_there_is_refused():
    sweep = sweep_of(configuration({"width": 1}))
    with pytest.raises(nnp.NnprobeError, match="Choose from: train_accuracy"):
        nnp.plot.curves(sweep, "validation_loss")
    with pytest.raises(nnp.NnprobeError, match="Choose from: width, parameters"):
        nnp.plot.accuracy(sweep, "depth")


def test_a_loss_that_blows_up_leaves_the_others_readable():
    losses = {0.1: [[0.5, 0.1], [0.6, 0.2]], 1e6: [[1e3, 1e9], [1e4, 1e12]]}
    stacks = [
        stack_of([XOR] * 2, {"rate": rate}, history={"train_loss": values})
        for rate, values in losses.items()
    ]
    figure = nnp.plot.curves(sweep_of(*stacks), "train_loss")
    (ax,) = figure.axes
    assert ax.get_yscale() == "log"


def test_each_seed_can_be_drawn_in_place_of_their_mean():
    jumps = np.array([[0, 1, 1, 1], [0, 0, 0, 1.0]])
    sweep = sweep_of(
        stack_of([XOR] * 2, history={"train_loss": 1 - jumps, "train_accuracy": jumps})
    )
    figure = nnp.plot.curves(sweep, "train_accuracy", seeds=True, log=True)
    (ax,) = figure.axes
    assert [line.get_ydata().tolist() for line in ax.lines] == jumps.tolist()
    assert not ax.collections and ax.get_xscale() == "log"
    assert nnp.plot.caption(figure) == "Each line is one of 2 seeds."


def brightness(colour):
    return np.dot(to_rgb(colour), [0.3, 0.6, 0.1])


def test_a_numeric_axis_runs_from_light_to_dark_in_the_lines_and_in_the_legend():
    widths = [32, 2, 128, 8]
    sweep = sweep_of(*(configuration({"width": width}) for width in widths))
    (ax,) = nnp.plot.curves(sweep, "train_loss").axes
    light = [brightness(line.get_color()) for line in ax.lines]
    assert np.argsort(light)[::-1].tolist() == np.argsort(widths).tolist()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["2", "8", "32", "128"]


def test_a_second_axis_chooses_the_hue():
    places = [{"kind": kind, "width": width} for kind in "ab" for width in (2, 4, 8)]
    (ax,) = nnp.plot.curves(sweep_of(*map(configuration, places)), "train_loss").axes
    colours = np.array([to_rgb(line.get_color()) for line in ax.lines]).reshape(2, 3, 3)
    hues = rgb_to_hsv(colours)[..., 0]
    assert np.ptp(hues, axis=1).max() < 0.01 < 0.2 < abs(hues[0, 0] - hues[1, 0])
    assert (np.diff(colours.sum(-1)) < 0).all()


def test_guessing_is_drawn_and_what_does_no_better_is_starred():
    def at(width, accuracy):
        scores = {"test_accuracy": [accuracy] * 2, "validation_accuracy": [accuracy] * 2}
        history = {"validation_accuracy": [[0.95, accuracy]] * 2}
        stack = stack_of([XOR] * 2, {"width": width}, scores=scores, history=history)
        return stack.replace(guessing={"test": 0.95, "validation": 0.95})

    sweep = sweep_of(at(2, 0.95), at(4, 0.99))
    for figure in (nnp.plot.accuracy(sweep), nnp.plot.curves(sweep)):
        (line,) = [each for each in figure.axes[0].lines if each.get_gid() == "guessing"]
        stars = [text.get_position()[1] for text in figure.axes[0].texts if text.get_text() == "*"]
        assert [line.get_ydata()[0]] == stars == [0.95]
        assert "commonest class scores 95.0%. A * marks" in nnp.plot.caption(figure)
    assert "95.0%: width 2 does no better" in str(nnp.compare(*sweep.configurations))
    rare = nnp.confusion(XOR, [[0, 0]] * 20, [0] * 19 + [1])
    assert "95.0%: this does no better" in rare.note


@pytest.mark.parametrize(("widths", "places"), [([8], [0, 1]), ([8, 16], [0, 0.85, 1.15])])
def test_an_axis_that_only_some_have_does_not_lead(widths, places):
    mlps = [configuration({"width": width, "model": "mlp"}) for width in widths]
    sweep = sweep_of(configuration({"model": "linear"}), *mlps)
    ax = nnp.plot.accuracy(sweep).axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["linear", "mlp"]
    assert np.concatenate([line.get_xdata() for line in ax.lines]) == pytest.approx(places)
    assert (ax.get_legend() is None) == (len(widths) == 1)
    assert nnp.scores(sweep_of(configuration({}), configuration({"width": 8}))).axis == "width"


@pytest.mark.parametrize("ends", [[0.9], [0.53, 0.9], [0.47, 0.9]])
def test_the_word_guessing_covers_no_curve(ends):
    def rising(end):
        curve = np.r_[np.linspace(0.3, end, 30), np.full(70, end)]
        stack = stack_of([XOR], {"end": end}, history={"validation_accuracy": [curve]})
        return stack.replace(guessing={"validation": 0.5})

    figure = nnp.plot.curves(sweep_of(*map(rising, ends)))
    figure.draw_without_rendering()
    ax = figure.axes[0]
    (box,) = [text.get_window_extent() for text in ax.texts if text.get_text() == "guessing"]
    curves = [line.get_xydata() for line in ax.lines if line.get_gid() != "guessing"]
    assert box.count_contains(ax.transData.transform(np.concatenate(curves))) == 0
