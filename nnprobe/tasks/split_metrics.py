"""Metrics of classes that exist only for a whole split. Each follows scikit-learn's definition."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from nnprobe.tasks.outputs import OUTPUTS, decide

Labels = Int[Array, " example"]
Logits = Float[Array, "example output"]

_CALIBRATION_BINS = 15  # as in Guo et al., "On calibration of modern neural networks"


def _auc(logits: Logits, y: Labels, output: str) -> Array:
    """The area under the ROC curve. For more than two classes, each against the rest, averaged."""
    if logits.shape[1] <= 2:  # Logits still rank examples whose probabilities have rounded to 1.
        scores = logits[:, -1:] - logits[:, :-1].sum(1, keepdims=True)
    else:
        scores = jax.nn.log_softmax(logits) if output == "softmax" else logits
    classes = jnp.arange(logits.shape[1]) if logits.shape[1] > 2 else jnp.ones(1, int)

    def one_class(scores: Array, positive: Array) -> Array:
        negatives = jnp.sort(jnp.where(y == positive, jnp.inf, scores))
        below = sum(jnp.searchsorted(negatives, scores, side) for side in ("left", "right"))
        return jnp.mean(below / (2 * jnp.sum(y != positive)), where=y == positive)

    return jnp.nanmean(jax.vmap(one_class, (1, 0))(scores, classes))


def _counts(logits: Logits, y: Labels, output: str) -> tuple[Array, Array, Array]:
    """For each class: its right answers, its examples, and the times that it was the answer."""
    classes = jnp.arange(max(logits.shape[1], 2))[None]
    actual, predicted = y[:, None] == classes, decide(logits, output)[:, None] == classes
    return (actual & predicted).sum(0), actual.sum(0), predicted.sum(0)


def _balanced_accuracy(logits: Logits, y: Labels, output: str) -> Array:
    """The mean recall of the classes that occur."""
    right, actual, _ = _counts(logits, y, output)
    return jnp.nanmean(right / actual)


def _f1(logits: Logits, y: Labels, output: str) -> Array:
    """That of the second of two classes. For more, the mean over classes."""
    right, actual, predicted = _counts(logits, y, output)
    scores = 2 * right / (actual + predicted)
    return jnp.nan_to_num(scores[1]) if len(scores) == 2 else jnp.nanmean(scores)


def _calibration_error(logits: Logits, y: Labels, output: str) -> Array:
    """The mean gap between the answers' confidence and their accuracy, in bins of equal width."""
    values = OUTPUTS[output](logits)
    confidence = values.max(1) if logits.shape[1] > 1 else jnp.maximum(values, 1 - values)[:, 0]
    bins = jnp.clip(jnp.ceil(confidence * _CALIBRATION_BINS) - 1, 0, _CALIBRATION_BINS - 1)
    gaps = confidence - (decide(logits, output) == y)
    in_bin = bins[:, None] == jnp.arange(_CALIBRATION_BINS)[None]
    return jnp.abs((in_bin * gaps[:, None]).sum(0)).sum() / len(y)


SPLIT_METRICS: Mapping[str, Callable[[Logits, Labels, str], Array]] = {
    "auc": _auc,
    "balanced_accuracy": _balanced_accuracy,
    "f1": _f1,
    "calibration_error": _calibration_error,
}


@dataclass(frozen=True)
class SplitMetric:
    """One of `SPLIT_METRICS`, for a network with this ``output``."""

    name: str
    output: str

    def __call__(self, logits: Logits, y: Array) -> Array:
        """Soft labels count as their likeliest class."""
        return SPLIT_METRICS[self.name](logits, y.argmax(1) if y.ndim > 1 else y, self.output)
