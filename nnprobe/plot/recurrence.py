"""How closely units recur, beside what untrained networks score."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nnprobe.plot.canvas import INK, MUTED, PALETTE, expect, heading, panels, sentences, styled
from nnprobe.probes.consensus import Consensus

_MOST_POINTS = 64  # For each unit.


@styled()
def recurrence(result: Consensus, *, ax: Axes | None = None) -> Figure:
    """Every unit's correlation with its partners, and the recurrence at every threshold."""
    expect(result, Consensus, "consensus(sweep, x)")
    figure, ((left, right),) = panels(ax, (7.2, 3.3), 1, 2, width_ratios=(1.5, 1))
    thresholds = np.linspace(0, 1, 201)
    for each, name, colour in (
        (result, "trained", PALETTE[2]),
        (result.untrained, "untrained", MUTED),
    ):
        order = np.argsort(-each.mean_similarity)[: each.live.sum()]
        ranks, points = np.arange(len(order)) + 1, each.similarity[:_MOST_POINTS, order]
        fade = float(np.clip(12 / np.sqrt(points.size + 1), 0.1, 0.5))
        x = np.broadcast_to(ranks, points.shape)
        left.scatter(x, points, 5, color=colour, alpha=fade, linewidths=0, rasterized=True)
        left.plot(ranks, each.mean_similarity[order], color=colour, label=name)
        right.plot(thresholds, each.recurrence_at(thresholds), color=colour, label=name)
        right.plot(result.threshold, each.mean_recurrence, "o", color=colour, ms=4, clip_on=False)
    rule = {"color": INK, "linewidth": 0.6, "dashes": (3, 2)}
    left.axhline(result.threshold, **rule)
    right.axvline(result.threshold, **rule)
    left.set(xlabel="units, most similar first", ylabel="correlation with partner")
    left.set_ylim(min(0, left.get_ylim()[0]), 1.02)
    left.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    right.set(xlabel="threshold", ylabel="mean recurrence", xlim=(0, 1), ylim=(-0.02, 1.02))
    right.yaxis.set_major_formatter(PercentFormatter(1))
    left.legend(loc="lower left", ncols=2)
    for panel in (left, right):
        panel.grid(axis="y")
    which = f" (the first {_MOST_POINTS})" * (len(result.seeds) > _MOST_POINTS)
    note = f"{searched(result)}\nA point is one seed{which}, and a line their mean."
    heading(left, f"How closely the units of {result.layer.name} recur", note, span=1.2)
    untrained = "no live unit" if np.isnan(result.baseline) else f"{result.baseline:.0%}"
    heading(
        right,
        f"{result.mean_recurrence:.0%} recur; untrained, {untrained}",
        f"The share of units and seeds with\na correlation of {result.threshold:g} or more.",
    )
    return figure


def searched(result: Consensus) -> str:
    """Whose units were sought where, and what was left out."""
    (own, theirs), count, dead = result.owners, len(result.seeds), int((~result.live).sum())
    where = f"{count:,} {'other ' * (not theirs)}seed{'s' * (count > 1)}"
    return sentences(
        f"Units of {own}, sought in {where}{f' of {theirs}' * bool(theirs)}.",
        dead > 0 and f"Left out: {dead:,} dead unit{'s' * (dead > 1)}.",
        result.diverged > 0 and f"{result.diverged:,} diverged and left out.",
    )
