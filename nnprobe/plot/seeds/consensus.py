"""Sheets with a column for each unit, and under it the units that were matched with it."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from nnprobe.plot.drawing import bars, tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect, largest, pick
from nnprobe.plot.drawing.colours import FAINT, MUTED, PALETTE, ink
from nnprobe.plot.drawing.labels import fit_in_cells, write
from nnprobe.plot.drawing.sheets import (
    MOST_UNITS,
    class_rows,
    empty_sheet,
    label_sheet,
    rows_between,
    template_rows,
    tile_grid,
)
from nnprobe.plot.drawing.style import small
from nnprobe.plot.drawing.weights import WeightView
from nnprobe.plot.drawing.words import amount, counted, feature_names, sentences
from nnprobe.plot.seeds.recurrence import NULLS, headline, searched
from nnprobe.probes.seeds.consensus import Consensus

_MOST_ROWS = 12
_PITCH = 0.5  # The height of a row of bars, in column widths.
_CAPTION = 0.22
_FLOOR, _HEIGHT, _TOP = -0.7, 1.6, -2.65  # Of the recurrence's bars, on a y that runs downwards.
_FOUND, _PRESENT = PALETTE[2], "#a8dccd"


@figure_function
def consensus(
    result: Consensus,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    raw: bool = False,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Each unit's recurrence beside both nulls, and the mean and spread of its partners.

    Args:
        result: What `nnprobe.consensus` returned.
        units: The reference's units to draw. By default 12 from the whole ranking;
            ``result.order[:12]`` gives its top.
        cmap: ``"blue-red"``, ``"grey"`` or ``"red-green"``, from negative to positive.
        raw: Draw the weights as they are, not times their input's standard deviation.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.consensus(nnp.consensus(seeds, data.test.x))
    """
    expect(result, Consensus, "consensus(sweep, x)")
    canvas, view = Canvas(ax, title, legend, caption), WeightView(result.input_spread, raw)
    shown, selection = _ranked(result, units)
    unit = result.layer.unit
    features, images = result.reference.features, None
    blocks: list[tuple[str, list[str], np.ndarray, np.ndarray]] = []
    if result.templates is not None:
        stacked = (result.reference_templates, result.templates, result.spread)
        three = view(np.array([each[shown] for each in stacked]))  # type: ignore[index]
        if (images := tile_grid(three, features)) is None:
            means, spreads = (each.reshape(len(shown), -1).T for each in three[1:])
            blocks.append((view.label, feature_names(features, range(len(means))), means, spreads))
    effects = result.bars[:, shown], result.bars_spread[:, shown]
    blocks.append(("effect on the output", class_rows(result.names), *effects))
    top = -0.5 if images is None else 2.65
    height = _PITCH * sum(min(len(names), _MOST_ROWS) + 0.5 for _, names, _, _ in blocks)
    ends = (top + height - 0.2 * _PITCH, _TOP)
    panel = empty_sheet(canvas, len(shown), ends[0] - ends[1], 2.1)

    has_scale = bool(legend) and not canvas.is_narrow
    _draw_recurrence(canvas, panel, result, shown)
    ticks = [_FLOOR - _HEIGHT * share for share in (1, 0.5, 0)]
    labels, cuts = ["100%", "50%", "0%"], []
    if images is not None:
        _draw_pictures(canvas, panel, images, view, cmap, ends)
        ticks += [0, 1, 2]
        labels += [f"the {unit}", "partners' mean", "partners' SD"]
    for what, names, means, spreads in blocks:
        rows = np.sort(largest(np.nan_to_num(np.abs(means)).max(1), _MOST_ROWS))
        ticks += list(_bars_with_spread(panel, means[rows], spreads[rows], top, what, has_scale))
        labels += [names[row] for row in rows]
        top += _PITCH * (len(rows) + 0.5)
        panel.axhline(top - 0.25 * _PITCH, color=MUTED, linewidth=0.6)
        if len(rows) < len(names):
            cuts.append(f"{len(rows)} of {len(names):,}")
    label_sheet(panel, list(shown), labels, ticks, ends, unit)
    note = sentences(
        headline(result),
        searched(result),
        f"A seed has a {unit} if its partner there correlates by {result.threshold:g} or more;",
        f"a look-alike does too, but is another {unit}'s partner.",
        selection,
        result.templates is not None and view.note,
        images is not None and images.shape[-1] == 3 and tiles.COLOUR_KEY,
        "Red and blue bars are the partners' mean ± SD.",
        cuts and f"Only the rows with the longest bars are drawn: {', and '.join(cuts)}.",
    )
    return canvas.finish(f"Which {unit}s of {result.layer.name} recur across seeds", note)


