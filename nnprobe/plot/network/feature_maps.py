"""What each filter makes of one image."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.plot.drawing import tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, bare, figure_function
from nnprobe.plot.drawing.choosing import expect, largest
from nnprobe.plot.drawing.colours import distinct
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.sheets import class_rows
from nnprobe.plot.drawing.style import small
from nnprobe.plot.drawing.words import amount, sentences, short, some_of
from nnprobe.probes.network.trace import FeatureMaps, Stage
from nnprobe.probes.shared.images import image_shape

_MOST_MAPS, _COLUMNS, _CAPTION = 32, 8, 0.17


@figure_function
def feature_maps(
    result: FeatureMaps,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The image, the answer, and each convolution's maps on one scale for the layer.

    Args:
        result: What `nnprobe.feature_maps` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> cnn = nnp.train(data.subset(100), nnp.CNN(2, depth=1), seeds=1, steps=1).network()
        >>> figure = nnp.plot.feature_maps(nnp.feature_maps(cnn, data.test.x[0]))
    """
    expect(result, FeatureMaps, "feature_maps(net, x)")
    canvas, way = Canvas(ax, title, legend, caption), result.trace
    shown = {
        name: np.sort(largest(np.abs(maps).max((1, 2)), _MOST_MAPS))
        for name, maps in result.maps.items()
    }
    grids = [tiles.arrange(result.maps[name][shown[name], ..., None], _COLUMNS) for name in shown]
    heights = [1.5, *(len(g) * g.shape[2] / g.shape[3] / (1 - _CAPTION) for g in grids)]
    size = (6.6, 0.69 * sum(heights) + 0.12 * len(heights))
    top, *rest = canvas.panels(size, len(heights), 1, height_ratios=heights)

    bare(top)
    picture = top.inset_axes((0, 0, 0.2, 1), anchor="W")
    shape = image_shape(way.x.shape) or (1, way.x.size, 1)
    tiles.draw_tiles(picture, tiles.as_pictures(way.x.reshape(1, 1, *shape)))
    label_axes(top, y="input")
    last = way.stages[-1]
    if has_answer := last.layer.is_last and last.outputs.ndim == 1:
        _draw_answer(top.inset_axes((0.45, 0, 0.45, 1)), last)

    cuts = []
    for panel, name, grid in zip(rest, shown, grids, strict=True):
        if (grid < 0).any():
            scale = tiles.draw_signed(panel, grid, caption=_CAPTION)
        else:
            limits = (0, tiles.signed_limit(grid))
            scale = tiles.draw_tiles(panel, grid, limits=limits, cmap="magma", caption=_CAPTION)
        tiles.caption_tiles(panel, [*map(str, shown[name])], _COLUMNS, _CAPTION)
        canvas.colour_bar(panel, scale, extend="neither")
        count, height, width = result.maps[name].shape
        label_axes(panel, y=f"{short([name])[0]}\n{height}×{width}")
        cuts.append(some_of(shown[name], count, f"strongest maps of {name}"))
    note = sentences(
        has_answer and "Beside the input are the highest outputs.",
        "Under each map is its filter's number.",
        *cuts,
    )
    return canvas.finish("Feature maps", note)


def _draw_answer(ax: Axes, last: Stage) -> None:
    best = np.argsort(-last.outputs)[:5]
    values = last.outputs[best]
    bare(ax)
    drawn = ax.barh(range(len(best)), np.nan_to_num(values, posinf=0, neginf=0), color=distinct(1))
    ax.bar_label(drawn, [amount(round(v, 3)) for v in values], padding=2, fontsize=small(6.5))
    name_ticks(ax.yaxis, class_rows([last.names[unit] for unit in best]))
    ax.set_ylim(4.6, -0.6)
