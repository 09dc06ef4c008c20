"""A sweep's pandas tables, and their CSV form."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nnprobe.results import metrics
from nnprobe.results.stack import Stack, unknown_metric

# The columns that every table has, measured or not.
_ALWAYS = [f"{split}_{metric}" for split in metrics.SPLITS for metric in ("accuracy", "loss")]


def status(stack: Stack) -> np.ndarray:
    """``"ok"``, ``"diverged"`` or ``"unfinished"`` for each member."""
    return np.select(
        [stack.members.diverged, stack.is_unfinished], ["diverged", "unfinished"], "ok"
    )


def members(stacks: Sequence[Stack], axes: Sequence[str]) -> pd.DataFrame:
    """A row per member."""
    names = metrics.in_order([*_ALWAYS, *(name for stack in stacks for name in stack.metrics)])
    parts = [
        {
            **seeds,
            "status": status(stack),
            "parameters": np.full(len(stack.members.seeds), stack.parameters),
            **{name: scores_or_nan(stack, name) for name in names},
        }
        for stack, seeds in zip(stacks, _seed_columns(stacks), strict=True)
    ]
    steps = {name: "Int64" for name in metrics.STOPPING if name in names}
    return _table(stacks, axes, parts).astype(steps)


def history(stacks: Sequence[Stack], axes: Sequence[str], *, every: int = 1) -> pd.DataFrame:
    """A row per member and recorded step, for every ``every``-th counted back from the last."""
    always = [name for name in _ALWAYS if not name.startswith("test")]
    names = metrics.in_order([*always, *(name for stack in stacks for name in stack.curves)])
    parts = []
    for stack, seeds in zip(stacks, _seed_columns(stacks), strict=True):
        curves, count = stack.members.history, len(stack.members.seeds)
        kept = np.arange(len(stack.steps))[::-every][::-1]
        absent = np.full(count * len(kept), np.nan, np.float32)
        columns = {
            **{name: np.repeat(values, len(kept)) for name, values in seeds.items()},
            "epoch": np.tile(stack.epochs[kept], count),
            "step": np.tile(stack.steps[kept], count),
            **{name: curves[name][:, kept].ravel() if name in curves else absent for name in names},
        }
        ends = [stack.members.scores[n] for n in ("stopped_step", "step") if n in stack.metrics]
        if ends:
            trained = ~(stack.steps[kept] > np.fmin.reduce(ends)[:, None]).ravel()
            columns = {name: values[trained] for name, values in columns.items()}
        parts.append(columns)
    return _table(stacks, axes, parts)


def summary(stacks: Sequence[Stack], axes: Sequence[str], metric: str) -> pd.DataFrame:
    """A row per configuration."""
    known = metrics.in_order(name for stack in stacks for name in stack.metrics)
    if all(stack.test_set for stack in stacks) and not (metric in known or metrics.kind(metric)):
        raise unknown_metric(metric, known)
    parts = []
    for stack in stacks:
        values = scores_or_nan(stack, metric) if stack.test_set else stack.scores(metric)
        ok = ~stack.members.diverged
        row = stack.interval(values, metric)._asdict() | {
            "count": (~np.isnan(values)).sum() or stack.has_scores.sum(),
            "diverged": (~ok).sum(),
        }
        parts.append({name: np.atleast_1d(value) for name, value in row.items()})
    table = _table(stacks, axes, parts)
    if metrics.is_share(metric):
        table["guessing"] = [stack.guessed(metric) for stack in stacks]
        table["beats_guessing"] = pd.array([s.beats_guessing(metric) for s in stacks], "boolean")
    table.attrs["metric"] = metric
    return table


def sizes(stacks: Sequence[Stack], axes: Sequence[str]) -> pd.DataFrame:
    """A row per configuration, for a sweep that has no scores to show."""
    return _table(stacks, axes, [{"count": np.array([len(s.members.seeds)])} for s in stacks])


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which no text can be taken for a formula by a spreadsheet."""
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = table.assign(**{name: table[name].map(_as_text) for name in text})
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")


def _as_text(value: Any) -> Any:
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def scores_or_nan(stack: Stack, metric: str) -> np.ndarray:
    """The members' scores, which are NaN in a metric that only other configurations have."""
    if metrics.look_up(metric, stack.members.scores) is None:
        return np.full(len(stack.members.seeds), np.nan)
    return stack.scores(metric).astype(float)


def _seed_columns(stacks: Sequence[Stack]) -> list[dict[str, np.ndarray]]:
    crossed = any(
        stack.members.are_crossed or (stack.settings and stack.settings.crossed) for stack in stacks
    )
    names = ("seed", "init_seed", "order_seed") if crossed else ("seed",)
    return [{n: getattr(s.members, f"{n}s").astype(np.int64) for n in names} for s in stacks]


def _table(
    stacks: Sequence[Stack], axes: Sequence[str], parts: Sequence[dict[str, np.ndarray]]
) -> pd.DataFrame:
    """Each stack's columns, one stack under another, with the axes in front."""
    rows = np.repeat(np.arange(len(stacks)), [len(next(iter(p.values()))) for p in parts])
    columns = {}
    for name in axes:
        values = [stack.axes.get(name) for stack in stacks]
        whole_with_gaps = {type(value) for value in values} == {int, type(None)}
        columns[name] = pd.Series(values, dtype="Int64" if whole_with_gaps else None).array[rows]
    columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return pd.DataFrame(columns)
