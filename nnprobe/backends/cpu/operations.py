"""Operations that XLA runs one element at a time on a CPU, in forms that it can vectorise."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.models import tracing

_MOST_TOKENS = 64  # Beyond this, a product with one-hot rows costs more than it saves.


def vectorised(function: Callable) -> Callable:
    """``function``, rewritten. It cannot be differentiated."""
    return tracing.rewritten(function, _rule, tracing.ALL_CALLS)


def _rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    name, settings = eqn.primitive.name, eqn.params
    if name == "argmax" and jnp.issubdtype(inputs[0].dtype, jnp.floating):
        return [_argmax(inputs[0], settings["axes"][0]).astype(settings["index_dtype"])]
    if name == "scatter-add" and _adds_to_rows(eqn, *inputs):
        table, tokens, gradients = inputs
        one_hot = (jnp.arange(len(table))[:, None] == tokens.reshape(1, -1)).astype(table.dtype)
        rows = gradients.reshape(-1, table.shape[1])
        return [table + jnp.dot(one_hot, rows, precision="highest")]
    return tracing.bind(eqn, inputs)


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
        and len(table) <= _MOST_TOKENS
        and table.dtype == jnp.float32
        and eqn.params["mode"] != lax.GatherScatterMode.CLIP
        and tuple(axes) == ((gradients.ndim - 1,), (0,), (0,), (), ())
        and gradients.shape[-1] == table.shape[1]
    )
