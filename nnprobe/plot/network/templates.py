"""Templates and filters."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from nnprobe.checks import whole_number
from nnprobe.plot.drawing import bars, tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect, pick
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.sheets import class_rows
from nnprobe.plot.drawing.weights import WeightView
from nnprobe.plot.drawing.words import amount, sentences, short, some_of
from nnprobe.probes.network.templates import Templates, lengths
from nnprobe.probes.shared.images import image_shape

_MOST_CHANNELS, _MOST_IMAGES, _MOST_ROWS = 16, 200, 24


@figure_function
def templates(
    result: Templates,
    *,
    units: Sequence[int] | None = None,
    columns: int | None = None,
    cmap: str = "blue-red",
    limit: float | None = None,
    raw: bool = False,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Each unit's weights: an image for images, and bars over the features for a table.

    Args:
        result: What `nnprobe.templates` returned.
        units: The units to draw. By default all, or the strongest of a very wide layer.
        columns: Images in a row.
        cmap: ``"blue-red"``, ``"grey"`` or ``"red-green"``, from negative to positive.
        limit: The scale runs from ``-limit`` to ``limit``.
        raw: Draw the weights as they are, not times their input's standard deviation.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.templates(nnp.templates(net), units=[0, 3], title="Two units")
    """
    expect(result, Templates, "templates(net)")
    canvas, view = Canvas(ax, title, legend, caption), WeightView(result.input_spread, raw)
    layer, pictures = result.layer, view(result.weights)
    shape, sizes = image_shape(pictures.shape[1:], result.features), lengths(pictures)
    is_deep_filter = layer.is_convolution and min(layer.sources, default=0) >= 0
    by_channel = shape is not None and (shape[-1] not in (1, 3) or is_deep_filter)
    shown = pick(units, sizes, _MOST_ROWS if shape is None or by_channel else _MOST_IMAGES)
    pictures, names = pictures[shown], [result.names[unit] for unit in shown]
    noun = "filter" if layer.is_convolution else "unit"
    key = ""

    if shape is None:
        pictures = pictures.reshape(len(shown), -1)
        panel = canvas.axes(bars.feature_bars_size(*pictures.shape))
        limit = limit or bars.bar_limit(pictures)
        names = class_rows(names) if layer.is_last else [f"unit {name}" for name in names]
        cut = bars.feature_bars(panel, pictures, names, result.features, limit=limit)
        key = sentences(f"Red is positive and blue negative; a full bar is {amount(limit)}.", cut)
    elif by_channel:
        grid = pictures.reshape(-1, *shape).transpose(3, 0, 1, 2)[:_MOST_CHANNELS, ..., None]
        panel = canvas.axes(tiles.grid_size(grid, beside=1.3, below=0.45))
        canvas.colour_bar(panel, tiles.draw_signed(panel, grid, limit=limit, cmap=cmap), view.label)
        name_ticks(panel.xaxis, short(names, 4))
        name_ticks(panel.yaxis, map(str, range(len(grid))))
        label_axes(panel, noun, "input channel")
        key = some_of(grid, shape[-1], "channels that come first")
    else:
        columns = None if columns is None else whole_number("columns", columns)
        grid = tiles.arrange(pictures.reshape(-1, *shape), tiles.grid_shape(len(shown), columns)[1])
        room = float(np.clip(0.018 * grid.shape[1], 0.17, 0.28))
        panel = canvas.axes(tiles.grid_size(grid, room, beside=0.8))
        scale = tiles.draw_signed(panel, grid, limit=limit, cmap=cmap, caption=room)
        canvas.colour_bar(panel, scale, view.label)
        letters = int(np.clip(100 // grid.shape[1], 6, 16))
        tiles.caption_tiles(panel, short(names, letters), grid.shape[1], room)
        key = sentences(
            not layer.is_last and f"Under each picture is its {noun}'s number.",
            shape[-1] == 3 and tiles.COLOUR_KEY,
        )
    blank = int((sizes[shown] < 0.01 * sizes.max()).sum())
    note = sentences(
        view.note,
        units is None and some_of(shown, len(sizes), f"{noun}s with the largest weights"),
        key,
        blank > 0
        and not limit
        and f"Blank pictures ({blank}) are {noun}s whose weights have shrunk to almost zero.",
        not np.isfinite(pictures).all() and "Weights that are not finite are left out.",
    )
    kind = "Filters" if layer.is_convolution else "Templates"
    return canvas.finish(f"{kind} of {layer.name}", note)
