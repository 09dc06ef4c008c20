"""What the page reads: CSV files as people save them, and links."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnprobe as nnp

pytestmark = pytest.mark.slow

ROWS = [[n / 4, (n * 7) % 11 - 3.5, "yes" if n % 3 else "no"] for n in range(20)]
READ = """(text) => {
  try {
    const { examples, features, classes, scaling } = tableProblem(readTable("file", text), 0);
    return { examples, features, classes, scaling };
  } catch (error) {
    if (error instanceof TableError) return error.message;
    throw error;
  }
}"""


def written(rows=ROWS, header=("width", "height", "kind"), **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows([header, *rows] if header else rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        written(delimiter="\t"),
        written(delimiter=";").replace(".", ","),
        written(quoting=csv.QUOTE_ALL, lineterminator="\r").replace(".", ","),
        written().replace(",", " , ").replace("\r\n", "\n\n"),
        "Our survey\n\n" + written() + ",,\n",
        "Our survey, 2026;;\n;;\n" + written(delimiter=";"),
        written([*ROWS[:5], *([a, b, kind.upper()] for a, b, kind in ROWS[5:])]),
        written([*ROWS, ["", 1, "no"], [1, "NA", "no"], [1, 2, ""]]),
        written([[n, *row] for n, row in enumerate(ROWS)], ("", "width", "height", "kind")),
    ],
    ids=range(9),
)
def test_a_file_reads_the_same_however_it_was_saved(script, text):
    found = script(READ, text)
    assert found == script(READ, written())
    assert (found["features"], found["classes"]) == (["width", "height"], ["no", "yes"])
    rows = [[*each["input"], found["classes"][each["label"]]] for each in found["examples"]]
    assert sorted(rows) == ROWS


def test_a_file_without_a_header_keeps_its_first_row(script):
    assert script(READ, written(header=None))["examples"] == script(READ, written())["examples"]


@given(
    st.text(st.characters(exclude_categories=["C", "Z"]) | st.sampled_from(',;"\n '), max_size=9)
)
def test_any_quoted_name_comes_back(script, name):
    text = written(header=(f"<{name}>", "height", "kind"), quoting=csv.QUOTE_NONNUMERIC)
    assert script(READ, text)["features"] == [f"<{name}>", "height"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a table"),
        ("one\n1\n2\n3\n4", "not a table"),
        (written() + "7,8,no,9\n", "“7” has 4 cells"),
        (written(ROWS[:3]), "needs 4 rows"),
        ("a,b\n" + "x,y\nz,w\n" * 3, "column of numbers"),
        ("a;b\n" + "1,250;y\n3,500;w\n" * 3, "column of numbers"),  # Thousands, or decimals?
    ],
    ids=range(6),
)
def test_a_bad_file_gets_its_reason(script, text, message):
    assert message in script(READ, text)


def test_the_test_rows_share_no_input_with_training_and_shape_no_scaling(script):
    found = script(READ, written(ROWS * 3))
    train, test = ([e["input"] for e in found["examples"] if e["isTest"] == t] for t in (0, 1))
    assert len(test) == 12 and not any(row in train for row in test)
    np.testing.assert_allclose(found["scaling"]["offset"], np.mean(train, 0), atol=0.005)
    np.testing.assert_allclose(found["scaling"]["scale"], np.std(train, 0), atol=0.005)


def test_every_choice_comes_back_from_its_link(script):
    lost = script("""() => {
      const lists = { painted: [[0, 262143]], hidden: [[], [8, 1]], guess: [[3, -1e-7, 2.5]] };
      return Object.entries({ ...CHOICES, ...lists, draw: [7] }).flatMap(([name, values]) =>
        values.map((value) => ({ ...DEFAULTS, [name]: value })).filter((settings) => {
          const { given, refused } = readFragment(fragmentOf(settings));
          const read = { ...DEFAULTS, ...given };
          return refused.length || JSON.stringify(read) !== JSON.stringify(settings);
        }));
    }""")
    assert lost == []


def test_the_boolean_functions_are_numbered_as_in_python(script):
    for truth in range(16):
        examples = script(
            "(truth) => generatedProblem({ ...DEFAULTS, data: 'boolean', truth }).examples", truth
        )
        x, y = nnp.load_dataset(f"boolean-{truth}").train
        assert [each["input"] for each in examples] == x.tolist()
        assert [each["label"] for each in examples] == y.tolist()
