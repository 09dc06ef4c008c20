"""How alike layers' activations are."""

import itertools

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from nnprobe.plot.drawing.canvas import Canvas, Panels, bare, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import FAINT, INK
from nnprobe.plot.drawing.labels import fit_in_cells, name_ticks, write
from nnprobe.plot.drawing.words import left_out, sentences, short
from nnprobe.probes.seeds.cka import CkaMatrix

_MOST_NUMBERED, _MOST_NAMED = 16, 32


@figure_function
def cka(
    result: CkaMatrix,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The matrix of CKA values, with a block for each network or configuration.

    Args:
        result: What `nnprobe.cka_matrix` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.cka(nnp.cka_matrix(seeds, data.test.x))
    """
    expect(result, CkaMatrix, "cka_matrix(networks, x)")
    canvas, size = Canvas(ax, title, legend, caption), len(result.values)
    parts = [part for part in (result.owners, result.layers) if len(set(part)) > 1]
    names = short([" · ".join(row) for row in zip(*parts or [result.layers], strict=True)], 34)
    margin, side = 0.06 * max(map(len, names)), float(np.clip(0.4 * size, 2.8, 5.2))
    panel = canvas.axes((side + 1.0 + margin, side + 0.3 + 0.65 * margin))
    bare(panel)
    shades = mpl.colormaps["Blues"].with_extremes(bad=FAINT)
    lowest = np.clip(np.floor(10 * np.nan_to_num(result.values, nan=1).min()) / 10, 0, 0.8)
    scale = Normalize(lowest, 1)
    image = panel.imshow(result.values, shades, scale, interpolation="nearest", origin="upper")
    canvas.colour_bar(panel, image, "CKA", extend="neither")
    if size <= _MOST_NUMBERED:
        written = []
        for (row, column), value in np.ndenumerate(result.values):
            text = "–" if np.isnan(value) else f"{value:z.2f}".replace("-", "−")
            colour = "white" if scale(value) > 0.6 else INK
            written.append(write(panel, column, row, text, color=colour))
        fit_in_cells(panel, written, 0.88, 0.8)
    if len(parts) == 2:
        for edge, (before, after) in enumerate(itertools.pairwise(result.owners)):
            if before != after:
                panel.axhline(edge + 0.5, color="white", linewidth=min(2, 24 / size))
                panel.axvline(edge + 0.5, color="white", linewidth=min(2, 24 / size))
    every = -(-size // _MOST_NAMED)
    at, pitch = range(0, size, every), min(side, canvas.inches - margin) * every / size
    name_ticks(panel.xaxis, names[::every], at, pitch=pitch)
    name_ticks(panel.yaxis, names[::every], at)
    note = sentences(
        f"Linear CKA{', debiased,' * result.debiased} on {result.examples:,} examples.",
        len(set(result.layers)) == 1 and f"The layer is {result.layers[0]}.",
        result.across_seeds
        and "Each cell, also on the diagonal, is a mean over pairs of different seeds.",
        left_out(result.diverged),
    )
    return canvas.finish("How alike the layers are", note)
