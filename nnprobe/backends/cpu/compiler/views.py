"""Arrays as NumPy has them: a block of memory, and views of it with strides."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Axes = tuple[int, ...]


@dataclass(eq=False)
class Buffer:
    """Room for ``size`` values. One ``constant``, or a few known ``values``, go into the code."""

    dtype: Any
    size: int
    constant: Any = None
    values: bytes | None = None


class View(NamedTuple):
    """An array in a buffer. Strides and offset count values; an axis of length 1 has stride 0."""

    buffer: Buffer
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def new(cls, dtype: Any, shape: Sequence[int], order: Iterable[int] | None = None) -> "View":
        """A fresh array, stored with its axes in ``order``. It does not vary along any others."""
        shape, strides, size = tuple(map(int, shape)), [0] * len(shape), 1
        for axis in reversed(list(range(len(shape)) if order is None else order)):
            strides[axis] = size if shape[axis] != 1 else 0
            size *= shape[axis]
        return cls(Buffer(dtype, size), shape, tuple(strides))

    @classmethod
    def constant(cls, value: Any, dtype: Any) -> "View":
        return cls(_constant(np.asarray(value).astype(dtype).tobytes(), np.dtype(dtype)), (), ())

    @property
    def dtype(self) -> Any:
        return self.buffer.dtype

    @property
    def order(self) -> Axes:
        """The axes along which it varies, from the longest stride to the shortest."""
        return _order(self.strides)

    @property
    def size(self) -> int:
        """How many values it reads, without repeats."""
        return math.prod(itertools.compress(self.shape, self.strides))

    @property
    def last(self) -> int:
        """The furthest position in its buffer."""
        return self.offset + sum((self.shape[a] - 1) * self.strides[a] for a in self.order)

    @property
    def is_whole(self) -> bool:
        """Whether it shows all of its buffer, perhaps transposed or broadcast."""
        dense = View.new(self.dtype, self.shape, self.order)
        return dense.strides == self.strides and dense.size == self.buffer.size

    @property
    def is_in_order(self) -> bool:
        return list(self.order) == sorted(self.order)

    def transposed(self, axes: Sequence[int]) -> "View":
        """With these axes, in this order. An axis that is left out is fixed at position 0."""
        buffer, shape, strides, offset = self
        return View(
            buffer, tuple([shape[a] for a in axes]), tuple([strides[a] for a in axes]), offset
        )

    def broadcast(self, shape: Sequence[int], places: Sequence[int]) -> "View":
        """As ``lax.broadcast_in_dim``, but ``places`` can have any order."""
        strides = dict(zip(places, self.strides, strict=True))
        spread = tuple(strides.get(axis, 0) for axis in range(len(shape)))
        return self._replace(shape=tuple(map(int, shape)), strides=spread)

    def sliced(self, axis: int, start: int, stop: int, step: int = 1) -> "View":
        shape, strides, kept = list(self.shape), list(self.strides), range(start, stop, step)
        shape[axis] = len(kept)
        strides[axis] *= kept.step if len(kept) != 1 else 0
        offset = self.offset + kept.start * self.strides[axis]
        return View(self.buffer, tuple(shape), tuple(strides), offset)

    def reshaped(self, shape: Sequence[int]) -> "View | None":
        """The view in another shape, or None if that needs a copy."""
        shape, strides = tuple(map(int, shape)), [0] * len(shape)
        if shape == self.shape:
            return self
        for old, new in matching_axes(self.shape, shape):
            if len(merged([self.transposed(old)])[0].shape) > 1:
                return None
            stride = self.strides[old[-1]]
            for axis in reversed(new):
                strides[axis], stride = stride, stride * shape[axis]
        return self._replace(shape=shape, strides=tuple(strides))


@functools.lru_cache(4096)
def _order(strides: tuple[int, ...]) -> Axes:
    varying = [axis for axis, stride in enumerate(strides) if stride]
    return tuple(sorted(varying, key=lambda axis: -strides[axis]))


@functools.lru_cache(1024)
def _constant(value: bytes, dtype: np.dtype) -> Buffer:
    return Buffer(dtype, 1, np.frombuffer(value, dtype)[0])


def merged(views: Sequence[View]) -> list[View]:
    """Views of one shape, with as few axes as lead through the same values in the same order."""
    shape: list[int] = []
    kept: list[int] = []
    for axis, length in enumerate(views[0].shape):
        if length == 1:
            continue
        if kept and all(v.strides[kept[-1]] == v.strides[axis] * length for v in views):
            shape[-1], kept[-1] = shape[-1] * length, axis
        else:
            shape.append(length)
            kept.append(axis)
    return [view.transposed(kept)._replace(shape=tuple(shape)) for view in views]


def matching_axes(old: Sequence[int], new: Sequence[int]) -> list[tuple[Axes, Axes]]:
    """The shortest runs of axes that hold the same elements before and after a reshape."""

    def ends(shape: Sequence[int]) -> dict[int, int]:
        return {axis: math.prod(shape[: axis + 1]) for axis, n in enumerate(shape) if n != 1}

    def between(low: int, high: int, sizes: dict[int, int]) -> Axes:
        return tuple(axis for axis, end in sizes.items() if low < end <= high)

    before, after = ends(old), ends(new)
    cuts = sorted({*before.values()} & {*after.values()})
    return [
        (between(low, high, before), between(low, high, after))
        for low, high in zip([1, *cuts], cuts, strict=False)
    ]
