"""The network diagram."""

import functools
import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from nnprobe.plot import tiles
from nnprobe.plot.bars import bar_limit
from nnprobe.plot.canvas import (
    INK,
    MUTED,
    NEGATIVE,
    POSITIVE,
    bare,
    canvas,
    expect,
    heading,
    sentences,
    short,
    styled,
    write,
)
from nnprobe.probes import diagram as wiring
from nnprobe.probes.trace import Trace, number
from nnprobe.results.network import Network

_ROOMY_UP_TO = 4  # With so few units in every column, the weights and sums are written in.
_PAPER = {"fc": "white", "lw": 0, "pad": 1.3}


@styled()
def diagram(result: wiring.Diagram | Network | Trace, *, ax: Axes | None = None) -> Figure:
    """Units and weights: a line's thickness is the weight's size, and its colour the sign.

    Given a trace, the units show their values. A small network also gets every weight, and each
    unit's threshold θ and weighted sum Σ.
    """
    result = wiring.diagram(result) if isinstance(result, Network | Trace) else result
    expect(result, wiring.Diagram, "diagram(net)")
    columns, way = result.columns, result.trace
    tallest = max(len(column.shown) for column in columns)
    roomy = tallest <= _ROOMY_UP_TO
    size = (min(1.0 + 1.9 * len(columns), 9.0), 1.1 + tallest * (0.9 if roomy else 0.26))
    figure, ax = canvas(ax, size)
    bare(ax)
    box = ax.get_position(original=True)
    pitch = 72 * box.height * figure.get_figheight() / (tallest + 1)
    diameter = min(26.0, (0.55 if roomy else 0.95) * pitch)
    heights = [np.arange(len(c.shown)) - (len(c.shown) - 1) / 2 for c in columns]

    pairs = zip(result.kernels, itertools.pairwise(columns), strict=True)
    kernels = [kernel[np.ix_(source.shown, target.shown)] for kernel, (source, target) in pairs]
    limit = max(map(bar_limit, kernels))
    for x, kernel in enumerate(kernels):
        _draw_weights(ax, x, heights[x : x + 2], kernel, limit, labelled=roomy)
    for x, y in enumerate(heights):
        _draw_units(ax, x, y, columns[x], diameter)
        _label_units(ax, x, y, result, diameter / 2 + 4, sums=roomy)

    titles = [
        f"{c.title}\n{f'{len(c.shown)} of ' * (len(c.shown) < len(c.names))}{len(c.names):,}"
        for c in columns
    ]
    ax.set_xticks(range(len(columns)), titles, color=MUTED)
    shape = way and tiles.image_shape(way.x.shape, way.net.features)
    ax.set_xlim(-1.0 if shape else -0.2, len(columns) - 0.8)
    ax.set_ylim(tallest / 2 + 0.1, -tallest / 2 + (0.2 if roomy else -0.1))
    if way and shape:
        inset = ax.inset_axes((-1.0, -tallest / 2, 0.62, tallest), transform=ax.transData)
        tiles.draw_tiles(inset, tiles.as_pictures(way.x.reshape(1, 1, *shape)))
    symbols = "θ is a unit's threshold, the negated bias." + " Σ is its weighted sum." * bool(way)
    is_cut = any(len(column.shown) < len(column.names) for column in columns)
    note = sentences(
        f"Red weights are positive and blue negative; the thickest is {limit:.3g}.",
        roomy and symbols,
        way and "Each unit shows its output.",
        is_cut and "Wide layers show the units that matter most.",
    )
    answer = f" answers {short([way.predicted])[0]}" if way and way.predicted else ""
    heading(ax, f"{'-'.join(str(len(c.names)) for c in columns)} network{answer}", note)
    return figure


def _draw_weights(
    ax: Axes, x: int, heights: list[np.ndarray], kernel: np.ndarray, limit: float, *, labelled: bool
) -> None:
    source, target = np.nonzero(np.isfinite(kernel))
    order = np.argsort(np.abs(kernel[source, target]))
    source, target = source[order], target[order]
    weights, start, end = kernel[source, target], heights[0][source], heights[1][target]
    sizes = np.abs(weights) / limit
    shades = to_rgba_array([POSITIVE, NEGATIVE])[(weights < 0).astype(int)]
    shades[:, 3] = 0.9 if labelled else 0.25 + 0.7 * sizes
    segments = [[(x, a), (x + 1, b)] for a, b in zip(start, end, strict=True)]
    widths = np.maximum(4.5 * sizes, 0.3) if labelled else 2.6 * sizes
    ax.add_collection(LineCollection(segments, colors=shades, linewidths=widths), autolim=False)
    if labelled:
        # The labels go where the lines are furthest apart.
        along = max(
            np.linspace(0.22, 0.78, 29),
            key=lambda share: np.diff(np.sort(start + share * (end - start))).min(initial=0.25),
        )
        for y, weight, shade in zip(start + along * (end - start), weights, shades, strict=True):
            write(ax, x + along, y, number(weight, 3), size=7, color=shade[:3], bbox=_PAPER)


def _draw_units(ax: Axes, x: int, y: np.ndarray, column: wiring.Column, diameter: float) -> None:
    depth = np.zeros(len(y))
    if column.values is not None:
        values = column.values[column.shown]
        depth = np.nan_to_num(np.abs(values) / max(bar_limit(values), 1), posinf=0)
        for height, value, dark in zip(y, values, depth > 0.5, strict=True):
            digits = 3 if diameter > 20 or abs(value) >= 99 else 2
            text = number(round(value, 2) if abs(value) < 1 else value, digits)
            size = min(7.5, 1.45 * diameter / max(len(text), 3))
            write(ax, x, height, text, size=size, color="white" if dark else INK, zorder=4)
    faces = 1 - depth[:, None] * (1 - to_rgba_array(INK)[:, :3])
    circles = ax.scatter(np.full(len(y), x), y, diameter**2, faces, zorder=3)
    circles.set(edgecolor=INK, linewidth=0.7, clip_on=False)


def _label_units(
    ax: Axes, x: int, y: np.ndarray, result: wiring.Diagram, gap: float, *, sums: bool
) -> None:
    """Names beside the first and last columns, and with ``sums``, Σ and θ under each unit."""
    column, way = result.columns[x], result.trace
    names = short([column.names[unit] for unit in column.shown])
    for height, name, unit in zip(y, names, column.shown, strict=True):
        beside = functools.partial(ax.annotate, xy=(x, height), textcoords="offset points")
        if x == 0:
            beside(name, xytext=(-gap, 0), ha="right", va="center", size=7.5)
        elif x == len(result.columns) - 1:
            weight = "bold" if way and column.names[unit] == way.predicted else "normal"
            name = f"class {name}" if name.isdigit() else name
            beside(name, xytext=(gap, 0), ha="left", va="center", size=7.5, weight=weight)
        if x and sums:
            text = f"θ = {number(result.thresholds[x - 1][unit], 3)}"
            if way is not None:
                text = f"Σ = {number(way.stages[x - 1].weighted_sums[unit], 3)}\n{text}"
            beside(text, xytext=(0, -gap), ha="center", va="top", size=6.5, bbox=_PAPER)
