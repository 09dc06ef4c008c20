"""Bfloat16 products on every device. XLA takes that precision as a hint, and a CPU ignores it."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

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
    if eqn.primitive.name not in ("dot_general", "conv_general_dilated"):
        settings = {name: _in_bodies(emulated, value) for name, value in eqn.params.items()}
        return tracing.bind(eqn.replace(params=settings), inputs)
    is_float32 = all(value.dtype == jnp.float32 for value in inputs)
    if not is_float32 or eqn.params["precision"] != (lax.Precision.DEFAULT,) * 2:
        return tracing.bind(eqn, inputs)
    widened = eqn.replace(params={**eqn.params, "preferred_element_type": jnp.dtype("float32")})
    rounded = [value.astype(jnp.bfloat16) for value in inputs]
    if emulated:  # Without the barrier, XLA may drop the rounding.
        rounded = [value.astype(jnp.float32) for value in lax.optimization_barrier(rounded)]
    return tracing.bind(widened, rounded)


def _in_bodies(emulated: bool, setting: Any) -> Any:
    """An operation's setting, rewritten if it is the body of a loop, a branch or a ``remat``."""
    if isinstance(setting, ClosedJaxpr):
        rule = functools.partial(_rule, emulated)
        return jax.make_jaxpr(lambda *a: tracing.run(setting, a, rule, inline=tracing.ALL_CALLS))(
            *setting.in_avals
        )
    if isinstance(setting, Jaxpr):
        return _in_bodies(emulated, ClosedJaxpr(setting, ())).jaxpr
    if isinstance(setting, tuple) and any(isinstance(item, ClosedJaxpr) for item in setting):
        return jax.tree.map(functools.partial(_in_bodies, emulated), setting)
    return setting
