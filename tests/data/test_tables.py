import gzip
import re
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import nnprobe as nnp
from nnprobe.data.readers import table_files

IRIS = load_iris()
X, WORDS = IRIS.data[::5], IRIS.target_names[IRIS.target[::5]]
NAMES = ("sepal length", "sepal width", "petal length", "petal width")
FRAME = pd.DataFrame(X, columns=NAMES).assign(species=WORDS)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
EXPECTED = nnp.Dataset.from_arrays(X, WORDS)


def with_row(number, row, text=CLEAN):
    lines = text.splitlines()
    lines[number - 1] = row
    return "\n".join(lines) + "\n"


SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons, decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "spaces after commas": CLEAN.replace(",", " , "),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "empty cells as rows": CLEAN.replace("\n", "\n,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,,\n"),
    "an empty first column": "," + CLEAN.rstrip().replace("\n", "\n,"),
    "title": "Iris, measured in 1935\n\n" + CLEAN,
    "padded title": "Iris,,,,\nYear,1935,,,\n,,,,\n" + CLEAN,
    "wide title": "Iris, by Anderson, in Gaspé, Canada\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + FRAME.to_csv(index=False, sep=";", decimal=","),
    "pandas' index": FRAME.to_csv(),
    "R's row names": FRAME.set_axis(range(1, 31)).to_csv(index_label=False),
    "Kaggle's Id": FRAME.to_csv(index_label="Id"),
    "label first": FRAME[["species", *NAMES]].to_csv(index=False),
    "padded labels": CLEAN.replace("setosa", "\u00a0setosa ", 1),
    "doubled tabs": CLEAN.replace(",", "\t").replace("\t0.2", "\t\t0.2"),
    "a source below": CLEAN + "\nSource: Anderson\n",
    "comments above": "# Iris, by Anderson, 1935\n# in cm\n" + CLEAN,
    "single quotes": ",".join(map(repr, FRAME)) + CLEAN[CLEAN.index("\n") :],
    "two files joined": CLEAN.replace("\n7.0", f"\n\ufeff{CLEAN.splitlines()[0]}\n7.0"),
    "totals": CLEAN + ",".join(f"{total:.1f}" for total in X.sum(0)) + ",\n",
    "totals and means": CLEAN + "Total,90,110,36,\nAverage,3,4,1,\n",
    "totals first": with_row(1, f"{CLEAN.splitlines()[0]}\n{X[:, 0].sum():.1f},,,,alle"),
    "subtotals": CLEAN.replace("\n7.0", "\n51,34,14,2,setosa subtotal\n7.0"),
    "gzipped": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_as_people_save_it_gives_the_clean_data(load, form):
    data = load(SAVED_FORMS[form])
    assert (data.fingerprint, data.features) == (EXPECTED.fingerprint, NAMES)


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(index=False, header=False),
        FRAME.to_csv(index=False, header=False, sep=";", decimal=","),
        FRAME.to_csv(index=False, header=False, sep=" "),
        FRAME.to_string(index=False, header=False),
        "Iris\n" + FRAME.to_csv(index=False, header=False),
        FRAME.to_csv(header=False),
        FRAME.set_axis(range(5), axis=1).to_csv(index=False),
        FRAME.set_axis([0, 1, 2, 3, "species"], axis=1).to_csv(index=False),
        FRAME.set_axis([400, 450, 500, 550, "class"], axis=1).to_csv(index=False),
        FRAME.set_axis([1990, 1995, 2001, 2020, "sort"], axis=1).to_csv(index=False),
        "@relation iris\n@inputs a, b, c, d\n@data\n" + FRAME.to_csv(index=False, header=False),
    ],
)
def test_a_header_may_be_absent_or_numeric(load, text):
    assert load(text, label=5 + text.startswith("0,5.1")).fingerprint == EXPECTED.fingerprint


