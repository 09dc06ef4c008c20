"""Examples of a data set."""

import numpy as np
from matplotlib.figure import Figure

from nnprobe.data.dataset import Dataset
from nnprobe.plot.drawing import tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.gallery import gallery
from nnprobe.plot.drawing.labels import name_ticks
from nnprobe.plot.drawing.points import draw_points, label_plane
from nnprobe.plot.drawing.sheets import MOST_CLASSES
from nnprobe.plot.drawing.words import amount, counted, sentences, short, some_of
from nnprobe.probes.network import samples as sampling

_MOST_PICTURES = 120


@figure_function
def samples(
    result: sampling.Samples | Dataset,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """A row of examples for each class. Data with one or two inputs is drawn as points.

    Args:
        result: A data set, or what `nnprobe.samples` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.samples(data)
    """
    result = sampling.samples(result) if isinstance(result, Dataset) else result
    expect(result, sampling.Samples, "samples(data)")
    canvas = Canvas(ax, title, legend, caption)
    x, y, positions, classes = result.x, result.y, result.positions, result.classes
    target = (result.targets or ("y",))[0]
    note = f"The {result.split} split has {counted(len(x), 'example')}."
    if x.ndim == 2 and x.shape[1] <= 2:
        panel, is_coloured = canvas.axes((4.4, 3.3)), x.shape[1] == 2 or classes is not None
        points = np.column_stack([x, y])[:, :2]
        dots = draw_points(canvas, panel, points, y if is_coloured else None, classes)
        if is_coloured and classes is None:
            canvas.colour_bar(panel, dots, short([target], 40)[0], extend="neither")
        names = [*(result.features or ("x1", "x2"))[: x.shape[1]], "class" if classes else target]
        label_plane(panel, names[:2])
        return canvas.finish("Examples", note)
    if classes is None:
        labels = [amount(y[position].flat[0]) for position in positions[0]]
        gallery(canvas, x, positions[0], result.features, labels)
        note = sentences(note, f"These run from the lowest {target} to the highest.")
    elif len(classes) <= MOST_CLASSES:
        grid = tiles.example_tiles(x, positions[:, (positions >= 0).any(0)], result.features)
        panel = canvas.axes(tiles.grid_size(grid, beside=0.8))
        tiles.draw_tiles(panel, grid)
        name_ticks(panel.yaxis, short(classes))
    else:
        chosen, labels = positions[:_MOST_PICTURES, 0], short(classes[:_MOST_PICTURES], 9)
        columns = min(12, tiles.grid_shape(len(chosen))[1])
        gallery(canvas, x, chosen, result.features, labels, columns=columns)
        note = sentences(note, some_of(chosen, len(classes), "classes that come first"))
    return canvas.finish(
        "Examples", sentences(note, tiles.example_key(x.shape[1:], result.features))
    )
