"""Any model's 2-D convolutions and max pooling, as slices and one matrix product each.

Inside a loop, XLA's own are many times slower on a CPU. Here the examples are the last axis, so
that every slice copies long runs of memory.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array, Float

from nnprobe.models import tracing

_MOST_OFFSETS = 16  # Each offset within a window is an operation to compile.
_STORED = (1, 3, 2, 0)  # (height, channel, width, example)
_RESTORED = (3, 0, 2, 1)


def with_patches(function: Callable) -> Callable:
    """``function``, with its convolutions and pooling rewritten."""
    return tracing.rewritten(function, _rule, ["jit"])


def _rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    settings = eqn.params
    if eqn.primitive.name == "conv_general_dilated" and _is_plain_convolution(eqn):
        return [_convolve(inputs[0], inputs[1], settings)]
    if eqn.primitive.name == "reduce_window_max" and _is_tiling_pool(settings):
        return [_max_pool(inputs[0], *settings["window_dimensions"][1:3])]
    return tracing.bind(eqn, inputs)


def _is_plain_convolution(eqn: JaxprEqn) -> bool:
    settings, kernel = eqn.params, eqn.invars[1].aval.shape  # type: ignore[attr-defined]
    return (
        settings["dimension_numbers"] == ((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2))
        and settings["feature_group_count"] == settings["batch_group_count"] == 1
        and {*settings["lhs_dilation"], *settings["rhs_dilation"]} == {1}
        and settings["preferred_element_type"] is None
        and kernel[1] <= _MOST_OFFSETS
    )


def _is_tiling_pool(settings: dict[str, Any]) -> bool:
    window = settings["window_dimensions"]
    return (
        len(window) == 4
        and window[0] == window[3] == 1
        and window[1] * window[2] <= _MOST_OFFSETS
        and window == settings["window_strides"]
        and not any(map(any, settings["padding"]))
        and set(settings["base_dilation"]) == set(settings["window_dilation"]) == {1}
    )


def _convolve(
    x: Float[Array, "example height width channel"], kernel: Array, settings: dict[str, Any]
) -> Array:
    height, width, _, filters = kernel.shape
    x = x.transpose(_STORED)
    (top, bottom), (left, right) = settings["padding"]
    padding = [(top, bottom, 0), (0, 0, 0), (left, right, 0), (0, 0, 0)]
    # Without the barrier, XLA computes x afresh for every shifted copy.
    x = lax.optimization_barrier(lax.pad(x, jnp.zeros((), x.dtype), padding))
    down, across = settings["window_strides"]
    span = x.shape[2] - width + 1
    shifted = jnp.concatenate([x[:, :, at : at + span : across] for at in range(width)], axis=1)
    result = _row_products(
        kernel.reshape(-1, filters).T,
        shifted.reshape(*shifted.shape[:2], -1),
        height,
        down,
        settings["precision"],
    )
    return result.reshape(-1, filters, *shifted.shape[2:]).transpose(_RESTORED)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3, 4))
def _row_products(
    kernel: Float[Array, "filter patch"],
    shifted: Float[Array, "row offset position"],
    height: int,
    stride: int,
    precision: Any,
) -> Float[Array, "output_row filter position"]:
    """One product for each row of the output, whose patches fit in a core's cache."""

    def row(top: Array) -> Array:
        return jnp.dot(kernel, _patches(shifted, top, height), precision=precision)

    return lax.map(row, jnp.arange(0, len(shifted) - height + 1, stride))


def _patches(shifted: Array, top: Array, height: int) -> Array:
    return lax.dynamic_slice_in_dim(shifted, top, height).reshape(-1, shifted.shape[2])


def _row_products_forward(kernel: Array, shifted: Array, *settings: Any) -> tuple[Array, tuple]:
    return _row_products(kernel, shifted, *settings), (kernel, shifted)


def _row_products_backward(
    height: int, stride: int, precision: Any, inputs: tuple, gradient: Array
) -> tuple[Array, Array]:
    kernel, shifted = inputs

    def to_kernel(row: Array, total: Array) -> Array:
        patches = _patches(shifted, row * stride, height)
        return total + jnp.dot(patches, gradient[row].T, precision=precision)

    def to_input(row: Array, total: Array) -> Array:
        share = jnp.dot(kernel.T, gradient[row], precision=precision)
        summed = _patches(total, row * stride, height) + share
        rows = summed.reshape(height, *shifted.shape[1:])
        return lax.dynamic_update_slice_in_dim(total, rows, row * stride, 0)

    return (
        lax.fori_loop(0, len(gradient), to_kernel, jnp.zeros_like(kernel.T)).T,
        lax.fori_loop(0, len(gradient), to_input, jnp.zeros_like(shifted)),
    )


_row_products.defvjp(_row_products_forward, _row_products_backward)


def _max_pool(x: Array, height: int, width: int) -> Array:
    x = x.transpose(_STORED)
    rows, channels, columns, examples = x.shape
    rows, columns = rows // height, columns // width
    x = x[: rows * height, :, : columns * width]
    tiles = x.reshape(rows, height, channels, columns, width, examples)
    return _first_maximum(tiles, height, width).transpose(_RESTORED)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _first_maximum(tiles: Array, height: int, width: int) -> Array:
    """Each tile's maximum. Among equals the first takes the whole gradient, as in XLA."""
    return _maximum_and_place(tiles, height, width)[0]


def _maximum_and_place(tiles: Array, height: int, width: int) -> tuple[Array, Array]:
    cells = [tiles[:, i, :, :, j] for i, j in itertools.product(range(height), range(width))]
    largest = functools.reduce(jnp.maximum, cells)
    place = jnp.full(largest.shape, len(cells) - 1, jnp.int32)
    for index in reversed(range(len(cells) - 1)):
        place = jnp.where(cells[index] == largest, index, place)
    return largest, place


def _send_back(height: int, width: int, place: Array, gradient: Array) -> tuple[Array]:
    cells = jnp.arange(height * width, dtype=jnp.int32).reshape(1, height, 1, 1, width, 1)
    return (jnp.where(place[:, None, :, :, None] == cells, gradient[:, None, :, :, None], 0),)


_first_maximum.defvjp(_maximum_and_place, _send_back)