@given(
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n"]),
    header=st.booleans(),
    title=st.sampled_from(["", "Results\n", "\n\n"]),
    columns=st.integers(1, 5),
    seed=st.integers(0, 1000),
)
def test_any_dialect_gives_back_the_numbers(
    tmp_path_factory, separator, decimal, ending, header, title, columns, seed
):
    x = np.random.default_rng(seed).normal(0, 1000, (10, columns)).round(2)
    y = ["a b", "c"] * 5
    text = (
        pd.DataFrame(x, columns=list("pqrst")[:columns])
        .assign(label=y)
        .to_csv(index=False, sep=separator, decimal=decimal, lineterminator=ending, header=header)
    )
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_bytes((title + text).encode())
    assert (
        nnp.load_dataset(path, label=columns + 1).fingerprint
        == nnp.Dataset.from_arrays(x, y).fingerprint
    )


def test_numbers_from_one_are_classes_by_their_own_names(load):
    data = load(FRAME.assign(species=IRIS.target[::5] + 1).to_csv(index=False))
    assert data.classes == ("1", "2", "3")
    np.testing.assert_array_equal(data.train.y, EXPECTED.train.y)


def test_the_label_is_chosen_by_name_or_number_and_options_repeat_the_load(load):
    data = load(CLEAN, label="Petal Width", ignore=("species", 1))
    assert (data.classes, data.features) == (None, NAMES[1:3])
    assert sorted([*data.train.y, *data.test.y]) == sorted(X[:, 3].astype(np.float32))
    assert nnp.load_dataset(data.source, **data.options).fingerprint == data.fingerprint
    assert load(CLEAN, label="4", ignore=[5, 1]).fingerprint == data.fingerprint


def test_whole_quantities_need_a_task(load):
    text = "area,target\n" + "".join(f"{i},{1000 + 37 * i}\n" for i in range(30))
    with pytest.raises(nnp.DataError, match="task='regression'"):
        load(text)
    data = load(text, task="regression")
    np.testing.assert_array_equal(data.train.y, 1000 + 37 * data.train.x[:, 0])


@pytest.mark.parametrize(
    "text",
    [
        "a,b,out\n0,0,0\n0,1,1\n1,0,1\n1,1,0",
        "0,1,1\n0,0,0\n1,0,1\n1,1,0",
        "a;b;out\nFALSE;FALSE;FALSE\nFALSE;TRUE;TRUE\n\nTRUE;FALSE;TRUE\nTRUE;TRUE;FALSE",
    ],
)
def test_a_typed_truth_table_keeps_all_its_rows(load, text):
    data = load(text)
    assert data.is_truth_table
    np.testing.assert_array_equal(data.train.y, data.train.x.sum(axis=1) % 2)


def test_a_thousands_separator_is_not_guessed(load):
    text = "mass;species\n" + "1,250;a\n2,500;b\n" * 3
    with pytest.raises(nnp.DataError, match=r"'1,250'.*decimal="):
        load(text)
    assert set(load(text, decimal=",").train.x.flat) == {1.25, 2.5}
    assert set(load(text, decimal=".").train.x.flat) == {1250, 2500}
    assert set(load(text.replace("1,250", "1.250,5")).train.x.flat) == {1250.5, 2.5}
    with pytest.raises(nnp.DataError, match=r"Row 302.*'1,250'"):
        load("mass\tspecies\n" + "1\ta\n2\tb\n" * 150 + "1,250\ta\n")


@pytest.mark.parametrize("long", [0, 2**30])
def test_a_late_odd_cell_does_not_change_the_numbers_before_it(load, monkeypatch, long):
    """pandas reads a long file's measurements in pieces, so they may mix floats and strings."""
    monkeypatch.setattr(table_files, "_LONG_TEXT", long)
    rows = [f"0,5;1,{i % 997:03};0{i % 2};{'0;' * 61}{'ab'[i % 2]}\n" for i in range(9000)]
    data = load("".join(rows) + rows[0].replace("1,000", "1.000,5"), label=65, split_copies=True)
    found = np.unique([*data.train.x[:, 1], *data.test.x[:, 1]])
    np.testing.assert_allclose(found, [*(1 + np.arange(997) / 1000), 1000.5])
    assert data.features[2:4] == ("column 3: 00", "column 3: 01")


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["kaggle", "no header", "label last", "sorted names"])
def test_kaggles_mnist_layout_is_read_as_images(load, layout):
    x, y = (array[:20] for array in nnp.load_dataset("mnist-5k").train)
    frame = pd.DataFrame(x.reshape(20, -1)).add_prefix("pixel").assign(label=y)
    order = {"label last": list(frame), "sorted names": sorted(frame)}
    frame = frame[order.get(layout, ["label", *frame.columns[:-1]])]
    data = load(frame.to_csv(index=False, header=layout in ("kaggle", "sorted names")))
    assert data.train.x.dtype == np.uint8
    assert data.fingerprint == nnp.Dataset.from_arrays(x, y).fingerprint


