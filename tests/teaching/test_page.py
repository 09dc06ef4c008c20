"""A learner's jobs, done in a real browser."""

import math

import numpy as np
import pytest
from reports import PHONE, value, values

import nnprobe as nnp

pytestmark = pytest.mark.slow

XOR = "data=boolean&hidden=3&batch=0&rate=0.1&speed=full"
SCORES = ".member .caption b"


def key(name):
    return f'[data-key="{name}"]'


def press(page, *names):
    for name in names:
        page.click(key(name))
    return page


def text(page, selector):
    return page.texts(selector)[0]


def download(page, folder):
    with page.page.expect_download() as saved:
        press(page, "export")
    saved.value.save_as(folder / saved.value.suggested_filename)


def export(page, folder):
    download(page, folder)
    return nnp.load_playground(folder / "playground.json")


def link(page):
    return press(page, "link").page.evaluate("location.hash.slice(1)")


def stroke(page, selector, *shares):
    """Drags the mouse through places on an element, given as shares of its size."""
    page(selector).first.scroll_into_view_if_needed()
    box, mouse = page.box(selector), page.page.mouse
    for at, (across, down) in enumerate(shares):
        mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=3)
        if not at:
            mouse.down()
    mouse.up()
    page.settled()


def drop(page, name, content):
    script = """([name, bytes]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.page.evaluate(script, [name, list(content)])
    page.page.wait_for_function("(name) => document.body.innerText.includes(name)", arg=name)
    page.settled()


def assert_sums_add_up(page, rule):
    rows = page("#calculation tr[data-z]").all()
    assert rows
    for row in rows:
        _, terms, *cells = row.locator("td").all_text_contents()
        total, threshold, z, output = map(value, cells)
        factors = np.reshape(values(terms), (-1, 2))
        assert factors.prod(1).sum() == pytest.approx(total, abs=0.005001)
        assert total - threshold == pytest.approx(z, abs=1e-9)
        assert z == pytest.approx(float(row.get_attribute("data-z")), abs=0.1)
        assert row is rows[-1] or output == pytest.approx(rule(z), abs=0.005001)


def test_train_step_pause_and_reset(play):
    page = play(f"{XOR}&epochs=30")
    untrained = page.texts(".knob")
    assert text(press(page, "step"), "#steps") == "1" and page.texts(".knob") != untrained
    assert text(press(page, "train"), "#epoch") == "31"
    assert text(page, key("train")) == "Train further"
    assert text(press(page, "train"), "#epoch") == "61"
    solved = page.texts(SCORES).count("100%")
    assert 0 < solved < 16 and text(page, "#solved") == str(solved)

    failed = next(seed for seed, score in enumerate(page.values(SCORES)) if score < 100)
    right = value(text(press(page, f"seed-{failed}"), "#right"))
    assert right == page.values(SCORES)[failed] / 25
    assert press(page, "seed-0", "reset").texts(".knob") == untrained

    page.choose("epochs", "3,000 epochs").choose("speed", "Slow")
    page(key("train")).click()
    page.page.wait_for_function("() => document.getElementById('steps').textContent > 1")
    assert text(page, key("train")) == "Pause"
    assert 1 < value(text(press(page, "train"), "#steps")) < 3000


def test_every_lesson_and_kind_of_data_draws_within_a_dark_phone(play):
    page = play(color_scheme="dark", **PHONE)
    assert page.attributes("html", "data-theme") == ["dark"]

    def check():
        shown = press(page, "step")("main").inner_html()
        assert not any(word in shown for word in ("NaN", "undefined", "null", "Infinity"))
        assert page.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    for lesson in range(1, 8):
        assert text(page, ".lesson .brand") == f"Lesson {lesson} of 8"
        check()
        press(page, "next") if lesson < 7 else page.click("#sheet")
    for kind in ("linear", "spiral", "random", "boolean", "curve", "hills"):
        before = press(page, f"data-{kind}").attributes(".big .spots", "d")
        assert press(page, "new").attributes(".big .spots", "d") != before
        check()


def test_building_a_network_and_its_data(play):
    page = play()
    assert text(page, ".workbench h2") == "Network 2-1"
    press(page, "add-layer", "add-layer", "more-0", "fewer-1")
    assert text(page, ".workbench h2") == "Network 2-4-2-1"
    assert page(".wire").count() == 18 and page(".unit-map canvas").count() == 9
    assert 0 < page(".unit-line").count() <= 4
    page(key("points")).focus()
    page.press("ArrowLeft", "ArrowLeft")
    assert values(text(page, "#right"))[1] == 20
    assert text(press(page, "fewer-1", "fewer-1"), ".workbench h2") == "Network 2-4-1"


def test_weights_turn_by_hand_and_training_goes_on_from_them(play):
    page = play("lesson=4&speed=full&epochs=30")
    knob, wire = '.knob[data-weight="10"]', '[data-weight="10"] .wire'
    thin = page.numbers(wire, "stroke-width")
    assert text(page, "#right") == "3 of 4 right"
    assert page.attributes(".mistakes", "d") == ["M72.73,27.27h0"]  # At a = b = 1.
    stroke(page, knob, (0.5, 0.5), (0.5 - 81 / page.box(knob)["width"], 0.5))
    assert (text(page, knob), text(page, "#right")) == ("−2", "4 of 4 right")
    assert page.numbers(wire, "stroke-width") > thin
    assert "negative" in page.attributes(wire, "style")[0]

    page(key("weight-12")).fill("1.5")  # The output's threshold.
    assert text(page.settled(), "#right") == "2 of 4 right"
    assert play(link(page)).texts(".knob") == page.texts(".knob")
    guess = text(page, ".guess")
    press(page, "train")
    assert text(page, ".guess") == guess and page(".boundary.guessed").count() == 1
    assert value(text(page, "#losses")) < values(guess)[-1]
    assert text(press(page, "reset"), knob) == "−2"
    assert [name for name in page.texts(".member") if "by hand" in name] == ["by hand50%"]
    assert text(press(page, "forget"), knob) != "−2"


def test_a_pattern_shows_sums_that_add_up(play):
    page = play(f"{XOR}&hidden=4_3&epochs=30")
    press(page, "train")
    side = page.box(".big")["width"]
    page.click(".big", position={"x": side * 1.6 / 2.2, "y": side * 1.6 / 2.2})
    assert text(page, ".verdict").startswith("For a = 1, b = 0") and page(".marker").is_visible()
    assert_sums_add_up(page, math.tanh)
    page.click(".big", position={"x": side / 2, "y": side / 2})
    assert not page(".verdict").count() and not page(".marker").is_visible()
    page(key("calculator")).fill("-1.2")
    assert value(text(page, "#calculated")) == round(math.tanh(-1.2), 4)


def test_painted_points_reach_a_link_and_python(play, tmp_path):
    page = play("data=painted&speed=full&epochs=30")
    assert "Paint some points" in text(press(page, "train"), "#message")
    for label, (across, down) in enumerate([(0.1, 0.1), (0.6, 0.1), (0.1, 0.8), (0.6, 0.8)]):
        press(page, f"brush-{label}")
        stroke(page, ".big", (across, down), (across + 0.15, down), (across + 0.3, down + 0.1))
    press(page, "seed-5", "train")
    assert text(page, "#solved") == "16"
    again = press(play(link(page)), "train")
    assert again.texts(".knob") == page.texts(".knob") and again.texts("h2") == page.texts("h2")

    sweep, data = export(page, tmp_path)
    assert data.classes == ("blue", "red", "green", "yellow") and len(sweep) == 16
    assert (sweep.network(seed=5).predict(data.train.x) == data.train.y).all()
    assert ((data.train.x[:, 0] > 0) == data.train.y % 2).all()
    press(page, "brush-erase")
    stroke(page, ".big", (0.1, 0.1))
    assert values(text(page, "#right"))[1] < len(data.train.y)
    assert np.array_equal(export(page, tmp_path)[1].test.x, data.test.x)


def test_the_keyboard_alone_paints_trains_and_inspects(play):
    page = play("data=painted&hidden=&speed=full&epochs=30")

    def tab_to(name):
        for _ in range(80):
            if page.page.evaluate("document.activeElement.dataset.key") == name:
                return
            page.page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {name}")

    for brush, move in [("brush-0", ["ArrowLeft"] * 4), ("brush-1", ["ArrowRight"] * 8)]:
        tab_to(brush)
        page.press("Enter")
        tab_to("plane")
        page.press(*move, " ")
    for name in ("brush-inspect", "train"):
        tab_to(name)
        page.press("Enter")
    tab_to("seed-0")
    page.press("ArrowRight", "Enter")
    tab_to("plane")
    page.press("ArrowRight")
    assert text(page, ".verdict") == "For x1 = −0.96, x2 = 0, seed 1 answers blue. That is right."
    page.press("Escape")
    assert not page(".verdict").count()


def test_a_finger_paints(play):
    page = play("data=painted", has_touch=True, **PHONE)
    page(".big").tap()
    assert values(text(page.settled(), "#right"))[1] == 1
    box, screen = page.box(".big"), page.page.context.new_cdp_session(page.page)
    for at, kind in enumerate(["touchStart", *["touchMove"] * 4, "touchEnd"]):
        finger = [{"x": box["x"] + 40, "y": box["y"] + 180 - 30 * at}] * (kind != "touchEnd")
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": finger})
        page.settled()
    assert values(text(page, "#right"))[1] == 6 and page.box(".big") == box  # It did not scroll.


def test_a_file_trains_stays_text_and_exports(play, tmp_path):
    random = np.random.default_rng(0)
    x = (random.normal(size=(60, 3)) * [1, 50, 0.01] + [0, 2000, 0]).round(4)
    marks = np.where(x[:, 1] > 2000, "<b>tall</b>", "short")
    lines = [f"{a},{b},{c},{3 * b + 7:.2f},{m}" for (a, b, c), m in zip(x, marks, strict=True)]
    content = "\n".join(["<img src=x>,größe,c,price,kind", *lines])
    page = play("data=circle&speed=full&epochs=30")
    drop(page, "old.csv", content.encode("latin-1"))
    assert "UTF-8" in text(page, "#message") and text(page, "#right").endswith("of 200 right")
    drop(page, "<i>.csv", content.encode("utf-8-sig"))
    assert page.texts(".plane-frame .axis-name") == ["größe", "<img src=x>"]
    assert "<b>tall</b>" in page.texts(".plane-key .legend span") and not page("main img").count()
    assert value(text(press(page, "train"), "#solved")) == 16
    assert "gr" not in link(page) and "CSV file" in text(play(link(page)), "#message")

    press(page.choose("label", "price"), "input-2", "train")
    page(".big").focus()
    page.press("ArrowRight")
    assert_sums_add_up(page, math.tanh)
    sweep, data = export(page, tmp_path)
    assert data.features == ("<img src=x>", "größe", "c") and data.targets == ("price",)
    net = sweep.network(seed=0)
    *point, _, answer, _ = values(text(page, ".verdict"))
    assert net.predict([point])[0] == pytest.approx(answer, abs=1)
    r2 = 1 - np.mean((net.predict(data.train.x) - data.train.y) ** 2) / data.train.y.var()
    assert 0.9 < value(text(page, "#right")) == math.floor(100 * r2) / 100


def test_the_python_that_is_shown_runs(play, tmp_path, monkeypatch):
    page = press(play("lesson=2&epochs=10&l2=0.01&speed=full"), "train")
    download(page, tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(text(page, ".python pre"), names := {})
    ours, theirs = (names[each].network(seed=0) for each in ("exported", "sweep"))
    assert len(names["sweep"]) == 16 and (ours.model, ours.output) == (theirs.model, theirs.output)
    assert names["sweep"].history["step"].max() == value(text(page, "#steps"))


def test_digits_are_learned_confused_drawn_and_exported(play, tmp_path):
    page = play("lesson=7&speed=full&epochs=1")
    noise = page.pixels("#units canvas")
    press(page, "train", "cell-4,9")
    assert page.pixels("#units canvas") != noise and page("#units .small-bars").count() == 16
    sweep, data = export(page, tmp_path)
    answers = sweep.network(seed=0).predict(data.test.x)
    assert value(text(page, "#right")) == (answers == data.test.y).sum() > 850
    confused = np.flatnonzero((data.test.y == 4) & (answers == 9))
    assert page.positions("#cell") == confused.tolist() != []
    assert text(page.click("#cell .tile"), "#answer") == "9"
    stroke(page, ".pad", (0.5, 0.15), (0.48, 0.85))
    assert text(page, "#answer") == "1"

    press(page.choose("network", "CNN, 4 filters"), "step")
    assert page("#units canvas").count() == 8
    answers = export(page, tmp_path)[0].network(seed=0).predict(data.test.x)
    assert value(text(page, "#right")) == (answers == data.test.y).sum()


def test_diverged_networks_say_so(play, tmp_path):
    page = press(play("data=curve&hidden=&optimizer=sgd&rate=10&speed=full"), "train")
    assert page.texts(SCORES) == ["diverged"] * 16 and "Lower the rate" in text(page, ".trouble")
    assert "NaN" not in page("main").inner_html()
    assert export(page, tmp_path)[0].members["status"].eq("diverged").all()
    assert "diverged" not in press(page, "reset").texts(SCORES)


def test_a_bad_link_keeps_what_is_good(play):
    page = play("data=spiral&points=20&hidden=99_x&rate=-1&guess=0_1&<b>=1&__proto__=%zz")
    assert text(page, "#message p").endswith("hidden, rate, <b>, __proto__, guess.")
    assert text(page, ".workbench h2") == "Network 2-4-1" and "of 20" in text(page, "#right")


def test_firefox_trains_as_chromium_does(firefox, play, playground_file):
    fragment = "lesson=3&speed=full"

    def find(selector):
        return firefox.send("FindElement", using="css selector", value=selector)

    firefox.send("Navigate", url=f"{playground_file.as_uri()}#{fragment}")
    find("main[aria-busy=false]")
    firefox.run(f"document.querySelector('{key('train')}').click()")
    find("main[aria-busy=false]")
    read = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
    shown = f"{SCORES}, #epoch, .knob"
    assert firefox.run(read, shown) == press(play(fragment), "train").texts(shown)
