"""The initialisers that the built-in models know by name."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax.linen import initializers
from jaxtyping import Array

from nnprobe.checks import choose

Initializer = Callable[..., Array]

MUP_BASE_WIDTH = 32  # At this width, "mup" is "lecun".


def _uniform(key: Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> Array:
    return jax.random.uniform(key, shape, dtype, -1, 1)


# For the weights, and for the biases.
INITIALISERS: Mapping[str, tuple[Initializer, Initializer]] = {
    "lecun": (initializers.lecun_normal(), initializers.zeros),
    "mup": (initializers.lecun_normal(), initializers.zeros),
    "he": (initializers.he_normal(), initializers.zeros),
    "glorot": (initializers.glorot_uniform(), initializers.zeros),
    "normal": (initializers.normal(1.0), initializers.normal(1.0)),
    "gpt2": (initializers.normal(0.02), initializers.zeros),
    "uniform": (_uniform, _uniform),
    "zeros": (initializers.zeros, initializers.zeros),
}


def layer_initialisers(init: str | Initializer) -> dict[str, Any]:
    """A layer's ``kernel_init`` and ``bias_init``, from a name or a Flax initialiser."""
    if callable(init):
        return {"kernel_init": init}
    kernel, bias = choose("initialiser", init, INITIALISERS)
    return {"kernel_init": kernel, "bias_init": bias}


def output_initialisers(init: str | Initializer, width: int) -> dict[str, Any]:
    """The same for the output layer, whose variance under muP falls with the width squared."""
    if init != "mup":
        return layer_initialisers(init)
    scale = MUP_BASE_WIDTH / width
    return {"kernel_init": initializers.variance_scaling(scale, "fan_in", "truncated_normal")}
