"""`compare`'s difference and interval for every pair of configurations, vectorised."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from nnprobe.results import metrics
from nnprobe.results.intervals import interval
from nnprobe.results.stack import Stack
from nnprobe.results.tables import scores_or_nan

# Pairs of configurations: in the default metric, and in all the others together.
_PAIRS_IN_DEFAULT, _PAIRS_IN_OTHERS = 40_000, 40_000


def comparisons(
    stacks: Sequence[Stack], names: Sequence[str], default: str
) -> dict[str, list[Float[np.ndarray, "later 3"]]]:
    """By metric, each configuration minus each later one, as the mean and its interval's ends.

    Where not all pairs have room, the list covers only the first configurations.
    """
    seeds = [np.stack([stack.members.init_seeds, stack.members.order_seeds]) for stack in stacks]
    all_seeds, positions = np.unique(np.hstack(seeds), axis=1, return_inverse=True)
    rows = np.split(positions.ravel(), np.cumsum([each.shape[1] for each in seeds])[:-1])
    same_test_set = _same_test_set(stacks)
    found: dict[str, list[np.ndarray]] = {}
    for name in names:
        table = np.full((all_seeds.shape[1], len(stacks)), np.nan)
        for column, stack, stack_rows in zip(table.T, stacks, rows, strict=True):
            values, ok = scores_or_nan(stack, name), ~stack.members.diverged
            can_pair = len(set(stack_rows[ok])) == ok.sum() and not np.isnan(values[ok]).any()
            column[stack_rows[ok]] = values[ok] if can_pair else np.nan
        low, high = metrics.bounds(name)
        room = _PAIRS_IN_DEFAULT if name == default else _PAIRS_IN_OTHERS / len(names)
        found[name] = []
        for first in range(min(len(stacks) - 1, math.ceil(room / len(stacks)))):
            differences = table[:, [first]] - table[:, first + 1 :]
            if name.startswith("test_"):
                differences[:, ~same_test_set[first, first + 1 :]] = np.nan
            mean, _, *ends = interval(
                differences, bounds=(low - high, high - low), seeds=tuple(all_seeds)
            )
            found[name].append(np.stack([mean, *ends], axis=1))
    return found


def _same_test_set(stacks: Sequence[Stack]) -> np.ndarray:
    """For every two configurations, whether their test scores can be compared."""
    known = [stack.test_set and stack.test_set.fingerprint for stack in stacks]
    # Runs of format 1 know only their whole data set.
    whole = [stack.data_fingerprint for stack in stacks]
    by_test, by_data = (np.array([each or "" for each in kind])[:, None] for kind in (known, whole))
    same_data = (by_data == by_data.T) | (by_data == "") | (by_data.T == "")
    return np.where((by_test != "") & (by_test.T != ""), by_test == by_test.T, same_data)
