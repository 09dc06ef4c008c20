"""XLA's executables, kept from one call of `train` to the next.

They are found by their lowered text, so code that has changed in any way is compiled again.
"""

import collections
import functools
import hashlib
import threading
from collections.abc import Callable, Hashable
from typing import Any

import jax
from jax.stages import Compiled, Lowered

from nnprobe.models.tracing import array_fingerprint

_MOST_KEPT = 128
_MOST_BYTES = 2**22  # of text and constants
_kept = collections.OrderedDict[Hashable, tuple[Compiled, list]]()
_lock = threading.Lock()


def code_hash(lowered: Lowered) -> str | None:
    """A hash of all that it computes. None if it leans on Python's objects or is too large.

    It must be lowered with ``keep_unused``, or the text does not say which argument is which.
    """
    text, constants = lowered.as_text(), _constants(lowered)
    arguments = text.partition(" @main(")[2].partition("\n")[0].count("%arg")
    if (
        arguments != len(jax.tree.leaves(lowered.args_info)) + len(constants)
        or len(text) + sum(each.nbytes for each in constants) > _MOST_BYTES
        or "callback" in text
    ):
        return None
    return hashlib.sha256((text + array_fingerprint(constants)).encode()).hexdigest()


def _constants(lowered: Lowered) -> list:
    """The arrays that newer versions of JAX leave out of the text. They have no public name."""
    return list(getattr(getattr(lowered, "_lowering", None), "const_args", ()))


def compiled(
    lowered: Lowered,
    setting: Hashable,
    build: Callable[[str], Compiled] | None = None,
    **options: Any,
) -> Compiled:
    """What was compiled before for this text, ``setting`` and options, or else a new executable.

    ``build`` can provide that, given the `code_hash`.
    """
    if (name := code_hash(lowered)) is None:
        return lowered.compile(options)
    key = name, setting, repr(options), lowered.in_tree, lowered.out_tree
    with _lock:
        found, constants = _kept.pop(key, (None, []))
    # An executable refers to its constants, which their owner may have overwritten since.
    if found is None or array_fingerprint(constants) != array_fingerprint(_constants(lowered)):
        found, constants = build(name) if build else lowered.compile(options), _constants(lowered)
    with _lock:
        _kept[key] = found, constants
        while len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return found


def jit(function: Callable) -> Callable:
    """`jax.jit` for arrays on the host, which shares executables with other functions."""

    @functools.cache
    def for_shapes(structure: Any, *shapes: jax.ShapeDtypeStruct) -> Compiled:
        lowered = jax.jit(function, keep_unused=True).lower(*structure.unflatten(shapes))
        return compiled(lowered, jax.config.jax_default_device)  # type: ignore[attr-defined]

    def call(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        shapes = (jax.ShapeDtypeStruct(x.shape, jax.typeof(x).dtype) for x in leaves)
        return for_shapes(structure, *shapes)(*arguments)

    return call
