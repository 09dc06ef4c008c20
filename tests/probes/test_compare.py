import crossed
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from planted import random_layers, stack_of, sweep_of

import nnprobe as nnp

NET = nnp.Network.from_weights(random_layers(2, 2))


def scored(values, width, seeds=None, **settings):
    place = {"depth": 1, "width": width}
    stack = stack_of([NET] * len(values), place, scores={"test_accuracy": values}, **settings)
    seeds = stack.members.seeds if seeds is None else np.array(seeds)
    return sweep_of(
        stack.replace(
            members=stack.members._replace(seeds=seeds, init_seeds=seeds, order_seeds=seeds)
        )
    )


@given(st.integers(2, 9), st.integers(0, 999))
def test_it_is_scipys_paired_test_whatever_the_members_order(count, seed):
    rng = np.random.default_rng(seed)
    (a, b), order = rng.random((2, count)), rng.permutation(count)
    result, expected = (
        nnp.compare(scored(a, 8), scored(b[order], 4, order)),
        scipy.stats.ttest_rel(a, b),
    )
    assert result.difference == pytest.approx(np.mean(a - b))
    assert (result.ci_low, result.ci_high) == pytest.approx(
        np.clip(expected.confidence_interval(), -1, 1)
    )
    assert result.p_value == pytest.approx(expected.pvalue)
    assert result.names == ("width 8", "width 4") and "Left out" not in result.note


def test_one_seed_gives_no_interval_and_says_so():
    result = nnp.compare(scored([0.75], 8), scored([0.5], 4))
    assert np.isnan([result.ci_low, result.ci_high, result.p_value]).all()
    assert str(result) == (
        "test_accuracy, (width 8) − (width 4): +0.25. One seed gives no interval. The examples add "
        "a sampling error of ±2.7 to ±3.1 points to each side's score."
    )


def test_a_diverged_member_takes_its_pair_out_and_is_reported():
    result = nnp.compare(scored([0.1, 0.9, 0.8], 8, diverged=[0]), scored([0.5, 0.6, 0.7], 4))
    assert (list(result.seeds), result.difference) == ([1, 2], pytest.approx(0.2))
    assert (result.diverged, result.unpaired) == ((1, 0), (0, 1))
    assert "diverged: 1 of width 8" in str(result)


def test_equal_scores_give_no_test():
    result = nnp.compare(scored([1, 1], 8), scored([1, 1], 4))
    assert (result.difference, result.ci_low, result.ci_high) == (0, 0, 0)
    assert np.isnan(result.p_value)


def test_members_are_paired_by_both_seeds_and_not_by_their_numbers():
    a, b = np.random.default_rng(0).random((2, 3, 4))
    result = nnp.compare(crossed.scored(a), crossed.scored(b[:, :2]), metric="test_error")
    np.testing.assert_allclose(result.a - result.b, (b - a)[:, :2].ravel())
    assert (result.unpaired, result.is_crossed) == ((6, 0), True)
    one_start = nnp.compare(crossed.scored(a).select(init_seed=1), crossed.scored(b))
    assert one_start.p_value == pytest.approx(scipy.stats.ttest_rel(a[1], b[1]).pvalue)


def test_a_difference_that_hangs_on_the_initialisation_counts_each_one_once():
    gains = np.array([0.02, -0.01, 0.05, 0.03])
    base = np.random.default_rng(0).uniform(0.5, 0.9, (4, 4))
    result = nnp.compare(crossed.scored(base + gains[:, None]), crossed.scored(base))
    expected = scipy.stats.ttest_1samp(gains, 0)
    assert (result.ci_low, result.ci_high) == pytest.approx(tuple(expected.confidence_interval()))
    assert result.p_value == pytest.approx(expected.pvalue)
    assert expected.pvalue > 0.1 > 0.01 > scipy.stats.ttest_rel(result.a, result.b).pvalue


def test_scores_from_different_test_sets_are_not_paired():
    a, b = (crossed.scored([0.5, 0.6], test_set=(name, 1000, False)) for name in "ab")
    with pytest.raises(nnp.NotApplicable, match="different test sets"):
        nnp.compare(a, b)


def test_what_cannot_be_paired_is_refused():
    a, b = scored([0.5, 0.6], 8), scored([0.5, 0.6], 4)
    for other, metric, message in [
        (scored([0.5, 0.6], 4, [2, 3]), None, "no seed is ok on both"),
        (sweep_of(*a.stacks, *b.stacks), None, "one configuration"),
        (b, "validation_loss", "not measured"),
        (b, "accuracy", "Unknown metric"),
    ]:
        with pytest.raises(nnp.NnprobeError, match=message):
            nnp.compare(a, other, metric=metric)


@pytest.mark.parametrize("metric", ["test_accuracy", "test_error"])
@pytest.mark.parametrize(
    ("narrow", "verdict"),
    [
        ([0.9] * 6, "The two tie in every seed."),
        ([0.89] * 5 + [0.1], "8 in 6 of 6 seeds. The interval includes zero, so the size of the"),
        ([0.95] * 5 + [0.9], "is better with width 4 in 5 of 6 seeds, and tied in 1."),
        ([0.95] + [0.89] * 4 + [0.9], "8 in 4 of 6 seeds, with width 4 in 1, and tied in 1. The"),
    ],
)
def test_the_verdict_names_the_better_one_and_counts_ties(metric, narrow, verdict):
    assert verdict in nnp.compare(scored([0.9] * 6, 8), scored(narrow, 4), metric=metric).verdict
