"""The labels that a probe is given, checked against the network's classes."""

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError, NotApplicable


def class_names(classes: tuple[str, ...] | None, probe: str) -> tuple[str, ...]:
    """``classes``, or the reason why ``probe`` does not apply to regression."""
    if classes is None:
        raise NotApplicable(f"{probe} needs classes, but this is a regression on real values.")
    return classes


def class_indices(
    y: ArrayLike, classes: tuple[str, ...], count: int
) -> Int[np.ndarray, " example"]:
    """``y`` as positions in ``classes``, for ``count`` examples. It may hold the classes' names."""
    labels = np.asarray(y)
    if not count:
        raise NnprobeError("There are no examples: x is empty.")
    if labels.shape not in ((count,), (count, 1)):
        raise NnprobeError(
            f"Expected one label for each of the {count:,} examples, but y has shape "
            f"{labels.shape}. For one-hot rows, pass y.argmax(1)."
        )
    labels = labels.ravel()
    if labels.dtype.kind in "biuf":
        indices = np.where(np.isin(labels, np.arange(len(classes))), labels, np.int64(-1)).astype(
            int
        )
    else:
        known = {name: index for index, name in enumerate(classes)}
        indices = np.array([known.get(label, -1) for label in labels.tolist()])
    if (indices < 0).any():
        row = int(np.argmax(indices < 0))
        raise NnprobeError(
            f"y[{row}] is {labels.tolist()[row]!r}. Expected a class's name, or its position in "
            f"the classes: 0 to {len(classes) - 1}."
        )
    return indices


def real_targets(y: ArrayLike, count: int, targets: int) -> Float[np.ndarray, "example target"]:
    """``y`` as a column for each of a regression's ``targets``, for ``count`` examples."""
    y = np.asarray(y)
    fits = y.shape == (count, targets) or (y.shape == (count,) and targets == 1)
    if not fits or not y.size or y.dtype.kind not in "biuf" or not np.isfinite(y).all():
        raise NnprobeError(
            f"Expected {targets} finite target(s) for each of the {count:,} examples, but y "
            f"is {y.dtype} of shape {y.shape}."
        )
    return y.reshape(count, targets).astype(float)


def check_answers(logits: np.ndarray, probe: str) -> None:
    """Refuse logits that decide nothing, which ``argmax`` would count as the first class."""
    if not np.isfinite(logits).all():
        raise NotApplicable(
            f"{probe} needs finite answers, but the network gives NaN or infinity. Either it "
            "diverged in training, or x holds such values."
        )
