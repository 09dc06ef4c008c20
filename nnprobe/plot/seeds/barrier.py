"""Accuracy and loss on the line between two networks."""

import numpy as np
from matplotlib.figure import Figure

from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import distinct
from nnprobe.plot.drawing.labels import name_ticks
from nnprobe.plot.drawing.words import amount, sentences, wrapped
from nnprobe.probes.seeds.barrier import Barrier


@figure_function
def barrier(
    result: Barrier,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Accuracy and loss between two networks, before and after alignment.

    Args:
        result: What `nnprobe.barrier` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> line = nnp.barrier(seeds.network(seed=0), seeds.network(seed=1), *data.test, points=3)
        >>> figure = nnp.plot.barrier(line)
    """
    expect(result, Barrier, "barrier(a, b, x, y)")
    canvas, (first, second) = Canvas(ax, title, legend, caption), distinct(2)
    lines = [(result, "as given", second)]
    lines += [(result.aligned, "aligned", first)] if result.aligned else []
    kinds = ["loss"] if np.isnan(result.accuracy).all() else ["accuracy", "loss"]
    row, facts = canvas.panels((1.6 + 2.8 * len(kinds), 2.5), 1, len(kinds)), []
    for panel, kind in zip(row, kinds, strict=True):
        drawn = [
            panel.plot(line.positions, getattr(line, kind), "o-", color=colour, markersize=2.5)[0]
            for line, _, colour in lines
        ]
        values = np.concatenate([getattr(line, kind) for line, _, _ in lines])
        label = kind if kind == "accuracy" else result.loss_name.replace("_", " ")
        bands.metric_axis(panel, label, values, in_percent=kind == "accuracy")
        name_ticks(panel.xaxis, map(wrapped, result.ends), [0, 1])
        found = " and ".join(
            (amount(line.height) if kind == "loss" else f"{line.midpoint_accuracy:.1%}")
            + f" {name}" * bool(result.aligned)
            for line, name, _ in lines
        )
        what = "The loss rises by up to" if kind == "loss" else "Accuracy at the midpoint is"
        facts.append(f"{what} {found}.")
    if result.aligned:
        canvas.legend(row[-1], drawn, [name for _, name, _ in lines])
    return canvas.finish(
        "On the straight line between two networks", sentences(*facts, result.note)
    )
