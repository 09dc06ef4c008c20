"""No example is scored on after it was trained on, and copies count once."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nnprobe as nnp
from nnprobe.data.copies import example_hashes
from nnprobe.data.splitting import stratified_holdout

from_arrays = nnp.Dataset.from_arrays
RNG = np.random.default_rng(0)


def shared(a, b):
    return {row.tobytes() for row in a} & {row.tobytes() for row in b}


def design(factors):
    return np.array(list(itertools.product([0, 1], repeat=factors)))


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize(
    "x",
    [
        RNG.normal(size=(100, 2)),
        RNG.normal(size=(100, 1)),
        RNG.integers(0, 2, (100, 12)),
        RNG.integers(0, 10, (100, 4)),
        RNG.integers(0, 256, (100, 5, 5)),
    ],
    ids=["reals", "one real", "bits", "digits", "images"],
)
def test_copies_stay_on_one_side_of_every_split(x, regression):
    rng = np.random.default_rng(1)
    _, first, inverse = np.unique(x, axis=0, return_index=True, return_inverse=True)
    y = (rng.normal(size=100) if regression else rng.integers(0, 3, 100))[first][inverse.ravel()]
    order = rng.permutation(300) % 100
    data = from_arrays(x[order], y[order])
    assert not shared(data.train.x, data.test.x)
    assert 54 <= len(data.test.y) <= 69
    for share in (None, 0.3):
        kept, held = data.holdout(share)
        assert len(held)
        assert not shared(data.train.x[kept], data.train.x[held])


def test_copies_in_a_table_are_found_behind_identifiers_words_and_gaps(load):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
    table = table.assign(c=rng.choice(["u", "v", ""], 100), label=rng.integers(0, 2, 100))
    data = load(pd.concat([table] * 3, ignore_index=True).to_csv(index_label="id"))
    train, test = ({(row - 2) % 100 for row in data.rows[name]} for name in ("train", "test"))
    assert (len(train), len(test), train & test) == (80, 20, set())


@pytest.mark.parametrize("seed", range(10))
def test_even_a_few_equal_rows_among_coarse_values_stay_together(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2 + seed, (rng.integers(60, 400), 5))
    data = from_arrays(x, x.sum(axis=1) % 2)
    kept, held = data.holdout()
    assert not shared(data.train.x, data.test.x) | shared(data.train.x[kept], data.train.x[held])
    assert len(data.train.y) + len(data.test.y) == len(x)


def test_a_row_that_fills_half_the_data_is_trained_on():
    for start in range(0, 200, 10):
        x = np.insert(np.arange(1.0, 201), start, np.zeros(200))
        data = from_arrays(x, x % 2)
        assert (len(data.test.y), data.test.x.all()) == (40, True)


@pytest.mark.parametrize(("factors", "split_copies"), [(2, False), (4, False), (6, True)])
def test_a_few_recurring_patterns_are_split_like_any_rows(factors, split_copies):
    x = np.tile(design(factors), (25, 1))
    y = x.sum(axis=1) % 2
    data = from_arrays(x, y, split_copies=split_copies)
    np.testing.assert_array_equal(data.test.x, x[stratified_holdout(y, 0.2, stratify=True)[1]])
    again = from_arrays(*data.train, test=data.test, split_copies=split_copies)
    assert (again.fingerprint, again.notes) == (data.fingerprint, ())


def test_copies_across_given_splits_stay_only_in_the_later_one():
    x, y = np.random.default_rng(0).integers(0, 256, (60, 4, 4, 1)), np.arange(60) % 2
    given = {"test": (x[33:53], y[33:53]), "validation": (x[52:], y[52:])}
    with pytest.warns(nnp.DataWarning) as caught:
        data = from_arrays(x[:40], y[:40], **given)
    first, second = (str(warning.message) for warning in caught)
    assert first.startswith("Left out 1 of the 8 validation examples, which the test split has")
    assert second.startswith("Left out 7 of the 40 train examples")
    for name, rows in {
        "train": slice(33),
        "test": slice(33, 53),
        "validation": slice(53, 60),
    }.items():
        np.testing.assert_array_equal(data.splits[name].x, x[rows])
        np.testing.assert_array_equal(data.splits[name].y, y[rows])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(from_arrays(x[:40], y[:40], **given, split_copies=True).train.y) == 40


@pytest.mark.parametrize("regression", [False, True])
def test_copies_count_once_in_a_sampling_error(regression):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    y = x[:, 0] + rng.normal(size=200)
    y = y if regression else y > 0
    once, four = (
        from_arrays(x[:100], y[:100], test=(x[100:].repeat(n, 0), y[100:].repeat(n)))
        for n in (1, 4)
    )
    sweep = nnp.train(once, nnp.MLP(2), seeds=2, steps=5, progress=False)
    expected, found = nnp.sampling_error(sweep, once), nnp.sampling_error(sweep.score(four), four)
    assert found.margin == pytest.approx(expected.margin, rel=1e-4)
    assert "400 examples, which copies make worth 100," in found.note
    if not regression:
        half = stats.norm.ppf(0.975) * np.sqrt(found.score * (1 - found.score) / 100)
        assert found.margin == pytest.approx(half, rel=0.05)
        notes = [nnp.confusion(sweep, *data.test).note for data in (once, four)]
        assert notes[0].split("±")[1] == notes[1].split("±")[1]


def test_hashes_follow_the_values_alone():
    x = np.vstack([design(12), 0.5 - design(12), 255 * design(12)[1:], -design(12)[1:]])
    hashes = example_hashes(x)
    assert len(set(hashes)) == len(x)
    np.testing.assert_array_equal(example_hashes(np.asfortranarray(x, np.float32)), hashes)
    np.testing.assert_array_equal(example_hashes(np.uint8(design(12))), hashes[:4096])
    assert example_hashes(np.array([[-0.0, 0.5]])) == example_hashes(np.array([[0.0, 0.5]]))
    # Saved runs hold hashes. This is SplitMix64's first output for the seed 0.
    assert example_hashes(np.zeros((1, 8))).tolist() == [0xE220A8397B1DCDAF]


def test_a_full_design_of_more_than_sixteen_rows_is_ordinary_data():
    assert from_arrays(design(4), np.arange(16) % 2).is_truth_table
    x, y = design(7), np.arange(128) % 2
    data = from_arrays(x, y)
    assert (data.is_truth_table, len(data.test.y)) == (False, 26)
    assert not shared(data.train.x, data.test.x)
    assert from_arrays(x, y, test=(x, y)).notes[0].startswith("Every train example is a test")
