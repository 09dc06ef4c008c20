"""The order in which a CPU wants an array's axes.

It computes along the last axis, 4 to 16 numbers at once. A small layer's units would not fill
those registers, so its examples go last, and its weights are held as ``(unit, input)``.
"""

from dataclasses import dataclass
from typing import Any

import jax

from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.views import Axes

_FEW = 12  # units that are always small
_SMALL = 48  # units, if the batch is twice as large
_MANY_EXAMPLES = 32
_SHORT_SEQUENCE = 16


@dataclass(frozen=True)
class AxisOrder:
    """The axis orders of parameters and activations, for one batch size."""

    batch_size: int

    def transposed(self, tree: Any, like: Any) -> Any:
        """Swap parameters and optimizer state between Flax's axis order and the stored one.

        ``like`` has one member's shapes in Flax's order. The arrays may have a member axis.
        """

        def swap(array: Any, original: Any) -> Any:
            return array.swapaxes(-1, -2) if self.is_transposed(original.shape) else array

        return jax.tree.map(swap, tree, like)

    def is_transposed(self, shape: tuple[int, ...]) -> bool:
        """Whether a parameter, or the optimizer's state for it, is faster held as its transpose."""
        return len(shape) == 2 and 1 < shape[1] <= _SMALL and shape[1] % machine.host().lanes > 0

    def has_examples_last(self, shape: tuple[int, ...]) -> bool:
        """Whether an activation of this shape is faster with the example axis last."""
        if len(shape) > 2:
            return shape[1] <= _SHORT_SEQUENCE and shape[0] >= _MANY_EXAMPLES
        small = max(_FEW, min(_SMALL, self.batch_size // 2))
        return len(shape) == 2 and shape[1] <= small and shape[1] < shape[0]

    def of(self, shape: tuple[int, ...]) -> Axes:
        """The axis order for an activation: unchanged, or (features, token, example)."""
        axes = tuple(range(len(shape)))
        return (*axes[2:], 1, 0) if self.has_examples_last(shape) else axes
