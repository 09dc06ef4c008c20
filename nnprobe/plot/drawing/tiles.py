"""Many small images drawn as one mosaic."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage

from nnprobe.plot.drawing.canvas import bare
from nnprobe.plot.drawing.colours import SIGNED, signed_map
from nnprobe.plot.drawing.labels import fit_in_cells, write
from nnprobe.plot.drawing.pixels import quickened
from nnprobe.plot.drawing.words import short
from nnprobe.probes.shared.images import image_shape

COLOUR_KEY = "Mid-grey is zero, and each channel brightens with its own weight."
_GAP = 0.07  # Between tiles, as a share of their width.
_MOST_PIXELS = 1600  # Along a mosaic: about what a figure can show. More would only take memory.


def signed_limit(values: np.ndarray) -> float:
    """The limit of a symmetric colour scale. It clips outliers, which would wash out the rest."""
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
    tiles: np.ndarray, caption: float = 0.0, *, beside: float = 0.2, below: float = 0.1
) -> tuple[float, float]:
    """The inches for a grid of tiles, with room ``beside`` it and ``below`` it."""
    rows, columns, height, width = tiles.shape[:4]
    tall = height / width / (1 - caption)
    side = min(1.0, (7.0 - beside) / columns, 7.5 / (rows * tall))
    return max(3.8, beside + side * columns), below + side * tall * rows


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


def example_tiles(
    x: Shaped[np.ndarray, "example *input"], positions: np.ndarray, features: Any = None
) -> Float[np.ndarray, "*position height width channel"]:
    """Examples from 0 to 1, and NaN for a position of -1. A row of a table becomes small bars."""
    if shape := image_shape(x.shape[1:], features):
        most = max(32, _MOST_PIXELS // math.isqrt(positions.size))
        small = np.array([_reduced(x[at].reshape(shape), most) for at in positions.flat])
        tiles = as_pictures(small.astype(x.dtype) if x.dtype == np.uint8 else small)
        tiles = tiles.reshape(*positions.shape, *tiles.shape[1:])
    else:
        table = x.reshape(len(x), -1)
        low, high = table.min(0).astype(float), table.max(0).astype(float)
        heights = 0.08 + 0.92 * (table[positions] - low) / np.where(high > low, high - low, 1)
        if table.shape[1] > 128:  # A bar stands for several features, and shows the highest.
            heights = np.maximum.reduceat(heights, np.arange(128) * table.shape[1] // 128, -1)
        count = heights.shape[-1]
        side = max(48, count)
        feature, within = np.divmod((np.arange(side) + 0.5) * count / side, 1)
        filled = heights[..., None, feature.astype(int)] > np.linspace(1, 0, side)[:, None]
        gaps = (np.abs(within - 0.5) > 0.38) & (count <= 12)
        border = [(0, 0)] * positions.ndim + [(side // 8, side // 8)] * 2
        tiles = np.where(np.pad(filled & ~gaps, border), np.float32(0.35), np.float32(0.94))[
            ..., None
        ]
    return np.where(positions[..., None, None, None] < 0, np.nan, tiles)


def example_key(shape: tuple[int, ...], features: Any = None) -> str:
    """What `example_tiles` shows, where that is not an image."""
    if image_shape(shape, features):
        return ""
    names = ", ".join(short(features, 28)) if features and len(features) <= 12 else "the features"
    return f"An example is drawn as bars for {names}, each from its lowest to its highest value."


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
    tiles = _reduced(tiles, max(32, _MOST_PIXELS // max(tiles.shape[:2])))
    zoom = math.ceil(28 / max(tiles.shape[2:4]))
    tiles = tiles.astype(np.float32, copy=False).repeat(zoom, 2).repeat(zoom, 3)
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
    image = ax.imshow(
        mosaic if channels == 3 else mosaic[..., 0],
        cmap=cmap,
        norm=Normalize(*limits),
        extent=(-0.5, columns - 0.5, rows - 0.5, -0.5),
        origin="upper",
        aspect=height / width,
        interpolation="nearest" if max(mosaic.shape) < 1200 else "antialiased",
    )
    return quickened(image)


def draw_signed(
    ax: Axes,
    tiles: Float[np.ndarray, "row column height width channel"],
    *,
    limit: float | None = None,
    cmap: str = "blue-red",
    caption: float = 0.0,
) -> AxesImage:
    """`draw_tiles` on a scale symmetric about zero, which it returns for a colour bar.

    With three channels, zero is mid-grey and each channel brightens with its own value.
    """
    limit = limit or signed_limit(tiles)
    shades = signed_map(cmap) if tiles.shape[-1] == 1 else SIGNED["grey"]
    return draw_tiles(ax, tiles, limits=(-limit, limit), cmap=shades, caption=caption)


def caption_tiles(
    ax: Axes, texts: Sequence[str], columns: int, caption: float, **style: Any
) -> None:
    """Write under each tile, in reading order, in the room that ``caption`` left."""
    written = [
        write(ax, place % columns, place // columns + 0.5 - caption, text, va="top", **style)
        for place, text in enumerate(texts)
        if text
    ]
    fit_in_cells(ax, written, 0.94, caption)


def as_tiles(weights: np.ndarray, features: Sequence[str] | None) -> np.ndarray | None:
    """``(unit, *input)`` as grey or colour tiles, if the input is an image that has such a form."""
    shape = image_shape(weights.shape[1:], features)
    return weights.reshape(-1, *shape) if shape and shape[-1] in (1, 3) else None


def _reduced(images: np.ndarray, most: int) -> np.ndarray:
    """``(..., height, width, channel)``, averaged in blocks so that no side passes ``most``."""
    step = math.ceil(max(images.shape[-3:-1]) / most)
    for axis in (-3, -2) * (step > 1):
        starts = np.arange(0, images.shape[axis], step)
        sizes = np.diff(starts, append=images.shape[axis]).astype(np.float32)
        sums = np.add.reduceat(images, starts, axis, np.float32)
        images = sums / sizes.reshape(-1, *[1] * (-axis - 1))
    return images
