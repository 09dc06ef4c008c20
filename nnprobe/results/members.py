"""The members of one configuration, as arrays with a row for each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from nnprobe.trees import Tree, Weights, take_rows


class MemberArrays(NamedTuple):
    """All that differs from member to member. Every array's first axis is the member."""

    seeds: np.ndarray  # Each member's own number. Unless seeds are crossed, the next two equal it.
    init_seeds: np.ndarray
    order_seeds: np.ndarray
    params: Tree
    state: Tree
    diverged: np.ndarray
    history: dict[str, np.ndarray]  # (member, row)
    snapshots: dict[int, Weights]
    scores: dict[str, np.ndarray]
    initial: Weights | None  # what training began with, where the seed does not say
    training: Tree  # what it takes to train on, which only the trainer reads

    def take(self, rows: Any) -> "MemberArrays":
        """Some of the members."""
        return take_rows(self, rows)

    @property
    def are_crossed(self) -> bool:
        """Whether ``seeds`` alone does not tell the initialisations and data orders."""
        return bool((self.seeds != self.init_seeds).any() or (self.seeds != self.order_seeds).any())

    @property
    def history_rows(self) -> int:
        """How many rows the history has."""
        return next((values.shape[1] for values in self.history.values()), 0)


def join(parts: Sequence[MemberArrays]) -> MemberArrays:
    """Members one after another. A metric that only some have is NaN for the others."""
    if len(parts) == 1:
        return parts[0]
    for field in ("history", "scores"):
        known = {name: values for part in parts for name, values in getattr(part, field).items()}
        parts = [
            part._replace(
                **{field: _unknown(known, len(part.seeds)) | getattr(part, field)}  # type: ignore[arg-type]
            )
            for part in parts
        ]
    if any(part.initial is None for part in parts):
        parts = [part._replace(initial=None) for part in parts]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)


def _unknown(like: dict[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
    return {
        name: np.broadcast_to(v.dtype.type(np.nan), (count, *v.shape[1:]))
        for name, v in like.items()
    }
