"""The gradients of pooling and convolutions, in forms that XLA runs far faster on a CPU."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, JaxprEqn
from jaxtyping import Array

from nnprobe.models import tracing

_MOST_CELLS = 16  # of a pooling window, each of which is an operation to compile


def with_quick_gradients(function: Callable) -> Callable:
    """``function``, which takes gradients through a model, with quicker operations for them."""
    return tracing.rewritten(function, _rule, ["jit"])


def _rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    name, settings = eqn.primitive.name, eqn.params
    if is_max_pool_gradient(eqn):
        return [max_pool_gradient(settings, *inputs)]
    if name == "conv_general_dilated":
        return [_with_channels_last(eqn, *inputs)]
    if name in ("scan", "remat2"):
        body = settings["jaxpr"]
        body = body if isinstance(body, ClosedJaxpr) else ClosedJaxpr(body, [])

        def run(*given: Any) -> list[Any]:
            return tracing.run(body, given, _rule, inline=["jit"])

        if name == "remat2":  # The gradient's program already computes its values again.
            return run(*inputs)
        eqn = eqn.replace(params=settings | {"jaxpr": jax.make_jaxpr(run)(*body.in_avals)})
    return tracing.bind(eqn, inputs)


def _with_channels_last(eqn: JaxprEqn, x: Array, kernel: Array) -> Array:
    """A convolution in the only order of axes for which XLA has a quick one inside a loop."""
    (example, channel, *space), (filters, reads, *window), out = eqn.params["dimension_numbers"]
    last = x.ndim - 1
    usual = (0, last, *range(1, last))
    order = lax.ConvDimensionNumbers(usual, (last, last - 1, *range(last - 1)), usual)
    operands = [x.transpose(example, *space, channel), kernel.transpose(*window, reads, filters)]
    reordered = eqn.replace(params=eqn.params | {"dimension_numbers": order})
    return jnp.moveaxis(tracing.bind(reordered, operands)[0], usual, out)


def is_max_pool_gradient(eqn: JaxprEqn) -> bool:
    """Whether it is the gradient of max pooling in small windows."""
    return (
        eqn.primitive.name == "select_and_scatter_add"
        and eqn.params["select_prim"] is lax.ge_p
        and math.prod(eqn.params["window_dimensions"]) <= _MOST_CELLS
        and eqn.invars[0].aval.size > 0  # type: ignore[attr-defined]
        and jnp.issubdtype(eqn.outvars[0].aval.dtype, jnp.floating)  # type: ignore[attr-defined]
    )


def max_pool_gradient(settings: Mapping[str, Any], gradient: Array, x: Array) -> Array:
    """A window's gradient goes to one cell, chosen as XLA does among ties and NaN."""
    window, strides = (np.array(settings[f"window_{each}"]) for each in ("dimensions", "strides"))
    margins, counts = settings["padding"], np.array(gradient.shape)
    padded = lax.pad(x, jnp.array(-np.inf, x.dtype), [(low, high, 0) for low, high in margins])
    span, steps = (counts - 1) * strides + 1, strides.tolist()
    cells = [lax.slice(padded, at, (span + at).tolist(), steps) for at in np.ndindex(*window)]
    chosen, place = cells[0], jnp.zeros(gradient.shape, np.int32)
    for index, cell in enumerate(cells[1:], 1):
        stays = chosen >= cell
        chosen, place = jnp.where(stays, chosen, cell), jnp.where(stays, place, index)

    # Cut the inputs into tiles of one stride. A window reaches from its own into the next few.
    reach = -(-window // strides)
    numbers = np.arange(len(cells), dtype=np.int32).reshape(window)
    numbers = np.pad(numbers, [(0, n) for n in reach * strides - window], constant_values=-1)
    tiles, around = counts + reach - 1, [(n - 1, n - 1, 0) for n in reach.tolist()]
    place, gradient = (
        lax.pad(each, jnp.zeros((), each.dtype), around) for each in (place, gradient)
    )
    parts = []
    for shift in np.ndindex(*reach):
        first, within = (
            reach - 1 - shift,
            numbers[tuple(map(slice, shift * strides, shift * strides + strides))],
        )
        places, values = (
            lax.slice(each, first.tolist(), (first + tiles).tolist()).reshape(
                [n for count in tiles for n in (count, 1)]
            )
            for each in (place, gradient)
        )
        is_chosen = places == within.reshape([n for stride in steps for n in (1, stride)])
        parts.append(jnp.where(is_chosen, values, 0))
    spread = functools.reduce(jnp.add, parts).reshape(tiles * strides)
    ends = [
        (-low, n + low - have, 0)
        for n, have, (low, _) in zip(x.shape, spread.shape, margins, strict=True)
    ]
    return lax.pad(spread, jnp.zeros((), spread.dtype), ends)
