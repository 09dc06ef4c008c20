"""How fast the playground trains in Chromium, from a press of Train to what the page shows.

    python benchmarks/playground.py

Each trial opens a fresh page, so it includes the browser's compilation, and all sixteen seeds
train and are drawn. It needs Playwright, which the extra ``test`` brings.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

import nnprobe as nnp

XOR = "data=boolean&hidden=3&rate=0.1&batch=0&epochs=300&speed=full"
SPIRAL = "data=spiral&points=250&hidden=8_8&batch=10&epochs=300&speed=full"
DIGITS = "lesson=7&speed=full"

# Presses Train, and watches each frame until the run is over.
WATCH = """() => new Promise((done) => {
  const text = (selector) => document.querySelector(selector).textContent;
  const found = { longest_frame: 0 };
  const began = performance.now();
  let last = began;
  document.querySelector("[data-key=train]").click();
  requestAnimationFrame(function look() {
    const now = performance.now();
    found.longest_frame = Math.max(found.longest_frame, now - last);
    found.seconds = (now - began) / 1000;
    last = now;
    found.solved = Number(text("#solved"));
    if (document.querySelector("[data-key=seed-0][data-state=solved]")) {
      found.open_solved ??= found.seconds;
    }
    if (found.solved === 16) found.all_solved ??= found.seconds;
    if (document.querySelector("main").ariaBusy === "true") return requestAnimationFrame(look);
    done({ ...found, epochs: Number(text("#epoch")) });
  });
})"""


def trial(browser: Browser, address: str) -> dict[str, float]:
    with browser.new_context(offline=True, viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.goto(address)
        page.wait_for_selector('main[aria-busy="false"]')
        return page.evaluate(WATCH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--browser", default=shutil.which("chromium"), help="Chromium's program")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = nnp.playground(Path(folder) / "playground.html")
        browser = playwright.chromium.launch(executable_path=options.browser)
        print(f"{path.stat().st_size / 1e6:.2f} MB; Chromium {browser.version}; medians")

        def medians(fragment: str) -> dict[str, float]:
            trials = [trial(browser, f"{path.as_uri()}#{fragment}") for _ in range(options.repeats)]
            return {name: statistics.median(each[name] for each in trials) for name in trials[0]}

        xor, spiral, digits = map(medians, (XOR, SPIRAL, DIGITS))
    print(f"XOR, 2-3-1: {xor['seconds']:.2f} s for 300 epochs; {xor['solved']:.0f} of 16 solve it")
    print(f"250 points, 2-8-8-1: {spiral['epochs'] / spiral['seconds']:.0f} epochs a second")
    print(
        f"Digits, MLP of width 16: the open seed passes 85% after {digits['open_solved']:.2f} s, "
        f"and all sixteen after {digits['all_solved']:.2f} s"
    )
    longest = max(each["longest_frame"] for each in (xor, spiral, digits))
    print(f"The longest wait for a frame: {longest:.0f} ms")


if __name__ == "__main__":
    main()
