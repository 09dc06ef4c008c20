"""The sum that a template makes of an input."""

import numpy as np
from matplotlib.figure import Figure

from nnprobe.plot.drawing import bars, tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import MUTED
from nnprobe.plot.drawing.labels import label_axes
from nnprobe.plot.drawing.words import amount, sentences, short
from nnprobe.probes.network.weighted_sum import WeightedSum


@figure_function
def weighted_sum(
    result: WeightedSum,
    *,
    cmap: str = "blue-red",
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """An input, a unit's raw weights and their product, whose sum with the bias is z.

    Args:
        result: What `nnprobe.weighted_sum` returned.
        cmap: ``"blue-red"``, ``"grey"`` or ``"red-green"``, from negative to positive.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.weighted_sum(nnp.weighted_sum(net, data.test.x[0]))
    """
    expect(result, WeightedSum, "weighted_sum(net, x)")
    canvas, cut = Canvas(ax, title, legend, caption), ""
    terms = np.stack([result.inputs, result.weights, result.product])
    names = ["input x", "weights w", "product w·x"]
    images = tiles.as_tiles(terms, result.features)
    if images is None:
        terms = terms.reshape(3, -1)
        width, height = bars.feature_bars_size(3, terms.shape[1])
        cut = bars.feature_bars(
            canvas.axes((max(width, 5.5), height)), terms, names, result.features
        )
    else:
        row = canvas.panels((6.6, 1.95), 1, 3)
        tiles.draw_tiles(row[0], tiles.as_pictures(images[None, :1]))
        for panel, image, sign in zip(row[1:], images[1:], "×=", strict=True):
            scale = tiles.draw_signed(panel, image[None, None], cmap=cmap)
            if canvas.inches > 4:
                canvas.colour_bar(panel, scale)
                panel.set_ylabel(sign, rotation=0, size=16, color=MUTED, va="center", labelpad=10)
        for panel, name in zip(row, names, strict=True):
            label_axes(panel, name)
    formula = f"{amount(result.bias)} + {amount(result.z - result.bias)} = {amount(result.z)}"
    note = sentences(
        f"{short([result.name], 24)[0]} turns z into {amount(result.output)}.",
        "The weights are raw, and the input is scaled as the network sees it.",
        cut,
    )
    return canvas.finish(f"z = b + Σ w·x = {formula.replace('+ −', '− ')}", note)
