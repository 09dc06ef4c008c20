"""The multilayer perceptron."""

from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn
import numpy as np
from flax.linen.kw_only_dataclasses import field
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError
from nnprobe.models.activations import Activation, activation_function
from nnprobe.models.built_in import BuiltIn
from nnprobe.models.initialisers import (
    MUP_BASE_WIDTH,
    layer_initialisers,
    output_initialisers,
)
from nnprobe.trees import Tree


class MLP(BuiltIn):
    """A multilayer perceptron, whose layers are named ``Dense_0``, ``Dense_1``, …

    Args:
        width: Units in each hidden layer.
        depth: The number of hidden layers. 0 is the linear classifier.
        activation: relu, sigmoid, tanh, step, gelu, silu, leaky_relu, or a function.
        hidden: Each layer's own size, such as ``(4, 2)``, in place of ``width`` and ``depth``.
        init: lecun, he, glorot, normal, uniform, zeros, mup, or a Flax initialiser.
        outputs: Output units. `train` fills them in from the data.

    Example:
        >>> nnp.MLP(64, depth=2).sizes
        (64, 64)
    """

    width: int = 32
    depth: int = 1
    activation: str | Activation = "relu"
    hidden: Sequence[int] | None = field(default=None, kw_only=True)

    def __post_init__(self, init: Any) -> None:
        if np.ndim(self.width):
            raise NnprobeError(
                f"width is one number, not {self.width!r}. For layers of different sizes use "
                "MLP(hidden=(4, 2)); to sweep over widths use grid(MLP, width=[4, 2])."
            )
        self.depth = whole_number("depth", self.depth, least=0)
        self.width = whole_number("width", self.width, least=min(self.depth, 1))
        if self.hidden is not None:
            if np.ndim(self.hidden) != 1:
                raise NnprobeError(
                    f"hidden is a tuple of layer sizes such as (4, 2), not {self.hidden!r}. In a "
                    "grid, a list is an axis: write hidden=(4, 2) or hidden=[(4, 2), (8, 4)]."
                )
            self.hidden = tuple(whole_number("A layer's size", n) for n in self.hidden)
        super().__post_init__(init)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of units in each hidden layer."""
        return (self.width,) * self.depth if self.hidden is None else tuple(self.hidden)

    @classmethod
    def used_arguments(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """``hidden`` stands for ``width`` and ``depth``. A linear model has no activation."""
        used = dict(given)
        width, depth, hidden = used.pop("width"), used.pop("depth"), used.pop("hidden")
        used["hidden"] = (width,) * depth if hidden is None else tuple(hidden)
        if not used["hidden"]:
            used.pop("activation", None)
        return used

    @property
    def is_simple(self) -> bool:
        return True

    @property
    def layer_names(self) -> list[str]:
        return [f"Dense_{index}" for index in range(len(self.sizes) + 1)]

    @property
    def is_dense_chain(self) -> bool:
        return True

    @nn.compact
    def __call__(self, x: Float[Array, "example *input"]) -> Float[Array, "example output"]:
        if self.outputs is None:
            raise NnprobeError("Outside train, MLP needs its number of outputs: MLP(outputs=10).")
        initialisers = layer_initialisers(self.initialiser)
        x = x.reshape(x.shape[0], -1)
        for size in self.sizes:
            x = activation_function(self.activation)(nn.Dense(size, **initialisers)(x))
        width = self.sizes[-1] if self.sizes else MUP_BASE_WIDTH
        return nn.Dense(self.outputs, **output_initialisers(self.initialiser, width))(x)


def mlp_from_layers(
    layers: Sequence[tuple[ArrayLike, ArrayLike]], activation: str, *, thresholds: bool
) -> tuple[MLP, Tree]:
    """The model and its parameters for `Network.from_weights`."""
    params: Tree = {}
    for index, (weights, offsets) in enumerate(layers):
        kernel, bias = np.array(weights, np.float32), np.array(offsets, np.float32, ndmin=1)
        kernel = kernel[:, None] if kernel.ndim == 1 else kernel
        if kernel.ndim != 2 or bias.shape != kernel.shape[1:]:
            raise NnprobeError(
                f"Layer {index} has W of shape {kernel.shape} and b of shape {bias.shape}. "
                "Expected (inputs, units) and (units,). For PyTorch, use Network.from_torch."
            )
        params[f"Dense_{index}"] = {"kernel": kernel, "bias": 0 - bias if thresholds else bias}
    if not params:
        raise NnprobeError("from_weights needs at least one (W, b).")
    *hidden, last = (len(layer["bias"]) for layer in params.values())
    return MLP(activation=activation, hidden=tuple(hidden), outputs=last), params
