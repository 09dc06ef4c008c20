"""Each column's kind is decided once, from the types and the text that the file has."""

import datetime
import decimal
import io

import numpy as np
import pandas as pd
import pytest

import nnprobe as nnp
from nnprobe.data.readers.new_rows import read_new_rows
from nnprobe.data.readers.table_files import Format

N = 60
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"a": RNG.normal(size=N).round(2), "label": ["up", "down"] * (N // 2)})
FORMATS = ["csv", "xlsx", "parquet"]


def content(frame, suffix):
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(stream := io.BytesIO(), index=False)
    return stream.getvalue()


@pytest.fixture
def saved(load):
    """Load a table with further columns, which repeat the given values."""

    def saved(suffix, columns, **options):
        more = {name: list(values) * (N // len(values)) for name, values in columns.items()}
        return load(content(BASE.assign(**more), suffix), f"t.{suffix}", **options)

    return saved


def by_row(data):
    order = np.argsort(data.rows["train"] + data.rows["test"])
    return [np.concatenate(parts)[order] for parts in zip(data.train, data.test, strict=True)]


def new_rows(data, path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_new_rows(path, Format(), data.input_shape, data.features, data.encoding)[0]


def test_stored_numbers_take_no_decimal_mark_from_text(saved):
    lengths = [7.363, 1.25, 2.0]
    data = saved("xlsx", {"length": lengths, "width": ["4,2", 3.125, "1.000,5"]})
    np.testing.assert_allclose(by_row(data)[0][:3, 1:].T, [lengths, [4.2, 3.125, 1000.5]], 1e-6)
    data = saved("parquet", {"price": [decimal.Decimal("1.250")] * 2}, decimal=",")
    assert set(data.train.x[:, 1]) == {1.25}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "wards", [["01", "02", "A1"], ["01", "02", "10"], ["1.1", "1.10", "x", "x"]]
)
def test_categories_stay_as_typed_and_new_rows_follow_them(saved, tmp_path, suffix, wards):
    data = saved(suffix, {"ward": wards})
    assert data.features[1:] == tuple(f"ward: {ward}" for ward in wards[:3])
    new = pd.DataFrame({"ward": wards[:2], "a": 0.5})
    for other in FORMATS:
        x = new_rows(data, tmp_path / f"new.{other}", content(new, other))
        assert x.tolist() == [[0.5, 1, 0, 0], [0.5, 0, 1, 0]]


def test_a_code_that_pandas_made_a_number_is_found(saved):
    encoding = saved("csv", {"ward": ["01", "02", "A1"]}).encoding
    assert encoding.encode(pd.DataFrame({"ward": [2.0], "a": 0})).tolist() == [[0, 0, 1, 0]]


def test_text_and_categories_keep_their_stored_type(saved, load):
    assert saved("xlsx", {"b": ["1", "2"], "c": [1, 2]}).features == ("a", "b: 1", "b: 2", "c")
    frame = BASE.assign(
        b=pd.Categorical(["5.0", "10"] * 30), label=pd.Categorical(["1", "-1"] * 30)
    )
    data = load(frame.to_parquet(), "t.parquet")
    assert (data.features, data.classes) == (("a", "b: 5.0", "b: 10"), ("-1", "1"))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1.10", "1.2", "1.1"], ("1.1", "1.10", "1.2")),
        (["007", "7", "10"], ("007", "7", "10")),
        (["1.0", "0.0", "1"], ("0", "1")),
    ],
)
def test_classes_stay_as_typed(saved, labels, classes):
    data = saved("csv", {"label": labels}, task="classification")
    assert data.classes == classes
    assert [classes[k] for k in by_row(data)[1][:3]] == [x.removesuffix(".0") for x in labels]


def test_codes_that_are_equal_as_numbers_need_a_task(saved):
    with pytest.raises(nnp.DataError, match="task='classification' or task='regression'"):
        saved("csv", {"label": ["1.1", "1.10", "1.2"]})
    data = saved("csv", {"label": ["01", "02"]}, task="regression")
    assert by_row(data)[1][:2].tolist() == [1, 2]


def test_letter_case_is_asked_about(saved):
    genes = {"gene": ["AaBb", "AABB", "aabb", "AaBb"]}
    with pytest.raises(nnp.DataError, match=r"row 3, .*'AABB' is nearly.*'merge'.*'keep'"):
        saved("csv", genes)
    assert saved("csv", genes, spellings="merge").features == ("a", "gene: AaBb")
    data = saved("csv", genes, spellings="keep")
    assert data.features == ("a", "gene: AABB", "gene: AaBb", "gene: aabb")
    x = data.encoding.encode(pd.DataFrame({"a": 0, "gene": ["aabb", "aaBB"]}))
    assert x[:, 1:].tolist() == [[0, 0, 1], [0, 0, 0]]
    answers = {"label": ["Yes", "No", "Yes", "No", "yes", "NO"]}
    assert saved("csv", answers, spellings="merge").classes == ("No", "Yes")


@pytest.mark.parametrize(
    "style", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d-%b-%y", "%B %d, %Y", "%H:%M:%S"]
)
def test_dates_are_left_out(saved, style):
    days = [datetime.datetime(2020, 1, day, day).strftime(style) for day in (1, 2, 13)]
    data = saved("csv", {"day": days})
    assert data.features == ("a",)
    assert "'day' (dates or times)" in data.notes[0]
    if style != "%Y-%m-%d":
        with pytest.raises(nnp.DataError, match=r"row 2, .*like 2024-12-31"):
            saved("csv", {"day": days}, keep="day")


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_kept_date_counts_days(saved, tmp_path, suffix):
    days = [datetime.datetime(1970, 1, 2), datetime.datetime(1971, 1, 1, 12), None]
    data = saved(suffix, {"day": days}, keep="day")
    assert by_row(data)[0][:2, 1].tolist() == [1, 365.5]
    assert new_rows(data, tmp_path / "new.csv", "a,day\n0,1970-02-01\n").tolist() == [[0, 31]]


@pytest.mark.parametrize(
    ("word", "levels", "times"), [("<5", 17, 1), ("≥ 20", 4, 40), ("none", 17, 9), ("-", 3, 9)]
)
def test_a_word_among_numbers_is_named(saved, word, levels, times):
    doses = {"dose": [*(i % levels for i in range(N - times)), *[word] * times]}
    with pytest.raises(nnp.DataError, match=f"row {N - times + 2}, .*'{word}'.*keep="):
        saved("csv", doses)
    assert saved("csv", doses, missing=[word]).features == ("a", "dose")
    assert "dose: 1" in saved("csv", doses, keep="dose").features


def test_a_test_file_is_read_by_the_training_kinds(saved, tmp_path):
    columns = {"ward": ["01", "02", "A1"], "label": ["1.1", "1.10", "1.2"]}
    (path := tmp_path / "test.csv").write_text("ward,a,label\n02,9,1.10\n01,8,1.2\n")
    data = saved("csv", columns, task="classification", test=path)
    assert (data.test.x.tolist(), data.test.y.tolist()) == ([[9, 0, 1, 0], [8, 1, 0, 0]], [1, 2])
    path.write_text("ward,a,label\n02,high,1.10\n")
    with pytest.raises(nnp.DataError, match=r"test file.*row 2.*'high' is not a number"):
        saved("csv", columns, task="classification", test=path)


@pytest.mark.parametrize("last", [2.0 ** np.arange(N), np.append(np.arange(N - 1) < 5, 5)])
def test_a_large_last_value_is_no_total(saved, last):
    assert len(by_row(saved("csv", {"b": last, "c": [1, 2]}, keep="b"))[1]) == N


def test_new_rows_may_have_other_headings_and_a_total(saved, tmp_path):
    data = saved("csv", {"ward": ["01", "02", "A1"]})
    text = "WARD;A\n" + "02;1,5\n" * 6 + "Total;9\n"
    with pytest.warns(nnp.DataWarning, match="totals in row 8"):
        assert new_rows(data, tmp_path / "new.csv", text).tolist() == [[1.5, 0, 1, 0]] * 6
    encoding = saved("csv", {"A": [1.5, 2.5]}).encoding
    assert encoding.encode(pd.DataFrame({"A": [1], "a": [2]})).tolist() == [[2, 1]]
    with pytest.raises(nnp.DataError, match=r"lacks 1 .*'A'"):
        encoding.encode(pd.DataFrame({"a": [2]}))
