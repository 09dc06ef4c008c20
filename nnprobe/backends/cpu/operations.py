"""Operations that XLA runs one element at a time on a CPU, in forms that it can vectorise."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.backends.cpu.views import copied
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
    if name == "gather" and _takes_rows(eqn, *inputs):
        return [_rows(inputs[0], inputs[1], settings["fill_value"])]
    return tracing.bind(eqn, inputs)


def with_reciprocals(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    """A rule for optimizers, whose divisions take most of their time. XLA does so for constants."""
    if eqn.primitive.name == "div" and jnp.result_type(*inputs) == jnp.float32:
        array, divisor = inputs
        if jnp.ndim(array) and not jnp.ndim(divisor):
            return [array * lax.optimization_barrier(1 / jnp.asarray(divisor))]
    return tracing.bind(eqn, inputs)


def _takes_rows(eqn: JaxprEqn, table: Array, tokens: Array) -> bool:
    """Whether this looks tokens up in a small embedding."""
    return (
        table.ndim == 2
        and len(table) <= tokens.size
        and table.dtype == jnp.float32
        and eqn.params["mode"] == lax.GatherScatterMode.FILL_OR_DROP
        and tuple(eqn.params["dimension_numbers"]) == ((tokens.ndim - 1,), (0,), (0,), (), ())
        and eqn.params["slice_sizes"][1] == table.shape[1]
    )


def _rows(table: Array, tokens: Array, fill: float) -> Array:
    """Unknown tokens get an extra row, so that whole rows are copied with no test inside."""
    tokens, count = tokens[..., 0].astype(jnp.int32), len(table)
    rows = jnp.where((tokens >= 0) & (tokens < count), tokens, count)
    table = copied(jnp.concatenate([table, jnp.full_like(table[:1], fill)]))
    rows = lax.optimization_barrier(rows)
    return lax.optimization_barrier(
        table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
    )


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
