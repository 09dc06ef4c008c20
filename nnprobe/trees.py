"""Nested dicts of arrays, in which Flax holds a network's weights."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

Tree = dict[str, Any]
Weights = tuple[Tree, Tree]  # a network's params, and its other collections


def stacked(trees: Sequence[Any]) -> Any:
    """One tree whose arrays have a row for each of the trees."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def take_rows(tree: Any, rows: Any) -> Any:
    """Some rows of every array."""
    return jax.tree.map(lambda leaf: leaf[rows], tree)


def finite_rows(tree: Any) -> np.ndarray:
    """For each row, whether it is finite in every array."""
    leaves = jax.tree.leaves(tree)
    return np.all([np.isfinite(leaf).reshape(len(leaf), -1).all(1) for leaf in leaves], axis=0)


def size_in_bytes(tree: Any) -> int:
    """The memory that a tree of arrays, or of their shapes, takes."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
