"""Operations in terms of simpler ones, which the compiler knows and which fill the registers."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.backends.cpu.compiler.random_bits import on_key_data
from nnprobe.models import gradients, tracing

_PRODUCTS = ("dot_general", "conv_general_dilated")


def replacement(eqn: JaxprEqn) -> Callable[..., Array] | None:
    """A function of the operation's inputs that gives its result, if there is a better one."""
    name, settings = eqn.primitive.name, eqn.params
    inputs: list[Any] = [var.aval for var in eqn.invars]
    if name == "argmax" and jnp.issubdtype(inputs[0].dtype, jnp.floating):
        return lambda x: _argmax(x, settings["axes"][0]).astype(settings["index_dtype"])
    if name in _PRODUCTS and all(x.dtype == jnp.bfloat16 for x in inputs):
        return functools.partial(_in_float32, eqn)
    if gradients.is_max_pool_gradient(eqn):
        return functools.partial(gradients.max_pool_gradient, settings)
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
