import gc
import os
import shutil
from pathlib import Path

import jax
import pytest
from firefox import running_firefox
from hypothesis import settings

# The number of cores decides the chunks. This also reaches the processes that tests start.
os.environ["LOKY_MAX_CPU_COUNT"] = "2"
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def pytest_collection_finish():
    """Tracing makes many small objects, and each full collection would walk every import."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


@pytest.fixture(scope="session", autouse=True)
def compile_each_program_once(tmp_path_factory):
    """Most of the tests' time is compilation, and many of them train the same shapes."""
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR") or tmp_path_factory.mktemp("compiled")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@pytest.fixture(scope="session", autouse=True)
def leave_the_users_cache_alone(tmp_path_factory):
    os.environ["NNPROBE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds mnist/, cifar10-cut/ and ml4a-784-10-10.npz."""
    folder = os.environ.get("NNPROBE_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set NNPROBE_TEST_DATA to its folder")
    return Path(folder)


@pytest.fixture(scope="session")
def browser():
    names = [
        os.environ.get("NNPROBE_TEST_BROWSER"),
        "chromium",
        "chromium-browser",
        "google-chrome",
    ]
    program = next(filter(None, map(shutil.which, filter(None, names))), None)
    if program is None:
        pytest.skip("needs Chromium: put it on PATH, or set NNPROBE_TEST_BROWSER to it")
    sync_api = pytest.importorskip("playwright.sync_api")
    with sync_api.sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield running
        running.close()


@pytest.fixture(scope="session")
def idle_tabs():
    """Blank tabs by their options. A new one would start a process."""
    return {}


@pytest.fixture
def visit(browser, idle_tabs):
    """Opens a page from disk. The test fails if the page logs anything or asks for anything."""
    from reports import Report

    opened, complaints = [], []

    def open_page(path, fragment="", **options):
        page = idle_tabs.pop(repr(options), None) or browser.new_page(offline=True, **options)
        address = path.as_uri()
        listeners = {
            "console": lambda message: complaints.append(message.text),
            "pageerror": lambda error: complaints.append(error.stack),
            "request": lambda r: r.url.startswith((address, "blob:")) or complaints.append(r.url),
        }
        for listener in listeners.items():
            page.on(*listener)
        opened.append((page, repr(options), listeners))
        page.goto(f"{address}#{fragment}")
        return Report(page).settled()

    yield open_page
    for page, options, listeners in opened:
        for listener in listeners.items():
            page.remove_listener(*listener)
        page.goto("about:blank")
        if idle_tabs.setdefault(options, page) is not page:
            page.close()
    assert complaints == []


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("needs Firefox: put firefox-esr on PATH")
    with running_firefox(program, tmp_path) as running:
        yield running
