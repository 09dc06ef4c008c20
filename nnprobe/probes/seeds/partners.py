"""What a unit's partners in other seeds look like on average."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float


class PartnerMeans(NamedTuple):
    """Means and standard deviations over each unit's partners, in the unit's own scale and sign.

    Attributes:
        templates: The mean raw template, or None for a layer that does not lie over the input.
            NaN for a unit without a partner.
        spread: The templates' standard deviation. NaN with fewer than two partners.
        bars: The mean effect on each output.
        bars_spread: Its standard deviation.

    Example:
        >>> nnp.consensus(seeds, data.test.x).matched.bars.shape
        (10, 16)
    """

    templates: Float[np.ndarray, "unit *input"] | None
    spread: Float[np.ndarray, "unit *input"] | None
    bars: Float[np.ndarray, "class unit"]
    bars_spread: Float[np.ndarray, "class unit"]


class PartnerTotals:
    """Builds `PartnerMeans` from one seed's partners at a time."""

    def __init__(self) -> None:
        self._templates: _Moments | None = None
        self._bars: _Moments | None = None

    def add(
        self,
        templates: Float[np.ndarray, "unit *input"] | None,
        bars: Float[np.ndarray, "unit output"],
        counted: Bool[np.ndarray, " unit"],
    ) -> None:
        """Add the partners of the ``counted`` units."""
        self._bars = self._bars or _Moments(bars.shape)
        self._bars.add(bars, counted)
        if templates is not None:
            self._templates = self._templates or _Moments(templates.shape)
            self._templates.add(templates, counted)

    def means(self) -> PartnerMeans:
        """The result so far."""
        assert self._bars is not None
        templates, spread = self._templates.result() if self._templates else (None, None)
        bars, bars_spread = self._bars.result()
        return PartnerMeans(templates, spread, bars.T, bars_spread.T)


class _Moments:
    """Each row's running mean and sample standard deviation, by Welford's method."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._count = np.zeros((shape[0], *[1] * (len(shape) - 1)))
        self._mean, self._squares = np.zeros(shape), np.zeros(shape)

    def add(self, values: np.ndarray, rows: np.ndarray) -> None:
        self._count[rows] += 1
        count, step = self._count[rows], values[rows] - self._mean[rows]
        self._mean[rows] += step / count
        self._squares[rows] += np.square(step) * (1 - 1 / count)

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        variance = self._squares / np.where(self._count > 1, self._count - 1, np.nan)
        return np.where(self._count > 0, self._mean, np.nan), np.sqrt(variance)
