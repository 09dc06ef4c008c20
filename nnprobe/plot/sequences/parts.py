"""What the figures of sequences share: tokens as text, grids of numbers, and words on seeds."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage

from nnprobe.errors import NnprobeError
from nnprobe.plot.drawing.canvas import bare
from nnprobe.plot.drawing.colours import FAINT, INK
from nnprobe.plot.drawing.labels import fit_in_cells, name_ticks, write
from nnprobe.plot.drawing.words import counted, left_out, sentences
from nnprobe.probes.shared.each_seed import SeedResult

_MOST_WRITTEN, _MOST_TICKS = 24, 16


def check_index(what: str, value: Any, count: int) -> int:
    """``value``, if it is a number below ``count``."""
    if not isinstance(value, int | np.integer) or not 0 <= value < count:
        raise NnprobeError(f"{what} is a number from 0 to {count - 1}, not {value!r}.")
    return int(value)


def grid(
    ax: Axes, values: np.ndarray, colours: str, limits: tuple[float, float], texts: Any = None
) -> AxesImage:
    """Coloured cells with numbered rows and columns, that hold ``texts`` or a few values."""
    bare(ax)
    shades, scale = mpl.colormaps[colours].with_extremes(bad=FAINT), Normalize(*limits)
    image = ax.imshow(values, shades, scale, aspect="auto", interpolation="nearest", origin="upper")
    for axis, count in zip((ax.yaxis, ax.xaxis), values.shape, strict=True):
        at = range(0, count, -(-count // _MOST_TICKS))
        name_ticks(axis, map(str, at), at)
    if texts is None and max(values.shape) <= _MOST_WRITTEN:
        texts = [["–" if np.isnan(v) else f"{v:z.2f}".replace("-", "−") for v in r] for r in values]
    written = []
    for row, line in enumerate(() if texts is None else texts):
        for column, text in enumerate(line):
            is_dark = np.dot(shades(scale(values[row, column]))[:3], [0.3, 0.6, 0.1]) < 0.5
            written.append(write(ax, column, row, text, color="white" if is_dark else INK))
    fit_in_cells(ax, written, 0.88, 0.8)
    return image


def of_seeds(result: SeedResult, how: str = "") -> str:
    """For a sweep, a sentence on its mean, and on the members that it leaves out."""
    if result.seeds is None:
        return ""
    return sentences(
        f"Means of {counted(len(result.seeds), 'seed')}{how}.", left_out(result.diverged)
    )


def share_in_words(result: SeedResult, row: Any, name: str = "share") -> str:
    """Such as "15 of 16 seeds (95% interval 70% to 100%)", from a row of a summary."""
    share, low, high = (getattr(row, name + end) for end in ("", "_ci_low", "_ci_high"))
    count = result.seed_pairs.shape[1]
    return (
        f"{round(share * count)} of {counted(count, 'seed')} (95% interval {low:.0%} to {high:.0%})"
    )
