"""What a network's logits stand for. Only this knows classes from real targets."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nnprobe.checks import choose
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.models import outputs
from nnprobe.models.losses import LOSSES, Logits, Loss

_MOST_NAMED_TARGETS = 16


@dataclass(frozen=True)
class ClassHead:
    """Logits for classes, which ``output`` turns into answers."""

    output: str
    default_loss = "cross_entropy"
    history_dtype = np.float32

    def check_loss(self, loss: str) -> None:
        """Refuse a named loss that has no meaning here."""
        choose("loss", loss, LOSSES)
        if loss == "cross_entropy" and self.output == "linear":
            raise NnprobeError(
                "Cross-entropy needs probabilities, and output='linear' gives none. "
                "Use loss='squared_error', or a softmax or sigmoid output."
            )

    def labels(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A split's labels as the device takes them, and what `errors` must know of the split."""
        return y.astype(np.int32, copy=False), np.zeros(0, np.float32)

    def named_loss(self, loss: str, logits: Logits, y: Array) -> Float[Array, " example"]:
        """The loss that is optimised."""
        return LOSSES[loss](logits, y, self.output)

    def for_user(self, logits: Logits) -> Logits:
        """The logits as a user's loss or metric gets them."""
        return logits

    def errors(self, logits: Logits, y: Array, split: Array, *, detailed: bool) -> dict[str, Array]:
        """What is averaged over examples for the built-in metrics."""
        return {"accuracy": outputs.decide(logits, self.output) == y}

    def error_names(self, *, detailed: bool) -> list[str]:
        """The keys of `errors`."""
        return ["accuracy"]

    def metrics(self, means: dict[str, np.ndarray], loss: Loss | None) -> dict[str, np.ndarray]:
        """The metrics, from the means of `errors` and of the loss."""
        return means

    def answers(self, logits: np.ndarray) -> np.ndarray:
        """The output units' values."""
        return outputs.answers(logits, self.output)

    def predict(self, logits: np.ndarray) -> np.ndarray:
        """Each example's class."""
        return outputs.decide(logits, self.output)


@dataclass(frozen=True)
class TargetHead:
    """Logits for real targets, which are learned after ``scaling``.

    Errors stay near 1 on the device, where their squares could overflow, and get their units back
    on the host. ``shape`` is that of one example's targets in the data.
    """

    scaling: Scaling | None = None
    names: tuple[str, ...] = ()
    shape: tuple[int, ...] | None = None
    output = "linear"
    default_loss = "squared_error"
    history_dtype = np.float64

    def check_loss(self, loss: str) -> None:
        choose("loss", loss, LOSSES)
        if loss not in ("squared_error", "absolute_error"):
            raise NnprobeError(
                f"The loss {loss!r} is for classes, and these targets are real numbers. Use "
                "'squared_error' or 'absolute_error'."
            )

    def labels(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The split is known by each target's weight in R², which is 0 for a constant one."""
        y = y.reshape(len(y), -1)
        variance = np.square(y.std(0, dtype=np.float64) / self._scales(y.shape[1]))
        varies = np.ptp(y, axis=0) > 0
        weights = np.divide(1, variance * varies.sum(), out=np.zeros_like(variance), where=varies)
        return y.astype(np.float32), np.where(varies.any(), weights, np.nan).astype(np.float32)

    def named_loss(self, loss: str, logits: Logits, y: Array) -> Float[Array, " example"]:
        return LOSSES[loss](logits, self._scaled(y), self.output)

    def for_user(self, logits: Any) -> Any:
        return self.scaling.undo(logits) if self.scaling else logits

    def errors(self, logits: Logits, y: Array, split: Array, *, detailed: bool) -> dict[str, Array]:
        """``detailed`` adds each target's own."""
        error, scales = logits - self._scaled(y), self._scales(y.shape[1])
        relative = error * (scales / scales.max()).astype(np.float32)[None]
        unexplained = jnp.square(error) * split[None]
        found = {
            "rmse": jnp.square(relative).mean(1),
            "mae": jnp.abs(relative).mean(1),
            "r2": unexplained.sum(1),
        }
        for index, name in enumerate(self._own_names if detailed else ()):
            share = jnp.where(split[index] > 0, (split > 0).sum(), jnp.nan)
            found[f"rmse_{name}"] = jnp.square(error[:, index])
            found[f"mae_{name}"] = jnp.abs(error[:, index])
            found[f"r2_{name}"] = unexplained[:, index] * share
        return found

    def error_names(self, *, detailed: bool) -> list[str]:
        suffixes = ["", *(f"_{name}" for name in self._own_names if detailed)]
        return [metric + suffix for suffix in suffixes for metric in ("rmse", "mae", "r2")]

    def metrics(self, means: dict[str, np.ndarray], loss: Loss | None) -> dict[str, np.ndarray]:
        """A named loss is reported in the targets' units, too."""
        found, scales = dict(means), self._scales(len(self.names))
        units = {"": scales.max()} | {f"_{n}": s for n, s in zip(self.names, scales, strict=True)}
        for suffix in (suffix for suffix in units if f"rmse{suffix}" in means):
            found[f"rmse{suffix}"] = np.sqrt(means[f"rmse{suffix}"]) * units[suffix]
            found[f"mae{suffix}"] = means[f"mae{suffix}"] * units[suffix]
            found[f"r2{suffix}"] = 1 - means[f"r2{suffix}"]
        if loss == "squared_error":
            found["loss"] = 0.5 * len(self.names) * np.square(found["rmse"])
        elif loss == "absolute_error":
            found["loss"] = len(self.names) * found["mae"]
        return found

    def answers(self, logits: np.ndarray) -> np.ndarray:
        return self.for_user(logits)

    def predict(self, logits: np.ndarray) -> np.ndarray:
        """Each example's targets, in the shape that the data has them in."""
        values = self.answers(logits)
        return values[:, 0] if values.shape[1] == 1 and self.shape != (1,) else values

    @property
    def _own_names(self) -> tuple[str, ...]:
        return self.names if 1 < len(self.names) <= _MOST_NAMED_TARGETS else ()

    def _scaled(self, y: Array) -> Array:
        return self.scaling(y) if self.scaling else y

    def _scales(self, count: int) -> np.ndarray:
        return np.abs(
            np.broadcast_to(self.scaling.scale if self.scaling else 1, count), dtype=float
        )


Head = ClassHead | TargetHead


def default_output(units: int, *, regression: bool) -> str:
    """What turns the logits into an answer when nothing is said."""
    return "linear" if regression else "softmax" if units > 1 else "sigmoid"


def target_names(names: tuple[str, ...] | None, count: int) -> tuple[str, ...]:
    """The targets' own names, or ``y``, or ``y1``, ``y2``, …"""
    return names or (("y",) if count == 1 else tuple(f"y{n + 1}" for n in range(count)))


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
