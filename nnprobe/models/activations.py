"""The activations that the built-in models know by name."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
from jaxtyping import Array

from nnprobe.checks import choose

Activation = Callable[[Array], Array]


@jax.custom_jvp
def step(z: Array) -> Array:
    """1 above zero and 0 otherwise.

    Its true slope is zero, so it would never learn. Gradients use the sigmoid's slope instead.
    """
    return jnp.where(jnp.isnan(z), z, (z > 0).astype(z.dtype))


@step.defjvp
def _step_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return step(*primals), jax.jvp(jax.nn.sigmoid, primals, tangents)[1]


ACTIVATIONS: Mapping[str, Activation] = {
    "relu": jax.nn.relu,
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "step": step,
    "gelu": jax.nn.gelu,
    "silu": jax.nn.silu,
    "leaky_relu": jax.nn.leaky_relu,
}


def activation_function(activation: str | Activation) -> Activation:
    """A named activation, or the user's own."""
    return activation if callable(activation) else choose("activation", activation, ACTIVATIONS)
