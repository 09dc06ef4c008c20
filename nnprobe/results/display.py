"""How a sweep is shown in a terminal or a notebook."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nnprobe.results import metrics, tables
from nnprobe.results.intervals import wilson_interval
from nnprobe.results.stack import Stack

if TYPE_CHECKING:
    from nnprobe.results.sweep import Sweep


def sweep_summary(sweep: "Sweep") -> tuple[str, pd.DataFrame, str]:
    """A title, a row for each configuration, and a note."""
    title, stacks = f"Sweep of {len(sweep):,} networks", sweep.stacks
    if not sweep.is_scored:
        return f"{title}, with no scores until .score(data)", tables.sizes(stacks, sweep.axes), ""
    table, metric = sweep.summary(), sweep.default_metric
    notes = guessing_note(stacks, metric), summary_note(stacks, table)
    shown = table.drop(columns=["guessing", "beats_guessing"], errors="ignore")
    return f"{title}: {metric} over seeds", starred(shown, table), "\n".join(filter(None, notes))


def starred(shown: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """``shown`` with a star on each row of the summary that does no better than guessing."""
    if summary.get("beats_guessing", pd.Series()).all():
        return shown
    return shown.assign(**{"": np.where(summary.beats_guessing.fillna(True), "", "*")})


def guessing_note(stacks: Sequence[Stack], metric: str, write: str = "{:.4g}") -> str:
    """What guessing scores, and the meaning of the star on configurations that do no better."""
    shares = sorted(share for stack in stacks if not np.isnan(share := stack.guessed(metric)))
    if not shares:
        return ""
    ends = " to ".join(dict.fromkeys(map(write.format, (shares[0], shares[-1]))))
    is_marked = any(stack.beats_guessing(metric) is False for stack in stacks)
    return (
        f"Always guessing the commonest class scores {ends}."
        + " A * marks what does no better." * is_marked
    )


def summary_note(stacks: Sequence[Stack], table: pd.DataFrame) -> str:
    """What the intervals in a `summary` of test scores leave out."""
    tests = [stack.test_set for stack in stacks if stack.test_set]
    if all(test.is_training_rows for test in tests):
        return "The scores are on the training rows, which are all the rows there are."
    opening = "Intervals are over seeds, on one test set."
    if not metrics.is_share(table.attrs["metric"]):
        return f"{opening} sampling_error(sweep, data) gives that set's own error."
    ends = [
        wilson_interval(mean, test.effective or test.examples)
        for mean, test in zip(table["mean"], tests, strict=True)
    ]
    margin = pd.Series([high - low for low, high in ends]).max() / 2
    return "" if np.isnan(margin) else f"{opening} Its own sampling error is up to ±{margin:.2g}."
