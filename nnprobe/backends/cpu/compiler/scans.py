"""A model's own ``scan`` as one step, which calls its body's code in a loop.

Under XLA each turn would be a call of its own, with copies of what it reads and writes.
"""

from collections.abc import Callable, Sequence
from typing import Any

from nnprobe.backends.cpu.compiler import call_frame
from nnprobe.backends.cpu.compiler.builder import Builder
from nnprobe.backends.cpu.compiler.code import BYTE, Addresses, Code, Vectors
from nnprobe.backends.cpu.compiler.copies import copy
from nnprobe.backends.cpu.compiler.fusion import fused
from nnprobe.backends.cpu.compiler.kernel import Lifetimes
from nnprobe.backends.cpu.compiler.kernel_writer import Kernel, KernelWriter
from nnprobe.backends.cpu.compiler.steps import NativeStep, independent_of
from nnprobe.backends.cpu.compiler.views import Buffer, View

# Takes the views for one turn, and gives its steps and the views of its results.
Body = Callable[[list[View]], tuple[list[Any], list[View]]]


def scan(builder: Builder, eqn: Any, views: list[View], body: Body) -> list[View] | None:
    """As ``lax.scan``, unless XLA must run a part of each turn."""
    program, length = eqn.params["jaxpr"], eqn.params["length"]
    carried = sum(
        v.aval.ndim == a.ndim for v, a in zip(eqn.outvars, program.out_avals, strict=True)
    )
    whole = sum(len(v.shape) == a.ndim for v, a in zip(views, program.in_avals, strict=True))
    fixed = whole - carried
    given = [View.new(like.dtype, like.shape) for like in program.in_avals[fixed:]]
    results = [View.new(like.dtype, like.shape) for like in program.out_avals]
    steps, found = body([*views[:fixed], *given])
    made = {view.buffer for step in steps for view in step.writes}
    for at, view in enumerate(found):
        fits = view.is_whole and view.strides == results[at].strides
        if at >= carried and view.buffer in made and fits:  # It is computed into the stack.
            made.remove(view.buffer)
            results[at] = view
        else:
            steps.append(copy(view, results[at]))
    before = independent_of(steps, {view.buffer for view in (*given, *results)})
    steps = fused([step for step in steps if step not in before], {v.buffer for v in results})
    native = [step for step in steps if isinstance(step, NativeStep)]
    if len(native) < len(steps):
        return None

    builder.steps += before
    carries = given[:carried]
    inputs = [builder.copied(view, range(len(view.shape))) for view in views[whole:]]
    outputs = [View.new(view.dtype, (length, *view.shape)) for view in results[carried:]]
    builder.steps += map(copy, views[fixed:whole], carries)
    turns, stacks = [*given[carried:], *results[carried:]], [*inputs, *outputs]
    places = {turn.buffer: stack for turn, stack in zip(turns, stacks, strict=True)}
    last, lifetimes = [], Lifetimes(native)
    for old, new in zip(carries, results, strict=False):
        if lifetimes.can_overwrite(old.buffer, new.buffer):
            places[new.buffer] = _flat(old.buffer)
        else:
            last.append(copy(new, old))
    native += last
    inside = {v.buffer for step in native for v in step.writes} - {v.buffer for v in carries}
    for buffer in (view.buffer for step in native for view in (*step.reads, *step.writes)):
        if buffer not in inside and buffer.constant is None and buffer.values is None:
            places.setdefault(buffer, _flat(buffer))
    strides = [buffer.size * any(buffer is turn.buffer for turn in turns) for buffer in places]
    written = [*carries, *outputs]
    builder.steps.append(_Scan(native, places, strides, written, length, eqn.params["reverse"]))
    return written


def _flat(buffer: Buffer) -> View:
    return View(buffer, (buffer.size,), (1,))


class _Scan(NativeStep):
    """``places`` says where the body finds its buffers, and ``strides`` how far each moves on."""

    def __init__(
        self,
        steps: Sequence[NativeStep],
        places: dict[Buffer, View],
        strides: Sequence[int],
        written: Sequence[View],
        length: int,
        reverse: bool,
    ) -> None:
        self._strides, self._length, self._reverse = strides, length, reverse
        self._body = _BodyWriter(Kernel(steps, list(places), [], {}, (False,) * len(places)))
        self._name, self.functions = self._body.function(), self._body.functions
        self.reads = list(places.values())
        self.writes = [*written, View.new(BYTE, (self._body.scratch_bytes,))]

    def write_code(self, code: Code, at: Addresses) -> None:
        def turn(index: str, _: Vectors) -> Vectors:
            index = code.add(f"sub i64 {self._length - 1}, {index}") if self._reverse else index
            moved = [code.advanced(a, index, n) for a, n in zip(at, self._strides, strict=False)]
            code.run(self._name, [*moved, at[-1]])
            return ()

        code.declarations |= self._body.code.declarations
        code.repeat(self._length, turn)


class _BodyWriter(KernelWriter):
    """Writes a function that takes a pointer to each input, and then one to its scratch space."""

    def function(self) -> str:
        self._run(self._repeated, "0", "0", 1)
        inputs = [self._data(call_frame.ARGUMENTS, at) for at in range(len(self._kernel.inputs))]
        return self._define(self.code, [*inputs, self._scratch])

    def _data(self, buffers: int, number: int) -> str:
        return f"%p{buffers}_{number}"
