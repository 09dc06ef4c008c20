"""How long a configuration trains, and at which steps it records."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError

_LEAST_EPOCHS, _LEAST_STEPS = 10, 2000
_MOST_STEPS = 2**31 - 2**24
_ROWS = 100


class Length(NamedTuple):
    """The steps in all, and those between two rows of the history."""

    steps: int
    every: int


def default_epochs(examples: int, largest_batch: int) -> int:
    """Ten, or as many as make 2,000 steps if that is more."""
    return max(_LEAST_EPOCHS, -(-_LEAST_STEPS // -(-examples // largest_batch)))


def length(
    *,
    epochs: Any,
    steps: Any,
    every: int | None,
    per_epoch: int,
    fallback_epochs: int,
    saved: Sequence[Mapping[str, Any]],
) -> Length:
    """What is left out follows ``saved``, the settings of the run's members on the same data.

    So adding to a run never changes a finished member unasked.
    """
    alike = [each for each in saved if each["steps_per_epoch"] == per_epoch]
    by_epochs = steps is None
    if steps is not None:
        total = whole_number("steps", steps)
    elif epochs is not None:
        total = whole_number("epochs", epochs) * per_epoch
    elif alike:
        total = max(each["steps"] for each in alike)
    else:
        done = [-(-each["steps"] // each["steps_per_epoch"]) for each in saved]
        total = max(done, default=fallback_epochs) * per_epoch
    if total > _MOST_STEPS:
        raise NnprobeError(f"{total:,} steps are more than can be counted.")
    earlier = [each for each in alike if each["steps"] <= total]
    if every is None and earlier:
        every = max(earlier, key=lambda each: each["steps"])["every"]
    return Length(total, every or (per_epoch if by_epochs else max(1, total // _ROWS)))


def snapshot_steps(asked: Any, per_epoch: int, total: int) -> tuple[int, ...]:
    """The steps after which the weights are kept."""
    if asked is None:
        return ()
    if isinstance(asked, str):
        named = {
            "epochs": range(0, total + 1, per_epoch),
            "log": [0, *(round(2 ** (quarter / 4)) for quarter in range(4 * 32))],
            "auto": [0, *(4**power for power in range(1, 16))],
        }
        asked = named.get(asked, asked)
    if np.ndim(asked) != 1:
        raise NnprobeError(
            f"snapshots is a list of steps, 'epochs', 'log' or 'auto', not {asked!r}."
        )
    chosen = {whole_number("A snapshot's step", step, least=0) for step in asked}
    return tuple(sorted(step for step in chosen if step <= total))
