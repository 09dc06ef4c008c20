"""Some examples of a data set, to see what the network is given."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from nnprobe.checks import choose, whole_number
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.tasks.choosing import data_task


@dataclass(frozen=True, eq=False, repr=False)
class Samples(ShownAsFigure):
    """What `samples` returns.

    Attributes:
        positions: A row for each class of positions in ``x``, -1 where it has fewer than ``k``.
            In regression there is one row, whose targets run evenly from lowest to highest.
        x: The split's inputs.
        y: Its labels or targets.
        split: Its name.
        classes: The classes' names. None in regression.
        features: A name for each input, where they are known.
        targets: The targets' names, where they are known.

    Example:
        >>> result = nnp.samples(data, k=3)
        >>> result.y[result.positions[7]].tolist()
        [7, 7, 7]
    """

    figure = "samples"

    positions: Int[np.ndarray, "class k"]
    x: np.ndarray
    y: np.ndarray
    split: str
    classes: tuple[str, ...] | None
    features: tuple[str, ...] | None
    targets: tuple[str, ...] | None = None


def samples(data: Dataset, *, split: str = "train", k: int = 16) -> Samples:
    """The first examples of each class, to see what the network is given.

    Args:
        data: The data set.
        split: ``"train"``, ``"test"``, or ``"validation"`` if it has one.
        k: How many examples of each class.

    Returns:
        Their positions in the split.

    Example:
        >>> nnp.samples(data, k=3).positions.shape
        (10, 3)
    """
    if not isinstance(data, Dataset):
        raise NnprobeError(f"samples takes a Dataset, not a {type(data).__name__}.")
    x, y = choose("split", split, data.splits)
    k = whole_number("k", k)
    positions = data_task(data).representatives(y, k)
    return Samples(positions, x, y, split, data.classes, data.features, data.targets)
