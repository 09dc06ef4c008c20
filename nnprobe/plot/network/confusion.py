"""The confusion matrix, in counts."""

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nnprobe.plot.drawing.canvas import Canvas, Panels, bare, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import INK, MUTED, ink
from nnprobe.plot.drawing.labels import fit_in_cells, label_axes, name_ticks, plain_numbers, write
from nnprobe.plot.drawing.pixels import quickened
from nnprobe.plot.drawing.sheets import MOST_CLASSES
from nnprobe.plot.drawing.style import small
from nnprobe.plot.drawing.words import count_text, left_out, sentences, short
from nnprobe.probes.network.confusion import Confusion

_MOST_PAIRS, _MOST_CELLS = 20, 100
_COLOURS = "Blue cells are right and orange ones wrong, each on its own scale."


@figure_function
def confusion(
    result: Confusion,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Counts with rows actual and columns predicted, each class's recall, and its precision.

    Over seeds, a cell has the mean and its 95% interval. With more than 20 classes the cells
    have no numbers, and the commonest confusions are listed beside them.

    Args:
        result: What `nnprobe.confusion` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.confusion(nnp.confusion(seeds, *data.test))
    """
    expect(result, Confusion, "confusion(net, x, y)")
    canvas, size = Canvas(ax, title, legend, caption), len(result.classes)
    if size > MOST_CLASSES:
        matrix, listed = canvas.panels((7.2, 3.9), 1, 2, width_ratios=(2, 1))
        key = _draw_blocks(matrix, result)
        _list_pairs(listed, result)
    else:
        names, side = short(result.classes), max(2.4, min(0.46 * (size + 1), 7.0))
        margin = 0.055 * max(map(len, names))
        matrix = canvas.axes((side + 0.8 + margin, side + 0.5 + 0.7 * margin))
        pitch = min(side, canvas.inches) / (size + 1)
        _write_cells(matrix, result, _shade(matrix, result.counts), is_roomy=pitch > 0.28)
        if pitch > 0.35 or max(map(len, names)) > 3:
            name_ticks(matrix.xaxis, [*names, "recall"], pitch=pitch)
        else:  # Only "recall" is too long to lie flat.
            name_ticks(matrix.xaxis, names)
            matrix.set_xticks([size], ["recall"], minor=True, rotation=90, size=small(6))
        name_ticks(matrix.yaxis, [*names, "precision"])
        matrix.set(xlim=(-0.5, size + 0.6), ylim=(size + 0.5, -0.5))
        label_axes(matrix, "predicted", "actual")
        key = sentences(
            result.seeds > 1 and pitch > 0.28 and "Under each mean is its interval.",
            _COLOURS,
        )
    note = sentences(
        result.seeds > 1 and f"Counts are means over {result.seeds:,} seeds.",
        left_out(result.diverged),
        result.note,
        key,
    )
    return canvas.finish(f"Confusion: {result.accuracy:.2%} of {len(result.x):,} right", note)


def _shade(ax: Axes, counts: np.ndarray, extent: float | None = None) -> np.ndarray:
    """Right and wrong answers each on a scale of their own. Returns each cell's depth, 0 to 1."""
    right, end = np.eye(len(counts), dtype=bool), (extent or len(counts)) - 0.5
    depth = np.zeros(counts.shape)
    bare(ax)
    for cells, colours in ((right, "Blues"), (~right, "Oranges")):
        top = max(counts[cells].max(), 0.01 * counts.max(), 1 + 4 * (colours == "Oranges")) / 0.8
        depth[cells] = counts[cells] / top
        image = ax.imshow(
            np.ma.masked_array(counts, ~cells),
            mpl.colormaps[colours].with_extremes(under="#f8f9fb"),
            vmin=1e-9,
            vmax=top,
            aspect="equal",
            interpolation="nearest",
            origin="upper",
            extent=(-0.5, end, end, -0.5),
        )
        quickened(image)
    return depth


def _draw_blocks(ax: Axes, result: Confusion) -> str:
    """The matrix without numbers, with classes in blocks if they are too many to see."""
    size, cells = len(result.classes), result.cells
    block = -(-size // _MOST_CELLS)
    counts = np.zeros((-(-size // block),) * 2)
    # A block on the diagonal is blue, so it must not count the confusions inside it.
    cells = cells[
        (cells.actual == cells.predicted) | (cells.actual // block != cells.predicted // block)
    ]
    np.add.at(counts, (cells.actual // block, cells.predicted // block), cells["count"])
    _shade(ax, counts, block * len(counts))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        plain_numbers(axis, size)
    label_axes(ax, "predicted class's number", "actual class's number")
    return sentences(
        _COLOURS,
        block > 1 and f"A cell adds up {block} neighbouring classes.",
        "Beside them are the commonest confusions, as actual → predicted.",
    )


def _write_cells(ax: Axes, result: Confusion, depth: np.ndarray, *, is_roomy: bool) -> None:
    size = len(result.classes)
    edges = np.arange(size + 1) - 0.5
    ax.hlines(edges, -0.5, size - 0.5, color="white", linewidth=1)
    ax.vlines(edges, -0.5, size - 0.5, color="white", linewidth=1)

    counts, intervals, shares = [], [], []
    for (row, column), count in np.ndenumerate(result.counts):
        colour = "white" if depth[row, column] > 0.64 else INK if count else "#b8bec9"
        if result.seeds > 1 and count and is_roomy:
            ends = "–".join(
                _end(float(end[row, column])) for end in (result.ci_low, result.ci_high)
            )
            counts.append(write(ax, column, row - 0.12, count_text(count), 7, color=colour))
            intervals.append(write(ax, column, row + 0.22, ends, 5.25, color=colour))
        else:
            counts.append(write(ax, column, row, f"{count:.0f}", 7, color=colour))
    for index, both in enumerate(zip(result.recall, result.precision, strict=True)):
        for share, (x, y) in zip(both, ((size + 0.05, index), (index, size)), strict=True):
            text = f"{share:.{1 if is_roomy and share < 1 else 0}%}"
            shares.append(write(ax, x, y, "–" if np.isnan(share) else text, color=MUTED))
    fit_in_cells(ax, counts, 0.88, 0.45 if intervals else 0.8)
    fit_in_cells(ax, intervals, 0.9, 0.3)
    fit_in_cells(ax, shares, 0.94, 0.8)


def _end(count: float) -> str:
    return f"{count:.{1 if 0 < count < 9.95 else 0}f}"


def _list_pairs(ax: Axes, result: Confusion) -> None:
    pairs, names = result.pairs.head(_MOST_PAIRS), short(result.classes, 14)
    ax.barh(pairs.index, pairs["count"], color="#f0883e")
    if result.seeds > 1:
        ax.hlines(pairs.index, pairs.ci_low, pairs.ci_high, color=ink(), linewidth=0.7)
    ax.tick_params(axis="y", labelsize=small(6.5))
    name_ticks(
        ax.yaxis,
        (f"{names[a]} → {names[p]}" for a, p in zip(pairs.actual, pairs.predicted, strict=True)),
    )
    ax.set_ylim(_MOST_PAIRS - 0.4, -0.6)
    ax.locator_params(axis="x", integer=True)
    label_axes(ax, "examples")
