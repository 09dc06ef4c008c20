"""The `Dataset` that everything else takes, checked when it is built."""

import dataclasses
import hashlib
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.checks import whole_number
from nnprobe.data.arrays import RawData, Split, check_inputs
from nnprobe.data.class_indices import NO_LABEL, ClassIndices
from nnprobe.data.copies import example_hashes, find_copies
from nnprobe.data.derived import Alternatives, fold_numbers, noisy_labels, stratified_order
from nnprobe.data.encoding import TableEncoding
from nnprobe.data.labels import TaskName, single_class_error
from nnprobe.data.sequences import decode_tokens, encode_text
from nnprobe.data.splitting import VALIDATION_SHARE, choose_splits, hold_out, is_truth_table
from nnprobe.errors import DataError, DataWarning
from nnprobe.notebooks import facts_table, listed

_ORIGINS = ("files", "rows", "row_names", "gaps", "groups")  # They describe each example.


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Examples to train and to score on. Get one from `load_dataset` or `Dataset.from_arrays`.

    Attributes:
        train, test, validation: The splits. ``validation`` is None unless the source has one.
        classes: The names that ``y`` indexes, or None for regression.
        features: The name of each input of a table.
        label: The name of the label's column.
        targets: In regression, the name of each target, if they have names.
        encoding: For a table in a file, how its columns became inputs.
        rows: For a table in a file, each example's row, by the name of its split. Rows count
            from 1 and include the header, as in a spreadsheet.
        row_names: Likewise, each example's cells in the columns of identifiers and free text.
        gaps: For a table in a file, where values were missing, as ``(example, column)`` by split.
        files: For image folders, each example's file, by the name of its split.
        source, options: ``load_dataset(source, **options)`` gives the same data again.
            The source of data made from arrays is ``"arrays"``.
        derivation: The calls of `subset` and `with_label_noise` that followed, for `derive`.
        parent: The data set that the last of those calls was made on.
        groups: The name of each example's group, such as a patient, by split. A group is in one.
        split_copies: Whether equal examples are split and counted like any others.
        notes: What was left out or filled in while the data was read.
        white_level: For 16-bit image files that use fewer bits, the value that became 255.

    Example:
        >>> data
        <Dataset 'mnist-5k': 4,000 train, 1,000 test; inputs 28×28×1 uint8; 10 classes>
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
    parent: "Dataset | None" = None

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
        task: TaskName | None = None,
        groups: Any = None,
        split_copies: bool = False,
    ) -> "Dataset":
        """Build a data set from arrays, lists or pandas tables.

        Args:
            x: Features as ``(example, feature)``, or images as ``(example, height, width)`` with
                or without a last axis of channels. Integer images become ``uint8``; all else
                becomes ``float32``, or ``float64`` where that would lose a column, such as one
                of Unix times.
            y: Words, booleans, integers or one-hot rows for classes; fractions for regression.
                Targets become ``float32`` or ``float64`` as inputs do.
            test: ``(x, y)``. Without it a seeded, stratified fifth is held out, except from a
                truth table, which trains and scores on all its rows.
            validation: ``(x, y)``.
            classes: The classes in order, absent ones included. Numeric labels are positions
                among names given as strings; otherwise labels are matched by value.
            features: The columns' names. By default a pandas table's own.
            task: ``"classification"`` or ``"regression"``, where whole numbers leave it open.
                With ``"tokens"``, ``x`` and ``y`` are ``(example, position)``, and -1 in ``y``
                means no label. With ``"soft"``, ``y`` is ``(example, class)`` probabilities.
            groups: A name for each example of ``x``, such as its patient. Examples of one group
                stay on one side of every split.
            split_copies: Treat equal examples as independent draws. By default they stay in one
                split, so training loses those that ``test`` or ``validation`` has too.

        Returns:
            The data set. A `DataWarning` counts the copies that were left out.

        Example:
            >>> x = np.random.default_rng(0).normal(size=(100, 3))
            >>> nnp.Dataset.from_arrays(x, np.where(x[:, 0] > 0, "up", "down"))
            <Dataset 'arrays': 80 train, 20 test; inputs 3 float32; 2 classes>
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
        data = assemble(RawData(pairs, classes, task, features, groups=groups), split_copies)
        heading = getattr(y, "name", None)
        names = getattr(y, "columns", [heading] if isinstance(heading, str) else [])
        announce(data)
        return name_labels(data, [str(name) for name in names])

    @classmethod
    def from_text(
        cls,
        path: str | os.PathLike[str],
        context: int = 64,
        *,
        encoding: str | None = None,
        vocabulary: Sequence[str] | None = None,
    ) -> "Dataset":
        """Predict each next character of a text.

        The last tenth is the test split, and the twentieth before it the validation split. Each
        is cut into windows that do not overlap, so none crosses into another split.

        Args:
            path: A text file.
            context: The characters in a window.
            encoding: The file's, by default UTF-8.
            vocabulary: The characters in order, such as a network's ``classes``. By default those
                of the text, sorted.

        Returns:
            A data set whose ``classes`` are the characters.

        Example:
            >>> _ = open("verse.txt", "w").write("to be or not to be " * 20)  # doctest: +SKIP
            >>> nnp.Dataset.from_text("verse.txt", context=8).train.x.shape  # doctest: +SKIP
            (41, 8)
        """
        from nnprobe.data.sources import load_dataset

        options = {"context": context, "encoding": encoding, "vocabulary": vocabulary}
        return load_dataset(Path(path), task="tokens", **options)

    def encode(self, text: str) -> np.ndarray:
        """Turn a text into tokens, for data whose classes are characters.

        Args:
            text: Characters that are among the classes.

        Returns:
            A token for each character.

        Example:
            >>> data.encode("42").tolist()
            [4, 2]
        """
        return encode_text(text, self.classes or ())

    def decode(self, tokens: Any) -> Any:
        """Turn tokens into text.

        Args:
            tokens: One sequence, or several. -1 is skipped.

        Returns:
            A string, or a list of them. Tokens that are numbers or words get spaces between them.

        Example:
            >>> data.decode([4, 2])
            '4 2'
        """
        return decode_tokens(tokens, self.classes or ())

    def folds(self, k: int, *, seed: int = 0) -> dict[int, "Dataset"]:
        """Cross-validation: all the splits' examples, cut so that each is tested once.

        Classes are spread evenly, and copies and groups stay together. `train` holds validation
        rows out of each fold, and learns the scaling and the fills from the others.

        Args:
            k: The number of folds.
            seed: Chooses them.

        Returns:
            Alternatives for `train`'s ``data``, on an axis ``fold``.

        Example:
            >>> [len(fold.test.y) for fold in data.folds(5).values()]
            [1000, 1000, 1000, 1000, 1000]
        """
        k, seed = whole_number("k", k, least=2), whole_number("seed", seed, least=0)
        if self.is_truth_table or self.derivation:
            raise DataError("Folds are made of a whole data set, not of a truth table or a subset.")
        pooled = self._pooled()
        copies = np.concatenate(list(self.copy_groups.values()))
        numbers = fold_numbers(copies, _strata(pooled.train.y, self.classes), k, seed)

        def fold(number: int) -> Dataset:
            tested = numbers == number
            data = pooled._take({"train": np.flatnonzero(~tested), "test": np.flatnonzero(tested)})
            encoding = data.encoding and data.fit_encoding(data.holdout()[0])
            step = {"step": "fold", "k": k, "seed": seed, "fold": number}
            changes: dict[str, Any] = data.encoded_splits(encoding)
            return dataclasses.replace(
                data, **changes, encoding=encoding, derivation=[step], parent=self
            )

        return Alternatives("fold", {number: fold(number) for number in range(k)})

    def subset(self, size: int, *, seed: int = 0) -> "Dataset":
        """Take exactly ``size`` training examples, with each class in proportion.

        The validation rows are set aside first, so all subsets of one set share its validation
        and test examples. With one seed, a smaller subset lies inside a larger one.

        Args:
            size: How many examples to train on.
            seed: Chooses them.

        Returns:
            A data set that shares its memory with the other subsets of this seed.

        Example:
            >>> small, large = data.subset(100), data.subset(1000)
            >>> np.bincount(small.train.y).tolist()
            [10, 10, 10, 10, 10, 10, 10, 10, 10, 10]
            >>> np.array_equal(small.train.x, large.train.x[:100]), small.test is large.test
            (True, True)
        """
        size, seed = whole_number("size", size), whole_number("seed", seed, least=0)
        pool = self._with_validation
        if size > (count := len(pool.train.y)):
            held = len(self.train.y) - count
            aside = f", after {held:,} are held out for validation" if held else ""
            raise DataError(
                f"Cannot take a subset of {size:,}: there are {count:,} training examples{aside}."
            )
        order, x = self._shuffled(seed)
        return self._derived(
            {"step": "subset", "size": size, "seed": seed},
            train=Split(x[:size], pool.train.y[order[:size]]),
            **pool._origins({"train": order[:size]}),
        )

    def with_label_noise(self, share: float, *, seed: int = 0) -> "Dataset":
        """Draw a share of the training labels again. Validation and test labels stay as they are.

        A new label is any class with equal chance, so it may be the old one. In regression it is
        the target of a random training example.

        Args:
            share: From 0 to 1. With one seed, a larger share adds to a smaller one's changes.
            seed: Chooses the examples and their new labels.

        Returns:
            A data set with the validation rows set aside, as in `subset`.

        Example:
            >>> clean, noisy = data.with_label_noise(0), data.with_label_noise(0.5)
            >>> round(float(np.mean(clean.train.y != noisy.train.y)), 2)
            0.45
        """
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= share <= 1:
            raise DataError(f"The share of labels to draw again is from 0 to 1, not {share!r}.")
        seed = whole_number("seed", seed, least=0)
        if self.task in ("tokens", "soft"):
            raise DataError("Label noise needs one class or real targets for each example.")
        x, y = self._with_validation.train
        choices = y if self.classes is None else np.arange(len(self.classes))
        return self._derived(
            {"step": "label_noise", "share": float(share), "seed": seed},
            train=Split(x, noisy_labels(y, choices, float(share), seed)),
        )

    def derive(self, derivation: Sequence[Mapping[str, Any]]) -> "Dataset":
        """Make a subset or noisy set again, from its source or from any other set made of that.

        Args:
            derivation: The `derivation` of the set to make.

        Returns:
            The data set, with the same fingerprint as before.

        Example:
            >>> noisy = data.subset(100).with_label_noise(0.2)
            >>> data.derive(noisy.derivation).fingerprint == noisy.fingerprint
            True
        """
        done = len(self.derivation)
        if list(derivation[:done]) != self.derivation:
            if self.parent is None:
                raise DataError("This set was derived in another way. Pass the whole data set.")
            return self.parent.derive(derivation)
        data = self
        for step in derivation[done:]:
            if step["step"] == "subset":
                data = data.subset(step["size"], seed=step["seed"])
            elif step["step"] == "label_noise":
                data = data.with_label_noise(step["share"], seed=step["seed"])
            elif step["step"] == "fold":
                data = data.folds(step["k"], seed=step["seed"])[step["fold"]]
            else:
                raise DataError(f"Unknown way to derive a data set: {step['step']!r}.")
        return data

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
        return hold_out(self.copy_groups["train"], _strata(self.train.y, self.classes), share)

    def fit_encoding(self, positions: np.ndarray) -> TableEncoding | None:
        """`encoding`, with the fills and categories of just these training examples."""
        if self.encoding is None or self.gaps is None:
            return self.encoding
        return self.encoding.refit(self.train.x[positions], self.gaps["train"][positions])

    def encoded_splits(self, encoding: TableEncoding | None) -> dict[str, Split]:
        """`splits`, with the fills and categories of an encoding from `fit_encoding`."""
        if encoding in (None, self.encoding) or not self.gaps or encoding.features != self.features:
            return self.splits
        return {
            name: Split(encoding.refill(x, self.gaps[name]), y)
            for name, (x, y) in self.splits.items()
        }

    @cached_property
    def copy_groups(self) -> dict[str, np.ndarray]:
        """For each split, a number for each example that it shares with its copies."""
        splits = {name: (x, _strata(y, self.classes)) for name, (x, y) in self.splits.items()}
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

    def without(self, split: str, is_left_out: np.ndarray) -> "Dataset":
        """The data set less some examples of its validation or test split."""
        (x, y), at = self.splits[split], np.flatnonzero(~is_left_out)
        changes: dict[str, Any] = {split: Split(x[at], y[at]) if len(at) else None}
        return dataclasses.replace(self, **changes, **self._origins({split: at}, split))

    def _take(self, positions: Mapping[str, np.ndarray]) -> "Dataset":
        """The data set with these splits made anew, from positions in the training split."""
        x, y = self.train
        splits: dict[str, Any] = {name: Split(x[at], y[at]) for name, at in positions.items()}
        return dataclasses.replace(self, **splits, **self._origins(positions))

    def _pooled(self) -> "Dataset":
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
            name: {**old} | {split: _pick(old[source], at) for split, at in positions.items()}
            for name in _ORIGINS
            if (old := getattr(self, name)) is not None
        }

    @cached_property
    def _with_validation(self) -> "Dataset":
        """The data set with its default validation rows as a split."""
        kept, held = self.holdout()
        return self._take({"train": kept, "validation": held}) if len(held) else self

    @cached_property
    def _shuffles(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        return {}

    def _shuffled(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The order that subsets take examples in, and the inputs in that order, to be shared."""
        last = self.derivation[-1] if self.derivation else {}
        x, y = self._with_validation.train
        if self.parent is not None and last.get("step") == "label_noise":
            return self.parent._shuffled(seed)  # The clean labels stratify.
        if (last.get("step"), last.get("seed")) == ("subset", seed):
            return np.arange(len(y)), x
        if seed not in self._shuffles:
            order = stratified_order(_strata(y, self.classes), seed)
            self._shuffles[seed] = order, x[order]
        return self._shuffles[seed]

    def _derived(self, step: dict[str, Any], **changes: Any) -> "Dataset":
        steps = [*self.derivation, step]
        return dataclasses.replace(self._with_validation, derivation=steps, parent=self, **changes)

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

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(split.x):,} {name}" for name, split in self.splits.items())
        target = "regression" if self.classes is None else f"{len(self.classes)} classes"
        target += {"tokens": " at each position", "soft": ", as probabilities"}.get(self.task, "")
        inputs = f"{'×'.join(map(str, self.input_shape))} {self.train.x.dtype}"
        return f"<Dataset {self.source!r}: {sizes}; inputs {inputs}; {target}>"

    def _repr_html_(self) -> str:
        shares = []
        if self.task == "classification":
            counts = zip(self.classes or (), np.bincount(self.train.y), strict=False)
            shares = [f"{name} ({count / len(self.train.y):.0%})" for name, count in counts]
        facts = {
            "examples": ", ".join(f"{len(y):,} {name}" for name, (_, y) in self.splits.items()),
            "inputs": f"{'×'.join(map(str, self.input_shape))} {self.train.x.dtype}",
            "features": listed(self.features),
            "task": self.task,
            "label": self.label or listed(self.targets),
            "classes": listed(shares or self.classes),
            "groups": self.groups and f"{sum(len(set(g)) for g in self.groups.values()):,}",
            "notes": " ".join(self.notes),
        }
        return facts_table(f"Dataset {Path(self.source).name}", facts)


