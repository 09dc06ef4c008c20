"""One configuration of a sweep, with its members' arrays stacked."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.data.dataset import Dataset
from nnprobe.data.scaling import Scaling
from nnprobe.errors import DataError, NnprobeError, NotApplicable
from nnprobe.models.adapter import seed_key
from nnprobe.results import metrics
from nnprobe.results.holdout import TestSet
from nnprobe.results.intervals import Interval, interval
from nnprobe.results.members import MemberArrays
from nnprobe.results.network import Network
from nnprobe.results.settings import Settings
from nnprobe.tasks.task import Task
from nnprobe.trees import Weights


@dataclass(frozen=True, eq=False)
class Stack:
    """One configuration and its members.

    Attributes:
        coordinates: The grid points that came to it: one, unless several were the same.
        prototype: A network like its members in all but its weights.
        settings: How it was trained, in plain values. None for networks from elsewhere.
        test_set: What its test scores were measured on. None while it has no scores.
        code: The loss, metrics and other functions that it was trained with, which a run's folder
            cannot hold.
        guessing: For each split, the accuracy of always answering its commonest class.
    """

    coordinates: tuple[Mapping[str, Any], ...]
    prototype: Network
    members: MemberArrays
    settings: Settings | None = None
    validation_indices: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    test_set: TestSet | None = None
    code: Mapping[str, Any] = field(default_factory=dict)
    guessing: Mapping[str, float] = field(default_factory=dict)

    @property
    def axes(self) -> dict[str, Any]:
        """The axis values, less those that make no difference, such as a linear model's width."""
        return {
            name: value
            for name, value in self.coordinates[0].items()
            if all(other.get(name) == value for other in self.coordinates)
        }

    @property
    def model(self) -> Any:
        return self.prototype.model

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.prototype.input_shape

    @property
    def task(self) -> Task:
        return self.prototype.task

    @property
    def data_fingerprint(self) -> str | None:
        """That of the data set that it was trained on, if it was trained here."""
        return self.settings.data.fingerprint if self.settings else None

    @property
    def classes(self) -> tuple[str, ...] | None:
        return self.prototype.classes

    @property
    def features(self) -> tuple[str, ...] | None:
        return self.prototype.features

    @property
    def output(self) -> str:
        return self.prototype.output

    @property
    def scaling(self) -> Scaling:
        return self.prototype.scaling or Scaling()

    @property
    def parameters(self) -> int:
        """The trainable numbers in one member."""
        return self.prototype.parameters

    @property
    def metrics(self) -> list[str]:
        """The names that `scores` takes, less the error rates."""
        return metrics.in_order(self.members.scores)

    @property
    def is_unfinished(self) -> np.ndarray:
        """For each member of a partly loaded run, whether it was still training."""
        steps = self.members.scores.get("step")
        if steps is None or not self.settings:
            return np.zeros(len(self.members.seeds), bool)
        return steps < self.settings.steps

    @property
    def has_scores(self) -> np.ndarray:
        """For each member, whether it is neither diverged nor unfinished."""
        return ~self.members.diverged & ~self.is_unfinished

    @property
    def curves(self) -> list[str]:
        """The names that `curve` takes, less the error rates."""
        return metrics.in_order(self.members.history)

    @property
    def steps(self) -> Int[np.ndarray, " row"]:
        """The training step of each row of the history."""
        rows = np.arange(1, self.members.history_rows + 1)
        return (
            np.minimum(rows * self.settings.every, self.settings.steps) if self.settings else rows
        )

    @property
    def epochs(self) -> np.ndarray:
        """The epochs done at each row of the history: whole numbers, where they all are."""
        if not self.settings:
            return self.steps
        done = self.steps + self.settings.first_step
        whole, rest = np.divmod(done, per_epoch := self.settings.steps_per_epoch)
        return done / per_epoch if rest.any() else whole

    def scores(self, metric: str) -> Float[np.ndarray, " member"]:
        """Each member's final value, which is NaN if it diverged."""
        values = metrics.look_up(metric, self.members.scores)
        if values is None and self.test_set is None:
            raise NotApplicable(UNSCORED)
        if values is None and not metrics.kind(metric):
            raise unknown_metric(metric, self.metrics)
        return np.where(self.members.diverged, np.nan, np.nan if values is None else values)

    def guessed(self, metric: str) -> float:
        """The accuracy or error rate of always answering the split's commonest class, or NaN."""
        known = {f"{split}_accuracy": np.float64(share) for split, share in self.guessing.items()}
        value = metrics.look_up(metric, known)  # type: ignore[arg-type]
        return np.nan if value is None else float(value)

    def beats_guessing(self, metric: str) -> bool | None:
        """Whether the ``ok`` members' mean is better than `guessed`. None if either is unknown."""
        gain = interval(self.scores(metric)).mean - self.guessed(metric)
        gain = gain if metrics.higher_is_better(metric) else -gain
        return None if np.isnan(gain) else bool(gain > 1e-9)

    def curve(self, metric: str) -> Float[np.ndarray, "member row"]:
        """Each member's values in training, which are NaN once it has stopped."""
        values = metrics.look_up(metric, self.members.history)
        if values is None:
            raise unknown_metric(metric, self.curves)
        return values

    def interval(self, values: ArrayLike, metric: str) -> Interval:
        """The mean over the ``ok`` members of values with a row for each member."""
        members, ok = self.members, ~self.members.diverged
        values, (low, high) = np.asarray(values)[ok], metrics.bounds(metric)
        low = -np.inf if (values < low).any() else low  # A user's loss may be negative.
        seeds = members.init_seeds[ok], members.order_seeds[ok]
        return interval(values, bounds=(low, high), seeds=seeds)

    def initial_weights(self) -> Weights | None:
        """What the members began their training with, stacked, or None if that is not known."""
        members, settings, model = self.members, self.settings, self.prototype.adapter
        if members.initial or 0 in members.snapshots:
            return members.initial or members.snapshots[0]
        if not settings or settings.start or "map" in settings.derived:
            return None
        if settings.model.built_in and settings.model.opaque:
            return None  # Its initialiser was a function, which was not saved.
        init = model.compiled("init", jax.vmap(lambda seed: model.init(seed_key(seed))))
        return jax.tree.map(np.asarray, init(members.init_seeds))

    def data_from(self, data: Dataset) -> Dataset:
        """What it trained on, if that is ``data`` or derived from it. Otherwise ``data``."""
        if not self.settings or self.data_fingerprint == data.fingerprint:
            return data
        steps, given = self.settings.data.derivation, list(data.derivation)
        if steps[: len(given)] != given:
            return data
        try:
            derived = data.derive(steps[len(given) :])
        except DataError:
            return data
        return derived if derived.fingerprint == self.data_fingerprint else data

    def replace(self, **changes: Any) -> "Stack":
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def network(self, member: int) -> Network:
        """One member."""
        members = self.members
        params, state, snapshots = jax.tree.map(
            lambda leaf: leaf[member].copy(), (members.params, members.state, members.snapshots)
        )
        seeds = {"seed": members.seeds[member]}
        if members.are_crossed:
            seeds["init_seed"] = members.init_seeds[member]
            seeds["order_seed"] = members.order_seeds[member]
        axes = self.axes | {name: int(seed) for name, seed in seeds.items()}
        return self.prototype.replace(params=params, state=state, axes=axes, snapshots=snapshots)


UNSCORED = "These networks have no scores yet. Compute them with sweep.score(data)."


def unknown_metric(metric: str, known: list[str]) -> NnprobeError:
    """The error for a metric that was not measured."""
    names = ", ".join(metrics.with_errors(known)) or "none was recorded"
    return NnprobeError(f"Unknown metric {metric!r}. Choose from: {names}.")
