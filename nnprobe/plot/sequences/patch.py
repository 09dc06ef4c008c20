"""How much each patched part restores."""

import numpy as np
from matplotlib.figure import Figure

from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.words import amount, sentences, short
from nnprobe.plot.sequences.parts import grid, of_seeds, share_in_words
from nnprobe.probes.sequences.patch import Patching

_MOST_NAMED = 32


@figure_function
def patch(
    result: Patching,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """A row for each site and a column for each part, coloured by how much it restores.

    Args:
        result: What `nnprobe.patch` returned.
        title: Replaces the title. ``""`` leaves it out.
        legend: False leaves out legends and colour bars. A place, such as ``"best"``, moves it.
        caption: False leaves out the caption, and a text replaces it.
        ax: Axes to draw in, which keep their own style.

    Returns:
        The Matplotlib figure.

    Example:
        >>> result = nnp.patch(transformers, tokens[:1], tokens[1:2], lambda z: z[0, -1, 0])
        >>> figure = nnp.plot.patch(result)
    """
    expect(result, Patching, "patch(net, clean, corrupted, metric)")
    canvas, mean = Canvas(ax, title, legend, caption), result.interval(result.matched).mean
    names, (rows, columns) = short(result.sites, 30), mean.shape
    width = np.clip(0.36 * columns, 3.0, 5.5) + 0.065 * max(map(len, names)) + 1
    panel = canvas.axes((width, float(np.clip(0.28 * rows + 0.6, 1.6, 6))))
    limit = np.abs(np.nan_to_num(mean, posinf=0, neginf=0)).max() or 1
    image = grid(panel, mean, "RdBu_r", (-limit, limit))
    every = -(-rows // _MOST_NAMED)
    name_ticks(panel.yaxis, names[::every], range(0, rows, every))
    label_axes(panel, f"{result.over}{', by rank' * result.is_ranked}")
    canvas.colour_bar(panel, image, "restored", extend="neither")
    top = next(result.summary.itertuples())
    ends = (amount(float(np.mean(end))) for end in (result.corrupted, result.clean))
    note = sentences(
        "0 is the corrupted run's metric, {}, and 1 the clean run's, {}.".format(*ends),
        of_seeds(
            result,
            ", with heads matched by their attention"
            * (result.over == "head" and not result.is_ranked),
        ),
        result.seeds is not None
        and f"The {result.over} that restores most is in {top.site} in "
        + share_in_words(result, top, "site_share")
        + f", and is number {top[2]} there in {share_in_words(result, top)}"
        * (not result.is_ranked)
        + ".",
    )
    return canvas.finish(f"Patching one {result.over} at a time", note)
