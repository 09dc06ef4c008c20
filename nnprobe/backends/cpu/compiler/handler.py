"""A kernel's code, as a handler for XLA's foreign function interface (``xla/ffi/api/c_api.h``)."""

import contextlib
import ctypes
import hashlib
import threading
from collections.abc import Iterator, Mapping
from contextvars import ContextVar

import jax

from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.kernel_writer import Kernel, KernelWriter, Source

_loading, _loaded = threading.Lock(), set[str]()
_postponed: ContextVar[dict[str, Source] | None] = ContextVar("postponed", default=None)
# XLA first calls a handler with an extension, into whose metadata it must write version 0.3.
_ENTRY = """
define ptr @handler(ptr %frame) nounwind {
  %to_extension = getelementptr i8, ptr %frame, i64 8
  %extension = load ptr, ptr %to_extension
  %is_extended = icmp ne ptr %extension, null
  br i1 %is_extended, label %extended, label %call
extended:
  %to_kind = getelementptr i8, ptr %extension, i64 8
  %kind = load i32, ptr %to_kind
  %is_question = icmp eq i32 %kind, 1
  br i1 %is_question, label %answer, label %call
answer:
  %to_metadata = getelementptr i8, ptr %extension, i64 24
  %metadata = load ptr, ptr %to_metadata
  %to_version = getelementptr i8, ptr %metadata, i64 8
  store {i64, ptr, i32, i32} {i64 24, ptr null, i32 0, i32 3}, ptr %to_version
  ret ptr null
call:
  call void @run(ptr %frame)
  ret ptr null
}
"""


def register(kernel: Kernel) -> tuple[str, int]:
    """The name by which XLA can call it, and the bytes of scratch space: its one extra output."""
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
    for name, source in sources.items():
        with _loading:
            if name not in _loaded:
                address = machine.load(_module(name, source), name)
                capsule = jax.ffi.pycapsule(ctypes.c_void_p(address))
                jax.ffi.register_ffi_target(name, capsule, platform="cpu")
                _loaded.update([name, *source.functions])


def _module(name: str, source: Source) -> str:
    functions = [
        f"declare void {own}{text.partition(' nounwind')[0]}"
        if own in _loaded
        else f"define void {own}{text}"
        for own, text in source.functions.items()
    ]
    return "\n".join([_ENTRY.replace("@handler", f"@{name}"), source.text, *functions])
