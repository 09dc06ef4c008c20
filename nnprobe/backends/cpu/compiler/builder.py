"""Operations on views, each of which adds steps and chooses how its result is stored."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nnprobe.backends.cpu.axis_order import AxisOrder
from nnprobe.backends.cpu.compiler import arithmetic, pairs
from nnprobe.backends.cpu.compiler.arithmetic import Operation
from nnprobe.backends.cpu.compiler.code import BOOL, FLOAT, WORD
from nnprobe.backends.cpu.compiler.copies import copy
from nnprobe.backends.cpu.compiler.loops import FEW_ROWS, Loop, Reduction, Statement
from nnprobe.backends.cpu.compiler.sparsity import SparseBatch, Sparsity
from nnprobe.backends.cpu.compiler.steps import Step
from nnprobe.backends.cpu.compiler.views import Axes, Buffer, View, matching_axes


class Builder:
    """Collects steps. An array keeps its axis order wherever an operation allows that."""

    def __init__(self, order: AxisOrder) -> None:
        self.order = order
        self.steps: list[Step] = []
        self.sparse: dict[Buffer, SparseBatch] = {}
        self.paddings: dict[View, tuple[View, View, Sequence[Sequence[int]]]] = {}  # of `padded`
        self._copies: dict[View, View] = {}

    def copied(self, view: View, order: Sequence[int]) -> View:
        """The same array, stored whole in this order."""
        target = View.new(view.dtype, view.shape, order)
        if view.strides == target.strides and view.is_whole and view.buffer.constant is None:
            return view
        source = view.transposed(target.order)
        if source not in self._copies:
            self.steps.append(copy(view, target))
            self._copies[source] = target.transposed(target.order)
        return self._copies[source].broadcast(view.shape, target.order)

    def whole(self, view: View) -> View:
        """The view, copied if it covers only part of its buffer. XLA takes whole buffers."""
        return view if view.is_whole else self.copied(view, view.order)

    def ending_like(self, view: View, order: Axes) -> View:
        """The view, copied into ``order`` if a loop in that order would read it with a stride."""
        if not order or view.strides[order[-1]] <= 1:
            return view
        return self.copied(view, [axis for axis in order if view.strides[axis]])

    def reshaped(self, view: View, shape: Sequence[int]) -> View:
        """The view in another shape. A copy, if one is needed, keeps the axis order if it can."""
        if found := view.reshaped(shape):
            return found
        groups = [old for old, _ in matching_axes(view.shape, shape) if {*old} & {*view.order}]
        groups.sort(key=lambda old: -min(view.strides[a] for a in old if view.strides[a]))
        return self.reshaped(self.copied(view, [axis for old in groups for axis in old]), shape)

    def order_for(self, views: Sequence[View], shape: Axes) -> Axes:
        """The result's axis order: that of an input which varies along all its axes, if any."""
        varying = sorted({axis for view in views for axis in view.order})
        if complete := [view for view in views if len(view.order) == len(varying)]:
            return min(complete, key=lambda view: view.is_in_order).order
        largest = max(views, key=lambda view: view.size)
        if largest.is_in_order and varying[-1] in largest.order:
            return tuple(varying)
        if not largest.is_in_order:  # Each other axis follows its neighbour, in case they merge.
            order = list(largest.order)
            for axis in sorted({*varying} - {*order}):
                order.insert(order.index(axis - 1) + 1 if axis - 1 in order[:-1] else 0, axis)
            return tuple(order)
        return tuple(axis for axis in self.order.of(shape) if axis in varying)

    def elementwise(
        self, operation: Operation, views: Sequence[View], dtype: Any, order: Axes | None = None
    ) -> View:
        """Add an elementwise step. The inputs have one shape, or are scalars."""
        shape = tuple(map(int, np.broadcast_shapes(*(view.shape for view in views))))
        views = [view.broadcast(shape, range(len(view.shape))) for view in views]
        order = self.order_for(views, shape) if order is None else order
        result = View.new(dtype, shape, order)
        inputs = [self.ending_like(view, result.order).transposed(result.order) for view in views]
        self.steps.append(Loop([Statement(operation, inputs, result.transposed(result.order))]))
        return result

    def apply(self, name: str, *views: View, order: Axes | None = None) -> View:
        """An elementwise primitive that has no settings."""
        dtype = BOOL if name in ("eq", "ne") else views[-1].dtype
        operation = arithmetic.find(name, {}, [view.dtype for view in views], dtype)
        assert operation
        return self.elementwise(operation, views, dtype, order)

    def paired(self, view: View, axis: int) -> View:
        """The array as `pairs` of bfloat16, and so half as long on this axis."""
        if view.shape[axis] % 2:
            widths = [(0, int(each == axis), 0) for each in range(len(view.shape))]
            view = self.padded(view, View.constant(0, FLOAT), widths) or view
        half = view.shape[axis] // 2
        halves = view.sliced(axis, 0, half), view.sliced(axis, half, 2 * half)
        return self.elementwise(pairs.paired, halves, WORD)

    def note_zeros(self, batch: View, sparsity: Sparsity) -> None:
        """Mark a batch's zeros for products to skip. If none does, the step is dropped."""
        if batch.is_whole and batch.is_in_order:
            nonzero = self.apply("ne", batch, View.constant(0, FLOAT))
            self.sparse[batch.buffer] = SparseBatch(sparsity, nonzero)

    def reduced(self, name: str, view: View, axes: Sequence[int]) -> View | None:
        """A reduction over ``axes``. ``name`` is the primitive that combines two values."""
        kept = [axis for axis in range(len(view.shape)) if axis not in axes]
        inner = {*itertools.takewhile(lambda axis: axis in axes, reversed(view.order))}
        outer = [axis for axis in axes if axis not in inner]
        if inner and math.prod(view.shape[axis] for axis in outer) > FEW_ROWS:
            # Whole rows first, which reads the memory in its order.
            rows = self.reduced(name, view, outer)
            left = [axis for axis in range(len(view.shape)) if axis not in outer]
            return rows and self.reduced(name, rows, [left.index(axis) for axis in sorted(inner)])
        repeated = [axis for axis in axes if axis not in view.order]
        result = View.new(view.dtype, view.shape, [axis for axis in view.order if axis in kept])
        order = (*repeated, *view.order)
        combine = arithmetic.combining(name, view.dtype)
        if not combine:
            return None
        statement = Statement(
            arithmetic.unchanged, [view.transposed(order)], result.transposed(order)
        )
        self.steps.append(
            Reduction([statement], combine=combine, neutral=neutral(name, view.dtype))
        )
        return result.transposed(kept)

    def joined(self, views: Sequence[View], axis: int) -> View:
        """As ``lax.concatenate``."""
        largest = max(views, key=lambda view: view.size)
        shape = list(largest.shape)
        shape[axis] = sum(view.shape[axis] for view in views)
        result, start = View.new(largest.dtype, shape, whole_order(largest)), 0
        for view in views:
            self.steps.append(copy(view, result.sliced(axis, start, start + view.shape[axis])))
            start += view.shape[axis]
        return result

    def padded(
        self, view: View, fill: View, widths: Sequence[Sequence[int]], order: Axes | None = None
    ) -> View | None:
        """As ``lax.pad``. None if it would cut off everything, or both cut and spread."""
        for axis, (low, high, between) in enumerate(widths):
            start, stop = max(-low, 0), view.shape[axis] - max(-high, 0)
            if start >= stop or (between and min(low, high) < 0):
                return None
            view = view.sliced(axis, start, stop)
        widths = [[max(width, 0) for width in pad] for pad in widths]
        if not any(map(any, widths)):
            return view
        spans = [(n - 1) * (pad[2] + 1) + 1 for n, pad in zip(view.shape, widths, strict=True)]
        shape = [span + low + high for span, (low, high, _) in zip(spans, widths, strict=True)]
        result = inside = View.new(view.dtype, shape, order or whole_order(view))
        for axis, (span, (low, _, between)) in enumerate(zip(spans, widths, strict=True)):
            inside = inside.sliced(axis, low, low + span, between + 1)
        self.steps += [copy(fill.broadcast(shape, ()), result), copy(view, inside)]
        self.paddings[result] = view, fill, widths
        return result


def whole_order(view: View) -> Axes:
    """The view's axis order, including the axes along which it is broadcast."""
    every = tuple(range(len(view.shape)))
    lacking = [axis for axis in every if axis not in view.order]
    return every if view.is_in_order else (*lacking, *view.order)


def neutral(name: str, dtype: np.dtype) -> Any:
    """The identity element of a reduction."""
    if dtype == FLOAT:
        return {"add": 0, "max": -np.inf, "min": np.inf}[name]
    low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return {"add": 0, "max": low, "min": high, "or": 0, "and": -1}[name]
