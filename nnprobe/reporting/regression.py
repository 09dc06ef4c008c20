"""A regression's errors on the test examples."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NotApplicable
from nnprobe.probes.network.residuals import Residuals, residuals
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.web.blocks import Exact

MOST_TARGETS = 16
_MOST_POINTS, _MOST_POINTS_IN_ALL_TARGETS = 1000, 2000
_WORST = 20


def errors(
    stack: Stack, rows: Sequence[int], data: Dataset, *, by_seed: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The errors of all the seeds, and of the members in ``rows``.

    With ``by_seed``, the size of every other seed's errors is kept too.
    """
    try:
        found = residuals(Sweep([stack]), *data.test)
    except NotApplicable:
        return {}, [{} for _ in rows]
    together = _shown(found)
    if by_seed:
        sizes = {name: Exact(each[:, :MOST_TARGETS]) for name, each in found.per_seed.items()}
        together["bySeed"] = {"seeds": stack.members.seeds[~stack.members.diverged], **sizes}
    own = (residuals(stack.network(row), *data.test) for row in rows)
    return {"errors": together}, [{"errors": _shown(each)} for each in own]


def scatter_points(
    values: Float[np.ndarray, "example target"],
) -> Float[np.ndarray, "target point"]:
    """The values at the examples that are drawn as points."""
    values = values[:, :MOST_TARGETS]
    most = min(_MOST_POINTS, _MOST_POINTS_IN_ALL_TARGETS // values.shape[1])
    return values[:: math.ceil(len(values) / most)].T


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
        "predicted": scatter_points(found.predicted),
        "worst": worst.T,
        "worstPredicted": Exact(np.take_along_axis(found.predicted[:, :MOST_TARGETS], worst, 0).T),
    }
