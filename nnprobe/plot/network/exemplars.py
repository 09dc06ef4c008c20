"""The examples behind a confusion matrix: one for each cell, and the worst mistakes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nnprobe.checks import whole_number
from nnprobe.plot.drawing import tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import MUTED, PALETTE
from nnprobe.plot.drawing.gallery import arrows, gallery, origins
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.sheets import MOST_CLASSES
from nnprobe.plot.drawing.words import count_text, left_out, sentences, short
from nnprobe.probes.network.confusion import Confusion

_MOST_PAIRS = 32


@figure_function
def exemplars(
    result: Confusion,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The confusion matrix with each cell's first exemplar, and its count underneath.

    With more than 20 classes, the commonest confusions stand in for the grid.

    Args:
        result: What `nnprobe.confusion` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.exemplars(nnp.confusion(net, *data.test))
    """
    expect(result, Confusion, "confusion(net, x, y)")
    canvas = Canvas(ax, title, legend, caption)
    if len(result.classes) > MOST_CLASSES:
        first = result.answers[result.answers["rank"] == 0]
        pairs = result.pairs.head(_MOST_PAIRS).merge(first, on=["actual", "predicted"])
        names = arrows(short(result.classes, 13), pairs.actual, pairs.predicted)
        labels = [f"{n}\n{count_text(c)}×" for n, c in zip(names, pairs["count"], strict=True)]
        gallery(canvas, result.x, pairs.position.to_numpy(), result.features, labels)
        heading = "The commonest confusions"
    else:
        _draw_matrix(canvas, result)
        heading = "An example from each cell"
    which = "that most seeds put there" if result.seeds > 1 else "that is most confident"
    note = sentences(
        f"Each cell shows the example {which}, over the cell's count.",
        result.seeds > 1 and f"Counts are means over {result.seeds:,} seeds.",
        left_out(result.diverged),
        tiles.example_key(result.x.shape[1:], result.features),
    )
    return canvas.finish(heading, note)


@figure_function
def mistakes(
    result: Confusion,
    *,
    count: int = 24,
    files: Sequence[str] | None = None,
    rows: Sequence[int] | None = None,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The most confident mistakes; over seeds, those that most seeds make.

    Args:
        result: What `nnprobe.confusion` returned.
        count: How many to draw.
        files: A file for each example, such as ``data.files["test"]``. Their names are written
            in place of the examples' positions.
        rows: Likewise, each example's row in a table, such as ``data.rows["test"]``.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.mistakes(nnp.confusion(net, *data.test), count=8)
    """
    expect(result, Confusion, "confusion(net, x, y)")
    canvas, is_vote = Canvas(ax, title, legend, caption), result.seeds > 1
    worst = result.mistakes.drop_duplicates("position").head(whole_number("count", count))
    names, labels = arrows(short(result.classes, 12), worst.actual, worst.predicted), []
    places, kind = origins(worst.position.to_numpy(), len(result.x), files, rows)
    for name, row, where in zip(names, worst.itertuples(), places, strict=True):
        sure = f"{row.votes}/{result.seeds}" if is_vote else f"{row.confidence:.1%}"
        labels.append(f"{name}\n{sure}{where}")
    gallery(canvas, result.x, worst.position.to_numpy(), result.features, labels)
    measure = f"how many of {result.seeds:,} seeds say so" if is_vote else "the confidence"
    note = sentences(
        f"Under each example: actual → predicted class, {measure},",
        f"and its {kind}.",
        left_out(result.diverged),
        tiles.example_key(result.x.shape[1:], result.features),
    )
    heading = "The mistakes that most seeds make" if is_vote else "The most confident mistakes"
    return canvas.finish(heading, note)


def _draw_matrix(canvas: Canvas, result: Confusion) -> None:
    names, size = short(result.classes), len(result.classes)
    grid = tiles.example_tiles(result.x, result.exemplars[..., 0], result.features)
    margin, side = 0.055 * max(map(len, names)), max(3.2, min(0.52 * size, 7.0))
    ax = canvas.axes((side + 0.6 + margin, side / 0.75 + 0.5 + 0.7 * margin))
    tiles.draw_tiles(ax, grid, caption=0.25)
    counts = [count_text(count) if count else "" for count in result.counts.ravel()]
    tiles.caption_tiles(ax, counts, size, 0.25, color=MUTED)
    corners = np.array([[-0.5, 0.5, 0.5, -0.5, -0.5], [-0.52, -0.52, 0.48, 0.48, -0.52]])
    outline = (
        np.concatenate([corners, np.full((2, 1), np.nan)], 1)[:, None] + np.arange(size)[:, None]
    )
    style: dict[str, Any] = {
        "color": PALETTE[0],
        "linewidth": 0.9,
        "clip_on": False,
        "in_layout": False,
    }
    ax.plot(*outline.reshape(2, -1), scalex=False, scaley=False, **style)
    name_ticks(ax.xaxis, names, pitch=min(side, canvas.inches) / size)
    name_ticks(ax.yaxis, names)
    label_axes(ax, "predicted", "actual")
