"""Parts of an array whose place is known only when the code runs. No index leads outside it."""

import math
from collections.abc import Sequence
from typing import Any

from jax import lax

from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.arithmetic import unchanged
from nnprobe.backends.cpu.compiler.builder import Builder
from nnprobe.backends.cpu.compiler.code import FLOAT, INT, Addresses, Code, Vectors
from nnprobe.backends.cpu.compiler.copies import copy
from nnprobe.backends.cpu.compiler.loops import Loop, Statement
from nnprobe.backends.cpu.compiler.steps import NativeStep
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


def gather(builder: Builder, table: View, index: View, settings: dict[str, Any]) -> View | None:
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


def scatter_add(
    builder: Builder, table: View, index: View, updates: View, settings: dict[str, Any]
) -> View | None:
    """As ``lax.scatter_add``, if it adds to a matrix's rows, as an embedding's gradient does."""
    *leading, last = range(len(updates.shape)) or [0]
    if (
        tuple(settings["dimension_numbers"]) != ((last,), (0,), (0,), (), ())
        or table.shape[1:] != updates.shape[-1:]
        or (table.dtype, index.dtype) != (FLOAT, INT)
    ):
        return None
    (rows, columns), index = table.shape, index.transposed(leading)
    inside = _clamped(builder, index, rows - 1)
    if settings["mode"] != lax.GatherScatterMode.CLIP:  # One more row takes what is dropped.
        is_inside = builder.apply("eq", index, inside)
        inside = builder.apply("select_n", is_inside, View.constant(rows, INT), inside)
    sums = View.new(FLOAT, (rows + 1, columns))
    updates = builder.ending_like(updates, (*(a for a in updates.order if a != last), last))
    order = (*sorted(leading, key=lambda axis: -updates.strides[axis]), last)
    first_row = sums.transposed([1]).broadcast(updates.shape, [last])
    views = inside.broadcast(updates.shape, leading), updates, first_row
    result = sums.sliced(0, 0, rows)
    builder.steps += [copy(table, result), _AddToRows(*(view.transposed(order) for view in views))]
    return result


class _AddToRows(NativeStep):
    """Adds each of the ``updates`` to the row that lies ``index`` rows below ``first_row``."""

    def __init__(self, index: View, updates: View, first_row: View) -> None:
        self.reads, self.writes = [index, updates], [first_row]

    def write_code(self, code: Code, at: Addresses) -> None:
        *leading, last = range(len(shape := at[0].view.shape))

        def add(at: Addresses, width: int, _: Vectors) -> Vectors:
            total = code.binary("fadd", code.load(at[1], width), code.spread(at[0], width))
            code.store(at[1], total)
            return ()

        def add_row(at: Addresses, _: Vectors) -> Vectors:
            row = code.advanced(at[2], code.index(code.load(at[0], 1)), shape[last])
            return code.in_tiles(last, machine.host().lanes, [at[1], row], add)

        code.over(leading, at, add_row)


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
