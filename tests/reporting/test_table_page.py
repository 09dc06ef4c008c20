"""The report of a table with gaps, names, dates and a wrong label among its training rows."""

from types import SimpleNamespace

import numpy as np
import optax
import pandas as pd
import pytest
from reports import PHONE, card

import nnprobe as nnp

pytestmark = pytest.mark.slow

MARKERS = [f"marker {letter}" for letter in "ABCDEFG"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("birds")
    is_jay = np.arange(120) % 2 == 0
    table = pd.DataFrame(rng.normal(size=(120, 7)).round(2), columns=MARKERS)
    table.insert(0, "name", [f"<bird {letter}{n}>" for letter in "xyz" for n in range(40)])
    table["marker A"] += 9 * is_jay
    table["mass"] = np.where(rng.random(120) < 0.4, np.nan, rng.integers(10, 40, 120))
    table["site"] = rng.choice(["east", "west"], 120)
    table["seen"] = pd.Timestamp("2024-02-01") + pd.to_timedelta(rng.integers(0, 30, 120), "D")
    table["species"] = np.where(is_jay, "jay", "tit")
    table.loc[[10, 20, 30], "species"] = "tit"
    table.to_csv(folder / "birds.csv", index=False)
    data = nnp.load_dataset(folder / "birds.csv", label="species", keep=["seen"])
    sweep = nnp.train(data, nnp.MLP(3, activation="tanh"), optax.sgd(0.3), seeds=3, steps=20)
    path = nnp.report(sweep, data, folder / "report.html")
    return SimpleNamespace(table=table.set_axis(table.index + 2), data=data, sweep=sweep, path=path)


def rows_of(report, within):
    """A table of the page, by the number of each row in the file."""
    heads = report.texts(f"{within} th")
    shown = pd.DataFrame(np.reshape(report.texts(f"{within} td"), (-1, len(heads))), columns=heads)
    return shown.set_axis([int(row) for row in report.values(f"{within} td:first-child")])


def test_wrong_labels_are_found_in_every_split(run, visit):
    report = visit(run.path, "view=agreement", **PHONE)
    shown = rows_of(report, card("Labels"))
    assert sorted(shown.index) == [12, 22, 32] and "training" in set(shown.split)
    for name, found in report.python(card("Labels"), run.sweep, run.data)["_"].items():
        in_split = shown.index[shown.split.str.startswith(name)]
        assert list(in_split) == [run.data.rows[name][at] for at in found.position]
        assert f"{len(found)} of the {len(run.data.rows[name])} {name}" in report.texts("main")[0]

    row = shown.index[shown.split == "training"][0]
    report.click(f".rows button:has-text('row {row}')")
    assert report.texts(".panel h2") == [f"Training example {run.data.rows['train'].index(row)}"]
    assert report.texts(".chip b") == ["jay"] * 3
    report.click(".panel a.action")
    assert 0 < report.box(".step")["top"] < 300
    answer = report.python("#outputs", run.sweep, run.data)["_"]
    np.testing.assert_allclose(report.numbers("#outputs .bar-row", "data-value"), answer, atol=1e-5)
    report.tour()


def test_rows_are_shown_as_the_file_has_them(run, visit):
    report = visit(run.path, "view=run")
    shown = rows_of(report, ".rows")
    in_file = run.table.loc[shown.index]
    assert (shown.mass.str.endswith("(filled)") == in_file.mass.isna()).all()
    assert (shown.site == in_file.site).all() and (shown.seen == in_file.seen.astype(str)).all()
    assert report.texts(".rows small") == in_file.name.tolist()
    numbers = shown[MARKERS].replace("−", "-", regex=True).astype(float)
    np.testing.assert_allclose(numbers, in_file[MARKERS])
    position = run.data.rows["test"].index(in_file.index[in_file.mass.isna()][0])
    facts = report.go(f"view=confusion&example={position}").texts(".panel dd")
    assert sum(text.startswith("empty, filled with") for text in facts) == 1


def test_a_typed_row_is_calculated_and_its_long_sum_opens(run, visit):
    report, net = visit(run.path, "view=run&seed=1"), run.sweep.network(seed=1)
    typed = dict.fromkeys(MARKERS, 0.5) | {"marker A": 4.0, "mass": np.nan, "site": "west"}
    typed["seen"] = "2024-02-20"
    report("label:has-text('seen') input").fill("2024-02-20T00:00")
    for name in MARKERS:
        report(f"label:has-text('{name}') input").fill(str(typed[name]))
    report("label:has-text('mass') input").fill("")
    report("label:has-text('site') select").select_option("west")
    report.page.reload()
    shown = report.settled().numbers("#outputs .bar-row", "data-value")
    np.testing.assert_allclose(shown, net.probabilities(pd.DataFrame([typed]))[0], atol=1e-5)
    np.testing.assert_allclose(
        shown, report.python("#outputs", run.sweep, run.data)["_"], atol=1e-5
    )

    report.click(".terms summary")
    assert report.texts(".terms dt") == list(run.data.features)
    products = report.texts(".terms dd")
    total = sum(float(text.split("= ")[1].replace("−", "-")) for text in products)
    assert total == pytest.approx(report.values("tr[data-z] td:nth-child(3)")[0], abs=0.02)


def test_a_units_matches_share_its_order_of_columns(run, visit):
    report = visit(run.path, "view=units&seed=0&weights=raw").click(".tile")
    unit = int(report.texts(".panel h2")[0].split()[-1])
    seed, partner = (
        report.values("[data-key^=match-] .caption")[0],
        report.attributes("[data-key^=match-]", "title")[0],
    )
    assert report.texts("[aria-label=Matches] .row-label") == list(run.data.features)
    shown = report.attributes("[aria-label=Matches] td.signed", "title")
    shown = np.reshape([float(text.replace("−", "-")) for text in shown], (11, -1)).T
    np.testing.assert_allclose(
        shown[0], nnp.templates(run.sweep.network(seed=0)).weights[unit], rtol=0.006
    )
    weights = nnp.templates(run.sweep.network(seed=int(seed))).weights[int(partner.split()[1])]
    np.testing.assert_allclose(shown[1], weights * (-1 if "turned" in partner else 1), rtol=0.006)
