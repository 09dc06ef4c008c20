"""The table of scores that the command prints."""

import shutil
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd

from nnprobe.data.dataset import Dataset
from nnprobe.probes.seeds.sampling import interval_note
from nnprobe.probes.sequences.head_scores import HeadScores
from nnprobe.probes.shared.members import distinguish
from nnprobe.reporting.regression import guessing_errors
from nnprobe.results import display, metrics
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.split_metrics import SPLIT_METRICS

_NAMES = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "auc": "AUC", "f1": "F1"}
_MOST_TARGETS = 4


def summary(sweep: Sweep, data: Dataset | None = None) -> str:
    """Each configuration's mean and 95% interval over its seeds, and what the interval covers.

    A regression's sampling error, and what guessing scores there, need ``data``.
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
    guessing = display.guessing_note(sweep.stacks, lead, "{:.2%}") or _guessing_mean(sweep, data)
    return _with_note(shown, f"{guessing} {note}".strip(), _still_learning(sweep))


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


def _guessing_mean(sweep: Sweep, data: Dataset | None) -> str:
    guesses = {} if data is None else guessing_errors(data)
    scores = [
        f"{_heading(name, sweep)} {_as_text(name, pd.Series([guesses[name]]))[0][0]}"
        for name in (sweep.default_metric, *_further_metrics(sweep))
        if name in guesses and metrics.kind(name) != "r2"
    ]
    return f"Always guessing the mean scores {', '.join(scores)} and R² 0." * bool(scores)


def _still_learning(sweep: Sweep) -> str:
    """A sentence on the configurations that trained as long as the best, and may yet pass it."""
    stacks, (best, *others) = sweep.stacks, sweep.ranking()
    names = distinguish([stack.axes for stack in stacks])
    falling = [
        at
        for at in others
        if _is_falling(stacks[at]) and stacks[at].steps[-1] >= stacks[best].steps[-1]
    ]
    if not falling:
        return ""
    more = f" (and {len(falling) - 1} more)" * (len(falling) > 1)
    return (
        f"The best so far is {names[best]}, but the validation loss of {names[falling[0]]}{more} "
        "was still falling at the end: pass more --epochs or --steps, or a higher --learning-rate."
    )


def _is_falling(stack: Stack) -> bool:
    """Whether most seeds' validation loss is 5% lower in the last fifth than in the one before.

    A loss that is almost zero can do that for ever, so the fall must be 0.5% of the first loss too.
    """
    if "validation_loss" not in stack.curves or len(stack.steps) < 5:
        return False
    loss = stack.curve("validation_loss")[~stack.members.diverged]
    before, last = (part.mean(1) for part in np.array_split(loss, 5, axis=1)[-2:])
    falls = before - last > np.maximum(0.05 * before, 0.005 * loss[:, 0])
    return bool(falls.sum() > len(falls) / 2)


def _with_note(shown: pd.DataFrame, *notes: str) -> str:
    widths = {name: max(len(name), *shown[name].astype(str).str.len()) + 2 for name in shown}
    columns = min(shutil.get_terminal_size((100, 0)).columns, 100)
    lines = [line for n in notes for line in textwrap.wrap(n, columns, break_on_hyphens=False)]
    return "\n".join([shown.to_string(index=False, col_space=widths), *lines])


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
