"""A small convolutional network."""

from typing import Any

import flax.linen as nn
from flax.linen.kw_only_dataclasses import field
from jaxtyping import Array, Float

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError
from nnprobe.models.activations import Activation, activation_function
from nnprobe.models.built_in import BuiltIn
from nnprobe.models.initialisers import (
    layer_initialisers,
    output_initialisers,
)


class CNN(BuiltIn):
    """``depth`` convolutions, each with its activation and 2×2 max pooling, then ``Dense_0``.

    ``Conv_0`` has ``width`` filters, and each later layer twice as many as the one before.
    A convolution pads its input only where that is smaller than twice ``kernel_size``.

    Args:
        width: Filters in the first layer.
        depth: The number of convolutions.
        activation, init, outputs: As for `MLP`.
        kernel_size: The side of each filter.

    Example:
        >>> nnp.CNN(16, depth=1, kernel_size=3).width
        16
    """

    width: int = 8
    depth: int = 2
    activation: str | Activation = "relu"
    kernel_size: int = field(default=5, kw_only=True)

    def __post_init__(self, init: Any) -> None:
        self.width = whole_number("width", self.width)
        self.depth = whole_number("A CNN's depth", self.depth)
        self.kernel_size = whole_number("kernel_size", self.kernel_size)
        super().__post_init__(init)

    @property
    def is_simple(self) -> bool:
        return True

    @property
    def layer_names(self) -> list[str]:
        return [*(f"Conv_{index}" for index in range(self.depth)), "Dense_0"]

    @nn.compact
    def __call__(
        self, x: Float[Array, "example height width channel"]
    ) -> Float[Array, "example output"]:
        if self.outputs is None:
            raise NnprobeError("Outside train, CNN needs its number of outputs: CNN(outputs=10).")
        if x.ndim != 4:
            raise NnprobeError(
                "A CNN needs images of shape (height, width, channel), but the inputs have shape "
                f"{x.shape[1:]}. Use an MLP."
            )
        initialisers = layer_initialisers(self.initialiser)
        size = self.kernel_size
        for layer in range(self.depth):
            padding = "VALID" if min(x.shape[1:3]) >= 2 * size else "SAME"
            x = nn.Conv(self.width * 2**layer, (size, size), padding=padding, **initialisers)(x)
            x = activation_function(self.activation)(x)
            if min(x.shape[1:3]) >= 2:
                x = nn.max_pool(x, (2, 2), strides=(2, 2))
        last = output_initialisers(self.initialiser, self.width)
        return nn.Dense(self.outputs, **last)(x.reshape(x.shape[0], -1))
