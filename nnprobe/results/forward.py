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
from nnprobe.models.executables import is_transforming
from nnprobe.models.graph import Change
from nnprobe.trees import Tree, take_rows

_EXAMPLES_AT_ONCE = 1024
_VALUES_AT_ONCE = 2**23
_CHEAPER_THAN_COMPILING = 2**24  # Up to so many values, members are padded to a power of two.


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


def logits(
    net: Applied, params: Tree, state: Tree, x: np.ndarray
) -> Float[np.ndarray, "member example *position output"]:
    """The logits of stacked weights for ``net``, from unscaled inputs."""
    return run(net, params, state, x)[0]


def blocks(
    net: Applied, params: Tree, state: Tree, x: np.ndarray
) -> Iterator[tuple[slice, slice, Float[np.ndarray, "member example *position output"]]]:
    """`logits`, as ``(members, examples, logits)`` for one block at a time."""
    function, x = _stacked_pass(net, x)
    found = _blocks(net, function, (params, state), x, rows_at_once(net, len(x)))
    return ((members, examples, result[0]) for members, examples, result in found)


def run(
    net: Applied,
    params: Tree,
    state: Tree,
    x: np.ndarray,
    read: Sequence[str] = (),
    edit: Sequence[tuple[str, Change]] = (),
) -> tuple[Any, dict[str, Any]]:
    """`Adapter.run` for stacked weights and unscaled inputs, with a first axis for the member.

    The arrays are NumPy's, or inside ``jit``, ``vmap`` or ``grad`` JAX's.
    """
    function, x = _stacked_pass(net, x, read, edit)
    if is_transforming():
        return function(params, state, x)
    # An edit gets all the examples, which it may average or replace by an array.
    is_whole = edit or any(net.adapter.site(name).axes[:1] != ("example",) for name in read)
    rows, count = len(x) if is_whole else rows_at_once(net, len(x)), _count(params)
    *positions, outputs = net.adapter.output_shape
    if x.shape[1:] != net.adapter.input_shape and positions:  # A sequence of another length.
        positions = [x.shape[1]]
    logits = np.empty((count, len(x), *positions, outputs), np.float32)
    values: dict[str, np.ndarray] = {}
    for members, examples, block in _blocks(net, function, (params, state), x, rows):
        logits[members, examples] = block[0]
        for name in read:
            part = block[1][name]
            if name not in values:
                shape = part.shape[1:] if is_whole else (len(x), *part.shape[2:])
                values[name] = np.empty((count, *shape), part.dtype)
            values[name][members if is_whole else (members, examples)] = part
    return logits, values


def over_blocks(
    function: Callable, arrays: Sequence[np.ndarray], rows: int
) -> Iterator[tuple[slice, Any]]:
    """Each block's place, and a compiled ``function`` of it. JAX works on the next meanwhile."""
    count = len(arrays[0])
    parts = (slice(start, min(start + rows, count)) for start in range(0, count, rows))
    begun = ((part, function(*padded(arrays, part, rows))) for part in parts)
    return (this for this, _ in itertools.pairwise(itertools.chain(begun, [None])) if this)


def padded(tree: Any, part: slice, size: int) -> Any:
    """Rows of every array, the last repeated up to ``size`` so that one compilation serves."""
    if part.stop - part.start == size:
        return take_rows(tree, part)
    return take_rows(tree, np.minimum(np.arange(part.start, part.start + size), part.stop - 1))


def _stacked_pass(
    net: Applied, x: np.ndarray, read: Sequence[str] = (), edit: Sequence[tuple[str, Change]] = ()
) -> tuple[Callable, np.ndarray]:
    """A function of stacked ``params``, ``state`` and inputs, and the inputs to give it."""
    model, (x, scaling) = net.adapter, (net.scaling or Scaling()).for_device(x)

    def apply_all(params: Tree, state: Tree, x: jax.Array) -> tuple[jax.Array, dict]:
        x = scaling(x)
        with jax.default_matmul_precision("highest"):
            logits, values = jax.vmap(lambda p, s: model.run(p, s, x, read, edit))(params, state)
        return logits.astype(np.float32), values

    # A compiled edit would go stale when a variable that it reads changes, as in a loop.
    return (apply_all if edit else model.compiled(("run", scaling, *read), apply_all)), x


def _blocks(
    net: Applied, function: Callable, weights: tuple[Tree, Tree], x: np.ndarray, rows: int
) -> Iterator[tuple[slice, slice, Any]]:
    count = _count(weights[0])
    fitting = max(1, _VALUES_AT_ONCE // (rows * net.adapter.values_per_example))
    members = count if count <= fitting else 1 << (fitting.bit_length() - 1)
    if count * len(x) * net.adapter.values_per_example <= _CHEAPER_THAN_COMPILING:
        members = 1 << min((count - 1).bit_length(), fitting.bit_length() - 1)
    for first in range(0, count, members):
        chosen = slice(first, min(first + members, count))
        some = jax.device_put(padded(weights, chosen, members))
        for examples, result in over_blocks(functools.partial(function, *some), [x], rows):
            size = examples.stop - examples.start
            unpadded = (slice(chosen.stop - first), *[slice(size)] * (size < rows))
            yield chosen, examples, take_rows(jax.device_get(result), unpadded)


def _count(params: Tree) -> int:
    return len(jax.tree.leaves(params)[0])
