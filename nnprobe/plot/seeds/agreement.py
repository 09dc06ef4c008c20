"""How the seeds vote: their errors, and the labels that they doubt."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from nnprobe.checks import whole_number
from nnprobe.plot.drawing import bands, tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function, rule
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import distinct
from nnprobe.plot.drawing.gallery import arrows, gallery, origins
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.style import small
from nnprobe.plot.drawing.words import counted, left_out, sentences, short
from nnprobe.probes.seeds.agreement import Agreement
from nnprobe.probes.shared.notes import accuracy_beside_guessing


@figure_function
def agreement(
    result: Agreement,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """How many examples are missed by how many seeds, and the seeds beside their ensemble.

    Args:
        result: What `nnprobe.agreement` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.agreement(nnp.agreement(seeds, *data.test))
    """
    expect(result, Agreement, "agreement(sweep, x, y)")
    canvas, seeds = Canvas(ax, title, legend, caption), len(result.seeds)
    left, right = canvas.panels((6.6, 2.6), 1, 2, width_ratios=(1.9, 1))
    counts = np.bincount(np.rint(result.error_rate * seeds).astype(int), minlength=seeds + 1)
    _draw_misses(left, counts)
    single, _, together = distinct(3)
    bands.draw_seeds(right, 0, result.accuracy, 0.45, single)
    right.hlines(result.accuracy.mean(), -0.3, 0.3, color=single)
    right.plot(1, result.ensemble_accuracy, "D", color=together, markersize=5.5)
    name_ticks(right.xaxis, ["seeds", "ensemble"], pitch=canvas.inches / 8)
    right.set_xlim(-0.6, 1.6)
    right.margins(y=0.12)
    bands.metric_axis(right, "accuracy", result.accuracy, in_percent=True)
    note = sentences(
        _counted(result),
        seeds > 1 and f"Two seeds disagree on {result.disagreement:.1%} of them, on average.",
        f"A seed averages {result.accuracy.mean():.2%}, and the ensemble, which takes the mean of",
        f"their probabilities, scores {result.ensemble_accuracy:.2%}.",
        accuracy_beside_guessing(result.ensemble_accuracy, result.y),
    )
    share = counts / counts.sum()
    return canvas.finish(
        f"{share[0]:.1%} are right in every seed, and {share[-1]:.1%} in none", note
    )


@figure_function
def suspects(
    result: Agreement,
    *,
    count: int = 24,
    files: Sequence[str] | None = None,
    rows: Sequence[int] | None = None,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The examples whose labels are likeliest to be wrong.

    Args:
        result: What `nnprobe.agreement` returned.
        count: How many to draw.
        files, rows: Each example's file or row, as for `mistakes`.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.suspects(nnp.agreement(seeds, *data.test), count=8)
    """
    expect(result, Agreement, "agreement(sweep, x, y)")
    canvas = Canvas(ax, title, legend, caption)
    shown = result.suspects[: whole_number("count", count)]
    answers = result.ensemble[shown]
    names = arrows(short(result.classes, 12), result.y[shown], answers)
    places, kind = origins(shown, len(result.x), files, rows)
    labels = [
        f"{name}\n{result.probabilities[row, answer]:.0%}{where}"
        for name, row, answer, where in zip(names, shown, answers, places, strict=True)
    ]
    gallery(canvas, result.x, shown, result.features, labels, if_empty="They accept every label.")
    note = sentences(
        _counted(result),
        labels and f"Under each: its label → the seeds' answer, their probability, and its {kind}.",
        labels and "A hard example with a right label can be here too.",
        tiles.example_key(result.x.shape[1:], result.features),
    )
    return canvas.finish("The labels that the seeds doubt most", note)


def _draw_misses(ax: Axes, counts: np.ndarray) -> None:
    seeds, (never, always), is_log = len(counts) - 1, distinct(2), counts.max() >= 50
    colours = [never, *["#a4abb8"] * (seeds - 1), always]
    ax.bar(range(seeds + 1), counts, 0.8 if seeds <= 64 else 1, color=colours)
    for end, side in ((0, "left"), (seeds, "right")):
        place = (end, max(counts[end], 0.7 * is_log)), (0, 2), "data", "offset points"
        style: dict[str, Any] = {
            "ha": "center" if seeds <= 12 else side,
            "va": "bottom",
            "size": small(7),
        }
        ax.annotate(f"{counts[end]:,}", *place, color=colours[end], weight="bold", **style)
    label_axes(ax, "seeds that miss it", "examples")
    if is_log:
        ax.set_yscale("log")
        ax.set_ylim(0.7, 2.5 * counts.max(), auto=None)
    else:
        ax.margins(y=0.14)
        ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 4, 5, 10], integer=True))
    ax.set_xlim(-0.6 - seeds / 100, seeds * 1.01 + 0.6)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_minor_locator(NullLocator())
    rule(ax)


def _counted(result: Agreement) -> str:
    sizes = f"{counted(len(result.seeds), 'seed')} on {counted(len(result.y), 'example')}."
    return sentences(sizes, left_out(result.diverged))
