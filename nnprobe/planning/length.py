"""How long a configuration trains, and at which steps it records."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError
from nnprobe.results.settings import Settings

_LEAST_EPOCHS, _LEAST_STEPS = 10, 2000
_MOST_STEPS = 2**31 - 2**24
_ROWS = 100


class Length(NamedTuple):
    """The steps in all, those between two rows of the history, and how the user counted them."""

    steps: int
    every: int
    unit: str | None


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
    data: str,
    saved: Sequence[Settings],
) -> Length:
    """What is left out follows ``saved``, the settings of the run that is added to.

    So no finished member changes unasked, and a new one trains as they did. ``data`` is the
    fingerprint of this configuration's.
    """
    same_data = [each for each in saved if each.data.fingerprint == data]
    alike = [each for each in same_data if each.steps_per_epoch == per_epoch]
    # A default length depends on the data, so it says nothing about another set's.
    models = alike or same_data or [each for each in saved if each.length_unit]
    unit: str | None
    if steps is not None:
        total, unit = whole_number("steps", steps), "steps"
    elif epochs is not None:
        total, unit = whole_number("epochs", epochs) * per_epoch, "epochs"
    elif models:
        longest = max(models, key=lambda each: each.steps)
        total, unit = longest.steps, longest.length_unit
        total = total if unit == "steps" else -(-total // longest.steps_per_epoch) * per_epoch
    else:
        total, unit = fallback_epochs * per_epoch, None
    if total > _MOST_STEPS:
        raise NnprobeError(f"{total:,} steps are more than can be counted.")
    in_steps = [each for each in models if each.length_unit == unit == "steps"]
    earlier = [each for each in alike or in_steps if each.steps <= total]
    if every is None and earlier:
        every = max(earlier, key=lambda each: each.steps).every
    return Length(total, every or (max(1, total // _ROWS) if unit == "steps" else per_epoch), unit)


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
