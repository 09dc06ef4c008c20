"""The Sweep view of a grid with planted scores and curves, against the library's own numbers."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from planted import random_layers
from reports import PHONE, card, grid_of, planted, points, values

import nnprobe as nnp
from nnprobe.reporting import comparisons, embedding

pytestmark = pytest.mark.slow

DATA = nnp.Dataset.from_arrays(np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2)
NETS = [nnp.Network.from_weights(random_layers(3, 2, seed=seed)) for seed in range(9)]
AXES = {"width": [4, 8, 16, 32], "rate": [1.0, 0.1, 0.01], "kind": ["a", "b"]}
STEPS = np.arange(1, 1001)
COMPARE = card("Compare two")


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """24 configurations of 3 × 3 crossed seeds. Validation prefers the last, the test the first."""
    rng, points = np.random.default_rng(0), []
    init, order = np.divmod(np.arange(9), 3)
    for at, point in enumerate(itertools.product(*AXES.values())):
        noise = rng.normal(size=3)[init] / 100 + rng.normal(size=9) / 300
        scores = {
            "test_accuracy": 0.9 - at / 100 + noise,
            "validation_accuracy": 0.5 + at / 100 + noise / 10,
        }
        scores |= {"validation_loss": 1 - at / 50 + noise, "norm": 10 * noise}
        jumps = rng.integers(10, 900, (9, 1))
        history = {"validation_accuracy": 0.1 + 0.8 * (jumps < STEPS), "norm": STEPS / jumps}
        seeds = {
            "init_seeds": init,
            "order_seeds": order,
            "diverged": (np.arange(9) == 4) & (at == 1),
        }
        points.append(
            (
                dict(zip(AXES, point, strict=True)),
                planted(NETS, DATA, scores=scores, history=history, **seeds),
            )
        )
    sweep = grid_of(points)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedding, "_MOST_NETWORKS", 2)
        path = nnp.report(sweep, DATA, tmp_path_factory.mktemp("grid") / "report.html")
    return SimpleNamespace(sweep=sweep, path=path)


def test_it_opens_on_the_best_by_validation_which_also_gets_the_room(grid, visit):
    report = visit(grid.path)
    assert report.texts(".selected > *") == [
        "width 32, rate 0.01, kind b",
        "best on validation data",
    ]
    assert report.texts(".chart >> nth=1 >> text.mark") == ["0.01", "0.1", "1"]
    held = [report.go(f"view=run&config={at}")(".row-form").count() for at in (0, 21, 22, 23)]
    assert held == [0, 0, 1, 1]


def test_a_heat_map_of_any_two_axes(grid, visit):
    report, table = visit(grid.path), grid.sweep.summary()
    for rows, columns, held in (
        ("width", "rate", "kind == 'b'"),
        ("kind", "width", "rate == 0.01"),
    ):
        report.choose("rows", rows).choose("columns", columns)
        means = table.query(held).pivot(index=rows, columns=columns, values="mean")
        assert report.texts(".heat-map .row-name") == [str(each) for each in means.index]
        np.testing.assert_allclose(
            report.values(".heat > span"), 100 * means.to_numpy().ravel(), atol=0.051
        )
    report.click(".heat")
    assert report.texts(".selected b") == ["width 4, rate 0.01, kind a"]


def test_the_table_sorts_and_keeps_the_selection_in_view(grid, visit):
    report = visit(grid.path)
    table, ranking = report.python(card("Configurations"), grid.sweep, DATA)["_"]
    assert report.values("[data-column=rank]") == (np.argsort(ranking) + 1).tolist()
    intervals = [values(text) for text in report.texts("[data-column=low]")]
    np.testing.assert_allclose(intervals, 100 * table[["ci_low", "ci_high"]], atol=0.0051)
    for means in (np.sort(table["mean"])[::-1], np.sort(table["mean"])):
        report.click("[data-key=sort-mean]")
        np.testing.assert_allclose(report.values("[data-column=mean]"), 100 * means, atol=0.0051)
        box, row = report.box(".scroll:has(tr.chosen)"), report.box("tr.chosen")
        assert box["top"] < row["top"] < row["bottom"] <= box["bottom"] + 1


def test_every_curve_is_named_and_a_seed_has_its_own(grid, visit):
    report = visit(grid.path)
    assert report.texts(".named-line") == [f"width {width}" for width in AXES["width"]]
    assert "All are at rate 0.01, kind b" in report.texts(f"{card('Learning curves')} .note")[0]
    assert report.texts(f"{card('Learning curves')} h3") == ["Validation accuracy", "Norm"]
    report.choose("curves", "All configurations")
    assert (
        len(set(report.texts(".named-line")))
        == len(set(report.attributes(".named-line svg", "style")))
        == 24
    )
    lines = report.python(card("Learning curves"), grid.sweep, DATA)["_"]
    drawn = points(report.attributes("figure:has-text('Norm') [data-line='5'] .curve", "d")[0])
    steps = np.rint(1 + 999 * (drawn[:, 0] - drawn[0, 0]) / np.ptp(drawn[:, 0])).astype(int)
    assert np.corrcoef(drawn[:, 1], np.log(lines[5].metrics["norm"].mean[steps - 1]))[0, 1] < -0.999

    report.choose("curves", "Each seed").click("[data-key='time-log step']")
    figure = "figure:has(h3:text('Validation accuracy'))"
    assert report.texts(f"{figure} text.mark") == ["1", "10", "100", "1000"]
    ends = report.numbers(f"{figure} text.mark", "x")
    history = report.python(card("Learning curves"), grid.sweep, DATA)["_"]
    for seed, path in enumerate(report.attributes(f"{figure} .curve", "d")):
        x, y = points(path).T
        jump = history.query(f"seed == {seed} and validation_accuracy > 0.5").step.min()
        assert len(set(y)) == 2
        assert 1000 ** ((x[y.argmin()] - ends[0]) / np.ptp(ends)) == pytest.approx(jump, rel=0.13)


@pytest.mark.parametrize(
    ("a", "b", "metric"), [(0, 7, "test_accuracy"), (9, 1, "test_error"), (1, 2, "norm")]
)
def test_a_comparison_is_the_librarys_with_crossed_and_diverged_seeds(grid, visit, a, b, metric):
    report = visit(grid.path, f"config={a}&versus={b}&metric={metric}")
    found = nnp.compare(*(grid.sweep.configurations[at] for at in (a, b)), metric=metric)
    assert report.python(COMPARE, grid.sweep, DATA)["_"].ci_low == found.ci_low
    shown = [report.values("#comparison b")[0], *values(report.texts("#comparison small")[0])[1:]]
    expected = np.array([found.difference, found.ci_low, found.ci_high]) * (
        1 if metric == "norm" else 100
    )
    np.testing.assert_allclose(shown, expected, rtol=0.0051)
    assert f"in {report.texts('#comparison b')[1]} seeds" in found.verdict
    assert (
        report.texts("#comparison span")[1].removeprefix("seeds are ").split()[0] in found.verdict
    )


def test_all_pairs_at_once_equal_compare(grid, monkeypatch):
    stacks = list(grid.sweep.stacks[:5])
    stacks[2] = stacks[2].replace(members=stacks[2].members.take([8, 0, 1, 5]))
    stacks[3] = stacks[3].replace(test_set=stacks[3].test_set._replace(fingerprint="another"))
    found = comparisons.comparisons(stacks, ["test_accuracy", "norm"], "norm")
    for (a, b), metric in itertools.product(itertools.combinations(range(5), 2), found):
        if metric == "test_accuracy" and 3 in (a, b):
            assert np.isnan(found[metric][a][b - a - 1]).all()
            continue
        one = nnp.compare(nnp.Sweep([stacks[a]]), nnp.Sweep([stacks[b]]), metric=metric)
        np.testing.assert_allclose(
            found[metric][a][b - a - 1], [one.difference, one.ci_low, one.ci_high]
        )


def test_diverged_seeds_are_marked_at_the_worst_end(grid, visit):
    report = visit(grid.path)
    for metric, is_worst_low in (
        ("test_accuracy", True),
        ("validation_loss", False),
        ("test_error", False),
    ):
        report.go(f"metric={metric}")
        (cross,), dots = (
            report.numbers(".chart >> nth=0 >> .lost", "y"),
            report.numbers(".chart >> nth=0 >> .seed", "cy"),
        )
        assert cross > max(dots) if is_worst_low else cross < min(dots)


def test_a_seed_without_weights_has_its_confusion_as_the_footer_says(grid, visit):
    report = visit(grid.path, "view=confusion&config=3&seed=5&mode=exemplars", **PHONE)
    assert "Every seed has its scores and its confusion counts" in report.texts("#selection")[0]
    counts = [int(text or 0) for text in report.texts(".cell")]
    assert counts == nnp.confusion(NETS[5], *DATA.test).counts.ravel().tolist()
    assert (
        "no room for this seed's examples" in report.click(".cell:not(:empty)").texts(".panel")[0]
    )
    report.go("").tour()


def test_an_interval_is_drawn_whole_and_stays_in_the_metrics_range(write, visit):
    close, far = (
        planted(NETS[:2], DATA, scores={"test_accuracy": each})
        for each in ([0.5, 0.52], [0.5, 0.9])
    )
    report = visit(write(nnp.concat({"close": close, "far": far}, "seeds are"), DATA))
    low, high = map(float, report.attributes("path.mean", "d")[0].split(",")[-1].split("V"))
    first, second = report.numbers("circle.seed", "cy")[:2]
    assert (low - high) / (first - second) == pytest.approx(12.706, rel=1e-3)
    assert report.texts("[data-column=low]")[1] == "0.00% to 100.00%"


@pytest.fixture(scope="module")
def rates(tmp_path_factory):
    """Six seeds at rates that are fine, lose one seed's score, blow up, and diverge."""
    calm, nothing = np.tile([2.0, 1.0, 0.5], (6, 1)), np.full(6, np.nan)

    def at_rate(accuracy, losses, diverged=()):
        lost = np.isin(np.arange(6), diverged)
        losses = np.where(lost[:, None] & (np.arange(3) > 0), np.nan, losses)
        scores = {"test_accuracy": accuracy, "validation_accuracy": accuracy}
        scores |= {"validation_loss": losses[:, -1], "train_loss": losses[:, -1]}
        history = {"train_loss": losses, "validation_loss": 1.5 * losses}
        return planted(NETS[:6], DATA, scores=scores, history=history, diverged=lost)

    sweep = grid_of(
        ({"rate": rate, "kind": kind}, each)
        for rate, kind, each in [
            (0.1, "a", at_rate([0.9] * 6, calm)),
            (0.1, "b", at_rate([0.89] * 5 + [0.1], 1.2 * calm)),
            (1.0, "a", at_rate([0.9] * 5 + [np.nan], 1.4 * calm, [5])),
            (1.0, "b", at_rate([0.5] * 6, 40 * calm)),
            (9.0, "a", at_rate(nothing, calm, range(6))),
        ]
    )
    return sweep, nnp.report(sweep, DATA, tmp_path_factory.mktemp("rates") / "report.html")


