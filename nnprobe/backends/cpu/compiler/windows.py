"""Convolutions and pooling. A view whose windows overlap stands for the patches, with no copy."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnprobe.backends.cpu.compiler.builder import Builder, neutral, whole_order
from nnprobe.backends.cpu.compiler.code import FLOAT
from nnprobe.backends.cpu.compiler.copies import copy
from nnprobe.backends.cpu.compiler.products import contracted
from nnprobe.backends.cpu.compiler.views import Axes, View

_FEW_EXAMPLES = 8
_MOST_PHASES = 16  # Each is a product to compile.


def convolved(builder: Builder, x: View, kernel: View, settings: dict[str, Any]) -> View | None:
    """As ``lax.conv_general_dilated``. Both its gradients are convolutions too.

    Each array's dimension numbers name its batch, its channels, and then its positions.
    """
    of_x, of_kernel, of_result = settings["dimension_numbers"]
    rank, kernel = len(x.shape), kernel.transposed(of_kernel)
    if rank == 2 or 0 not in of_x[:2]:
        return None

    def order(axes: Axes) -> Axes:
        """The axis order of a batch: examples last, unless they are few."""
        positions = (*axes[2:], axes[1] or axes[0])
        return (
            (*positions, 0)
            if x.shape[0] >= min(_FEW_EXAMPLES, kernel.shape[0])
            else (0, *positions)
        )

    def filtered(padded: View, kernel: View) -> View:
        strides, dilations = settings["window_strides"], settings["rhs_dilation"]
        patches = _windows(padded, kernel.shape[2:], strides, dilations)
        left = _in_groups(patches, int(settings["batch_group_count"] == 1), groups)
        right = _in_groups(kernel, 0, groups)
        # The axes: group, batch, filter and position, and then channel and place in the window.
        shape = (*left.shape[:2], right.shape[1], *left.shape[3 : rank + 1], *right.shape[2:])
        summed = range(rank + 1, len(shape))
        left = left.broadcast(shape, (0, 1, rank + 1, *range(3, rank + 1), *summed[1:]))
        right = right.broadcast(shape, (0, 2, *summed))
        stored = [axis + 1 for axis in wanted]
        stored.insert(0 if is_kernels_gradient else stored.index(2), 0)
        found = contracted(builder, left, right, tuple(stored), summed)
        found = found.transposed((1, 0, *range(2, rank + 1)))
        return builder.reshaped(found, (shape[1], kernel.shape[0], *found.shape[3:]))

    def with_margins(ends: Iterable[Sequence[int]], gaps: Iterable[int]) -> View | None:
        widths = [(0, 0, 0)] * rank
        for axis, pair, gap in zip(of_x[2:], ends, gaps, strict=True):
            widths[axis] = (pair[0], pair[1], gap - 1)
        zero = View.constant(0, x.dtype)
        padded = builder.padded(builder.ending_like(x, order(of_x)), zero, widths, order(of_x))
        return padded and padded.transposed(of_x)

    groups = settings["feature_group_count"] * settings["batch_group_count"]
    is_kernels_gradient = of_x[1] == 0 or 0 not in of_result[:2]
    wanted = tuple(map(of_result.index, range(rank) if is_kernels_gradient else order(of_result)))
    ends, gaps = settings["padding"], settings["lhs_dilation"]
    is_plain = {*settings["window_strides"], *settings["rhs_dilation"]} == {1}
    if is_plain and 1 < math.prod(gaps) <= _MOST_PHASES:
        lengths = x.transposed(of_x).shape[2:]
        axes = [_Spread(*each) for each in zip(lengths, kernel.shape[2:], gaps, ends, strict=True)]
        padded = with_margins([axis.margins for axis in axes], [1] * len(axes))
        assert padded
        examples = padded.shape[0] // settings["batch_group_count"]
        shape = (examples, kernel.shape[0], *(axis.outputs for axis in axes))
        result = View.new(FLOAT, shape, wanted)
        for phases in itertools.product(*(axis.phases() for axis in axes)):
            inputs, taps, outputs = padded, kernel, result
            for axis, (read, used, written) in enumerate(phases, 2):
                inputs, taps = inputs.sliced(axis, *read), taps.sliced(axis, *used)
                outputs = outputs.sliced(axis, *written)
            zeros = View.constant(0, FLOAT).broadcast(outputs.shape, ())
            builder.steps.append(
                copy(zeros if 0 in taps.shape else filtered(inputs, taps), outputs)
            )
    elif padded := with_margins(ends, gaps):
        result = filtered(padded, kernel)
    else:
        return None
    return result.transposed([of_result.index(axis) for axis in range(rank)])


def _in_groups(view: View, axis: int, groups: int) -> View:
    """The view with one axis cut into groups, which a new first axis counts."""
    length = view.shape[axis] // groups
    first = view.sliced(axis, 0, length)
    stride = length * view.strides[axis] * (groups > 1)
    return first._replace(shape=(groups, *first.shape), strides=(stride, *first.strides))


class _Spread(NamedTuple):
    """An axis whose inputs stand ``gap`` apart with zeros between, as in a stride's gradient.

    Outputs that stand ``gap`` apart meet inputs under the same few of the kernel's ``taps``. Each
    such phase is a small convolution of its own, without the zeros.
    """

    inputs: int
    taps: int
    gap: int
    ends: Sequence[int]

    @property
    def outputs(self) -> int:
        return (self.inputs - 1) * self.gap + sum(self.ends) + 2 - self.taps

    @property
    def margins(self) -> list[int]:
        """The zeros that the phases need before and after the inputs."""
        return [max(end, 0) // self.gap for end in self.ends]

    def phases(self) -> Iterator[tuple[Sequence[int], ...]]:
        """For each phase, the slices of the padded inputs, of the taps and of the outputs."""
        low, gap = self.ends[0], self.gap
        for output in range(min(gap, self.outputs)):
            tap = (low - output) % gap
            first = self.margins[0] + (output + tap - low) // gap
            count = len(range(output, self.outputs, gap)) + len(range(tap, self.taps, gap)) - 1
            yield (first, first + count), (tap, self.taps, gap), (output, self.outputs, gap)


def pooled(builder: Builder, name: str, x: View, settings: dict[str, Any]) -> View | None:
    """As ``lax.reduce_window``. ``name`` is that of the primitive which combines two values."""
    if name == "add" and (repeated := _repeated(builder, x, settings)):
        return repeated
    pairs = zip(settings["padding"], settings["base_dilation"], strict=True)
    fill = View.constant(neutral(name, x.dtype), x.dtype)
    padded = builder.padded(x, fill, [(*ends, dilation - 1) for ends, dilation in pairs])
    if not padded:
        return None
    lengths, strides = settings["window_dimensions"], settings["window_strides"]
    patches = _windows(padded, lengths, strides, settings["window_dilation"])
    rank = len(x.shape)
    return builder.reduced(name, patches, range(rank, 2 * rank))


def _repeated(builder: Builder, x: View, settings: dict[str, Any]) -> View | None:
    """Average pooling's gradient, which JAX writes as pooling, if each window holds one value."""
    if x not in builder.paddings:
        return None
    (values, fill, widths), window = builder.paddings[x], settings["window_dimensions"]
    steps = {*settings["window_strides"], *settings["base_dilation"], *settings["window_dilation"]}
    cells = list(zip(widths, window, strict=True))
    is_tiling = all(low == between == n - 1 <= high for (low, high, between), n in cells)
    if not is_tiling or steps != {1} or fill.buffer.constant != 0 or np.any(settings["padding"]):
        return None
    rank, sizes = len(window), list(zip(values.shape, window, strict=True))
    if values.shape[0] >= _FEW_EXAMPLES:  # Its convolution will want them last.
        values = builder.ending_like(values, (*range(1, rank), 0))
    order = [2 * axis + side for axis in whole_order(values) for side in (0, 1)]
    tiles = values.broadcast([n for pair in sizes for n in pair], range(0, 2 * rank, 2))
    covered = builder.reshaped(builder.copied(tiles, order), [a * b for a, b in sizes])
    return builder.padded(covered, fill, [(0, high + 1 - n, 0) for (_, high, _), n in cells])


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
    return view._replace(shape=view.shape + within.shape, strides=view.strides + within.strides)
