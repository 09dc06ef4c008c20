"""Each head's attention over one example."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from nnprobe.errors import NnprobeError
from nnprobe.plot.drawing.canvas import Canvas, Panels, bare, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import FAINT, INK
from nnprobe.plot.drawing.labels import label_axes, name_ticks, write
from nnprobe.plot.drawing.style import small
from nnprobe.plot.drawing.words import sentences
from nnprobe.plot.sequences.parts import check_index, of_seeds
from nnprobe.probes.sequences.attention import Attention
from nnprobe.probes.shared.tokens import token_names

_MOST_NAMED, _MOST_HEADS = 48, 16


@figure_function
def attention(
    result: Attention,
    *,
    example: int = 0,
    heads: Sequence[tuple[int, int]] | None = None,
    vocabulary: Sequence[str] | None = None,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """A panel for each head, with a row for each query and a column for each key.

    Args:
        result: What `nnprobe.attention` returned. A sweep's matched heads are averaged.
        example: Which example.
        heads: The ``(layer, head)`` pairs to draw. By default the first 16.
        vocabulary: The tokens' names, for a network that does not know them.
        title: Replaces the title. ``""`` leaves it out.
        legend: False leaves out legends and colour bars. A place, such as ``"best"``, moves it.
        caption: False leaves out the caption, and a text replaces it.
        ax: Axes to draw in, which keep their own style.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.attention(nnp.attention(transformer, tokens[:1]), heads=[(1, 0)])
    """
    expect(result, Attention, "attention(net, x)")
    patterns, order = result.by_seed(result.patterns), result.by_seed(result.order)
    patterns = patterns[:, check_index("example", example, patterns.shape[1])]
    mean = np.take_along_axis(patterns, order[..., None, None], 2).mean(0)
    depth, count, length, keys = mean.shape
    every = list(itertools.product(range(depth), range(count)))
    shown = every[:_MOST_HEADS] if heads is None else [tuple(np.ravel(pair)) for pair in heads]
    if not shown or not set(shown) <= set(every):
        raise NnprobeError(f"heads is a list of pairs from (0, 0) to {every[-1]}, not {heads!r}.")
    columns = min(len(shown), count if heads is None and count <= 6 else 4)
    rows, names = -(-len(shown) // columns), None
    if result.tokens is not None and result.tokens.shape[1] == length == keys <= _MOST_NAMED:
        names = token_names(result.tokens[example], vocabulary or result.vocabulary)
    side = max(min(3.0, 6.4 / columns), 0.085 * len(names or ()))
    margin = 0.05 * max(map(len, names or "0"))
    canvas = Canvas(ax, title, legend, caption)
    size = (side * columns + 1.1 + margin, side * rows + 0.4 + margin)
    for n, panel in enumerate(panels := canvas.panels(size, rows, columns)):
        if n >= len(shown):
            bare(panel)
            continue
        image = panel.imshow(
            mean[shown[n]], "Blues", vmin=0, vmax=1, interpolation="nearest", origin="upper"
        )
        panel.grid(False)
        panel.spines[:].set(visible=True, color=FAINT)
        name = "layer {}, head {}".format(*shown[n])
        ground = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
        place = {"transform": panel.transAxes, "ha": "right", "va": "top"}
        write(panel, 0.97, 0.97, name, 7, color=INK, bbox=ground, **place)
        is_left, is_low = n % columns == 0, n + columns >= len(shown)
        for axis in (panel.xaxis, panel.yaxis) if names else ():
            name_ticks(axis, names or ())
        panel.tick_params(length=0, labelsize=small(5.5), labelleft=is_left, labelbottom=is_low)
        panel.tick_params("x", labelrotation=90 * (margin > 0.05))
        label_axes(panel, "key" * is_low, "query" * is_left)
    canvas.colour_bar(panels[columns - 1], image, "attention", extend="neither")
    note = sentences(
        f"Each row shows how one position of example {example} shares out its attention.",
        of_seeds(result, ", with heads matched by their attention"),
        heads is None and len(shown) < len(every) and f"Shown: {len(shown)} of {len(every)} heads.",
    )
    return canvas.finish("Where the heads look", note)
