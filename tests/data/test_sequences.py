"""Texts, generated sequences, soft labels, groups and folds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnprobe as nnp

TEXT = "".join(np.random.default_rng(0).choice(list("abc d\né"), 1003))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_text_is_cut_into_stretches_that_no_window_crosses(tmp_path, encoding):
    (tmp_path / "a.txt").write_text(TEXT, encoding)
    data = nnp.Dataset.from_text(tmp_path / "a.txt", context=16)
    stretches = {"train": TEXT[:852], "validation": TEXT[852:902], "test": TEXT[902:]}
    for name, (x, y) in data.splits.items():
        assert data.decode(x[y >= 0]) == stretches[name][:-1]
        assert "".join(data.decode(y)) == stretches[name][1:]
    assert data.decode(data.encode("a é\n")) == "a é\n"
    assert nnp.load_dataset(data.source, **data.options).fingerprint == data.fingerprint


def test_a_bad_text_is_named(tmp_path):
    path = tmp_path / "a.txt"
    for content, message in {
        TEXT.encode("cp1252"): "For another encoding",
        TEXT.encode("utf-16"): "For another encoding",
        b"a\0b\0" * 500: "null bytes",
        b"too short": "9 characters, too few for a context of 64",
    }.items():
        path.write_bytes(content)
        with pytest.raises(nnp.DataError, match=message):
            nnp.Dataset.from_text(path)
    path.write_bytes(TEXT.encode("cp1252"))
    with pytest.raises(nnp.DataError, match="'z', at position 1, is not in the vocabulary"):
        nnp.Dataset.from_text(path, encoding="cp1252").encode("az")


@given(st.integers(7, 40), st.integers(0, 9))
def test_repeated_tokens_label_only_what_can_be_looked_up(context, seed):
    x, y = nnp.load_dataset("repeated-tokens", size=50, context=context, seed=seed).train
    distances = set()
    for row, labels in zip(x.tolist(), y.tolist(), strict=True):
        assert max(labels) >= 0
        for at, label in enumerate(labels):
            if label >= 0:
                assert row.index(row[at]) < at
                assert row[row.index(row[at]) + 1] == label
                distances.add(at - row.index(row[at]))
    assert len(distances) > 1


def test_modular_addition_has_each_pair_once():
    data = nnp.load_dataset("modular-addition", modulus=7, share=0.3)
    x, y = (np.concatenate(each) for each in zip(data.train, data.test, strict=True))
    assert (len(data.train.y), len(np.unique(x, axis=0))) == (15, 49)
    assert (x[:, :2].sum(1) % 7 == y).all()


@pytest.mark.parametrize(
    ("x", "y", "task", "message"),
    [
        ([[1, 2]], [[1]], "tokens", "both"),
        ([[1.5, 2]], [[1, 2]], "tokens", "inputs hold 1.5"),
        ([[1, 2]], [[1, -100]], "tokens", "labels hold -100"),
        ([[1, 2]], [[-1, -1]], "tokens", "No position"),
        ([[1, 2]], [[2.0, -1.0]], "soft", "apply a softmax"),
    ],
)
def test_bad_labels_are_named(x, y, task, message):
    with pytest.raises(nnp.DataError, match=message):
        nnp.Dataset.from_arrays(x, y, task=task)


@given(st.integers(2, 6), st.integers(0, 5), st.booleans())
def test_folds_test_each_example_once_and_keep_groups_whole(k, seed, grouped):
    rng = np.random.default_rng(seed)
    groups = rng.integers(30, size=120) if grouped else np.arange(120)
    x = np.c_[np.arange(120), groups]
    data = nnp.Dataset.from_arrays(x, groups % 2, groups=groups if grouped else None)
    folds = data.folds(k, seed=seed)
    assert sorted(np.concatenate([f.test.x[:, 0] for f in folds.values()])) == list(range(120))
    for each in (data, *folds.values()):
        sides = [*(each.train.x[rows] for rows in each.holdout()), each.test.x]
        assert sum(len(set(side[:, 1])) for side in sides) == len(set(groups))
        assert set(each.test.y.tolist()) == {0, 1}
    if not grouped:
        assert np.ptp([fold.test.y.sum() for fold in folds.values()]) <= 1
    assert data.derive(folds[1].derivation).fingerprint == folds[1].fingerprint


def test_a_tables_groups_stay_whole_and_each_fold_fills_from_its_own_rows(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"patient": rng.integers(25, size=100), "dose": rng.normal(size=100)})
    table = table.assign(age=rng.normal(size=100), label=table.patient % 2)
    table.loc[::4, "dose"] = np.nan
    table.to_csv(tmp_path / "a.csv", index=False)
    data = nnp.load_dataset(tmp_path / "a.csv", group="patient")
    assert data.features == ("dose", "age")
    for each in (data, *data.folds(3).values()):
        train, test = (table.iloc[np.array(each.rows[name]) - 2] for name in ("train", "test"))
        assert not set(train.patient) & set(test.patient)
        fill = train.iloc[each.holdout()[0]].dose.median()
        assert each.test.x[test.dose.isna(), 0] == pytest.approx(fill, rel=1e-5)
