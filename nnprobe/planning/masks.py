"""Which weights stay at zero."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.models import tracing
from nnprobe.models.adapter import Adapter
from nnprobe.planning.configuration import Part
from nnprobe.planning.seeds import MemberSeeds, pairs, rows_of
from nnprobe.planning.warm_start import WarmStart
from nnprobe.results.coordinates import same
from nnprobe.trees import Tree, take_rows


def fitting(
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


def mask_part(pruned: WarmStart, seeds: MemberSeeds) -> Part[Tree]:
    """False where a member's counterpart has a zero weight. Biases may merely start at zero."""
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
    kept = jax.tree.map(lambda leaf: (leaf != 0) | (leaf.ndim < 3), members.params)
    return Part(take_rows(kept, rows), tracing.array_fingerprint(kept), "masked")


def inherited_part(start: WarmStart, rows: np.ndarray) -> Part[Tree] | None:
    """The mask that ``start`` was trained under, which goes on holding."""
    kept = start.stack.members.training.get("mask")
    return kept and Part(take_rows(kept, rows), start.stack.settings["mask"], "masked")
