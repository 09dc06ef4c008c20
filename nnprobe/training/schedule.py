"""Which examples each step takes, and when a row of the history ends."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Schedule:
    """Steps count from the start of this call to `train`, and epochs from the network's start.

    Attributes:
        examples: The training rows. An epoch takes each once, so its last batch may be short.
        batch_size: At most ``examples``.
        every: The steps between two rows of the history.
        first_step: The steps that were taken before this call.
    """

    examples: int
    batch_size: int
    every: int
    first_step: int = 0

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.examples // self.batch_size)

    @property
    def full_batches(self) -> int:
        """The batches in an epoch that are not short."""
        return self.examples // self.batch_size

    @property
    def short_batch(self) -> int:
        """The examples in each epoch's last batch if that is short, and otherwise 0."""
        return self.examples % self.batch_size

    @property
    def is_full_batch(self) -> bool:
        """Whether every step takes all the examples, in their own order."""
        return self.batch_size == self.examples

    def position(self, step: Any) -> tuple[Any, Any]:
        """The epoch of a step, and the number of its batch in that epoch."""
        return divmod(step + self.first_step, self.steps_per_epoch)

    def row_end(self, step: Any) -> Any:
        """The first step after this one at which a row ends."""
        return (step // self.every + 1) * self.every

    def examples_between(self, steps: np.ndarray) -> np.ndarray:
        """How many examples are taken from each of some steps to the next."""
        epoch, batch = self.position(steps.astype(np.int64))
        return np.diff(epoch * self.examples + batch * self.batch_size)
