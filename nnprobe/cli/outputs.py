"""What a run leaves for people: the printed table, the figures and the report."""

import contextlib
import functools
import gc
import importlib
import itertools
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

import nnprobe as nnp
from nnprobe import Dataset, Sweep
from nnprobe.cli.figures import Drawing, drawings
from nnprobe.cli.painter import Painter
from nnprobe.cli.table import heads_summary
from nnprobe.cli.table import summary as summary
from nnprobe.data.reloading import readings
from nnprobe.results.storage import files, outputs

_USUAL_FIGURES = 9


def is_first_process() -> bool:
    """Among several processes, only the first prints and draws."""
    return jax.process_index() == 0


def data_of(sweep: Sweep, source: str | None) -> Dataset:
    """The data that a sweep was trained on, from where it was or from ``source``.

    For subsets and noisy labels, it is the whole data set that they came from.
    """
    known = [stack.settings.data for stack in sweep.stacks if stack.settings]
    saved, options = (known[0].source, known[0].options) if known else ("arrays", {})
    if source is None and saved == "arrays":
        raise nnp.DataError(
            "This run does not know a file or a name for its data. Give one with --data, or call "
            "nnprobe.report(sweep, data, path) from Python."
        )
    net = sweep.stacks[0].prototype
    try:
        for data in readings(source or saved, options, net.encoding, net.features):
            if not known or any(
                stack.data_fingerprint == stack.data_from(data).fingerprint
                for stack in sweep.stacks
            ):
                return data
    except nnp.DataError as error:
        raise nnp.DataError(f"{error} Use --data to say where the run's data is.") from None
    raise nnp.DataError(
        f"{source or saved} is not the data that this run was trained on: the examples differ."
    )


@contextlib.contextmanager
def importing_ahead() -> Iterator[None]:
    """Import what `write` needs while the block trains.

    It begins after a second, when XLA is compiling: until then, Python is what holds things up.
    """

    def load() -> None:
        for name in ("scipy.special", "scipy.optimize", "nnprobe.reporting.page"):
            importlib.import_module(name)

    importlib.import_module("nnprobe.trainer")  # Two threads inside one import could deadlock.
    gc.freeze()  # The imports' objects live on, so no collection needs to look at them.
    timer = threading.Timer(1.0, load)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def write(sweep: Sweep, data: Dataset, folder: Path, painter: Painter | None = None) -> None:
    """Draw the figures that apply, write the report, and say where they are."""
    folder = folder.expanduser()
    sweep = sweep if sweep.is_scored else sweep.score(data)
    progress = tqdm(
        desc="Figures and report",
        total=100,
        bar_format="{desc} {percentage:3.0f}% |{bar:30}| {elapsed} gone",
        mininterval=0.2 if sys.stderr.isatty() else 5,
    )
    with progress, files.claim(folder):
        outputs.remove_pictures(folder)
        page, probed = _draw_and_report(sweep, data, folder, progress, painter)
        report = outputs.write(folder, "report.html", page)
    if "head_scores" in probed:
        print(f"\n{heads_summary(probed['head_scores'], sweep)}")
    print(f"\nFigures: {folder / 'figures'}\nReport:  {folder / report}")


def _draw_and_report(
    sweep: Sweep, data: Dataset, folder: Path, progress: tqdm, painter: Painter | None
) -> tuple[bytes, dict[str, Any]]:
    """The page, and what its probes found in the best configuration, by their figures' names.

    The painter draws while the probes run. What it leaves is drawn here afterwards.
    """
    from nnprobe.reporting.page import render_report

    shares, probed = {"figures": 0.0, "report": 0.0}, dict[str, Any]()
    jobs: list[tuple[Drawing, Future[bool]]] = []
    saved = itertools.count(1)

    def advance(part: str, done: int, total: int) -> None:
        with progress.get_lock():
            shares[part] = max(shares[part], done / total)
            progress.update(round(50 * sum(shares.values())) - progress.n)

    def save(drawing: Drawing, png: bytes) -> None:
        outputs.write(folder, f"figures/{drawing.name}.png", png)
        advance("figures", next(saved), max(len(jobs) + 1, _USUAL_FIGURES))

    def paint(drawing: Drawing) -> bool:
        if png := painter and (pickled := drawing.pickled()) and painter(pickled):
            save(drawing, png)
        return bool(png)

    def submit(drawing: Drawing) -> None:
        jobs.append((drawing, waiter.submit(paint, drawing)))

    def on_probe(found: Any) -> None:
        probed[found.figure] = found
        is_of_member = isinstance(found, nnp.Consensus)
        shown = found.reference if is_of_member else sweep.best_configuration().stacks[0]
        submit(Drawing(found.figure, found, shown.axes))

    waiter = ThreadPoolExecutor(1)
    try:
        for drawing in drawings(sweep, data):
            submit(drawing)
        report = functools.partial(advance, "report")
        page = render_report(sweep, data, advance=report, on_probe=on_probe)
        for drawing in [drawing for drawing, job in jobs if not job.result()]:
            with contextlib.suppress(nnp.NotApplicable):
                save(drawing, drawing.png())
    finally:
        waiter.shutdown(cancel_futures=True)
    advance("figures", 1, 1)
    return page, probed
