"""The order in which a CPU wants an array's axes.

It computes along the last axis, 8 or 16 numbers at once. A small layer's units would not fill
those registers, so its examples go last. A narrow first layer's gradient is three times faster to
compute as ``(unit, input)``, so its weights are held that way.
"""

from dataclasses import dataclass
from typing import Any

import jax
from jaxtyping import Array

from nnprobe.backends.cpu.views import Axes

FEW = 12
_NARROW = 64
_SMALL = 48
_SHORT_ROW = 32
_MOST_JOINED = 4096
MANY_EXAMPLES = 32
_SHORT_SEQUENCE = 16


@dataclass(frozen=True)
class AxisOrder:
    """The orders for batches of one size. Members that share their batches make one product."""

    batch_size: int
    shares_batches: bool = False

    def stored(self, tree: Any) -> Any:
        """Parameters, and all that has their shapes, as they are held from step to step.

        Short rows are joined into one, because XLA would update them one number at a time.
        """

        def store(array: Array) -> Array:
            array = array.T if self.is_transposed(array.shape) else array
            has_short_rows = array.ndim > 1 and array.shape[-1] <= _SHORT_ROW
            return array.ravel() if has_short_rows and array.size <= _MOST_JOINED else array

        return jax.tree.map(store, tree)

    def restored(self, tree: Any, like: Any) -> Any:
        """The inverse of `stored`, for arrays that had the shapes in ``like``."""

        def restore(array: Array, shape: tuple[int, ...]) -> Array:
            return (
                array.reshape(shape[::-1]).T if self.is_transposed(shape) else array.reshape(shape)
            )

        return jax.tree.map(lambda array, own: restore(array, own.shape), tree, like)

    def is_transposed(self, shape: tuple[int, ...]) -> bool:
        """Whether a parameter, or the optimizer's state for it, is faster held as its transpose."""
        if len(shape) != 2 or not 1 < shape[1] <= _NARROW:
            return False
        return shape[1] <= self._small or shape[0] >= 4 * shape[1] + _NARROW

    def has_examples_last(self, shape: tuple[int, ...], terms: int = 1) -> bool:
        """Whether values that a batch leads to are faster so, if each sums so many ``terms``."""
        if len(shape) > 2:
            return shape[1] <= _SHORT_SEQUENCE and shape[0] >= MANY_EXAMPLES
        most = FEW if self.is_long(terms) else self._small
        return len(shape) == 2 and shape[1] <= most and shape[1] < shape[0]

    def of(self, shape: tuple[int, ...]) -> Axes:
        """The order for values that a batch leads to: as they are, or features, token, example."""
        axes = tuple(range(len(shape)))
        return (*axes[2:], 1, 0) if self.has_examples_last(shape) else axes

    def is_long(self, terms: int) -> bool:
        """Whether XLA's kernel would lose more by repacking a sum's inputs than the order gains."""
        return terms > 2 * _NARROW and not self.shares_batches

    @property
    def _small(self) -> int:
        return max(FEW, min(_SMALL, self.batch_size // 2))
