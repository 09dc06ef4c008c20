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
_MOST_TOKENS = 64  # Beyond this, a product with one-hot rows costs more than it saves.


def replacement(eqn: JaxprEqn) -> Callable[..., Array] | None:
    """A function of the operation's inputs that gives its result, if there is a better one."""
    name, settings = eqn.primitive.name, eqn.params
    inputs: list[Any] = [var.aval for var in eqn.invars]
    if name == "argmax" and jnp.issubdtype(inputs[0].dtype, jnp.floating):
        return lambda x: _argmax(x, settings["axes"][0]).astype(settings["index_dtype"])
    if name == "scatter-add" and _adds_to_rows(eqn, *inputs):
        return _embedding_gradient
    if name in _PRODUCTS and all(x.dtype == jnp.bfloat16 for x in inputs):
        return functools.partial(_in_float32, eqn)
    if name == "select_and_scatter_add" and _is_tiling_max_pool(settings):
        return functools.partial(_max_pool_gradient, window=settings["window_dimensions"])
    return on_key_data(eqn)


def _in_float32(eqn: JaxprEqn, *operands: Array) -> Array:
    widened = eqn.replace(params=eqn.params | {"preferred_element_type": None})
    (result,) = tracing.bind(widened, [x.astype(jnp.float32) for x in operands])
    return result.astype(eqn.params["preferred_element_type"] or jnp.bfloat16)


def _embedding_gradient(table: Array, tokens: Array, gradients: Array) -> Array:
    one_hot = (jnp.arange(len(table))[:, None] == tokens.reshape(1, -1)).astype(table.dtype)
    return table + jnp.dot(one_hot, gradients.reshape(-1, table.shape[1]), precision="highest")


def _argmax(x: Array, axis: int) -> Array:
    """The first position that is not below the maximum."""
    largest = lax.broadcast_in_dim(x.max(axis), x.shape, [a for a in range(x.ndim) if a != axis])
    positions = lax.broadcasted_iota(jnp.int32, x.shape, axis)
    return jnp.where(x < largest, x.shape[axis], positions).min(axis)


def _adds_to_rows(eqn: JaxprEqn, table: Array, tokens: Array, gradients: Array) -> bool:
    """Whether this is the gradient of a small embedding."""
    axes = eqn.params["dimension_numbers"]
    return (
        table.ndim == 2
        and table.shape[0] <= _MOST_TOKENS
        and table.dtype == jnp.float32
        and eqn.params["mode"] != lax.GatherScatterMode.CLIP
        and tuple(axes) == ((gradients.ndim - 1,), (0,), (0,), (), ())
        and gradients.shape[-1] == table.shape[1]
    )


def _is_tiling_max_pool(settings: dict[str, Any]) -> bool:
    return (
        settings["select_prim"] is lax.ge_p
        and settings["window_dimensions"] == settings["window_strides"]
        and math.prod(settings["window_dimensions"]) <= _MOST_CELLS
        and not any(map(any, settings["padding"]))
    )


def _max_pool_gradient(gradient: Array, x: Array, window: tuple[int, ...]) -> Array:
    """Among a tile's equal maxima the first takes the whole gradient, as in XLA."""
    covered = [tiles * length for tiles, length in zip(gradient.shape, window, strict=True)]
    cells = [lax.slice(x, start, covered, window) for start in np.ndindex(window)]
    largest = functools.reduce(jnp.maximum, cells)
    place = jnp.int32(len(cells) - 1)
    for index in reversed(range(len(cells) - 1)):
        place = jnp.where(cells[index] == largest, index, place)
    tiles = [n for length in gradient.shape for n in (length, 1)]
    numbers = np.arange(len(cells), dtype=np.int32).reshape([n for w in window for n in (1, w)])
    place = jnp.broadcast_to(place, gradient.shape).reshape(tiles)
    spread = jnp.where(place == numbers, gradient.reshape(tiles), 0).reshape(covered)
    return jnp.pad(spread, [(0, n - own) for n, own in zip(x.shape, covered, strict=True)])
