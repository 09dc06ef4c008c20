"""Some examples of a split's inputs, held so that training needs no further copy of them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnprobe.trees import aligned

_LARGE_BYTES = 2**26


def copied(x: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """``x[positions]``, at an address where JAX uses it as it is."""
    return np.take(x, positions, 0, aligned((len(positions), *x.shape[1:]), x.dtype), "clip")


def selected(x: np.ndarray, positions: np.ndarray) -> Any:
    """`Rows` of a large array that JAX can use as it is, and otherwise a copy. They are sorted."""
    is_usable = x.flags.c_contiguous and not x.ctypes.data % 64 and x.dtype != np.float64
    return Rows(x, positions) if is_usable and x.nbytes > _LARGE_BYTES else copied(x, positions)


@dataclass(frozen=True, eq=False)
class Rows:
    """Stands for ``whole[positions]``, with as much of an array's interface as training uses."""

    whole: np.ndarray
    positions: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.whole.shape[1:]

    @property
    def dtype(self) -> np.dtype:
        return self.whole.dtype

    @property
    def ndim(self) -> int:
        return self.whole.ndim

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.whole[self.positions[rows]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def reshape(self, examples: int, *shape: int) -> "Rows":
        assert examples == len(self)
        return Rows(self.whole.reshape(len(self.whole), *shape), self.positions)

    def max(self) -> Any:
        return self.whole.reshape(len(self.whole), -1).max(1)[self.positions].max()

    def mean(self, axis: int, dtype: type, *, keepdims: bool) -> np.ndarray:
        assert axis == 0
        is_taken = np.zeros((len(self.whole), *[1] * (self.ndim - 1)), bool)
        is_taken[self.positions] = True
        return self.whole.sum(0, dtype, keepdims=keepdims, where=is_taken) / len(self)


def stored(x: np.ndarray | Rows) -> np.ndarray:
    """The array in memory behind some inputs."""
    return x.whole if isinstance(x, Rows) else x
