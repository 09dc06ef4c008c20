"""The report of a trained sweep of digits, against what the probes give in Python."""

import json
import re
from types import SimpleNamespace

import numpy as np
import optax
import pandas as pd
import pytest
from reports import PHONE, card
from scipy import ndimage

import nnprobe as nnp

pytestmark = pytest.mark.slow

NAMES = ("</script>", "$5 & up", "猫", "<!--", "{{ 4 }}", "5", "6", "7", "<b>8</b>", '"9"')


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    digits = nnp.load_dataset("mnist-5k")
    data = nnp.Dataset(digits.train, digits.test, classes=NAMES, source="<i>digits")
    optimizer = nnp.grid(optax.sgd, learning_rate=[0.3, 1e38])
    sweep = nnp.train(
        data,
        nnp.MLP(12),
        optimizer,
        seeds=[0, 1, 2, 7],
        epochs=4,
        snapshots=[0, 5, 30],
        progress=False,
    )
    path = nnp.report(sweep, data, tmp_path_factory.mktemp("digits") / "report.html")
    good = sweep.select(learning_rate=0.3)
    return SimpleNamespace(
        data=data, test=data.test, sweep=sweep, good=good, net=good.network(seed=7), path=path
    )


def test_it_opens_on_every_seed_and_the_diverged(run, visit):
    report = visit(run.path)
    accuracies = run.good.members.test_accuracy
    assert report.texts("circle.seed title") == [
        f"learning_rate 0.3, seed {seed}: {accuracy:.2%}"
        for seed, accuracy in zip([0, 1, 2, 7], accuracies, strict=True)
    ]
    heights = report.numbers("circle.seed", "cy")
    assert np.corrcoef(heights, accuracies)[0, 1] == pytest.approx(-1)
    row = run.sweep.summary().iloc[0]
    assert report.texts("tr.chosen td") == [
        *("learning_rate 0.3best on validation data", "1", f"{row['mean']:.2%}"),
        *(f"{row.ci_low:.2%} to {row.ci_high:.2%}", f"{row['std']:.2%}", "4", "0"),
    ]
    assert report.python(card("over seeds"), run.sweep, run.data)["_"].iloc[0].equals(row)
    assert "over seeds on one test set" in report.texts(".note")[0]
    margin = 100 * 1.96 * np.sqrt(row["mean"] * (1 - row["mean"]) / len(run.test.y))
    assert report.values(".figures b")[2] == pytest.approx(margin, abs=0.15)
    assert report.texts(".card:has-text('Diverged members') td")[1::2] == ["4 of 4", "0–2, 7"]
    assert report("#selection").count() == 0

    report.click("circle.seed >> nth=3")
    assert report("#pick-seed").input_value() == "7"
    assert report("path.curve:has-text('seed 7')").first.get_attribute("d").count("L") == 3
    report.go("view=confusion&config=1&seed=2")
    assert "Seed 2 diverged" in report.texts("main")[0]


def test_probabilities_match_the_networks(run, visit):
    report = visit(run.path, "view=run")
    for position in report.positions("main")[:6]:
        report.click(f"[data-key=example-{position}]")
        x = run.test.x[[position]]
        logits = json.loads(report("#outputs").get_attribute("data-logits"))
        np.testing.assert_allclose(logits, run.good.logits(x)[:, 0], atol=2e-4)
        mean = np.mean([net.probabilities(x)[0] for net in run.good], axis=0)
        np.testing.assert_allclose(
            report.numbers("#outputs .bar-row", "data-value"), mean, atol=2e-5
        )
    np.testing.assert_allclose(report.python("#outputs", run.sweep, run.data)["_"], mean, atol=1e-6)
    report("#pick-seed").select_option("7")
    shown = [float(text) for text in report.settled().texts(".lamp .caption")]
    np.testing.assert_allclose(shown, nnp.activations(run.net, x)[0], atol=0.0051)


@pytest.mark.parametrize(("left", "top", "size"), [(15, 15, 70), (60, 20, 230)])
def test_a_drawing_is_centred_and_scaled_as_the_digits_are(run, visit, left, top, size):
    report = visit(run.path, "view=run&seed=7")
    box, mouse = report(".pad").bounding_box(), report.page.mouse
    for at, (x, y) in enumerate([(0, 0), (0.7, 0), (0.25, 1)]):
        mouse.move(box["x"] + left + size * x, box["y"] + top + size * y)
        if at == 0:
            mouse.down()
    mouse.up()
    image = np.reshape(report.pixels(".seen canvas"), (28, 28, 4))[..., 0].astype(np.uint8)
    np.testing.assert_allclose(ndimage.center_of_mass(image), (14, 14), atol=0.15)
    assert 19 <= np.ptp(np.nonzero(image > 32)[0]) + 1 <= 21
    shown = report.numbers("#outputs .bar-row", "data-value")
    np.testing.assert_allclose(shown, run.net.probabilities(image[None])[0], atol=2e-5)
    assert report.texts(".answer .figures b") == ["7"]


