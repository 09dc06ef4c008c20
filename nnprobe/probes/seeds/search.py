"""Choosing the pairs of members to match, so that few members are in memory at a time."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Int

from nnprobe.probes.seeds.matching import Pairs, Profiles, pair_profiles
from nnprobe.probes.seeds.recurrence import OverallRecurrence, Recurrence, overall_recurrence

OUTSIDE = -1  # In place of a member's row: a reference that is no member of the sweep.


class Search:
    """The pairings of one kind of network, such as the trained or the untrained, by their rows."""

    def __init__(self, read: Callable[[int], Profiles], plan: dict[int, list[int]]) -> None:
        self.pairs: dict[tuple[int, int], Pairs] = {}
        self.live: dict[int, np.ndarray] = {}
        self._read, self._plan = read, plan

    def pair(self, row: int, other: int) -> Pairs:
        """The partners of ``row``'s units in ``other``."""
        if (row, other) not in self.pairs:
            ours, theirs = self._read(row), self._read(other)
            self.live[row], self.live[other] = ours.live, theirs.live
            self.pairs[row, other], self.pairs[other, row] = pair_profiles(ours, theirs)
        return self.pairs[row, other]

    def visit(self, row: int) -> None:
        """Pair a member with those that the plan gives it."""
        for other in self._plan[row]:
            self.pair(row, other)

    def recurrence(
        self, reference: int, rows: Sequence[int], seeds: np.ndarray, count: int, threshold: float
    ) -> Recurrence:
        """How the reference's units recur in ``rows``, of which ``count`` are independent."""
        found = (self.pair(reference, row) for row in rows)
        partners, similarity, nearest, signs = map(np.stack, zip(*found, strict=True))
        live = self.live[reference]
        return Recurrence(
            seeds[rows], partners, similarity, nearest, signs < 0, live, threshold, count
        )

    def overall(
        self, seeds: np.ndarray, seed_pairs: np.ndarray, threshold: float
    ) -> OverallRecurrence:
        """The recurrence over the plan's pairs, in which every member is a reference."""
        shares = np.full((len(seeds), len(seeds)), np.nan)
        for row, others in self._plan.items():
            for ours, theirs in (way for other in others for way in ((row, other), (other, row))):
                found = (self.pair(ours, theirs).similarity >= threshold).sum()
                shares[ours, theirs] = found / (self.live[ours].sum() or np.nan)
        return overall_recurrence(shares, seeds, seed_pairs)


def unrelated(
    seeds: Int[np.ndarray, " 2"], seed_pairs: Int[np.ndarray, "2 member"]
) -> Bool[np.ndarray, " member"]:
    """The members that share no seed with ``seeds``, apart from one that all of them share."""
    same = seed_pairs == seeds[:, None]
    return ~(same & ~same.all(1, keepdims=True)).any(0)


def plan(seed_pairs: Int[np.ndarray, "2 member"], reach: int) -> dict[int, list[int]]:
    """The members in a ring, each with the next ``reach`` members that are unrelated to it.

    So the work grows with the number of members, and not with its square. Up to ``2·reach + 1``
    independent seeds, these are all the pairs.
    """
    init, order = (np.unique(labels, return_inverse=True)[1] for labels in seed_pairs)
    # Along the diagonals of crossed seeds, neighbours differ in both.
    ring = np.lexsort((init, (order - init) % (order.max() + 1)))
    found = {}
    for position, row in enumerate(ring.tolist()):
        later = np.roll(ring, -position)[1:]
        found[row] = later[unrelated(seed_pairs[:, row], seed_pairs)[later]][:reach].tolist()
    return found
