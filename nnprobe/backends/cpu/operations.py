"""Operations that XLA runs one element at a time on a CPU, in forms that it can vectorise."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.models import tracing

_MOST_TOKENS = 64  # Beyond this, a product with one-hot rows costs more than it saves.
_OVER_ROWS = (((0,), (0,)), ((), ()))


def vectorised(function: Callable) -> Callable:
    """``function``, rewritten. It cannot be differentiated."""
    return tracing.rewritten(function, _rule, tracing.ALL_CALLS)


def _rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    name, settings = eqn.primitive.name, eqn.params
    if name == "argmax" and jnp.issubdtype(inputs[0].dtype, jnp.floating):
        return [_argmax(inputs[0], settings["axes"][0]).astype(settings["index_dtype"])]
    if name == "scatter-add" and _adds_to_rows(eqn, *inputs):
        table, tokens, gradients = inputs
        rows = gradients.reshape(-1, table.shape[1])
        return [table + lax.dot_general(rows, _one_hot(tokens, table), _OVER_ROWS, "highest").T]
    if name == "gather" and _takes_rows(eqn, *inputs):
        table, tokens = inputs
        rows = jnp.dot(_one_hot(tokens, table), table, precision="highest")
        is_inside = ((tokens >= 0) & (tokens < len(table))).reshape(-1, 1)
        filler = np.nan if settings["fill_value"] is None else settings["fill_value"]
        return [jnp.where(is_inside, rows, filler).reshape(*tokens.shape[:-1], -1)]
    return tracing.bind(eqn, inputs)


def _one_hot(tokens: Array, table: Array) -> Array:
    return (tokens.reshape(-1, 1) == jnp.arange(len(table))[None]).astype(table.dtype)


def _argmax(x: Array, axis: int) -> Array:
    """The first position that is not below the maximum."""
    largest = lax.broadcast_in_dim(x.max(axis), x.shape, [a for a in range(x.ndim) if a != axis])
    positions = lax.broadcasted_iota(jnp.int32, x.shape, axis)
    return jnp.where(x < largest, x.shape[axis], positions).min(axis)


def _is_small_table(table: Array) -> bool:
    return table.ndim == 2 and len(table) <= _MOST_TOKENS and table.dtype == jnp.float32


def _takes_rows(eqn: JaxprEqn, table: Array, tokens: Array) -> bool:
    """Whether this looks up a small embedding."""
    return (
        _is_small_table(table)
        and eqn.params["mode"] == lax.GatherScatterMode.FILL_OR_DROP
        and tuple(eqn.params["dimension_numbers"]) == ((tokens.ndim - 1,), (0,), (0,), (), ())
        and eqn.params["slice_sizes"] == (1, table.shape[1])
    )


def _adds_to_rows(eqn: JaxprEqn, table: Array, tokens: Array, gradients: Array) -> bool:
    """Whether this is the gradient of a small embedding."""
    axes = eqn.params["dimension_numbers"]
    return (
        _is_small_table(table)
        and eqn.params["mode"] != lax.GatherScatterMode.CLIP
        and tuple(axes) == ((gradients.ndim - 1,), (0,), (0,), (), ())
        and gradients.shape[-1] == table.shape[1]
    )
