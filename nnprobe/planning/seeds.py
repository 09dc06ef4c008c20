"""Which members a configuration has: their initialisations and their data orders."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError

_MOST_SEEDS = 10**8


@dataclass(frozen=True, eq=False)
class CrossedSeeds:
    """What `seeds` returns.

    Attributes:
        init, order: The seeds of each kind, or None for a kind that was left out.

    Example:
        >>> nnp.seeds(order=3).order.tolist()
        [0, 1, 2]
    """

    init: np.ndarray | None
    order: np.ndarray | None


def seeds(
    init: int | Sequence[int] | None = None, order: int | Sequence[int] | None = None
) -> CrossedSeeds:
    """Every pair of an initialisation and a data order. The pair (s, s) is the plain seed s.

    Args:
        init: The seeds of the initial weights: a count or a list. By default 0 alone, or when
            training starts from a sweep, all of its members.
        order: The same for the order of the examples, which also decides dropout and augmentation.

    Returns:
        What `train` takes as ``seeds``.

    Example:
        >>> sixteen = nnp.seeds(init=4, order=4)
    """
    if init is None and order is None:
        raise NnprobeError("seeds() needs init=, order= or both.")
    init_seeds, order_seeds = (None if s is None else listed(s) for s in (init, order))
    return CrossedSeeds(init_seeds, order_seeds)


class MemberSeeds(NamedTuple):
    """For each member, its own number and its two seeds."""

    seeds: np.ndarray
    init_seeds: np.ndarray
    order_seeds: np.ndarray

    @classmethod
    def of(cls, given: Any) -> "MemberSeeds":
        """The members for `train`'s ``seeds``."""
        if not isinstance(given, CrossedSeeds):
            return cls(*[listed(given)] * 3)
        kinds = [np.zeros(1, np.int32) if s is None else s for s in (given.init, given.order)]
        if len(kinds[0]) * len(kinds[1]) > _MOST_SEEDS:
            raise NnprobeError(
                f"So many members cannot fit in memory. The most is {_MOST_SEEDS:,}."
            )
        init, order = (each.ravel() for each in np.meshgrid(*kinds, indexing="ij"))
        numbers = init if np.array_equal(init, order) else np.arange(len(init), dtype=np.int32)
        return cls(numbers, init, order)


def pairs(members: Any) -> np.ndarray:
    """One number for each member that stands for its two seeds."""
    return members.init_seeds.astype(np.int64) << 32 | members.order_seeds


def rows_of(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each wanted value among distinct others, or -1."""
    order = np.argsort(among, kind="stable")
    rows = order[np.minimum(np.searchsorted(among[order], wanted), len(among) - 1)]
    return np.where(among[rows] == wanted, rows, -1)


def listed(given: Any) -> np.ndarray:
    """A count or a list, as distinct seeds."""
    if np.ndim(given) == 0:
        if whole_number("seeds", given) > _MOST_SEEDS:
            raise NnprobeError(
                f"{given:,} seeds cannot fit in memory. The most is {_MOST_SEEDS:,}."
            )
        return np.arange(given, dtype=np.int32)
    found = list(dict.fromkeys(whole_number("A seed", seed, least=0) for seed in given))
    if not found or max(found) >= 2**31:
        raise NnprobeError("seeds is a count, or a list of numbers from 0 to 2**31 - 1.")
    return np.array(found, np.int32)
