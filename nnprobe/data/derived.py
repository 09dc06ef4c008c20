"""The random choices behind a data set's subsets, noisy labels and folds."""

from typing import Any

import numpy as np

from nnprobe.data.splitting import ranks_in_class
from nnprobe.errors import DataError


def stratified_order(y: np.ndarray, seed: int) -> np.ndarray:
    """A shuffle whose every prefix has the classes in proportion, after one example of each."""
    keys = _random(b"subset", seed, len(y))
    if y.dtype.kind == "f" or y.ndim > 1:
        return np.argsort(keys, kind="stable")
    rank, counts = ranks_in_class(y, keys), np.bincount(y)
    return np.lexsort((keys, (rank + 0.5) / counts[y], rank > 0))


def noisy_labels(y: np.ndarray, choices: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A copy of ``y`` in which a share of the labels is drawn again from ``choices``."""
    keys, draws = _random(b"label noise", seed, 2 * len(y)).reshape(2, -1)
    redrawn = np.argsort(keys, kind="stable")[: round(share * len(y))]
    noisy = y.copy()
    noisy[redrawn] = choices[draws[redrawn] % np.uint64(len(choices))]
    return noisy


def _random(purpose: bytes, seed: int, count: int) -> np.ndarray:
    """Raw random bits, which NumPy keeps the same across its releases."""
    return np.random.PCG64([int.from_bytes(purpose), seed]).random_raw(count)


def fold_numbers(groups: np.ndarray, y: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Each example's fold. Groups stay whole, and the folds get equal shares of each class."""
    _, first, group, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    if len(first) < k:
        raise DataError(f"Cannot make {k} folds of {len(first):,} different examples or groups.")
    classes = y[first] if y.dtype.kind != "f" and y.ndim == 1 else np.zeros(len(first), int)
    counts, totals = np.zeros((classes.max() + 1, k), int), np.zeros(k, int)
    folds = np.empty(len(first), int)
    for at in np.lexsort((_random(b"folds", seed, len(first)), classes, -sizes)).tolist():
        folds[at] = fold = np.argmin(counts[classes[at]] * len(y) + totals)
        counts[classes[at], fold] += sizes[at]
        totals[fold] += sizes[at]
    return folds[group]


class Alternatives(dict):
    """A dict of alternatives for `train`, whose ``axis`` has a name of its own."""

    def __init__(self, axis: str, values: Any) -> None:
        super().__init__(values)
        self.axis = axis