def test_a_comparison_names_the_better_one_from_either_side(rates, visit):
    report, (a, b, *_) = visit(rates[1]), rates[0].configurations
    for fragment in (
        "config=0&versus=1",
        "config=1&versus=0",
        "config=1&versus=0&metric=test_error",
    ):
        text = report.go(fragment).texts("#comparison")[0]
        assert "6 of 6seeds are better with rate 0.1, kind a" in text
        assert "the size of the difference is uncertain" in text
        assert nnp.compare(a, b).note in text
    assert "5 of 5seeds tie" in report.go("config=0&versus=2").texts("#comparison")[0]
    assert "All 6 seeds diverged" in report.go("config=0&versus=4").texts("#comparison")[0]


def test_diverged_and_blown_up_rates_are_named_and_flatten_nothing(rates, visit):
    report = visit(rates[1], "config=4", **PHONE)
    assert report.texts(".figures b")[0] == "All 6 seeds diverged"
    assert "1 seed" not in report.texts("main")[0]
    report.tour()
    assert report.go("config=2&seed=5").texts(".figures b")[:2] == ["diverged", "90.00%"]
    assert report.go("config=1&seed=5").texts(".figures b")[0] == "10.00%"

    report.go("config=3&metric=validation_loss")
    assert report.values("[data-column=blown]") == [0, 0, 0, 6, 0]
    assert "rate 1, kind b (blew up)" in report.texts(".named-line")
    assert max(report.values("text.end")) <= 5
    assert [text[:2] for text in report.texts(".chart >> nth=0 >> .lost")] == ["×1", "×6", "↑6"]
    for metric in ("validation_loss", "test_accuracy"):
        best = report.go(f"metric={metric}").attributes(".heat", "style")[0]
        assert "rgb(253, 231, 37)" in best


