"""Figures with a column or a row for each hidden unit: its bars, its ablation, its examples."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.plot import bars, tiles
from nnprobe.plot.canvas import (
    FAINT,
    INK,
    MUTED,
    bare,
    canvas,
    expect,
    heading,
    largest,
    pick,
    sentences,
    short,
    some_of,
    styled,
    write,
)
from nnprobe.plot.templates import COLOUR_KEY, as_tiles, templates
from nnprobe.probes.ablate import Ablation
from nnprobe.probes.readout import Readout
from nnprobe.probes.responses import Responses

_MOST_UNITS, _MOST_CLASSES, _MOST_FEATURES = 12, 20, 12
_PITCH = 0.56  # A row's height, in column widths.


@styled()
def readout(
    result: Readout,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    ax: Axes | None = None,
) -> Figure:
    """The hidden units across the top, and under them a row of signed bars for each class.

    A linear model has no hidden units: its readout is its templates, which are drawn instead.
    """
    expect(result, Readout, "readout(net)")
    if result.is_linear and result.templates is not None:
        return templates(result.templates, cmap=cmap, ax=ax)
    count = len(result.importance)
    shown = pick(units, result.importance, 16 if count <= 16 else _MOST_UNITS)
    rows = np.sort(largest(np.abs(result.bars[:, shown]).max(1), _MOST_CLASSES))
    names = [short(result.names)[row] for row in rows]
    figure, ax, top, key = _sheet(ax, result, shown, names, cmap)
    values = result.bars[np.ix_(rows, shown)]
    bars.bar_rows(ax, values, top=top, pitch=_PITCH)
    note = sentences(
        units is None and some_of(shown, count, "units that matter most"),
        some_of(rows, len(result.names), "classes with the longest bars"),
        key,
        f"Bars: weights{', centred over classes' * result.is_centred}; red for, blue against;",
        f"the longest is {bars.bar_limit(values):.3g}.",
        not np.isfinite(values).all() and "Weights that are not finite are left blank.",
    )
    if result.is_centred and result.features is None and "".join(names).isdigit():
        ax.set_ylabel("class")
    heading(ax, "What each unit says about each output", note)
    return figure


@styled()
def ablation(
    result: Ablation,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    ax: Axes | None = None,
) -> Figure:
    """Each unit's bars, and beside them the points of recall that each class loses without it."""
    expect(result, Ablation, "ablate(net, x, y)")
    count, drop = len(result.accuracy_drop), np.nan_to_num(result.drop)
    shown = pick(units, result.accuracy_drop + 1e-9 * drop.max(0), _MOST_UNITS)
    rows = np.sort(largest(drop[:, shown].max(1), _MOST_CLASSES))
    names = [short(result.classes)[row] for row in rows]
    figure, ax, top, key = _sheet(ax, result, shown, [*names, "all classes"], cmap)
    values = result.bars[np.ix_(rows, shown)]
    bars.bar_rows(ax, values, top=top, pitch=_PITCH, width=0.22, shift=-0.3)
    points = 100 * np.vstack([result.drop[np.ix_(rows, shown)], result.accuracy_drop[shown]])
    shades = np.clip(points / max(bars.bar_limit(points), 1), 0, 1) ** 0.7
    for (row, column), value in np.ndenumerate(points):
        if np.isfinite(value):
            shade = shades[row, column]
            paper = mpl.colormaps["Oranges"](0.85 * shade) if shade > 0.05 else "white"
            text = f"{value:z.{0 if abs(value) >= 9.95 else 1}f}".replace("-", "−")
            ink = "white" if shade > 0.75 else INK if shade > 0.1 else MUTED
            box = {"fc": paper, "lw": 0, "pad": 1.5}
            write(ax, column + 0.15, top + _PITCH * (row + 0.5), text, color=ink, bbox=box)
    ax.vlines(np.arange(1, len(shown)) - 0.5, top, ax.get_ylim()[0], color=FAINT, linewidth=0.6)
    note = sentences(
        units is None and some_of(shown, count, "units that cost most"),
        some_of(rows, len(result.classes), "classes that lose most"),
        key,
        "Bars: the unit for (red) or against (blue) the class. Numbers: percentage points lost",
        f"without it. With all units, accuracy is {result.accuracy:.1%}.",
    )
    heading(ax, f"Switching off one unit of {result.layer.name}", note)
    return figure


