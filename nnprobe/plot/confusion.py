"""The confusion matrix, in counts."""

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.plot.canvas import (
    INK,
    MUTED,
    bare,
    canvas,
    expect,
    heading,
    name_columns,
    panels,
    sentences,
    short,
    styled,
    write,
)
from nnprobe.probes.confusion import Confusion

MOST_CLASSES = 20  # Beyond it a grid is unreadable, and figures list the top confusions.
_MOST_PAIRS = 20


@styled()
def confusion(result: Confusion, *, ax: Axes | None = None) -> Figure:
    """Counts with rows actual and columns predicted, each class's recall, and its precision.

    Over seeds, a cell has the mean and the half-width of its 95% interval. With more than 20
    classes the cells have no numbers, and the commonest confusions are listed beside them.
    """
    expect(result, Confusion, "confusion(net, x, y)")
    size, names = len(result.classes), short(result.classes)
    if size > MOST_CLASSES:
        figure, row = panels(ax, (7.5, 4.2), 1, 2, width_ratios=(2, 1))
        ax = row[0, 0]
        _shade(ax, result.counts)
        ax.set(xticks=range(0, size, -(-size // 10)), yticks=range(0, size, -(-size // 10)))
        ax.set(xlabel="predicted class's number", ylabel="actual class's number")
        _list_pairs(row[0, 1], result, short(result.classes, 14))
        note = "Blue is right and orange wrong."
    else:
        margin = 0.055 * max(map(len, names))
        side = max(2.4, min(0.46 * (size + 1), 7.0))
        figure, ax = canvas(ax, (side + 0.8 + margin, side + 0.9 + 0.7 * margin))
        _write_cells(ax, result, _shade(ax, result.counts), 7.0 if size <= 14 else 5.5)
        name_columns(ax, [*names, "recall"], flat_up_to=6 if size <= 14 else 4)
        ax.set_yticks(range(size + 1), [*names, "precision"])
        ax.set(xlim=(-0.5, size + 0.6), ylim=(size + 0.4, -0.5))
        ax.set(xlabel="predicted", ylabel="actual")
        note = "± is the mean's 95% interval." * (result.seeds > 1)
    title = f"Confusion: {result.accuracy:.2%} of {len(result.x):,} right"
    heading(ax, title, sentences(over_seeds(result, "Means over"), note))
    return figure


def over_seeds(result: Confusion, opening: str) -> str:
    """How many seeds were counted, and how many left out."""
    return sentences(
        result.seeds > 1 and f"{opening} {result.seeds:,} seeds.",
        result.diverged > 0 and f"{result.diverged:,} diverged and left out.",
    )


def count_text(count: float) -> str:
    """A count, with a decimal for a small mean."""
    if 0 < count < 0.05:
        return "<0.1"
    return f"{count:.0f}" if count >= 99.95 or isinstance(count, np.integer) else f"{count:.1f}"


def _shade(ax: Axes, counts: np.ndarray) -> np.ndarray:
    """Right and wrong answers each on a scale of their own. Returns each cell's depth, 0 to 1."""
    right = np.eye(len(counts), dtype=bool)
    depth = np.zeros(counts.shape)
    bare(ax)
    for cells, colours in ((right, "Blues"), (~right, "Oranges")):
        top = max(counts[cells].max(), 0.01 * counts.max(), 1 + 4 * (colours == "Oranges")) / 0.8
        depth[cells] = counts[cells] / top
        shades = mpl.colormaps[colours].with_extremes(under="#f8f9fb")
        shown = np.ma.masked_array(counts, ~cells)
        ax.imshow(shown, shades, vmin=1e-9, vmax=top, interpolation="nearest", origin="upper")
    return depth


def _write_cells(ax: Axes, result: Confusion, depth: np.ndarray, points: float) -> None:
    size = len(result.classes)
    edges = np.arange(size + 1) - 0.5
    ax.hlines(edges, -0.5, size - 0.5, color="white", linewidth=1)
    ax.vlines(edges, -0.5, size - 0.5, color="white", linewidth=1)

    for (row, column), count in np.ndenumerate(result.counts):
        ink = "white" if depth[row, column] > 0.55 else INK if count else "#b8bec9"
        if result.seeds > 1 and count:
            half = result.ci_high[row, column] - count
            write(ax, column, row - 0.12, count_text(count), color=ink, size=points)
            write(ax, column, row + 0.2, f"±{half:.1f}", color=ink, size=0.75 * points)
        else:
            write(ax, column, row, f"{count:.0f}", color=ink, size=points)
    for index, shares in enumerate(zip(result.recall, result.precision, strict=True)):
        for share, (x, y) in zip(shares, ((size + 0.05, index), (index, size)), strict=True):
            text = "–" if np.isnan(share) else "100%" if share == 1 else f"{share:.1%}"
            write(ax, x, y, text, color=MUTED, size=0.92 * points)


def _list_pairs(ax: Axes, result: Confusion, names: list[str]) -> None:
    pairs = result.pairs.head(_MOST_PAIRS)
    error = pairs.ci_high - pairs["count"] if result.seeds > 1 else None
    ax.barh(pairs.index, pairs["count"], xerr=error, color="#f0883e", error_kw={"lw": 0.7})
    labels = [
        f"{names[a]} → {names[p]}" for a, p in zip(pairs.actual, pairs.predicted, strict=True)
    ]
    ax.set_yticks(pairs.index, labels, fontsize=6.5)
    ax.set(ylim=(_MOST_PAIRS - 0.4, -0.6), xlabel="examples")
    heading(ax, "Commonest", "actual → predicted")
