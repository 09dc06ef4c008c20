"""Templates and filters, and the sum that a template makes of an input."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.plot import bars, tiles
from nnprobe.plot.canvas import (
    MUTED,
    canvas,
    expect,
    heading,
    panels,
    pick,
    sentences,
    short,
    some_of,
    styled,
)
from nnprobe.probes.templates import Templates
from nnprobe.probes.trace import number
from nnprobe.probes.weighted_sum import WeightedSum

COLOUR_KEY = "Mid-grey is zero; each channel brightens with its own weight."
_MOST_CHANNELS = 16


def as_tiles(weights: np.ndarray, features: Sequence[str] | None) -> np.ndarray | None:
    """``(unit, *input)`` as grey or colour tiles, if the input is an image that has such a form."""
    shape = tiles.image_shape(weights.shape[1:], features)
    return weights.reshape(-1, *shape) if shape and shape[-1] in (1, 3) else None


@styled()
def templates(
    result: Templates,
    *,
    units: Sequence[int] | None = None,
    columns: int | None = None,
    cmap: str = "blue-red",
    limit: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Each unit's weights: an image for images, and bars over the features for a table.

    ``cmap`` is ``"blue-red"``, ``"grey"`` or ``"red-green"``, and the scale runs from ``-limit``
    to ``limit``. A layer too wide to draw shows its longest templates, unless ``units`` are named.
    """
    expect(result, Templates, "templates(net)")
    layer, count = result.layer, len(result.weights)
    shape = tiles.image_shape(result.weights.shape[1:], result.features)
    is_deep_filter = layer.is_convolution and min(layer.sources, default=0) >= 0
    by_channel = shape is not None and (shape[-1] not in (1, 3) or is_deep_filter)
    shown = pick(units, result.norms, 24 if shape is None or by_channel else 200)
    weights, names = result.weights[shown], [result.names[unit] for unit in shown]
    faded = int((result.norms[shown] < 0.01 * result.norms.max()).sum())
    noun = "filter" if layer.is_convolution else "template"
    note = sentences(
        some_of(
            shown, count, f"{noun}s that are longest" if units is None else f"{noun}s asked for"
        ),
        faded > 0 and not limit and f"Next to no weight is left in {faded} of them.",
        not np.isfinite(weights).all() and "Weights that are not finite are left blank.",
    )

    if shape is None:
        weights = weights.reshape(len(shown), -1)
        figure, ax = canvas(ax, bars.feature_bars_size(*weights.shape))
        limit = limit or bars.bar_limit(weights)
        names = names if layer.is_last else [f"unit {name}" for name in names]
        bars.feature_bars(ax, weights, short(names), result.features, limit=limit)
        note = sentences(note, f"Red is positive and blue negative; a full bar is {limit:.3g}.")
    else:
        images = weights.reshape(-1, *shape)
        if by_channel:
            grid = images.transpose(3, 0, 1, 2)[:_MOST_CHANNELS, ..., None]
            cut = (
                shape[-1] > _MOST_CHANNELS
                and f"The first {_MOST_CHANNELS} of {shape[-1]} channels."
            )
            note = sentences(note, cut)
        else:
            grid = tiles.arrange(images, tiles.grid_shape(len(shown), columns)[1])
            note = sentences(note, shape[-1] == 3 and COLOUR_KEY)
        caption = 0.0 if by_channel or (len(shown) > 64 and not layer.is_last) else 0.17
        figure, ax = canvas(ax, tiles.grid_size(grid, caption, beside=0.9))
        scale = tiles.draw_signed(ax, grid, limit=limit, cmap=cmap, caption=caption)
        tiles.colour_bar(ax, scale, "weight")
        if by_channel:
            ax.set_xticks(range(len(shown)), short(names, 4))
            ax.set(yticks=range(len(grid)), xlabel=noun, ylabel="input channel")
        elif caption:
            room = max(5, 100 // grid.shape[1])
            tiles.caption_tiles(ax, short(names, min(room, 16)), grid.shape[1], caption)
    heading(ax, f"{noun.capitalize()}s of {layer.name}", note)
    return figure


@styled()
def weighted_sum(result: WeightedSum, *, cmap: str = "blue-red", ax: Axes | None = None) -> Figure:
    """Input, template and their product, whose sum with the bias is z."""
    expect(result, WeightedSum, "weighted_sum(net, x)")
    terms = np.stack([result.inputs, result.weights, result.product])
    names = ["input x", "template w", "product w·x"]
    images = as_tiles(terms, result.features)
    if images is None:
        terms = terms.reshape(3, -1)
        width, height = bars.feature_bars_size(3, terms.shape[1])
        figure, ax = canvas(ax, (max(width, 5.5), height))
        bars.feature_bars(ax, terms, names, result.features)
    else:
        figure, row = panels(ax, (7.0, 2.5), 1, 3)
        tiles.draw_tiles(row[0, 0], tiles.as_pictures(images[None, :1]))
        for panel, image, sign in zip(row[0, 1:], images[1:], "×=", strict=True):
            tiles.colour_bar(panel, tiles.draw_signed(panel, image[None, None], cmap=cmap), "")
            panel.set_ylabel(sign, rotation=0, fontsize=16, color=MUTED, va="center", labelpad=10)
        for panel, name in zip(row[0], names, strict=True):
            panel.set_xlabel(name)
        ax = row[0, 0]
    total = number(result.z - result.bias, 3)
    formula = f"{number(result.bias, 3)} + {total} = {number(result.z, 3)}".replace("+ −", "− ")
    note = f"{short([result.name], 24)[0]} turns this into {number(result.output, 3)}."
    heading(ax, f"z = b + Σ w·x = {formula}", note)
    return figure
