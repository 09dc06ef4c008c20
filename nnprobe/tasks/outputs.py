"""From logits to a network's answer. The loss, the probes and the report all go through here."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import scipy  # Its subpackages are slow to import, and load when they are first used.
from jaxtyping import Float

from nnprobe.models.activations import step

OUTPUTS: Mapping[str, Callable[[Any], Any]] = {
    "softmax": jax.nn.softmax,
    "sigmoid": jax.nn.sigmoid,
    "linear": lambda logits: logits,
    "step": step,
}
_ON_HOST: Mapping[str, Callable[[np.ndarray], np.ndarray]] = {
    "softmax": lambda logits: scipy.special.softmax(logits, axis=-1),
    "sigmoid": lambda logits: scipy.special.expit(logits),
    "linear": lambda logits: logits,
    "step": lambda logits: np.heaviside(logits, 0),
}


def answers(logits: np.ndarray, output: str) -> np.ndarray:
    """The output units' values, in NumPy."""
    with np.errstate(invalid="ignore"):  # A diverged network answers NaN.
        return _ON_HOST[output](logits)


def class_scores(
    logits: Float[np.ndarray, "*batch output"], output: str
) -> Float[np.ndarray, "*batch class"]:
    """A value for each class. A single unit speaks for the second of two classes."""
    values = answers(logits, output)
    return np.concatenate([1 - values, values], axis=-1) if logits.shape[-1] == 1 else values


def decide(logits: Any, output: str) -> Any:
    """The predicted class, for NumPy or JAX logits. It never reads the saturating answer."""
    if logits.shape[-1] > 1:
        return logits.argmax(-1).astype(np.int32)
    return (logits[..., 0] > (0.5 if output == "linear" else 0.0)).astype(np.int32)
