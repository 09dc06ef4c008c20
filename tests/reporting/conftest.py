import os
import shutil

import pytest
from firefox import running_firefox
from reports import Report

import nnprobe as nnp

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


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


@pytest.fixture
def write(tmp_path):
    return lambda sweep, data: nnp.report(sweep, data, tmp_path / "report.html")


@pytest.fixture
def visit(browser):
    """Opens a report from disk. The test fails if the page logs anything or asks for anything."""
    pages, complaints = [], []

    def open_report(path, fragment="", **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        address = path.as_uri()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda r: r.url.startswith(address) or complaints.append(r.url))
        page.goto(f"{address}#{fragment}")
        return Report(page).settled()

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("needs Firefox: put firefox-esr on PATH")
    with running_firefox(program, tmp_path) as running:
        yield running
