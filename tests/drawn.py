"""Read back what a figure shows."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.text import Text


def words(figure):
    """All of a figure's text, on one line."""
    return " ".join(
        " ".join(text.get_text() for text in figure.findobj(Text) if text.get_visible()).split()
    )


def tile(image, row, column, shape):
    """One tile of a mosaic, at its own ``(height, width)``."""
    left, right, bottom, top = image.get_extent()
    mosaic = np.ma.filled(image.get_array(), np.nan)
    cell = np.split(np.split(mosaic, round(bottom - top))[row], round(right - left), 1)[column]
    drawn = cell[..., 3] > 0 if cell.ndim == 3 else np.isfinite(cell)
    if not drawn.any():
        return None
    cell = cell[drawn.any(1)][:, drawn.any(0)]
    cell = cell[:: len(cell) // shape[0], :: cell.shape[1] // shape[1]]
    return cell[..., :3] if cell.ndim == 3 else cell


def bar_lengths(ax, *, upright=True):
    """The signed lengths of the last collection of bars."""
    bars = [c for c in ax.collections if isinstance(c, PolyCollection)][-1]
    steps = np.array([path.vertices[2] - path.vertices[1] for path in bars.get_paths()])
    return -steps[:, 1] if upright else steps[:, 0]


def texts_shown(figure):
    """The texts that a drawn figure really shows: Matplotlib keeps spare ticks out of view."""
    hidden = set()
    for axis in figure.findobj(Axis):
        low, high = sorted(axis.get_view_interval())
        for ticks, places in (
            (axis.majorTicks, axis.get_majorticklocs()),
            (axis.minorTicks, axis.get_minorticklocs()),
        ):
            for number, tick in enumerate(ticks):
                if number >= len(places) or not low <= places[number] <= high:
                    hidden |= {tick.label1, tick.label2}
        if not axis.axes.axison:
            hidden |= set(axis.findobj(Text))
    texts = dict.fromkeys(figure.findobj(Text))
    return [text for text in texts if text.get_visible() and text.get_text() and text not in hidden]
