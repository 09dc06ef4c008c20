"""The `Dataset` that everything else takes: how to make one, and others from it."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.checks import whole_number
from nnprobe.data.arrays import Split
from nnprobe.data.assembling import from_user, split_fields
from nnprobe.data.derived import Alternatives, fold_numbers, noisy_labels, stratified_order
from nnprobe.data.labels import TaskName
from nnprobe.data.sequences import decode_tokens, encode_text
from nnprobe.data.split_data import SplitData, strata
from nnprobe.errors import DataError, warn_of_data
from nnprobe.notebooks import facts_table, listed


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(SplitData):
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
        derivation: The calls of `subset`, `with_label_noise` and `folds` since then, for `derive`.
        parent: The data set that the last of those calls was made on.
        groups: The name of each example's group, such as a patient, by split. A group is in one.
        split_copies: Whether equal examples are split and counted like any others.
        notes: What was left out or filled in while the data was read.
        white_level: For 16-bit image files that use fewer bits, the value that became 255.

    Example:
        >>> data
        <Dataset 'mnist-5k': 4,000 train, 1,000 test; inputs 28×28×1 uint8; 10 classes>
    """

    parent: "Dataset | None" = None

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
            classes: The classes in order, absent ones included. Labels are matched by value.
                Numbers that name no class are positions among names given as strings.
            features: The columns' names. By default those of a pandas table.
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
        others = {"test": test, "validation": validation}
        raw = from_user(x, y, others, classes, features, task, groups)
        data = Dataset(**split_fields(raw, split_copies))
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
        numbers = fold_numbers(copies, strata(pooled.train.y, self.classes), k, seed)

        def fold(number: int) -> Dataset:
            tested = numbers == number
            data = pooled._take({"train": np.flatnonzero(~tested), "test": np.flatnonzero(tested)})
            encoding = data.encoding and data.fit_encoding(data.holdout()[0])
            step = {"step": "fold", "k": k, "seed": seed, "fold": number}
            return dataclasses.replace(data.with_encoding(encoding), derivation=[step], parent=self)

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
            order = stratified_order(strata(y, self.classes), seed)
            self._shuffles[seed] = order, x[order]
        return self._shuffles[seed]

    def _derived(self, step: dict[str, Any], **changes: Any) -> "Dataset":
        steps = [*self.derivation, step]
        return dataclasses.replace(self._with_validation, derivation=steps, parent=self, **changes)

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


def announce(data: Dataset) -> None:
    """Give the data's notes as warnings to the caller of the public function that read it."""
    for note in data.notes:
        warn_of_data(note)


def name_labels(data: Dataset, names: Sequence[str]) -> Dataset:
    """The data with the names of its label's columns."""
    targets = tuple(names) if names and data.classes is None else None
    return dataclasses.replace(data, label=names[0] if len(names) == 1 else None, targets=targets)
