"""Sheets with a column for each unit, and under it the units that were matched with it."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from nnprobe.plot import bars, tiles
from nnprobe.plot.canvas import (
    FAINT,
    INK,
    MUTED,
    PALETTE,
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
from nnprobe.plot.recurrence import searched
from nnprobe.plot.templates import as_tiles
from nnprobe.probes.align import align
from nnprobe.probes.consensus import Consensus
from nnprobe.probes.templates import templates
from nnprobe.results.network import Network

_MOST_UNITS, _MOST_ROWS = 12, 12
_PITCH = 0.5  # The height of a row of bars, in column widths.
_CAPTION = 0.2


@styled()
def consensus(
    result: Consensus,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    ax: Axes | None = None,
) -> Figure:
    """Each unit's recurrence, and the mean and spread of its partners' templates and bars.

    A wide layer shows units from the whole ranking. ``units=result.order[:12]`` shows its top.
    """
    expect(result, Consensus, "consensus(sweep, x)")
    shown, selection = _ranked(result, units)
    features, images = result.reference.features, None
    blocks: list[tuple[Sequence[str], np.ndarray, np.ndarray]] = []
    if result.templates is not None:
        three = np.array([result.reference_templates, result.templates, result.spread])[:, shown]
        images = _as_grid(three, features)
        if images is None:
            names: Sequence[str] = features or [f"x{n + 1}" for n in range(three[0, 0].size)]
            means, spreads = (each.reshape(len(shown), -1).T for each in three[1:])
            blocks.append((names, means, spreads))
    outputs = [f"class {name}" if name.isdigit() else name for name in result.names]
    blocks.append((outputs, result.bars[:, shown], result.bars_spread[:, shown]))
    lines = sum(min(len(names), _MOST_ROWS) + 0.5 for names, _, _ in blocks)
    top = -0.5 if images is None else 2.65
    figure, ax = _sheet(ax, shown, 2.1 + top + _PITCH * lines)

    ticks, labels = [-1.25], ["recurs in"]
    _draw_recurrence(ax, result, shown)
    if images is not None:
        tiles.draw_signed(ax, images[:2], limit=1, cmap=cmap)
        spread = tiles.draw_tiles(ax, images[2:].mean(-1, keepdims=True), cmap="Purples")
        spread.set_extent((-0.5, len(shown) - 0.5, 2.5, 1.5))
        ticks += [0, 1, 2]
        labels += ["the unit", "partners' mean", "their spread"]
    for names, means, spreads in blocks:
        rows = np.sort(largest(np.nan_to_num(np.abs(means)).max(1), _MOST_ROWS))
        ticks += list(_bars_with_spread(ax, means[rows], spreads[rows], top))
        labels += [short(names)[row] for row in rows]
        top += _PITCH * (len(rows) + 0.5)
        ax.axhline(top - 0.25 * _PITCH, color=MUTED, linewidth=0.6)
        selection = sentences(selection, some_of(rows, len(names), "rows with the longest bars"))
    _label(ax, shown, ticks, labels, (top - 0.2 * _PITCH, -2.05))
    span = 1.05 - 0.01 * max(map(len, labels))  # Long names narrow the axes.
    note = sentences(
        searched(result),
        selection,
        f"Top: seeds with a partner of correlation ≥ {result.threshold:g}, and the 95% interval;",
        "pale, with any such unit;",
        f"dashed, untrained networks ({result.baseline:.0%}).",
        images is not None and "Each column's templates share one scale.",
        "Bars: the partners' mean",
        len(blocks) > 1 and "weight on each feature, then",
        "effect on each output,",
        "± one standard deviation.",
    )
    heading(ax, f"Which units of {result.layer.name} recur across seeds", note, span=span)
    return figure


@styled()
def partners(
    result: Consensus,
    *,
    units: Sequence[int] | None = None,
    seeds: int = 6,
    cmap: str = "blue-red",
    ax: Axes | None = None,
) -> Figure:
    """The reference's templates, and under each its partner in the first few other ``seeds``."""
    expect(result, Consensus, "consensus(sweep, x)")
    shown, selection = _ranked(result, units)
    weights = np.array([result.reference_templates, *result.partner_templates(seeds)])[:, shown]
    figure, ax = _sheet(ax, shown, len(weights) / (1 - _CAPTION))
    key = _draw_templates(ax, weights, result.reference.features, cmap, _CAPTION)
    similarity = result.similarity[: len(weights) - 1, shown]
    for (row, column), value in np.ndenumerate(similarity):
        text = "none" if np.isnan(value) else f"{value:z.2f}".replace("-", "−")
        found = {"weight": "bold"} if result.found[row, shown[column]] else {"color": MUTED}
        write(ax, column, row + 1.5 - _CAPTION / 1.8, text, size=6, **found)
    ax.axhline(0.5 - _CAPTION / 2, color=INK, linewidth=0.6)
    names = [result.owners[0].replace(", ", "\n"), *(f"seed {s}" for s in result.seeds)]
    ticks = np.arange(len(weights)) - _CAPTION / 2
    _label(ax, shown, ticks, names[: len(weights)], (len(weights) - 0.5, -0.5))
    note = sentences(
        searched(result),
        selection,
        f"Numbers: the activations' correlation, bold from {result.threshold:g}.",
        key,
    )
    heading(ax, f"Units of {result.layer.name} and their partners", note)
    return figure


