"""Subsets and noisy labels: data sets made from another, which share its memory."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from nnprobe.checks import whole_number
from nnprobe.errors import DataError

if TYPE_CHECKING:
    from nnprobe.data.dataset import Dataset, Split


class Pool:
    """A data set's training examples less its validation rows, and the arrays cut from them.

    Attributes:
        data: The data set.
        clean: For noisy labels, the pool that they were drawn in. It has the same inputs.
    """

    def __init__(self, data: "Dataset", clean: "Pool | None" = None) -> None:
        self.data, self.clean = data, clean
        self.kept, self.held = data.holdout()
        self._shuffled: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    @cached_property
    def x(self) -> np.ndarray:
        """The inputs, in the data set's order."""
        return self.data.train.x[self.kept] if len(self.held) else self.data.train.x

    @cached_property
    def validation(self) -> "Split | None":
        """The validation split of every set that is derived from this one."""
        train = self.data.train
        if not len(self.held):
            return self.data.validation
        return train._replace(x=train.x[self.held], y=train.y[self.held])

    def shuffled(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """An order of the pool whose every prefix is stratified, and the inputs in that order."""
        if self.clean is not None:
            return self.clean.shuffled(seed)
        steps = self.data.derivation
        if steps and steps[-1]["step"] == "subset" and steps[-1]["seed"] == seed:
            return np.arange(len(self.kept)), self.x
        if seed not in self._shuffled:
            order = _stratified_order(self.data.train.y[self.kept], seed)
            self._shuffled[seed] = order, self.data.train.x[self.kept[order]]
        return self._shuffled[seed]

    def subset(self, size: int, seed: int) -> "Dataset":
        """See `Dataset.subset`."""
        size, seed = whole_number("size", size), whole_number("seed", seed, least=0)
        if size > len(self.kept):
            aside = f", after {len(self.held):,} are held out for validation" * bool(len(self.held))
            raise DataError(
                f"Cannot take a subset of {size:,}: there are {len(self.kept):,} training "
                f"examples{aside}."
            )
        order, x = self.shuffled(seed)
        chosen = self.kept[order[:size]]
        step = {"step": "subset", "size": size, "seed": seed}
        return self._derived(step, chosen, x[:size], self.data.train.y[chosen])

    def with_label_noise(self, share: float, seed: int) -> "Dataset":
        """See `Dataset.with_label_noise`."""
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= share <= 1:
            raise DataError(f"The share of labels to draw again is from 0 to 1, not {share!r}.")
        seed = whole_number("seed", seed, least=0)
        y, classes = self.data.train.y[self.kept], self.data.classes
        keys, draws = _random(b"label noise", seed, 2 * len(y)).reshape(2, -1)
        redrawn = np.argsort(keys, kind="stable")[: round(float(share) * len(y))]
        choices = y if classes is None else np.arange(len(classes))
        y[redrawn] = choices[draws[redrawn] % np.uint64(len(choices))]
        step = {"step": "label_noise", "share": float(share), "seed": seed}
        noisy = self._derived(step, self.kept, self.x, y)
        vars(noisy)["_pool"] = Pool(noisy, clean=self)
        return noisy

    def _derived(
        self, step: dict[str, Any], chosen: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> "Dataset":
        data = self.data
        derived = dataclasses.replace(
            data,
            train=data.train._replace(x=x, y=y),
            validation=self.validation,
            files=self._follow(data.files, chosen),
            rows=self._follow(data.rows, chosen),
            derivation=[*data.derivation, step],
        )
        vars(derived)["_parent"] = data
        return derived

    def _follow(self, origins: Mapping[str, tuple] | None, chosen: np.ndarray) -> dict | None:
        """The files or rows of the derived set's examples."""
        if origins is None:
            return None
        moved = {"train": chosen} | ({"validation": self.held} if len(self.held) else {})
        return {**origins} | {
            name: tuple(origins["train"][i] for i in at.tolist()) for name, at in moved.items()
        }


def _stratified_order(y: np.ndarray, seed: int) -> np.ndarray:
    """One example of each class, then the others with each class spread evenly among them."""
    keys = _random(b"subset", seed, len(y))
    if y.dtype.kind == "f":
        return np.argsort(keys, kind="stable")
    by_class, counts = np.lexsort((keys, y)), np.bincount(y)
    rank = np.empty(len(y))
    rank[by_class] = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.lexsort((keys, (rank + 0.5) / counts[y], rank > 0))


def _random(purpose: bytes, seed: int, count: int) -> np.ndarray:
    """Raw random bits, which NumPy keeps the same across its releases."""
    return np.random.PCG64([int.from_bytes(purpose), seed]).random_raw(count)
