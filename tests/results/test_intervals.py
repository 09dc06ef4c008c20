import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from nnprobe.results.intervals import interval, mean_squares, share_interval, wilson_interval


def crossed(inits, orders, holes=0):
    kept = np.sort(np.random.default_rng(1).permutation(inits * orders)[holes:])
    return np.divmod(kept, orders)


def planted(seeds, deviations, repeats=4000):
    """Columns of scores with a true mean of 0, from an init's, an order's and a member's luck."""
    rng, (init, order) = np.random.default_rng(0), seeds
    parts = (init, order, np.arange(len(init)))
    return sum(
        size * rng.normal(size=(labels.max() + 1, repeats))[labels]
        for size, labels in zip(deviations, parts, strict=True)
    )


def coverage(result):
    return np.mean((result.ci_low <= 0) & (result.ci_high >= 0))


def test_an_interval_stays_inside_the_range():
    assert interval([0.49, 0.69], bounds=(0, 1))[2:] == (0, 1)
    losses = [0.001, 0.002, 0.9]
    assert interval(losses, bounds=(0, np.inf))[2:] == (0, interval(losses).ci_high)


@given(st.integers(0, 999))
def test_each_column_is_the_interval_of_the_values_that_it_has(seed):
    rng, seeds = np.random.default_rng(seed), np.array(crossed(3, 3))
    values = np.where(rng.random((9, 2, 5)) < rng.random(), np.nan, rng.normal(size=(9, 2, 5)))
    together, plain = interval(values, seeds=seeds), interval(values)
    for at in np.ndindex(2, 5):
        column = values[:, *at]
        has = ~np.isnan(column)
        alone = interval(column[has], seeds=seeds[:, has])
        np.testing.assert_allclose([part[at] for part in together], alone)
        assert np.isfinite(alone.ci_low) == (has.sum() > 1)
        if has.sum() > 1:
            expected = scipy.stats.ttest_1samp(column[has], 0).confidence_interval()
            assert (plain.ci_low[at], plain.ci_high[at]) == pytest.approx(expected)


def test_nothing_and_equal_values():
    assert np.isnan(interval([])).all()
    assert interval(np.empty((3, 0))).mean.shape == (0,)
    assert interval(np.ones(9), seeds=crossed(3, 3)) == (1, 0, 1, 1)


@pytest.mark.parametrize("seeds", [(range(5), range(5)), ([3] * 5, range(5)), (range(5), [0] * 5)])
def test_seeds_that_all_or_none_share_give_students_interval(seeds):
    values = np.random.default_rng(0).normal(size=5)
    assert interval(values, seeds=seeds) == interval(values)


def test_copies_add_no_certainty():
    scores, (init, order) = np.array([0.3, 0.1, 0.7, 0.4]), crossed(4, 4)
    for seeds in [(init, order), (order, init), (init, np.arange(16))]:
        assert interval(scores[init], seeds=seeds)[2:] == pytest.approx(interval(scores)[2:])


def test_mean_squares_are_the_textbooks():
    table = np.random.default_rng(0).normal(size=(3, 5))
    rest = table - table.mean(0) - table.mean(1)[:, None] + table.mean()
    expected = [5 * table.mean(1).var(ddof=1), 3 * table.mean(0).var(ddof=1), (rest**2).sum() / 8]
    result = mean_squares(table.reshape(-1, 1), crossed(3, 5))
    np.testing.assert_allclose(result.values[:, 0], expected)
    np.testing.assert_allclose([*result.degrees_of_freedom, *result.repeats], [2, 4, 8, 5, 3])


@pytest.mark.parametrize("design", [(2, 2, 1), (2, 8), (3, 3), (4, 4), (4, 4, 4), (8, 8, 20)])
@pytest.mark.parametrize("deviations", [(1, 0, 0.1), (0, 1, 0.1), (1, 1, 0.1), (1, 0.3, 1)])
def test_crossed_seeds_are_covered(design, deviations):
    seeds = crossed(*design)
    covered = coverage(interval(planted(seeds, deviations), seeds=seeds))
    assert 0.935 < covered <= (0.985 if design[0] > 3 else 1)


def test_sixteen_crossed_members_are_not_sixteen_seeds():
    assert coverage(interval(planted(crossed(4, 4), (1, 1, 0.1)))) < 0.75


@given(st.integers(1, 40), st.data())
def test_a_shares_interval_is_scipys(count, data):
    hits = data.draw(st.integers(0, count))
    expected = scipy.stats.binomtest(hits, count).proportion_ci()
    assert share_interval(hits / count, count) == pytest.approx(expected, abs=1e-9)
    expected = scipy.stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson_interval(hits / count, count) == pytest.approx(expected, abs=1e-9)
