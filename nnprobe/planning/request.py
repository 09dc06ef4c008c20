"""What `train` was asked to compute."""

from collections.abc import Callable, Mapping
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
    metrics: Mapping[str, Callable] | None = None
    every: int | None = None
    patience: Any = None
    output: str | None = None
    scaling: str | Scaling | None = None
    validation: float | None = None
    start: Any = None
    mask: Any = None
    snapshots: Any = None
    precision: str = "float32"

    def __post_init__(self) -> None:
        choose("precision", self.precision, PRECISIONS)
        if self.every is not None:
            object.__setattr__(self, "every", whole_number("every", self.every))
        if self.epochs is not None and self.steps is not None:
            raise NnprobeError("Give epochs or steps, not both.")
        if not isinstance(self.metrics, Mapping | None):
            raise NnprobeError("metrics is a dict from names to functions.")
