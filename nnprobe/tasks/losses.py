"""The losses that are known by name. Each gives one value for each example."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from nnprobe.tasks.outputs import OUTPUTS, decide

Loss = str | Callable[..., Array]
Logits = Float[Array, "example output"]
UNSAVED_LOSS = "your own"  # It stands for a user's function, which no file can hold.


def _targets(logits: Logits, y: Array) -> Logits:
    """What each output unit should answer."""
    if jnp.issubdtype(y.dtype, jnp.floating) or logits.shape[1] == 1:
        return y.reshape(logits.shape).astype(logits.dtype)
    return jax.nn.one_hot(y, logits.shape[1], dtype=logits.dtype)


@jax.custom_jvp
def _softmax_cross_entropy(logits: Logits, targets: Logits) -> Array:
    shifted = logits - logits.max(1, keepdims=True)
    return jnp.log(jnp.exp(shifted).sum(1)) - (targets * shifted).sum(1)


@_softmax_cross_entropy.defjvp
def _answer_minus_target(inputs: tuple, changes: tuple) -> tuple[Array, Array]:
    """The derivative in one step, for targets that are one-hot."""
    logits, targets = inputs
    exponentials = jnp.exp(logits - logits.max(1, keepdims=True))
    error = exponentials / exponentials.sum(1, keepdims=True) - targets
    return _softmax_cross_entropy(logits, targets), (error * changes[0]).sum(1)


def _cross_entropy(logits: Logits, y: Array, output: str) -> Array:
    if output == "softmax" and logits.shape[1] > 1 and jnp.issubdtype(y.dtype, jnp.integer):
        return _softmax_cross_entropy(logits, _targets(logits, y))
    if output == "softmax":
        return optax.softmax_cross_entropy(logits, _targets(logits, y))
    return optax.sigmoid_binary_cross_entropy(logits, _targets(logits, y)).sum(1)


def _squared_error(logits: Logits, y: Array, output: str) -> Array:
    return 0.5 * jnp.square(OUTPUTS[output](logits) - _targets(logits, y)).sum(1)


def _absolute_error(logits: Logits, y: Array, output: str) -> Array:
    """``abs`` has the slope 1 at 0, which would move a step unit that is exactly right."""
    error = OUTPUTS[output](logits) - _targets(logits, y)
    return (jnp.where(error == 0, 0, jnp.abs(error)) if output == "step" else jnp.abs(error)).sum(1)


def _perceptron(logits: Logits, y: Array, output: str) -> Array:
    """Its gradient is (answer − target) × input, so plain SGD on it is Rosenblatt's rule."""
    error = _targets(logits, decide(logits, output)) - _targets(logits, y)
    return (error * logits).sum(1)


LOSSES: Mapping[str, Callable[[Logits, Array, str], Array]] = {
    "cross_entropy": _cross_entropy,
    "squared_error": _squared_error,
    "absolute_error": _absolute_error,
    "perceptron": _perceptron,
}
