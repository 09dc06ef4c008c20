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

_MOST_KEPT = 128
_LONGEST_TEXT = 2**22  # A longer one holds large constants.
_kept = collections.OrderedDict[Hashable, Compiled]()
_lock = threading.Lock()


def text_hash(lowered: Lowered) -> str | None:
    """A hash of all that it computes. None if it leans on Python's objects or is too large.

    It must be lowered with ``keep_unused``, or the text does not say which argument is which.
    """
    text = lowered.as_text()
    hides_constants = jax.config.values.get("jax_use_simplified_jaxpr_constants")
    if hides_constants or len(text) > _LONGEST_TEXT or "callback" in text:
        return None
    return hashlib.sha256(text.encode()).hexdigest()


def compiled(
    lowered: Lowered,
    setting: Hashable,
    build: Callable[[str], Compiled] | None = None,
    **options: Any,
) -> Compiled:
    """What was compiled before for this text, ``setting`` and options, or else a new executable.

    ``build`` can provide that, given the text's hash.
    """
    if (name := text_hash(lowered)) is None:
        return lowered.compile(options)
    key = name, setting, repr(options), lowered.in_tree, lowered.out_tree
    with _lock:
        found = _kept.pop(key, None)
    found = found or (build(name) if build else lowered.compile(options))
    with _lock:
        _kept[key] = found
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
