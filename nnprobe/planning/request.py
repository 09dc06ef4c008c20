"""What `train` was asked to compute."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nnprobe.checks import choose, whole_number
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.training.precision import PRECISIONS


@dataclass(frozen=True)
class Request:
    """`train`'s arguments, as given. None leaves the choice to the defaults."""

    data: Any
    model: Any = None
    optimizer: Any = None
    seeds: Any = None
    epochs: Any = None
    steps: Any = None
    batch_size: Any = None
    loss: Any = None
    augment: Any = None
    metrics: Any = None
    every: int | None = None
    patience: Any = None
    output: str | None = None
    scaling: str | Scaling | None = None
    validation: float | None = None
    start: Any = None
    mask: Any = None
    snapshots: Any = None
    precision: str = "float32"
    class_weight: Any = None
    monitor: str | None = None
    mode: str | None = None
    new_head: bool = False
    freeze: Any = None

    def __post_init__(self) -> None:
        choose("precision", self.precision, PRECISIONS)
        if self.every is not None:
            object.__setattr__(self, "every", whole_number("every", self.every))
        if self.epochs is not None and self.steps is not None:
            raise NnprobeError("Give epochs or steps, not both.")
        names = [self.metrics] if isinstance(self.metrics, str) else self.metrics
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
            object.__setattr__(self, "metrics", {name: name for name in names})
        if not isinstance(self.metrics, Mapping | None):
            raise NnprobeError("metrics is a dict from names to functions, or a list of names.")
        if self.new_head and self.start is None:
            raise NnprobeError("new_head replaces the output layer of start. Give start= too.")
        if self.mode is not None and self.monitor is None:
            raise NnprobeError("mode says which way monitor improves. Give monitor= too.")
