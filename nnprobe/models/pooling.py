"""The gradient of max pooling in elementwise operations. XLA's own is many times slower."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.models import tracing

_MOST_CELLS = 16  # of a pooling window, each of which is an operation to compile


def with_quick_pooling(gradient: Callable) -> Callable:
    """A function that takes a gradient, with `max_pool_gradient` wherever that applies."""

    def rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
        if not is_max_pool_gradient(eqn):
            return tracing.bind(eqn, inputs)
        return [max_pool_gradient(inputs[0], inputs[1], eqn.params["window_dimensions"])]

    return tracing.rewritten(gradient, rule, ["jit"])


def is_max_pool_gradient(eqn: JaxprEqn) -> bool:
    """Whether it is the gradient of max pooling, in small windows that tile their input."""
    settings = eqn.params
    return (
        eqn.primitive.name == "select_and_scatter_add"
        and settings["select_prim"] is lax.ge_p
        and settings["window_dimensions"] == settings["window_strides"]
        and math.prod(settings["window_dimensions"]) <= _MOST_CELLS
        and not any(map(any, settings["padding"]))
    )


def max_pool_gradient(gradient: Array, x: Array, window: tuple[int, ...]) -> Array:
    """A window's gradient goes to one cell, chosen as XLA does among ties and NaN."""
    covered = [tiles * length for tiles, length in zip(gradient.shape, window, strict=True)]
    cells = [lax.slice(x, start, covered, window) for start in np.ndindex(window)]
    chosen, place = cells[0], jnp.int32(0)
    for index, cell in enumerate(cells[1:], 1):
        stays = chosen >= cell
        chosen, place = jnp.where(stays, chosen, cell), jnp.where(stays, place, index)
    tiles = [n for length in gradient.shape for n in (length, 1)]
    numbers = np.arange(len(cells), dtype=np.int32).reshape([n for w in window for n in (1, w)])
    place = jnp.broadcast_to(place, gradient.shape).reshape(tiles)
    spread = jnp.where(place == numbers, gradient.reshape(tiles), 0).reshape(covered)
    return jnp.pad(spread, [(0, n - used) for n, used in zip(x.shape, covered, strict=True)])
