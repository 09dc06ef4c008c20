import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnprobe as nnp
from nnprobe.data.splitting import stratified_holdout

X = np.arange(40.0).reshape(20, 2)
Y = np.arange(20) % 2
from_arrays = nnp.Dataset.from_arrays


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_the_hold_out_is_unrelated_to_data_drawn_with_a_common_seed(seed):
    x = np.random.default_rng(seed).uniform(size=2000)
    data = from_arrays(x, 2 * x)
    assert data.test.x.mean() == pytest.approx(0.5, abs=0.05)


def test_a_stratified_fifth_is_held_out_and_order_is_kept():
    data = from_arrays(np.arange(100), [0] * 70 + [1] * 20 + [2] * 10)
    assert np.bincount(data.test.y).tolist() == [14, 4, 2]
    assert sorted([*data.train.x.flat, *data.test.x.flat]) == list(range(100))
    assert all((np.diff(x[:, 0]) > 0).all() for x, _ in (data.train, data.test))
    assert (data.validation, data.is_truth_table, data.source) == (None, False, "arrays")
    assert repr(data) == "<Dataset 'arrays': 80 train, 20 test; inputs 1 float32; 3 classes>"


@given(st.lists(st.integers(0, 5), min_size=1, max_size=60), st.floats(0, 0.99))
def test_a_hold_out_is_a_partition_that_keeps_every_class(labels, share):
    y = np.array(labels)
    kept, held = stratified_holdout(y, share, stratify=True)
    assert sorted([*kept, *held]) == list(range(len(y)))
    assert set(y[kept]) == set(y)
    wanted = max(1, round(share * len(y))) if share else 0
    assert len(held) == min(wanted, len(y) - len(set(y)))


@pytest.mark.parametrize(
    ("labels", "classes", "names", "indices"),
    [
        (["dog", "cat"], None, ("cat", "dog"), [1, 0]),
        ([b"n10", b"n9"], None, ("n9", "n10"), [1, 0]),
        ([True, False], None, ("False", "True"), [1, 0]),
        ([10, 2], None, ("2", "10"), [1, 0]),
        ([1.0, -1.0], None, ("-1", "1"), [1, 0]),
        ([[2], [1]], None, ("1", "2"), [1, 0]),
        ([[0, 0, 1], [1, 0, 0]], None, ("0", "1", "2"), [2, 0]),
        ([2, 0], ["a", "b", "c"], ("a", "b", "c"), [2, 0]),
        ([True, False], ["no", "yes"], ("no", "yes"), [1, 0]),
        (["a", "c"], ["c", "b", "a"], ("c", "b", "a"), [2, 0]),
        ([3, 1], [1, 2, 3], ("1", "2", "3"), [2, 0]),
    ],
)
def test_labels_index_the_classes(labels, classes, names, indices):
    data = from_arrays(X[:4], labels * 2, test=(X[4:5], labels[:1]), classes=classes)
    assert data.classes == names
    np.testing.assert_array_equal(data.train.y, np.int32(indices * 2), strict=True)
    assert data.test.y.tolist() == indices[:1]


@pytest.mark.parametrize(("y", "task"), [(X[:, 0] / 7, None), (X / 7, None), (Y, "regression")])
def test_regression_keeps_real_targets(y, task):
    data = from_arrays(X, y, test=(X, y), task=task)
    assert data.classes is None
    np.testing.assert_array_equal(data.train.y, y.astype(np.float32), strict=True)


def test_targets_keep_the_digits_that_tell_them_apart(load, tmp_path):
    y = 1.7e9 + np.arange(20) * 2.5
    np.savez(tmp_path / "a.npz", x=X, y=y)
    table = pd.DataFrame({"a": X[:, 0] / 7, "target": y})
    for data in (from_arrays(X, y), nnp.load_dataset(tmp_path / "a.npz"), load(table.to_csv())):
        assert sorted([*data.train.y, *data.test.y]) == y.tolist()
        assert data.subset(5).with_label_noise(0.5).train.y.dtype == np.float64


def test_images_get_a_channel_and_stay_bytes():
    images = np.arange(20 * 6).reshape(20, 2, 3)
    data = from_arrays(images, Y, test=(images, Y))
    np.testing.assert_array_equal(data.train.x, images[..., None].astype(np.uint8), strict=True)
    wide = from_arrays(images * 100, Y, test=(images * 100, Y))
    assert (wide.train.x.dtype, wide.train.x.max()) == (np.float32, 11900)


def test_pandas_tables_give_their_names():
    frame = pd.DataFrame(X, columns=["a", "b"])
    data = from_arrays(frame, pd.Series(["u", "v"] * 10, dtype="category"))
    assert (data.features, data.classes) == (("a", "b"), ("u", "v"))
    assert from_arrays(frame, frame.a / 7).targets == ("a",)
    assert from_arrays(frame, frame / 7).targets == ("a", "b")
    with pytest.raises(nnp.DataError, match="columns must be"):
        from_arrays(frame, Y, test=(frame[["b", "a"]], Y))


@pytest.mark.parametrize("low", [0, -1])
def test_a_truth_table_trains_and_scores_on_all_rows(low):
    x = np.where(np.indices((2, 2, 2)).reshape(3, -1).T, 1, low)
    data = from_arrays(x, x.sum(axis=1) > 1)
    assert data.is_truth_table
    assert data.train.x.tolist() == data.test.x.tolist() == x.tolist()


def test_the_fingerprint_follows_the_content_alone():
    data = from_arrays(X, Y)
    assert dataclasses.replace(data, source="elsewhere").fingerprint == data.fingerprint
    assert from_arrays(np.asfortranarray(X), Y.tolist()).fingerprint == data.fingerprint
    others = [from_arrays(X + 1, Y), from_arrays(X, 1 - Y), from_arrays(X, Y, classes=["a", "b"])]
    assert len({d.fingerprint for d in [data, *others]}) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": np.where(X == 7, np.nan, X)}, r"x\[3, 1\] is nan"),
        ({"x": X * 1e300}, "infinity"),
        ({"x": X[:0], "y": Y[:0]}, "empty"),
        ({"x": X.astype(str)}, "real numbers"),
        ({"x": [[1, 2], [3]]}, "real numbers"),
        ({"x": np.zeros((20, 3, 8, 8))}, "channels first"),
        ({"y": Y[:19]}, "20 inputs but 19 labels"),
        ({"y": Y * 0}, "single class"),
        ({"y": Y * 0, "test": (X, Y)}, "single class"),
        ({"y": np.where(Y, np.nan, 0)}, "position 1 is nan"),
        ({"y": ["a", None] * 10}, "position 1 is missing"),
        ({"y": X[:, 0]}, "task='regression'"),
        ({"y": Y + 1, "classes": ["a", "b"]}, "from 0 to 1.*'2'"),
        ({"y": Y - 1, "classes": ["a", "b"]}, "from 0 to 1.*'-1'"),
        ({"classes": ["a", "a"]}, "must differ"),
        ({"test": (X[:, :1], Y)}, r"test inputs.*\(1,\)"),
        ({"test": (X, Y.astype(str))}, "of one kind"),
        ({"test": X}, "pair"),
        ({"test": (X, Y + 2)}, "shares no class"),
        ({"x": X[:2], "y": Y[:2]}, "Cannot hold out"),
        ({"task": "ranking"}, "task must be"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(nnp.DataError, match=message):
        from_arrays(**{"x": X, "y": Y} | arguments)
