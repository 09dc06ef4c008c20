"""Some examples of a split's inputs, held so that training needs no further copy of them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

_LARGE_BYTES, _BYTES_AT_ONCE = 2**26, 2**20


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array on a 64-byte boundary, which JAX uses on a CPU without copying it."""
    size = math.prod(shape) * dtype.itemsize
    buffer = np.empty(size + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def copied(x: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """``x[positions]``, at an address where JAX uses it as it is."""
    return np.take(x, positions, 0, aligned((len(positions), *x.shape[1:]), x.dtype), "clip")


def selected(x: np.ndarray, positions: np.ndarray) -> Any:
    """`Rows` of a large array that JAX can use as it is, and otherwise a copy. They are sorted."""
    return Rows(x, positions) if _is_large_and_usable(x) else copied(x, positions)


def moved_to_front(x: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """``x[positions]``, which are sorted. A large ``x`` is overwritten with them."""
    if not _is_large_and_usable(x):
        return copied(x, positions)
    front, step = x[: len(positions)], max(1, _BYTES_AT_ONCE // x[0].nbytes)
    for start in range(0, len(front), step):
        front[start : start + step] = x[positions[start : start + step]]
    return front


def _is_large_and_usable(x: np.ndarray) -> bool:
    is_usable = x.flags.c_contiguous and not x.ctypes.data % 64 and x.dtype != np.float64
    return is_usable and x.nbytes > _LARGE_BYTES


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
