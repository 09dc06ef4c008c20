"""The decision surface of a network with two inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from nnprobe.plot.canvas import (
    INK,
    canvas,
    colours,
    expect,
    heading,
    sentences,
    short,
    styled,
    write,
)
from nnprobe.plot.tiles import colour_bar
from nnprobe.probes.boundary import Boundary

_MOST_LINES = 32
_VALUES = "Spectral_r"  # Light enough throughout for dark lines to show.


@styled()
def boundary(
    result: Boundary,
    *,
    lines: bool = True,
    legend: bool = True,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The predicted class, deeper where it is surer, with the boundary and the points.

    ``lines`` adds a dashed line for each first-layer unit, with a tick on the side where it fires.
    A ``title`` replaces the heading and its note, as a small panel needs.
    """
    expect(result, Boundary, "boundary(net, x, y)")
    figure, ax = canvas(ax, (4.6, 4.1))
    ends = np.array([result.x1[[0, -1]], result.x2[[0, -1]]])
    half = np.diff(ends) / (len(result.x1) - 1) / 2
    place: dict[str, Any] = {"origin": "lower", "aspect": "auto"}
    place["extent"] = (ends + half * [-1, 1]).ravel()
    scale = None
    if result.predicted is None or result.margins is None:
        image = ax.imshow(result.scores[..., 0], cmap=_VALUES, **place)
        colour_bar(ax, image, "y", extend="neither")
        scale = image.norm
    else:
        size = result.scores.shape[-1]
        sureness = np.clip((result.scores.max(-1) - 1 / size) / (1 - 1 / size), 0, 1)
        shades = to_rgba_array(colours(size))[result.predicted]
        shades[..., :3] = 1 - (1 - shades[..., :3]) * (0.07 + 0.28 * sureness[..., None])
        ax.imshow(shades, interpolation="nearest", **place)
        for margin in np.moveaxis(result.margins, -1, 0)[size == 2 :]:
            if margin.min() <= 0 < margin.max():
                ax.contour(result.x1, result.x2, margin, [0], colors=INK, linewidths=1.1)
    drawn = result.lines[:_MOST_LINES] if lines else result.lines[:0]
    for unit, line in enumerate(drawn):
        _draw_line(ax, line, ends, str(unit) if 1 < len(drawn) <= 8 else "")
    if result.x is not None:
        draw_points(ax, result.x, result.y, result.classes, legend=legend, scale=scale)
    ax.set(xlim=ends[0], ylim=ends[1], xlabel=result.features[0], ylabel=result.features[1])
    ax.set_box_aspect(1)
    ax.spines[:].set_visible(True)
    note = sentences(
        result.accuracy is not None and f"{result.accuracy:.1%} of the points are right.",
        len(drawn) > 0
        and "Dashed: where a first-layer unit's z is 0, ticked on its positive side.",
        0 < len(drawn) < len(result.lines)
        and f"The first {len(drawn)} of {len(result.lines)} units.",
    )
    default = "Decision boundary" if result.classes else "Fitted surface"
    heading(ax, *((default, note) if title is None else (title,)))
    return figure


def draw_points(
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray | None,
    classes: Sequence[str] | None,
    *,
    legend: bool = True,
    scale: Any = None,
) -> None:
    """Two-input examples, coloured by class or by their real target."""
    inches = ax.get_position(original=True).width * ax.figure.figure.get_figwidth()
    area = float(np.clip(220 * inches**2 / len(x), 4, 60))
    style: dict[str, Any] = {"s": area, "edgecolors": "white", "linewidths": 0.4, "zorder": 4}
    if y is None:
        ax.scatter(x[:, 0], x[:, 1], color=INK, **style)
    elif classes is None:
        style |= {"cmap": _VALUES, "edgecolors": INK}
        dots = ax.scatter(x[:, 0], x[:, 1], c=y.reshape(len(x), -1)[:, 0], norm=scale, **style)
        if scale is None:
            colour_bar(ax, dots, "y", extend="neither")
    else:
        groups = [
            ax.scatter(*x[y == label].T, color=colour, marker="osD^v"[label % 5], **style)
            for label, colour in enumerate(colours(len(classes)))
        ]
        if legend and len(classes) <= 12:
            place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            ax.legend(
                groups, short(classes), markerscale=(25 / area) ** 0.5, handletextpad=0, **place
            )


def _draw_line(ax: Axes, line: np.ndarray, ends: np.ndarray, name: str) -> None:
    """The part of ``a·x1 + b·x2 + c = 0`` in view, worked out where the view is the unit square."""
    low, span = ends[:, 0], ends[:, 1] - ends[:, 0]
    normal, offset = line[:2] * span, line[2] + line[:2] @ low
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    z = corners @ normal + offset
    crossed = np.flatnonzero((z[:-1] > 0) != (z[1:] > 0))
    if len(crossed) != 2:
        return
    shares = (z[crossed] / (z[crossed] - z[crossed + 1]))[:, None]
    tips = corners[crossed] + shares * (corners[crossed + 1] - corners[crossed])
    foot, step = tips[0] + 0.12 * (tips[1] - tips[0]), 0.025 * normal / np.linalg.norm(normal)
    style: dict[str, Any] = {"color": "#475467", "linewidth": 0.7, "zorder": 3}
    ax.plot(*(low + span * tips).T, dashes=(4, 3), **style)
    ax.plot(*(low + span * np.stack([foot, foot + step])).T, **style)
    x, y = low + span * np.clip(foot + 1.9 * step, 0.02, 0.98)
    write(ax, x, y, name, size=7, color=style["color"], zorder=5)
