"""The members that have some axis values, seeds or status: `Sweep.select`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnprobe.results import tables
from nnprobe.results.coordinates import label, same
from nnprobe.results.stack import Stack

OF_MEMBERS = ("seed", "init_seed", "order_seed", "status")  # They choose within a configuration.


def selected(stacks: Sequence[Stack], axes: Mapping[str, Any]) -> list[Stack]:
    """The stacks that match, each with only its matching members. A list means any of them."""
    wanted = {
        name: [label(v) for v in (value if _is_many(value) else [value])]
        for name, value in axes.items()
    }
    of_members = {name: wanted.pop(name) for name in OF_MEMBERS if name in wanted}
    chosen = []
    for stack in stacks:
        coordinates = tuple(each for each in stack.coordinates if _matches(each, wanted))
        keep = np.ones(len(stack.members.seeds), bool)
        for name, values in of_members.items():
            found = tables.status(stack) if name == "status" else getattr(stack.members, f"{name}s")
            keep &= np.isin(found, values)
        if coordinates and keep.any():
            members = stack.members if keep.all() else stack.members.take(keep)
            chosen.append(stack.replace(coordinates=coordinates, members=members))
    return chosen


def _is_many(value: Any) -> bool:
    return isinstance(value, list | range | set) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def _matches(coordinates: Mapping[str, Any], wanted: Mapping[str, list[Any]]) -> bool:
    return all(
        name in coordinates and any(same(coordinates[name], value) for value in values)
        for name, values in wanted.items()
    )
