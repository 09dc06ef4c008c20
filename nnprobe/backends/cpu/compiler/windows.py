"""Convolutions and pooling. A view whose windows overlap stands for the patches, with no copy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nnprobe.backends.cpu.compiler.builder import Builder, neutral
from nnprobe.backends.cpu.compiler.products import contracted
from nnprobe.backends.cpu.compiler.views import Axes, View


def convolved(builder: Builder, x: View, kernel: View, settings: dict[str, Any]) -> View | None:
    """As ``lax.conv_general_dilated`` without groups. Both its gradients are convolutions too.

    Each array's dimension numbers name its batch, its channels, and then its positions.
    """
    of_x, of_kernel, of_result = settings["dimension_numbers"]
    rank, kernel = len(x.shape), kernel.transposed(of_kernel)
    has_groups = settings["feature_group_count"] * settings["batch_group_count"] > 1
    if has_groups or rank == 2 or 0 not in of_x[:2]:
        return None

    def order(axes: Axes) -> Axes:
        """The axis order of a batch: examples last, unless they are few."""
        positions = (*axes[2:], axes[1] or axes[0])
        return (*positions, 0) if x.shape[0] >= min(8, kernel.shape[0]) else (0, *positions)

    widths = [(0, 0, 0)] * rank
    for axis, ends, gap in zip(
        of_x[2:], settings["padding"], settings["lhs_dilation"], strict=True
    ):
        widths[axis] = (*ends, gap - 1)
    zero = View.constant(0, x.dtype)
    padded = builder.padded(builder.ending_like(x, order(of_x)), zero, widths, order(of_x))
    if not padded:
        return None
    strides, dilations = settings["window_strides"], settings["rhs_dilation"]
    patches = _windows(padded.transposed(of_x), kernel.shape[2:], strides, dilations)
    # The product's axes: batch, filter and position, and then channel and place in the window.
    shape = (patches.shape[0], kernel.shape[0], *patches.shape[2:rank], *kernel.shape[1:])
    left = patches.broadcast(shape, (0, rank, *range(2, rank), *range(rank + 1, len(shape))))
    right = kernel.broadcast(shape, (1, *range(rank, len(shape))))
    is_kernels_gradient = of_x[1] == 0 or 0 not in of_result[:2]
    wanted = map(of_result.index, range(rank) if is_kernels_gradient else order(of_result))
    result = contracted(builder, left, right, tuple(wanted), range(rank, len(shape)))
    return result.transposed([of_result.index(axis) for axis in range(rank)])


def pooled(builder: Builder, name: str, x: View, settings: dict[str, Any]) -> View | None:
    """As ``lax.reduce_window``. ``name`` is that of the primitive which combines two values."""
    pairs = zip(settings["padding"], settings["base_dilation"], strict=True)
    fill = View.constant(neutral(name, x.dtype), x.dtype)
    padded = builder.padded(x, fill, [(*ends, dilation - 1) for ends, dilation in pairs])
    if not padded:
        return None
    lengths, strides = settings["window_dimensions"], settings["window_strides"]
    patches = _windows(padded, lengths, strides, settings["window_dilation"])
    rank = len(x.shape)
    return builder.reduced(name, patches, range(rank, 2 * rank))


def _windows(
    view: View, lengths: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> View:
    """A view of sliding windows: the last axes count them, and new axes lead through each."""
    first, whole = len(view.shape) - len(lengths), view
    within = view.transposed(range(first, len(view.shape)))
    for at, (length, stride, dilation) in enumerate(zip(lengths, strides, dilations, strict=True)):
        span = (length - 1) * dilation + 1
        view = view.sliced(first + at, 0, whole.shape[first + at] - span + 1, stride)
        within = within.sliced(at, 0, span, dilation)
    return replace(view, shape=view.shape + within.shape, strides=view.strides + within.strides)
