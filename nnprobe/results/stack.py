"""The members of one configuration, as arrays stacked over their seeds."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from nnprobe.data.scaling import Scaling
from nnprobe.results.network import Network
from nnprobe.trees import Tree


class Members(NamedTuple):
    """All that differs from seed to seed. Every array's first axis is the member."""

    seeds: np.ndarray
    params: Tree
    state: Tree
    optimizer: list[np.ndarray]  # the leaves of the optimizer's state
    diverged: np.ndarray
    history: dict[str, np.ndarray]  # (member, epoch)
    snapshots: dict[int, tuple[Tree, Tree]]
    scores: dict[str, np.ndarray]

    def take(self, rows: Any) -> "Members":
        """Some of the members."""
        return jax.tree.map(lambda leaf: leaf[rows], self)

    @property
    def epochs(self) -> int:
        """How many epochs the history covers."""
        return self.history["train_loss"].shape[1]


def join(parts: Sequence[Members]) -> Members:
    """Members one after another."""
    if len(parts) == 1:
        return parts[0]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)


@dataclass(frozen=True, eq=False)
class Stack:
    """One configuration and its members.

    ``coordinates`` holds the grid points that came to this configuration: one, unless several were
    identical. ``settings`` describes it in plain values, for the manifest. ``recipe`` is what
    trained it, which a run's folder cannot hold.
    """

    coordinates: tuple[Mapping[str, Any], ...]
    model: nn.Module
    input_shape: tuple[int, ...]
    classes: tuple[str, ...] | None
    features: tuple[str, ...] | None
    scaling: Scaling
    output: str
    validation_indices: np.ndarray
    settings: Mapping[str, Any]
    members: Members
    recipe: Any = None
    target_scaling: Scaling | None = None

    @property
    def axes(self) -> dict[str, Any]:
        """The axis values, less those that make no difference, such as a linear model's width."""
        return {
            name: value
            for name, value in self.coordinates[0].items()
            if all(place.get(name) == value for place in self.coordinates)
        }

    @property
    def parameters(self) -> int:
        """The trainable numbers in one member."""
        return sum(int(np.prod(leaf.shape[1:])) for leaf in jax.tree.leaves(self.members.params))

    def replace(self, **changes: Any) -> "Stack":
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def network(self, row: int) -> Network:
        """One member."""
        members = self.members
        params, state, snapshots = jax.tree.map(
            lambda leaf: leaf[row].copy(), (members.params, members.state, members.snapshots)
        )
        data = self.settings.get("data", {})
        return Network(
            self.model,
            params,
            self.input_shape,
            self.classes,
            scaling=self.scaling,
            target_scaling=self.target_scaling,
            output=self.output,
            state=state,
            features=self.features,
            axes={**self.axes, "seed": int(members.seeds[row])},
            snapshots=snapshots,
            held_out={data["fingerprint"]: self.settings["validation"]} if data else {},
        )
