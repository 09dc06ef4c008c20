"""The scores of a cross-validation, pooled over its folds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy  # Its subpackages are slow to import, and load when they are first used.

from nnprobe.errors import NnprobeError
from nnprobe.results import metrics, tables
from nnprobe.results.intervals import UPPER_QUANTILE, Interval, estimate
from nnprobe.results.stack import Stack


def summary(stacks: Sequence[Stack], axes: Sequence[str], metric: str, over: str) -> pd.DataFrame:
    """A row for each configuration's folds together. ``std`` is that of the folds' means."""
    if over != "fold" or over not in axes:
        raise NnprobeError(
            "summary pools only over='fold', in a sweep that was trained on data.folds(k)."
        )
    each = tables.summary(stacks, axes, metric)
    others = [name for name in axes if name != over]
    groups: dict[str, list[int]] = {}
    for at, stack in enumerate(stacks):
        groups.setdefault(repr([stack.axes.get(name) for name in others]), []).append(at)
    rows = []
    for positions in groups.values():
        found, part = _pooled([stacks[at] for at in positions], metric), each.iloc[positions]
        row = found._asdict() | dict(part[["count", "diverged"]].sum()) | {"folds": len(part)}
        if "guessing" in part:
            guessed = part.guessing.mean()
            gain = (found.mean - guessed) * (1 if metrics.higher_is_better(metric) else -1)
            row |= {"guessing": guessed, "beats_guessing": None if np.isnan(gain) else gain > 1e-9}
        rows.append(row)
    first = each.iloc[[positions[0] for positions in groups.values()]][others]
    table = first.reset_index(drop=True).join(pd.DataFrame(rows))
    table.attrs["metric"] = metric
    return table


def _pooled(folds: Sequence[Stack], metric: str) -> Interval:
    """Nadeau and Bengio's corrected t, from "Inference for the generalization error".

    Any two folds share most of their training rows, so the variance of their mean is that of one
    times 1/k + 1/(k - 1), and not 1/k. All folds also share their seeds, whose variance is added.
    """
    by_seed = pd.concat(
        [pd.Series(fold.scores(metric), fold.members.seeds) for fold in folds], axis=1
    )
    means = by_seed.mean().dropna()
    sizes = [fold.settings.data.examples for fold in folds if fold.settings]
    tested = np.mean([size["test"] / (sum(size.values()) - size["test"]) for size in sizes])
    seeds = np.nan_to_num(estimate((by_seed - by_seed.mean()).mean(axis=1)).standard_error)
    error = np.sqrt(means.var() * (1 / max(len(means), 1) + tested) + np.square(seeds))
    margin = scipy.special.stdtrit(len(means) - 1, UPPER_QUANTILE) * error
    low, high = metrics.bounds(metric)
    ends = np.clip(means.mean() + np.array([-margin, margin]), min(low, means.min()), high)
    return Interval(means.mean(), means.std(), *ends)
