"""The examples that a network is scored on. It has never trained on those that test it."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nnprobe.data.copies import effective_size
from nnprobe.data.dataset import Dataset, Split
from nnprobe.data.encoding import TableEncoding
from nnprobe.data.rows import copied, selected
from nnprobe.errors import DataError, warn_of_data


class TestSet(NamedTuple):
    """The examples that test scores were measured on.

    Attributes:
        fingerprint: A hash of them, where it is known.
        examples: How many they are.
        is_training_rows: True for a truth table, which is scored on what it was trained on.
        effective: How many independent examples they are worth, since copies count once. None in
            runs saved before 0.3.0.

    Example:
        >>> seeds.stacks[0].test_set.examples
        1000
    """

    fingerprint: str | None
    examples: int
    is_training_rows: bool
    effective: int | None = None

    @classmethod
    def of(cls, data: Dataset) -> "TestSet":
        """That of a data set."""
        digest = hashlib.sha256()
        for array in data.test:
            digest.update(np.ascontiguousarray(array).data)
        effective = effective_size(data.copy_groups["test"])
        return cls(digest.hexdigest(), len(data.test.y), data.is_truth_table, effective)


class Splits(NamedTuple):
    """A data set's splits by name, and the positions in its training split behind two of them."""

    by_name: dict[str, Split]
    train_indices: np.ndarray
    validation_indices: np.ndarray
    test_set: TestSet


def splits_of(
    data: Dataset, share: float | None, encoding: TableEncoding | None, learned: np.ndarray | None
) -> Splits:
    """The splits once ``share`` is held out for validation.

    A table's missing values are filled in as ``encoding`` says. Examples whose hash is among
    ``learned`` are not held out, and leave the data's own validation and test splits. The training
    inputs may be `Rows`.
    """
    kept, held = data.holdout(share)
    if learned is not None and len(held):
        hashes = data.hashes["train"]
        is_known = _is_leaked(hashes[held], learned, hashes[kept])
        kept, held = np.union1d(kept, held[is_known]), held[~is_known]
    unseen = without_learned(data, learned)
    if left_out := len(data.test.y) - len(unseen.test.y):
        warn_of_data(
            f"These networks were trained on {left_out:,} of the {len(data.test.y):,} test "
            f"examples, so they are tested on the other {len(unseen.test.y):,}."
        )
    given = unseen.encoded_splits(encoding)
    splits = {"train": given["train"]}
    if len(held):
        x, y = given["train"]
        splits = {
            "train": Split(selected(x, kept), y[kept]),
            "validation": Split(copied(x, held), y[held]),
        }
    elif share is None and "validation" in given:
        splits["validation"] = given["validation"]
    return Splits(splits | {"test": given["test"]}, kept, held, TestSet.of(unseen))


def without_learned(data: Dataset, learned: np.ndarray | None) -> Dataset:
    """The data, less its validation and test examples whose hashes are among ``learned``."""
    if learned is None:
        return data
    training = data.hashes["train"]
    for name in data.splits.keys() - {"train"}:
        is_known = _is_leaked(data.hashes[name], learned, training)
        if is_known.all() and name == "test":
            raise DataError(
                "These networks were trained on every example in this data's test split, so a "
                "score on it would mean nothing. Use the data set that they were trained on, or "
                "one with new examples."
            )
        data = data.without(name, is_known) if is_known.any() else data
    return data


def has_learned_tests(data: Dataset, learned: np.ndarray | None) -> bool:
    """Whether any example of the data's test split is among ``learned``."""
    hashes = data.hashes
    return learned is not None and bool(_is_leaked(hashes["test"], learned, hashes["train"]).any())


def learned_after(data: Dataset, positions: np.ndarray, before: np.ndarray | None) -> np.ndarray:
    """`Network.learned` after training on these positions of the training split."""
    found = union([data.hashes["train"][positions], before])
    assert found is not None
    return found


def union(hashes: Sequence[np.ndarray | None]) -> np.ndarray | None:
    """All that any of some networks has `learned`, or None if nothing is known."""
    known = {id(each): each for each in hashes if each is not None}
    return np.unique(np.concatenate(list(known.values()))) if known else None


def _is_leaked(hashes: np.ndarray, learned: np.ndarray, training: np.ndarray) -> np.ndarray:
    """It is no leak where the data itself repeats ``training`` inputs, as a truth table does."""
    return np.isin(hashes, learned) & ~np.isin(hashes, training)


def held_out(data: Dataset, share: float | None) -> dict[str, float | None]:
    """`Network.held_out` after training on ``data``. None stands for the default rows.

    A subset or a noisy copy never holds the default validation rows of the set that it came from.
    """
    return {_source(data).fingerprint: None, data.fingerprint: share}


def validates_on_learned(
    earlier: Mapping[str, float | None], data: Dataset, share: float | None
) -> bool:
    """Whether a network with this `held_out` has trained on rows that ``share`` holds out."""
    source = _source(data)
    if share == 0 or source.fingerprint not in earlier:
        return False
    now, then = (source.holdout(each)[1] for each in (share, earlier[source.fingerprint]))
    return not np.isin(now, then).all()


def _source(data: Dataset) -> Dataset:
    try:
        folds = [at + 1 for at, step in enumerate(data.derivation) if step["step"] == "fold"]
        return data.derive(data.derivation[: max(folds, default=0)])
    except DataError:
        return data
