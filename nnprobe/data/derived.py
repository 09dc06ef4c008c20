"""The random choices behind `Dataset.subset` and `Dataset.with_label_noise`."""

import numpy as np


def stratified_order(y: np.ndarray, seed: int) -> np.ndarray:
    """A shuffle whose every prefix has the classes in proportion, after one example of each."""
    keys = _random(b"subset", seed, len(y))
    if y.dtype.kind == "f":
        return np.argsort(keys, kind="stable")
    by_class, counts = np.lexsort((keys, y)), np.bincount(y)
    rank = np.empty(len(y))
    rank[by_class] = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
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
