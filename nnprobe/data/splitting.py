"""Choose the examples to hold out, the same way on every call and every machine."""

import numpy as np

from nnprobe.data.copies import copy_groups
from nnprobe.errors import DataError

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1
MAX_TRUTH_TABLE_ROWS = 16

Positions = tuple[np.ndarray, np.ndarray]


def split_off_test(x: np.ndarray, y: np.ndarray) -> Positions:
    """The positions of the training and of the test examples. A truth table's rows are both."""
    if is_truth_table(x):
        return np.arange(len(y)), np.arange(len(y))
    kept, held = hold_out(x, y, TEST_SHARE)
    if not len(held):
        raise DataError(
            f"Cannot hold out a test split from {len(y):,} examples: each is the only one of its "
            "class, or a copy of it. Check the labels, add examples, or give a test split."
        )
    return kept, held


def hold_out(x: np.ndarray, y: np.ndarray, share: float) -> Positions:
    """Split positions into sorted ``(kept, held)``, with all copies of an example on one side.

    Classes, which are integers, each give their share.
    """
    stratify = y.dtype.kind != "f"
    kept, held = stratified_holdout(y, share, stratify=stratify)
    first = copy_groups(x, y) if len(held) else None
    if first is None or not np.isin(first[held], first[kept]).any():
        return kept, held
    originals = np.unique(first)
    chosen = originals[stratified_holdout(y[originals], share, stratify=stratify)[1]]
    is_held = np.isin(first, chosen)
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def stratified_holdout(y: np.ndarray, share: float, *, stratify: bool) -> Positions:
    """Split positions into sorted ``(kept, held)``.

    About ``share`` of the examples are held, and at least one if ``share`` is not 0. With
    ``stratify`` each class gives its share. A class's last example is always kept.
    """
    if not 0 <= share < 1:
        raise DataError(f"The share to hold out must be at least 0 and below 1, not {share}.")
    groups = np.unique(y, return_inverse=True)[1] if stratify else np.zeros(len(y), int)
    counts = np.bincount(groups)
    wanted = max(round(share * len(y)), 1) if share else 0
    taken = np.minimum(np.floor(share * counts).astype(int), counts - 1)
    for _ in range(min(wanted, int((counts - 1).sum())) - taken.sum()):
        taken[np.argmax(np.where(taken < counts - 1, share * counts - taken, -np.inf))] += 1

    order = np.lexsort((sort_keys(len(y)), groups))
    rank = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
    held = rank < np.repeat(taken, counts)
    return np.sort(order[~held]), np.sort(order[held])


def sort_keys(count: int) -> np.ndarray:
    """A random number for each example to be sorted by, the same on every call."""
    # With a common seed, such as 0, the keys would repeat the draws that made a user's own data.
    # NumPy promises a bit generator's raw stream across releases, but not its shuffles.
    return np.random.PCG64(int.from_bytes(b"nnprobe lots")).random_raw(count)


def is_truth_table(x: np.ndarray) -> bool:
    """Whether the rows are all patterns of up to four 0s and 1s (or -1s and 1s), each once."""
    if x.ndim != 2 or len(x) > MAX_TRUTH_TABLE_ROWS or len(x) != 2 ** x.shape[1]:
        return False
    return set(np.unique(x).tolist()) in ({0, 1}, {-1, 1}) and len(np.unique(x, axis=0)) == len(x)
