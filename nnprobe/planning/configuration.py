"""One configuration of a sweep, before it is trained.

Each setting is one field, which says what a change of it means. The key under which a step is
compiled, the manifest, and the refusal to carry on a different run all follow from these fields.
"""

import dataclasses
import enum
import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from nnprobe.data.scaling import Scaling
from nnprobe.models.adapter import Adapter
from nnprobe.planning.monitoring import monitor_for
from nnprobe.planning.seeds import MemberSeeds
from nnprobe.planning.training_data import TrainingData
from nnprobe.results.members import MemberArrays
from nnprobe.results.settings import Settings
from nnprobe.tasks.losses import Loss
from nnprobe.tasks.measures import Examples, Measures
from nnprobe.tasks.task import Task
from nnprobe.training.loop import Loop
from nnprobe.training.optimizer import Optimizer
from nnprobe.training.schedule import Schedule
from nnprobe.trees import Tree

T = TypeVar("T")


class Role(enum.Enum):
    """What it means for two configurations to differ in a setting."""

    COMPILED = "They need different compiled steps, and neither carries on the other."
    TRACED = "The setting is an input of the step, which they share if their parts' keys agree."
    GROWS = "They share a step, and the one with more carries on the other."


@dataclass(frozen=True, eq=False)
class Setting(Generic[T]):
    """A setting that is no plain value.

    Attributes:
        description: What the manifest holds, and what a saved run is compared by.
        key: Equal only for parts that are known to compile alike.
    """

    value: T
    description: Any
    key: Hashable


class Scalings(NamedTuple):
    """How a configuration reads its data, and the splits as the device then takes them."""

    inputs: Scaling
    task: Task
    on_device: Scaling  # what is left of the first for the device to do
    splits: Mapping[str, Examples]
    input_spread: np.ndarray
    input_mean: np.ndarray


def setting(role: Role, differs: str | None = None) -> Any:
    """A field of `Configuration`. ``differs`` tells of a change that its values would not."""
    return dataclasses.field(metadata={"role": role, "differs": differs})


@dataclass(frozen=True, eq=False)
class Configuration:
    """One row of the summary.

    Attributes:
        coordinates: The grid points that came to it: one, unless several were declared the same.
        owners: For each axis, the setting that it belongs to.
        scheduled: Whether a part was told the total number of steps, which then cannot grow.
        length_unit: Whether its length was given in ``"steps"`` or ``"epochs"``, if at all.
        code: What `train` was given, for later calls that start from the result.
    """

    coordinates: tuple[Mapping[str, Any], ...]
    owners: Mapping[str, str]
    scheduled: bool
    length_unit: str | None
    code: Mapping[str, Any]
    seeds: MemberSeeds

    data: Setting[TrainingData] = setting(Role.TRACED)
    validation: float | None = setting(Role.TRACED)
    batch_size: int | str = setting(Role.COMPILED)
    output: str = setting(Role.COMPILED)
    precision: str = setting(Role.COMPILED)
    patience: int | None = setting(Role.COMPILED)
    monitor: str | None = setting(Role.COMPILED)
    mode: str | None = setting(Role.COMPILED)
    class_weight: Setting[None] | None = setting(Role.COMPILED)
    freeze: tuple[str, ...] = setting(Role.COMPILED)
    new_head: bool = setting(Role.TRACED)
    model: Setting[Adapter] = setting(Role.COMPILED)
    optimizer: Setting[Optimizer] = setting(Role.TRACED)
    loss: Setting[Loss] = setting(Role.COMPILED)
    augment: Setting[Callable] | None = setting(Role.COMPILED)
    metrics: Setting[Mapping[str, Callable]] | None = setting(Role.COMPILED)
    scaling: Setting[Scalings] = setting(Role.COMPILED, "the scaling differs")
    start: Setting[MemberArrays] | None = setting(Role.TRACED, "the weights to start from differ")
    keeps_optimizer: bool = setting(Role.TRACED, "the optimizer's state to start from differs")
    mask: Setting[Tree] | None = setting(Role.TRACED, "the mask differs")
    first_step: int = setting(Role.COMPILED, "the steps behind the start differ")
    every: int = setting(Role.COMPILED)
    steps: int = setting(Role.GROWS)
    snapshots: tuple[int, ...] = setting(Role.GROWS)

    @functools.cached_property
    def compile_key(self) -> Hashable:
        """Equal for configurations whose members can train in one compiled step."""
        values = [(field.metadata["role"], getattr(self, field.name)) for field in SETTINGS]
        return tuple(
            value.key if isinstance(value, Setting) else value if role is Role.COMPILED else None
            for role, value in values
        )

    @functools.cached_property
    def settings(self) -> Settings:
        """The configuration in plain values, as JSON gives them back."""
        values = {field.name: getattr(self, field.name) for field in SETTINGS}
        described = {n: v.description if isinstance(v, Setting) else v for n, v in values.items()}
        notes: dict[str, Any] = {
            "steps_per_epoch": self.loop.schedule.steps_per_epoch,
            "scheduled": self.scheduled,
            "length_unit": self.length_unit,
            "crossed": not np.array_equal(self.seeds.init_seeds, self.seeds.order_seeds),
            "axes": self.owners,
        }
        return Settings.from_json(Settings(**described, **notes).to_json())

    @functools.cached_property
    def loop(self) -> Loop:
        """The pure functions that train one member."""
        scalings, examples = self.scaling.value, self.data.value.examples
        metrics = self.metrics.value if self.metrics else {}
        model = self.model.value.freezing(self.freeze)
        measures = Measures(model, scalings.task, scalings.on_device, self.loss.value, metrics)
        return Loop(
            measures,
            self.optimizer.value,
            Schedule(
                examples, rows_in_batch(self.batch_size, examples), self.every, self.first_step
            ),
            self.augment.value if self.augment else None,
            self.precision,
            self.patience,
            monitor_for(self.monitor, self.mode, measures, scalings.splits.get("validation")),
        )


SETTINGS = tuple(field for field in dataclasses.fields(Configuration) if field.metadata)


def rows_in_batch(batch_size: int | str, examples: int) -> int:
    """The examples in a batch that is not an epoch's last."""
    return examples if isinstance(batch_size, str) else min(batch_size, examples)


@dataclass(frozen=True, eq=False)
class MemberGroup:
    """Some members of one configuration, with what they have done so far, if anything."""

    configuration: Configuration
    rows: np.ndarray  # their positions in the configuration's seeds
    saved: MemberArrays | None = None

    @property
    def steps_done(self) -> int:
        return steps_done(self.saved) if self.saved else 0

    def take(self, positions: Any) -> "MemberGroup":
        """Some of these members."""
        saved = self.saved and self.saved.take(positions)
        return MemberGroup(self.configuration, self.rows[positions], saved)


def steps_done(members: MemberArrays) -> int:
    """How far some members, which were trained together, have come."""
    return int(members.training["steps"][0])