def test_an_empty_pad_has_no_answer(run, visit):
    report = visit(run.path, "view=run&seed=7")
    position = report.positions("main")[0]
    pad = np.reshape(report.pixels(".pad"), (28, 20, 28, 20, 4))[3:, 10, :, 10, 0]
    np.testing.assert_array_equal(pad, run.test.x[position, 3:, :, 0])
    report.click("[data-key=clear]")
    assert report(".answer .figures, #outputs .bar-row, .tile[aria-pressed=true]").count() == 0
    assert not any(report.texts(".lamp .caption"))
    report.click(f"[data-key=example-{position}]")
    assert report(".answer .figures").count() == 1


def test_cells_lead_to_examples_and_examples_to_votes(run, visit):
    found = nnp.confusion(run.net, *run.test, k=12)
    report = visit(run.path, "view=confusion&seed=7")
    assert [int(text or 0) for text in report.texts(".cell")] == found.counts.ravel().tolist()
    np.testing.assert_array_equal(report.python("main", run.sweep, run.data)["_"], found.counts)
    assert report.texts(".row-name") == report.texts(".column-name") == list(NAMES)
    assert report.texts("h1") == ["<i>digits"]

    actual, predicted = found.pairs.loc[0, ["actual", "predicted"]].astype(int)
    report.click(f"[data-key='cell-{actual},{predicted}']")
    positions = [at for at in found.exemplars[actual, predicted] if at >= 0]
    assert report.positions(".panel") == positions
    confidence = found.confidence[actual, predicted, : len(positions)]
    assert report.texts(".panel .caption.strong") == [f"{value:.1%}" for value in confidence]

    report.click(".panel .tile")
    x = run.test.x[positions[:1]]
    assert report.pixels(".panel canvas")[::4] == x.ravel().tolist()
    answers = [NAMES[net.predict(x)[0]] for net in run.good]
    assert report.texts(".chip b") == answers
    votes = zip(report.texts(".panel .name"), report.texts(".panel .value"), strict=True)
    assert dict(votes) == {name: str(answers.count(name)) for name in [*answers, NAMES[actual]]}

    report.click("[data-key=mode-shares]")
    assert report.texts(".cell")[0] == f"{100 * found.recall[0]:.0f}"
    report.click("[data-key=mode-exemplars]")
    assert report(".cell canvas").count() == np.count_nonzero(found.counts)
    assert (
        report.pixels(".cell canvas")[::4] == run.test.x[found.exemplars[0, 0, 0]].ravel().tolist()
    )


def test_all_seeds_show_the_mean_confusion_and_the_suspects(run, visit):
    report = visit(run.path, "view=confusion")
    counts = nnp.confusion(run.good, *run.test).counts
    shown = [float(text or 0) for text in report.texts(".cell")]
    np.testing.assert_allclose(shown, counts.ravel(), atol=0.051, rtol=0.005)
    found = nnp.agreement(run.good, *run.test)
    report.click("nav a[data-view=agreement]")
    assert report.texts(".figures b")[1] == f"{found.ensemble_accuracy:.2%}"
    shares = report.python("main", run.sweep, run.data)["_"]
    np.testing.assert_allclose(report.values(".figures b"), 100 * np.array(shares), atol=0.051)
    tables = report.python(card("Labels"), run.sweep, run.data)["_"]
    tables["train"].position += len(run.test.y)
    table = pd.concat(tables).eval("doubt = probability - label_probability")
    assert report.positions("main") == table.nlargest(48, "doubt").position.tolist()


def redness(report, selector):
    colours = np.reshape(report.pixels(selector), (-1, 4))
    return colours[:, 0] - colours[:, 2]


def test_recurrence_is_over_references_and_beside_both_nulls(run, visit):
    report = visit(run.path, "view=units")
    *overall, table = report.python(card("in common"), run.sweep, run.data)["_"]
    assert report.texts(".figures b") == [f"{each.mean:.0%}" for each in overall]
    assert report.texts(".figures small") == [
        f"95% interval {ends}" for each in overall for ends in re.findall(r"\((.+)\)", str(each))
    ]
    units = [int(key.split(",")[1]) for key in report.attributes(".tile", "data-key")]
    assert report.values(".tile .caption > span") == (3 * table.recurrence[units]).round().tolist()


