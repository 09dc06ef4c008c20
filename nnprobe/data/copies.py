"""Tell copies of an example from rows that are equal by chance.

A copy on each side of a split lets a network score by memory. But where inputs take few values,
as XOR's do, equal rows are to be expected, and keeping them together would hide whole patterns
from training. So equal rows are copies only if there are far more of them than chance explains.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

_WORDS_AT_ONCE = 2**19
_FEW_PATTERNS = 16
_MAX_COMPARED_COLUMNS = 256


def copy_groups(x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """For each example the position of its first copy, or None if there are no copies."""
    first = _first_equal([x], [y])
    return first if _beyond_chance(first, [x], [y]) else None


def notes_on_copies(splits: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> tuple[str, ...]:
    """A sentence for each two of a source's own splits that share examples."""
    notes = []
    for seen, new in (("train", "test"), ("train", "validation"), ("validation", "test")):
        if seen not in splits or new not in splits:
            continue
        (x, y), size = splits[new], len(splits[new][0])
        alike = (x.dtype, x.shape[1:]) == (splits[seen][0].dtype, splits[seen][0].shape[1:])
        if alike and (count := count_copies(splits[seen], (x, y))):
            notes.append(
                f"{count:,} of the {size:,} {new} examples ({count / size:.1%}) "
                f"{'are copies' if count > 1 else 'is a copy'} of examples in the {seen} split, "
                f"so {new} scores may be too good."
            )
    return tuple(notes)


def count_copies(seen: tuple[np.ndarray, np.ndarray], new: tuple[np.ndarray, np.ndarray]) -> int:
    """How many of the ``new`` examples are copies of ``seen`` ones. Each is ``(x, y)``."""
    xs, ys = zip(seen, new, strict=True)
    first, size = _first_equal(xs, ys), len(seen[0])
    count = int((first[size:] < size).sum())
    # Chance would also have made some of the seen examples equal.
    all_differ = np.array_equal(first[:size], np.arange(size))
    return count if count and (all_differ or _beyond_chance(first, xs, ys)) else 0


def _first_equal(xs: Sequence[np.ndarray], ys: Sequence[np.ndarray]) -> np.ndarray:
    """For each row of the parts laid end to end, the position of the first that equals it.

    Real targets are compared too: a second measurement at the same inputs is no copy.
    """
    sums = np.concatenate([_checksums(x) for x in xs])
    _, inverse, counts = np.unique(sums, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(counts[inverse] > 1)
    first = np.arange(len(sums))
    if len(suspects):
        rows = _bytes_at(xs, suspects)
        if ys[0].dtype.kind == "f":
            rows = np.hstack([rows, _bytes_at(ys, suspects)])
        whole = rows.view(f"V{rows.shape[1]}")[:, 0]
        _, index, inverse = np.unique(whole, return_index=True, return_inverse=True)
        first[suspects] = suspects[index][inverse]
    return first


def _bytes(x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(x).reshape(len(x), math.prod(x.shape[1:])).view(np.uint8)


def _bytes_at(parts: Sequence[np.ndarray], positions: np.ndarray) -> np.ndarray:
    found = []
    for part in parts:
        found.append(_bytes(part[positions[(positions >= 0) & (positions < len(part))]]))
        positions = positions - len(part)
    return np.concatenate(found)


def _checksums(x: np.ndarray) -> np.ndarray:
    """A number for each row, equal for equal rows."""
    rows = _bytes(x)
    words = rows.view(f"u{math.gcd(rows.shape[1], 4)}")
    factors = np.random.PCG64(0).random_raw(words.shape[1]) | np.uint64(1)
    step = max(1, _WORDS_AT_ONCE // words.shape[1])
    return np.concatenate([words[at : at + step] @ factors for at in range(0, len(x), step)])


def _beyond_chance(first: np.ndarray, xs: Sequence[np.ndarray], ys: Sequence[np.ndarray]) -> bool:
    """Whether clearly more pairs of rows are equal than chance would make."""
    sizes = np.bincount(first)
    observed, pairs = _pairs(sizes), len(first) * (len(first) - 1) / 2
    if not observed:
        return False

    def columns() -> Iterator[np.ndarray]:
        return itertools.chain(_columns(xs), _columns(ys) if ys[0].dtype.kind == "f" else ())

    expected = pairs  # If the columns were independent.
    for column in columns():
        expected *= _pairs_by_chance(column) / pairs
        if expected < 0.01:
            break
    if np.count_nonzero(sizes) <= _FEW_PATTERNS and expected >= 1:
        return False
    many_single = (sizes == 1).sum() >= len(first) / 4
    if many_single and xs[0].ndim == 2 and xs[0].shape[1] <= _MAX_COMPARED_COLUMNS:
        expected = max(expected, _pairs_from_near_misses(list(columns()), observed, pairs))
    return observed > 2 * expected + 3 * math.sqrt(expected)


def _pairs_from_near_misses(columns: list[np.ndarray], observed: float, pairs: float) -> float:
    """How many equal pairs to expect, given the pairs that differ in just one column.

    Where columns are correlated, as in a census, rows crowd together and many coincide. But then
    still more rows nearly coincide, which copying does not bring about.
    """
    factors = np.random.PCG64(0).random_raw(len(columns)) | np.uint64(1)
    codes = [np.unique(column, return_inverse=True)[1].astype(np.uint64) for column in columns]
    whole = np.stack(codes, axis=1) @ factors
    estimates = [0.0]
    for column, code, factor in zip(columns, codes, factors, strict=True):
        chance = _pairs_by_chance(column) / pairs
        if chance <= 0.6:  # A nearly constant column has too few misses to count on.
            misses = _pairs(np.unique(whole - code * factor, return_counts=True)[1]) - observed
            estimates.append(misses * chance / (1 - chance))
    return max(estimates)


def _pairs_by_chance(column: np.ndarray) -> float:
    """The pairs of equal values in a column, less those that its precision cannot explain."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    missing, pairs = _pairs(np.array([len(column) - counts.sum()])), _pairs(counts)
    if len(values) <= _FEW_PATTERNS:
        return missing + pairs
    # Values that repeat by chance fill a grid evenly, and copied measurements lie at odd distances.
    # A few pairs, or one common value such as 0, show nothing.
    natural = max(_pairs(counts.max()), min(pairs, 10))
    gaps = np.diff(values.astype(np.float64))
    density = min(1.0, 2 * float(np.isclose(gaps[1:], gaps[:-1], rtol=0.01, atol=0).mean()))
    return missing + natural + (pairs - natural) * density


def _pairs(sizes: np.ndarray) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)


def _columns(parts: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Each column's values. A run of one-hot columns counts as the one category that it is."""
    flat = [part.reshape(len(part), -1) for part in parts]
    category = np.zeros(sum(map(len, flat)), int)
    for position in range(flat[0].shape[1]):
        column = np.concatenate([part[:, position] for part in flat])
        on = column == 1
        if not (on | (column == 0)).all():
            yield column
            continue
        if category[on].any():
            yield category
            category = np.zeros_like(category)
        category[on] = position + 1
    yield category
