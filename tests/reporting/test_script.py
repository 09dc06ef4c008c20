"""Parts of the page's script by themselves: its blocks, its numbers, its names, its arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from nnprobe.models.activations import ACTIVATIONS
from nnprobe.web.blocks import Exact, Rounded, pack
from nnprobe.web.pages import bundle

pytestmark = pytest.mark.slow

SHAPES = npst.array_shapes(min_side=0, max_side=5)
FINITE = st.floats(width=32, allow_nan=False, allow_infinity=False)


@pytest.fixture(scope="module")
def script(browser):
    page = browser.new_page(offline=True)
    for name in ("blocks", "numbers", "names", "network"):
        page.evaluate(
            "(code) => void Object.assign(window, eval(code))", bundle(f"shared/{name}.js")
        )
    yield page.evaluate
    page.close()


@pytest.fixture(scope="module")
def unpack(script):
    read = """async (text) => {
      const [before, array, after] = await unpack(text);
      return [before, [...array], array.shape, after];
    }"""
    return lambda *tree: script(read, pack(tree))


@given(npst.arrays(st.sampled_from(["?", "u1", "i1", "u2", "i2", "i4", "f4"]), SHAPES), st.text())
def test_arrays_and_text_come_back_exactly(unpack, array, text):
    before, values, shape, after = unpack(text, array.T, [np.nan, np.float32(0.5), np.int64(3)])
    np.testing.assert_array_equal(np.reshape(values, shape), array.T)
    assert (before, after) == (text, [None, 0.5, 3])


@given(npst.arrays("f4", npst.array_shapes(max_side=5), elements=FINITE), st.integers(6, 20))
def test_rounding_is_within_half_a_step_of_each_rows_largest(unpack, array, bits):
    _, values, shape, _ = unpack(0, Rounded(array, bits), 0)
    allowed = (
        np.abs(array, dtype=float).max(-1, keepdims=True) * (2.0 ** -(bits + 1) + 2e-7) + 1e-38
    )
    assert (np.abs(np.reshape(values, shape) - array) <= allowed).all()


def test_nan_is_not_rounded_away(unpack):
    array = np.array([np.nan, 1.5, -np.inf])
    np.testing.assert_array_equal(unpack(0, Rounded(array, 7), 0)[1], array)


def test_exact_keeps_the_seconds_of_a_unix_time(unpack):
    times = 1.7e9 + np.arange(3) / 4
    np.testing.assert_array_equal(unpack(0, Exact(times), 0)[1], times)


def test_numbers_keep_their_whole_digits(script):
    texts = {
        138400: "138,400",
        1.965e8: "196,500,000",
        -2007: "−2007",
        0.17649: "0.176",
        999.7: "1000",
        2e-7: "2e−7",
        -0.0: "0",
    }
    assert script("(all) => all.map((value) => number(value))", list(texts)) == list(texts.values())
    stored = [float(np.float32(-122.4194)), 1700000000.25]
    assert script("(all) => all.map(exact)", stored) == ["−122.4194", "1,700,000,000.25"]


@given(
    st.lists(st.text("ab猫😀", max_size=30), unique=True),
    st.text("c", max_size=20),
    st.integers(6, 20),
)
def test_shortened_names_can_be_told_apart(script, names, common, most):
    long = [common + name + common for name in names]
    assert len(set(script("([names, most]) => shortNames(names, most)", [long, most]))) == len(
        names
    )


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_every_named_activation_is_the_models(script, name):
    z = np.linspace(-3, 3, 13)
    found = script("([name, z]) => z.map((value) => ACTIVATIONS[name](value))", [name, z.tolist()])
    np.testing.assert_allclose(found, ACTIVATIONS[name](z), atol=1e-6)


def modules(folder, **sources):
    for name, source in sources.items():
        (folder / f"{name}.js").write_text(source)
    return bundle("main.js", folder)


def test_a_bundle_runs_each_module_once_in_its_own_scope_and_in_a_worker(script, tmp_path):
    code = modules(
        tmp_path,
        main="""import { calls } from "./log.js";
import {
  name as other,
} from "./other.js";
const name = "main";
postMessage([name, other, calls]);""",
        log="export const calls = [];",
        other='import { calls } from "./log.js";\ncalls.push(1);\nexport const name = "other";',
    )
    run = """(text) => new Promise((done, failed) => {
      const block = { type: "text/plain", id: "worker", text };
      document.body.append(Object.assign(document.createElement("script"), block));
      Object.assign(startWorker("worker"), { onmessage: (e) => done(e.data), onerror: failed });
    })"""
    assert script(run, code) == ["main", "other", [1]]


@pytest.mark.parametrize(
    "source",
    ['import { a } from "./main.js";', 'import a from "./a.js";', "export let a;", '"</script>"'],
)
def test_what_cannot_be_inlined_is_refused(tmp_path, source):
    with pytest.raises(ValueError, match=r"main\.js"):
        modules(tmp_path, main=source)
