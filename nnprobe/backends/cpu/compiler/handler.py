"""A kernel's code, as a handler for XLA's foreign function interface."""

import contextlib
import ctypes
import hashlib
import threading
from collections.abc import Iterator, Mapping
from contextvars import ContextVar

import jax

from nnprobe.backends.cpu.compiler import call_frame, machine
from nnprobe.backends.cpu.compiler.kernel_writer import Kernel, KernelWriter, Source

_loading, _loaded = threading.Lock(), set[str]()
_postponed: ContextVar[dict[str, Source] | None] = ContextVar("postponed", default=None)


def register(kernel: Kernel) -> tuple[str, int]:
    """Give the kernel's name for XLA, and the size in bytes of its scratch space."""
    writer = KernelWriter(kernel)
    source = writer.source()
    name = f"nnprobe_{hashlib.sha256(source.text.encode()).hexdigest()[:32]}"
    if (later := _postponed.get()) is None:
        load({name: source})
    else:
        later[name] = source
    return name, writer.scratch_bytes


@contextlib.contextmanager
def postponed() -> Iterator[dict[str, Source]]:
    """Collect the sources of what is lowered in the block, for another thread to `load`."""
    sources: dict[str, Source] = {}
    token = _postponed.set(sources)
    try:
        yield sources
    finally:
        _postponed.reset(token)


def load(sources: Mapping[str, Source]) -> None:
    """Compile handlers by name, and tell XLA of them. That must come before XLA compiles a call."""
    with _loading:  # For all of them, so that XLA can go on with the first function sooner.
        for name, source in sources.items():
            if name not in _loaded:
                address = machine.load(_module(name, source), name)
                capsule = jax.ffi.pycapsule(ctypes.c_void_p(address))
                jax.ffi.register_ffi_target(name, capsule, platform="cpu")
                _loaded.update([name, *source.functions])


def _module(name: str, source: Source) -> str:
    functions = [
        f"declare void {step}{text.partition(' nounwind')[0]}"
        if step in _loaded
        else f"define void {step}{text}"
        for step, text in source.functions.items()
    ]
    return "\n".join([call_frame.entry(name), source.text, *functions])
