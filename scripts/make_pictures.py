"""Draw the pictures of the probes and the report, and shrink all of the manual's pictures.

    python scripts/make_pictures.py [MNIST]

It needs the extra `test`. The experiments draw their own: copy those into docs/pictures first.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import optax
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright

import nnprobe as nnp

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"
Pictures = Iterator[tuple[str, Figure]]


def of_digits(sweep: nnp.Sweep, data: nnp.Dataset) -> Pictures:
    """The probes of images, for one network and across seeds."""
    narrow, middle, wide = (sweep.select(width=width) for width in (16, 32, 128))
    yield "templates", nnp.plot.templates(nnp.templates(middle.best()))
    yield "readout", nnp.plot.readout(nnp.readout(middle.best()))
    yield "ablation", nnp.plot.ablation(nnp.ablate(narrow.best(), *data.test))
    yield "confusion", nnp.plot.confusion(nnp.confusion(narrow, *data.test))
    yield "mistakes", nnp.plot.mistakes(nnp.confusion(middle.best(), *data.test), count=16)
    yield "accuracy", nnp.plot.accuracy(sweep)
    yield "consensus", nnp.plot.consensus(nnp.consensus(middle, data.test.x))
    yield "agreement", nnp.plot.agreement(nnp.agreement(wide, *data.test))
    ends = wide.network(seed=0), wide.network(seed=1)
    yield "barrier", nnp.plot.barrier(nnp.barrier(*ends, *data.test))

    with plt.rc_context({"font.family": "serif", "font.size": 8}):
        figure, (left, right) = plt.subplots(1, 2, figsize=(5.5, 2.2), layout="constrained")
        nnp.plot.accuracy(sweep, metric="test_error", title="(a)", caption=False, ax=left)
        nnp.plot.curves(sweep, "train_loss", title="(b)", legend="outside", caption=False, ax=right)
        left.set_xlabel("width $n$")
        right.set_yscale("log")
        yield "paper", figure

    linear = nnp.train(data, nnp.MLP(depth=0), seeds=1, epochs=10).network()
    yield "weighted-sum", nnp.plot.weighted_sum(nnp.weighted_sum(linear, data.test.x[0]))
    figure, rows = nnp.plot.subplots(2, size=(7.2, 2.5))
    for ax, title in zip(rows, ("raw=True", "The default"), strict=True):
        options = {"raw": title == "raw=True", "columns": 10, "caption": False, "legend": False}
        nnp.plot.templates(nnp.templates(linear), title=title, ax=ax, **options)
    yield "raw", figure


def of_two_inputs() -> Pictures:
    """A boundary, one point's calculation, and a regression."""
    circle = nnp.load_dataset("circle")
    net = nnp.train(circle, nnp.MLP(3, activation="tanh"), optax.adam(0.01), steps=3000).best()
    yield "boundary", nnp.plot.boundary(nnp.boundary(net, *circle.train))
    yield "diagram", nnp.plot.diagram(nnp.trace(net, [0.2, -0.1]))

    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    wave = nnp.Dataset.from_arrays(x, 100 * np.sin(3 * x[:, 0]) + 20 * x[:, 1])
    fitted = nnp.residuals(nnp.train(wave, seeds=4), *wave.test)
    yield "residuals", nnp.plot.residuals(fitted)


def photograph_report(seeds: nnp.Sweep, data: nnp.Dataset) -> None:
    """The Units view, with one unit open."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        nnp.report(seeds, data, path := Path(folder, "report.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
        page.goto(f"{path.as_uri()}#view=units&unit=0,28")
        page.wait_for_selector("main[aria-busy=false] .panel canvas")
        page.screenshot(path=FOLDER / "report.png")


def shrink(path: Path) -> None:
    """Save a picture with a palette, in about a third of the bytes."""
    with Image.open(path) as image:
        if image.mode != "P":
            method, dither = Image.Quantize.MAXCOVERAGE, Image.Dither.NONE
            image.convert("RGB").quantize(256, method, 2, dither=dither).save(path, optimize=True)


if __name__ == "__main__":
    digits = nnp.load_dataset(sys.argv[1] if sys.argv[1:] else "mnist")
    widths = nnp.grid(nnp.MLP, width=[8, 16, 32, 64, 128])
    trained = nnp.train(digits, widths, seeds=16, epochs=10)
    for pictures in (of_two_inputs(), of_digits(trained, digits)):
        for name, figure in pictures:
            figure.savefig(FOLDER / f"{name}.png", dpi=160)
    photograph_report(trained.select(width=32), digits)
    for path in FOLDER.rglob("*.png"):
        shrink(path)
