"""The changes to an MLP's or a CNN's weights that leave its function as it is.

Hidden units can be put in any order. A ReLU unit's incoming weights can be multiplied by a
positive number, and its outgoing ones divided by it. A tanh or sigmoid unit can be turned round,
since tanh(−z) = −tanh(z) and σ(−z) = 1 − σ(z), unless max pooling follows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from nnprobe.models.activations import ACTIVATIONS, activation_function
from nnprobe.models.cnn import CNN
from nnprobe.models.mlp import MLP
from nnprobe.trees import Tree

# The activations that can be turned round, each with the value that it turns about.
MIDDLES = {"tanh": 0.0, "sigmoid": 0.5}
# The activations for which the length of a unit's weights means nothing.
SCALE_FREE = ("relu", "leaky_relu", "step")

_BALANCING_ROUNDS = 30
_TINY = 1e-6


class LayerWeights(NamedTuple):
    """A layer's weights. ``position`` is a place in a filter, or in the last feature map."""

    kernel: Float[np.ndarray, "position source unit"]
    bias: Float[np.ndarray, " unit"]


class Reordering(NamedTuple):
    """A hidden layer's units in a new ``order``, then each multiplied by a ``factor``."""

    order: Int[np.ndarray, " unit"]
    factor: Float[np.ndarray, " unit"]


def activation_name(model: MLP | CNN) -> str:
    """The name of the model's activation, or ``""`` for a function that is none of those known."""
    return next((n for n, f in ACTIVATIONS.items() if model.activation in (n, f)), "")


def can_reorder(model: MLP | CNN) -> bool:
    """Whether the activation treats all units alike, which a user's own function may not."""
    if activation_name(model):
        return True
    function, rng = activation_function(model.activation), np.random.default_rng(0)
    for size in set(model.sizes) if isinstance(model, MLP) else {model.width}:
        sums, order = jnp.asarray(rng.normal(size=(4, size))), np.roll(np.arange(size), 1)
        values = np.asarray(function(sums))
        if values.shape != sums.shape or not np.allclose(
            function(sums[:, order]), values[:, order], atol=1e-5, equal_nan=True
        ):
            return False
    return True


def can_flip(model: MLP | CNN) -> bool:
    """Whether a unit's sign is arbitrary."""
    return isinstance(model, MLP) and activation_name(model) in MIDDLES


def to_layers(model: MLP | CNN, params: Tree) -> list[LayerWeights]:
    """Every layer from the input to the logits, in float64."""
    weights: list[LayerWeights] = []
    for name in _names(model):
        kernel, bias = (np.array(params[name][key], float) for key in LayerWeights._fields)
        sources = len(weights[-1].bias) if weights else kernel.shape[-2]
        weights.append(LayerWeights(kernel.reshape(-1, sources, len(bias)), bias))
    return weights


def to_params(model: MLP | CNN, weights: Sequence[LayerWeights], like: Tree) -> Tree:
    """The inverse of `to_layers`."""
    return {
        name: {
            key: value.reshape(like[name][key].shape).astype(like[name][key].dtype, order="C")
            for key, value in each._asdict().items()
        }
        for name, each in zip(_names(model), weights, strict=True)
    }


def _names(model: MLP | CNN) -> list[str]:
    if isinstance(model, CNN):
        return [*(f"Conv_{n}" for n in range(model.depth)), "Dense_0"]
    return [f"Dense_{n}" for n in range(len(model.sizes) + 1)]


def moved(
    weights: Sequence[LayerWeights], moves: Sequence[Reordering], middle: float = 0.0
) -> list[LayerWeights]:
    """The same function after a `Reordering` of each hidden layer. ``middle`` is from `MIDDLES`."""
    weights = list(weights)
    for layer, (order, factor) in enumerate(moves):
        own, after = weights[layer : layer + 2]
        outgoing = after.kernel[:, order]
        lost = 2 * middle * outgoing[:, factor < 0].sum((0, 1))
        weights[layer] = LayerWeights(own.kernel[..., order] * factor, own.bias[order] * factor)
        weights[layer + 1] = LayerWeights(outgoing / factor[:, None], after.bias + lost)
    return weights


def standard_form(
    weights: Sequence[LayerWeights], activation: str, output: str
) -> tuple[list[LayerWeights], list[Float[np.ndarray, " unit"]]]:
    """Weights that differ between equivalent networks only in their units' order and signs.

    Also the factor by which each hidden unit was multiplied on the way.
    """
    weights = list(weights)
    if output == "softmax":  # It ignores a shift common to all classes.
        weights[-1] = LayerWeights(*(each - each.mean(-1, keepdims=True) for each in weights[-1]))
    middle = MIDDLES.get(activation, 0.0)
    weights[1:] = [
        LayerWeights(kernel, bias + middle * kernel.sum((0, 1))) for kernel, bias in weights[1:]
    ]
    factors = [np.ones(len(each.bias)) for each in weights[:-1]]
    if activation in ("relu", "leaky_relu"):
        factors = _balancing(weights)
        return moved(
            weights, [Reordering(np.arange(len(factor)), factor) for factor in factors]
        ), factors
    for layer in range(len(factors)):
        (kernel, bias), after = weights[layer : layer + 2]
        length = np.sqrt(np.square(kernel).sum((0, 1)) + np.square(bias))
        # A unit with nothing coming in has no effect, so its outgoing weights all but vanish.
        kept = np.where(length > 0, 1, _TINY)
        weights[layer + 1] = after._replace(kernel=after.kernel * kept[:, None])
        if activation == "step":
            length[length == 0] = 1
            weights[layer] = LayerWeights(kernel / length, bias / length)
    return weights, factors


def _balancing(weights: Sequence[LayerWeights]) -> list[np.ndarray]:
    """Factors that give each unit's incoming and outgoing weights the same length.

    A unit with nothing on one side has no effect, so its other side shrinks to almost nothing.
    """
    squares = [np.square(each.kernel).sum(0) for each in weights]
    gains = [np.ones(len(squares[0])), *(np.ones(len(each.bias)) for each in weights)]  # Squared.

    def incoming(layer: int) -> np.ndarray:
        return 1 / gains[layer] @ squares[layer] + np.square(weights[layer].bias)

    hidden = range(len(weights) - 1)
    for layer in hidden:  # Starting from unit length, the result forgets the scales that came in.
        size = incoming(layer)
        gains[layer + 1] = np.divide(1, size, out=np.full_like(size, _TINY**-2), where=size > 0)
    for layer in list(hidden) * (_BALANCING_ROUNDS if len(hidden) > 1 else 1):
        before, after = incoming(layer), squares[layer + 1] @ gains[layer + 2]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            choices = [np.sqrt(after) / np.sqrt(before), _TINY**2 / before, after / _TINY**2]
        gain = np.select([(before > 0) & (after > 0), before > 0, after > 0], choices, 1.0)
        gains[layer + 1] = np.clip(gain, 1e-80, 1e80)
    return [np.sqrt(gain) for gain in gains[1:-1]]
