"""Figures made of examples: samples of the data, a confusion's exemplars, and mistakes."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.checks import whole_number
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.plot import tiles
from nnprobe.plot.boundary import draw_points
from nnprobe.plot.canvas import (
    INK,
    MUTED,
    PALETTE,
    bare,
    canvas,
    expect,
    heading,
    name_columns,
    sentences,
    short,
    styled,
)
from nnprobe.plot.confusion import MOST_CLASSES, count_text, over_seeds
from nnprobe.probes import samples as sampling
from nnprobe.probes.confusion import Confusion


@styled()
def samples(result: sampling.Samples | Dataset, *, ax: Axes | None = None) -> Figure:
    """A row of examples for each class. Data with one or two inputs is drawn as points."""
    result = sampling.samples(result) if isinstance(result, Dataset) else result
    expect(result, sampling.Samples, "samples(data)")
    x, y, positions = result.x, result.y, result.positions
    note = f"{len(x):,} in the {result.split} split."
    if x.ndim == 2 and x.shape[1] <= 2:
        figure, ax = canvas(ax, (4.4, 3.7))
        names = [*(result.features or ("x1", "x2"))[: x.shape[1]], "y"]
        points = np.column_stack([x, y])[:, :2]
        draw_points(
            ax, points, None if x.shape[1] == 1 and not result.classes else y, result.classes
        )
        ax.set(xlabel=names[0], ylabel=names[1])
    elif result.classes is not None and len(result.classes) <= MOST_CLASSES:
        grid = tiles.example_tiles(x, positions[:, (positions >= 0).any(0)], result.features)
        figure, ax = canvas(ax, tiles.grid_size(grid, beside=0.8))
        tiles.draw_tiles(ax, grid)
        ax.set_yticks(range(len(grid)), short(result.classes))
    else:
        if result.classes is None:
            chosen, labels = positions[0], [f"y = {y[p].flat[0]:.3g}" for p in positions[0]]
        else:
            chosen, labels = positions[:120, 0], short(result.classes[:120], 9)
            note = sentences(note, f"One each of {len(chosen)} of {len(positions):,} classes.")
        images = tiles.example_tiles(x, chosen, result.features)
        figure, ax = _captioned(ax, images, labels, min(12, tiles.grid_shape(len(chosen))[1]), 0.22)
    if x.ndim > 2 or x.shape[1] > 2:
        note = sentences(note, tiles.example_key(x.shape[1:], result.features))
    heading(ax, "Examples", note)
    return figure


@styled()
def exemplars(result: Confusion, *, ax: Axes | None = None) -> Figure:
    """The confusion matrix with each cell's first exemplar, and its count underneath.

    With more than 20 classes, the commonest confusions stand in for the grid.
    """
    expect(result, Confusion, "confusion(net, x, y)")
    names, size = short(result.classes), len(result.classes)
    if size > MOST_CLASSES:
        pairs = result.pairs.head(32)
        cells = pairs.actual.to_numpy(), pairs.predicted.to_numpy()
        names = short(result.classes, 13)
        labels = [
            f"{names[actual]}\n→ {names[predicted]}\n{count_text(count)}×"
            for actual, predicted, count in zip(*cells, result.counts[cells], strict=True)
        ]
        images = (
            tiles.example_tiles(result.x, result.exemplars[cells][:, 0], result.features)
            if labels
            else None
        )
        figure, ax = _captioned(ax, images, labels, 8, 0.35)
        title = f"The {len(labels)} commonest confusions"
    else:
        grid = tiles.example_tiles(result.x, result.exemplars[..., 0], result.features)
        margin, side = 0.055 * max(map(len, names)), max(2.8, min(0.52 * size, 7.0))
        figure, ax = canvas(ax, (side + 0.6 + margin, side / 0.75 + 0.9 + 0.7 * margin))
        tiles.draw_tiles(ax, grid, caption=0.25)
        counts = [count_text(count) if count else "" for count in result.counts.ravel()]
        tiles.caption_tiles(ax, counts, size, 0.25, color=MUTED, fontsize=6 if size <= 14 else 5)
        corners = np.array([[-0.5, 0.5, 0.5, -0.5, -0.5], [-0.52, -0.52, 0.48, 0.48, -0.52]])
        diagonal = corners[..., None] + np.arange(size)
        ax.plot(
            *diagonal, color=PALETTE[0], linewidth=0.9, clip_on=False, scalex=False, scaley=False
        )
        name_columns(ax, names)
        ax.set_yticks(range(size), names)
        ax.set(xlabel="predicted", ylabel="actual")
        title = "The exemplar of each cell"
    which = "example that most seeds put there" if result.seeds > 1 else "most confident example"
    note = sentences(
        f"The {which}, over the cell's count.",
        over_seeds(result, "Means over"),
        tiles.example_key(result.x.shape[1:], result.features),
    )
    heading(ax, title, note)
    return figure


@styled()
def mistakes(
    result: Confusion,
    *,
    count: int = 24,
    files: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The most confident mistakes; over seeds, those that most seeds make.

    Each has its position in ``x``, or its file's name if ``files=data.files["test"]`` is given.
    """
    expect(result, Confusion, "confusion(net, x, y)")
    if files is not None and len(files) != len(result.x):
        raise NnprobeError(
            f"files must name each of the {len(result.x):,} examples, as data.files['test'] does "
            f"for the test split, but it has {len(files):,} entries."
        )
    worst = result.mistakes.drop_duplicates("position").head(whole_number("count", count))
    names = short(result.classes, 12)
    joint = " → " if max(map(len, names)) <= 5 else "\n→ "
    labels = []
    for row in worst.itertuples():
        sure = f"{row.votes}/{result.seeds}" if result.seeds > 1 else f"{row.confidence:.1%}"
        where = f" · #{row.position}"
        if files is not None:
            where = "\n" + short([PurePath(files[row.position]).name], 15)[0]
        labels.append(f"{names[row.actual]}{joint}{names[row.predicted]}\n{sure}{where}")
    images = (
        tiles.example_tiles(result.x, worst.position.to_numpy(), result.features)
        if labels
        else None
    )
    lines = labels[0].count("\n") + 1 if labels else 0
    figure, ax = _captioned(ax, images, labels, 8, 1 - 1 / (1.06 + 0.15 * lines))
    measure = "seeds that agree" if result.seeds > 1 else "confidence"
    note = sentences(
        f"Actual → predicted, then {measure} and {'position' if files is None else 'file'}.",
        over_seeds(result, "Over"),
        tiles.example_key(result.x.shape[1:], result.features),
    )
    title = (
        "The mistakes that most seeds make" if result.seeds > 1 else "The most confident mistakes"
    )
    heading(ax, title, note)
    return figure


def _captioned(
    ax: Axes | None, images: np.ndarray | None, labels: Sequence[str], columns: int, caption: float
) -> tuple[Figure, Axes]:
    if images is None:
        figure, ax = canvas(ax, (4.0, 1.6))
        bare(ax)
        ax.text(0.5, 0.5, "There are no mistakes.", ha="center", va="center", color=INK)
        return figure, ax
    grid = tiles.arrange(images, min(columns, max(len(images), 4)))
    figure, ax = canvas(ax, tiles.grid_size(grid, caption))
    tiles.draw_tiles(ax, grid, caption=caption)
    tiles.caption_tiles(ax, labels, grid.shape[1], caption)
    return figure, ax
