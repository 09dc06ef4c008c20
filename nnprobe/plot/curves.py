"""Learning curves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nnprobe.plot import bands
from nnprobe.plot.canvas import MUTED, canvas, colours, expect, heading, panels, sentences, styled
from nnprobe.probes import scores
from nnprobe.results.sweep import Sweep

_MOST_WITH_BOTH_SPLITS = 5


@styled()
def curves(
    result: scores.Curves | Sweep,
    metric: str | Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """Loss and accuracy by epoch, or a `Sweep`'s ``metric``, with a colour per configuration.

    Validation is solid and training dashed. By default, more than five configurations show
    validation alone.
    """
    by_default = isinstance(result, Sweep) and metric is None
    result = scores.curves(result, metric) if isinstance(result, Sweep) else result
    expect(result, scores.Curves, "curves(sweep)")
    parts = [name.split("_") for line in result.lines for name in line.metrics]
    splits, kinds = (sorted(set(names), reverse=True) for names in zip(*parts, strict=True))
    if by_default and len(result.lines) > _MOST_WITH_BOTH_SPLITS:
        splits = splits[:1]
    if len(kinds) == 1:
        figure, only = canvas(ax, (5.4, 3.3))
        row = [only]
    else:
        figure, (row,) = panels(ax, (7.4, 3.1), 1, len(kinds))
    palette = colours(len(result.lines))
    keys = [(split, MUTED, dashes) for split, dashes in zip(splits, bands.DASHES, strict=False)]
    for panel, kind in zip(row, kinds, strict=True):
        drawn = [np.empty(0)]
        for line, colour in zip(result.lines, palette, strict=True):
            for split, _, dashes in keys:
                if (band := line.metrics.get(f"{split}_{kind}")) is not None:
                    width, marker = 1.4 if dashes == "-" else 0.9, "." * (len(line.epochs) == 1)
                    style = {"linestyle": dashes, "linewidth": width, "marker": marker}
                    bands.draw_band(panel, line.epochs, band, colour, **style)
                    drawn.append(band.mean)
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        panel.set_xlabel("epoch")
        label = kind if len(splits) > 1 else f"{splits[0]} {kind}"
        bands.metric_axis(panel, label, np.concatenate(drawn))

    title, names = bands.describe([line.axes for line in result.lines])
    entries = [
        (name + f" ({line.diverged} diverged)" * bool(line.diverged), colour, "-")
        for name, line, colour in zip(names, result.lines, palette, strict=True)
    ]
    diverged = sum(line.diverged for line in result.lines)
    note = sentences(
        bands.seeds_note([line.seeds for line in result.lines], diverged),
        bands.legend(row[-1], title, entries, keys),
    )
    heading(row[0], "Learning curves", note, span=len(row))
    return figure
