"""No example is scored on after it was trained on, unless the user hears of it."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest

import nnprobe as nnp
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


@pytest.mark.parametrize(
    "x",
    [
        np.tile(design(2), (25, 1)),
        RNG.integers(0, 2, (500, 8)),
        np.eye(4)[RNG.integers(0, 4, (600, 4))].reshape(600, 16),
        RNG.integers(0, 50, (400, 1)),
        RNG.integers(0, 12, (1000, 3))[:, [0, 1, 2, 0, 0]],
    ],
    ids=["xor", "bits", "one-hot categories", "doses", "correlated"],
)
def test_rows_that_coincide_by_chance_are_split_like_any_others(x):
    y = x[:, :2].sum(axis=1).astype(int) % 2
    data = from_arrays(x, y)
    np.testing.assert_array_equal(data.test.x, x[stratified_holdout(y, 0.2, stratify=True)[1]])
    assert from_arrays(*data.train, test=data.test).notes == ()


def test_copies_across_given_splits_are_counted_aloud():
    x, y = np.random.default_rng(0).integers(0, 256, (60, 4, 4)), np.arange(60) % 2
    with pytest.warns(nnp.DataWarning) as caught:
        from_arrays(x[:40], y[:40], test=(x[33:53], y[33:53]), validation=(x[52:], y[52:]))
    first, second = (str(warning.message) for warning in caught)
    assert first.startswith("7 of the 20 test examples (35.0%) are copies of examples in the train")
    assert second.startswith("1 of the 20 test examples (5.0%) is a copy of examples in the valid")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert from_arrays(x[:40], y[:40], test=(x[40:], y[40:])).notes == ()


def test_a_full_design_of_more_than_sixteen_rows_is_ordinary_data():
    assert from_arrays(design(4), np.arange(16) % 2).is_truth_table
    x, y = design(7), np.arange(128) % 2
    data = from_arrays(x, y)
    assert (data.is_truth_table, len(data.test.y)) == (False, 26)
    assert not shared(data.train.x, data.test.x)
    assert from_arrays(x, y, test=(x, y)).notes[0].startswith("128 of the 128 test examples")
