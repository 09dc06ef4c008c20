"""The scores of networks' weights on whole splits."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nnprobe.data.copies import effective_size
from nnprobe.data.dataset import Dataset, Split
from nnprobe.data.encoding import TableEncoding
from nnprobe.data.scaling import Scaling
from nnprobe.models.measures import Examples, Measures
from nnprobe.models.task import Head
from nnprobe.results.forward import padded
from nnprobe.trees import Weights, aligned

_EXAMPLES_AT_ONCE = 1024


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


def splits_of(
    data: Dataset, share: float | None, encoding: TableEncoding | None
) -> tuple[dict[str, Split], np.ndarray]:
    """The splits once ``share`` is held out for validation, and the positions of those rows.

    A table's missing values are filled in as ``encoding`` says.
    """
    (kept, held), given = data.holdout(share), data.encoded_splits(encoding)
    splits = {"train": given["train"]}
    if len(held):
        x, y = given["train"]
        splits = {
            "train": Split(
                np.take(x, kept, 0, aligned((len(kept), *x.shape[1:]), x.dtype), "clip"), y[kept]
            ),
            "validation": Split(x[held], y[held]),
        }
    elif share is None and data.validation is not None:
        splits["validation"] = given["validation"]
    return splits | {"test": given["test"]}, held


def as_examples(
    splits: Mapping[str, Split], head: Head, scaling: Scaling
) -> tuple[dict[str, Examples], Scaling]:
    """The splits as a device takes them, and the scaling that is left for it to do."""
    examples, left = {}, scaling
    for name, (x, y) in splits.items():
        x, left = scaling.for_device(x)
        examples[name] = Examples(x.reshape(len(x), -1), *head.labels(y))
    return examples, left


def block_size(measures: Measures, splits: Mapping[str, Examples]) -> int:
    """The examples in each call of `score_block`."""
    return measures.block_size(max(len(split.y) for split in splits.values()), _EXAMPLES_AT_ONCE)


def score_block(
    measures: Measures, weights: Weights, block: Examples, count: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """One network's totals over a block's first ``count`` examples, and its other metrics."""
    counted = jnp.arange(len(block.y)) < count
    return measures.totals(*weights, block, counted, detailed=True), measures.of_params(weights[0])


def scores(
    measures: Measures, score: Callable, size: int, weights: Any, splits: Mapping[str, Examples]
) -> dict[str, np.ndarray]:
    """Every metric of stacked weights.

    ``score`` is `score_block`, compiled for all of them and for blocks of this ``size``.
    """
    found: dict[str, np.ndarray] = {}
    for name, (x, y, split) in splits.items():
        results = []
        for start in range(0, len(y), size):
            part = slice(start, min(start + size, len(y)))
            block = Examples(padded(x, part, size), padded(y, part, size), split)
            results.append(score(weights, block, np.int32(part.stop - start)))
        totals = sum(np.asarray(block, np.float64) for block, _ in results)
        found |= measures.means(name, totals / len(y), detailed=True)  # type: ignore[arg-type]
    of_params = np.asarray(results[0][1], np.float64).T
    return found | dict(zip(measures.params_names, of_params, strict=True))
