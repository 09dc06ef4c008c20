"""One input's way through a network: each unit's sum and output, and feature maps."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.plot import tiles
from nnprobe.plot.bars import bar_limit
from nnprobe.plot.canvas import (
    INK,
    MUTED,
    NEGATIVE,
    PALETTE,
    POSITIVE,
    expect,
    heading,
    largest,
    panels,
    sentences,
    short,
    some_of,
    styled,
)
from nnprobe.probes.trace import FeatureMaps, Stage, Trace, number

_MOST_UNITS, _MOST_MAPS = 20, 32


@styled()
def trace(result: Trace, *, ax: Axes | None = None) -> Figure:
    """For each layer, the units' weighted sums against their thresholds, and their outputs.

    A convolution shows each filter where its output is highest.
    """
    expect(result, Trace, "trace(net, x)")
    stages = result.stages
    tallest = min(max(stage.layer.units for stage in stages), _MOST_UNITS)
    size = (min(max(0.6 + 2.9 * len(stages), 5.0), 12), 1.5 + 0.19 * max(tallest, 4))
    figure, (row,) = panels(ax, size, 1, 2 * len(stages), width_ratios=(3, 2) * len(stages))
    for stage, sums, outputs in zip(stages, row[::2], row[1::2], strict=True):
        _draw_stage(stage, sums, outputs, tallest)
    if result.predicted is not None:
        row[-1].set_xlabel(f"output\nanswer: {short([result.predicted])[0]}")
    return figure


def _draw_stage(stage: Stage, sums: Axes, outputs: Axes, rows: int) -> None:
    units = stage.layer.units
    at = stage.outputs.reshape(-1, units).argmax(0), np.arange(units)
    total, passed_on = (a.reshape(-1, units)[at] for a in (stage.weighted_sums, stage.outputs))
    shown = np.sort(largest(np.abs(passed_on), _MOST_UNITS))
    y = np.arange(len(shown))
    total, passed_on, thresholds = (
        np.where(np.isfinite(a[shown]), a[shown], np.nan)
        for a in (total, passed_on, stage.thresholds)
    )
    sums.barh(y, total, 0.62, color=np.where(total > thresholds, POSITIVE, NEGATIVE).tolist())
    sums.vlines(thresholds, y - 0.45, y + 0.45, color=INK, linewidth=1.2, zorder=3)
    sums.set_yticks(y, short([stage.names[unit] for unit in shown], 14))
    sums.set_xlabel("weighted sum")
    sums.use_sticky_edges = False
    drawn = outputs.barh(y, passed_on, 0.62, color=MUTED)
    texts = [number(round(value, 3), 3) for value in passed_on]
    outputs.bar_label(drawn, texts, padding=2, fontsize=6.5)
    reach = 1.6 * max(bar_limit(passed_on), 1)
    outputs.set(yticks=[], xlabel="output", xlim=(-reach * (passed_on < 0).any(), reach))
    for panel in (sums, outputs):
        panel.axvline(0, color=MUTED, linewidth=0.5)
        panel.set_ylim(rows - 0.4, -0.6)
        panel.spines["left"].set_visible(False)
        panel.tick_params(axis="y", length=0)
        panel.locator_params(axis="x", nbins=4)
    note = sentences(
        "Red: past its threshold (black).",
        some_of(shown, units, "with the highest outputs"),
        stage.outputs.ndim > 1 and "At their peaks.",
    )
    heading(sums, stage.layer.name, note, span=1.5)


@styled()
def feature_maps(result: FeatureMaps, *, ax: Axes | None = None) -> Figure:
    """The image, each convolution's maps on one scale for the layer, and the answer."""
    expect(result, FeatureMaps, "feature_maps(net, x)")
    way = result.trace
    shown = {
        name: np.sort(largest(np.abs(maps).max((1, 2)), _MOST_MAPS))
        for name, maps in result.maps.items()
    }
    grids = {name: tiles.arrange(result.maps[name][shown[name], ..., None], 8) for name in shown}
    heights = [1.5, *(len(grid) * grid.shape[2] / grid.shape[3] for grid in grids.values())]
    size = (6.6, 0.7 * sum(heights) + 0.42 * len(heights))
    figure, cells = panels(ax, size, len(heights), 1, height_ratios=heights)
    top, *rest = cells[:, 0]

    top.set_axis_off()
    picture, answer = top.inset_axes((0, 0, 0.2, 1)), top.inset_axes((0.45, 0, 0.45, 1))
    shape = tiles.image_shape(way.x.shape) or (1, way.x.size, 1)
    tiles.draw_tiles(picture, tiles.as_pictures(way.x.reshape(1, 1, *shape)))
    picture.set_anchor("W")
    heading(picture, "Input")
    last = way.stages[-1]
    if last.layer.is_last and last.outputs.ndim == 1:
        best = np.argsort(-last.outputs)[:5]
        drawn = answer.barh(
            range(len(best)),
            np.nan_to_num(last.outputs[best], posinf=0, neginf=0),
            color=PALETTE[0],
        )
        answer.bar_label(
            drawn, [number(round(v, 3), 3) for v in last.outputs[best]], padding=2, fontsize=6.5
        )
        answer.set_yticks(range(len(best)), short([last.names[unit] for unit in best]))
        answer.set(xticks=[], ylim=(4.6, -0.6))
        answer.spines["bottom"].set_visible(False)
        heading(answer, "Highest outputs")
    else:
        answer.set_axis_off()

    for panel, (name, grid) in zip(rest, grids.items(), strict=True):
        if (grid < 0).any():
            scale = tiles.draw_signed(panel, grid)
        else:
            scale = tiles.draw_tiles(
                panel, grid, limits=(0, tiles.signed_limit(grid)), cmap="magma"
            )
        tiles.colour_bar(panel, scale, "", extend="neither")
        count, height, width = result.maps[name].shape
        cut = f"The {len(shown[name])} strongest of " * (len(shown[name]) < count)
        heading(panel, name, f"{cut}{count} maps of {height}×{width}")
    return figure
