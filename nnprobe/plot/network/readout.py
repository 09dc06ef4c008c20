"""What each hidden unit says about each output."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from nnprobe.plot.drawing import bars
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect, largest, pick
from nnprobe.plot.drawing.sheets import MOST_CLASSES, MOST_UNITS, PITCH, class_rows, headed_sheet
from nnprobe.plot.drawing.words import amount, sentences, some_of
from nnprobe.plot.network.templates import templates
from nnprobe.probes.network.readout import Readout


@figure_function
def readout(
    result: Readout,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    raw: bool = False,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The hidden units across the top, and under them a row of signed bars for each output.

    A linear model has no hidden units: its readout is its templates, which are drawn instead.

    Args:
        result: What `nnprobe.readout` returned.
        units: The units to draw. By default up to 16, or else the 12 that matter most.
        cmap: ``"blue-red"``, ``"grey"`` or ``"red-green"``, from negative to positive.
        raw: Draw the weights as they are, not times their input's standard deviation.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.readout(nnp.readout(net, data.test.x))
    """
    expect(result, Readout, "readout(net)")
    if result.is_linear and result.templates is not None:
        return templates(
            result.templates, cmap=cmap, raw=raw, title=title, legend=legend, caption=caption, ax=ax
        )
    canvas, count = Canvas(ax, title, legend, caption), len(result.importance)
    shown = pick(units, result.importance, 16 if count <= 16 else MOST_UNITS)
    rows = np.sort(largest(np.abs(result.bars[:, shown]).max(1), MOST_CLASSES))
    names = class_rows(result.names)
    sheet = headed_sheet(canvas, result, shown, [names[row] for row in rows], cmap, raw)
    values = result.bars[np.ix_(rows, shown)]
    bars.bar_rows(sheet.ax, values, top=sheet.top, pitch=PITCH)
    note = sentences(
        units is None and some_of(shown, count, "units that matter most"),
        sheet.key,
        "A red bar raises the output when the unit fires, and a blue bar lowers it;",
        f"the longest is a weight of {amount(bars.bar_limit(values))}.",
        result.is_centred and "Each unit's mean over the classes is subtracted.",
        some_of(rows, len(result.names), "outputs with the longest bars"),
        not np.isfinite(values).all() and "Weights that are not finite are left out.",
    )
    return canvas.finish("What each unit says about each output", note)
