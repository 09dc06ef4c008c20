"""Examples with two inputs, as points in the plane."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nnprobe.plot.drawing.canvas import Canvas, inches
from nnprobe.plot.drawing.colours import INK, distinct, ink
from nnprobe.plot.drawing.labels import label_axes, plain_numbers
from nnprobe.plot.drawing.words import short

VALUES = "Spectral_r"  # Light enough throughout for dark lines to show.
_MOST_NAMED = 20


def draw_points(
    canvas: Canvas,
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray | None,
    classes: Sequence[str] | None,
    scale: Any = None,
) -> Any:
    """Points coloured by class, with a legend, or by a real target. Returns the last drawn."""
    area = float(np.clip(220 * inches(ax) ** 2 / len(x), 4, 60))
    style: dict[str, Any] = {"s": area, "edgecolors": "white", "linewidths": 0.4, "zorder": 4}
    if y is None:
        return ax.scatter(x[:, 0], x[:, 1], color=ink(), **style)
    if classes is None:
        style |= {"cmap": VALUES, "edgecolors": INK}
        return ax.scatter(x[:, 0], x[:, 1], c=y.reshape(len(x), -1)[:, 0], norm=scale, **style)
    colours = distinct(len(classes))
    if len(classes) > _MOST_NAMED:
        return ax.scatter(x[:, 0], x[:, 1], color=[colours[label] for label in y], **style)
    groups = [
        ax.scatter(*x[y == label].T, color=colour, marker="osD^v"[label % 5], **style)
        for label, colour in enumerate(colours)
    ]
    keys = {"markerscale": (25 / area) ** 0.5, "handletextpad": 0, "handlelength": 1.6}
    canvas.legend(ax, groups, short(classes), place="outside", **keys)  # type: ignore[arg-type]
    return groups[-1]


def label_plane(ax: Axes, names: Sequence[str]) -> None:
    """Name the two axes, and write their ticks in full."""
    label_axes(ax, *short(names, 40))
    for axis, limits in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim())):
        plain_numbers(axis, max(map(abs, limits)))
    if max(map(abs, ax.get_xlim())) >= 1e4:
        ax.locator_params(axis="x", nbins=3)
