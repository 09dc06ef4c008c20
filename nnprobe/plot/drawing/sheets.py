"""Sheets with a column for each unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from nnprobe.plot.drawing import bars, tiles
from nnprobe.plot.drawing.canvas import Canvas, bare
from nnprobe.plot.drawing.choosing import largest
from nnprobe.plot.drawing.colours import FAINT, MUTED
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.weights import WeightView
from nnprobe.plot.drawing.words import amount, feature_names, sentences, short
from nnprobe.probes.network.ablate import Ablation
from nnprobe.probes.network.readout import Readout

MOST_UNITS, MOST_CLASSES, MOST_FEATURES = 12, 20, 12
PITCH = 0.56  # The height of a row of bars, in column widths.


class Sheet(NamedTuple):
    """Axes with a picture over each column, which ``key`` explains. Rows begin at ``top``."""

    ax: Axes
    top: float
    key: str


def empty_sheet(canvas: Canvas, columns: int, height: float, beside: float = 1.1) -> Axes:
    """Bare axes, ``height`` column widths high, with ``beside`` inches for labels and keys."""
    side = min(0.6, (7.2 - beside) / columns)
    ax = canvas.axes((max(4.8, beside + side * columns), 0.45 + side * height))
    bare(ax)
    return ax


def label_sheet(
    ax: Axes,
    units: Sequence,
    rows: Sequence[str],
    at: ArrayLike,
    ends: tuple[float, float],
    unit: str,
) -> None:
    """Number the columns, name the rows, and show from ``ends[0]`` at the bottom to ``ends[1]``."""
    name_ticks(ax.yaxis, rows, at)
    name_ticks(ax.xaxis, map(str, units))
    ax.set(xlim=(-0.5, len(units) - 0.5), ylim=ends)
    label_axes(ax, unit)


def class_rows(names: Sequence[str]) -> list[str]:
    """Short names for the outputs, such that a class's number is not taken for a unit's."""
    return [f"class {name}" if name.isdigit() else name for name in short(names)]


def headed_sheet(
    canvas: Canvas,
    result: Readout | Ablation,
    shown: np.ndarray,
    rows: list[str],
    cmap: str,
    raw: bool,
    unit: str = "unit",
) -> Sheet:
    """Each unit's template, or else its strongest examples, over the named ``rows``."""
    images = weights = None
    view = WeightView(None if result.templates is None else result.templates.input_spread, raw)
    if result.templates is not None:
        weights = view(result.templates.weights[shown])
        images, weights = tiles.as_tiles(weights, result.features), weights.reshape(len(shown), -1)
    features = np.arange(0)
    if images is None and weights is not None:
        features = np.sort(largest(np.abs(weights).sum(0), MOST_FEATURES))
    has_tiles = images is not None or result.positions is not None
    top = 0.6 if has_tiles else -0.5 + PITCH * (len(features) + 0.6 * bool(len(features)))
    bottom = top + PITCH * (len(rows) + 0.1)
    ax = empty_sheet(canvas, len(shown), bottom + 0.6, 1.5 if weights is not None else 1.1)

    ticks, key = [], ""
    if images is not None:
        scale = tiles.draw_signed(ax, images[None], cmap=cmap)
        between = rows_between(0.5, -0.5, (bottom, -0.6))
        canvas.colour_bar(ax, scale, between=between, extend="neither")
        key = sentences("Top: each unit's template.", view.note)
    elif weights is not None:
        ticks = list(bars.bar_rows(ax, weights[:, features].T, pitch=PITCH, width=0.25))
        ax.axhline(top - 0.3 * PITCH, color=MUTED, linewidth=0.6)
        cut = f"the {len(features)} heaviest of " * (len(features) < weights.shape[1])
        longest = amount(bars.bar_limit(weights[:, features]))
        key = f"Above the line: each unit's weights on {cut}the inputs, up to {longest}."
        key = sentences(key, view.note)
    elif result.positions is not None and result.x is not None:
        grid = tiles.example_tiles(result.x, result.positions[shown], result.features)
        if isinstance(result, Readout):  # A unit that never varies has no strongest example.
            grid[result.importance[shown] == 0] = 0.94
        tiles.draw_tiles(ax, _in_quarters(grid)[None])
        example_key = tiles.example_key(result.x.shape[1:], result.features)
        key = sentences(f"Top: each {unit}'s strongest examples.", example_key)
    at = [*ticks, *(top + PITCH * (np.arange(len(rows)) + 0.5))]
    label_sheet(
        ax, list(shown), feature_names(result.features, features) + rows, at, (bottom, -0.6), unit
    )
    return Sheet(ax, top, key)


def rows_between(low: float, high: float, ends: tuple[float, float]) -> tuple[float, float]:
    """The shares of a sheet's height at which two values of y lie."""
    bottom, top = ends
    return (bottom - low) / (bottom - top), (bottom - high) / (bottom - top)


def template_rows(
    canvas: Canvas,
    ax: Axes,
    weights: Float[np.ndarray, "row unit *input"],
    features: Sequence[str] | None,
    view: WeightView,
    cmap: str,
    caption: float = 0.0,
) -> str:
    """A tile or a small bar chart in each cell, on one scale. Returns how to read them."""
    weights = view(weights)
    if (images := tile_grid(weights, features)) is not None:
        canvas.colour_bar(ax, tiles.draw_signed(ax, images, cmap=cmap, caption=caption), view.label)
        return sentences(view.note, images.shape[-1] == 3 and tiles.COLOUR_KEY)
    values = weights.reshape(*weights.shape[:2], -1)
    (rows, columns, size), limit = values.shape, bars.bar_limit(values)
    x = np.arange(columns)[:, None] + 0.8 * ((np.arange(size) + 0.5) / size - 0.5)
    y = np.arange(rows) - caption / 2
    ax.hlines(y, -0.5, columns - 0.5, color=FAINT, linewidth=0.5, zorder=1)
    scale = (0.45 - caption / 2) / limit
    bars.signed_bars(ax, values, x, y[:, None, None], width=0.64 / size, scale=scale)
    names = ", ".join(short(features, 28)) if features and size <= 12 else "the inputs in order"
    return sentences(f"Bars are the weights on {names}, up to {amount(limit)}.", view.note)


def tile_grid(
    weights: Float[np.ndarray, "row unit *input"], features: Sequence[str] | None
) -> Float[np.ndarray, "row unit height width channel"] | None:
    """The weights as tiles, if they are images."""
    images = tiles.as_tiles(weights.reshape(-1, *weights.shape[2:]), features)
    return None if images is None else images.reshape(*weights.shape[:2], *images.shape[1:])


def _in_quarters(
    grid: Float[np.ndarray, "unit k height width channel"],
) -> Float[np.ndarray, "unit 2*height 2*width channel"]:
    units, k, height, width, channels = grid.shape
    four = np.pad(grid, ((0, 0), (0, 4 - k), (0, 0), (0, 0), (0, 0)), constant_values=np.nan)
    quarters = four.reshape(units, 2, 2, height, width, channels).swapaxes(2, 3)
    return quarters.reshape(units, 2 * height, 2 * width, channels)
