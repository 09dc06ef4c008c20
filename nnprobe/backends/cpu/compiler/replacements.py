"""Operations in terms of simpler ones, which the compiler knows and which fill the registers."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.backends.cpu.compiler.random_bits import on_key_data
from nnprobe.models import tracing

_PRODUCTS = ("dot_general", "conv_general_dilated")
_MOST_CELLS = 16  # of a pooling window, each of which is an operation to compile


def replacement(eqn: JaxprEqn) -> Callable[..., Array] | None:
    """A function of the operation's inputs that gives its result, if there is a better one."""
    name, settings = eqn.primitive.name, eqn.params
    inputs: list[Any] = [var.aval for var in eqn.invars]
    if name == "argmax" and jnp.issubdtype(inputs[0].dtype, jnp.floating):
        return lambda x: _argmax(x, settings["axes"][0]).astype(settings["index_dtype"])
    if name in _PRODUCTS and all(x.dtype == jnp.bfloat16 for x in inputs):
        return functools.partial(_in_float32, eqn)
    if name == "select_and_scatter_add" and _is_tiling_max_pool(settings):
        return functools.partial(_max_pool_gradient, window=settings["window_dimensions"])
    return on_key_data(eqn)


def _in_float32(eqn: JaxprEqn, *operands: Array) -> Array:
    widened = eqn.replace(params=eqn.params | {"preferred_element_type": None})
    (result,) = tracing.bind(widened, [x.astype(jnp.float32) for x in operands])
    return result.astype(eqn.params["preferred_element_type"] or jnp.bfloat16)


def _argmax(x: Array, axis: int) -> Array:
    """The position of the first NaN, or else of the first maximum."""
    largest = lax.broadcast_in_dim(x.max(axis), x.shape, [a for a in range(x.ndim) if a != axis])
    positions = lax.broadcasted_iota(jnp.int32, x.shape, axis)
    return jnp.where((x == largest) | (x != x), positions, x.shape[axis]).min(axis)


def _is_tiling_max_pool(settings: dict[str, Any]) -> bool:
    return (
        settings["select_prim"] is lax.ge_p
        and settings["window_dimensions"] == settings["window_strides"]
        and math.prod(settings["window_dimensions"]) <= _MOST_CELLS
        and not any(map(any, settings["padding"]))
    )


def _max_pool_gradient(gradient: Array, x: Array, window: tuple[int, ...]) -> Array:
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