def test_a_unit_without_a_match_is_shown_itself(run, visit):
    found, net = nnp.consensus(run.good, run.test.x), run.good.network(seed=0)
    lonely, common = found.order[-1], found.order[0]
    assert found.found[:, lonely].sum() == 0 and found.found[:, common].sum() > 1
    report = visit(run.path, f"view=units&unit=0,{lonely}")
    tile, bars = f"[data-key='unit-0,{lonely}']", nnp.readout(net).bars[:, lonely]
    for picture in (f"{tile} canvas", ".panel canvas"):
        own = nnp.templates(net).pictures[lonely].ravel()
        assert np.corrcoef(redness(report, picture), own)[0, 1] > 0.9
    assert report.texts(f"{tile} .caption > *") == ["0 of 3", f"→ {NAMES[bars.argmax()]}"]
    np.testing.assert_allclose(report.numbers(".panel .bar-row", "data-value"), bars, atol=1e-4)
    assert report("[aria-label=Matches], .panel .pair").count() == 0

    report.go(f"view=units&unit=0,{common}")
    seeds = report.values("[aria-label=Matches] .caption:not(.strong)")
    assert sorted(seeds) == found.seeds[found.found[:, common]].tolist()
    mean = found.pictures(found.matched.templates)[common].ravel()
    assert np.corrcoef(redness(report, ".pair canvas"), mean)[0, 1] > 0.9


def test_weights_are_drawn_times_their_inputs_spread_and_raw_on_a_click(run, visit):
    report = visit(run.path, "view=units&seed=7")
    weights, tile = nnp.templates(run.net).weights[0].ravel(), "[data-key='unit-0,0'] canvas"
    spread = run.data.train.x.std(0).ravel()
    assert "standard deviation over the training rows" in report.texts(".note")[0]
    assert np.ptp(redness(report, tile)[spread == 0]) == 0
    assert np.corrcoef(redness(report, tile), weights * spread)[0, 1] > 0.9
    report.click("[data-key=weights-raw]")
    assert "Raw weights" in report.texts(".note")[0]
    assert np.corrcoef(redness(report, tile)[spread == 0], weights[spread == 0])[0, 1] > 0.9
    np.testing.assert_array_equal(
        report.python("main", run.sweep, run.data)["templates"][0].ravel(), weights
    )


def test_one_slider_moves_the_templates_the_bars_and_the_confusion(run, visit):
    report = visit(run.path, "view=training&seed=7")
    for key, net in (("Home", run.net.at(0)), ("ArrowRight", run.net.at(5)), ("End", run.net)):
        report("input[type=range]").press(key)
        counts = [int(text or 0) for text in report.texts(".cell")]
        assert counts == nnp.confusion(net, *run.test).counts.ravel().tolist()
        given = report.python("main", run.sweep, run.data)
        assert counts == given["_"].ravel().tolist()
        unit = int(report.attributes(".tile", "data-unit")[0])
        assert (
            np.corrcoef(redness(report, ".tile canvas"), given["templates"][unit].ravel())[0, 1]
            > 0.9
        )
        votes = [
            NAMES[given["bars"][:, int(u)].argmax()]
            for u in report.attributes(".tile", "data-unit")
        ]
        assert report.texts(".tile .caption b") == [f"→ {name}" for name in votes]
    assert report.texts("output") == ["after training"]


def test_a_unit_has_its_template_bars_examples_and_matches(run, visit):
    found = nnp.consensus(run.good, run.test.x)
    report = visit(run.path, "view=units")
    assert report.attributes(".tile", "data-key") == [f"unit-0,{unit}" for unit in found.order]

    matches = found.matches(7)
    unit = matches.unit[0]
    matches = matches[matches.unit == unit].sort_values("similarity", ascending=False)
    report.go("view=units&seed=7").click(f"[data-key='unit-0,{unit}']")
    given = report.python("main", run.sweep, run.data)
    assert (
        np.corrcoef(redness(report, ".panel canvas"), given["templates"][unit].ravel())[0, 1] > 0.9
    )
    bars = given["bars"][:, unit]
    np.testing.assert_allclose(report.numbers(".panel .bar-row", "data-value"), bars, atol=1e-3)
    assert report.positions(".panel") == given["_"][unit].tolist()
    shown = report.texts("[data-key^=match-] .strong")
    assert shown == [f"{value:.2f}" for value in matches.similarity]
    report.click("[data-key^=match-]")
    assert report("#pick-seed").input_value() == str(matches.other_seed.iloc[0])
    assert report.texts(".panel h2") == [f"Unit {matches.other_unit.iloc[0]}"]


