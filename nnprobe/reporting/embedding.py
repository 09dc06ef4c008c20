"""Chooses the networks whose weights fit into the page."""

import itertools
from collections.abc import Sequence

import numpy as np

from nnprobe.errors import NotApplicable
from nnprobe.probes.shared import layers
from nnprobe.reporting.weights import weights
from nnprobe.results.stack import Stack
from nnprobe.web.blocks import pack

_MOST_NETWORKS = 160
_MOST_SEEDS = 32  # Of one configuration, as every two of them are matched.


def embed(
    stacks: Sequence[Stack], order: Sequence[int], limits: np.ndarray | None, room: int
) -> list[dict[int, str]]:
    """For each configuration, the rows chosen with their weights' blocks, in ``room`` bytes.

    The configurations take turns in ``order``, each adding its next ``ok`` member, so a
    configuration's seeds are its first ones and never its best ones.
    """
    chosen: list[dict[int, str]] = [{} for _ in stacks]
    waiting = {at: np.flatnonzero(~stacks[at].members.diverged).tolist() for at in order}
    count = 0
    for turn, at in itertools.product(range(_MOST_SEEDS), order):
        if turn >= len(waiting[at]) or count == _MOST_NETWORKS:
            continue
        row = waiting[at][turn]
        block = pack(weights(stacks[at], row, limits), is_noisy=limits is None)
        cost = len(block) + _allowance(stacks[at])
        if cost > room:
            waiting[at] = []
            continue
        chosen[at][row] = block
        room, count = room - cost, count + 1
    return chosen


def _allowance(stack: Stack) -> int:
    """About how many bytes the probes of one member take."""
    try:
        *hidden, last = layers.layers(stack.prototype)
    except NotApplicable:
        return 8000
    return 8000 + sum(layer.units for layer in hidden) * (120 + 4 * min(last.units, 50))
