"""A kernel's code, as a handler for XLA's foreign function interface (``xla/ffi/api/c_api.h``)."""

import contextlib
import ctypes
import hashlib
import itertools
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

import jax

from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.code import CACHE_LINE, Address, Code, Vectors
from nnprobe.backends.cpu.compiler.memory import scratch_space
from nnprobe.backends.cpu.compiler.steps import NativeStep
from nnprobe.backends.cpu.compiler.views import Buffer, View

_SMALL = 16  # values
_loading, _loaded = threading.Lock(), set[str]()
_postponed: ContextVar[dict[str, str] | None] = ContextVar("postponed", default=None)
# Bytes into XLA_FFI_CallFrame and XLA_FFI_Buffer, in version 0.3 of the interface.
_ARGUMENTS, _RESULTS, _DATA = 72, 112, 24
# XLA first calls a handler with an extension, into whose metadata it must write that version.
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


@dataclass(frozen=True, eq=False)
class Kernel:
    """Steps for each of some members. ``reused`` maps inputs to the outputs that overwrite them.

    The outputs have a row for each member, and so does an input that ``is_mapped``.
    """

    steps: Sequence[NativeStep]
    inputs: Sequence[Buffer]
    outputs: Sequence[Buffer]
    reused: Mapping[int, int]
    is_mapped: tuple[bool, ...]
    members: int = 1

    def __repr__(self) -> str:
        return f"Kernel({len(self.steps)} steps)"


def register(kernel: Kernel) -> tuple[str, int]:
    """The name by which XLA can call it, and the bytes of scratch space: its one extra output."""
    writer = _Writer(kernel)
    source = writer.source()
    name = f"nnprobe_{hashlib.sha256(source.encode()).hexdigest()[:32]}"
    if (later := _postponed.get()) is None:
        load({name: source})
    else:
        later[name] = source
    return name, writer.scratch_bytes


@contextlib.contextmanager
def postponed() -> Iterator[dict[str, str]]:
    """Collect the sources of what is lowered in the block, for another thread to `load`."""
    sources: dict[str, str] = {}
    token = _postponed.set(sources)
    try:
        yield sources
    finally:
        _postponed.reset(token)


def load(sources: Mapping[str, str]) -> None:
    """Compile handlers by name, and tell XLA of them. That must come before XLA compiles a call."""
    for name, source in sources.items():
        with _loading:
            if name not in _loaded:
                address = machine.load(source.replace("@handler", f"@{name}"), name)
                capsule = jax.ffi.pycapsule(ctypes.c_void_p(address))
                jax.ffi.register_ffi_target(name, capsule, platform="cpu")
                _loaded.add(name)


class _Writer:
    """Steps that are the same for all members, such as gathering a shared batch, run once."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._code, self._functions = kernel, Code(), dict[str, str]()
        self._places = {b: (_ARGUMENTS, at) for at, b in enumerate(kernel.inputs)}
        self._places |= {b: (_RESULTS, at) for at, b in enumerate(kernel.outputs)}
        self._mapped = {*itertools.compress(kernel.inputs, kernel.is_mapped), *kernel.outputs}
        once = list(kernel.steps) if kernel.members > 1 else []
        while own := [
            s for s in once if any(v.buffer in self._mapped for v in (*s.reads, *s.writes))
        ]:
            self._mapped |= {view.buffer for step in own for view in step.writes}
            once = [step for step in once if step not in own]
        self._once, self._repeated = once, [step for step in kernel.steps if step not in once]
        self._offsets, self.scratch_bytes = scratch_space(once, self._repeated, self._places)
        self._scratch = self._data(_RESULTS, len(kernel.outputs))

    def source(self) -> str:
        self._run(self._once, "0")
        self._code.repeat(self._kernel.members, lambda member, _: self._run(self._repeated, member))
        functions = self._functions | {self._code.function(["%frame"]): "@run"}
        definitions = [f"define internal void {name}{text}" for text, name in functions.items()]
        return "\n".join([_ENTRY, *definitions, *self._code.declarations])

    def _run(self, steps: Sequence[NativeStep], member: str) -> Vectors:
        """Each larger step is a function, so that LLVM compiles those that recur only once."""
        code = self._code
        for step in steps:
            at = [self._address(view, member) for view in (*step.reads, *step.writes)]
            if max(address.view.size for address in at) <= _SMALL:
                step.write_code(code, at)
                continue
            body, names = Code(), [f"%p{number}" for number in range(len(at))]
            step.write_code(body, [Address(n, a.view) for n, a in zip(names, at, strict=True)])
            code.declarations |= body.declarations
            name = self._functions.setdefault(body.function(names), f"@step{len(self._functions)}")
            pointers = ", ".join(f"ptr {code.pointer(address)}" for address in at)
            code.lines.append(f"call void {name}({pointers})")
        return ()

    def _address(self, view: View, member: str) -> Address:
        buffer = view.buffer
        assert 0 <= view.offset <= view.last < buffer.size, view
        if buffer in self._places:
            first = Address(self._data(*self._places[buffer]), view, view.offset)
            return self._code.advanced(first, member, buffer.size * (buffer in self._mapped))
        if buffer.constant is not None:
            return Address("null", view)
        if buffer.values is not None:
            name, text = (
                f"@values{hashlib.sha256(buffer.values).hexdigest()}",
                buffer.values.hex("\\"),
            )
            array = f'[{len(buffer.values)} x i8] c"\\{text}"'
            self._code.declarations[f"{name} = private constant {array}, align {CACHE_LINE}"] = None
            return Address(name, view, view.offset)
        return Address(
            self._scratch, view, self._offsets[buffer] // view.dtype.itemsize + view.offset
        )

    def _data(self, buffers: int, number: int) -> str:
        """The pointer to the values of an argument or a result."""
        pointer = "%frame"
        for offset in buffers, 8 * number, _DATA:
            field = self._code.add(f"getelementptr i8, ptr {pointer}, i64 {offset}")
            pointer = self._code.add(f"load ptr, ptr {field}")
        return pointer