def test_the_keyboard_reaches_everything_and_the_address_keeps_it(run, visit):
    report = visit(run.path, "seed=7")
    report.press(*["Tab"] * 5, "Enter")
    report("[data-key=mode-exemplars]").focus()
    report.press("Tab", "ArrowDown", "ArrowRight", "Enter", "Tab", "Tab", "Tab", "Enter")
    first = nnp.confusion(run.net, *run.test).exemplars[1, 1, 0]
    assert report.page.url.endswith(f"#seed=7&view=confusion&cell=1,1&example={first}")
    report.page.reload()
    assert report.settled().texts(".panel h2") == [f"Test example {first}"]
    report.press("Escape", "Escape")
    assert report.attributes(":focus", "data-key") == ["cell-1,1"]
    report.page.go_back()
    assert report.settled().texts(".panel h2") == ["$5 & up called $5 & up"]

    report.go("view=run")(".pad").focus()
    report.press("Space", *["ArrowDown"] * 4)
    assert report.texts(".answer .figures b") == [NAMES[1]]


def test_the_keyboard_reaches_the_dots_and_the_rows_and_every_button_has_a_name(run, visit):
    report = visit(run.path)
    report("[data-key=metric]").focus()
    report.press("Tab", "ArrowRight", "Enter")
    assert report("#pick-seed").input_value() == "1"
    assert report.attributes(":focus", "aria-label")[0].startswith("learning_rate 0.3, seed 1: ")
    report("[data-key=sort-name]").focus()
    report.press("Tab", "ArrowDown", "Enter")
    assert report("#pick-config").input_value() == "1"
    for view in report.views:
        report.go(f"view={view}&unit=0,0&cell=1,1")
        assert not re.search(r"- button(:|$)", report("main").aria_snapshot(), re.MULTILINE)


def test_a_mistyped_address_falls_back(run, visit):
    report = visit(
        run.path, "view=nothing&config=9&seed=x&metric=__proto__&sort=x&versus=0&curves=7"
    )
    assert report("circle.seed").count() == 4
    for view in report.views:
        report.go(f"view={view}&unit=5,-1&cell=99,a&example=1e9&mode=x&order=y&step=z")
        assert report(".card").count() > 0
        assert report(".panel:not(.hint)").count() == 0


def test_phone_width_and_themes(run, visit):
    report = visit(run.path, viewport={"width": 360, "height": 740}, color_scheme="dark")
    assert report.views == ["sweep", "training", "units", "confusion", "agreement", "run"]
    report.tour()
    red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/))"
    assert report.page.evaluate(red) < 40
    assert report.click("#theme").page.evaluate(red) > 220
    for move in (report.page.go_back, report.page.reload):
        move()
        assert report.settled().page.evaluate(red) > 220


def test_on_a_phone_nothing_covers_what_is_in_use(run, visit):
    report = visit(run.path, "view=units&seed=7", **PHONE)
    report.page.evaluate("scrollTo(0, 400)")
    assert report.box(".hint")["bottom"] <= report.box(".card")["top"]

    report(".tile").first.focus()
    for key in ("Enter", "End", "Home"):
        report.press(key)
        focus = report.box(":focus")
        assert (
            report.box(".bar")["bottom"]
            <= focus["top"]
            < focus["bottom"]
            <= report.box(".panel")["top"]
        )

    report(".tile").last.press("Enter")
    report.settled().page.evaluate("scrollTo(0, 0)")
    report.press("Escape")
    assert 0 < report.box(":focus")["top"] < report.box(":focus")["bottom"] <= 740

    report.go("view=training&seed=7").page.evaluate("scrollTo(0, 0)")
    report.click("[data-key=play]").click("[data-key=weights-raw]")
    assert report.box(".tile")["bottom"] <= 740
    report.page.wait_for_selector("output:text('after training')")
    assert report.texts("[data-key^=seed-]") == ["0", "1", "2", "7"]

    report.go("view=run&seed=7").click(".pad")
    assert report.texts(".beside-pad b") == report.texts(".answer .figures b")
    assert (
        report.box(".bar")["bottom"]
        <= report.box(".beside-pad")["top"]
        < report.box(".pad")["bottom"]
        <= 740
    )


def test_it_opens_in_firefox(run, firefox):
    counts = nnp.confusion(run.net, *run.test).counts.ravel().tolist()
    texts = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
    for view, shown in [
        ("sweep", ".seed"),
        ("training", ".tile"),
        ("units", ".tile"),
        ("agreement", ".column"),
        ("run", ".lamp"),
        ("confusion", ".cell"),
    ]:
        firefox.open(run.path, view, "seed=7")
        assert firefox.run(texts, f"main {shown}")
    assert [int(text or 0) for text in firefox.run(texts, ".cell")] == counts
