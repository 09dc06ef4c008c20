"""Figures whose cells hold tokens: the answers after each block, and generated sequences."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.words import sentences, short
from nnprobe.plot.sequences.parts import check_index, grid, of_seeds
from nnprobe.probes.sequences.logit_lens import LogitLens
from nnprobe.probes.shared.tokens import token_names

_MOST_COLUMNS, _MOST_ROWS = 48, 24


@figure_function
def logit_lens(
    result: LogitLens,
    *,
    example: int = 0,
    vocabulary: Sequence[str] | None = None,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The likeliest answer after each block at each position, shaded by its probability.

    Args:
        result: What `nnprobe.logit_lens` returned. A sweep's probabilities are averaged.
        example: Which example.
        vocabulary: The tokens' names, for a network that does not know them.
        title: Replaces the title. ``""`` leaves it out.
        legend: False leaves out legends and colour bars. A place, such as ``"best"``, moves it.
        caption: False leaves out the caption, and a text replaces it.
        ax: Axes to draw in, which keep their own style.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.logit_lens(nnp.logit_lens(transformer, tokens[:1]))
    """
    expect(result, LogitLens, "logit_lens(net, x)")
    logits = result.by_seed(result.logits)
    logits = logits[:, check_index("example", example, logits.shape[1])]
    logits = logits.reshape(*logits.shape[:2], -1, logits.shape[-1])
    length, logits = logits.shape[2], logits[:, :, -_MOST_COLUMNS:]
    flat = result.task.probabilities(logits.reshape(-1, logits.shape[-1]))
    mean = np.reshape(flat, (*logits.shape[:-1], -1)).mean(0)
    texts = [token_names(row, vocabulary or result.task.classes) for row in mean.argmax(2)]
    canvas, names, cell = Canvas(ax, title, legend, caption), short(result.sites, 30), _cell(texts)
    width = max(cell * len(texts[0]), 1.5) + 0.065 * max(map(len, names)) + 1
    panel = canvas.axes((width, max(0.26 * len(names) + 0.7, 1.5)))
    image = grid(panel, mean.max(2), "Blues", (0, 1), texts)
    name_ticks(panel.yaxis, names)
    given = np.zeros(0, int) if result.tokens is None else result.tokens[example, -len(texts[0]) :]
    name_ticks(panel.xaxis, token_names(given, vocabulary or result.vocabulary), pitch=cell)
    label_axes(panel, "input" * bool(len(given)))
    canvas.colour_bar(panel, image, "probability", extend="neither")
    note = sentences(
        f"The likeliest answer for example {example}, were the later blocks skipped.",
        of_seeds(result),
        length > _MOST_COLUMNS and f"Shown: the last {_MOST_COLUMNS} of {length:,} positions.",
    )
    return canvas.finish("The answer after each block", note)


@figure_function
def generate(
    tokens: ArrayLike,
    *,
    vocabulary: Sequence[str] | None = None,
    given: int = 0,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """A row of tokens for each sequence, such as each seed's continuation of one prompt.

    Args:
        tokens: What `nnprobe.generate` returned.
        vocabulary: The tokens' names, such as a data set's ``classes``.
        given: The length of the prompt, which is shaded.
        title: Replaces the title. ``""`` leaves it out.
        legend: False leaves out legends and colour bars. A place, such as ``"best"``, moves it.
        caption: False leaves out the caption, and a text replaces it.
        ax: Axes to draw in, which keep their own style.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.generate(nnp.generate(transformers, [1, 2, 3], 5), given=3)
    """
    rows, given = np.asarray(tokens), whole_number("given", given, least=0)
    if rows.dtype.kind not in "iu" or not rows.ndim or not rows.size:
        raise NnprobeError(f"This figure draws the result of nnprobe.generate, not {tokens!r:.60}.")
    rows = rows.reshape(-1, rows.shape[-1])
    shown, canvas = rows[:_MOST_ROWS, :_MOST_COLUMNS], Canvas(ax, title, legend, caption)
    texts = [token_names(row, vocabulary) for row in shown]
    panel = canvas.axes((max(_cell(texts) * shown.shape[1] + 0.6, 3), 0.2 * len(shown) + 0.6))
    grid(panel, np.where(np.indices(shown.shape)[1] < given, 0.3, 0.03), "Blues", (0, 1), texts)
    label_axes(panel, "position")
    note = sentences(
        "Each row is one sequence.",
        given > 0 and "The prompt is shaded.",
        shown.size < rows.size and f"Shown: the first {shown.size:,} of {rows.size:,} tokens.",
    )
    return canvas.finish("Generated tokens", note)


def _cell(texts: list[list[str]]) -> float:
    """The inches that a cell needs."""
    return min(0.09 + 0.06 * max(len(text) for row in texts for text in row), 0.6)
