import crossed
import numpy as np
import pytest
import scipy.stats
from crossed import NET
from planted import stack_of, sweep_of

import nnprobe as nnp

NAN = np.nan


def test_curves_have_each_seeds_values_and_a_band_over_those_still_training():
    losses = [[9, 9, 9], [3, 0.1, NAN], [4, 0.2, 0.3], [5, 2.0, NAN]]
    history = {
        "train_loss": losses,
        "norm": -np.ones((4, 3)),
        "validation_loss": np.full((4, 3), NAN),
    }
    stack = stack_of([NET] * 4, diverged=[0], history=history)
    settings = stack.settings.replace(every=4, steps=10, steps_per_epoch=8)
    result = nnp.curves(sweep_of(stack.replace(settings=settings)))
    (curve,) = result.lines
    assert (curve.steps.tolist(), curve.epochs.tolist()) == ([4, 8, 10], [0.5, 1, 1.25])
    assert (list(curve.metrics), curve.members.tolist()) == (["train_loss", "norm"], [1, 2, 3])
    np.testing.assert_array_equal(curve.values["train_loss"], losses[1:])
    band, first = curve.metrics["train_loss"], scipy.stats.ttest_1samp([3, 4, 5], 0)
    np.testing.assert_allclose(band.mean, [4, 2.3 / 3, 0.3])
    np.testing.assert_allclose(band.ci_low, [first.confidence_interval().low, 0, NAN])
    assert "not stopped" in result.note


@pytest.mark.parametrize("metric", ["test_accuracy", "test_error", "sharpness"])
def test_scores_summary_and_compare_take_the_same_names(metric):
    values = np.random.default_rng(0).uniform(0.9, 1, 9)
    scores = {"test_accuracy": values, "sharpness": -values}
    sweep = crossed.crossed([NET] * 9, 3, 3, scores=scores, diverged=[4])
    (point,) = nnp.scores(sweep, metric=metric).lines[0].points
    row = sweep.summary(metric).iloc[0]
    assert tuple(point.interval) == pytest.approx(tuple(row[["mean", "std", "ci_low", "ci_high"]]))
    np.testing.assert_array_equal(nnp.compare(sweep, sweep, metric=metric).a, point.values)


def test_what_was_not_measured_is_refused():
    sweep, unscored = crossed.scored([0.5, 0.6]), nnp.Sweep.from_networks([NET, NET])
    for probe, message in [
        (lambda: nnp.scores(sweep, metric="test_rmse"), "not measured"),
        (lambda: nnp.scores(sweep, metric="acuracy"), "Unknown metric"),
        (lambda: nnp.curves(sweep, "test_accuracy"), "Choose from: train_loss"),
        (lambda: nnp.curves(unscored), "no history"),
        (lambda: nnp.scores(unscored), r"sweep\.score\(data\)"),
        (lambda: nnp.compare(sweep, unscored), r"sweep\.score\(data\)"),
        (lambda: nnp.variance(unscored), r"sweep\.score\(data\)"),
    ]:
        with pytest.raises(nnp.NnprobeError, match=message):
            probe()
