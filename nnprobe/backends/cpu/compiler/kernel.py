"""Running steps under JAX: each stretch of native ones is a kernel, which XLA calls."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from nnprobe.backends.cpu.compiler import handler
from nnprobe.backends.cpu.compiler.kernel_writer import Kernel
from nnprobe.backends.cpu.compiler.steps import NativeStep, Step, XlaStep
from nnprobe.backends.cpu.compiler.views import Buffer, View


def run(
    steps: Sequence[Step],
    arrays: dict[Buffer, Any],
    results: Collection[Buffer],
    overwritten: Mapping[Buffer, Buffer],
) -> None:
    """Run the steps, and add the ``results`` to ``arrays``.

    ``overwritten`` maps a result to the input whose memory it may reuse.
    """
    last_read = {view.buffer: at for at, step in enumerate(steps) for view in step.reads}
    last_read |= dict.fromkeys(results, len(steps))
    end = 0
    for by_xla, group in itertools.groupby(steps, lambda step: isinstance(step, XlaStep)):
        stretch: list[Any] = list(group)
        end += len(stretch)
        if by_xla:
            for step in stretch:
                found = step.function([array(view, arrays) for view in step.reads])
                arrays |= zip((view.buffer for view in step.writes), found, strict=True)
            continue
        written = {view.buffer: None for step in stretch for view in step.writes}
        read = {view.buffer: None for step in stretch for view in step.reads}
        inputs = [b for b in read if b not in written and b.constant is None and b.values is None]
        outputs = [buffer for buffer in written if last_read.get(buffer, 0) >= end]
        lifetimes = Lifetimes(stretch)
        reused = {
            inputs.index(old): at
            for at, new in enumerate(outputs)
            if (old := overwritten.get(new, new)) in inputs
            and last_read[old] < end
            and lifetimes.can_overwrite(old, new)
        }
        kernel = Kernel(stretch, inputs, outputs, reused, (False,) * len(inputs))
        found = _kernel.bind(*(arrays[buffer] for buffer in inputs), kernel=kernel)
        arrays |= zip(outputs, found, strict=True)


def array(view: View, arrays: Mapping[Buffer, Any]) -> Any:
    """The array for a view of a whole buffer."""
    stored = arrays.get(view.buffer, view.buffer.constant)
    if jnp.shape(stored) == view.shape and view.is_in_order:
        return stored
    order = view.order
    stored = lax.reshape(stored, [view.shape[axis] for axis in order])
    stored = lax.transpose(stored, sorted(range(len(order)), key=order.__getitem__))
    return lax.broadcast_in_dim(stored, view.shape, sorted(order))


class Lifetimes:
    """When a row of steps first writes each buffer, and when it last reads it."""

    def __init__(self, steps: Sequence[NativeStep]) -> None:
        self._steps, backwards = steps, reversed(list(enumerate(steps)))
        self._first_write = {view.buffer: at for at, step in backwards for view in step.writes}
        self._last_read = {view.buffer: at for at, step in enumerate(steps) for view in step.reads}

    def can_overwrite(self, old: Buffer, new: Buffer) -> bool:
        """Whether each old value has been read for the last time when a new one takes its place."""
        written, read = self._first_write[new], self._last_read.get(old, -1)
        if read == written:
            return self._steps[written].can_overwrite(old, new)
        return read < written and (old.dtype, old.size) == (new.dtype, new.size)


_kernel = Primitive("nnprobe_kernel")
_kernel.multiple_results = True


@_kernel.def_abstract_eval
def _shapes(*inputs: Any, kernel: Kernel) -> list[Any]:
    member_axis = (kernel.members,) if any(kernel.is_mapped) else ()
    shapes = {at: inputs[old].shape for old, at in kernel.reused.items()}
    return [
        jax.core.ShapedArray(shapes.get(at, (*member_axis, buffer.size)), buffer.dtype)
        for at, buffer in enumerate(kernel.outputs)
    ]


def _mapped(inputs: Sequence[Any], axes: Sequence[int | None], *, kernel: Kernel) -> Any:
    """The rule for ``vmap``. The kernel loops over members, which keeps each in the cache."""
    if any(kernel.is_mapped):
        raise NotImplementedError("A kernel cannot be mapped twice.")
    members = next(x.shape[axis] for x, axis in zip(inputs, axes, strict=True) if axis is not None)
    is_mapped = tuple(axis is not None or at in kernel.reused for at, axis in enumerate(axes))
    inputs = [
        batching.bdim_at_front(x, axis, members) if mapped else x
        for x, axis, mapped in zip(inputs, axes, is_mapped, strict=True)
    ]
    found = _kernel.bind(*inputs, kernel=replace(kernel, is_mapped=is_mapped, members=members))
    return found, [0] * len(found)


def _call(*inputs: Any, kernel: Kernel) -> Sequence[Any]:
    name, scratch = handler.register(kernel)
    shapes = [jax.ShapeDtypeStruct(s.shape, s.dtype) for s in _shapes(*inputs, kernel=kernel)]
    shapes.append(jax.ShapeDtypeStruct((scratch,), np.uint8))
    return jax.ffi.ffi_call(name, shapes, input_output_aliases=dict(kernel.reused))(*inputs)[:-1]


batching.primitive_batchers[_kernel] = _mapped
mlir.register_lowering(_kernel, mlir.lower_fun(_call, multiple_results=True), platform="cpu")
