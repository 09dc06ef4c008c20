import pytest

import nnprobe as nnp
from nnprobe.web.blocks import pack
from nnprobe.web.pages import bundle

MODULES = [
    *("maths/model", "maths/learner", "settings", "lessons"),
    *("data/generated", "data/problem", "data/table"),
]


@pytest.fixture(scope="session")
def playground_file(tmp_path_factory):
    return nnp.playground(tmp_path_factory.mktemp("playground") / "playground.html")


@pytest.fixture(scope="session")
def script(browser):
    """Runs JavaScript in which the exports of the modules that draw nothing are globals."""
    page = browser.new_page(offline=True)
    for name in ["shared/blocks", *(f"playground/{name}" for name in MODULES)]:
        page.evaluate("(code) => void Object.assign(window, eval(code))", bundle(f"{name}.js"))
    data = nnp.load_dataset("mnist-5k")
    digits = pack({"train": data.train._asdict(), "test": data.test._asdict()})
    page.evaluate("async (text) => { window.digits = digitsProblem(await unpack(text)); }", digits)
    yield page.evaluate
    page.close()


@pytest.fixture
def play(visit, playground_file):
    """Opens the playground at a link's fragment."""
    return lambda fragment="", **options: visit(playground_file, fragment, **options)