def assemble(raw: RawData, split_copies: bool = False) -> Dataset:
    """Build a `Dataset`, with no copies across its splits and with a test split."""
    given, classes = raw.converted()
    named = None if raw.groups is None else _group_names(raw.groups, given)
    strata = {name: (x, _strata(y, classes)) for name, (x, y) in given.items()}
    positions, notes = choose_splits(strata, split_copies, named)
    splits, files, groups = {}, {}, {}
    for name, at in positions.items():
        source = name if name in given else "train"
        x, y = given[source]
        splits[name] = Split(x, y) if len(at) == len(y) else Split(x[at], y[at])
        if raw.files is not None:
            files[name] = _pick(raw.files[source], at)
        if named is not None:
            groups[name] = named[source][at]
    return Dataset(
        splits["train"],
        splits["test"],
        splits.get("validation"),
        classes,
        features=None if raw.features is None else tuple(map(str, raw.features)),
        files=files or None,
        groups=groups or None,
        notes=tuple(notes),
        white_level=raw.white_level,
        split_copies=split_copies,
    )


def _strata(y: np.ndarray, classes: Sequence[str] | None) -> np.ndarray:
    """The labels to split by. A soft label counts as its likeliest class."""
    return y.argmax(1) if classes is not None and y.dtype.kind == "f" else y


