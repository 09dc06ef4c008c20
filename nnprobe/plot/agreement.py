"""How the seeds vote: their errors, the labels that they doubt, and the noise in their scores."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from nnprobe.checks import whole_number
from nnprobe.plot import tiles
from nnprobe.plot.bands import metric_axis
from nnprobe.plot.canvas import (
    INK,
    MUTED,
    PALETTE,
    canvas,
    expect,
    heading,
    panels,
    sentences,
    short,
    styled,
)
from nnprobe.plot.samples import _captioned
from nnprobe.plot.scores import _draw_seeds
from nnprobe.probes.agreement import Agreement
from nnprobe.probes.noise import Noise


@styled()
def agreement(result: Agreement, *, ax: Axes | None = None) -> Figure:
    """How many examples are missed by how many seeds, and the seeds beside their ensemble."""
    expect(result, Agreement, "agreement(sweep, x, y)")
    figure, ((left, right),) = panels(ax, (7.2, 3.2), 1, 2, width_ratios=(1.9, 1))
    seeds = len(result.seeds)
    counts = np.bincount(np.rint(result.error_rate * seeds).astype(int), minlength=seeds + 1)
    colours = [PALETTE[0], *["#a4abb8"] * (seeds - 1), PALETTE[1]]
    left.bar(range(seeds + 1), counts, 0.8 if seeds <= 64 else 1, color=colours)
    is_log = counts.max() >= 50
    for end, side in ((0, "left"), (seeds, "right")):
        place = (end, max(counts[end], 0.7 * is_log)), (0, 2), "data", "offset points"
        style = {"ha": "center" if seeds <= 24 else side, "va": "bottom", "size": 7}
        left.annotate(f"{counts[end]:,}", *place, color=colours[end], weight="bold", **style)
    left.set(xlabel="seeds that miss the example", ylabel="examples")
    if is_log:
        left.set(yscale="log", ylim=(0.7, 2 * counts.max()))
    else:
        left.set_ylim(0, 1.12 * counts.max())
        left.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    left.xaxis.set_major_locator(MaxNLocator(9, steps=[1, 2, 4, 5, 10], integer=True))
    left.set_xlim(-0.6 - seeds / 100, seeds * 1.01 + 0.6)
    left.yaxis.set_major_formatter("{x:,.0f}")
    left.yaxis.set_minor_locator(NullLocator())
    left.grid(axis="y")
    pairs = f"On average, two seeds disagree on {result.disagreement:.1%} of them."
    note = f"{_counted(result)}\n{pairs if seeds > 1 else 'One seed cannot disagree.'}"
    share = counts / counts.sum()
    heading(left, f"{share[0]:.1%} are right in every seed, and {share[-1]:.1%} in none", note)

    _draw_seeds(right, 0, result.accuracy, 0.45, PALETTE[0])
    right.hlines(result.accuracy.mean(), -0.3, 0.3, color=PALETTE[0])
    right.plot(1, result.ensemble_accuracy, "D", color=PALETTE[2], markersize=5.5)
    right.set_xticks([0, 1], ["single seeds", "ensemble"])
    right.set_xlim(-0.6, 1.6)
    right.margins(y=0.12)
    metric_axis(right, "accuracy", result.accuracy)
    note = (
        f"By the seeds' mean probabilities.\nA single seed averages {result.accuracy.mean():.2%}."
    )
    heading(right, f"Ensemble: {result.ensemble_accuracy:.2%}", note, span=1.2)
    return figure


@styled()
def suspects(result: Agreement, *, count: int = 24, ax: Axes | None = None) -> Figure:
    """The examples whose labels are likeliest to be wrong."""
    expect(result, Agreement, "agreement(sweep, x, y)")
    shown, names = result.suspects[: whole_number("count", count)], short(result.classes, 12)
    joint = " → " if max(map(len, names)) <= 5 else "\n→ "
    labels = [
        f"{names[result.y[row]]}{joint}{names[answer]}\n"
        f"{result.probabilities[row, answer]:.0%} · #{row}"
        for row, answer in zip(shown, result.ensemble[shown], strict=True)
    ]
    images = tiles.example_tiles(result.x, shown, result.features) if labels else None
    figure, ax = _captioned(ax, images, labels, 8, 0.34 if "\n" in joint else 0.27)
    note = sentences(
        _counted(result),
        labels and "Label → the ensemble's answer, then its probability and the position.",
        labels and "A hard example can be here with a right label.",
        tiles.example_key(result.x.shape[1:], result.features),
    )
    heading(ax, "The labels that the seeds doubt most", note)
    return figure


@styled()
def noise(result: Noise | Agreement, *, ax: Axes | None = None) -> Figure:
    """The seeds' accuracies, beside the spread that the finite set of examples alone would give."""
    result = result.noise if isinstance(result, Agreement) else result
    expect(result, Noise, "agreement(sweep, x, y).noise")
    figure, ax = canvas(ax, (5.2, 3.1))
    values, mean = result.accuracy, result.accuracy.mean()
    rows = -0.07 - 0.13 * (np.arange(len(values)) * 0.618 % 1)
    ax.scatter(values, rows, 9, color=PALETTE[0], alpha=0.6, linewidths=0)
    ax.axhline(0, color=MUTED, linewidth=0.6)
    ax.spines["left"].set_visible(False)
    ax.set(yticks=[-0.135], yticklabels=["seeds"], ylim=(-0.27, 1.3), xlabel="accuracy")
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if np.isnan(result.share):
        why = "One seed gives no spread." if len(values) == 1 else "Every seed scores the same."
        heading(ax, "No spread to explain", why)
        return figure
    stds = {"observed": result.std, "from sampling alone": result.sampling_std}
    x = np.clip(mean + max(stds.values()) * np.linspace(-3.5, 3.5, 401), 0, 1)
    for (name, std), colour in zip(stds.items(), (PALETTE[0], INK), strict=True):
        if std:
            bell = min(filter(None, stds.values())) / std * np.exp(-0.5 * ((x - mean) / std) ** 2)
            label = f"{name}: σ = {100 * std:.2g} points"
            ax.plot(x, bell, "--" if colour == INK else "-", color=colour, lw=1.1, label=label)
            ax.fill_between(x, bell, color=colour, alpha=0.16 * (colour != INK), linewidth=0)
    ax.legend(loc="upper left", ncols=2, borderaxespad=0.2)
    note = sentences(
        f"95% interval {result.ci_low:.0%} to {result.ci_high:.0%};",
        f"{len(values):,} seeds on {result.examples:,} examples.",
        "The curves are normal, with the σ given.",
        result.share > 1 and "An estimate passes 100% by chance when all of it is noise.",
    )
    heading(ax, f"Sampling noise is {result.share:.0%} of the variance in accuracy", note)
    return figure


def _counted(result: Agreement) -> str:
    seeds = len(result.seeds)
    return sentences(
        f"{seeds:,} seed{'s' * (seeds > 1)} on {len(result.y):,} examples.",
        result.diverged > 0 and f"{result.diverged:,} diverged and left out.",
    )
