"""The table of scores that the command prints."""

import shutil
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd

from nnprobe.data.dataset import Dataset
from nnprobe.probes.seeds.sampling import interval_note
from nnprobe.probes.sequences.head_scores import HeadScores
from nnprobe.results import display, metrics
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.split_metrics import SPLIT_METRICS

_NAMES = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "auc": "AUC", "f1": "F1"}
_MOST_TARGETS = 4


def summary(sweep: Sweep, data: Dataset | None = None) -> str:
    """Each configuration's mean and 95% interval over its seeds, and what the interval covers.

    A regression's sampling error needs ``data``.
    """
    lead, table = sweep.default_metric, sweep.summary()
    shown = table[sweep.axes].astype(object).map(lambda v: "-" if pd.isna(v) is True else str(v))
    means, lows, highs = _as_text(lead, table["mean"], table.ci_low, table.ci_high)
    shown[_heading(lead, sweep)] = means
    shown["95% interval"] = [
        "-" if low == "-" else f"{low} to {high}" for low, high in zip(lows, highs, strict=True)
    ]
    for metric in _further_metrics(sweep):
        (shown[_heading(metric, sweep)],) = _as_text(metric, sweep.summary(metric)["mean"])
    shown["seeds"], shown["diverged"] = table["count"], table["diverged"]
    shown = display.starred(shown, table)
    note = interval_note(sweep, data) if table["count"].any() else ""
    note = f"{display.guessing_note(sweep.stacks, lead, '{:.2%}')} {note}".strip()
    return _with_note(shown, note)


def heads_summary(found: HeadScores, sweep: Sweep) -> str:
    """How many of the best configuration's seeds have a head of each kind, and from when."""
    table, count = found.summary.dropna(subset="score"), found.seed_pairs.shape[1]
    shown = pd.DataFrame(
        {
            "kind of head": table.kind.str.replace("_", " "),
            "best score": table.score.map("{:.2f}".format),
            "seeds with one": [f"{round(share * count)} of {count}" for share in table.share],
            "95% interval": list(
                map("{:.0%} to {:.0%}".format, table.share_ci_low, table.share_ci_high)
            ),
            "by step": ["-" if np.isnan(step) else f"{step:,.0f}" for step in table.step],
        }
    )
    axes = sweep.best_configuration().stacks[0].axes if len(sweep.stacks) > 1 else {}
    place = ", ".join(f"{name} {value}" for name, value in axes.items())
    note = (
        f"A score is a share of a head's attention, and counts from {found.threshold:g}. "
        "The step is the seeds' mean of the first snapshot with such a head."
    )
    return _with_note(shown, f"In the best configuration: {place}. " * bool(place) + note)


def _with_note(shown: pd.DataFrame, note: str) -> str:
    widths = {name: max(len(name), *shown[name].astype(str).str.len()) + 2 for name in shown}
    columns = min(shutil.get_terminal_size((100, 0)).columns, 100)
    lines = [shown.to_string(index=False, col_space=widths), *textwrap.wrap(note, columns)]
    return "\n".join(lines)


def _further_metrics(sweep: Sweep) -> list[str]:
    """The other measures. Several targets share no unit, so each has its own RMSE."""
    by_target = [name for name in sweep.metrics if name.startswith("test_rmse_")]
    wanted = by_target[:_MOST_TARGETS] or ["test_rmse", "test_mae", "test_r2", "test_accuracy"]
    wanted += [f"test_{name}" for name in SPLIT_METRICS]
    return [name for name in wanted if name in sweep.metrics and name != sweep.default_metric]


def _heading(metric: str, sweep: Sweep) -> str:
    split, kind, *target = metric.split("_", 1 if metrics.kind(metric) is None else 2)
    targets = sweep.stacks[0].prototype.targets or ()
    if metric == sweep.default_metric and kind == "rmse" and len(targets) == 1:
        target = list(targets)
    name = _NAMES.get(kind, kind.replace("_", " ")) + "".join(
        f" of {' '.join(name.split())}" for name in target
    )
    return f"{split} {name}" if metric == sweep.default_metric else name


def _as_text(metric: str, *columns: pd.Series) -> Sequence[list[str]]:
    def text(value: float) -> str:
        if np.isnan(value):
            return "-"
        if metrics.kind(metric) == "accuracy":
            return f"{value:.2%}"
        if metrics.kind(metric) == "r2" and value > -100:
            return f"{value:z.4f}"
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:#.4g}"

    return [[text(value) for value in column] for column in columns]
