"""Starting from a `Network` or a `Sweep`."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.models import tracing
from nnprobe.models.adapter import Adapter
from nnprobe.planning import parts
from nnprobe.planning.configuration import Setting
from nnprobe.planning.request import Request
from nnprobe.planning.seeds import CrossedSeeds, MemberSeeds, rows_of
from nnprobe.planning.training_data import TrainingData
from nnprobe.results import derived, holdout
from nnprobe.results.grid import GridPoint, labelled
from nnprobe.results.members import MemberArrays
from nnprobe.results.network import Network
from nnprobe.results.settings import Description
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.training.augmentation import Augmentation
from nnprobe.training.optimizer import Optimizer


@dataclass(frozen=True, eq=False)
class WarmStart:
    """One configuration to start from. A lone network gives its weights to every seed."""

    stack: Stack
    is_lone: bool
    alternative: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # its name in a dict

    @property
    def network(self) -> Network:
        return self.stack.prototype

    def default(self, name: str) -> GridPoint | None:
        """The optimizer, loss, augmentation or batch size that it was trained with, if any."""
        code, described = self.stack.code, getattr(self.stack.settings, name, None)
        if name in code:
            is_point = isinstance(code[name], GridPoint)
            return (
                dataclasses.replace(code[name], coordinates={})
                if is_point
                else GridPoint({}, code[name])
            )
        if not isinstance(described, Description):
            return described and GridPoint({}, described)
        if name == "optimizer" and (point := parts.rebuilt_optimizer(described)):
            return point
        if name == "optimizer" or described.opaque:
            raise NnprobeError(
                f"A saved run holds no code, so its {name} must be given again: "
                f"train(..., {name}=..., start=sweep)."
            )
        is_loss = name == "loss"
        return GridPoint({}, described.name if is_loss else Augmentation(**described.arguments))

    def validation(self, dataset: Dataset) -> float | None:
        """Its validation share. A lone network knows that only for the data that it learned."""
        if self.stack.settings and not dataset.has_fixed_validation:
            return self.stack.settings.validation
        return self.network.held_out.get(dataset.fingerprint)

    def check(
        self, data: TrainingData, models: Sequence[Adapter], batch_size: int, *, new_head: bool
    ) -> None:
        """Refuse data, or ``models`` given beside it, that do not fit these weights."""
        network = self.network
        network.adapter.check_unedited("trained")
        derived.check_fits(
            network.replace(scaling=network.scaling or Scaling()),
            data.dataset,
            "start was",
            any_labels=new_head,
        )
        if holdout.validates_on_learned(network.held_out, data.dataset, data.share):
            remedy = (
                "Pass validation=0."
                if data.dataset.has_fixed_validation
                else "Leave validation= out."
            )
            raise NnprobeError(
                "start was trained on some of the rows that are now held out, so it would validate "
                f"on examples that it has learned. {remedy}"
            )
        if models and not new_head:
            brought, *given = (
                parts.passes_fingerprint(m, [batch_size]) for m in (network.adapter, *models)
            )
            if brought not in given:
                raise NnprobeError(
                    "start brings its own model, and model= is another. Leave it out."
                )

    def coordinates(
        self, new_axes: Iterable[str], request: Request, dataset: Dataset
    ) -> dict[str, Any]:
        """Its axis values. An axis that the new settings override is renamed to ``start_...``."""
        settings, axes = self.stack.settings, self.stack.axes
        given = ("optimizer", "loss", "batch_size", "augment", "mask")
        replaced = {name for name in given if getattr(request, name) is not None}
        replaced |= {"steps", "epochs", "patience"}
        if settings and settings.data.fingerprint != dataset.fingerprint:
            replaced.add("data")
        found, owners = dict(self.alternative), settings.axes if settings else {}
        for name, value in axes.items():
            is_stale = owners.get(name) in replaced and name not in new_axes
            if is_stale or name in self.alternative:
                while name in axes:
                    name = f"start_{name}"
            found[name] = value
        return found

    def scaling(self, data: TrainingData, given: Scaling | None) -> Scaling:
        """The scaling that the weights were made for."""
        brought = self.network.scaling
        if brought is not None and given is not None and brought != given:
            raise NnprobeError("start brings its own scaling, and scaling= differs. Leave it out.")
        if brought is None and given is None:
            self.network.inputs(data.dataset.train.x[:1])  # It refuses pixels.
        return brought or given or Scaling()

    def first_step(self, steps_per_epoch: int) -> int:
        """The steps behind it, so that the data order goes on and does not repeat."""
        settings = self.stack.settings
        if not settings:
            return 0
        done, earlier = settings.first_step + settings.steps, settings.steps_per_epoch
        return done if earlier == steps_per_epoch else -(-done // earlier) * steps_per_epoch

    def keeps_optimizer(self, optimizer: Setting[Optimizer], model: Adapter) -> bool:
        """Whether it has the state of this very optimizer, for the weights that it holds."""
        settings = self.stack.settings
        if not settings or not self.stack.members.training or settings.patience:
            return False
        return parts.same_optimizer(settings.optimizer, optimizer, model)

    def members(self, given: Any) -> tuple[MemberSeeds, np.ndarray]:
        """The members for `train`'s ``seeds``, and the row here that each starts from."""
        trained = self.stack.members
        if self.is_lone:
            seeds = MemberSeeds.of(1 if given is None else given)
            if isinstance(given, CrossedSeeds) and len(set(seeds.init_seeds.tolist())) > 1:
                raise NnprobeError(
                    "start is one network, so there is one initialisation. Leave init= out."
                )
            return seeds, np.zeros(len(seeds.seeds), int)
        if not isinstance(given, CrossedSeeds):
            wanted = trained.seeds if given is None else MemberSeeds.of(given).seeds
            rows = _found(wanted, trained.seeds)
            return MemberSeeds(wanted, trained.init_seeds[rows], trained.order_seeds[rows]), rows
        if len(np.unique(trained.init_seeds)) < len(trained.seeds):
            raise NnprobeError(
                "Members of start share an initialisation, so their forks could not be told apart. "
                "Narrow it first, as in start.select(order_seed=0)."
            )
        init = trained.init_seeds if given.init is None else given.init
        seeds = MemberSeeds.of(CrossedSeeds(init, given.order))
        return seeds, _found(seeds.init_seeds, trained.init_seeds)

    def weights(self, rows: np.ndarray, *, keeps_optimizer: bool) -> Setting[MemberArrays]:
        """The weights for each member, with the optimizer's state if that is kept."""
        trained = self.stack.members
        training = trained.training if keeps_optimizer else {}
        members = trained._replace(
            history={}, snapshots={}, scores={}, initial=None, training=training
        )
        return Setting(members.take(rows), self._fingerprint, "given")

    @functools.cached_property
    def _fingerprint(self) -> str:
        return tracing.array_fingerprint([self.stack.members.params, self.stack.members.state])


def warm_starts(given: Any, role: str = "start") -> list[WarmStart]:
    """The configurations in a network, a sweep, or a dict of named alternatives."""
    if isinstance(given, Network):
        return [WarmStart(derived.from_networks([given.replace(snapshots={})]), True)]
    if isinstance(given, Sweep):
        return [WarmStart(stack, False) for stack in given.stacks]
    if (
        isinstance(given, Mapping)
        and given
        and not any(isinstance(v, Mapping) for v in given.values())
    ):
        return [
            dataclasses.replace(each, alternative={role: name})
            for name, key in labelled(given)
            for each in warm_starts(given[key], role)
        ]
    raise NnprobeError(f"{role} is a Network or a Sweep, not {type(given).__name__}.")


def _found(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    rows = rows_of(wanted, among)
    if (rows < 0).any():
        missing = np.unique(wanted[rows < 0])[:10].tolist()
        raise NnprobeError(f"start has no members with the seeds {missing}.")
    return rows
