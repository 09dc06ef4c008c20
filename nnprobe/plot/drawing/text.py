"""Rows of tokens, each on a shaded cell."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage

from nnprobe.plot.drawing.canvas import bare
from nnprobe.plot.drawing.colours import INK, signed_map
from nnprobe.plot.drawing.labels import fit_in_cells, write
from nnprobe.probes.shared.tokens import token_label


def token_rows(
    ax: Axes,
    tokens: Int[np.ndarray, "row column"],
    values: Float[np.ndarray, "row column"],
    vocabulary: Sequence[str],
    limits: tuple[float, float],
) -> AxesImage:
    """Write tokens on the colours of their values, and return the scale. NaN is left blank."""
    bare(ax)
    style = {"aspect": "auto", "origin": "upper", "interpolation": "nearest"}
    image = ax.imshow(values, signed_map(), Normalize(*limits), **style)  # type: ignore[arg-type]
    ax.hlines(np.arange(1, len(values)) - 0.5, -0.5, values.shape[1] - 0.5, "white", linewidth=2)
    written = []
    for (row, column), token in np.ndenumerate(tokens.astype(int)):
        if np.isfinite(value := values[row, column]):
            name = token_label(vocabulary[token]) if 0 <= token < len(vocabulary) else str(token)
            colour = "white" if abs(value) > 0.6 * limits[1] else INK
            written.append(write(ax, column, row, name[:12], 7.5, color=colour))
    fit_in_cells(ax, written, 0.95, 0.9)
    return image
