import numpy as np
import pytest
import scipy.stats
from crossed import scored
from planted import sweep_of

import nnprobe as nnp

SOURCES = ("init", "order", "interaction")


def planted(rng, size, deviations):
    shapes = [(size, 1), (1, size), (size, size)]
    return sum(d * rng.normal(size=shape) for d, shape in zip(deviations, shapes, strict=True))


def test_a_table_worked_by_hand():
    # Mean squares: 36 for the rows, 16 for the columns, 4 for the rest.
    result = nnp.variance(scored([[6, 0], [-2, -4]], metric="gain"), metric="gain")
    assert [result.init, result.order, result.interaction] == pytest.approx(
        np.array([16, 6, 4]) / 26
    )
    np.testing.assert_allclose(result.table["std"] ** 2, [16, 6, 4])
    np.testing.assert_array_equal(result.values, [[6, 0], [-2, -4]])


@pytest.mark.parametrize("diverged", [(), (1, 6, 11)])
@pytest.mark.parametrize("deviations", [(3, 1, 1), (0, 0, 1), (0, 3, 0.5)])
def test_the_intervals_cover_planted_shares(deviations, diverged):
    rng, truth = np.random.default_rng(0), np.square(deviations) / np.square(deviations).sum()
    stack = scored(np.zeros((4, 4)), diverged=diverged).stacks[0]
    tables = []
    for _ in range(600):
        scores = {"test_accuracy": 0.9 + planted(rng, 4, deviations).ravel() / 1000}
        sweep = sweep_of(stack.replace(members=stack.members._replace(scores=scores)))
        result = nnp.variance(sweep)
        tables.append([[ends[n] for n in SOURCES] for ends in (result.ci_low, result.ci_high)])
    lows, highs = np.moveaxis(tables, 1, 0)
    covered = ((lows <= truth) & (truth <= highs)).mean(0)
    assert 0.94 <= covered.min() <= covered.max() < 0.985  # As docs/seeds.md says.
    assert lows.min() >= 0 and highs.max() <= 1
    assert (result.diverged, np.isnan(result.values).sum()) == (len(diverged),) * 2


def test_many_seeds_pin_the_shares_down():
    rng = np.random.default_rng(0)
    table = 3 * scipy.stats.zscore(rng.normal(size=(24, 1)), ddof=1) + rng.normal(size=(24, 24))
    result = nnp.variance(scored(table, metric="gain"), metric="gain")
    assert 0.8 < result.ci_low["init"] < 0.9 < result.ci_high["init"] < 0.97
    assert result.ci_high["order"] < 0.03


def test_equal_scores_have_no_shares_and_uncrossed_seeds_are_refused():
    result = nnp.variance(scored(np.full((3, 3), 0.1)))
    assert np.isnan([result.init, result.ci_low["order"]]).all()
    assert "no variance" in str(result)
    square = np.random.default_rng(0).random((2, 2))
    for sweep in (
        scored([0.1, 0.2, 0.3]),
        scored(square, diverged=[0]),
        scored(square).select(seed=[0, 3]),
    ):
        with pytest.raises(nnp.NotApplicable, match=r"nnp\.seeds\(init=4, order=4\)"):
            nnp.variance(sweep)