@styled()
def alignment(
    net: Network,
    reference: Network,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    ax: Axes | None = None,
) -> Figure:
    """The reference's templates, over those of ``net`` after and before `nnprobe.align`."""
    rows = [templates(each) for each in (align(net, reference), reference, net)]
    shown = pick(units, rows[1].norms, _MOST_UNITS)
    weights = np.array([rows[n].weights[shown] for n in (1, 0, 2)])
    figure, ax = _sheet(ax, shown, 3)
    key = _draw_templates(ax, weights, reference.features, cmap, 0)
    _label(ax, shown, range(3), ["reference", "aligned", "before"], (2.5, -0.5))
    cut = units is None and some_of(shown, len(rows[1].norms), "longest of the reference")
    heading(ax, f"Aligning the templates of {rows[1].layer.name}", sentences(cut, key))
    return figure


def _ranked(result: Consensus, units: Sequence[int] | None) -> tuple[np.ndarray, str]:
    """The units to show, and how they were chosen."""
    if units is not None:
        return pick(units, result.influence, _MOST_UNITS), ""
    order = result.order
    if len(order) <= _MOST_UNITS:
        return order, ""
    shown = order[np.linspace(0, len(order) - 1, _MOST_UNITS).round().astype(int)]
    return shown, f"{len(shown)} of {len(order):,} units, evenly from most to least recurrent."


def _sheet(ax: Axes | None, shown: np.ndarray, height: float) -> tuple[Figure, Axes]:
    side = min(0.62, 6.0 / len(shown))
    figure, ax = canvas(ax, (max(4.8, 1.1 + side * len(shown)), 1.15 + side * height))
    bare(ax)
    return figure, ax


def _label(
    ax: Axes, shown: np.ndarray, ticks: ArrayLike, labels: Sequence[str], ends: tuple[float, float]
) -> None:
    ax.set_yticks(ticks, labels)
    ax.set_xticks(range(len(shown)), map(str, shown))
    ax.set(xlim=(-0.5, len(shown) - 0.5), ylim=ends, xlabel="unit")


def _as_grid(
    weights: Float[np.ndarray, "row unit *input"], features: Sequence[str] | None
) -> Float[np.ndarray, "row unit height width channel"] | None:
    """Tiles on a scale that ends at 1 in each column, if the weights are images."""
    scaled = np.stack([unit / tiles.signed_limit(unit) for unit in weights.swapaxes(0, 1)], 1)
    images = as_tiles(scaled.reshape(-1, *weights.shape[2:]), features)
    return None if images is None else images.reshape(*weights.shape[:2], *images.shape[1:])


def _draw_templates(
    ax: Axes,
    weights: Float[np.ndarray, "row unit *input"],
    features: Sequence[str] | None,
    cmap: str,
    caption: float,
) -> str:
    """A tile or a small bar chart in each cell. Returns a sentence on how to read them."""
    if (images := _as_grid(weights, features)) is not None:
        tiles.draw_signed(ax, images, limit=1, cmap=cmap, caption=caption)
        return "Each column has its own scale."
    values = weights.reshape(*weights.shape[:2], -1)
    rows, columns, size = values.shape
    values = values / np.array([[bars.bar_limit(unit)] for unit in values.swapaxes(0, 1)])
    x = np.arange(columns)[:, None] + 0.8 * ((np.arange(size) + 0.5) / size - 0.5)
    y = np.arange(rows) - caption / 2
    ax.hlines(y, -0.5, columns - 0.5, color=FAINT, linewidth=0.5, zorder=1)
    bars.signed_bars(ax, values, x, y[:, None, None], width=0.64 / size, scale=0.45 - caption / 2)
    names = ", ".join(short(features)) if features and size <= 6 else "the inputs in order"
    return f"Bars: the weights on {names}. Each column has its own scale."


def _draw_recurrence(ax: Axes, result: Consensus, shown: np.ndarray) -> None:
    x, floor, height = np.arange(len(shown)), -0.7, -1.0
    ax.bar(x, height, 0.36, floor, color=FAINT)
    ax.bar(x, height * result.presence[shown], 0.36, floor, color="#a8dccd", gid="presence")
    ax.bar(x, height * result.recurrence[shown], 0.36, floor, color=PALETTE[2], gid="recurrence")
    ends = (floor + height * end[shown] for end in (result.ci_low, result.ci_high))
    ax.vlines(x, *ends, color=INK, linewidth=0.7)
    ax.axhline(floor + height * result.baseline, color=MUTED, linewidth=0.7, dashes=(3, 2))
    for column, unit in enumerate(shown):
        text = f"{result.found[:, unit].sum()}/{len(result.seeds)}"
        write(ax, column, floor + height - 0.17, text if result.live[unit] else "dead")


def _bars_with_spread(ax: Axes, means: np.ndarray, spreads: np.ndarray, top: float) -> np.ndarray:
    limit = bars.bar_limit(np.abs(means) + np.nan_to_num(spreads))
    baselines = bars.bar_rows(ax, means, top=top, pitch=_PITCH, limit=limit)
    x, y = np.meshgrid(np.arange(means.shape[1]), baselines)
    ends = (y - 0.56 * _PITCH / limit * (means + side * spreads) for side in (-1, 1))
    ax.vlines(x.ravel(), *(end.ravel() for end in ends), color=INK, linewidth=0.6, zorder=4)
    return baselines
