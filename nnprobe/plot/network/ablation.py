"""What each class loses without each unit."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from nnprobe.plot.drawing import bars
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect, largest, pick
from nnprobe.plot.drawing.colours import FAINT, INK, MUTED, paper
from nnprobe.plot.drawing.labels import fit_in_cells, write
from nnprobe.plot.drawing.sheets import MOST_CLASSES, MOST_UNITS, PITCH, class_rows, headed_sheet
from nnprobe.plot.drawing.words import sentences, some_of
from nnprobe.probes.network.ablate import Ablation


@figure_function
def ablation(
    result: Ablation,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    raw: bool = False,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Each unit's bars, and beside them the points of recall that each class loses without it.

    Args:
        result: What `nnprobe.ablate` returned.
        units: The units to draw. By default the 12 whose loss costs most.
        cmap: ``"blue-red"``, ``"grey"`` or ``"red-green"``, from negative to positive.
        raw: Draw the weights as they are, not times their input's standard deviation.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.ablation(nnp.ablate(net, *data.test))
    """
    expect(result, Ablation, "ablate(net, x, y)")
    canvas = Canvas(ax, title, legend, caption)
    unit = result.layer.unit
    count, drop = len(result.accuracy_drop), np.nan_to_num(result.drop)
    shown = pick(units, result.accuracy_drop + 1e-9 * drop.max(0), MOST_UNITS)
    rows, names = np.sort(largest(drop[:, shown].max(1), MOST_CLASSES)), class_rows(result.classes)
    names = [*(names[row] for row in rows), "all classes"]
    panel, top, key = headed_sheet(canvas, result, shown, names, cmap, raw, unit)
    values = result.bars[np.ix_(rows, shown)]
    bars.bar_rows(panel, values, top=top, pitch=PITCH, width=0.22, shift=-0.3)
    points = 100 * np.vstack([result.drop[np.ix_(rows, shown)], result.accuracy_drop[shown]])
    shades, written = np.clip(points / max(bars.bar_limit(points), 1), 0, 1) ** 0.7, []
    for (row, column), value in np.ndenumerate(points):
        if np.isfinite(value):
            shade = shades[row, column]
            ground = mpl.colormaps["Oranges"](0.85 * shade) if shade > 0.05 else paper()
            text = f"{value:z.{0 if abs(value) >= 9.95 else 1}f}".replace("-", "−")
            style: dict[str, Any] = {
                "color": "white" if shade > 0.75 else INK if shade > 0.1 else MUTED
            }
            style["bbox"] = {"fc": ground, "lw": 0, "boxstyle": "square,pad=0.2"}
            written.append(write(panel, column + 0.15, top + PITCH * (row + 0.5), text, **style))
    fit_in_cells(panel, written, 0.58, 0.75 * PITCH)
    panel.vlines(np.arange(1, len(shown)) - 0.5, top, panel.get_ylim()[0], color=FAINT, lw=0.6)
    note = sentences(
        f"Numbers are the percentage points of accuracy that a class loses without the {unit}.",
        f"With all {unit}s, accuracy is {result.accuracy:.1%}.",
        units is None and some_of(shown, count, f"{unit}s whose loss costs most"),
        some_of(rows, len(result.classes), "classes that lose most"),
        f"Bars show the {unit} voting for (red) or against (blue) the class.",
        key,
    )
    return canvas.finish(f"Switching off one {unit} of {result.layer.name}", note)
