"""A linear read-out's accuracy at each site."""

import numpy as np
from matplotlib.figure import Figure

from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import MUTED, distinct
from nnprobe.plot.drawing.labels import name_ticks
from nnprobe.plot.drawing.words import sentences, short
from nnprobe.probes.deeper.linear_probe import LinearProbe

_MOST_NAMED = 40


@figure_function
def linear_probe(
    result: LinearProbe,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The held-out accuracy at each site, beside that for shuffled labels.

    Args:
        result: What `nnprobe.linear_probe` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.linear_probe(nnp.linear_probe(net, *data.test, site="Dense_1*"))
    """
    expect(result, LinearProbe, "linear_probe(net, x, y)")
    canvas, count = Canvas(ax, title, legend, caption), len(result.sites)
    width, places = min(7.2, 4.6 + 0.1 * count), np.arange(count)
    panel = canvas.axes((width, 2.6 if count < 5 else 3.4))
    lines = [
        bands.draw_over_seeds(panel, places, result, values, colour, (0, 1))
        for values, colour in ((result.accuracy, distinct(1)[0]), (result.shuffled, MUTED))
    ]
    guess = panel.axhline(result.guessing, color=MUTED, linewidth=0.7, linestyle=":")
    bands.metric_axis(panel, "held-out accuracy", result.accuracy, in_percent=True)
    every = -(-count // _MOST_NAMED)
    names = short(result.sites, 30)[::every]
    name_ticks(panel.xaxis, names, places[::every], pitch=(canvas.inches - 1) * every / count)
    panel.set_xlim(-0.5, count - 0.5)
    canvas.legend(panel, [*lines, guess], ["true labels", "shuffled", "guessing"])
    sizes = f"Fitted to {len(result.fitted):,} examples, and scored on {len(result.held_out):,}."
    return canvas.finish("What a linear read-out finds", sentences(sizes, bands.seeds_note(result)))
