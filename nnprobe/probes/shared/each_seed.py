"""Probes that measure each member on its own, and whose results have a first axis for the seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Int
from tqdm import tqdm

from nnprobe.errors import NotApplicable
from nnprobe.probes.shared.display import ShownAsFigure, ShownAsTable
from nnprobe.probes.shared.members import StackedNetworks, as_members
from nnprobe.results.intervals import Interval, interval
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trees import take_rows

_SECONDS_BEFORE_A_BAR = 3


@dataclass(frozen=True, eq=False, repr=False)
class SeedResult(ShownAsFigure):
    """A result for one network, or for a sweep, whose arrays then begin with the seed.

    Attributes:
        seeds: A sweep's seeds, less the diverged ones. None for one network.
        seed_pairs: Their initialisation and data order seeds.
        diverged: How many members were left out.
    """

    seeds: Int[np.ndarray, " seed"] | None
    seed_pairs: Int[np.ndarray, "2 seed"]
    diverged: int
    __str__ = ShownAsTable.__str__

    def by_seed(self, values: np.ndarray) -> np.ndarray:
        """One of its arrays with an axis for the seed, also for one network."""
        return values[None] if self.seeds is None else values

    def interval(
        self, values: np.ndarray, bounds: tuple[float, float] = (-np.inf, np.inf)
    ) -> Interval:
        """The mean over seeds of one of its arrays, with the 95% interval."""
        return interval(self.by_seed(values), bounds=bounds, seeds=self.seed_pairs)

    def columns(self, name: str, values: np.ndarray, *bounds: float) -> dict[str, np.ndarray]:
        """For a table: the flat values, or their mean over seeds with its spread and interval."""
        mean, *rest = map(np.ravel, self.interval(values, bounds or (-np.inf, np.inf)))  # type: ignore[arg-type]
        others = {} if self.seeds is None else dict(zip(Interval._fields[1:], rest, strict=True))
        return {name: mean, **others}


class EachSeed:
    """One network, or a configuration's ``ok`` members, to be measured one at a time."""

    def __init__(self, source: Network | Sweep, x: Any, probe: str, progress: bool) -> None:
        self.members: StackedNetworks = as_members(source, probe)
        self.prototype, self.is_sweep = (
            self.members.prototype.sized_for(x),
            isinstance(source, Sweep),
        )
        self.probe, self._progress = probe, progress
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(self.members.params)):
            raise NotApplicable(f"{probe} needs finite weights, but {source!r} has diverged.")

    def __len__(self) -> int:
        return len(self.members.seeds)

    def __getitem__(self, row: int) -> Network:
        params, state = take_rows((self.members.params, self.members.state), row)
        return self.prototype.replace(params=params, state=state)

    def __iter__(self) -> Iterator[Network]:
        return (self[row] for row in range(len(self)))

    def bar(self, total: int) -> tqdm:
        """A progress bar on standard error, which shows only if the work turns out to be long."""
        shape = "{l_bar}{bar}| {elapsed}<{remaining}"
        settings: dict[str, Any] = {"delay": _SECONDS_BEFORE_A_BAR, "disable": not self._progress}
        return tqdm(
            total=total, desc=self.probe, leave=False, mininterval=1, bar_format=shape, **settings
        )

    def fields(self, **arrays: Any) -> dict[str, Any]:
        """The arguments of a `SeedResult`. For one network, the arrays lose their first axis."""
        return {
            "seeds": self.members.seeds if self.is_sweep else None,
            "seed_pairs": self.members.seed_pairs,
            "diverged": self.members.diverged,
            **{name: np.asarray(a if self.is_sweep else a[0]) for name, a in arrays.items()},
        }
