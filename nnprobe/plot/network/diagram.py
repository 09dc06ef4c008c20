"""The network diagram."""

import functools
import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from nnprobe.plot.drawing import tiles
from nnprobe.plot.drawing.bars import bar_limit
from nnprobe.plot.drawing.canvas import Canvas, Panels, bare, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import INK, NEGATIVE, POSITIVE, paper
from nnprobe.plot.drawing.labels import name_ticks, write
from nnprobe.plot.drawing.style import small
from nnprobe.plot.drawing.words import amount, sentences, short
from nnprobe.probes.network import diagram as wiring
from nnprobe.probes.network.trace import Trace, number
from nnprobe.probes.shared.images import image_shape
from nnprobe.results.network import Network

_ROOMY_UP_TO = 4  # With so few units in every column, the weights and sums are written in.


@figure_function
def diagram(
    result: wiring.Diagram | Network | Trace,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Units and weights: a line's thickness is the weight's size, and its colour the sign.

    Given a trace, the units show their values. A small network also gets every weight, and each
    unit's threshold θ and weighted sum Σ.

    Args:
        result: A network, a trace, or what `nnprobe.diagram` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.diagram(nnp.trace(net, data.test.x[0]))
    """
    result = wiring.diagram(result) if isinstance(result, Network | Trace) else result
    expect(result, wiring.Diagram, "diagram(net)")
    columns, way = result.columns, result.trace
    tallest = max(len(column.shown) for column in columns)
    roomy = tallest <= _ROOMY_UP_TO
    size = (min(1.0 + 1.9 * len(columns), 9.0), 0.6 + tallest * (0.9 if roomy else 0.26))
    canvas = Canvas(ax, title, legend, caption)
    pitch = 72 * size[1] / (tallest + 2)
    is_given, ax = ax is not None, canvas.axes(size)
    bare(ax)
    if is_given:
        pitch = 0.7 * 72 * ax.bbox.height / ax.figure.dpi / (tallest + 1)
        roomy = roomy and pitch > 24 and canvas.inches > 1.1 * len(columns)
    diameter = min(26.0, (0.6 if tallest <= _ROOMY_UP_TO else 0.95) * pitch)
    heights = [np.arange(len(c.shown)) - (len(c.shown) - 1) / 2 for c in columns]

    pairs = zip(result.kernels, itertools.pairwise(columns), strict=True)
    kernels = [kernel[np.ix_(source.shown, target.shown)] for kernel, (source, target) in pairs]
    limit = max(map(bar_limit, kernels))
    for x, kernel in enumerate(kernels):
        _draw_weights(ax, x, heights[x : x + 2], kernel, limit, diameter, labelled=roomy)
    for x, y in enumerate(heights):
        _draw_units(ax, x, y, columns[x], diameter)
        _label_units(ax, x, y, result, diameter, sums=roomy)

    titles = [
        f"{c.title}\n{f'{len(c.shown)} of ' * (len(c.shown) < len(c.names))}{len(c.names):,}"
        for c in columns
    ]
    name_ticks(ax.xaxis, titles)
    shape = way and image_shape(way.x.shape, way.net.features)
    ax.set_xlim(-1.0 if shape else -0.2, len(columns) - 0.8)
    ax.set_ylim(tallest / 2 + 0.1, -tallest / 2 + (0.2 if roomy else -0.1))
    if way and shape:
        inset = ax.inset_axes((-1.0, -tallest / 2, 0.62, tallest), transform=ax.transData)
        tiles.draw_tiles(inset, tiles.as_pictures(way.x.reshape(1, 1, *shape)))
    symbols = "θ is a unit's threshold, the negated bias." + " Σ is its weighted sum." * bool(way)
    is_cut = any(len(column.shown) < len(column.names) for column in columns)
    note = sentences(
        f"Red weights are positive and blue negative; the thickest is {amount(limit)}.",
        roomy and symbols,
        way and "Each unit shows its output.",
        is_cut and "Wide layers show the units that matter most.",
    )
    answer = f" answers {short([way.predicted])[0]}" if way and way.predicted else ""
    return canvas.finish(f"{'-'.join(str(len(c.names)) for c in columns)} network{answer}", note)


def _draw_weights(
    ax: Axes,
    x: int,
    heights: list[np.ndarray],
    kernel: np.ndarray,
    limit: float,
    diameter: float,
    *,
    labelled: bool,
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
    widths = widths * min(1, diameter / 15)
    ax.add_collection(LineCollection(segments, colors=shades, linewidths=widths), autolim=False)
    if labelled:
        # The labels go where the lines are furthest apart.
        along = max(
            np.linspace(0.22, 0.78, 29),
            key=lambda share: np.diff(np.sort(start + share * (end - start))).min(initial=0.25),
        )
        for y, weight, shade in zip(start + along * (end - start), weights, shades, strict=True):
            write(
                ax,
                x + along,
                y,
                number(weight, 3),
                min(7, 0.45 * diameter),
                color=shade[:3],
                bbox=_on_paper(),
            )


def _draw_units(ax: Axes, x: int, y: np.ndarray, column: wiring.Column, diameter: float) -> None:
    depth = np.zeros(len(y))
    if column.values is not None:
        values = column.values[column.shown]
        depth = np.nan_to_num(np.abs(values) / max(bar_limit(values), 1), posinf=0)
        for height, value, dark in zip(y, values, depth > 0.5, strict=True):
            digits = 3 if diameter > 20 or abs(value) >= 99 else 2
            text = number(round(value, 2) if abs(value) < 1 else value, digits)
            size = min(7.5, 1.45 * diameter / max(len(text), 3))
            write(ax, x, height, text, color="white" if dark else INK, zorder=4).set_fontsize(size)
    faces = 1 - depth[:, None] * (1 - to_rgba_array(INK)[:, :3])
    circles = ax.scatter(np.full(len(y), x), y, diameter**2, faces, zorder=3)
    circles.set(edgecolor=INK, linewidth=0.7, clip_on=False)


def _label_units(
    ax: Axes, x: int, y: np.ndarray, result: wiring.Diagram, diameter: float, *, sums: bool
) -> None:
    """Names beside the first and last columns, and with ``sums``, Σ and θ under each unit."""
    column, way = result.columns[x], result.trace
    names = short([column.names[unit] for unit in column.shown], 24)
    gap, size = 0.65 * diameter, min(small(7.5), 0.9 * diameter)
    for height, name, unit in zip(y, names, column.shown, strict=True):
        beside = functools.partial(
            ax.annotate, xy=(x, height), textcoords="offset points", parse_math=False
        )
        if x == 0:
            beside(name, xytext=(-gap, 0), ha="right", va="center", size=size)
        elif x == len(result.columns) - 1:
            weight = "bold" if way and column.names[unit] == way.predicted else "normal"
            name = f"class {name}" if name.isdigit() else name
            beside(name, xytext=(gap, 0), ha="left", va="center", size=size, weight=weight)
        if x and sums:
            text = f"θ = {number(result.thresholds[x - 1][unit], 3)}"
            if way is not None:
                text = f"Σ = {number(way.stages[x - 1].weighted_sums[unit], 3)}\n{text}"
            beside(
                text,
                xytext=(0, -gap),
                ha="center",
                va="top",
                size=min(small(6.5), 0.42 * diameter),
                bbox=_on_paper(),
            )


def _on_paper() -> dict[str, Any]:
    return {"fc": paper(), "lw": 0, "pad": 1.3}
