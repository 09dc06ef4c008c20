"""Real targets."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from nnprobe.checks import choose
from nnprobe.data.dataset import Dataset
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.tasks.losses import LOSSES, Logits, Loss
from nnprobe.tasks.task import Task

_MOST_NAMED_TARGETS = 16


@dataclass(frozen=True)
class Regression(Task):
    """The logits stand for ``units`` targets after ``scaling``.

    Errors stay near 1 on the device, where their squares could overflow, and get their units back
    on the host. ``shape`` is that of one example's targets in the data.
    """

    units: int
    names: tuple[str, ...] | None = None
    scaling: Scaling | None = None
    shape: tuple[int, ...] | None = None
    output = "linear"
    classes = None
    ranking_metrics = ("r2", "rmse")
    training_loss = "squared_error"
    history_dtype = np.float64

    def __post_init__(self) -> None:
        if self.scaling:
            self.scaling.check_fits((self.units,))

    @property
    def title(self) -> str:
        return "regression"

    @property
    def targets(self) -> tuple[str, ...]:  # type: ignore[override]
        """Their own names, or ``y``, or ``y1``, ``y2``, …"""
        numbered = (f"y{n + 1}" for n in range(self.units))
        return self.names or (("y",) if self.units == 1 else tuple(numbered))

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.targets

    @property
    def default_metrics(self) -> tuple[str, ...]:
        """Several targets share no unit."""
        return ("test_r2", "test_rmse") if self.units > 1 else ("test_rmse",)

    def target_names(self, purpose: str) -> tuple[str, ...]:
        return self.targets

    def network_fields(self) -> dict[str, Any]:
        return {
            "output": self.output,
            "targets": self.names,
            "target_scaling": self.scaling,
            "target_shape": self.shape,
        }

    def labels(self, y: ArrayLike, count: int) -> Float[np.ndarray, "example target"]:
        y = np.asarray(y)
        fits = y.shape == (count, self.units) or (y.shape == (count,) and self.units == 1)
        if not fits or not y.size or y.dtype.kind not in "biuf" or not np.isfinite(y).all():
            raise NnprobeError(
                f"Expected {self.units} finite target(s) for each of the {count:,} examples, but y "
                f"is {y.dtype} of shape {y.shape}."
            )
        return y.reshape(count, self.units).astype(float)

    def for_data(self, data: Dataset, subject: str) -> Task:
        if data.classes is not None:
            raise self._other_kind_error(data, subject)
        if self.units != data.train.y[0].size:
            raise NnprobeError(
                f"{subject} trained for {self.units} targets, but the data has "
                f"{data.train.y[0].size}."
            )
        names = data.targets
        if self.names and names and self.names != names and set(self.names) == set(names):
            raise NnprobeError(
                f"{subject} trained for the targets {self.names}, and the data has them in another "
                f"order. Load it with label={list(self.names)}."
            )
        return dataclasses.replace(self, names=names or self.names, shape=data.train.y.shape[1:])

    def on_device(self, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Each target's weight in R² is one over its variance, and 0 if it is constant."""
        y = self.labels(y, np.shape(y)[0])
        variance = np.square(y.std(0) / self._scales)
        varies = np.ptp(y, axis=0) > 0
        weights = np.divide(1, variance * varies.sum(), out=np.zeros_like(variance), where=varies)
        y = self.scaling(y) if self.scaling and self.is_scaled_on_host else y
        return y.astype(np.float32), np.where(varies.any(), weights, np.nan).astype(np.float32)

    @property
    def is_scaled_on_host(self) -> bool:
        """Whether the targets lie too far from zero for the device's float32 to tell them apart."""
        return self.scaling is not None and self.scaling.needs_float64

    def label_shape(self, examples: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((examples, self.units), np.float32)

    def check_loss(self, loss: str) -> None:
        choose("loss", loss, LOSSES)
        if loss not in ("squared_error", "absolute_error"):
            raise NnprobeError(
                f"The loss {loss!r} is for classes, and these targets are real numbers. Use "
                "'squared_error' or 'absolute_error'."
            )

    def losses(self, loss: str, logits: Logits, y: Array) -> Float[Array, " example"]:
        return LOSSES[loss](logits, self._scaled(y), self.output)

    def errors(
        self, logits: Logits, y: Array, target_weights: Array, *, detailed: bool
    ) -> dict[str, Array]:
        error, scales = logits - self._scaled(y), self._scales
        relative = error * (scales / scales.max()).astype(np.float32)[None]
        unexplained = jnp.square(error) * target_weights[None]
        found = {
            "rmse": jnp.square(relative).mean(1),
            "mae": jnp.abs(relative).mean(1),
            "r2": unexplained.sum(1),
        }
        for index, name in enumerate(self._scored_singly if detailed else ()):
            share = jnp.where(target_weights[index] > 0, (target_weights > 0).sum(), jnp.nan)
            found[f"rmse_{name}"] = jnp.square(error[:, index])
            found[f"mae_{name}"] = jnp.abs(error[:, index])
            found[f"r2_{name}"] = unexplained[:, index] * share
        return found

    def error_names(self, *, detailed: bool) -> list[str]:
        suffixes = ["", *(f"_{name}" for name in self._scored_singly if detailed)]
        return [metric + suffix for suffix in suffixes for metric in ("rmse", "mae", "r2")]

    def metrics(self, means: dict[str, np.ndarray], loss: Loss | None) -> dict[str, np.ndarray]:
        """A named loss is reported in the targets' units, too."""
        found, scales = dict(means), self._scales
        units = {"": scales.max()} | {f"_{n}": s for n, s in zip(self.targets, scales, strict=True)}
        for suffix in (suffix for suffix in units if f"rmse{suffix}" in means):
            found[f"rmse{suffix}"] = np.sqrt(means[f"rmse{suffix}"]) * units[suffix]
            found[f"mae{suffix}"] = means[f"mae{suffix}"] * units[suffix]
            found[f"r2{suffix}"] = 1 - means[f"r2{suffix}"]
        if loss == "squared_error":
            found["loss"] = 0.5 * self.units * np.square(found["rmse"])
        elif loss == "absolute_error":
            found["loss"] = self.units * found["mae"]
        return found

    def for_user(self, logits: Logits, y: Array) -> tuple[Logits, Array]:
        if self.is_scaled_on_host:
            raise too_far_from_zero("A loss or metric of your own would get them as float32")
        return self.scaling.undo(logits) if self.scaling else logits, y

    def answers(self, logits: np.ndarray) -> np.ndarray:
        logits = logits.astype(np.float64) if self.is_scaled_on_host else logits
        return self.scaling.undo(logits) if self.scaling else logits

    def predict(self, logits: np.ndarray) -> np.ndarray:
        values = self.answers(logits)
        return values[..., 0] if self.units == 1 and self.shape != (1,) else values

    def explained(self, target: Any, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions = {key: n for n, name in enumerate(self.targets) for key in (n, name)}
        positions |= {None: 0} if self.units == 1 else {}  # type: ignore[dict-item]
        chosen = np.array([positions.get(each, -1) for each in np.ravel(target).tolist()])
        if len(chosen) not in (1, len(logits)) or chosen.min() < 0:
            raise NnprobeError(
                f"target is one of {self.targets!r:.200} or its position, not {target!r:.60}."
            )
        chosen = np.resize(chosen, len(logits))
        weights = self.effects_on_answers(chosen[:, None] == np.arange(self.units))
        return chosen, weights.astype(np.float32)

    def effects_on_answers(self, effects: np.ndarray) -> np.ndarray:
        return effects * self.scaling.scale if self.scaling else effects

    @property
    def _scored_singly(self) -> tuple[str, ...]:
        """The targets that have metrics of their own."""
        return self.targets if 1 < self.units <= _MOST_NAMED_TARGETS else ()

    @property
    def _scales(self) -> np.ndarray:
        scale = self.scaling.scale if self.scaling else 1
        return np.abs(np.broadcast_to(scale, self.units), dtype=float)

    def _scaled(self, y: Array) -> Array:
        return self.scaling(y) if self.scaling and not self.is_scaled_on_host else y


def standard_targets(y: np.ndarray) -> Scaling:
    """Each target's mean and deviation, so that none is lost beside a larger one.

    Among several, one that is nearly always the same, such as a corner pixel, would have its rare
    values blown up. So no deviation counts as less than a tenth of the target's range.
    """
    y = y.reshape(len(y), -1).astype(np.float64)
    if y.shape[1] == 1:
        return Scaling(y.mean(0), y.std() or 1.0)
    deviation = np.maximum(y.std(0), np.ptp(y, axis=0) / 10)
    varying = deviation[deviation > 0]
    constant = varying.min() if len(varying) else 1.0
    return Scaling(y.mean(0), np.where(deviation > 0, deviation, constant))


def too_far_from_zero(reason: str) -> NnprobeError:
    """The error for targets such as 1.7e9 ± 20, where they cannot be scaled first."""
    return NnprobeError(
        f"The targets vary too little for their distance from zero. {reason}, which cannot tell "
        "them apart. Subtract a constant from the targets, such as their mean."
    )