PIXELS = ",".join(f"pixel{i}" for i in range(9))
BAD_TABLES = [
    ("Title\n\n" + with_row(4, "5,3,x,1,setosa"), "row 6, column 3 ('petal length'): 'x' is not"),
    (with_row(3, "1e99,3,1,1,setosa"), "row 3, column 1 ('sepal length'): '1e99' is not a finite"),
    (with_row(5, "5,3,1,1,Setosa"), "row 5, column 5 ('species'): 'Setosa' is nearly the same"),
    (with_row(5, "5,3,1,1,setosa."), "'setosa.' is nearly the same as 'setosa'"),
    (with_row(2, "5,1,3,1,1,setosa"), "row 2 has more values"),
    (with_row(9, "5,1,3,5,1,4,0,2,setosa"), "row 9 has more values"),
    (with_row(9, '5,3,1,1,"setosa'), "row 9 opens a quote"),
    (CLEAN[:-16], "row 31 has 3 values, but the table has 5 columns"),
    (with_row(9, "5,1,1,setosa"), "row 9 has 4 values"),
    (with_row(1, "a,b,c,class"), "Row 1 has 4 names over 5 columns"),
    (with_row(1, "5,2,7,1,sort"), "Pass header=True or header=False"),
    (CLEAN[:-4], "'virgin' is the start of another label"),
    ("a,y\n" + "1,1\n2,2\n" * 3 + "3,l\n", "row 8, column 2 ('y'): 'l' is not a number"),
    (FRAME[:10].to_csv(index=False), "a single class, 'setosa'"),
    (FRAME[list(NAMES)].to_csv(index=False), "Cannot tell which column is the label"),
    (PIXELS + "\n0,0,0,0,0,0,0,0,0\n", "pixels, but no label"),
    (
        f"label,{PIXELS}\n1,0,0,300,0,0,0,0,0,0\n2,0,0,0,0,0,0,0,0,0\n",
        "row 2, column 4 ('pixel2'): '300' is not a pixel",
    ),
    (CLEAN.splitlines()[0], "no rows of data"),
    (with_row(3, "5,3,1,1,set\0osa"), "a NUL character in line 3"),
    ("1\n2\n3\n", "a single column"),
    ("\n\n", "empty"),
    ("<!DOCTYPE html><html>404</html>", "web page"),
    (CLEAN.encode("utf-16"), "encoding='utf-16'"),
    (gzip.compress(CLEAN.encode())[:-20], "cut off"),
]


@pytest.mark.parametrize(("text", "message"), BAD_TABLES, ids=[m for _, m in BAD_TABLES])
def test_a_fault_is_named_with_its_file_and_place(load, text, message):
    with pytest.raises(nnp.DataError, match=f"table.csv.*{re.escape(message)}"):
        load(text)


def test_an_unknown_label_lists_the_columns(load):
    with pytest.raises(nnp.DataError, match=r"no column 'sort'.*'petal width', 'species'"):
        load(CLEAN, label="sort")


