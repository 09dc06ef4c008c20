"""Which rows a network never trained on, so that it is never validated on the others."""

from collections.abc import Mapping

import numpy as np

from nnprobe.data.dataset import Dataset
from nnprobe.errors import DataError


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
        return data.derive([])
    except DataError:
        return data
