"""Many trained networks, with their tables."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.results import forward, tables
from nnprobe.results.axes import RESERVED, label, same
from nnprobe.results.network import Network
from nnprobe.results.stack import Stack
from nnprobe.trees import Tree


class Sweep:
    """What `train` returns: every configuration's members, their scores and their history.

    ``timings`` holds the seconds spent on ``"compile"``, ``"train"`` and ``"score"``, and
    ``environment`` the library versions and the device.
    """

    def __init__(
        self,
        stacks: Sequence[Stack],
        timings: Mapping[str, float],
        environment: Mapping[str, Any],
    ) -> None:
        self.stacks = tuple(stacks)
        self.timings = dict(timings)
        self.environment = dict(environment)

    @property
    def axes(self) -> list[str]:
        """The names of the axes, without ``seed``."""
        return list(dict.fromkeys(name for stack in self.stacks for name in stack.coordinates[0]))

    @property
    def configurations(self) -> list["Sweep"]:
        """One smaller sweep for each row of `summary`."""
        return [self._with([stack]) for stack in self.stacks]

    @functools.cached_property
    def members(self) -> pd.DataFrame:
        """A row per network: its axes, seed, status, size and scores."""
        return tables.members(self.stacks, self.axes)

    @functools.cached_property
    def history(self) -> pd.DataFrame:
        """A row per network and epoch. Training figures are means over the epoch's batches."""
        return tables.history(self.stacks, self.axes)

    def summary(self, metric: str | None = None) -> pd.DataFrame:
        """A row per configuration: a metric's mean and 95% interval over the ``ok`` members.

        The default is ``test_accuracy``, or ``test_loss`` in regression.
        """
        default = "test_loss" if self.stacks[0].classes is None else "test_accuracy"
        return tables.summary(self.stacks, self.axes, metric or default)

    def select(self, **axes: Any) -> "Sweep":
        """The members with these axis values, ``seed`` or ``status``. A list means any of them."""
        wanted = {
            name: [label(v) for v in (value if _is_many(value) else [value])]
            for name, value in axes.items()
        }
        for name in wanted.keys() - {*self.axes, "seed", "status"}:
            raise NnprobeError(
                f"This sweep has no axis {name!r}. It has: {', '.join([*self.axes, 'seed'])}."
            )
        seeds, statuses = wanted.pop("seed", None), wanted.pop("status", None)
        chosen = []
        for stack in self.stacks:
            places = tuple(place for place in stack.coordinates if _matches(place, wanted))
            keep = np.ones(len(stack.members.seeds), bool)
            if seeds is not None:
                keep &= np.isin(stack.members.seeds, seeds)
            if statuses is not None:
                keep &= np.isin(tables.status(stack), statuses)
            if places and keep.any():
                members = stack.members if keep.all() else stack.members.take(keep)
                chosen.append(stack.replace(coordinates=places, members=members))
        if not chosen:
            known = "; ".join(f"{n}: {self.members[n].unique()[:12].tolist()}" for n in axes)
            raise NnprobeError(f"No member has {axes}. The sweep has {known}.")
        return self._with(chosen)

    def network(self, **axes: Any) -> Network:
        """The one member with these axis values and ``seed``."""
        found = self.select(**axes)
        if len(found) > 1:
            names = [*self.axes, "seed"]
            open_axes = [name for name in names if found.members[name].nunique(dropna=False) > 1]
            raise NnprobeError(f"{len(found)} members match. Also give: {', '.join(open_axes)}.")
        return found.stacks[0].network(0)

    def best(self) -> Network:
        """The member with the highest validation accuracy, then the lowest validation loss."""
        candidates = self._ok()
        table = candidates.members
        if table.validation_loss.isna().any():
            raise NnprobeError(
                "best() chooses by validation data, and this sweep held none out. Train with "
                "validation=0.1, or pick a member with network(...)."
            )
        ranked = table.sort_values(["validation_accuracy", "validation_loss"], ascending=[0, 1])
        row = int(ranked.index[0])
        for stack in candidates.stacks:
            if row < len(stack.members.seeds):
                break
            row -= len(stack.members.seeds)
        return stack.network(row)

    def best_configuration(self) -> "Sweep":
        """The ``ok`` members of the configuration with the best mean on the validation data.

        Where none was held out, the training data decides. The test split never does.
        """
        candidates = self._ok()
        split = "validation" if candidates.members.validation_loss.notna().all() else "train"
        loss, accuracy = (candidates.summary(f"{split}_{m}")["mean"] for m in ("loss", "accuracy"))
        return candidates.configurations[np.lexsort((loss, -accuracy.fillna(0)))[0]]

    def single(self, purpose: str) -> Stack:
        """The only configuration, or an error that says what ``purpose`` needs."""
        if len(self.stacks) > 1:
            example = ", ".join(f"{n}={v!r}" for n, v in self.stacks[0].axes.items())
            raise NotApplicable(
                f"{purpose} needs a sweep of one configuration, but this one has "
                f"{len(self.stacks)}. Choose one first: sweep.select({example})."
            )
        return self.stacks[0]

    @property
    def params(self) -> Tree:
        """The parameters stacked over seeds, for a sweep of one configuration."""
        return self.single("params").members.params

    def logits(self, x: ArrayLike) -> Float[np.ndarray, "seed example output"]:
        """Every member's logits, for a sweep of one configuration."""
        stack = self.single("logits")
        params, state = stack.members.params, stack.members.state
        return forward.logits(stack.model, params, state, stack.scaling, stack.network(0).inputs(x))

    @property
    def validation_indices(self) -> np.ndarray:
        """The positions in ``data.train`` that were held out for validation."""
        first = self.stacks[0].validation_indices
        if not all(np.array_equal(first, stack.validation_indices) for stack in self.stacks):
            raise NnprobeError("The joined sweeps held out different rows. Select one first.")
        return first

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the sweep into a new or empty folder, which `load` opens."""
        from nnprobe.results.store import save

        save(self, path)

    def __len__(self) -> int:
        return sum(len(stack.members.seeds) for stack in self.stacks)

    def __iter__(self) -> Iterator[Network]:
        for stack in self.stacks:
            yield from map(stack.network, range(len(stack.members.seeds)))

    def __repr__(self) -> str:
        return f"{self._title()}\n{self.summary().to_string(index=False)}"

    def _repr_html_(self) -> str:
        return f"<p>{self._title()}</p>{self.summary().to_html(index=False, max_rows=60)}"

    def _title(self) -> str:
        return f"Sweep of {len(self):,} networks: {self.summary().attrs['metric']} over seeds"

    def _ok(self) -> "Sweep":
        if all(stack.members.diverged.all() for stack in self.stacks):
            raise NnprobeError("Every member diverged, so none is best. Lower the learning rate.")
        return self.select(status="ok")

    def _with(self, stacks: Sequence[Stack]) -> "Sweep":
        return Sweep(stacks, self.timings, self.environment)


def concat(sweeps: Mapping[Any, Sweep], axis: str) -> Sweep:
    """Join sweeps along a new axis, whose values are the keys."""
    if not isinstance(sweeps, Mapping) or not sweeps:
        raise NnprobeError("concat takes a dict from the new axis's values to sweeps.")
    if axis in RESERVED or any(axis in sweep.axes for sweep in sweeps.values()):
        raise NnprobeError(f"The name {axis!r} is taken. Choose another for the new axis.")
    stacks = [
        stack.replace(
            coordinates=tuple({axis: label(name), **place} for place in stack.coordinates)
        )
        for name, sweep in sweeps.items()
        for stack in sweep.stacks
    ]
    first = next(iter(sweeps.values()))
    timings = {key: sum(sweep.timings[key] for sweep in sweeps.values()) for key in first.timings}
    return Sweep(stacks, timings, first.environment)


def _is_many(value: Any) -> bool:
    return isinstance(value, list | range | set) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def _matches(place: Mapping[str, Any], wanted: Mapping[str, list[Any]]) -> bool:
    return all(
        name in place and any(same(place[name], value) for value in values)
        for name, values in wanted.items()
    )
