"""Which weights stay at zero."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.models import tracing
from nnprobe.models.adapter import Adapter
from nnprobe.planning.configuration import Configuration, Setting
from nnprobe.planning.seeds import MemberSeeds, pairs, rows_of
from nnprobe.planning.warm_start import WarmStart
from nnprobe.results.coordinates import same
from nnprobe.trees import Tree, take_rows


def masked(
    configuration: Configuration, pruned: Sequence[WarmStart], start: WarmStart | None
) -> Iterator[Configuration]:
    """The configuration under each mask that fits it. An axis that only the masks have is added."""
    (coordinates,) = configuration.coordinates
    known = {**coordinates, **(start.stack.axes if start else {})}  # also under their earlier names
    for mask in _fitting(pruned, configuration.model.value, known):
        added = dict(mask.alternative) | {
            f"start_{name}" if name in mask.alternative else name: value
            for name, value in mask.stack.axes.items()
            if name not in known
        }
        yield dataclasses.replace(
            configuration,
            coordinates=({**coordinates, **added},),
            owners={**configuration.owners, **dict.fromkeys(added, "mask")},
            mask=_part(mask, _counterparts(mask, configuration.seeds)),
        )


def inherited_part(start: WarmStart, rows: np.ndarray) -> Setting[Tree] | None:
    """The mask that ``start`` was trained under, which goes on holding."""
    settings = start.stack.settings
    if not settings or not settings.mask:
        return None
    kept = start.stack.members.training.get("mask")  # A snapshot has only its zeros to show.
    return Setting(take_rows(kept, rows), settings.mask, "masked") if kept else _part(start, rows)


def _fitting(
    masks: Sequence[WarmStart], model: Adapter, coordinates: Mapping[str, Any]
) -> list[WarmStart]:
    """The pruned configurations that have the model's shape, and agree on the axes they share."""
    shapes = jax.tree.map(np.shape, model.params)
    shaped = [mask for mask in masks if jax.tree.map(np.shape, mask.network.params) == shapes]
    if not shaped:
        raise NnprobeError(
            f"mask has no network of the model's shape. The model has {shapes}, and the mask "
            f"{jax.tree.map(np.shape, masks[0].network.params)}."
        )
    agreeing = [
        mask
        for mask in shaped
        if all(same(coordinates.get(name, value), value) for name, value in mask.stack.axes.items())
    ]
    if not agreeing:
        raise NnprobeError(f"mask has no members with {dict(coordinates)}.")
    return agreeing


def _counterparts(pruned: WarmStart, seeds: MemberSeeds) -> np.ndarray:
    """For each member, the row of the pruned one with its seeds."""
    members = pruned.stack.members
    rows = (
        np.zeros(len(seeds.seeds), int) if pruned.is_lone else rows_of(pairs(seeds), pairs(members))
    )
    if len(np.unique(members.init_seeds)) == len(members.seeds):  # Forks share their parent's.
        rows = np.where(rows < 0, rows_of(seeds.init_seeds, members.init_seeds), rows)
    if (rows < 0).any():
        missing = np.unique(seeds.init_seeds[rows < 0])[:10].tolist()
        raise NnprobeError(f"mask has no members with the seeds {missing}.")
    if members.diverged[rows].any():
        raise NnprobeError("Some members of mask diverged. Leave them out with seeds=.")
    return rows


def _part(pruned: WarmStart, rows: np.ndarray) -> Setting[Tree]:
    """False where a weight is zero. Biases may merely start at zero."""
    kept = jax.tree.map(lambda leaf: (leaf != 0) | (leaf.ndim < 3), pruned.stack.members.params)
    return Setting(take_rows(kept, rows), tracing.array_fingerprint(kept), "masked")
