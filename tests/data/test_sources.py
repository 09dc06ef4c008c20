import json
from pathlib import Path

import numpy as np
import pytest
from data_files import write_idx_folder
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import nnprobe as nnp


def test_the_embedded_digits_are_mixed_and_rightly_labelled():
    data = nnp.load_dataset("mnist-5k")
    assert (data.train.x.shape, data.test.x.shape) == ((4000, 28, 28, 1), (1000, 28, 28, 1))
    for _, y in (data.train, data.test):
        assert (np.sort(y.reshape(-1, 10)) == np.arange(10)).all()
    nearest = KNeighborsClassifier(1).fit(data.train.x.reshape(4000, -1), data.train.y)
    assert nearest.score(data.test.x[:200].reshape(200, -1), data.test.y[:200]) > 0.9


@pytest.mark.slow
def test_the_embedded_digits_are_the_first_500_of_each_in_mnist(real_data):
    x, y = nnp.load_dataset(real_data / "mnist").train
    expected = {(image.tobytes(), k) for k in range(10) for image in x[y == k][:500]}
    splits = nnp.load_dataset("mnist-5k").splits.values()
    assert {(i.tobytes(), k) for split in splits for i, k in zip(*split, strict=True)} == expected


def test_boolean_functions_compute_what_their_names_say():
    meanings = {"false": "0", "true": "1", "and": "a and b", "or": "a or b", "xor": "a != b"}
    meanings |= {"nand": "not (a and b)", "nor": "not (a or b)", "xnor": "a == b"}
    tables = set()
    for number, name in enumerate(nnp.BOOLEAN_FUNCTIONS):
        data = nnp.load_dataset(name)
        formula = meanings.get(name, name.replace("-implies-", "<=").replace("-", " "))
        assert data.train.y.tolist() == [eval(formula, {"a": a, "b": b}) for a, b in data.train.x]
        assert data.is_truth_table
        assert nnp.load_dataset(f"boolean-{number}").fingerprint == data.fingerprint
        tables.add(data.fingerprint)
    assert len(tables) == 16


def test_size_and_noise_turn_a_truth_table_into_clusters():
    data = nnp.load_dataset("xor", size=1000, noise=0.05)
    x, y = data.train
    assert (len(y), len(data.test.y), data.is_truth_table) == (800, 200, False)
    np.testing.assert_array_equal(y, x.round().sum(axis=1) % 2)
    assert np.std(x - x.round()) == pytest.approx(0.05, rel=0.1)


@pytest.mark.parametrize(
    ("name", "by_a_line", "by_neighbours"),
    [("linear", True, True), ("circle", False, True), ("spiral", False, True), ("random", 0, 0)],
)
def test_what_separates_each_two_input_set(name, by_a_line, by_neighbours):
    data = nnp.load_dataset(name, size=500)
    assert np.abs(data.train.x).max() <= 1
    for model, solves in (
        (LogisticRegression(), by_a_line),
        (KNeighborsClassifier(1), by_neighbours),
    ):
        score = model.fit(*data.train).score(*data.test)
        assert score == 1 if solves else score < 0.75


def test_source_and_options_give_the_same_data_again(tmp_path, monkeypatch):
    write_idx_folder(tmp_path / "digits")
    monkeypatch.chdir(tmp_path)
    loaded = [
        nnp.load_dataset("digits", label=None),
        nnp.load_dataset("Spiral", size=np.int64(40), noise=np.float32(0.25), seed=3),
    ]
    monkeypatch.chdir("/")
    for data in loaded:
        source, options = json.loads(json.dumps([data.source, data.options]))
        assert nnp.load_dataset(source, **options).fingerprint == data.fingerprint
    assert nnp.load_dataset("spiral", size=40, noise=0.25).fingerprint != loaded[1].fingerprint


def test_a_folder_does_not_hide_a_name(tmp_path, monkeypatch):
    write_idx_folder(tmp_path / "circle")
    monkeypatch.chdir(tmp_path)
    shapes = [nnp.load_dataset(s).input_shape for s in ("circle", "./circle", Path("circle"))]
    assert shapes == [(2,), (28, 28, 1), (28, 28, 1)]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("mnist-5k", {"noise": 1}, "'noise' does not apply to mnist-5k"),
        ("mnist", {"resize": 8}, "'resize' does not apply to mnist"),
        ("xor", {"label": "a"}, "Its options are size, noise, seed"),
        ("xor", {"size": 2.5}, "size must be"),
        ("xor", {"size": 10**12}, "size must be"),
        ("circle", {"noise": -1}, "noise is"),
        ("mnist-6k", {}, "Did you mean 'mnist-5k'"),
        ("irs.csv", {}, "Did you mean './iris.csv'"),
        ("x" * 5000, {}, "Found no file"),
        ("empty", {}, "empty is empty"),
        (".", {}, "holds no images"),
        ("model.pkl", {}, "not a kind of file"),
        (np.zeros(3), {}, "from_arrays"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_sources_and_options_are_refused(tmp_path, monkeypatch, source, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "iris.csv").touch()
    (tmp_path / "model.pkl").write_bytes(b"\x80\x04\x95\x0b\0\0\0")
    with pytest.raises(nnp.DataError, match=message):
        nnp.load_dataset(source, **options)
