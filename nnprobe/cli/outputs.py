"""What a run leaves for people: the printed table, the figures and the report."""

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

import nnprobe as nnp
from nnprobe import Dataset, Sweep
from nnprobe.cli.figures import figures, png
from nnprobe.cli.table import summary as summary
from nnprobe.results import files, saving


def is_first_process() -> bool:
    """Among several processes, only the first prints and draws."""
    return jax.process_index() == 0


def data_of(sweep: Sweep, source: str | None) -> Dataset:
    """The data that a sweep was trained on, from where it was or from ``source``.

    For subsets and noisy labels, it is the whole data set that they came from.
    """
    known = [stack.settings["data"] for stack in sweep.stacks if "data" in stack.settings]
    saved = known[0] if known else {"source": "arrays", "options": {}}
    if source is None and saved["source"] == "arrays":
        raise nnp.DataError(
            "This run does not know a file or a name for its data. Give one with --data, or call "
            "nnprobe.report(sweep, data, path) from Python."
        )
    try:
        data = nnp.load_dataset(source or saved["source"], **saved["options"])
    except nnp.DataError as error:
        raise nnp.DataError(f"{error} Use --data to say where the run's data is.") from None
    if known and not any(
        stack.settings["data"]["fingerprint"] == stack.data_from(data).fingerprint
        for stack in sweep.stacks
        if "data" in stack.settings
    ):
        raise nnp.DataError(
            f"{data.source} is not the data that this run was trained on: the examples differ."
        )
    return data


def write(sweep: Sweep, data: Dataset, folder: Path) -> None:
    """Draw the figures that apply, write the report, and say where they are."""
    folder = folder.expanduser()
    sweep = sweep if sweep.is_scored else sweep.score(data)
    drawings = figures(sweep, data)
    bar = tqdm(total=len(drawings) + 1, desc="Figures and report", leave=False)

    def save(name: str, draw: Callable[[], Any]) -> None:
        with contextlib.suppress(nnp.NotApplicable):
            files.write(folder / "figures" / f"{name}.png", png(draw()))
        bar.update()

    with files.claim(folder), bar:
        saving.remove_pictures(folder)
        for name, draw in drawings.items():
            save(name, draw)
        nnp.report(sweep, data, folder / "report.html")
        bar.update()
    print(f"\nFigures: {folder / 'figures'}\nReport:  {folder / 'report.html'}")