@figure_function
def partners(
    result: Consensus,
    *,
    units: Sequence[int] | None = None,
    seeds: int = 6,
    cmap: str = "blue-red",
    raw: bool = False,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The reference's templates, and under each its partner in a few other seeds.

    Args:
        result: What `nnprobe.consensus` returned.
        units: The reference's units to draw. By default 12 from the whole ranking.
        seeds: How many other seeds to draw.
        cmap: ``"blue-red"``, ``"grey"`` or ``"red-green"``, from negative to positive.
        raw: Draw the weights as they are, not times their input's standard deviation.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.partners(nnp.consensus(seeds, data.test.x), seeds=2)
    """
    expect(result, Consensus, "consensus(sweep, x)")
    canvas, view = Canvas(ax, title, legend, caption), WeightView(result.input_spread, raw)
    shown, selection = _ranked(result, units)
    theirs = result.partner_templates(seeds)
    weights = np.array([each[shown] for each in (result.reference_templates, *theirs)])  # type: ignore[index]
    panel = empty_sheet(canvas, len(shown), len(weights) / (1 - _CAPTION), 1.4)
    key = template_rows(canvas, panel, weights, result.reference.features, view, cmap, _CAPTION)
    written = []
    for (row, column), value in np.ndenumerate(result.similarity[: len(theirs), shown]):
        text = "none" if np.isnan(value) else f"{value:z.2f}".replace("-", "−")
        found = {"weight": "bold"} if result.found[row, shown[column]] else {"color": MUTED}
        written.append(write(panel, column, row + 1.5 - _CAPTION / 1.8, text, 6, **found))
    fit_in_cells(panel, written, 0.85, _CAPTION)
    panel.axhline(0.5 - _CAPTION / 2, color=ink(), linewidth=0.6)
    names = [result.owners[0].replace(", ", "\n"), *(f"seed {s}" for s in result.seeds)]
    ticks = np.arange(len(weights)) - _CAPTION / 2
    label_sheet(
        panel,
        list(shown),
        names[: len(weights)],
        ticks,
        (len(weights) - 0.5, -0.5),
        result.layer.unit,
    )
    note = sentences(
        searched(result),
        selection,
        "Under each partner is the correlation of its activations with the unit's,",
        f"bold from {result.threshold:g}.",
        key,
    )
    return canvas.finish(f"Units of {result.layer.name} and their partners", note)


def _ranked(result: Consensus, units: Sequence[int] | None) -> tuple[np.ndarray, str]:
    """The units to show, and how they were chosen."""
    if units is not None:
        return pick(units, result.influence, MOST_UNITS), ""
    order = result.order
    if len(order) <= MOST_UNITS:
        return order, ""
    shown = order[np.linspace(0, len(order) - 1, MOST_UNITS).round().astype(int)]
    every = counted(len(order), result.layer.unit)
    return shown, f"Shown: {len(shown)} of {every}, from most to least recurrent."


def _draw_recurrence(canvas: Canvas, ax: Axes, result: Consensus, shown: np.ndarray) -> None:
    x = np.arange(len(shown))
    for shares, colour, name in (
        (np.ones(len(shown)), FAINT, None),
        (result.presence[shown], _PRESENT, "presence"),
        (result.recurrence[shown], _FOUND, "recurrence"),
    ):
        drawn = bars.signed_bars(ax, shares, x, _FLOOR, width=0.4, scale=_HEIGHT)
        drawn.set(facecolor=colour, gid=name, zorder=1)
    ends = (_FLOOR - _HEIGHT * end[shown] for end in (result.ci_low, result.ci_high))
    ax.vlines(x, *ends, color=ink(), linewidth=0.7)
    keys: dict[str, Artist] = {}
    if not canvas.is_narrow:
        keys = {
            f"has the {result.layer.unit}": Patch(color=_FOUND),
            "has a look-alike": Patch(color=_PRESENT),
        }
        keys["95% interval"] = Line2D([], [], color=ink(), marker="|", markersize=7, linestyle="")
        where = ax.get_yaxis_transform() + ScaledTranslation(-0.36, 0, ax.figure.dpi_scale_trans)
        style = {"ha": "right", "transform": where, "in_layout": True}
        write(ax, 0, _FLOOR - _HEIGHT / 2, "share of\nseeds", 7.5, **style)
    for name, null in (
        ("rotated", result.overall_rotated),
        ("untrained", result.overall_untrained),
    ):
        if null is not None and np.isfinite(null.mean):
            line = ax.axhline(_FLOOR - _HEIGHT * null.mean, linewidth=1, gid=name, **NULLS[name])
            keys[f"{name}: {null.mean:.0%}"] = line
    size = small(4.5 if canvas.is_narrow else 6.5)
    canvas.legend(ax, [*keys.values()], [*keys], place="outside", fontsize=size, handlelength=1.5)
    counts = [f"{result.found[:, unit].sum()}/{len(result.seeds)}" for unit in shown]
    written = [
        write(ax, column, _FLOOR - _HEIGHT - 0.18, count if result.live[unit] else "dead")
        for column, (unit, count) in enumerate(zip(shown, counts, strict=True))
    ]
    fit_in_cells(ax, written, 0.92, 0.36)


def _draw_pictures(
    canvas: Canvas,
    ax: Axes,
    images: np.ndarray,
    view: WeightView,
    cmap: str,
    ends: tuple[float, float],
) -> None:
    """The unit, its partners' mean and their spread, whose scales end at the same size."""
    limit = tiles.signed_limit(images[0])
    scale = tiles.draw_signed(ax, images[:2], limit=limit, cmap=cmap)
    spreads = images[2:].mean(-1, keepdims=True)
    spread = tiles.draw_tiles(ax, spreads, limits=(0, limit), cmap="Purples")
    spread.set_extent((-0.5, images.shape[1] - 0.5, 2.5, 1.5))
    canvas.colour_bar(ax, scale, view.label, between=rows_between(1.35, -0.4, ends))
    canvas.colour_bar(ax, spread, "SD", extend="max", between=rows_between(2.45, 1.65, ends))


def _bars_with_spread(
    ax: Axes, means: np.ndarray, spreads: np.ndarray, top: float, what: str, with_scale: bool
) -> np.ndarray:
    limit = bars.bar_limit(np.abs(means) + np.nan_to_num(spreads))
    baselines = bars.bar_rows(ax, means, top=top, pitch=_PITCH, limit=limit)
    x, y = np.meshgrid(np.arange(means.shape[1]), baselines)
    reach = bars.REACH * _PITCH
    ends = (y - reach / limit * (means + side * spreads) for side in (-1, 1))
    ax.vlines(x.ravel(), *(end.ravel() for end in ends), color=ink(), linewidth=0.6, zorder=4)
    if with_scale:  # A bracket beside the first row.
        where, level = ax.get_yaxis_transform(), baselines[0] + reach * np.array([-1, -1, 1, 1])
        style = {"transform": where, "clip_on": False, "color": ink(), "linewidth": 0.6}
        ax.plot([1.012, 1.022, 1.022, 1.012], level, scalex=False, scaley=False, **style)
        text = f"±{amount(limit, 2)}\n{textwrap.fill(what, 13)}"
        write(ax, 1.035, level[0], text, ha="left", va="top", transform=where, in_layout=True)
    return baselines
