"""XLA's executables, kept from one call to the next, and on a CPU from one process to the next.

They are found by their lowered text, so code that has changed in any way is compiled again.
"""

import collections
import contextlib
import functools
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jaxlib
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.extend.core import get_opaque_trace_state
from jax.stages import Compiled, Lowered

from nnprobe import limits
from nnprobe.models import disk_cache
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


def compiled(lowered: Lowered, setting: Hashable, **options: Any) -> Compiled:
    """What was compiled before for this text, ``setting`` and options, or else a new executable."""
    if (name := code_hash(lowered)) is None:
        return lowered.compile(options)
    key = name, setting, repr(options), lowered.in_tree, lowered.out_tree
    with _lock:
        found, constants = _kept.pop(key, (None, []))
    # An executable refers to its constants, which their owner may have overwritten since.
    if found is None or array_fingerprint(constants) != array_fingerprint(_constants(lowered)):
        found, constants = _saved_or_new(lowered, name, options), _constants(lowered)
    with _lock:
        _kept[key] = found, constants
        while len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return found


def _saved_or_new(lowered: Lowered, name: str, options: dict[str, Any]) -> Compiled:
    """The executable from the disk, or a new one. JAX's own cache, if it is on, comes first."""
    settings, devices = jax.config.values, jax.local_devices()
    has_own = settings["jax_compilation_cache_dir"] and settings["jax_enable_compilation_cache"]
    if has_own or [each.platform for each in devices] != ["cpu"] or not (host := _processor()):
        return lowered.compile(options)
    software = sys.version, jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS")
    entry = disk_cache.key(name, options, software, sorted(settings.items()), host, devices)
    # This part of JAX is experimental. Whatever fails in it only costs a compilation.
    if saved := disk_cache.read(entry):
        with contextlib.suppress(Exception):
            return deserialize_and_load(
                saved, lowered.in_tree, lowered.out_tree, devices[0].client, devices
            )
    executable = lowered.compile(options)
    with contextlib.suppress(Exception):
        disk_cache.write(entry, serialize(executable)[0])
    return executable


@functools.cache
def _processor() -> tuple | None:
    """What XLA's code depends on: the instructions and the cores. None if LLVM cannot tell."""
    try:
        from llvmlite import binding as llvm

        instructions = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except (ImportError, OSError, RuntimeError):
        return None
    return *instructions, os.cpu_count(), limits.cores()


def jit(function: Callable) -> Callable:
    """`jax.jit`, which shares executables with other functions and with later processes."""
    jitted, by_shapes = jax.jit(function, keep_unused=True), dict[Hashable, Compiled]()

    def call(*arguments: Any) -> Any:
        if is_transforming():
            return jitted(*arguments)
        leaves, structure = jax.tree.flatten(arguments)
        device = jax.config.jax_default_device  # type: ignore[attr-defined]
        key = device, structure, *map(jax.typeof, leaves)
        if key not in by_shapes:
            by_shapes[key] = compiled(jitted.lower(*arguments), device)
        return by_shapes[key](*arguments)

    return call


def is_transforming() -> bool:
    """Whether this runs inside ``jit``, ``vmap``, ``grad`` or their like."""
    current = get_opaque_trace_state()
    with jax.core.eval_context():
        return current != get_opaque_trace_state()
