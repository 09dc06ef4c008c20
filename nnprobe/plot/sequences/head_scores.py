"""The heads' scores, at the end of training and through it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function, rule
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import MUTED, distinct
from nnprobe.plot.drawing.labels import label_axes
from nnprobe.plot.drawing.words import amount, sentences
from nnprobe.plot.sequences.parts import grid, of_seeds, share_in_words
from nnprobe.probes.sequences.head_scores import KINDS, HeadScores

_NAMES = {"previous_token": "previous-token", "induction": "induction"}


@figure_function
def head_scores(
    result: HeadScores,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Each head's two scores, and from snapshots each seed's best head through training.

    Args:
        result: What `nnprobe.head_scores` returned.
        title: Replaces the title. ``""`` leaves it out.
        legend: False leaves out legends and colour bars. A place, such as ``"best"``, moves it.
        caption: False leaves out the caption, and a text replaces it.
        ax: Axes to draw in, which keep their own style.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.head_scores(nnp.head_scores(transformers, tokens))
    """
    expect(result, HeadScores, "head_scores(net, x)")
    canvas, (depth, heads) = Canvas(ax, title, legend, caption), result.order.shape[-2:]
    widths = [np.clip(0.3 * heads, 1.5, 3.4)] * 2 + [2.6] * (len(result.steps) > 1)
    size = (sum(widths) + 0.75 * len(widths), float(np.clip(0.24 * depth + 0.6, 2.2, 5)))
    panels, facts = canvas.panels(size, 1, len(widths), width_ratios=widths), []
    for panel, row in zip(panels, result.summary.itertuples(), strict=False):
        name = _NAMES[row.kind]
        image = grid(panel, result.interval(result.matched(row.kind)).mean, "Blues", (0, 1))
        label_axes(panel, f"head\n{name} score", "layer" * (panel is panels[0]))
        if np.isnan(row.score):
            facts.append("No token is repeated, so there is no induction score.")
        elif result.seeds is not None:
            when = f", from step {amount(row.step)} on average" * bool(np.isfinite(row.step))
            if np.isfinite(row.step_ci_low):
                when += f" ({amount(row.step_ci_low)} to {amount(row.step_ci_high)})"
            facts.append(f"{name.capitalize()} heads: {share_in_words(result, row)}{when}.")
    canvas.colour_bar(panels[1], image, extend="neither")
    if len(panels) > 2:
        _through_training(canvas, panels[2], result)
    note = sentences(
        *facts,
        f"A score is a mean share of the head's attention, and counts from {result.threshold:g}.",
        of_seeds(result, ", with heads matched by their attention"),
    )
    return canvas.finish("Previous-token heads and induction heads", note)


def _through_training(canvas: Canvas, ax: Axes, result: HeadScores) -> None:
    steps, lines = result.steps, []
    for kind, colour in zip(KINDS, distinct(2), strict=True):
        scores = result.history[kind].max((-2, -1))
        best = result.by_seed(scores)
        ax.plot(steps, best.T, color=colour, linewidth=0.5, alpha=min(0.4, 4 / len(best)))
        bands.draw_band(ax, steps, result.interval(scores, (0, 1)), colour)
        lines.append(ax.lines[-1])
    if steps[-1] > 50 * (least := steps[steps > 0][0]):
        ax.set(xscale="log", xlim=(least, steps[-1]))
        ax.xaxis.set_major_formatter("{x:,g}")
    ax.axhline(result.threshold, color=MUTED, linewidth=0.7, linestyle=":")
    ax.set_ylim(0, 1)
    rule(ax)
    label_axes(ax, "step", "the best head's score")
    canvas.legend(ax, lines, list(_NAMES.values()), place="upper left")
