"""A user's weights as a `Network` holds them, checked against its model."""

from collections.abc import Mapping

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from nnprobe.errors import NnprobeError
from nnprobe.trees import Tree


def on_host(tree: Mapping) -> Tree:
    """Plain nested dicts of NumPy arrays, with Flax's outer ``"params"`` taken off."""
    flat = flatten_dict(tree["params"] if list(tree) == ["params"] else tree)
    arrays = {p: a if isinstance(a, jax.core.Tracer) else np.asarray(a) for p, a in flat.items()}
    return unflatten_dict(
        {path: a.astype(np.float32) if a.dtype == np.float64 else a for path, a in arrays.items()}
    )


def check_shapes(what: str, expected: Tree, found: Tree) -> None:
    """Refuse a tree with other paths or shapes than the model's."""
    wanted, given = (
        {path: leaf.shape for path, leaf in flatten_dict(tree, sep="/").items()}
        for tree in (expected, found)
    )
    for path in {**wanted, **given}:
        if wanted.get(path) != given.get(path):
            raise NnprobeError(
                f"The model and its {what} disagree at {path}: the model expects "
                f"{wanted.get(path, 'nothing')}, but got {given.get(path, 'nothing')}."
            )
