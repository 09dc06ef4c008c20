"""The Hessian's largest eigenvalues."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import MUTED, distinct
from nnprobe.plot.drawing.labels import label_axes, write
from nnprobe.plot.drawing.words import amount, sentences
from nnprobe.probes.deeper.sharpness import Sharpness


@figure_function
def sharpness(
    result: Sharpness,
    *,
    learning_rate: float | None = None,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Each eigenvalue by its rank, with a dot for each seed.

    Args:
        result: What `nnprobe.sharpness` returned.
        learning_rate: Marks 2 over this rate, above which gradient descent is unstable.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.sharpness(nnp.sharpness(net, *data.test, k=2), learning_rate=0.1)
    """
    expect(result, Sharpness, "sharpness(net, x, y)")
    canvas, values = Canvas(ax, title, legend, caption), result.by_seed(result.eigenvalues)
    panel, ranks = canvas.axes((4.4, 2.6)), np.arange(values.shape[1]) + 1
    bands.draw_over_seeds(panel, ranks, result, result.eigenvalues, distinct(1)[0])
    if learning_rate:
        panel.axhline(2 / learning_rate, color=MUTED, linewidth=0.8, linestyle="--")
        place = {"transform": panel.get_yaxis_transform(), "ha": "right", "va": "bottom"}
        write(panel, 1, 2 / learning_rate, "2 / learning rate", 7, color=MUTED, **place)
    bands.metric_axis(panel, "eigenvalue", np.append(values, 0), in_percent=False)
    panel.update_datalim([(0.5, 0), (len(ranks) + 0.5, 0)])
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label_axes(panel, "rank")
    note = sentences(f"The largest is {amount(values[:, 0].mean())}.", bands.seeds_note(result))
    return canvas.finish("Sharpness: the largest eigenvalues of the Hessian", note)
