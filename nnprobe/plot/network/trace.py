"""One input's way through a network: each unit's sum and output."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.plot.drawing.bars import bar_limit
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function, inches
from nnprobe.plot.drawing.choosing import expect, largest
from nnprobe.plot.drawing.colours import MUTED, NEGATIVE, POSITIVE, ink
from nnprobe.plot.drawing.labels import fit_in_cells, label_axes, name_ticks, plain_numbers
from nnprobe.plot.drawing.style import small
from nnprobe.plot.drawing.words import amount, sentences, short
from nnprobe.probes.network.trace import Stage, Trace

_MOST_UNITS = 20


@figure_function
def trace(
    result: Trace,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """For each layer, the units' weighted sums against their thresholds, and their outputs.

    A convolution shows each filter where its output is highest.

    Args:
        result: What `nnprobe.trace` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.trace(nnp.trace(net, data.test.x[0]))
    """
    expect(result, Trace, "trace(net, x)")
    canvas, stages = Canvas(ax, title, legend, caption), result.stages
    tallest = min(max(stage.layer.units for stage in stages), _MOST_UNITS)
    size = (min(max(0.6 + 2.9 * len(stages), 5.0), 12), 0.7 + 0.19 * max(tallest, 4))
    row = canvas.panels(size, 1, 2 * len(stages), width_ratios=(3, 2) * len(stages))
    for stage, sums, outputs in zip(stages, row[::2], row[1::2], strict=True):
        _draw_stage(stage, sums, outputs, tallest)
    note = sentences(
        "A weighted sum is red where it passes its unit's threshold, which is the black mark.",
        any(stage.layer.units > _MOST_UNITS for stage in stages)
        and f"Wide layers show the {_MOST_UNITS} units with the highest outputs.",
        any(stage.outputs.ndim > 1 for stage in stages) and "A filter is shown at its peak.",
    )
    answer = f": the answer is {short([result.predicted])[0]}" if result.predicted else ""
    return canvas.finish(f"One input, layer by layer{answer}", note)


def _draw_stage(stage: Stage, sums: Axes, outputs: Axes, rows: int) -> None:
    units = stage.layer.units
    at = stage.outputs.reshape(-1, units).argmax(0), np.arange(units)
    total, passed_on = (a.reshape(-1, units)[at] for a in (stage.weighted_sums, stage.outputs))
    shown = np.sort(largest(np.abs(passed_on), _MOST_UNITS))
    y = np.arange(len(shown))
    total, passed_on, thresholds = (
        np.where(np.isfinite(a[shown]), a[shown], np.nan)
        for a in (total, passed_on, stage.thresholds)
    )
    sums.barh(y, total, 0.62, color=np.where(total > thresholds, POSITIVE, NEGATIVE).tolist())
    sums.vlines(thresholds, y - 0.45, y + 0.45, color=ink(), linewidth=1.2, zorder=3)
    name_ticks(sums.yaxis, short([stage.names[unit] for unit in shown], 14))
    label_axes(sums, "weighted sum", short([stage.layer.name], 30)[0])
    label_axes(outputs, "output")
    sums.use_sticky_edges = False
    drawn = outputs.barh(y, passed_on, 0.62, color=MUTED)
    texts = [amount(round(value, 3)) for value in passed_on]
    written = outputs.bar_label(drawn, texts, padding=2, fontsize=small(6.5), in_layout=False)
    reach = 1.6 * max(bar_limit(passed_on), 1)
    fit_in_cells(outputs, written, 0.36 * reach, 0.9)
    outputs.set(yticks=[], xlim=(-reach * (passed_on < 0).any(), reach))
    for panel in (sums, outputs):
        panel.axvline(0, color=MUTED, linewidth=0.5)
        panel.set_ylim(rows - 0.4, -0.6)
        panel.spines["left"].set_visible(False)
        panel.tick_params(axis="y", length=0)
        panel.grid(False)
        panel.locator_params(axis="x", nbins=3 if inches(sums) > 0.8 else 1, min_n_ticks=1)
    plain_numbers(sums.xaxis, bar_limit(total))
