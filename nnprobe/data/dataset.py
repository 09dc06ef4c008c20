"""The `Dataset` that everything else takes, checked when it is built."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nnprobe.data.labels import Task, encode_labels
from nnprobe.errors import DataError

TEST_SHARE = 0.2
# What sources call each split.
SPLIT_WORDS = {"train": ("train",), "validation": ("val", "valid", "validation"), "test": ("test",)}


class Split(NamedTuple):
    """Inputs and their labels.

    ``x`` is ``(example, height, width, channel)`` for images and ``(example, feature)`` otherwise.
    ``y`` is ``int32`` and indexes the classes, or ``float32`` for regression.
    """

    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Examples to train and to score on. Get one from `load_dataset` or `Dataset.from_arrays`.

    Attributes:
        train, test, validation: The splits. ``validation`` is None unless the source has one.
        classes: The names that ``y`` indexes, or None for regression.
        features, label: The names of a table's columns.
        files: For image folders, each example's file, by the name of its split.
        source, options: ``load_dataset(source, **options)`` gives the same data again.
            The source of data made from arrays is ``"arrays"``.
    """

    train: Split
    test: Split
    validation: Split | None = None
    classes: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    files: Mapping[str, tuple[str, ...]] | None = None
    source: str = "arrays"
    options: dict[str, Any] = field(default_factory=dict)
    label: str | None = None

    def __post_init__(self) -> None:
        if self.classes is not None:
            if len(self.classes) < 2:
                raise single_class_error(self.classes)
            if len(set(self.classes)) < len(self.classes):
                raise DataError(f"Class names must differ, but found {list(self.classes)}.")
        for name, split in self.splits.items():
            _check_inputs(name, split.x, len(split.y))
            self._check_labels(name, split.y)
            if split.x.shape[1:] != self.input_shape or split.x.dtype != self.train.x.dtype:
                raise DataError(
                    f"The {name} inputs are {split.x.dtype} of shape {split.x.shape[1:]}, but the "
                    f"train inputs are {self.train.x.dtype} of shape {self.input_shape}."
                )
            if self.files is not None and len(self.files.get(name, ())) != len(split.x):
                raise DataError(f"files must name one file for each {name} example.")
        if self.features is not None and (len(self.features),) != self.input_shape:
            raise DataError(
                f"Found {len(self.features)} feature names for inputs of shape {self.input_shape}."
            )

    def _check_labels(self, name: str, y: np.ndarray) -> None:
        if self.classes is None:
            if y.dtype.kind != "f" or y.shape[1:] != self.train.y.shape[1:]:
                raise DataError(
                    f"Without classes, labels are real targets of one shape, but {name} has "
                    f"{y.dtype} {y.shape}. Dataset.from_arrays converts labels."
                )
            if not np.isfinite(y).all():
                raise DataError(f"The {name} targets hold NaN, or numbers too large for float32.")
        elif y.dtype.kind not in "iu" or y.ndim != 1 or y.min() < 0 or y.max() >= len(self.classes):
            raise DataError(
                f"The {name} labels must be integers from 0 to {len(self.classes) - 1}, one for "
                "each example. Dataset.from_arrays converts other labels."
            )

    @classmethod
    def from_arrays(
        cls,
        x: Any,
        y: Any,
        *,
        test: tuple[Any, Any] | None = None,
        validation: tuple[Any, Any] | None = None,
        classes: Sequence[Any] | None = None,
        features: Sequence[str] | None = None,
        task: Task | None = None,
    ) -> "Dataset":
        """Build a data set from arrays, lists or pandas tables.

        Args:
            x: Features as ``(example, feature)``, or images as ``(example, height, width)`` with
                or without a last axis of channels. Integer images become ``uint8``; all else
                becomes ``float32``.
            y: Words, booleans, integers or one-hot rows for classes; fractions for regression.
            test: ``(x, y)``. Without it a seeded, stratified fifth is held out, except from a
                truth table, which trains and scores on all its rows.
            validation: ``(x, y)``.
            classes: The classes in order, absent ones included. Numeric labels are positions
                among names given as strings; otherwise labels are matched by value.
            features: The columns' names. By default a pandas table's own.
            task: ``"classification"`` or ``"regression"``, where whole numbers leave it open.
        """
        given = {"train": (x, y), "test": test, "validation": validation}
        pairs = {name: pair for name, pair in given.items() if pair is not None}
        for name, pair in pairs.items():
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise DataError(f"{name} must be a pair (x, y), not {type(pair).__name__}.")
            if hasattr(x, "columns") and list(getattr(pair[0], "columns", x)) != list(x):
                raise DataError(f"The {name} columns must be {list(x)}, not {list(pair[0])}.")
        if features is None and hasattr(x, "columns"):
            features = x.columns
        return assemble(pairs, classes=classes, features=features, task=task)

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that exist, by name."""
        splits = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in splits.items() if split is not None}

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one example."""
        return self.train.x.shape[1:]

    @property
    def is_truth_table(self) -> bool:
        """Whether the data lists every binary input once, and trains and scores on all of them."""
        return _lists_every_input(self.train.x) and all(map(np.array_equal, self.train, self.test))

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the examples and classes. It does not depend on where they were read from."""
        digest = hashlib.sha256(json.dumps(self.classes).encode())
        for name, split in self.splits.items():
            for array in split:
                digest.update(f"{name} {array.dtype} {array.shape}".encode())
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(split.x):,} {name}" for name, split in self.splits.items())
        target = "regression" if self.classes is None else f"{len(self.classes)} classes"
        inputs = f"{'×'.join(map(str, self.input_shape))} {self.train.x.dtype}"
        return f"<Dataset {self.source!r}: {sizes}; inputs {inputs}; {target}>"


def assemble(
    pairs: Mapping[str, tuple[Any, Any]],
    *,
    classes: Sequence[Any] | None = None,
    features: Sequence[str] | None = None,
    files: Mapping[str, Sequence[str]] | None = None,
    task: Task | None = None,
) -> Dataset:
    """Build a `Dataset` from raw ``(x, y)`` pairs by split, holding out a test split if needed."""
    inputs = {name: _as_inputs(name, x) for name, (x, _) in pairs.items()}
    for name, x in inputs.items():
        _check_inputs(name, x, len(np.atleast_1d(pairs[name][1])))
    labels, names = encode_labels({name: y for name, (_, y) in pairs.items()}, classes, task)
    if names is not None and classes is None and np.ptp(labels["train"]) == 0:
        raise single_class_error([names[labels["train"][0]]])
    splits = {name: Split(inputs[name], labels[name]) for name in pairs}
    paths = None if files is None else {name: tuple(files[name]) for name in pairs}

    if "test" not in splits and _lists_every_input(inputs["train"]):
        splits["test"] = splits["train"]
    elif "test" not in splits:
        x, y = splits["train"]
        kept, held = stratified_holdout(y, TEST_SHARE, stratify=names is not None)
        if not len(held):
            raise DataError(
                f"Cannot hold out a test split from {len(y):,} examples: each is the only one of "
                "its class. Check the labels, add examples, or give a test split."
            )
        splits |= {"train": Split(x[kept], y[kept]), "test": Split(x[held], y[held])}
        if paths is not None:
            every = paths["train"]
            paths |= {"train": tuple(every[i] for i in kept), "test": tuple(every[i] for i in held)}
    columns = None if features is None else tuple(map(str, features))
    return Dataset(splits["train"], splits["test"], splits.get("validation"), names, columns, paths)


def stratified_holdout(
    y: np.ndarray, share: float, *, stratify: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Split positions into sorted ``(kept, held)``, the same way on every call.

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
    # With a common seed, such as 0, the lots would repeat the draws that made a user's own data.
    # NumPy promises a bit generator's raw stream across releases, but not its shuffles.
    return np.random.PCG64(int.from_bytes(b"nnprobe lots")).random_raw(count)


def single_class_error(found: Sequence[str]) -> DataError:
    """The error for data with nothing to tell apart."""
    return DataError(
        f"The training examples have a single class, {', '.join(map(repr, found))}. "
        "A classifier needs at least two."
    )


def _as_inputs(name: str, values: Any) -> np.ndarray:
    try:
        x = np.atleast_1d(values)
        if x.dtype.kind not in "biufO":
            raise TypeError(f"found {x.dtype}")
        pixels = x.ndim > 2 and x.dtype.kind in "iu" and x.size and x.min() >= 0 and x.max() < 256
        with np.errstate(over="ignore"):
            x = np.ascontiguousarray(x, np.uint8 if pixels else np.float32)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} inputs must be an array of real numbers: {error}.") from None
    if x.ndim == 4 and x.shape[1] in (1, 3) and min(x.shape[2:]) > 4:
        raise DataError(
            f"The {name} images have shape {x.shape}, with the channels first. Expected (example, "
            "height, width, channel): use x.transpose(0, 2, 3, 1)."
        )
    return x[..., None] if x.ndim in (1, 3) else x


def _check_inputs(name: str, x: np.ndarray, labels: int) -> None:
    if x.size == 0:
        raise DataError(f"The {name} split is empty: its inputs have shape {x.shape}.")
    if x.ndim not in (2, 4):
        raise DataError(
            f"The {name} inputs have shape {x.shape}. Expected (example, feature) or "
            "(example, height, width, channel)."
        )
    if len(x) != labels:
        raise DataError(f"The {name} split has {len(x):,} inputs but {labels:,} labels.")
    if x.dtype.kind == "f" and not np.isfinite([x.min(), x.max()]).all():
        where = np.argwhere(~np.isfinite(x))[0]
        raise DataError(
            f"The {name} inputs hold NaN or infinity: x{where.tolist()} is {x[tuple(where)]}. "
            "Fill in or remove that example."
        )


def _lists_every_input(x: np.ndarray) -> bool:
    """Whether the rows are all the patterns of 0 and 1 (or of -1 and 1), each once."""
    if x.ndim != 2 or len(x) != 2 ** x.shape[1]:
        return False
    return set(np.unique(x).tolist()) in ({0, 1}, {-1, 1}) and len(np.unique(x, axis=0)) == len(x)
