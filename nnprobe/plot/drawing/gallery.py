"""Examples in rows, each over a few words."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.plot.drawing import tiles
from nnprobe.plot.drawing.canvas import Canvas, bare
from nnprobe.plot.drawing.labels import write
from nnprobe.plot.drawing.words import short


def gallery(
    canvas: Canvas,
    x: np.ndarray,
    positions: np.ndarray,
    features: Sequence[str] | None,
    labels: Sequence[str],
    *,
    columns: int = 8,
    if_empty: str = "There are no mistakes.",
) -> None:
    """The examples of ``x`` at ``positions``, with a label under each."""
    if not len(positions):
        ax = canvas.axes((4.4, 0.8))
        bare(ax)
        write(ax, 0.5, 0.5, if_empty, 8)
        return
    images = tiles.example_tiles(x, positions, features)
    caption = 1 - 1 / (1.05 + 0.16 * (1 + max(label.count("\n") for label in labels)))
    grid = tiles.arrange(images, min(6 if canvas.is_narrow else columns, max(len(images), 4)))
    ax = canvas.axes(tiles.grid_size(grid, caption))
    tiles.draw_tiles(ax, grid, caption=caption)
    tiles.caption_tiles(ax, labels, grid.shape[1], caption)


def arrows(names: Sequence[str], actual: Sequence[int], predicted: Sequence[int]) -> list[str]:
    """Labels such as "3 → 5", on two lines where the names are long."""
    pairs = [(names[a], names[p]) for a, p in zip(actual, predicted, strict=True)]
    joint = " → " if all(len(a) + len(p) <= 10 for a, p in pairs) else "\n→ "
    return [joint.join(pair) for pair in pairs]


def origins(
    positions: np.ndarray, count: int, files: Sequence[str] | None, rows: Sequence[int] | None
) -> tuple[list[str], str]:
    """Where to find some of ``count`` examples, as the ends of their labels, and what that is."""
    for name, given in (("files", files), ("rows", rows)):
        if given is not None and len(given) != count:
            raise NnprobeError(
                f"{name} must name each of the {count:,} examples, as data.{name}['test'] does "
                f"for the test split, but it has {len(given):,} entries."
            )
    if files is not None:
        return ["\n" + short([PurePath(files[at]).name], 15)[0] for at in positions], "file"
    if rows is not None:
        return [f"\nrow {row}" for row in np.asarray(rows)[positions]], "row in the file"
    return [f" · #{at}" for at in positions], "position"