def _group_names(groups: Any, given: Mapping[str, Split]) -> dict[str, np.ndarray]:
    """The user's names for the training examples. Each other example is a group of its own."""
    names, count = np.asarray(groups).astype(str), len(given["train"].y)
    if names.shape != (count,) or np.isin(names, ("nan", "None", "<NA>")).any():
        raise DataError(f"groups needs a name for each of the {count:,} examples, with no gaps.")
    others = {
        n: np.char.add(f"{n} example ", np.arange(len(y)).astype(str))
        for n, (_, y) in given.items()
    }
    return others | {"train": names}


def _joined(parts: Sequence[Any]) -> Any:
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else sum(parts, ())


def _pick(values: Any, positions: np.ndarray) -> Any:
    if isinstance(values, np.ndarray):
        return values[positions]
    return tuple(values[i] for i in positions.tolist())


def announce(data: Dataset) -> None:
    """Give the data's notes as warnings to the caller of the public function that read it."""
    for note in data.notes:
        warnings.warn(note, DataWarning, stacklevel=3)


def name_labels(data: Dataset, names: Sequence[str]) -> Dataset:
    """The data with the names of its label's columns."""
    targets = tuple(names) if names and data.classes is None else None
    return dataclasses.replace(data, label=names[0] if len(names) == 1 else None, targets=targets)
