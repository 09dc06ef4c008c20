"""Trained members applied to many examples, a bounded block at a time."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import jax
import numpy as np
from jaxtyping import Float

from nnprobe.data.scaling import Scaling
from nnprobe.models.adapter import Adapter
from nnprobe.trees import Tree, take_rows

_EXAMPLES_AT_ONCE = 1024
_VALUES_AT_ONCE = 2**23


class Applied(Protocol):
    """The part of a `Network` that says how to apply weights."""

    @property
    def adapter(self) -> Adapter: ...
    @property
    def scaling(self) -> Scaling | None: ...


def rows_at_once(net: Applied, examples: int) -> int:
    """The examples in a block: few enough for memory, and one of few sizes to compile for."""
    fitting = max(1, _VALUES_AT_ONCE // net.adapter.values_per_example)
    return min(_EXAMPLES_AT_ONCE, 1 << (examples - 1).bit_length(), fitting)


def blocks(
    net: Applied, params: Tree, state: Tree, x: np.ndarray
) -> Iterator[tuple[slice, slice, Float[np.ndarray, "member example output"]]]:
    """The logits of stacked weights for ``net``, as ``(members, examples, logits)`` per block."""
    model, (x, scaling) = net.adapter, (net.scaling or Scaling()).for_device(x)

    def apply_all(params: Tree, state: Tree, x: jax.Array) -> jax.Array:
        x = scaling(x)
        with jax.default_matmul_precision("highest"):
            return jax.vmap(lambda p, s: model.apply(p, s, x))(params, state)

    apply = model.compiled(("logits", scaling), apply_all)
    count, rows = len(jax.tree.leaves(params)[0]), rows_at_once(net, len(x))
    fitting = max(1, _VALUES_AT_ONCE // (rows * model.values_per_example))
    members = count if count <= fitting else 1 << (fitting.bit_length() - 1)
    for first in range(0, count, members):
        chosen = slice(first, min(first + members, count))
        weights = jax.device_put(padded((params, state), chosen, members))
        for examples, result in over_blocks(functools.partial(apply, *weights), [x], rows):
            own = np.asarray(result, np.float32)
            yield chosen, examples, own[: chosen.stop - first, : examples.stop - examples.start]


def over_blocks(
    function: Callable, arrays: Sequence[np.ndarray], rows: int
) -> Iterator[tuple[slice, Any]]:
    """Each block's place, and a compiled ``function`` of it. JAX works on the next meanwhile."""
    count = len(arrays[0])
    parts = (slice(start, min(start + rows, count)) for start in range(0, count, rows))
    begun = ((part, function(*padded(arrays, part, rows))) for part in parts)
    return (this for this, _ in itertools.pairwise(itertools.chain(begun, [None])) if this)


def logits(
    net: Applied, params: Tree, state: Tree, x: np.ndarray
) -> Float[np.ndarray, "member example output"]:
    """The logits of stacked weights for ``net``, from unscaled inputs."""
    count = len(jax.tree.leaves(params)[0])
    result = np.empty((count, len(x), net.adapter.outputs), np.float32)
    for members, examples, values in blocks(net, params, state, x):
        result[members, examples] = values
    return result


def padded(tree: Any, part: slice, size: int) -> Any:
    """Rows of every array, the last repeated up to ``size`` so that one compilation serves."""
    if part.stop - part.start == size:
        return take_rows(tree, part)
    return take_rows(tree, np.minimum(np.arange(part.start, part.start + size), part.stop - 1))
