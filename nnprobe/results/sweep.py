"""Many networks, with their tables."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.results import derived, display, folds, forward, ranking, running, selecting, tables
from nnprobe.results.coordinates import label
from nnprobe.results.metrics import RESERVED, in_order
from nnprobe.results.network import Network
from nnprobe.results.stack import UNSCORED, Stack
from nnprobe.results.storage import saving
from nnprobe.trees import Tree


class Sweep:
    """Networks by configuration and seed, with their scores and their history.

    `train`, `load` and `Sweep.from_networks` make one. Its methods never change it.

    Attributes:
        stacks: Each configuration's arrays.
        timings: The seconds spent on ``"compile"``, ``"train"`` and ``"score"``.
        environment: The library versions, the device and the backend that trained it.

    Example:
        >>> len(sweep), sweep.axes
        (8, ['width'])
    """

    def __init__(
        self,
        stacks: Sequence[Stack],
        timings: Mapping[str, float] | None = None,
        environment: Mapping[str, Any] | None = None,
    ) -> None:
        self.stacks = tuple(stacks)
        self.timings = dict(timings or dict.fromkeys(("compile", "train", "score"), 0.0))
        self.environment = dict(environment or {})

    @classmethod
    def from_networks(cls, networks: Iterable[Network]) -> "Sweep":
        """Networks that were trained anywhere, as the seeds 0, 1, … of one configuration.

        Args:
            networks: They must agree in all but their weights.

        Returns:
            A sweep that has no scores until `score` is called.

        Example:
            >>> len(nnp.Sweep.from_networks([net, seeds.network(seed=1)]))
            2
        """
        return cls(
            [derived.from_networks([networks] if isinstance(networks, Network) else list(networks))]
        )

    @property
    def axes(self) -> list[str]:
        """The names of the axes, without the seeds."""
        return list(dict.fromkeys(name for stack in self.stacks for name in stack.coordinates[0]))

    @property
    def configurations(self) -> list["Sweep"]:
        """One smaller sweep for each row of `summary`."""
        return [self._with([stack]) for stack in self.stacks]

    @property
    def is_scored(self) -> bool:
        """Whether its members have scores. `score` gives them some."""
        return all(stack.test_set is not None for stack in self.stacks)

    @property
    def metrics(self) -> list[str]:
        """The metrics that were measured. Beside each accuracy, there is also its ``_error``."""
        return in_order(name for stack in self.stacks for name in stack.metrics)

    @property
    def default_metric(self) -> str:
        """``test_accuracy``; in regression ``test_rmse``, or for several targets ``test_r2``."""
        wanted = self.stacks[0].task.default_metrics
        measured = [m for m in wanted if all(m in s.metrics for s in self.stacks if s.test_set)]
        return next(iter(measured), "test_loss")

    @functools.cached_property
    def members(self) -> pd.DataFrame:
        """A row per network: its axes, seed, status, size and scores."""
        return tables.members(self.stacks, self.axes)

    @functools.cached_property
    def history(self) -> pd.DataFrame:
        """A row per network and recorded step. Training figures are means since the last row."""
        return tables.history(self.stacks, self.axes)

    def summary(self, metric: str | None = None, *, over: str | None = None) -> pd.DataFrame:
        """Each configuration's mean over its ``ok`` members, with its 95% interval.

        Args:
            metric: Any of `metrics`, or an error rate. By default `default_metric`.
            over: ``"fold"`` pools the folds of a cross-validation. The interval is then over
                folds and seeds, and allows for the overlap of the folds' training rows.

        Returns:
            A row per configuration. The interval is over seeds, on one test set. For an accuracy
            or an error rate, ``guessing`` is the score of always answering the commonest class.

        Example:
            >>> list(sweep.summary("test_loss"))
            ['width', 'mean', 'std', 'ci_low', 'ci_high', 'count', 'diverged']
        """
        if over is not None:
            return folds.summary(self.stacks, self.axes, metric or self.default_metric, over)
        return tables.summary(self.stacks, self.axes, metric or self.default_metric)

    def select(self, **axes: Any) -> "Sweep":
        """Some of the members.

        Args:
            **axes: Values of axes, ``seed``, ``init_seed``, ``order_seed`` or ``status``. A list
                means any of them.

        Returns:
            A smaller sweep.

        Example:
            >>> len(sweep.select(width=8, seed=[0, 1]))
            2
        """
        for name in axes.keys() - {*self.axes, *selecting.OF_MEMBERS}:
            raise NnprobeError(
                f"This sweep has no axis {name!r}. It has: {', '.join([*self.axes, 'seed'])}."
            )
        chosen = selecting.selected(self.stacks, axes)
        if not chosen:
            columns = {name: self.members.get(name, self.members.seed) for name in axes}
            known = "; ".join(f"{n}: {c.unique()[:12].tolist()}" for n, c in columns.items())
            raise NnprobeError(f"No member has {axes}. The sweep has {known}.")
        return self._with(chosen)

    def network(self, **axes: Any) -> Network:
        """The one member that `select` finds with these arguments.

        Example:
            >>> sweep.network(width=8, seed=3).axes
            {'width': 8, 'seed': 3}
        """
        found = self.select(**axes)
        if len(found) > 1:
            seeds = ["init_seed", "order_seed"] if "init_seed" in found.members else ["seed"]
            names = [*self.axes, *seeds]
            open_axes = [name for name in names if found.members[name].nunique(dropna=False) > 1]
            raise NnprobeError(f"{len(found)} members match. Also give: {', '.join(open_axes)}.")
        return found.stacks[0].network(0)

    def best(self, metric: str | None = None, *, mode: str | None = None) -> Network:
        """The member with the highest validation accuracy, or in regression R².

        `train`'s ``monitor`` decides if it was given. Otherwise the loss does for tokens, under
        class weights and under a loss of your own. Without validation data, this is an error.

        Args:
            metric: What to choose by, in place of that. A test metric is refused.
            mode: ``"max"`` or ``"min"``, which a metric of your own needs.

        Returns:
            The network.

        Example:
            >>> sweep.best().axes["width"]
            16
        """
        stacks = self._rankable().select(status="ok").stacks
        if metric is None and not ranking.has_validation(stacks):
            raise NnprobeError(
                "best() chooses by validation data, and this sweep held none out. Train with "
                "validation=0.1, or pick a member with network(...)."
            )
        members = [(stack, at) for stack in stacks for at in range(len(stack.members.seeds))]
        first = np.lexsort(np.hstack(ranking.badness(stacks, "validation", metric, mode))[::-1])[0]
        stack, member = members[first]
        return stack.network(member)

    def ranking(self, metric: str | None = None, *, mode: str | None = None) -> list[int]:
        """The positions in `configurations`, best first, by the mean of what `best` looks at.

        A diverged member counts as always wrong, or in regression as no better than guessing the
        mean. Where no validation data was held out, the training data decides.

        Args:
            metric, mode: As for `best`.

        Returns:
            A position for each configuration.

        Example:
            >>> sweep.ranking()
            [1, 0]
        """
        if not self.is_scored:
            raise NotApplicable(UNSCORED)
        return ranking.ranking(self.stacks, metric, mode)

    def best_configuration(self, metric: str | None = None, *, mode: str | None = None) -> "Sweep":
        """All the members of the configuration that `ranking` puts first.

        Args:
            metric, mode: As for `best`.

        Returns:
            A sweep of one configuration.

        Example:
            >>> len(sweep.best_configuration())
            4
        """
        return self._with([self.stacks[self._rankable().ranking(metric, mode=mode)[0]]])

    def at(self, step: int) -> "Sweep":
        """Every member as it was after ``step`` training steps.

        Args:
            step: One of the steps that ``snapshots`` kept.

        Returns:
            A sweep that has no scores until `score` is called.

        Example:
            >>> bool(sweep.at(0).score(data).members.test_accuracy.max() < 0.3)
            True
        """
        return self._with([derived.at(stack, step) for stack in self.stacks])

    def map(self, function: Callable[[Network], Network]) -> "Sweep":
        """Every member put through a function.

        Args:
            function: From a network to a network, such as a pruned one.

        Returns:
            A sweep with no history or snapshots, and no scores until `score` is called.

        Example:
            >>> seeds.map(lambda net: net.at(10)).is_scored
            False
        """
        return self._with([derived.mapped(stack, function) for stack in self.stacks])

    def score(self, data: Dataset) -> "Sweep":
        """The sweep with its scores computed.

        Args:
            data: What to score on. Members that trained on it, or on a subset or a noisy copy of
                it, are scored on the same training and validation rows.

        Returns:
            A sweep whose earlier scores on data, if it had any, are replaced.

        Example:
            >>> nnp.Sweep.from_networks([net]).score(data).is_scored
            True
        """
        return self._with([derived.scored(stack, data) for stack in self.stacks])

    def measure(self, /, **functions: Callable[[Network], float]) -> "Sweep":
        """The sweep with further metrics.

        Args:
            **functions: For each name, a function from a network to a number.

        Returns:
            A sweep that takes these names wherever a metric is named.

        Example:
            >>> seeds.measure(size=lambda net: net.parameters).members["size"].tolist()
            [12730.0, 12730.0, 12730.0, 12730.0]
        """
        for name in functions.keys() & {*RESERVED, *self.axes, *self.metrics}:
            raise NnprobeError(f"The name {name!r} is taken. Choose another for the metric.")
        return self._with([derived.measured(stack, functions) for stack in self.stacks])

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
        """Every member's logits, for a sweep of one configuration.

        Example:
            >>> seeds.logits(data.test.x).shape
            (4, 1000, 10)
        """
        stack = self.single("logits")
        net, members = stack.prototype, stack.members
        return forward.logits(net, members.params, members.state, net.inputs(x))

    def run(
        self, x: ArrayLike, *, read: running.Names = (), edit: running.Edits = running.NO_EDITS
    ) -> running.Run:
        """`Network.run` for every member of one configuration, with a first axis for the seed.

        Example:
            >>> seeds.run(data.test.x, read="Dense_0").values["Dense_0"].shape
            (4, 1000, 16)
        """
        stack = self.single("run")
        weights = stack.members.params, stack.members.state
        return running.run(stack.prototype, x, read, edit, weights)

    @property
    def validation_indices(self) -> np.ndarray:
        """The positions in ``data.train`` that were held out for validation."""
        first = self.stacks[0].validation_indices
        if not all(np.array_equal(first, stack.validation_indices) for stack in self.stacks):
            raise NnprobeError("The configurations held out different rows. Select one first.")
        return first

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the sweep into a new or empty folder, which `load` opens.

        Example:
            >>> sweep.save("copy")
        """
        saving.save(self.stacks, {"environment": self.environment, "timings": self.timings}, path)

    def __len__(self) -> int:
        return sum(len(stack.members.seeds) for stack in self.stacks)

    def __iter__(self) -> Iterator[Network]:
        for stack in self.stacks:
            yield from map(stack.network, range(len(stack.members.seeds)))

    def __repr__(self) -> str:
        title, table, note = display.sweep_summary(self)
        return f"{title}\n{table.to_string(index=False)}\n{note}".strip()

    def _repr_html_(self) -> str:
        title, table, note = display.sweep_summary(self)
        return f"<p>{title}</p>{table.to_html(index=False, max_rows=60)}<p>{note}</p>"

    def _rankable(self) -> "Sweep":
        if not self.is_scored:
            raise NotApplicable(UNSCORED)
        if all(stack.members.diverged.all() for stack in self.stacks):
            raise NnprobeError("Every member diverged, so none is best. Lower the learning rate.")
        return self

    def _with(self, stacks: Sequence[Stack]) -> "Sweep":
        return Sweep(stacks, self.timings, self.environment)


def concat(sweeps: Mapping[Any, Sweep], axis: str) -> Sweep:
    """Join sweeps along a new axis.

    Args:
        sweeps: Each value of the new axis, with its sweep.
        axis: The new axis's name.

    Returns:
        One sweep with all their configurations.

    Example:
        >>> nnp.concat({step: seeds.at(step) for step in (0, 10)}, "trained").axes
        ['trained', 'width']
    """
    if not isinstance(sweeps, Mapping) or not sweeps:
        raise NnprobeError("concat takes a dict from the new axis's values to sweeps.")
    if axis in RESERVED or any(axis in (*each.axes, *each.metrics) for each in sweeps.values()):
        raise NnprobeError(f"The name {axis!r} is taken. Choose another for the new axis.")
    stacks = [
        stack.replace(coordinates=tuple({axis: label(name), **each} for each in stack.coordinates))
        for name, sweep in sweeps.items()
        for stack in sweep.stacks
    ]
    first = next(iter(sweeps.values()))
    timings = {key: sum(sweep.timings[key] for sweep in sweeps.values()) for key in first.timings}
    return Sweep(stacks, timings, first.environment)
