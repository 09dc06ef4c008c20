"""The label and the identifiers of tables shaped like well-known ones, with made-up values."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import nnprobe as nnp
from nnprobe.data.options import on_command_line

N = 120
RNG = np.random.default_rng(0)


def reals():
    return RNG.normal(size=N).round(3)


def whole(low, high):
    return RNG.integers(low, high + 1, N)


def words(choices):
    return RNG.choice(list(choices), N)


def names():
    return [f"name {letter}{i}" for i, letter in enumerate(words("abcdef"))]


def text(columns):
    """A dict has a header, and a list has none."""
    named = isinstance(columns, dict)
    frame = pd.DataFrame(columns if named else dict(enumerate(columns)))
    return frame.to_csv(index=False, header=named)


def offered(error):
    """The options of each line of a message, as a user would paste them."""
    return [eval(f"dict({line})") for line in re.findall(r"\n  (.*?)  \(", str(error.value))]


HOT = np.eye(4, dtype=int)[whole(0, 3)].T
SORTED = np.repeat([1, 2, 3], N // 3)
CLEAR = {
    "penguins": ({"species": words("ab"), "sex": words("fm"), "year": whole(7, 9)}, "species", 3),
    "titanic": (
        {"PassengerId": range(N), "Survived": whole(0, 1), "Name": names(), "Port": words("CS")},
        "Survived",
        2,
    ),
    "bank": ({"age": whole(20, 60), "y": words("yn"), "loan": whole(0, 1)}, "y", 2),
    "y as a feature": ({"Label": SORTED, "y": reals()}, "Label", 1),
    "serial": ({"Serial No.": 7 * np.arange(N), "a": reals(), "class": SORTED}, "class", 1),
    "sample code": ({"sample code": RNG.permutation(N), "a": reals(), "class": SORTED}, "class", 1),
}


@pytest.mark.parametrize("name", CLEAR)
def test_one_clear_reading_needs_no_option(load, name):
    columns, label, inputs = CLEAR[name]
    data = load(text(columns))
    assert (data.label, data.input_shape) == (label, (inputs,))
    assert len(data.train.y) + len(data.test.y) == N


# Each with the options that are right for it, and its number of inputs then.
DOUBTFUL = {
    "glass": ([np.arange(N) + 1, reals(), reals(), SORTED], {"label": 4}, 2),
    "ecoli": ([names(), reals(), reals(), words(["cp", "im"])], {"label": 4}, 2),
    "houses": ({"price": reals(), "area": reals(), "garage": whole(0, 1)}, {"label": "price"}, 2),
    "points": ({"x": reals(), "y": reals(), "colour": words("rb")}, {"label": "colour"}, 2),
    "abalone": ([words("MFI"), reals(), whole(2, 29)], {"label": 3, "task": "regression"}, 4),
    "mushrooms": ([words("ep"), words("xb"), words("ugm")], {"label": 1}, 5),
    "spect": ([whole(0, 1) for _ in range(12)], {"label": 1}, 11),
    "class first": ([whole(1, 22), *(whole(0, 1) for _ in range(8))], {"label": 1}, 8),
    "lymphography": ([whole(1, 4), whole(1, 4), whole(1, 2), whole(1, 8)], {"label": 1}, 3),
    "letter": ([words("ABC"), whole(0, 15), whole(0, 15)], {"label": 1}, 2),
    "auto-mpg": ([reals(), whole(3, 8), whole(1, 3), names()], {"label": 1}, 2),
    "cars": ({"mpg": reals(), "cyl": whole(3, 8), "origin": whole(1, 3)}, {"label": "mpg"}, 2),
    "dummies": ([reals(), reals(), *HOT[1:]], {"label": 1}, 4),
    "wdbc": (
        [RNG.choice(10**7, N), words("BM"), reals(), reals(), whole(0, 5)],
        {"label": 2, "ignore": [1]},
        3,
    ),
    "passengers": (
        {"fare": reals(), "class": words(["First", "Third"]), "survived": whole(0, 1)},
        {"label": "survived"},
        3,
    ),
    "no answers": ({"a": reals(), "wet": whole(0, 1), "grade": None}, {"label": "wet"}, 1),
    "prices": ({"region": words("NS"), "area": reals(), "price": reals()}, {"label": "price"}, 3),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubt_lists_the_readings_and_each_one_loads(load, name):
    columns, right, inputs = DOUBTFUL[name]
    with pytest.raises(nnp.DataError, match="Cannot tell") as error:
        load(text(columns))
    assert right in offered(error)
    for options in offered(error):
        data = load(text(columns), **options)
        assert len(data.train.y) + len(data.test.y) == N
        assert options != right or data.input_shape == (inputs,)


@pytest.mark.parametrize(
    "counter",
    [
        np.arange(N) + 1,
        np.arange(N) + 1001,
        np.delete(np.arange(N + 1), 50),
        RNG.permutation(N),
        np.sort(RNG.choice(5000, N, replace=False)),
        10**6 + RNG.choice(10**5, N),
    ],
)
def test_a_column_that_may_be_an_identifier_is_asked_about(load, counter):
    table = text({"a": reals(), "dose": counter, "class": SORTED})
    with pytest.raises(nnp.DataError, match=r"ignore=\['dose'\].*keep=\['dose'\]"):
        load(table)
    assert load(table, ignore="dose").features == ("a",)
    assert load(table, keep="dose").features == ("a", "dose")


@pytest.mark.parametrize("rows", [12, N])
@pytest.mark.parametrize("name", ["time", "year", "step"])
@pytest.mark.parametrize("target", [np.arange(N) % 2, reals()], ids=["classes", "regression"])
def test_no_name_or_task_exempts_a_counter(load, name, rows, target):
    with pytest.raises(nnp.DataError, match=rf"ignore=\['{name}'\]"):
        load(text({name: 1900 + np.arange(rows), "a": reals()[:rows], "target": target[:rows]}))


def test_fractions_that_rise_are_asked_about_if_they_are_times(load):
    columns = {"a": reals(), "class": SORTED}
    assert load(text(columns | {"mass": np.arange(N) / 8})).features == ("a", "mass")
    with pytest.raises(nnp.DataError, match=r"ignore=\['Time \(s\)'\]"):
        load(text(columns | {"Time (s)": np.arange(N) / 8}))


def test_the_command_line_gets_options_to_paste(load):
    token = on_command_line.set(True)
    try:
        with pytest.raises(nnp.DataError) as error:
            load(text({"it's": reals(), "n": range(N), "$(price)": whole(0, 10**3)}))
    finally:
        on_command_line.reset(token)
    assert [shlex.split(line) for line in re.findall(r"\n  (.*?)  \(", str(error.value))] == [
        ["--label", "it's", "--ignore", "n"],
        ["--label", "n", "--task", "regression"],
        ["--label", "$(price)", "--task", "regression", "--ignore", "n"],
    ]


def test_what_is_left_out_is_listed_and_can_be_kept(load):
    table = text({"id": range(N), "remark": names(), "a": reals(), "class": SORTED})
    with pytest.warns(nnp.DataWarning, match=r"'id' \(an identifier\).*'remark' \(free text"):
        data = load(table).subset(9)
    assert data.features == ("a",)
    for name, rows in data.rows.items():
        expected = [" · ".join(table.splitlines()[row - 1].split(",")[:2]) for row in rows]
        assert list(data.row_names[name]) == expected
    assert load(table, keep="id").features == ("id", "a")


def test_one_hot_columns_are_classes_and_other_columns_several_targets(load):
    columns = {"a": np.arange(N) / 2, **dict(zip("wxyz", HOT, strict=True))}
    data = load(text(columns), label=list("wxyz"))
    assert (data.classes, data.features) == (tuple("wxyz"), ("a",))
    assert data.train.y.tolist() == HOT.argmax(0)[(2 * data.train.x[:, 0]).astype(int)].tolist()
    with pytest.raises(nnp.DataError, match=r"single 1 in each row, but row \d+ does not"):
        load(text(columns), label="2-4")
    data = load(text(columns), label=["z", "a"])
    assert (data.classes, data.targets, data.train.y.shape) == (None, ("z", "a"), (96, 2))
