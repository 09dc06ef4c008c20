"""Grids of signed bars, each drawn as one collection."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from numpy.typing import ArrayLike

from nnprobe.plot.drawing.canvas import bare, inches
from nnprobe.plot.drawing.choosing import largest
from nnprobe.plot.drawing.colours import FAINT, MUTED, NEGATIVE, POSITIVE
from nnprobe.plot.drawing.labels import fit_in_cells, name_ticks, write
from nnprobe.plot.drawing.words import feature_names, short, some_of

UPRIGHT_FROM = 17  # With this many features, their bars stand side by side.
REACH = 0.49  # The longest bar in a row, as a share of the row's height.
_MOST_NAMED = 48


def bar_limit(values: np.ndarray) -> float:
    """The size of the longest bar."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0


def signed_bars(
    ax: Axes,
    values: np.ndarray,
    x: ArrayLike,
    y: ArrayLike,
    *,
    width: float,
    scale: float,
    upright: bool = True,
) -> PolyCollection:
    """A bar of length ``scale * value`` from each ``(x, y)``, on axes whose y runs downwards."""
    values, x, y = (a.ravel() for a in np.broadcast_arrays(values, x, y))
    lengths = np.where(np.isfinite(values), values, 0) * scale
    along = lengths[:, None] * np.array([0, 0, 1, 1])
    across = np.array([-0.5, 0.5, 0.5, -0.5]) * width
    dx, dy = (across, -along) if upright else (along, across)
    corners = np.stack([x[:, None] + dx, y[:, None] + dy], axis=-1)
    colours = np.where(lengths < 0, NEGATIVE, POSITIVE).tolist()
    bars = PolyCollection(list(corners), facecolors=colours, linewidths=0, zorder=3)
    ax.add_collection(bars, autolim=False)
    return bars


def bar_rows(
    ax: Axes,
    values: Float[np.ndarray, "row column"],
    *,
    top: float = -0.5,
    pitch: float = 1.0,
    width: float = 0.5,
    shift: float = 0.0,
    limit: float | None = None,
) -> Float[np.ndarray, " row"]:
    """Rows of upright bars at x = 0, 1, …, from y = ``top`` down. Returns the rows' baselines."""
    rows, columns = values.shape
    baselines = top + pitch * (np.arange(rows) + 0.5)
    ax.hlines(baselines, -0.5, columns - 0.5, color="#c5cad3", linewidth=0.5, zorder=1)
    scale = REACH * pitch / (limit or bar_limit(values))
    signed_bars(
        ax, values, np.arange(columns) + shift, baselines[:, None], width=width, scale=scale
    )
    return baselines


def feature_bars_size(count: int, features: int) -> tuple[float, float]:
    """The inches that `feature_bars` needs."""
    if features >= UPRIGHT_FROM:
        return 7.0, 1.3 + 0.32 * count
    bands, columns = _bands(count)
    return max(4.4, 1.3 + 0.75 * columns), 0.2 + bands * 0.17 * (features + 1.8)


def feature_bars(
    ax: Axes,
    values: Float[np.ndarray, "unit feature"],
    names: Sequence[str],
    features: Sequence[str] | None,
    *,
    limit: float | None = None,
) -> str:
    """Each unit's values as bars over the features, all on one scale.

    Named features are shown only as far as their names fit. Returns a sentence if some are not.
    """
    total = values.shape[1]
    shown = np.sort(largest(np.abs(values).max(0), _MOST_NAMED if features else total))
    values, labels = values[:, shown], feature_names(features, shown)
    count, size = values.shape
    limit = limit or bar_limit(values)
    bare(ax)
    if size >= UPRIGHT_FROM:
        name_ticks(ax.yaxis, names, bar_rows(ax, values, width=0.8, limit=limit))
        every = 1 if features else -(-size // 16)
        pitch = inches(ax) * every / size
        name_ticks(ax.xaxis, labels[::every], range(0, size, every), pitch=pitch)
        ax.set(xlim=(-0.5, size - 0.5), ylim=(count - 0.3, -0.7))
        return some_of(shown, total, "inputs with the longest bars")
    _, columns = _bands(count)
    band, column = np.divmod(np.arange(count), columns)
    y = (size + 1.8) * band[:, None] + np.arange(size)
    signed_bars(ax, values, column[:, None], y, width=0.7, scale=0.45 / limit, upright=False)
    ax.vlines(column, y[:, 0] - 0.6, y[:, -1] + 0.6, color=MUTED, linewidth=0.5, zorder=4)
    ax.hlines(y[::columns].ravel(), -0.5, columns - 0.5, color=FAINT, linewidth=0.5, zorder=1)
    heads = [
        write(ax, left, top - 0.75, name, 7.5, va="bottom")
        for left, top, name in zip(column, y[:, 0], short(names, 14), strict=True)
    ]
    fit_in_cells(ax, heads, 0.94, 1.1)
    name_ticks(ax.yaxis, labels * (band[-1] + 1), y[::columns].ravel())
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(y.max() + 0.8, -1.9))
    return ""


def _bands(count: int) -> tuple[int, int]:
    """How many bands of at most eight units there are, and how many units each holds."""
    bands = -(-count // 8)
    return bands, -(-count // bands)
