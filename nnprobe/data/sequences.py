"""Sequences of tokens: given as arrays, read from a text, or generated."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.checks import whole_number
from nnprobe.data.class_indices import NO_LABEL
from nnprobe.data.options import spell
from nnprobe.errors import DataError

Pairs = dict[str, tuple[np.ndarray, np.ndarray]]

_MOST_TOKENS = 2**20
_TEST_SHARE, _VALIDATION_SHARE = 0.1, 0.05


def checked_tokens(
    pairs: Mapping[str, tuple[Any, Any]], classes: Sequence[Any] | None
) -> tuple[Pairs, tuple[str, ...]]:
    """Each split's inputs and labels as ``int32``, and the vocabulary, by default numbered."""
    found = {}
    for name, pair in pairs.items():
        x, y = map(np.asarray, pair)
        if x.ndim != 2 or x.shape != y.shape or not x.size:
            raise DataError(
                f"For tokens, x and y are both (example, position), but the {name} split has "
                f"{x.shape} and {y.shape}."
            )
        for what, values, least in (("inputs", x, 0), ("labels", y, NO_LABEL)):
            is_token = values.dtype.kind in "biuf" and (values >= least) & (values % 1 == 0)
            if not np.all(is_token):
                raise DataError(
                    f"Tokens are whole numbers from 0, and a position without a label has "
                    f"{NO_LABEL} in y. The {name} {what} hold {values[~is_token].flat[0]}."
                )
        if (y == NO_LABEL).all():
            raise DataError(f"No position in the {name} split has a label.")
        found[name] = x, y
    size = int(max(array.max() for pair in found.values() for array in pair)) + 1
    if size > _MOST_TOKENS:
        raise DataError(f"Found the token {size - 1:,}, and the limit is {_MOST_TOKENS:,} tokens.")
    if classes is not None and (largest := max(y.max() for _, y in found.values())) >= len(classes):
        raise DataError(
            f"The label {largest} is outside the vocabulary of {len(classes):,} tokens."
        )
    names = tuple(map(str, range(max(size, 2)) if classes is None else classes))
    return {n: (x.astype(np.int32), y.astype(np.int32)) for n, (x, y) in found.items()}, names


def text_windows(
    path: Path, context: int, encoding: str, vocabulary: Sequence[str] | None
) -> tuple[Pairs, tuple[str, ...]]:
    """Each split's stretch of a text, cut into windows whose labels are the next characters."""
    context = whole_number("context", context)
    try:
        text = path.read_text("utf-8-sig" if encoding == "utf-8" else encoding)
    except (UnicodeError, LookupError, OSError) as error:
        raise DataError(
            f"Cannot read {path} as {encoding} text: {error}. For another encoding, pass its name, "
            f"as in {spell(encoding='cp1252')}."
        ) from None
    if "\0" in text:
        raise DataError(
            f"{path} holds null bytes. If it is text, try {spell(encoding='utf-16-le')}."
        )
    names = tuple(sorted(set(text)) if vocabulary is None else vocabulary)
    tokens = encode_text(text, names)
    test = int(len(tokens) * (1 - _TEST_SHARE))
    validation = test - int(len(tokens) * _VALIDATION_SHARE)
    if validation <= context or test - validation < 2:
        raise DataError(
            f"The text has {len(text):,} characters, too few for a context of {context} and a "
            f"validation and a test split. Use a longer text, or a shorter context."
        )
    stretches = np.split(tokens, [validation, test])
    splits = zip(("train", "validation", "test"), stretches, strict=True)
    return {name: _windows(stretch, context) for name, stretch in splits}, names


