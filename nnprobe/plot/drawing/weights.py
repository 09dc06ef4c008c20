"""Weights as figures show them: times their input's standard deviation, or else raw."""

import numpy as np

from nnprobe.probes.network.templates import times_spread


class WeightView:
    """Whether a figure draws weights raw or times their inputs' spread, with words for that."""

    def __init__(self, spread: np.ndarray | None, raw: bool, noun: str = "weight") -> None:
        self._spread, self._noun = None if raw else spread, noun

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The values to draw."""
        return times_spread(values, self._spread)

    @property
    def label(self) -> str:
        """For a colour bar."""
        return self._noun if self._spread is None else f"{self._noun} × input SD"

    @property
    def note(self) -> str:
        """For the caption."""
        if self._spread is None:
            return f"The {self._noun}s are raw."
        return f"Each {self._noun} is multiplied by its input's standard deviation in training."
