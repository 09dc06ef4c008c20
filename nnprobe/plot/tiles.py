"""Many small images drawn as one mosaic, and the colour scale for signed values."""

import math
from typing import Any

import matplotlib as mpl
import numpy as np
from jaxtyping import Float, Shaped
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from nnprobe.checks import choose
from nnprobe.plot.canvas import FAINT, bare, short

SIGNED = {
    "blue-red": mpl.colormaps["RdBu_r"],
    "grey": mpl.colormaps["gray"],
    "red-green": LinearSegmentedColormap.from_list("red-green", ["#ff3b30", "black", "#34e059"]),
}
_GAP = 0.07  # Between tiles, as a share of their width.


def signed_map(name: str = "blue-red") -> Colormap:
    """A colour map from negative to positive."""
    return choose("colour map", name.replace("gray", "grey"), SIGNED)


def signed_limit(values: np.ndarray) -> float:
    """Where a symmetric scale ends: a few outliers saturate, so as not to wash out the rest."""
    sizes = np.abs(values[np.isfinite(values)])
    if not sizes.any():
        return 1.0
    return float((np.quantile(sizes, 0.995) if sizes.size > 1000 else 0) or sizes.max())


def grid_shape(count: int, columns: int | None = None) -> tuple[int, int]:
    """Rows and columns for ``count`` tiles: wider than high, and full where that is possible."""
    if columns is None:
        ideal = count if count <= 6 else math.sqrt(2 * count)
        near = range(math.ceil(0.85 * ideal), math.ceil(1.25 * ideal) + 1)
        columns = min(near, key=lambda n: (-count % n, abs(n - ideal)))
    return math.ceil(count / columns), columns


def grid_size(
    tiles: np.ndarray, caption: float = 0.0, *, beside: float = 0.2, above: float = 0.7
) -> tuple[float, float]:
    """The inches for a grid of tiles, with room ``beside`` it and ``above`` (or below) it."""
    rows, columns, height, width = tiles.shape[:4]
    tall = height / width / (1 - caption)
    side = min(1.0, (7.0 - beside) / columns, 7.5 / (rows * tall))
    return max(3.4, beside + side * columns), above + side * tall * rows


def arrange(
    images: Shaped[np.ndarray, "tile *image"], columns: int
) -> Float[np.ndarray, "row column *image"]:
    """Tiles in reading order. NaN, which is not drawn, fills up the last row."""
    spare = np.full((-len(images) % columns, *images.shape[1:]), np.nan, np.float32)
    return np.concatenate([images, spare], dtype=np.float32).reshape(-1, columns, *images.shape[1:])


def as_pictures(x: Shaped[np.ndarray, "*tile height width channel"]) -> np.ndarray:
    """Examples from 0 to 1 in grey or RGB, all on one scale. Other channels are averaged."""
    finite = x[np.isfinite(x)]
    low, high = (0, 255) if x.dtype == np.uint8 or not finite.size else (finite.min(), finite.max())
    if low >= 0 and high <= 1:
        low, high = 0, 1
    x = (x.astype(np.float32) - low) / (float(high) - float(low) or 1)
    return x if x.shape[-1] in (1, 3) else x.mean(-1, keepdims=True)


def image_shape(shape: tuple[int, ...], features: Any = None) -> tuple[int, int, int] | None:
    """The ``(height, width, channel)`` to draw an input in, or None for a list of features.

    A square number of at least 256 unnamed inputs, such as 784, is a flattened image.
    """
    if len(shape) in (2, 3):
        return (shape[0], shape[1], math.prod(shape[2:]))
    side = math.isqrt(math.prod(shape))
    return (side, side, 1) if shape == (side**2,) and side >= 16 and not features else None


