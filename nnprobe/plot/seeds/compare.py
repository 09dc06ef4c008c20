"""The paired difference between two configurations."""

import numpy as np
from matplotlib.figure import Figure

from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function, rule
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import MUTED, distinct, ink
from nnprobe.plot.drawing.labels import label_axes, name_ticks, plain_numbers
from nnprobe.plot.drawing.words import capital, sentences, short, signed, wrapped
from nnprobe.probes.seeds.compare import Comparison


@figure_function
def compare(
    result: Comparison,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Each seed's score in both configurations, and the differences with their mean's interval.

    Args:
        result: What `nnprobe.compare` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.compare(nnp.compare(seeds, sweep.select(width=8)))
    """
    expect(result, Comparison, "compare(a, b)")
    canvas, colour = Canvas(ax, title, legend, caption), distinct(1)[0]
    left, right = canvas.panels((5.5, 2.7), 1, 2, width_ratios=(1.5, 1))
    scores, count = np.array([result.a, result.b]), len(result.seeds)
    fade = float(np.clip(2.5 / np.sqrt(count), 0.12, 0.6))
    left.plot([0, 1], scores, "o-", color=MUTED, alpha=fade, linewidth=0.6, markersize=2.5, mew=0)
    left.plot([0, 1], scores.mean(1), "o-", color=colour, markersize=4.5, gid="mean")
    name_ticks(left.xaxis, map(wrapped, result.names))
    left.margins(x=0.35)
    label, is_share = (
        bands.metric_name(result.metric, result.targets),
        bands.is_share(result.metric),
    )
    bands.metric_axis(left, label, scores.ravel(), in_percent=is_share)

    scale, unit = (100, " points") if is_share else (1, "")
    mean, low, high = scale * np.array([result.difference, result.ci_low, result.ci_high])
    differences = scale * (result.a - result.b)
    right.axhline(0, color=ink(), linewidth=0.6)
    bands.draw_seeds(right, 0, differences, 0.4, MUTED)
    right.vlines(0.8, low, high, color=colour, linewidth=1.6, gid="interval")
    right.plot(0.8, mean, "o", color=colour, markersize=4.5)
    name_ticks(right.xaxis, ["seeds", "mean"], [0, 0.8])
    right.set_xlim(-0.45, 1.2)
    label_axes(right, y=f"left − right{', in points' * is_share}")
    plain_numbers(right.yaxis, np.abs(differences).max() or 1)
    rule(right)
    first, second = short(result.names, 24)
    note = sentences(
        count > 1 and f"The 95% interval is {signed(low)} to {signed(high)}, over {result.over}.",
        count > 1 and result.verdict,
        result.note,
    )
    return canvas.finish(f"{capital(first)} against {second}: {signed(mean)}{unit}", note)