@styled()
def responses(
    result: Responses,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    ax: Axes | None = None,
) -> Figure:
    """A column for each unit: its mean gradient on the input, over its strongest examples."""
    expect(result, Responses, "responses(net, x)")
    count, k = result.positions.shape
    shown = pick(units, result.spread, 16)
    grid = _example_grid(result.examples[shown], result.features).swapaxes(0, 1)
    gradients = result.gradients[shown].reshape(len(shown), -1)
    gradients = gradients / np.array([[tiles.signed_limit(row)] for row in gradients])
    images = as_tiles(gradients.reshape(result.gradients[shown].shape), result.features)
    features = largest(np.abs(gradients).sum(0), _MOST_FEATURES)
    head = 1.0 if images is not None else _PITCH * len(features)
    side = min(0.6, 6.2 / len(shown))
    size = (max(4.0, 1.0 + side * len(shown)), 0.95 + side * (k + head))
    figure, ax = canvas(ax, size)
    tiles.draw_tiles(ax, grid)
    top = -0.65 - head
    if images is None:
        ticks = list(bars.bar_rows(ax, gradients[:, features].T, top=top, pitch=_PITCH))
        labels = _feature_names(result.features, features)
    else:
        drawn = tiles.draw_signed(ax, images[None], limit=1, cmap=cmap)
        drawn.set_extent((-0.5, len(shown) - 0.5, -0.65, top))
        ticks, labels = [top + 0.5], ["gradient"]
    ax.set_yticks([*ticks, 0], [*labels, "strongest"])
    ax.set_xticks(range(len(shown)), short([result.names[unit] for unit in shown], 6))
    ax.set(xlim=(-0.5, len(shown) - 0.5), ylim=(k - 0.5, top), xlabel="unit")
    silent = [str(unit) for unit in shown if result.spread[unit] == 0]
    note = sentences(
        units is None and some_of(shown, count, "units that vary most"),
        f"Each unit's {k} strongest examples, under its mean gradient there, on its own scale.",
        images is not None and images.shape[-1] == 3 and COLOUR_KEY,
        tiles.example_key(result.examples.shape[2:], result.features),
        silent and f"The same for every example: unit {', '.join(silent)}.",
    )
    heading(ax, f"What the units of {result.layer.name} respond to", note)
    return figure


def _sheet(
    ax: Axes | None, result: Readout | Ablation, shown: np.ndarray, names: list[str], cmap: str
) -> tuple[Figure, Axes, float, str]:
    """Axes with a head over each unit's column and a name for each row.

    Also returns the y at which the rows begin, and a sentence on what the heads are.
    """
    images = weights = None
    if result.templates is not None:
        images = as_tiles(result.templates.weights[shown], result.features)
        weights = result.templates.weights[shown].reshape(len(shown), -1)
    features = np.arange(0)
    if images is None and weights is not None:
        features = np.sort(largest(np.abs(weights).sum(0), _MOST_FEATURES))
    has_tiles = images is not None or result.examples is not None
    top = 0.6 if has_tiles else -0.5 + _PITCH * (len(features) + 0.6 * bool(len(features)))
    bottom = top + _PITCH * (len(names) + 0.1)
    side = min(0.6, 6.2 / len(shown))
    figure, ax = canvas(ax, (max(4.6, 0.8 + side * len(shown)), 1.05 + side * (bottom + 0.5)))

    bare(ax)
    ticks, key = [], "readout(net, x) heads each unit with its strongest examples."
    if images is not None:
        tiles.draw_signed(ax, images[None], cmap=cmap)
        key = "Top: each unit's template."
    elif weights is not None:
        ticks = list(bars.bar_rows(ax, weights[:, features].T, pitch=_PITCH, width=0.25))
        ax.axhline(top - 0.3 * _PITCH, color=INK, linewidth=0.6)
        cut = f"the {len(features)} heaviest of " * (len(features) < weights.shape[1])
        key = f"Above the rule: each unit's weights on {cut}the features."
    elif result.examples is not None:
        grid = _example_grid(result.examples[shown], result.features)
        if isinstance(result, Readout):  # A unit that never varies has no strongest example.
            grid[result.importance[shown] == 0] = 0.94
        tiles.draw_tiles(ax, _in_quarters(grid)[None])
        example_key = tiles.example_key(result.examples.shape[2:], result.features)
        key = sentences("Top: each unit's strongest examples.", example_key)
    rows = top + _PITCH * (np.arange(len(names)) + 0.5)
    ax.set_yticks([*ticks, *rows], [*_feature_names(result.features, features), *names])
    ax.set_xticks(range(len(shown)), map(str, shown))
    ax.set(xlim=(-0.5, len(shown) - 0.5), ylim=(bottom, -0.6), xlabel="unit")
    return figure, ax, top, key


def _feature_names(features: Sequence[str] | None, shown: np.ndarray) -> list[str]:
    return short([features[n] if features else f"x{n + 1}" for n in shown])


def _example_grid(examples: np.ndarray, features: Sequence[str] | None) -> np.ndarray:
    units, k = examples.shape[:2]
    flat = examples.reshape(units * k, *examples.shape[2:])
    return tiles.example_tiles(flat, np.arange(units * k).reshape(units, k), features)


def _in_quarters(
    grid: Float[np.ndarray, "unit k height width channel"],
) -> Float[np.ndarray, "unit 2*height 2*width channel"]:
    units, k, height, width, channels = grid.shape
    four = np.pad(grid, ((0, 0), (0, 4 - k), (0, 0), (0, 0), (0, 0)), constant_values=np.nan)
    quarters = four.reshape(units, 2, 2, height, width, channels).swapaxes(2, 3)
    return quarters.reshape(units, 2 * height, 2 * width, channels)
