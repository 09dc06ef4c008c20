"""The experiments' own measures, against answers known in advance."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nnprobe as nnp


def test_intervals_are_those_of_the_textbook(script, tmp_path):
    ex = script("experiment").Experiment(tmp_path, quick=True)
    ex.record("three seeds", [1, 2, 3, np.nan])
    ex.record("one seed", 5)
    three, one = ex.rows
    assert (three.mean, three.count) == (2, 3)
    assert three.ci_high == pytest.approx(2 + 4.3027 / 3**0.5, 1e-4)
    assert np.isnan([one.ci_low, one.ci_high]).all()
    none = ex.record_share("none", [False] * 10)
    assert (none.mean, none.ci_low, none.ci_high) == pytest.approx((0, 0, 100 - 100 * 0.025**0.1))
    percentage = ex.record("two seeds (%)", [10, 90])
    assert (percentage.ci_low, percentage.ci_high) == (0, 100)


def test_a_curve_shifted_by_three_times_the_data_is_worth_three(script):
    sizes = np.array([100, 400, 1600, 6400])
    worth = script("learning_curves").worth(sizes, sizes**-0.4, (3 * sizes) ** -0.4)
    np.testing.assert_allclose(worth, [3, 3, 3, np.nan])


def test_a_barrier_is_measured_from_the_mean_of_its_ends(script):
    assert script("one_basin").heights(np.array([[2.0, 9, 4], [5, 3, 5]])).tolist() == [6, 0]


def test_the_sums_are_right_and_no_pair_is_in_two_splits(script):
    splits = script("grokking").sums().splits.values()
    pairs = {(*map(int, x), int(y)) for split in splits for x, y in zip(*split, strict=True)}
    assert pairs == {(a, b, (a + b) % 23) for a in range(23) for b in range(23)}
    assert sum(len(split.y) for split in splits) == 23**2


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(angle=st.floats(0, 7), flat=st.floats(0, 3))
def test_edge_share_ignores_the_direction_of_an_edge(script, angle, flat):
    down, across = np.mgrid[-1:2, -1:2]
    edge = np.cos(angle) * down + np.sin(angle) * across + flat
    share = script("depth").edge_share(edge[None, :, :, None])
    assert share == pytest.approx(6 / (6 + 9 * flat**2))


def test_blueness_reads_the_border_alone(script):
    weights = np.zeros((3, 32, 32, 3))
    weights[0, :2, :, 2] = weights[1, :2, :, 0] = weights[2, 8:24, 8:24, 2] = 1
    blue_sky, red_sky, blue_middle = script("colour_templates").blueness(weights)
    assert blue_sky == -red_sky > blue_middle == 0


def test_only_training_labels_are_redrawn(script):
    x, y = np.arange(4000.0)[:, None], np.arange(4000) % 10
    noisy = script("double_descent").with_wrong_labels(nnp.Dataset.from_arrays(x, y, test=(x, y)))
    assert np.mean(noisy.train.y != y) == pytest.approx(0.15 * 0.9, abs=0.006)
    np.testing.assert_array_equal(noisy.test.y, y)