def test_a_configuration_that_does_no_better_than_guessing_is_marked(rates, visit):
    report = visit(rates[1], "config=3")
    assert report.texts(".figures > div:has-text('commonest class') b") == ["50.00%"]
    assert (
        report.texts("tr:has(.warning) .link")
        == report.texts(".selected:has(.warning) b")
        == ["rate 1, kind b"]
    )
    assert report.texts(".heat > span:has-text('*')") == ["50.0%*"]
    line, dots = (
        report.numbers("line.guess", "y1")[0],
        report.numbers("[aria-label^='rate 1, kind b, seed']", "cy"),
    )
    assert line == dots[0]
    assert "commonest class scores 50.00%" in report.go("view=confusion").texts(".note")[0]


def test_training_and_validation_curves_stand_together_and_can_be_read(rates, visit):
    report = visit(rates[1], "config=0")
    assert report("path.training").count() == 1
    report("[data-key='chart-loss by epoch']").focus()
    read = []
    for key in ("ArrowLeft", "ArrowLeft", "ArrowDown"):
        report.press(key)
        read += report.texts(".reading")
    assert [text.removeprefix("rate 0.1, kind a, ") for text in read] == [
        *("validation, epoch 3: 0.75", "validation, epoch 2: 1.5", "training, epoch 2: 1")
    ]


