"""Layers that stay as they are while the others train."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from nnprobe.trees import Tree

Path = tuple[str, ...]


def is_frozen(path: Sequence[Any], frozen: Sequence[Path]) -> bool:
    """Whether a variable's path lies inside one of the frozen submodules."""
    return any(tuple(path[: len(prefix)]) == prefix for prefix in frozen)


def where_frozen(frozen: Sequence[Path], function: Callable, tree: Tree, *others: Tree) -> Tree:
    """A collection, with ``function`` of its arrays and those of ``others`` in frozen layers."""

    def choose(keys: tuple, leaf: Any, *rest: Any) -> Any:
        return function(leaf, *rest) if is_frozen([key.key for key in keys], frozen) else leaf

    return jax.tree.map_with_path(choose, tree, *others) if frozen else tree
