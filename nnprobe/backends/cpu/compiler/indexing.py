"""Parts of an array whose place is known only when the code runs. No index leads outside it."""

import math
from collections.abc import Sequence
from typing import Any

from jax import lax

from nnprobe.backends.cpu.compiler.arithmetic import unchanged
from nnprobe.backends.cpu.compiler.builder import Builder
from nnprobe.backends.cpu.compiler.code import INT
from nnprobe.backends.cpu.compiler.loops import Loop, Statement
from nnprobe.backends.cpu.compiler.views import View


def dynamic_slice(
    builder: Builder, view: View, starts: Sequence[View], shape: Sequence[int]
) -> View | None:
    """As in ``lax``, if it cuts one axis."""
    axes = [axis for axis in view.order if shape[axis] < view.shape[axis]]
    if len(axes) != 1 or starts[0].dtype != INT:
        return None
    (cut,), first = axes, view
    for axis, length in enumerate(shape):
        first = first.sliced(axis, 0, length)
    start = _clamped(builder, starts[cut], view.shape[cut] - shape[cut])
    return _looked_up(builder, first, start.broadcast(shape, ()), view.strides[cut])


def rows(builder: Builder, table: View, index: View, settings: dict[str, Any]) -> View | None:
    """As ``lax.gather``, if it is ``table[index]``, as in a batch or an embedding."""
    shape = (*index.shape[:-1], *table.shape[1:])
    leading, rest = range(len(index.shape) - 1), range(len(index.shape) - 1, len(shape))
    if (
        tuple(settings["dimension_numbers"]) != (tuple(rest), (0,), (0,), (), ())
        or settings["slice_sizes"][1:] != table.shape[1:]
        or index.dtype != INT
    ):
        return None
    if table.order[-1:] == (0,) and table.size < math.prod(shape):
        table = builder.copied(table, sorted(table.order))
    index = index.transposed(leading)
    inside = _clamped(builder, index, table.shape[0] - 1)
    first = table.transposed(range(1, len(table.shape))).broadcast(shape, rest)
    found = _looked_up(builder, first, inside.broadcast(shape, leading), table.strides[0])
    if settings["mode"] == lax.GatherScatterMode.FILL_OR_DROP:
        is_inside = builder.apply("eq", index, inside).broadcast(shape, leading)
        fill = View.constant(settings["fill_value"], table.dtype)
        found = builder.apply("select_n", is_inside, fill, found)
    is_sequence = len(leading) > 1
    return builder.ending_like(found, builder.order.of(shape)) if is_sequence else found


def _clamped(builder: Builder, index: View, highest: int) -> View:
    index = builder.apply("max", index, View.constant(0, INT))
    return builder.apply("min", index, View.constant(highest, INT))


def _looked_up(builder: Builder, table: View, index: View, stride: int) -> View:
    """``table``'s values, each ``index`` strides further on. The two have one shape."""
    order = (*index.order, *table.order)
    result = View.new(table.dtype, table.shape, order)
    inputs = [view.transposed(order) for view in (table, index)]
    builder.steps.append(Loop([Statement(unchanged, inputs, result.transposed(order), stride)]))
    return result
