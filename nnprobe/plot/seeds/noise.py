"""The seeds' spread in accuracy, beside what sampling alone would give."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nnprobe.errors import NotApplicable
from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import MUTED, distinct, ink
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.words import sentences
from nnprobe.probes.seeds.agreement import Agreement
from nnprobe.probes.seeds.noise import Noise


@figure_function
def noise(
    result: Noise | Agreement,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The seeds' accuracies, beside the spread that the finite set of examples alone would give.

    Args:
        result: What `nnprobe.agreement` returned, or its ``noise``.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.noise(nnp.agreement(seeds, *data.test))
    """
    found = result.noise if isinstance(result, Agreement) else result
    expect(found, Noise, "agreement(sweep, x, y).noise")
    if found.is_truth_table:
        raise NotApplicable("A truth table has no sampling noise: its rows are all that there are.")
    canvas, colour = Canvas(ax, title, legend, caption), distinct(1)[0]
    panel, values = canvas.axes((5.2, 2.5)), found.accuracy
    rows = -0.07 - 0.13 * (np.arange(len(values)) * 0.618 % 1)
    panel.scatter(values, rows, 9, color=colour, alpha=0.6, linewidths=0)
    panel.axhline(0, color=MUTED, linewidth=0.6)
    name_ticks(panel.yaxis, ["seeds"], [-0.135])
    panel.set_ylim(-0.27, 1.45)
    label_axes(panel, "accuracy")
    panel.xaxis.set_major_formatter(bands.Percent())
    panel.xaxis.set_major_locator(MaxNLocator(3 if canvas.is_narrow else 5, steps=[1, 2, 5, 10]))
    if np.isnan(found.share):
        why = "One seed gives no spread." if len(values) == 1 else "Every seed scores the same."
        return canvas.finish("No spread to explain", why)
    stds, drawn = {"observed": found.std, "sampling alone": found.sampling_std}, {}
    mean = values.mean()
    x = np.clip(mean + max(stds.values()) * np.linspace(-3.5, 3.5, 401), 0, 1)
    for (name, std), shade, dashes in zip(stds.items(), (colour, ink()), ("-", "--"), strict=True):
        if std:
            bell = min(filter(None, stds.values())) / std * np.exp(-0.5 * ((x - mean) / std) ** 2)
            (line,) = panel.plot(x, bell, dashes, color=shade, linewidth=1.1)
            drawn[f"{name}: σ = {100 * std:.2g} points"] = line
            panel.fill_between(x, bell, color=shade, alpha=0.16 * (dashes == "-"), linewidth=0)
    canvas.legend(panel, list(drawn.values()), list(drawn), place="upper left")
    note = sentences(
        f"That share's 95% interval is {found.ci_low:.0%} to {found.ci_high:.0%}, over",
        f"{len(values):,} seeds on one test set of {found.examples:,} examples.",
        "The curves are normal distributions.",
        found.share > 1 and "The estimate can pass 100% by chance where all the spread is noise.",
    )
    return canvas.finish(f"Sampling noise is {found.share:.0%} of the variance", note)
