"""A regression's errors on the test examples."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from nnprobe.data.dataset import Dataset, Split
from nnprobe.errors import NotApplicable
from nnprobe.probes.network.residuals import Residuals, residuals
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.choosing import data_task
from nnprobe.web.blocks import Exact

MOST_TARGETS = 16
_MOST_POINTS, _MOST_POINTS_IN_ALL_TARGETS = 1000, 2000
_WORST = 20


def errors(
    stack: Stack, rows: Sequence[int], splits: Mapping[str, Split], *, by_seed: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The errors of all the seeds, and of the members in ``rows``.

    With ``by_seed``, the size of every other seed's errors is kept too.
    """
    found = residuals(Sweep([stack]), *splits["test"])
    together = _shown(found)
    if by_seed:
        sizes = {name: Exact(each[:, :MOST_TARGETS]) for name, each in found.per_seed.items()}
        together["bySeed"] = {"seeds": stack.members.seeds[~stack.members.diverged], **sizes}
    members = (residuals(stack.network(row), *splits["test"]) for row in rows)
    return {"errors": together}, [{"errors": _shown(each)} for each in members]


def guessing_errors(data: Dataset) -> dict[str, float]:
    """By metric, the score of always guessing the test targets' mean. Empty without targets."""
    found: dict[str, float] = {}
    with contextlib.suppress(NotApplicable):
        names = data_task(data).target_names("report")
        y = data.test.y.reshape(len(data.test.y), -1).astype(float)
        deviations = np.abs(y - y.mean(0))
        single = {f"_{name}": deviations[:, at] for at, name in enumerate(names[:MOST_TARGETS])}
        for suffix, each in ({"": deviations} | single).items():
            scores = {"rmse": np.sqrt(np.square(each).mean()), "mae": each.mean(), "r2": 0.0}
            found |= {f"test_{kind}{suffix}": score for kind, score in scores.items()}
    return found


def scatter_positions(y: np.ndarray) -> Int[np.ndarray, " point"]:
    """The test examples that are drawn as dots."""
    most = min(_MOST_POINTS, _MOST_POINTS_IN_ALL_TARGETS // min(y[0].size, MOST_TARGETS))
    return np.arange(0, len(y), math.ceil(len(y) / most))


def scatter_values(y: np.ndarray) -> Float[np.ndarray, "target point"]:
    """The targets or the errors of the examples at `scatter_positions`."""
    return y.reshape(len(y), -1)[scatter_positions(y), :MOST_TARGETS].T


def _shown(found: Residuals) -> dict[str, Any]:
    worst = np.argsort(-np.abs(found.errors[:, :MOST_TARGETS]), axis=0, kind="stable")[:_WORST]
    sizes = {
        name: {"mean": Exact(each.mean), "low": Exact(each.ci_low), "high": Exact(each.ci_high)}
        for name, each in found.intervals.items()
    }
    return sizes | {
        "seeds": found.seeds,
        "guessRmse": Exact(found.guess_rmse),
        "guessMae": Exact(found.guess_mae),
        "scatter": scatter_values(found.errors),
        "worst": worst.T,
        "worstErrors": np.take_along_axis(found.errors[:, :MOST_TARGETS], worst, 0).T,
    }