def example_tiles(
    x: Shaped[np.ndarray, "example *input"], positions: np.ndarray, features: Any = None
) -> Float[np.ndarray, "*position height width channel"]:
    """Examples from 0 to 1, and NaN for a position of -1. A row of a table becomes small bars."""
    if shape := image_shape(x.shape[1:], features):
        tiles = as_pictures(x[positions].reshape(*positions.shape, *shape))
    else:
        table = x.reshape(len(x), -1)
        low, high = table.min(0).astype(float), table.max(0).astype(float)
        heights = 0.08 + 0.92 * (table[positions] - low) / np.where(high > low, high - low, 1)
        side = max(48, table.shape[1])
        feature, within = np.divmod((np.arange(side) + 0.5) * table.shape[1] / side, 1)
        filled = heights[..., None, feature.astype(int)] > np.linspace(1, 0, side)[:, None]
        gaps = (np.abs(within - 0.5) > 0.38) & (table.shape[1] <= 12)
        border = [(0, 0)] * positions.ndim + [(side // 8, side // 8)] * 2
        tiles = np.where(np.pad(filled & ~gaps, border), 0.35, 0.94)[..., None]
    return np.where(positions[..., None, None, None] < 0, np.nan, tiles)


def example_key(shape: tuple[int, ...], features: Any = None) -> str:
    """What `example_tiles` shows, where that is not an image."""
    if image_shape(shape, features):
        return ""
    names = ", ".join(short(features)) if features and len(features) <= 6 else "the features"
    return f"An example's bars: {names}, each from its lowest to its highest."


def draw_tiles(
    ax: Axes,
    tiles: Float[np.ndarray, "row column height width channel"],
    *,
    limits: tuple[float, float] = (0, 1),
    cmap: Any = "gray",
    caption: float = 0.0,
) -> AxesImage:
    """Draw tiles of one or three channels as a single image, leaving NaN blank.

    Tile ``(row, column)`` fills the unit square about ``(x, y) = (column, row)``, except for the
    lowest ``caption`` of it, which `caption_tiles` writes in.
    """
    zoom = math.ceil(28 / max(tiles.shape[2:4]))
    tiles = tiles.astype(np.float32).repeat(zoom, 2).repeat(zoom, 3)
    rows, columns, height, width, channels = tiles.shape
    side = max(1 + (zoom > 3), round(_GAP * width / 2))
    below = side + round((height + 2 * side) * caption / (1 - caption))
    margins = ((0, 0), (0, 0), (side, below), (side, side), (0, 0))
    tiles = np.pad(tiles, margins, constant_values=np.nan)
    height, width = tiles.shape[2:4]
    mosaic = tiles.swapaxes(1, 2).reshape(rows * height, columns * width, channels)
    if channels == 3:
        shades = np.clip((mosaic - limits[0]) / (limits[1] - limits[0]), 0, 1)
        mosaic = np.dstack([np.nan_to_num(shades), np.isfinite(mosaic).all(-1)])
    bare(ax)
    return ax.imshow(
        mosaic if channels == 3 else mosaic[..., 0],
        cmap=cmap,
        norm=Normalize(*limits),
        extent=(-0.5, columns - 0.5, rows - 0.5, -0.5),
        origin="upper",
        aspect=height / width,
        interpolation="nearest" if max(mosaic.shape) < 1200 else "antialiased",
    )


def draw_signed(
    ax: Axes,
    tiles: Float[np.ndarray, "row column height width channel"],
    *,
    limit: float | None = None,
    cmap: str = "blue-red",
    caption: float = 0.0,
) -> AxesImage:
    """`draw_tiles` on a scale symmetric about zero, which it returns for `colour_bar`.

    With three channels, zero is mid-grey and each channel brightens with its own value.
    """
    limit = limit or signed_limit(tiles)
    shades = signed_map(cmap) if tiles.shape[-1] == 1 else SIGNED["grey"]
    return draw_tiles(ax, tiles, limits=(-limit, limit), cmap=shades, caption=caption)


def caption_tiles(ax: Axes, texts: Any, columns: int, caption: float, **style: Any) -> None:
    """Write under each tile, in reading order, in the room that ``caption`` left."""
    style = {"ha": "center", "va": "top", "fontsize": 6.5, "in_layout": False, **style}
    for position, text in enumerate(texts):
        row, column = divmod(position, columns)
        ax.text(column, row + 0.5 - caption, text, **style)


def colour_bar(ax: Axes, scale: ScalarMappable, label: str, *, extend: Any = "both") -> None:
    """A slim colour bar to the right of ``ax``, as high as what is drawn there."""
    box = ax.get_position(original=True)
    share = 0.09 / (box.width * ax.figure.figure.get_figwidth())
    slot = ax.inset_axes((1 + 1.2 * share, 0.04, share, 0.92))
    bar = ax.figure.colorbar(scale, cax=slot, label=label, extend=extend, ticks=MaxNLocator(4))
    bar.outline.set(edgecolor=FAINT, linewidth=0.5)  # type: ignore[operator]
    slot.tick_params(labelsize=7)
