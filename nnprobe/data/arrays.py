"""Turn examples as people give them into the arrays that a data set holds, and check those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnprobe.data.labels import TaskName, encode_labels
from nnprobe.data.scaling import needs_float64
from nnprobe.data.sequences import checked_tokens
from nnprobe.errors import DataError

# What sources call each split.
SPLIT_WORDS = {"train": ("train",), "validation": ("val", "valid", "validation"), "test": ("test",)}


class Split(NamedTuple):
    """Inputs and their labels.

    Attributes:
        x: ``(example, height, width, channel)`` for images, and ``(example, feature)`` otherwise.
        y: ``int32`` that indexes the classes, or floats for regression and soft labels. For
            tokens it is ``(example, position)``, with -1 where there is no label.

    Example:
        >>> x, y = data.test
        >>> x.shape, y.shape
        ((1000, 28, 28, 1), (1000,))
    """

    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class RawData:
    """What a reader found: ``(x, y)`` for each of the source's splits, not yet checked."""

    pairs: Mapping[str, tuple[Any, Any]]
    classes: Sequence[Any] | None = None
    task: TaskName | None = None
    features: Sequence[str] | None = None
    files: Mapping[str, tuple[str, ...]] | None = None
    white_level: int | None = None
    groups: Any = None  # of the training examples
    may_overwrite: bool = False  # the inputs, which nothing else refers to

    def converted(self) -> tuple[dict[str, Split], tuple[str, ...] | None]:
        """The splits as a data set holds them, and the names of the classes."""
        if self.task == "tokens":
            pairs, classes = checked_tokens(self.pairs, self.classes)
            return {name: Split(*pair) for name, pair in pairs.items()}, classes
        inputs = {"train": _as_inputs("train", self.pairs["train"][0])}
        precise = inputs["train"].dtype == np.float64
        for name, (x, y) in self.pairs.items():
            if name != "train":
                inputs[name] = _as_inputs(name, x, precise)
            check_inputs(name, inputs[name], len(np.atleast_1d(y)))
        given = {name: y for name, (_, y) in self.pairs.items()}
        labels, names = encode_labels(given, self.classes, self.task)
        return {name: Split(inputs[name], labels[name]) for name in inputs}, names


def _as_inputs(name: str, values: Any, precise: bool | None = None) -> np.ndarray:
    """A split's inputs as bytes or floats. ``precise`` says whether those are float64."""
    try:
        x = np.atleast_1d(values)
        if x.dtype.kind not in "biufO":
            raise TypeError(f"found {x.dtype}")
        pixels = x.ndim > 2 and x.dtype.kind in "iu" and x.size and x.min() >= 0 and x.max() < 256
        precise = needs_float64(x) if precise is None else precise
        floats = np.float64 if precise else np.float32
        with np.errstate(over="ignore"):
            x = np.ascontiguousarray(x, np.uint8 if pixels else floats)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} inputs must be an array of real numbers: {error}.") from None
    if x.ndim == 4 and x.shape[1] in (1, 3) and min(x.shape[2:]) > 4:
        raise DataError(
            f"The {name} images have shape {x.shape}, with the channels first. Expected (example, "
            "height, width, channel): use x.transpose(0, 2, 3, 1)."
        )
    return x[..., None] if x.ndim in (1, 3) else x


def check_inputs(name: str, x: np.ndarray, labels: int) -> None:
    """Refuse inputs that are empty, misshapen, not finite, or not one for each label."""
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
