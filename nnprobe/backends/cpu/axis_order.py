"""The order in which a CPU wants an array's axes.

It computes along the last axis, 8 or 16 numbers at once. A small layer's units would not fill
those registers, so its examples go last. A narrow first layer's gradient is three times faster to
compute as ``(unit, input)``, so its weights are held that way.
"""

import math
from dataclasses import dataclass
from typing import Any

import jax

from nnprobe.backends.cpu.views import Axes

FEW = 12  # terms of a sum that is written out, and units that are always small
MANY_EXAMPLES = 32  # enough to fill the vector registers
_SMALL = 48  # units, if the batch is twice as large
_NARROW = 64  # units, if the layer has many more inputs
_SHORT_SEQUENCE = 16
_SHORT_ROW, _MOST_JOINED = 32, 4096


@dataclass(frozen=True)
class AxisOrder:
    """The orders for batches of one size. Members that share their batches make one product."""

    batch_size: int
    shares_batches: bool = False

    def stored(self, tree: Any, like: Any) -> Any:
        """Parameters, and all that has their shapes, as they are held from step to step.

        ``like`` has one member's shapes. The arrays may have a row for each member.
        """

        def store(array: Any, own: Any) -> Any:
            rows = array.shape[: array.ndim - own.ndim]
            array = array.swapaxes(-1, -2) if self.is_transposed(own.shape) else array
            return array.reshape(*rows, own.size) if self._is_flat(own.shape) else array

        return jax.tree.map(store, tree, like)

    def restored(self, tree: Any, like: Any) -> Any:
        """The inverse of `stored`."""

        def restore(array: Any, own: Any) -> Any:
            is_transposed = self.is_transposed(own.shape)
            if self._is_flat(own.shape):
                array = array.reshape(*array.shape[:-1], *own.shape[:: -1 if is_transposed else 1])
            return array.swapaxes(-1, -2) if is_transposed else array

        return jax.tree.map(restore, tree, like)

    def is_transposed(self, shape: tuple[int, ...]) -> bool:
        """Whether a parameter, or the optimizer's state for it, is faster held as its transpose."""
        if len(shape) != 2 or not 1 < shape[1] <= _NARROW:
            return False
        return shape[1] <= self._small or shape[0] >= 4 * shape[1] + _NARROW

    def has_examples_last(self, shape: tuple[int, ...]) -> bool:
        """Whether values that a batch leads to are faster so."""
        if len(shape) > 2:
            return shape[1] <= _SHORT_SEQUENCE and shape[0] >= MANY_EXAMPLES
        return len(shape) == 2 and shape[1] <= self._small and shape[1] < shape[0]

    def of(self, shape: tuple[int, ...]) -> Axes:
        """The order for values that a batch leads to: as they are, or features, token, example."""
        axes = tuple(range(len(shape)))
        return (*axes[2:], 1, 0) if self.has_examples_last(shape) else axes

    def is_long(self, terms: int) -> bool:
        """Whether XLA's kernel would lose more by repacking a sum's inputs than the order gains."""
        return terms > 2 * _NARROW and not self.shares_batches

    def _is_flat(self, shape: tuple[int, ...]) -> bool:
        """Short rows are joined into one, because XLA would update them a number at a time."""
        if len(shape) < 2 or math.prod(shape) > _MOST_JOINED:
            return False
        return shape[0 if self.is_transposed(shape) else -1] <= _SHORT_ROW

    @property
    def _small(self) -> int:
        return max(FEW, min(_SMALL, self.batch_size // 2))
