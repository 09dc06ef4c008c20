"""Consensus's two nulls, and its recurrence over references."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnprobe.probes.seeds import search
from nnprobe.probes.seeds.recurrence import OverallRecurrence, overall_recurrence
from nnprobe.probes.seeds.rotation import rotated

POOL = np.linspace(0.95, 0.05, 24)  # The chance that a seed learns each feature.


def crossed(inits, orders):
    return np.array(np.divmod(np.arange(inits * orders), orders))


def learned(rng, pairs):
    """Each member's features. Its initialisation decides half of them, and its order the rest."""
    halves = [rng.random((labels.max() + 1, 12))[labels] for labels in pairs]
    return np.stack(halves, -1).reshape(-1, 24) < POOL


def shares(features):
    """The share of each member's features that each other member has."""
    return features @ features.T.astype(float) / features.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("pairs", "reach"),
    [
        (np.tile(np.arange(4), (2, 1)), 8),
        (np.tile(np.arange(16), (2, 1)), 8),
        (np.tile(np.arange(32), (2, 1)), 2),
        (crossed(4, 4), 8),
    ],
)
def test_the_interval_covers_the_configurations_true_recurrence(pairs, reach):
    rng, count = np.random.default_rng(0), pairs.shape[1]
    many = rng.random((200_000, 24)) < POOL
    truth = np.mean(many @ POOL / many.sum(1))
    paired = np.zeros((count, count), bool)
    for row, others in search.plan(pairs, reach).items():
        paired[row, others] = paired[others, row] = True
    results = [
        overall_recurrence(np.where(paired, shares(learned(rng, pairs)), np.nan), pairs[0], pairs)
        for _ in range(400)
    ]
    means, lows, highs = np.array([(r.mean, r.ci_low, r.ci_high) for r in results]).T
    assert means.mean() == pytest.approx(truth, abs=0.01)
    assert np.mean((lows <= truth) & (truth <= highs)) > 0.92
    assert np.mean(highs - lows) < (2.5 if count == 4 else 1.9) * 2 * 1.96 * means.std()


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 8))
def test_members_are_paired_only_if_they_share_nothing_that_others_lack(inits, orders, reach):
    pairs = crossed(inits, orders)
    allowed = {
        (a, b)
        for a, b in itertools.permutations(range(inits * orders), 2)
        if (inits == 1 or pairs[0, a] != pairs[0, b])
        and (orders == 1 or pairs[1, a] != pairs[1, b])
    }
    plan = search.plan(pairs, reach)
    found = {(row, other) for row, others in plan.items() for other in others}
    assert found <= allowed and sorted(plan) == list(range(inits * orders))
    assert {row for row, _ in found} == {row for row, _ in allowed}
    if 2 * reach + 1 >= inits * orders:
        assert found | {(b, a) for a, b in found} == allowed


def test_a_rotation_keeps_firing_rates_and_the_sums_space_but_not_the_units():
    rng = np.random.default_rng(0)
    sums = (rng.normal(size=(3000, 16)) + np.linspace(-1, 1, 16)).astype(np.float32)
    activations = np.maximum(sums, 0)
    mixed = rotated(sums, activations, rng)
    np.testing.assert_array_equal(np.sort(mixed, 0), np.sort(activations, 0))
    assert np.corrcoef(mixed.T, activations.T)[:16, 16:].max() < 0.8
    for unit in mixed.T:  # Where it fires, it is still a linear function of the old sums.
        rows = np.column_stack([sums, np.ones(3000)])[unit > 0]
        assert (
            np.corrcoef(rows @ np.linalg.lstsq(rows, unit[unit > 0])[0], unit[unit > 0])[0, 1]
            > 0.99
        )


def test_a_rotation_gives_equal_inputs_equal_activations():
    rng = np.random.default_rng(0)
    sums = rng.normal(size=(200, 4)).astype(np.float32)
    sums[:120] = 0.5
    mixed = rotated(sums, np.tanh(sums), rng)
    assert (mixed[:120] == mixed[0]).all() and mixed[120:].std(0).all()


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.5, 0.41, 0.59), "50% (41% to 59%)"),
        ((0.002, 0, 0.004), "0.2% (0.0% to 0.4%)"),
        ((0, 0, 0), "0%"),
        ((0.25, np.nan, np.nan), "25%"),
    ],
)
def test_an_interval_is_written_only_with_ends_that_differ(numbers, text):
    assert str(OverallRecurrence(*numbers, np.arange(3), np.zeros(3))) == text
