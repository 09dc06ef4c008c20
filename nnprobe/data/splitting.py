"""Choose the examples to hold out, the same way on every call and every machine."""

from collections.abc import Mapping

import numpy as np

from nnprobe.data.copies import MAX_PATTERNS, find_copies
from nnprobe.data.options import spell
from nnprobe.errors import DataError

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1

Positions = tuple[np.ndarray, np.ndarray]


def choose_splits(
    given: Mapping[str, tuple[np.ndarray, np.ndarray]],
    split_copies: bool,
    named: Mapping[str, np.ndarray] | None = None,
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The positions of each split's examples, and notes on the copies that were left out.

    A copy stays in the first of test, validation and train that has it. If no test split is given,
    its positions are in the training split. A truth table's rows are then in both. Examples that
    are ``named`` alike count as copies.
    """
    if not isinstance(split_copies, bool):
        raise DataError(f"split_copies must be True or False, not {split_copies!r}.")
    positions = {name: np.arange(len(y)) for name, (_, y) in given.items()}
    x, y = given["train"]
    if is_truth_table(x):
        return {"test": positions["train"]} | positions, []
    groups, notes = find_copies(given, split_copies=split_copies, named=named), []
    for seen, new in (("validation", "test"), ("train", "test"), ("train", "validation")):
        if seen not in given or new not in given:
            continue
        is_copy = np.isin(groups[seen][positions[seen]], groups[new][positions[new]])
        if is_copy.all():
            notes.append(f"Every {seen} example is a {new} example too, so {new} scores flatter.")
        elif count := int(is_copy.sum()):
            positions[seen] = positions[seen][~is_copy]
            notes.append(
                f"Left out {count:,} of the {len(is_copy):,} {seen} examples, which the {new} "
                f"split has too. If they are equal by chance, pass {spell(split_copies=True)}."
                if named is None
                else f"Left out {count:,} {seen} examples, whose groups are in the {new} split too."
            )
    if "test" not in given:
        rest = positions["train"]
        kept, held = hold_out(groups["train"][rest], y[rest], TEST_SHARE)
        if not len(held):
            raise DataError(
                f"Cannot hold out a test split from {len(y):,} examples: each is the only one of "
                "its class, or a copy of it. Check the labels, add examples, or give a test split."
            )
        positions |= {"train": rest[kept], "test": rest[held]}
    return positions, notes


def hold_out(groups: np.ndarray, y: np.ndarray, share: float) -> Positions:
    """Split positions into sorted ``(kept, held)``, with each group of copies on one side.

    Each class gives its share. A group that alone is larger than the share is always kept.
    """
    stratify = y.dtype.kind != "f" and y.ndim == 1
    kept, held = stratified_holdout(y, share, stratify=stratify)
    if not np.isin(groups[held], groups[kept]).any():
        return kept, held
    _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    first = np.sort(first[sizes <= max(share * len(y), np.median(sizes))])
    chosen = first[stratified_holdout(y[first], share, stratify=stratify)[1]]
    is_held = np.isin(groups, groups[chosen])
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def stratified_holdout(y: np.ndarray, share: float, *, stratify: bool) -> Positions:
    """Split positions into sorted ``(kept, held)``.

    About ``share`` of the examples are held, and at least one if ``share`` is not 0. With
    ``stratify`` each class gives its share. A class's last example is always kept.
    """
    groups = np.unique(y, return_inverse=True)[1] if stratify else np.zeros(len(y), int)
    counts = np.bincount(groups)
    wanted = max(round(share * len(y)), 1) if share else 0
    taken = np.minimum(np.floor(share * counts).astype(int), counts - 1)
    for _ in range(min(wanted, int((counts - 1).sum())) - taken.sum()):
        taken[np.argmax(np.where(taken < counts - 1, share * counts - taken, -np.inf))] += 1

    held = ranks_in_class(groups, sort_keys(len(y))) < taken[groups]
    return np.flatnonzero(~held), np.flatnonzero(held)


def ranks_in_class(y: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each example's place, from 0, when those of its class are sorted by ``keys``."""
    counts, ranks = np.bincount(y), np.empty(len(y), int)
    ranks[np.lexsort((keys, y))] = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def sort_keys(count: int) -> np.ndarray:
    """A random number for each example to be sorted by, the same on every call."""
    # With a common seed, such as 0, the keys would repeat the draws that made a user's own data.
    # NumPy promises a bit generator's raw stream across releases, but not its shuffles.
    return np.random.PCG64(int.from_bytes(b"nnprobe lots")).random_raw(count)


def is_truth_table(x: np.ndarray) -> bool:
    """Whether the rows are all patterns of up to four 0s and 1s (or -1s and 1s), each once."""
    if x.ndim != 2 or len(x) > MAX_PATTERNS or len(x) != 2 ** x.shape[1]:
        return False
    return set(np.unique(x).tolist()) in ({0, 1}, {-1, 1}) and len(np.unique(x, axis=0)) == len(x)
