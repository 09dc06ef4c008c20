"""How much of the spread over crossed seeds comes from the initialisation and from the order."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, bare, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import distinct, ink
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.words import amount, sentences
from nnprobe.probes.seeds.variance import Variance

_SOURCES = {"init": "initialisation", "order": "data order", "interaction": "interaction"}
_MOST_NUMBERED = 16


@figure_function
def variance(
    result: Variance,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Each member's score by its two seeds, and each source's share of the variance.

    Args:
        result: What `nnprobe.variance` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> crossed = nnp.train(data, nnp.MLP(8), seeds=nnp.seeds(init=2, order=2), epochs=3)
        >>> figure = nnp.plot.variance(nnp.variance(crossed))
    """
    expect(result, Variance, "variance(sweep)")
    canvas, is_share = Canvas(ax, title, legend, caption), bands.is_share(result.metric)
    shares, scores = canvas.panels((6.4, 2.4), 1, 2, width_ratios=(1.15, 1))
    values = np.array([getattr(result, source) for source in _SOURCES])
    low, high = ([end[source] for source in _SOURCES] for end in (result.ci_low, result.ci_high))
    shares.barh(range(3), values, 0.55, color=distinct(1)[0], alpha=0.75)
    shares.hlines(range(3), low, high, color=ink(), linewidth=1)
    names = [
        name if np.isnan(share) else f"{name}\n{share:.0%}"
        for name, share in zip(_SOURCES.values(), values, strict=True)
    ]
    name_ticks(shares.yaxis, names)
    shares.set(xlim=(0, 1.02), ylim=(2.6, -0.6))
    shares.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    label_axes(shares, "share" if canvas.is_narrow else "share of the variance")

    label = bands.metric_name(result.metric, result.targets)
    bare(scores)
    image = scores.imshow(
        result.values * (100 if is_share else 1),
        "viridis",
        aspect="auto",
        interpolation="nearest",
        origin="upper",
    )
    canvas.colour_bar(scores, image, label + " (%)" * is_share, extend="neither")
    for axis, seeds in ((scores.xaxis, result.order_seeds), (scores.yaxis, result.init_seeds)):
        every = -(-len(seeds) // _MOST_NUMBERED)
        name_ticks(axis, map(str, seeds[::every]), range(0, len(seeds), every))
    label_axes(scores, "order seed", "init seed")
    spread = f"{100 * result.std:.2g} points" if is_share else amount(result.std)
    note = sentences(
        f"Each cell is one member; together they have a standard deviation of {spread}.",
        "Interaction is what neither seed explains alone.",
        result.note,
    )
    return canvas.finish(f"Where the variance in {label} comes from", note)
