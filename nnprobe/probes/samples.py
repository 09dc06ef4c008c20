"""Some examples of a data set, to see what the network is given."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from nnprobe.checks import choose, whole_number
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.probes.display import ShownAsFigure


@dataclass(frozen=True, eq=False, repr=False)
class Samples(ShownAsFigure):
    """``positions`` in the split ``(x, y)``, -1 where a class has fewer than ``k`` examples.

    In regression there is one row, whose targets run evenly from the lowest to the highest.
    """

    figure = "samples"

    positions: Int[np.ndarray, "class k"]
    x: np.ndarray
    y: np.ndarray
    split: str
    classes: tuple[str, ...] | None
    features: tuple[str, ...] | None


def samples(data: Dataset, *, split: str = "train", k: int = 16) -> Samples:
    """The first ``k`` examples of each class."""
    if not isinstance(data, Dataset):
        raise NnprobeError(f"samples takes a Dataset, not a {type(data).__name__}.")
    x, y = choose("split", split, data.splits)
    k = whole_number("k", k)
    if data.classes is None:
        ranks = np.linspace(0, len(y) - 1, min(k, len(y))).round().astype(int)
        positions = np.argsort(y.reshape(len(y), -1)[:, 0], kind="stable")[None, ranks]
    else:
        positions = np.full((len(data.classes), k), -1)
        for label, row in enumerate(positions):
            found = np.flatnonzero(y == label)[:k]
            row[: len(found)] = found
    return Samples(positions, x, y, split, data.classes, data.features)
