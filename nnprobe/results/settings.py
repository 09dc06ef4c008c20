"""How a configuration was trained, in the plain values that a run's manifest holds."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Description:
    """A model, optimizer, loss, augmentation or set of metrics.

    Attributes:
        name, arguments: Its name, and those of its arguments that JSON can hold.
        opaque: Whether those leave something open, as they do for a user's code.
        computes: A hash of its traced operations, where one was taken.
        built_in: Whether a model can be rebuilt from the description.
    """

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    opaque: bool = False
    computes: str | None = None
    built_in: bool = False


@dataclass(frozen=True)
class DataDescription:
    """A `Dataset`'s fields of the same names, its splits' sizes, and its `input_style`."""

    source: str
    options: Mapping[str, Any]
    derivation: list[dict[str, Any]]
    fingerprint: str
    examples: Mapping[str, int]
    style: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`train`'s keywords, with the length in steps.

    Attributes:
        scaling, start, mask: Hashes of their arrays.
        keeps_optimizer: Whether the optimizer's state came from ``start``. None if not recorded.
        first_step: The steps that ``start`` had taken.
        scheduled: Whether a part was told the total number of steps, which then cannot grow.
        length_unit: Whether the length was given in ``"steps"`` or ``"epochs"``, if at all.
        crossed: Whether the members' init seeds differ from their order seeds.
        axes: For each axis, the setting that it belongs to.
        derived: What was done after training, such as ``"at 64"`` or ``"map"``.
    """

    data: DataDescription
    validation: float | None
    batch_size: int | str
    output: str
    precision: str
    patience: int | None = None
    monitor: str | None = None
    mode: str | None = None
    class_weight: str | Mapping[str, float] | None = None
    freeze: list[str] = field(default_factory=list)
    new_head: bool = False
    model: Description
    optimizer: Description
    loss: Description
    augment: Description | None = None
    metrics: Description | None = None
    scaling: str
    start: str | None = None
    keeps_optimizer: bool | None = None
    mask: str | None = None
    first_step: int = 0
    every: int
    steps: int
    snapshots: list[int]
    steps_per_epoch: int
    scheduled: bool = False
    length_unit: str | None = None
    crossed: bool = False
    axes: Mapping[str, str] = field(default_factory=dict)
    derived: list[str] = field(default_factory=list)

    def replace(self, **changes: Any) -> "Settings":
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def to_json(self) -> dict[str, Any]:
        """Nested dicts, with lists in place of tuples."""
        return json.loads(json.dumps(dataclasses.asdict(self)))

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Settings":
        """The inverse of `to_json`."""
        parts = ("model", "optimizer", "loss", "augment", "metrics")
        typed = {name: Description(**saved[name]) for name in parts if saved[name]}
        return cls(**{**saved, **typed, "data": DataDescription(**saved["data"])})
