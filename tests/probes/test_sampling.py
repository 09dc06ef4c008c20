import numpy as np
import pytest
from crossed import scored
from planted import sweep_of

import nnprobe as nnp
from nnprobe.probes.seeds.sampling import interval_note


def seeds(values, width=128, **settings):
    """Independent seeds: the diagonal of a crossed sweep."""
    count = len(values)
    return scored(np.diag(values), {"width": width}, **settings).select(
        seed=range(0, count**2, count + 1)
    )


def test_the_margin_of_an_accuracy_is_binomial_however_well_the_seeds_agree():
    wide = seeds([0.9719, 0.9721], test_set=("a", 10_000, False))
    for metric in ("test_accuracy", "test_error"):
        result = nnp.sampling_error(wide, metric=metric)
        assert result.margin == pytest.approx(1.96 * np.sqrt(0.972 * 0.028 / 10_000), rel=0.002)
        assert result.note == (
            "Intervals are 95%, over seeds on one test set. Its 10,000 examples add a sampling "
            "error of ±0.32 points."
        )
    narrow = seeds([0.91, 0.93], 8, test_set=("a", 10_000, False))
    assert "±0.32 to ±0.53 points" in nnp.scores(sweep_of(*wide.stacks, *narrow.stacks)).note


def test_a_perfect_score_on_few_examples_is_not_certain():
    result = nnp.sampling_error(seeds([1.0], test_set=("a", 30, False)))
    assert 0.85 < result.ci_low < 0.9 and result.ci_high == pytest.approx(1)
    assert "Intervals" not in result.note


def test_a_truth_table_claims_no_sampling_error():
    result = nnp.sampling_error(seeds([1.0, 0.75], test_set=("a", 4, True)))
    assert np.isnan(result.margin) and result.on_training_rows
    assert "training rows" in result.note and "±" not in result.note


def test_the_note_says_which_seeds_vary():
    sweep = scored(np.random.default_rng(0).random((2, 2)))
    assert "over crossed seeds" in interval_note(sweep)
    assert "from one initialisation" in interval_note(sweep.select(init_seed=0))
    assert "with one data order" in interval_note(sweep.select(order_seed=1))


def regression(rng, count):
    """Targets of very different sizes, of which the networks below leave a fifth unexplained."""
    x = rng.normal(size=(count, 2))
    y = (x + rng.normal(size=(count, 2)) / 2) * [1e4, 1]
    return nnp.Dataset.from_arrays(x[:20], y[:20], test=(x[20:], y[20:]))


@pytest.fixture(scope="module")
def linear():
    scaling = nnp.Scaling(0, [1e4, 1])
    net = nnp.Network.from_weights([(np.eye(2), [0, 0])], output="linear", target_scaling=scaling)
    return nnp.Sweep.from_networks([net, net])


@pytest.mark.parametrize("metric", ["test_rmse", "test_mae", "test_r2", "test_rmse_y2"])
def test_a_regressions_margin_is_the_spread_of_its_score_over_test_sets(linear, metric):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 2000, 2))
    errors = rng.normal(size=x.shape) / 2
    scores = {
        "test_rmse": np.sqrt(np.square(errors * [1e4, 1]).mean((1, 2))),
        "test_mae": np.abs(errors * [1e4, 1]).mean((1, 2)),
        "test_r2": (1 - np.square(errors).mean(1) / (x + errors).var(1)).mean(1),
        "test_rmse_y2": np.sqrt(np.square(errors[..., 1]).mean(1)),
    }[metric]
    data = regression(rng, 2020)
    result = nnp.sampling_error(linear.score(data), data, metric=metric)
    assert result.margin == pytest.approx(1.96 * scores.std(), rel=0.15)


def test_a_regression_needs_the_data_that_it_was_scored_on(linear):
    rng = np.random.default_rng(0)
    sweep = linear.score(regression(rng, 2020))
    assert np.isnan(nnp.sampling_error(sweep).margin)
    with pytest.raises(nnp.NnprobeError, match="test split"):
        nnp.sampling_error(sweep, regression(rng, 2020))
