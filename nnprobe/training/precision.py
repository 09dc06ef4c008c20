"""Bfloat16 products on every device. XLA takes that precision as a hint, and a CPU ignores it."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn

from nnprobe.models import tracing

PRECISIONS = {
    "float32": "full single precision",
    "tensorfloat32": "10 bits of mantissa on GPUs that have it, float32 on a CPU",
    "bfloat16": "operands rounded to bfloat16, sums in float32",
}


def with_bfloat16_products(function: Callable, *, emulated: bool) -> Callable:
    """``function``, with the operands rounded in each product that was traced as bfloat16.

    An ``emulated`` product takes the rounded operands as float32, which gives the same terms.
    """
    return tracing.rewritten(function, functools.partial(_rule, emulated), tracing.ALL_CALLS)


def _rule(emulated: bool, eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    product = eqn.primitive.name in ("dot_general", "conv_general_dilated")
    if not product or eqn.params["precision"] != (lax.Precision.DEFAULT,) * 2:
        return tracing.bind(eqn, inputs)
    if any(value.dtype != jnp.float32 for value in inputs):
        return tracing.bind(eqn, inputs)
    widened = eqn.replace(params={**eqn.params, "preferred_element_type": jnp.dtype("float32")})
    rounded = [value.astype(jnp.bfloat16) for value in inputs]
    if emulated:  # Without the barrier, XLA may drop the rounding.
        rounded = [value.astype(jnp.float32) for value in lax.optimization_barrier(rounded)]
    return tracing.bind(widened, rounded)
