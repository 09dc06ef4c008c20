"""A dictionary's features, each by its strongest examples."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from nnprobe.errors import NnprobeError
from nnprobe.plot.drawing import tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect, pick
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.text import token_rows
from nnprobe.plot.drawing.words import left_out, sentences
from nnprobe.probes.deeper.dictionary import Dictionary

_FEATURES, _EXAMPLES = 12, 5
_CONTEXTS, _BEFORE, _AFTER = 4, 7, 2


@figure_function
def dictionary(
    result: Dictionary,
    *,
    features: Sequence[int] | None = None,
    index: int = 0,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Some features' strongest held-out examples, with how often they are active and recur.

    Args:
        result: What `nnprobe.dictionary` returned.
        features: Those to draw. By default the 12 with the largest mean squares.
        index: Which of the dictionaries.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> found = nnp.dictionary(net, data.train.x, site="Dense_1/input", size=32, k=3, steps=500)
        >>> figure = nnp.plot.dictionary(found)
    """
    expect(result, Dictionary, "dictionary(net, x, site=, size=, k=)")
    count, size, _ = result.directions.shape
    if index not in range(count):
        raise NnprobeError(f"index is a dictionary's, from 0 to {count - 1}, not {index!r}.")
    canvas = Canvas(ax, title, legend, caption)
    shown = pick(features, result.strength[index], _FEATURES)
    strongest = result.strongest[index, shown]
    labels = [
        [str(feature), f"{often:.0%}" if often >= 0.01 else f"{often:.1%}"]
        + [f"{alike:z.2f}".replace("nan", "–")] * (count > 1)
        for feature, often, alike in zip(
            shown, result.frequency[index, shown], result.similarity[index, shown], strict=True
        )
    ]
    meaning = "feature · share active" + " · correlation with its partners" * (count > 1)
    if result.tokens is None:
        grid = tiles.example_tiles(result.x, strongest[:, :_EXAMPLES].T, result.features)
        panel = canvas.axes(tiles.grid_size(grid, below=0.75))
        tiles.draw_tiles(panel, grid)
        name_ticks(panel.xaxis, map("\n".join, labels))
        label_axes(panel, meaning)
        key = tiles.example_key(result.x.shape[1:], result.features)
    else:
        x, strongest = result.x.reshape(len(result.x), -1), strongest[:, :_CONTEXTS, None]
        places, offsets = result.strongest_places[index, shown], np.arange(-_BEFORE, _AFTER + 2)
        has_places = "position" in result.axes
        at = places[..., result.axes.index("position")] if has_places else x.shape[1] - 1
        at = np.broadcast_to(at, places.shape[:2])[:, :_CONTEXTS, None] + offsets
        is_token = (at >= 0) & (at < x.shape[1]) & (strongest >= 0) & (offsets <= _AFTER)
        values = np.where(is_token, 0.5 * (offsets == 0) * has_places, np.nan)
        tokens = x[strongest, np.clip(at, 0, x.shape[1] - 1)]
        panel = canvas.axes((7.2, 0.5 + 0.24 * len(shown)))
        cells = (each.reshape(len(shown), -1)[:, :-1] for each in (tokens, values))
        token_rows(panel, *cells, result.tokens, (-1, 1))  # type: ignore[call-arg, arg-type]
        name_ticks(panel.yaxis, map(" · ".join, labels))
        key = sentences(f"Rows: {meaning}.", has_places and "The shaded token is the strongest.")
    note = sentences(
        f"With {result.k} of {size:,} features at once, {result.explained.mean():.1%} of the "
        f"variance is explained, {result.lost.mean():.1%} of the logits' is lost, and "
        f"{result.dead.mean():.0%} of the features are dead.",
        count > 1
        and f"Among {count} dictionaries, {result.recurrence} of the live features recur; of "
        f"random directions, {result.recurrence.null}.",
        key,
        left_out(result.diverged),
    )
    return canvas.finish(f"Features of {result.site}, and their strongest examples", note)
