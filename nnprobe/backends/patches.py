"""Convolutions as patches and a matrix product.

Under ``vmap`` over members, XLA's convolutions become grouped ones, whose gradient is slow on GPUs.
"""

import itertools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.models import tracing


def without_convolutions(function: Callable) -> Callable:
    """``function``, with its ungrouped convolutions rewritten, or unchanged if rewriting fails."""

    def call(*arguments: Any) -> Any:
        try:
            return tracing.rewritten(function, _rule, ["jit"])(*arguments)
        except Exception:  # A fault in the function itself is raised again here.
            return function(*arguments)

    return call


def _rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    settings = eqn.params
    is_convolution = eqn.primitive.name == "conv_general_dilated"
    if is_convolution and settings["feature_group_count"] == settings["batch_group_count"] == 1:
        return [_convolve(inputs[0], inputs[1], eqn.outvars[0].aval, settings)]
    return tracing.bind(eqn, inputs)


def _convolve(x: Array, kernel: Array, result: Any, settings: dict[str, Any]) -> Array:
    (example, channel, *space), (filters, reads, *window), out = settings["dimension_numbers"]
    x, kernel = x.transpose(example, *space, channel), kernel.transpose(*window, reads, filters)
    gaps = [
        (*ends, step - 1)
        for ends, step in zip(settings["padding"], settings["lhs_dilation"], strict=True)
    ]
    x = lax.pad(x, jnp.zeros((), x.dtype), [(0, 0, 0), *gaps, (0, 0, 0)])
    sizes = [result.shape[axis] for axis in out[2:]]

    def shifted(offsets: tuple[int, ...]) -> Array:
        axes = zip(
            offsets, settings["rhs_dilation"], sizes, settings["window_strides"], strict=True
        )
        spans = [slice(at * gap, at * gap + (n - 1) * step + 1, step) for at, gap, n, step in axes]
        return x[:, *spans]

    offsets = itertools.product(*map(range, kernel.shape[:-2]))
    product = jnp.dot(
        jnp.concatenate(list(map(shifted, offsets)), axis=-1),
        kernel.reshape(-1, kernel.shape[-1]),
        precision=settings["precision"],
        preferred_element_type=result.dtype,
    )
    return jnp.moveaxis(product, range(product.ndim), (out[0], *out[2:], out[1]))
