"""A data set as training sees it: with its validation rows held out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset, Split
from nnprobe.data.encoding import TableEncoding
from nnprobe.data.inputs import input_style
from nnprobe.errors import NnprobeError
from nnprobe.results.holdout import TestSet, learned_after, splits_of
from nnprobe.results.settings import DataDescription

_DEFAULT_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class TrainingData:
    """``share`` is what was held out of the training split, or None for the data's own split.

    A table's ``encoding``, and so its ``splits``, are learned from the rows that are trained on.
    """

    dataset: Dataset
    share: float | None
    splits: dict[str, Split]
    validation_indices: np.ndarray
    test_set: TestSet
    encoding: TableEncoding | None
    learned: np.ndarray

    @classmethod
    def of(
        cls, dataset: Dataset, validation: float | None, learned: np.ndarray | None
    ) -> "TrainingData":
        """Hold the validation rows out. ``learned`` is that of the network to start from."""
        if validation is None and dataset.validation is None:
            validation = (
                0.0 if dataset.is_truth_table or dataset.has_fixed_validation else _DEFAULT_SHARE
            )
        if validation is not None:
            if not isinstance(validation, int | float | np.floating) or not 0 <= validation < 1:
                raise NnprobeError(f"validation is a share from 0 to below 1, not {validation!r}.")
            validation = float(validation)
        if validation and dataset.has_fixed_validation:
            raise NnprobeError(
                "A subset or a noisy copy brings its validation rows with it, and holding out more "
                "would shrink it. Leave validation= out."
            )
        encoding = dataset.encoding and dataset.fit_encoding(dataset.holdout(validation)[0])
        splits, kept, held, test_set = splits_of(dataset, validation, encoding, learned)
        learned = learned_after(dataset, kept, learned)
        return cls(dataset, validation, splits, held, test_set, encoding, learned)

    @property
    def examples(self) -> int:
        """The number of training rows."""
        return len(self.splits["train"].y)

    def describe(self) -> DataDescription:
        """Where it came from, and what it is recognised by."""
        dataset = self.dataset
        return DataDescription(
            dataset.source,
            dataset.options,
            dataset.derivation,
            dataset.fingerprint,
            {name: len(split.y) for name, split in self.splits.items()},
            input_style(dataset),
        )


def as_dataset(value: Any) -> Dataset:
    """The value, if it is a data set."""
    if not isinstance(value, Dataset):
        raise NnprobeError(
            f"train takes a Dataset, not {type(value).__name__}. Get one from "
            "load_dataset(name_or_path) or Dataset.from_arrays(x, y)."
        )
    return value