def test_one_seed_claims_no_interval(write, visit):
    report = visit(write(planted(NETS[:1], DATA, history={"train_loss": [[2, 1]]}), DATA))
    for view in report.views:
        assert "interval" not in report.go(f"view={view}&cell=0,0")("main").inner_text().lower()


def test_every_member_diverged(write, visit):
    history = {"train_loss": [[1, np.inf, np.nan], [1, 2, np.nan]]}
    report = visit(write(planted(NETS[:2], DATA, diverged=[True, True], history=history), DATA))
    assert report.views == ["sweep"] and "All 2 seeds diverged" in report.texts(".notice")[0]
    assert report.texts(f"{card('Diverged members')} td")[1:] == ["2 of 2", "2 to 3", "0–1"]
    report.tour()


@pytest.mark.parametrize(
    ("widths", "rates", "charts", "cells"),
    [([8], [1], 1, 0), ([8, 16], [1], 2, 0), ([8, 16], [1, 2], 3, 4)],
)
def test_a_linear_model_beside_mlps_leaves_no_cell_empty(
    write, visit, widths, rates, charts, cells
):
    models = [{"model": "linear"}, *({"model": "mlp", "width": width} for width in widths)]
    places = [model | {"rate": rate} for model in models for rate in rates]
    report = visit(write(grid_of([(at, planted(NETS[:2], DATA)) for at in places]), DATA))
    assert len(report.texts(f"{card('over seeds')} figure")) == charts
    assert report.texts(".heat.absent") == []
    assert len(report.texts(".heat")) == cells
