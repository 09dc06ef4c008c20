"""The decision surface of a network with two inputs."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import INK, distinct
from nnprobe.plot.drawing.labels import write
from nnprobe.plot.drawing.points import VALUES, draw_points, label_plane
from nnprobe.plot.drawing.style import is_styled
from nnprobe.plot.drawing.words import sentences, short, some_of
from nnprobe.probes.network.boundary import Boundary

_MOST_LINES = 32


@figure_function
def boundary(
    result: Boundary,
    *,
    lines: bool = True,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str | None = None,
    ax: Panels = None,
) -> Figure:
    """The predicted class, deeper where it is surer, with the boundary and the points.

    Args:
        result: What `nnprobe.boundary` returned.
        lines: Add a dashed line for each first-layer unit, ticked on the side where it fires.
        title: Replaces the title, and leaves out the caption unless that is asked for.
        legend: False leaves out legends and colour bars. A place, such as ``"best"``, moves it.
        caption: False leaves out the caption, and a text replaces it.
        ax: Axes to draw in, which keep their own style.

    Returns:
        The Matplotlib figure.

    Example:
        >>> xor = nnp.Network.from_weights([([[1, 1], [1, 1]], [0, -1]), ([1, -2], [-0.5])])
        >>> figure = nnp.plot.boundary(nnp.boundary(xor, limits=(-1, 2), resolution=20))
    """
    expect(result, Boundary, "boundary(net, x, y)")
    canvas = Canvas(ax, title, legend, title is None if caption is None else caption)
    panel = canvas.axes((4.6, 3.7))
    ends = np.array([result.x1[[0, -1]], result.x2[[0, -1]]])
    scale = _draw_surface(canvas, panel, result, ends)
    drawn = result.lines[:_MOST_LINES] if lines else result.lines[:0]
    taken: list[np.ndarray] = []
    for unit, line in enumerate(drawn):
        _draw_line(panel, line, ends, str(unit) if 1 < len(drawn) <= 8 else "", taken)
    if result.x is not None:
        draw_points(canvas, panel, result.x, result.y, result.classes, scale)
    panel.set(xlim=ends[0], ylim=ends[1], box_aspect=1)
    label_plane(panel, result.features)
    panel.grid(False)
    if is_styled():
        panel.spines[:].set_visible(True)
    note = sentences(
        result.accuracy is not None and f"{result.accuracy:.1%} of the points are right.",
        len(drawn) > 0
        and "Each dashed line is where a first-layer unit switches on, towards its tick.",
        len(drawn) > 0 and some_of(drawn, len(result.lines), "units that come first"),
    )
    return canvas.finish("Decision boundary" if result.classes else "Fitted surface", note)


def _draw_surface(canvas: Canvas, ax: Axes, result: Boundary, ends: np.ndarray) -> Any:
    """Returns the colour scale of a regression."""
    half = np.diff(ends) / (len(result.x1) - 1) / 2
    place: dict[str, Any] = {"origin": "lower", "aspect": "auto"}
    place["extent"] = (ends + half * [-1, 1]).ravel()
    if result.predicted is None or result.margins is None:
        image = ax.imshow(result.scores[..., 0], cmap=VALUES, **place)
        canvas.colour_bar(ax, image, short(result.targets or ["y"], 40)[0], extend="neither")
        return image.norm
    size = result.scores.shape[-1]
    sureness = np.clip((result.scores.max(-1) - 1 / size) / (1 - 1 / size), 0, 1)
    shades = to_rgba_array(distinct(size))[result.predicted]
    shades[..., :3] = 1 - (1 - shades[..., :3]) * (0.07 + 0.28 * sureness[..., None])
    ax.imshow(shades, interpolation="nearest", **place)
    for winner in np.unique(result.predicted)[size == 2 :]:
        margin = result.margins[..., winner]
        if margin.min() <= 0 < margin.max():
            ax.contour(result.x1, result.x2, margin, [0], colors=INK, linewidths=1.1)
    return None


def _draw_line(ax: Axes, line: np.ndarray, ends: np.ndarray, name: str, taken: list) -> None:
    """The part of ``a·x1 + b·x2 + c = 0`` in view, worked out where the view is the unit square.

    Its name keeps away from the places that are ``taken``, and joins them.
    """
    low, span = ends[:, 0], ends[:, 1] - ends[:, 0]
    normal, offset = line[:2] * span, line[2] + line[:2] @ low
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    z = corners @ normal + offset
    crossed = np.flatnonzero((z[:-1] > 0) != (z[1:] > 0))
    if len(crossed) != 2:
        return
    shares = (z[crossed] / (z[crossed] - z[crossed + 1]))[:, None]
    tips = corners[crossed] + shares * (corners[crossed + 1] - corners[crossed])
    step = 0.025 * normal / np.linalg.norm(normal)
    feet = tips[0] + np.array([[0.12], [0.88], [0.3], [0.7]]) * (tips[1] - tips[0])
    foot = max(feet, key=lambda at: min([0.12, *(math.dist(at + 1.9 * step, t) for t in taken)]))
    taken.append(np.clip(foot + 1.9 * step, 0.03, 0.97))
    style: dict[str, Any] = {"color": "#475467", "linewidth": 0.7, "zorder": 3}
    ax.plot(*(low + span * tips).T, dashes=(4, 3), **style)
    ax.plot(*(low + span * np.stack([foot, foot + step])).T, **style)
    x, y = low + span * taken[-1]
    write(ax, x, y, name, 7, color=style["color"], zorder=5)
