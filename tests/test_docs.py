"""The examples in the README, the manual and the notebook run, and give what stands beside them.

A ``text`` block right after an example is what it prints. A comment that starts as a Python value
does, with a digit, a quote or a bracket, is the repr of its line. In both, ``...`` is any text.
"""

import ast
import json
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("docs/*.ipynb"))]
EXAMPLE = r"(?<!<!-- not run -->\n)^```python\n(.*?)^```\n(?:\n```(?:text)?\n(.*?)^```)?"
NUMBER = r"([-+−]?\d+(?:\.\d+)?(?:e[-+]?\d+)?%?)"
# Another processor or JAX rounds differently, which moves a trained score by a few test examples.
DRIFT = 0.004


def examples(page):
    """Each example's code, and its printed output if the page shows that."""
    text = page.read_text("utf-8")
    if page.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        return [("".join(c["source"]), "") for c in cells if c["cell_type"] == "code"]
    return re.findall(EXAMPLE, text, re.S | re.M)


def is_close(quoted, found):
    """Counts are exact. A measurement may be off by `DRIFT` and by one in its last digit."""
    if not set(quoted) & set(".%e"):
        return quoted == found
    a, b = (float(text.replace("−", "-").rstrip("%")) for text in (quoted, found))
    if "e" in quoted:
        return b == pytest.approx(a, rel=0.1)
    last_digit = 10.0 ** -len(quoted.rstrip("%").partition(".")[2])
    return abs(a - b) <= 1.01 * last_digit + DRIFT * max(abs(a), 100 if "%" in quoted else 1)


def agrees(quoted, found):
    """Whether two texts have the same words and close numbers, whatever their spacing."""
    parts = re.split(NUMBER, quoted)
    words = [" ".join(part.split()) for part in parts[::2]]
    pattern = f"(?>{NUMBER})".join(re.escape(f" {each} ") for each in words)
    pattern = pattern.replace(re.escape("..."), ".*?").replace(re.escape(" "), r"\s*+")
    match = re.fullmatch(pattern, found, re.S)
    return bool(match) and all(map(is_close, parts[1::2], match.groups()))


def run(code, names):
    """Runs an example, and checks the values in its comments."""
    lines = code.splitlines()
    for statement in ast.parse(code).body:
        after = lines[statement.end_lineno - 1].encode()[statement.end_col_offset :].decode()
        if quoted := re.fullmatch(r"""\s*# ([-\d"'([{].*)""", after):
            assert isinstance(statement, ast.Expr), f"Only an expression can be checked: {after}"
            found = repr(eval(compile(ast.Expression(statement.value), "example", "eval"), names))
            assert agrees(quoted[1].replace('"', "'"), found), f"{after} is now {found}"
        else:
            exec(compile(ast.Module([statement], []), "example", "exec"), names)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_give_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, outdated = {"__name__": "example"}, []
    for code, quoted in examples(page):
        if "import torch" in code:
            pytest.importorskip("torch")
        run(code, names)
        plt.close("all")
        printed = capsys.readouterr().out
        if quoted and not agrees(quoted, printed):
            outdated.append(f"The page shows\n{quoted}but the example prints\n{printed}")
    assert not outdated, "\n".join(outdated)


def test_a_wrong_number_is_noticed_and_another_processors_rounding_is_not():
    quoted = "width mean\n16 0.9140 of 8 seeds, 57% ... end"
    assert agrees(quoted, " width    mean\n 16 0.91625 of 8 seeds, 58% and 3 more\nend\n")
    for old, new in [("0.9140", "0.9240"), ("of 8", "of 9"), ("57", "60"), ("mean", "std")]:
        assert not agrees(quoted, quoted.replace(old, new))
    assert not agrees("0.25   " * 60 + "end", "0.25   " * 60)
    for code in ("1 + 1  # 3", "two = 1 + 1  # 2"):
        with pytest.raises(AssertionError):
            run(code, {})


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_reference_is_what_the_docstrings_say():
    """`make reference` writes it again."""
    script = runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))
    assert script["PATH"].read_text("utf-8") == script["reference"]()
