"""Find copies of an example.

A copy on each side of a split lets a network score by memory, and copies within a test split make
it look larger than it is.
"""

import math
from collections.abc import Mapping

import numpy as np
import scipy  # Its subpackages are slow to import, and load when they are first used.

MAX_PATTERNS = 16  # So few different rows cannot be split: whole patterns would go untrained.
_VALUES_AT_ONCE = 2**17


def example_hashes(x: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each example's values, whatever their type.

    Runs save these hashes, so they must never change.
    """
    rows = x.reshape(len(x), math.prod(x.shape[1:]))
    hashes, step = np.empty(len(x), np.uint64), max(1, _VALUES_AT_ONCE // rows.shape[1])
    for start in range(0, len(x), step):
        block, found = rows[start : start + step], hashes[start : start + step]
        with np.errstate(invalid="ignore"):
            small = block.astype(np.uint8)
        is_small = (small == block).all(axis=1)  # As bytes, images are hashed eight times faster.
        found[is_small] = _hash(small[is_small])
        found[~is_small] = _hash(block[~is_small].astype(np.float64) + 0.0)  # -0.0 becomes 0.0.
    return hashes


def _hash(rows: np.ndarray) -> np.ndarray:
    """The sum of SplitMix64 over a row's 64-bit words, each offset by its position."""
    size = rows.shape[1] * rows.itemsize
    words = np.zeros((len(rows), -(-size // 8)), np.uint64)
    words.view(np.uint8)[:, :size] = np.ascontiguousarray(rows).view(np.uint8)
    words += np.arange(1, words.shape[1] + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> shift
        words *= factor
    return (words ^ (words >> 31)).sum(axis=1)


def find_copies(
    splits: Mapping[str, tuple[np.ndarray, np.ndarray]],
    *,
    split_copies: bool = False,
    named: Mapping[str, np.ndarray] | None = None,
    hashes: Mapping[str, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """For each split, a group number for each example, which it shares with its copies.

    Copies have equal inputs, and in regression equal targets: a second measurement is no copy.
    With ``split_copies``, or where a few patterns recur as XOR's do, each example is a group.
    Examples that are ``named`` alike, such as one patient's, also share a group.
    ``hashes`` are the inputs' `example_hashes`, if they are known.
    """
    sizes = [len(y) for _, y in splits.values()]
    groups = np.arange(sum(sizes))
    if not split_copies:
        inputs = hashes or {name: example_hashes(x) for name, (x, _) in splits.items()}
        whole = [
            inputs[name] + (3 * example_hashes(y) if y.dtype.kind == "f" else 0)
            for name, (_, y) in splits.items()
        ]
        _, first, group = np.unique(np.concatenate(whole), return_index=True, return_inverse=True)
        if len(first) > min(MAX_PATTERNS, len(groups) / 2):
            groups = first[group]
    if named is not None:
        groups = _merged(groups, np.concatenate([named[name] for name in splits]))
    return dict(zip(splits, np.split(groups, np.cumsum(sizes)[:-1]), strict=True))


def _merged(copies: np.ndarray, names: np.ndarray) -> np.ndarray:
    """The named groups, joined where they share a copy, unless that joins most of them."""
    _, first, named = np.unique(names, return_index=True, return_inverse=True)
    ends = np.tile(np.arange(len(names)), 2), np.concatenate([copies, first[named]])
    links = scipy.sparse.coo_array((np.ones(2 * len(names)), ends), shape=(len(names),) * 2)
    merged = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    return merged if 2 * (merged.max() + 1) > len(first) else named


def effective_size(groups: np.ndarray) -> int:
    """How many independent examples a sample with these `find_copies` groups is worth.

    This is Kish's effective sample size. If all groups are equally large, it is their number.
    """
    sizes = np.unique(groups, return_counts=True)[1].astype(float)
    return round(sizes.sum() ** 2 / np.square(sizes).sum())
