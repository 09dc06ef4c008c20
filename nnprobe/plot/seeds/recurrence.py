"""How closely units recur, beside what rotated and untrained layers score."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function, rule
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import MUTED, PALETTE, ink
from nnprobe.plot.drawing.labels import label_axes
from nnprobe.plot.drawing.words import counted, sentences
from nnprobe.probes.seeds.consensus import Consensus

NULLS: dict[str, dict[str, Any]] = {
    "rotated": {"color": PALETTE[1], "dashes": (4, 1.5)},
    "untrained": {"color": MUTED, "dashes": (1, 1.2)},
}
_MOST_POINTS = 64  # For each unit.


@figure_function
def recurrence(
    result: Consensus,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Every unit's correlation with its partners, and the recurrence at every threshold.

    Both nulls are drawn too: the layers rotated at random, and untrained where that is known.

    Args:
        result: What `nnprobe.consensus` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.recurrence(nnp.consensus(seeds, data.test.x))
    """
    expect(result, Consensus, "consensus(sweep, x)")
    canvas = Canvas(ax, title, legend, caption)
    left, right = canvas.panels((7.0, 2.6), 1, 2, width_ratios=(1.3, 1))
    thresholds, lines = np.linspace(0, 1, 201), {}
    for name, each, overall in (
        ("trained", result, result.overall),
        ("rotated", result.rotated, result.overall_rotated),
        ("untrained", result.untrained, result.overall_untrained),
    ):
        if each is None or overall is None:
            continue
        style = NULLS.get(name, {"color": PALETTE[2]})
        order = np.argsort(-each.mean_similarity)[: each.live.sum()]
        ranks, points = np.arange(len(order)) + 1, each.similarity[:_MOST_POINTS, order]
        fade, colour = float(np.clip(8 / np.sqrt(points.size + 1), 0.08, 0.5)), style["color"]
        x = np.broadcast_to(ranks, points.shape)
        left.scatter(x, points, 5, color=colour, alpha=fade, linewidths=0, rasterized=True)
        left.plot(ranks, each.mean_similarity[order], **style)
        (lines[name],) = right.plot(thresholds, each.recurrence_at(thresholds), label=name, **style)
        right.plot(result.threshold, overall.mean, "o", color=colour, ms=4, clip_on=False, zorder=4)
        ends = overall.ci_low, overall.ci_high
        right.vlines(result.threshold, *ends, color=colour, linewidth=1.6, zorder=3)
    left.axhline(result.threshold, color=ink(), linewidth=0.5)
    right.axvline(result.threshold, color=ink(), linewidth=0.5)
    label_axes(left, f"{result.layer.unit}s, by rank", "correlation with partner")
    left.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    label_axes(right, "threshold", "recurrence")
    right.set(xlim=(0, 1), ylim=(-0.02, 1.02))
    right.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.legend(right, [*lines.values()], [*lines])
    for panel in (left, right):
        rule(panel)
    which = f" (the first {_MOST_POINTS})" * (len(result.seeds) > _MOST_POINTS)
    note = sentences(
        headline(result),
        searched(result),
        f"Left: a dot is a partner in one seed{which}, and a line their mean.",
        "Right: the share of partners that reach each threshold; dots are over all references.",
    )
    return canvas.finish(f"How closely the {result.layer.unit}s of {result.layer.name} recur", note)


def headline(result: Consensus) -> str:
    """The recurrence over all references beside both nulls, and what the brackets mean."""
    brackets = "Brackets are 95% intervals." * ("(" in result.headline)
    return sentences(result.headline, brackets, result.note)


def searched(result: Consensus) -> str:
    """Whose units were sought where, and what was left out."""
    (ours, theirs), dead = result.owners, int((~result.live).sum())
    where = counted(len(result.seeds), "seed" if theirs else "other seed")
    unit = result.layer.unit
    return sentences(
        f"Drawn are the {unit}s of {ours}, sought in {where}{f' of {theirs}' * bool(theirs)}.",
        dead > 0 and f"Left out: {counted(dead, f'dead {unit}')}.",
    )
