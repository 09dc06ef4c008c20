import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnprobe as nnp

# Each input is its own position, so that examples can be followed.
LABELS = np.repeat([0, 1, 2], [600, 300, 100])
DATA = nnp.Dataset.from_arrays(np.arange(1000), LABELS)


def positions(split):
    return split.x[:, 0].astype(int)


@given(st.integers(3, 720), st.integers(0, 3))
def test_subsets_are_exact_stratified_and_nested(size, seed):
    small, whole = DATA.subset(size, seed=seed), DATA.subset(720, seed=seed)
    assert len(small.train.y) == len(small.holdout()[0]) == size
    assert np.abs(np.bincount(small.train.y) - size * np.array([0.6, 0.3, 0.1])).max() <= 1
    assert small.train.y.tolist() == LABELS[positions(small.train)].tolist()
    assert positions(small.train).tolist() == positions(whole.train)[:size].tolist()
    assert np.shares_memory(small.train.x, whole.train.x)
    assert whole.subset(size, seed=seed).fingerprint == small.fingerprint


def test_derived_sets_validate_on_the_parents_own_rows():
    kept, held = DATA.holdout()
    sets = [DATA.subset(50), DATA.with_label_noise(1), DATA.with_label_noise(1).subset(9, seed=1)]
    for data in sets:
        assert data.validation is sets[0].validation
        assert data.test is DATA.test
        assert set(positions(data.train)) <= set(positions(DATA.train)[kept])
    assert positions(sets[0].validation).tolist() == positions(DATA.train)[held].tolist()
    assert sets[0].validation.y.tolist() == LABELS[positions(sets[0].validation)].tolist()
    assert DATA.subset(50, seed=1).fingerprint != sets[0].fingerprint


def test_noise_redraws_its_share_evenly_and_grows_by_adding():
    clean, some, more = (DATA.with_label_noise(share) for share in (0, 0.3, 1))
    assert clean.train.y.tolist() == LABELS[positions(clean.train)].tolist()
    changed = some.train.y != clean.train.y
    assert changed.mean() == pytest.approx(0.3 * 2 / 3, abs=0.03)
    assert (some.train.y == more.train.y)[changed].all()
    assert np.bincount(more.train.y) / 720 == pytest.approx([1 / 3] * 3, abs=0.06)
    assert clean.train.x is more.train.x


def test_noisy_targets_are_other_training_targets():
    data = nnp.Dataset.from_arrays(np.arange(500), np.arange(500) + 0.5)
    noisy = data.with_label_noise(0.25).train
    assert np.mean(noisy.y != noisy.x[:, 0] + 0.5) == pytest.approx(0.25, abs=0.01)
    assert set(noisy.y) <= set(noisy.x[:, 0] + 0.5)


def test_the_steps_compose_in_either_order_and_can_be_replayed():
    noisy = DATA.with_label_noise(0.5, seed=2)
    one, other = noisy.subset(100), DATA.subset(100).with_label_noise(0.5, seed=2)
    assert np.shares_memory(one.train.x, other.train.x)
    labels = dict(zip(positions(noisy.train), noisy.train.y, strict=True))
    assert [labels[i] for i in positions(one.train)] == one.train.y.tolist()
    steps = json.loads(json.dumps(one.derivation))
    for start in (nnp.Dataset.from_arrays(np.arange(1000), LABELS), noisy, one, other):
        assert start.derive(steps).fingerprint == one.fingerprint
    assert other.derive([]) is DATA


def test_a_subset_of_a_truth_table_trains_on_all_its_rows():
    assert [len(part) for part in nnp.load_dataset("xor").subset(3).holdout()] == [3, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DATA.subset(721), "720 training examples, after 80"),
        (lambda: DATA.subset(0.5), "whole number"),
        (lambda: DATA.subset(5, seed=-1), "seed"),
        (lambda: DATA.with_label_noise(20), "from 0 to 1"),
        (lambda: DATA.holdout(1), "below 1"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(nnp.NnprobeError, match=message):
        call()
