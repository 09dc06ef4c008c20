"""A kernel's function: its loop over the members, and where each step finds its arrays."""

import functools
import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nnprobe.backends.cpu.compiler import call_frame
from nnprobe.backends.cpu.compiler.code import CACHE_LINE, Address, Code, Vectors
from nnprobe.backends.cpu.compiler.memory import scratch_space
from nnprobe.backends.cpu.compiler.steps import NativeStep, independent_of
from nnprobe.backends.cpu.compiler.views import Buffer, View

_SMALL = 16  # values


@dataclass(frozen=True, eq=False)
class Kernel:
    """Steps that run for each of ``members``.

    ``reused`` maps inputs to the outputs that overwrite them. The outputs have a leading member
    axis, and so does each input that ``is_mapped``.
    """

    steps: Sequence[NativeStep]
    inputs: Sequence[Buffer]
    outputs: Sequence[Buffer]
    reused: Mapping[int, int]
    is_mapped: tuple[bool, ...]
    members: int = 1

    def __repr__(self) -> str:
        return f"Kernel({len(self.steps)} steps)"


class Source(NamedTuple):
    """The definition of ``@run``, which takes XLA's call frame, and the functions that it calls.

    Those are named after their code, so that one which recurs in any kernel is compiled only once.
    """

    text: str
    functions: Mapping[str, str]


class KernelWriter:
    """Writes a kernel. Steps that all members share, such as gathering a batch, run once.

    If a step takes several members at once, they go through the others in groups of that size,
    each with its own scratch space.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self.code, self.functions = kernel, Code(), dict[str, str]()
        self._places = {b: (call_frame.ARGUMENTS, at) for at, b in enumerate(kernel.inputs)}
        self._places |= {b: (call_frame.RESULTS, at) for at, b in enumerate(kernel.outputs)}
        self._mapped = {*itertools.compress(kernel.inputs, kernel.is_mapped), *kernel.outputs}
        once = independent_of(kernel.steps, self._mapped) if kernel.members > 1 else []
        self._once, self._repeated = once, [step for step in kernel.steps if step not in once]
        self._offsets, self._room = scratch_space(once, self._repeated, self._places)
        at_once = (step.members_at_once(self._mapped) for step in self._repeated)
        self._group = min(max(at_once, default=1), kernel.members)
        self.scratch_bytes = self._room * self._group
        self._scratch = self._data(call_frame.RESULTS, len(kernel.outputs))

    def source(self) -> Source:
        self._run(self._once, "0", "0", 1)
        self._in_slices(self._kernel.members, self._group, self._run_group)
        lines = [f"define internal void @run{self.code.function(['%frame'])}"]
        return Source("\n".join([*lines, *self.code.declarations]), self.functions)

    def _in_slices(self, members: int, size: int, run: Callable[[str, int], None]) -> None:
        """Call ``run`` with each slice's first member and size. The last slice may be smaller."""
        times, rest = divmod(members, size)

        def one_slice(index: str, _: Vectors) -> Vectors:
            run(self.code.add(f"mul i64 {index}, {size}"), size)
            return ()

        if times == 1:
            run("0", size)
        elif times:
            self.code.repeat(times, one_slice)
        if rest:
            run(str(times * size), rest)

    def _run_group(self, first: str, size: int) -> None:
        groups = itertools.groupby(self._repeated, lambda step: step.members_at_once(self._mapped))
        for count, steps in groups:
            self._in_slices(size, count, functools.partial(self._run, list(steps), first))

    def _run(self, steps: Sequence[NativeStep], first: str, place: str, count: int) -> None:
        """Write the steps for ``count`` members, from ``place`` in the group at ``first``."""
        code = self.code
        member = code.add(f"add i64 {first}, {place}")
        for step in steps:
            views = *step.reads, *step.writes
            at = [self._address(view, member, place, count) for view in views]
            self.functions |= step.functions
            if max(address.view.size for address in at) <= _SMALL:
                step.write_code(code, at)
                continue
            body, names = Code(), [f"%p{number}" for number in range(len(at))]
            step.write_code(body, [Address(n, a.view) for n, a in zip(names, at, strict=True)])
            code.declarations |= body.declarations
            code.run(self._define(body, names), at)

    def _define(self, body: Code, pointers: Sequence[str]) -> str:
        """Add a function with these parameters, and give its name."""
        text = body.function(pointers)
        name = f"@nnprobe_step_{hashlib.sha256(text.encode()).hexdigest()[:32]}"
        self.functions[name] = text
        return name

    def _address(self, view: View, member: str, place: str, count: int) -> Address:
        buffer = view.buffer
        assert 0 <= view.offset <= view.last < buffer.size, view
        is_outside = buffer in self._places
        stride = buffer.size if is_outside else self._room // view.dtype.itemsize
        stride *= buffer in self._mapped and (is_outside or self._group > 1)
        if count > 1:
            view = view._replace(shape=(*view.shape, count), strides=(*view.strides, stride))
        return self.code.advanced(self._first(view), member if is_outside else place, stride)

    def _first(self, view: View) -> Address:
        """The view's address for the first member."""
        buffer = view.buffer
        if buffer in self._places:
            return Address(self._data(*self._places[buffer]), view, view.offset)
        if buffer.constant is not None:
            return Address("null", view)
        if buffer.values is not None:
            name, text = (
                f"@values{hashlib.sha256(buffer.values).hexdigest()}",
                buffer.values.hex("\\"),
            )
            array = f'[{len(buffer.values)} x i8] c"\\{text}"'
            self.code.declarations[f"{name} = private constant {array}, align {CACHE_LINE}"] = None
            return Address(name, view, view.offset)
        return Address(
            self._scratch, view, self._offsets[buffer] // view.dtype.itemsize + view.offset
        )

    def _data(self, buffers: int, number: int) -> str:
        """The pointer to the values of an argument or a result."""
        pointer = "%frame"
        for offset in buffers, 8 * number, call_frame.DATA:
            field = self.code.add(f"getelementptr i8, ptr {pointer}, i64 {offset}")
            pointer = self.code.add(f"load ptr, ptr {field}")
        return pointer