def encode_text(text: str, vocabulary: Sequence[str]) -> np.ndarray:
    """Each character's position in the vocabulary."""
    if any(len(token) != 1 for token in vocabulary):
        raise DataError("Only a vocabulary of single characters can encode a text.")
    known, codes = (
        np.frombuffer(t.encode("utf-32-le"), "<u4") for t in ("".join(vocabulary), text)
    )
    positions = np.full(0x110000, -1, np.int32)
    positions[known] = np.arange(len(known))
    tokens = positions[codes]
    if (tokens < 0).any():
        at = int(np.argmax(tokens < 0))
        raise DataError(
            f"The character {text[at]!r}, at position {at:,}, is not in the vocabulary."
        )
    return tokens


def decode_tokens(tokens: Any, vocabulary: Sequence[str]) -> Any:
    """A string for one sequence, and a list of them for several. Numbers get spaces between."""
    tokens = np.atleast_1d(tokens)
    if tokens.ndim > 1:
        return [decode_tokens(row, vocabulary) for row in tokens]
    if (outside := tokens[~np.isin(tokens, range(NO_LABEL, len(vocabulary)))]).size:
        raise DataError(f"The token {outside[0]} is outside the vocabulary of {len(vocabulary):,}.")
    is_text = all(len(token) == 1 for token in vocabulary) and not "".join(vocabulary).isdigit()
    return ("" if is_text else " ").join(vocabulary[int(t)] for t in tokens if t != NO_LABEL)


def repeated_tokens(size: int, context: int, vocabulary: int, seed: int) -> Pairs:
    """Rows of distinct tokens, in which one stretch comes again after a gap.

    Its place, its length and the distance vary, so no position gives the answer away. A position
    has a label only inside the second stretch, where the next token can be looked up.
    """
    size, seed = whole_number("size", size, least=10), whole_number("seed", seed, least=0)
    context = whole_number("context", context, least=7)
    length, vocabulary = context + 1, whole_number("vocabulary", vocabulary, least=context + 1)
    draws = np.random.PCG64([int.from_bytes(b"repeats"), seed]).random_raw((size, vocabulary + 3))
    rows = np.argsort(draws[:, 3:], kind="stable")[:, :length]

    def between(column: int, least: Any, most: Any) -> np.ndarray:
        return least + (draws[:, column, None] >> 1).astype(np.int64) % (most - least + 1)

    stretch = between(0, length // 4, length // 2)
    distance = between(1, stretch, length - stretch)
    second = between(2, distance, length - stretch)
    at = np.arange(length)[None]
    is_repeat = (at >= second) & (at < second + stretch)
    rows = np.take_along_axis(rows, np.where(is_repeat, at - distance, at), 1)
    labels = np.where(is_repeat[:, :-1] & is_repeat[:, 1:], rows[:, 1:], NO_LABEL)
    return {"train": (rows[:, :-1], labels)}


def modular_addition(modulus: int, share: float, seed: int) -> Pairs:
    """Every ``a, b, =`` with its sum as the label. The token for ``=`` is the modulus."""
    modulus, seed = whole_number("modulus", modulus, least=3), whole_number("seed", seed, least=0)
    if not isinstance(share, int | float) or not 1 <= share * modulus**2 <= modulus**2 - 1:
        raise DataError(f"share is that of the pairs to train on, between 0 and 1, not {share!r}.")
    keys = np.random.PCG64([int.from_bytes(b"sums"), seed]).random_raw(modulus**2)
    a, b = np.divmod(np.argsort(keys, kind="stable"), modulus)
    x = np.column_stack([a, b, np.full_like(a, modulus)]).astype(np.int32)
    y, cut = ((a + b) % modulus).astype(np.int32), round(share * len(a))
    return {"train": (x[:cut], y[:cut]), "test": (x[cut:], y[cut:])}


def _windows(tokens: np.ndarray, context: int) -> tuple[np.ndarray, np.ndarray]:
    """The last window is filled up with positions that have no label."""
    missing = -(len(tokens) - 1) % context
    x = np.pad(tokens[:-1], (0, missing))
    y = np.pad(tokens[1:], (0, missing), constant_values=NO_LABEL)
    return x.reshape(-1, context), y.reshape(-1, context)
