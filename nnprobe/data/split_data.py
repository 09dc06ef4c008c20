"""A data set's splits and what is known of each example, checked when they are built."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from nnprobe.data.arrays import Split, check_inputs
from nnprobe.data.class_indices import NO_LABEL, ClassIndices
from nnprobe.data.copies import example_hashes, find_copies
from nnprobe.data.encoding import TableEncoding
from nnprobe.data.labels import TaskName, single_class_error
from nnprobe.data.splitting import VALIDATION_SHARE, hold_out, is_truth_table
from nnprobe.errors import DataError

_ORIGINS = ("files", "rows", "row_names", "gaps", "groups")  # They describe each example.


@dataclass(frozen=True, eq=False, repr=False)
class SplitData:
    """The fields of a `Dataset`, which describes them, and what follows from them."""

    train: Split
    test: Split
    validation: Split | None = None
    classes: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    files: Mapping[str, tuple[str, ...]] | None = None
    source: str = "arrays"
    options: dict[str, Any] = field(default_factory=dict)
    label: str | None = None
    targets: tuple[str, ...] | None = None
    encoding: TableEncoding | None = None
    rows: Mapping[str, tuple[int, ...]] | None = None
    derivation: list[dict[str, Any]] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    white_level: int | None = None
    gaps: Mapping[str, np.ndarray] | None = None
    row_names: Mapping[str, tuple[str, ...]] | None = None
    groups: Mapping[str, np.ndarray] | None = None
    split_copies: bool = False

    def __post_init__(self) -> None:
        if self.classes is not None:
            if len(self.classes) < 2:
                raise single_class_error(self.classes)
            if len(set(self.classes)) < len(self.classes):
                raise DataError(f"Class names must differ, but found {list(self.classes)}.")
        for name, split in self.splits.items():
            check_inputs(name, split.x, len(split.y))
            self._check_labels(name, split.y)
            if split.x.shape[1:] != self.input_shape or split.x.dtype != self.train.x.dtype:
                raise DataError(
                    f"The {name} inputs are {split.x.dtype} of shape {split.x.shape[1:]}, but the "
                    f"train inputs are {self.train.x.dtype} of shape {self.input_shape}."
                )
            for what, origins in (("file", self.files), ("row", self.rows)):
                if origins is not None and len(origins.get(name, ())) != len(split.x):
                    raise DataError(f"{what}s must name one {what} for each {name} example.")
            if split.y.dtype.kind != "f" and getattr(split.y, "classes", None) != self.classes:
                object.__setattr__(self, name, Split(split.x, ClassIndices(split.y, self.classes)))
        if self.targets is not None and len(self.targets) != self.train.y[0].size:
            raise DataError(f"Found {len(self.targets)} names for {self.train.y[0].size} targets.")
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
        elif self.task == "soft":
            if y.shape[1:] != (len(self.classes),):
                raise DataError(f"The {name} split needs a probability for each class.")
        elif (
            y.dtype.kind not in "iu"
            or y.shape[1:] != self.train.y.shape[1:2]
            or y.min() < (NO_LABEL if y.ndim > 1 else 0)
            or y.max() >= len(self.classes)
        ):
            raise DataError(
                f"The {name} labels must be integers from 0 to {len(self.classes) - 1}, one for "
                "each example. Dataset.from_arrays converts other labels."
            )

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that exist, by name."""
        splits = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in splits.items() if split is not None}

    @property
    def task(self) -> TaskName:
        """The kind of labels: classification, regression, tokens or soft."""
        if self.classes is None:
            return "regression"
        if self.train.y.ndim == 1:
            return "classification"
        return "soft" if self.train.y.dtype.kind == "f" else "tokens"

    @property
    def has_fixed_validation(self) -> bool:
        """Whether it is a subset or a noisy copy, whose validation rows were set aside first."""
        return any(step["step"] != "fold" for step in self.derivation)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one example."""
        return self.train.x.shape[1:]

    @property
    def is_truth_table(self) -> bool:
        """Whether the data lists all inputs of up to four bits, and trains and scores on all."""
        return is_truth_table(self.train.x) and all(map(np.array_equal, self.train, self.test))

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the examples and classes. It does not depend on where they were read from."""
        digest = hashlib.sha256(json.dumps(self.classes).encode())
        for name, split in self.splits.items():
            for array in split:
                digest.update(f"{name} {array.dtype} {array.shape}".encode())
                digest.update(np.ascontiguousarray(array).data)
            if self.groups:
                digest.update("\n".join(self.groups[name]).encode())
        return digest.hexdigest()

    def holdout(self, share: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Choose the training examples that `train` holds out for validation.

        Args:
            share: By default a tenth, or none if the data has its own validation split or is a
                truth table. Each class gives its share, and copies of an example stay together.

        Returns:
            The positions in ``train`` of the kept examples, and of the held ones.

        Example:
            >>> [len(positions) for positions in data.holdout()]
            [3600, 400]
        """
        if share is None:
            settled = (
                self.validation is not None or self.has_fixed_validation or self.is_truth_table
            )
            share = 0 if settled else VALIDATION_SHARE
        if not isinstance(share, Real) or not 0 <= float(share) < 1:
            raise DataError(f"validation is a share from 0 to below 1, not {share!r}.")
        return hold_out(self.copy_groups["train"], strata(self.train.y, self.classes), share)

    def fit_encoding(self, positions: np.ndarray) -> TableEncoding | None:
        """`encoding`, with the fills and categories of just these training examples."""
        if self.encoding is None or self.gaps is None:
            return self.encoding
        return self.encoding.refit(self.train.x[positions], self.gaps["train"][positions])

    def encoded_splits(self, encoding: TableEncoding | None) -> dict[str, Split]:
        """The splits as one network sees them: with its own fills and categories.

        Args:
            encoding: The network's ``encoding``. Data that is no table, or has other inputs,
                stays as it is.

        Returns:
            The splits by name. The network's test scores are those of ``"test"``.

        Example:
            >>> x, y = data.encoded_splits(net.encoding)["test"]
            >>> len(x)
            1000
        """
        return self.with_encoding(encoding).splits

    def with_encoding(self, encoding: TableEncoding | None) -> Self:
        """The data set of the `encoded_splits`. Its fingerprint may differ from this one's."""
        if encoding in (None, self.encoding) or not self.gaps or encoding.features != self.features:
            return self
        splits: dict[str, Any] = {
            name: Split(encoding.refill(x, self.gaps[name]), y)
            for name, (x, y) in self.splits.items()
        }
        return dataclasses.replace(self, **splits, encoding=encoding)

    @cached_property
    def copy_groups(self) -> dict[str, np.ndarray]:
        """For each split, a number for each example that it shares with its copies."""
        splits = {name: (x, strata(y, self.classes)) for name, (x, y) in self.splits.items()}
        return find_copies(
            splits, split_copies=self.split_copies, named=self.groups, hashes=self.hashes
        )

    @cached_property
    def hashes(self) -> dict[str, np.ndarray]:
        """For each split, a hash of each example's inputs, whatever fills their gaps."""
        return {name: example_hashes(self.unfilled(name)) for name in self.splits}

    def unfilled(self, split: str) -> np.ndarray:
        """The inputs of the split with this name, with NaN where a missing value was filled in."""
        x = self.splits[split].x
        return self.encoding.unfill(x, self.gaps[split]) if self.encoding and self.gaps else x

    def without(self, split: str, is_left_out: np.ndarray) -> Self:
        """The data set less some examples of its validation or test split."""
        (x, y), at = self.splits[split], np.flatnonzero(~is_left_out)
        changes: dict[str, Any] = {split: Split(x[at], y[at]) if len(at) else None}
        return dataclasses.replace(self, **changes, **self._origins({split: at}, split))

    def _take(self, positions: Mapping[str, np.ndarray]) -> Self:
        """The data set with these splits made anew, from positions in the training split."""
        x, y = self.train
        splits: dict[str, Any] = {name: Split(x[at], y[at]) for name, at in positions.items()}
        return dataclasses.replace(self, **splits, **self._origins(positions))

    def _pooled(self) -> Self:
        """The data set with the examples of all its splits in the training split."""
        x, y = (np.concatenate(arrays) for arrays in zip(*self.splits.values(), strict=True))
        origins: dict[str, Any] = {
            name: {"train": _joined([old[split] for split in self.splits]), "test": old["test"]}
            for name in _ORIGINS
            if (old := getattr(self, name)) is not None
        }
        return dataclasses.replace(self, train=Split(x, y), validation=None, **origins)

    def _origins(
        self, positions: Mapping[str, np.ndarray], source: str = "train"
    ) -> dict[str, Any]:
        """The fields that describe each example, for splits made of these positions in one."""
        return {
            name: {**old} | {split: pick(old[source], at) for split, at in positions.items()}
            for name in _ORIGINS
            if (old := getattr(self, name)) is not None
        }


def strata(y: np.ndarray, classes: Sequence[str] | None) -> np.ndarray:
    """The labels to split by. A soft label counts as its likeliest class."""
    return y.argmax(1) if classes is not None and y.dtype.kind == "f" else y


def _joined(parts: Sequence[Any]) -> Any:
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else sum(parts, ())


def pick(values: Any, positions: np.ndarray) -> Any:
    """Some items of an array or a tuple."""
    if isinstance(values, np.ndarray):
        return values[positions]
    return tuple(values[i] for i in positions.tolist())
