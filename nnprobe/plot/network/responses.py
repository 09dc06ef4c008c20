"""What units respond to."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.plot.drawing import bars, tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect, largest, pick
from nnprobe.plot.drawing.sheets import MOST_FEATURES, PITCH, empty_sheet, label_sheet
from nnprobe.plot.drawing.weights import WeightView
from nnprobe.plot.drawing.words import feature_names, sentences, short, some_of
from nnprobe.probes.network.responses import Responses


@figure_function
def responses(
    result: Responses,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    raw: bool = False,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """A column for each unit: its mean gradient on the input, over its strongest examples.

    Args:
        result: What `nnprobe.responses` returned.
        units: The units to draw. By default the 16 that vary most.
        cmap: ``"blue-red"``, ``"grey"`` or ``"red-green"``, from negative to positive.
        raw: Draw the gradients as they are, not times their input's standard deviation.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.responses(nnp.responses(net, data.test.x, k=3))
    """
    expect(result, Responses, "responses(net, x)")
    canvas, (count, k) = Canvas(ax, title, legend, caption), result.positions.shape
    shown, view = pick(units, result.spread, 16), WeightView(result.input_spread, raw, "gradient")
    gradients = images = None
    head, unit = 0.0, result.layer.unit
    if result.gradients is not None:
        gradients = np.array([g / tiles.signed_limit(g) for g in view(result.gradients[shown])])
        images = tiles.as_tiles(gradients, result.features)
        head = 1.0 if images is not None else PITCH * min(gradients[0].size, MOST_FEATURES)
    panel, top = empty_sheet(canvas, len(shown), k + head), -0.65 - head
    tiles.draw_tiles(
        panel, tiles.example_tiles(result.x, result.positions[shown].T, result.features)
    )
    ticks: list[float] = []
    labels: list[str] = []
    if images is not None:
        drawn = tiles.draw_signed(panel, images[None], limit=1, cmap=cmap)
        drawn.set_extent((-0.5, len(shown) - 0.5, -0.65, top))
        ticks, labels = [top + 0.5], ["gradient"]
    elif gradients is not None:
        ticks, labels = _gradient_bars(panel, gradients, result.features, top)
    names = short([result.names[n] for n in shown], 6)
    label_sheet(panel, names, [*labels, "strongest"], [*ticks, 0], (k - 0.5, top), unit)
    constant = [str(n) for n in shown if result.spread[n] == 0]
    note = sentences(
        f"Each column has a {unit}'s {k} strongest examples.",
        units is None and some_of(shown, count, f"{unit}s that vary most"),
        gradients is not None
        and f"Above them is the {unit}'s mean gradient there, on its own scale. {view.note}",
        images is not None and images.shape[-1] == 3 and tiles.COLOUR_KEY,
        tiles.example_key(result.x.shape[1:], result.features),
        constant and f"These {unit}s give every example the same value: {', '.join(constant)}.",
    )
    return canvas.finish(f"What the {unit}s of {result.layer.name} respond to", note)


def _gradient_bars(
    ax: Axes, gradients: np.ndarray, features: Sequence[str] | None, top: float
) -> tuple[list[float], list[str]]:
    gradients = gradients.reshape(len(gradients), -1)
    shown = np.sort(largest(np.abs(gradients).sum(0), MOST_FEATURES))
    ticks = bars.bar_rows(ax, gradients[:, shown].T, top=top, pitch=PITCH)
    return list(ticks), feature_names(features, shown)
