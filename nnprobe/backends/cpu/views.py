"""Arrays whose transposes, broadcasts and reshapes are put off, as in NumPy's views."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array

Axes = tuple[int, ...]


@dataclass(frozen=True)
class View:
    """An array of ``shape``, held as ``stored``.

    ``axes`` says which of its axes each one of ``stored`` is. Along the others it does not vary.
    Those of length 1 are never stored, because XLA does not vectorise a loop that ends in one.
    """

    stored: Any
    axes: Axes
    shape: tuple[int, ...]

    @classmethod
    def of(cls, value: Any, axes: Iterable[int] | None = None) -> "View":
        """``value`` as a view. With ``axes``, it is an array that has them in that order."""
        if isinstance(value, View):
            return value
        lengths = jnp.shape(value)
        order = list(range(len(lengths)) if axes is None else axes)
        shape = tuple(lengths[order.index(axis)] for axis in range(len(order)))
        kept = tuple(axis for axis in order if shape[axis] != 1)
        return cls(_reshaped(value, [shape[axis] for axis in kept]), kept, shape)

    @property
    def is_in_order(self) -> bool:
        return list(self.axes) == sorted(self.axes)

    def length(self, axes: Iterable[int]) -> int:
        """That of several axes together."""
        return math.prod(self.shape[axis] for axis in axes)

    def in_stored_order(self, axes: Iterable[int]) -> Axes:
        """Some axes, sorted. Those that are not stored come first."""
        return tuple(sorted(axes, key=lambda a: self.axes.index(a) if a in self.axes else -1))

    def array(self, axes: Sequence[int]) -> Array:
        """The array with these axes, in this order. All stored ones must be among them."""
        stored, places = self.stored, [axes.index(axis) for axis in self.axes]
        if places != sorted(places):
            stored = lax.transpose(stored, sorted(range(len(places)), key=places.__getitem__))
        if len(places) == len(axes):
            return stored
        return lax.broadcast_in_dim(stored, [self.shape[axis] for axis in axes], sorted(places))

    def matrix(self, rows: Axes, columns: Axes) -> Array:
        """The array with some axes merged into rows, and the others into columns."""
        return _reshaped(self.array(rows + columns), [self.length(rows), self.length(columns)])

    def computed(self) -> "View":
        """Computed once. XLA would else do so afresh inside each loop or product that reads it."""
        return View(lax.optimization_barrier(self.stored), self.axes, self.shape)

    def ending_like(self, axes: Sequence[int]) -> "View":
        """Copied into this order, if a loop in that order would read it with a stride."""
        own = tuple(axis for axis in axes if axis in self.axes)
        if own[-1:] == self.axes[-1:]:
            return self
        return View(copied(self.computed().array(own)), own, self.shape)

    def transposed(self, permutation: Sequence[int]) -> "View":
        axes = tuple(list(permutation).index(axis) for axis in self.axes)
        return View(self.stored, axes, tuple(self.shape[axis] for axis in permutation))

    def broadcast(self, shape: tuple[int, ...], places: Sequence[int]) -> "View":
        """As ``lax.broadcast_in_dim``."""
        return View(self.stored, tuple(places[axis] for axis in self.axes), shape)

    def reshaped(self, shape: tuple[int, ...]) -> "View":
        """Axes that merge or split stay where they are among the others."""
        groups = [
            (max(self.axes.index(axis) for axis in old if axis in self.axes), old, new)
            for old, new in _matching_axes(self.shape, shape)
            if set(old) & set(self.axes)
        ]
        groups.sort()
        stored = self.array([axis for _, old, _ in groups for axis in old])
        axes = tuple(axis for _, _, new in groups for axis in new)
        return View(_reshaped(stored, [shape[axis] for axis in axes]), axes, shape)


def plain(value: Any) -> Any:
    """The array that a view stands for."""
    return value.array(range(len(value.shape))) if isinstance(value, View) else value


def copied(array: Array) -> Array:
    """Written to memory row by row. XLA would else keep a transpose as it lay before."""
    return lax.optimization_barrier(with_layout_constraint(array, Layout(tuple(range(array.ndim)))))


def _matching_axes(old: Sequence[int], new: Sequence[int]) -> list[tuple[Axes, Axes]]:
    """The shortest runs of axes that hold the same elements before and after a reshape."""

    def ends(shape: Sequence[int]) -> dict[int, int]:
        return {axis: math.prod(shape[: axis + 1]) for axis, n in enumerate(shape) if n != 1}

    def between(low: int, high: int, own: dict[int, int]) -> Axes:
        return tuple(axis for axis, end in own.items() if low < end <= high)

    before, after = ends(old), ends(new)
    cuts = sorted({*before.values()} & {*after.values()})
    return [
        (between(low, high, before), between(low, high, after))
        for low, high in zip([1, *cuts], cuts, strict=False)
    ]


def _reshaped(array: Any, shape: Sequence[int]) -> Any:
    return array if jnp.shape(array) == tuple(shape) else lax.reshape(array, shape)