def test_a_table_past_the_limit_is_refused_even_if_it_packs_small(load, monkeypatch):
    monkeypatch.setattr(table_files, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(nnp.DataError, match="limit for tables"):
        load(gzip.compress(b"1,2\n" * 1000), "table.csv.gz")


def test_a_header_of_numbers_is_a_header(load):
    rows = np.random.default_rng(0).integers(0, 12, (30, 6))
    frame = pd.DataFrame(rows, pd.Index(list("UVW") * 10, name="Shape"), range(1, 7))
    for label in (1, "column 1", "Shape"):
        data = load(frame.to_csv(), label=label)
        assert (data.classes, len(data.train.y), data.features) == (
            tuple("UVW"),
            24,
            tuple("123456"),
        )
    with pytest.raises(nnp.DataError, match="'column 3' for the name, or 'column 2'"):
        load(frame.to_csv(), label=1, ignore="2")
    assert load(frame.to_csv(), label=1, ignore="column 3").features == tuple("13456")


def test_the_header_option_settles_a_first_row(load):
    for row, header in (("5,2,7,1,sort", True), ("a,b,c,class", False)):
        assert load(with_row(1, row), header=header, label=5).fingerprint == EXPECTED.fingerprint
    assert "sort" in load(with_row(1, "5,2,7,1,sort"), header=False, label=5).classes
    with pytest.raises(nnp.DataError, match=r"row 1, column 2: 'x' is not a .*header=True"):
        load(with_row(1, "5.1,x,1.4,0.2,setosa"), label=5)


def test_any_suffix_and_encoding(load):
    text = CLEAN.replace("species", "espèce")
    for encoding in ("cp1252", "utf-16"):
        data = load(text.encode(encoding), "iris.tra", encoding=encoding, label=5)
        assert (data.fingerprint, data.label) == (EXPECTED.fingerprint, "espèce")
    with pytest.raises(nnp.DataError, match="Unknown encoding"):
        load(text, encoding="klingon")


def test_excel_sheets(tmp_path):
    path = tmp_path / "t.xlsx"
    FRAME.to_excel(path, index=False, startrow=2, startcol=1)
    data = nnp.load_dataset(path)
    assert (data.fingerprint, data.features) == (EXPECTED.fingerprint, NAMES)
    assert sorted(data.rows["train"] + data.rows["test"]) == list(range(4, 34))
    with pd.ExcelWriter(path) as book:
        FRAME[:5].to_excel(book, sheet_name="pilot", index=False)
        FRAME.to_excel(book, sheet_name="all", index=False)
    with pytest.raises(nnp.DataError, match="sheet='pilot' or sheet='all'"):
        nnp.load_dataset(path)
    for sheet in ("all", 2):
        assert nnp.load_dataset(path, sheet=sheet).fingerprint == EXPECTED.fingerprint


def test_parquet_gives_what_its_csv_gives(load):
    frame = FRAME.assign(
        species=FRAME.species.astype("category"),
        count=pd.array([1, None, 3] * 10, "Int64"),
        wet=pd.array([True, False, None] * 10, "boolean"),
        site=["north", None, "south", "south", "south"] * 6,
        seen=pd.date_range("2020-01-01", periods=30),
    )
    data = load(frame.to_parquet(), "t.parquet", label="species")
    assert data.fingerprint == load(frame.to_csv(index=False), label="species").fingerprint
    assert data.features[4:] == ("count", "wet", "site: north", "site: south")


def test_parquet_without_pyarrow_names_the_extra(load, monkeypatch):
    content = FRAME.to_parquet()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(nnp.DataError, match=r"pip install 'nnprobe\[parquet\]'"):
        load(content, "t.parquet")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_cut_off_binary_table_is_refused(tmp_path, name):
    path = tmp_path / name
    (FRAME.to_excel if name == "t.xlsx" else FRAME.to_parquet)(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(nnp.DataError, match="is damaged"):
        nnp.load_dataset(path)


def test_amounts_as_spreadsheets_show_them(load):
    text = 'price,share,class\n"$1,200.50",5%,a\n-$3.00,12.5%,b\n' + "$1.00,1%,a\n" * 4
    data = load(text)
    for spelled in ("($3.00)", "3.00-", "－３．００"):
        assert load(text.replace("-$3.00", spelled)).fingerprint == data.fingerprint
    rows = np.concatenate([data.train.x, data.test.x])
    np.testing.assert_allclose(np.unique(rows, axis=0), [[-3, 0.125], [1, 0.01], [1200.5, 0.05]])
