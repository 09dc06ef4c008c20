"""Attribution maps: for each example, the seeds' mean and some single seeds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from nnprobe.errors import NnprobeError
from nnprobe.plot.drawing import tiles
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect, largest
from nnprobe.plot.drawing.colours import MUTED, NEGATIVE, POSITIVE, ink
from nnprobe.plot.drawing.labels import label_axes, name_ticks
from nnprobe.plot.drawing.text import token_rows
from nnprobe.plot.drawing.words import (
    capital,
    counted,
    feature_names,
    left_out,
    sentences,
    short,
    some_of,
)
from nnprobe.probes.deeper.attribution import METHODS, Attribution
from nnprobe.probes.shared.images import image_shape
from nnprobe.probes.shared.tokens import token_label

_SINGLE_SEEDS, _MOST_FEATURES, _MOST_TOKENS = 3, 16, 48


@figure_function
def attribution(
    result: Attribution,
    *,
    examples: Sequence[int] | None = None,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Maps for images, bars for a table's rows, and shaded text for tokens.

    Args:
        result: What `nnprobe.attribution` returned.
        examples: The positions of those to draw. By default the first few.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.attribution(nnp.attribution(seeds, data.test.x[:8]))
    """
    expect(result, Attribution, "attribution(net, x)")
    canvas, count = Canvas(ax, title, legend, caption), len(result.x)
    is_image = result.tokens is None and image_shape(result.x.shape[1:], result.features)
    draw, most = (_images, 8) if is_image else (_bars, 4) if result.tokens is None else (_text, 6)
    shown = np.arange(min(most, count)) if examples is None else np.atleast_1d(examples)
    if shown.dtype.kind not in "iu" or not np.isin(shown, range(count)).all():
        raise NnprobeError(f"examples are numbers from 0 to {count - 1}, not {examples!r}.")
    names = [result.names[target] for target in result.target[shown]]
    names = short(names if result.tokens is None else list(map(token_label, names)), 14)
    key = draw(canvas, result, shown, result.by_seed(result.values)[:, shown], names)
    if result.agreement is not None:
        trained, untrained = (result.agreement.loc[n, "signed"] for n in ("trained", "untrained"))
        ends = f" (95% interval {trained.ci_low:z.2f} to {trained.ci_high:z.2f})"
        alike = f"Two seeds' maps correlate by {trained['mean']:z.2f}"
        alike += ends * bool(np.isfinite(trained.ci_low))
        if np.isfinite(untrained["mean"]):
            alike += f", and untrained ones by {untrained['mean']:z.2f}"
        key = sentences(key, np.isfinite(trained["mean"]) and f"{alike}.".replace("-", "−"))
    note = sentences("Red raises the named output, and blue lowers it.", key)
    return canvas.finish(
        capital(METHODS[result.method]), sentences(note, left_out(result.diverged))
    )


def _images(
    canvas: Canvas, result: Attribution, shown: np.ndarray, values: np.ndarray, names: list[str]
) -> str:
    shape = image_shape(result.x.shape[1:]) or ()
    maps = values.reshape(*values.shape[:2], *shape)
    maps = (np.mean if result.method == "occlusion" else np.sum)(maps, -1, keepdims=True)
    rows = [METHODS[result.method].replace(" ", "\n")]
    if result.seeds is not None:
        maps = np.concatenate([maps.mean(0, keepdims=True), maps[:_SINGLE_SEEDS]])
        singles = (f"seed {seed}" for seed in result.seeds[:_SINGLE_SEEDS])
        rows = [f"mean of\n{counted(len(result.seeds), 'seed')}", *singles]
    limits = np.array([tiles.signed_limit(column) for column in maps.swapaxes(0, 1)])
    maps = np.concatenate([np.nan * maps[:1], maps / limits[:, None, None, None]])
    ax = canvas.axes(tiles.grid_size(maps, beside=1.3, below=0.3))
    pictures = tiles.example_tiles(result.x, shown[None])
    blank = np.full((len(rows), *pictures.shape[1:]), np.nan)
    tiles.draw_tiles(ax, np.concatenate([pictures, blank]))
    scale = tiles.draw_signed(ax, maps, limit=1)
    canvas.colour_bar(ax, scale, "share of the column's largest", extend="neither")
    name_ticks(ax.yaxis, ["input", *rows])
    name_ticks(ax.xaxis, names)
    return "Each column has its own scale."


def _bars(
    canvas: Canvas, result: Attribution, shown: np.ndarray, values: np.ndarray, names: list[str]
) -> str:
    values = values.reshape(*values.shape[:2], -1)
    sizes = np.abs(values.mean(0)).max(0)
    kept = np.sort(largest(sizes, _MOST_FEATURES))
    values = values[..., kept]
    band = result.interval(values[0] if result.seeds is None else values)
    size = (min(7.0, 2.2 + 1.4 * len(shown)), 0.9 + 0.19 * len(kept))
    panels, places = canvas.panels(size, 1, len(shown)), np.arange(len(kept))
    reach = 1.1 * np.nanmax(np.abs([band.mean, band.ci_low, band.ci_high])) or 1
    for n, panel in enumerate(panels):
        panel.barh(places, band.mean[n], 0.7, color=np.where(band.mean[n] < 0, NEGATIVE, POSITIVE))
        panel.hlines(places, band.ci_low[n], band.ci_high[n], color=ink(), linewidth=0.9)
        panel.axvline(0, color=MUTED, linewidth=0.6)
        panel.set(xlim=(-reach, reach), ylim=(len(kept) - 0.4, -0.6), yticks=[])
        panel.spines["left"].set_visible(False)
        panel.locator_params("x", nbins=4)
        label_axes(panel, f"row {shown[n]}: {names[n]}")
    name_ticks(panels[0].yaxis, feature_names(result.features, kept))
    panels[0].tick_params("y", length=0)
    seeds = len(values) > 1 and f"Means of {len(values)} seeds, with 95% intervals."
    return sentences(seeds, some_of(kept, len(sizes), "inputs with the longest bars"))


def _text(
    canvas: Canvas, result: Attribution, shown: np.ndarray, values: np.ndarray, names: list[str]
) -> str:
    mean, tokens = values.mean(0).reshape(len(shown), -1), result.x[shown].reshape(len(shown), -1)
    # An answer does not depend on the tokens after its position.
    end = max(np.flatnonzero(mean.any(0)).max(initial=0) + 1, min(_MOST_TOKENS, mean.shape[1]))
    kept = np.arange(max(0, end - _MOST_TOKENS), end)
    ax = canvas.axes((min(7.2, 3 + 0.25 * len(kept)), 0.7 + 0.27 * len(shown)))
    limit = np.abs(mean).max() or 1
    scale = token_rows(ax, tokens[:, kept], mean[:, kept], result.tokens or (), (-limit, limit))
    canvas.colour_bar(ax, scale, extend="neither")
    name_ticks(ax.yaxis, (f"→ {name}" for name in names))
    name_ticks(ax.xaxis, map(str, kept[::4]), range(0, len(kept), 4))
    label_axes(ax, "position")
    seeds = len(values) > 1 and f"Means of {len(values)} seeds."
    return sentences(seeds, some_of(kept, mean.shape[1], "last tokens"))
