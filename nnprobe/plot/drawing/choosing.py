"""Which units or rows a figure shows, and whether it was given the right thing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnprobe.errors import NnprobeError


def largest(sizes: np.ndarray, most: int) -> np.ndarray:
    """Every position, or the ``most`` with the largest sizes, the largest first and NaN last."""
    return np.arange(len(sizes)) if len(sizes) <= most else np.argsort(-sizes, kind="stable")[:most]


def pick(units: Sequence[int] | None, sizes: np.ndarray, most: int) -> np.ndarray:
    """The units that the user asked for, or else `largest`."""
    if units is None:
        return largest(sizes, most)
    chosen = np.atleast_1d(units)
    if chosen.dtype.kind not in "iu" or not np.isin(chosen, range(len(sizes))).all():
        raise NnprobeError(f"units are numbers from 0 to {len(sizes) - 1}, not {units!r}.")
    return chosen


def expect(result: Any, kind: type, probe: str) -> None:
    """Say which probe to call first, if a figure is given something else than its result."""
    if not isinstance(result, kind):
        raise NnprobeError(
            f"This figure draws the result of nnprobe.{probe}, not a {type(result).__name__}."
        )
