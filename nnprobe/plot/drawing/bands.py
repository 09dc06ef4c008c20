"""What the figures of scores over seeds share: bands, dots, a metric's axis and the legend."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter
from matplotlib.transforms import ScaledTranslation

from nnprobe.plot.drawing.canvas import Canvas, rule
from nnprobe.plot.drawing.colours import MUTED, is_number
from nnprobe.plot.drawing.labels import label_axes, plain_numbers, write
from nnprobe.plot.drawing.words import counted, describe, left_out, sentences
from nnprobe.probes.shared.each_seed import SeedResult
from nnprobe.probes.shared.notes import over_seeds
from nnprobe.results.intervals import Interval

DASHES = ("-", "--", ":", "-.")
SPLITS = ("validation", "test", "train")
_KINDS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}
_MOST_IN_LEGEND = 20

Entry = tuple[str, Any, Any]  # A line's name, colour and dashes.


def split_and_kind(metric: str) -> tuple[str, str]:
    """Such as ``("test", "loss")``. A metric of the weights alone has no split."""
    split, _, kind = metric.partition("_")
    return (split, kind) if split in SPLITS and kind else ("", metric)


def metric_name(metric: str, targets: Sequence[str] | None = None) -> str:
    """A metric in words, such as "test RMSE of price"."""
    split, kind = split_and_kind(metric)
    measure, _, target = kind.partition("_")
    if measure in _KINDS:
        target = target or (targets[0] if targets and len(targets) == 1 else "")
        kind = _KINDS[measure] + f" of {target}" * bool(target)
    return f"{split} {kind}".strip()


def is_share(metric: str) -> bool:
    """Whether a metric is written in percent."""
    return split_and_kind(metric)[1] in ("accuracy", "error")


def draw_band(ax: Axes, x: np.ndarray, band: Interval, colour: Any, **style: Any) -> None:
    """The mean as a line, in its interval."""
    ax.plot(x, band.mean, color=colour, **style)
    ax.fill_between(x, band.ci_low, band.ci_high, color=colour, alpha=0.18, linewidth=0)


def draw_seeds(ax: Axes, at: float, values: np.ndarray, spread: float, colour: Any) -> None:
    """A dot for each seed, moved a little sideways so that equal scores stay apart."""
    offsets = (np.arange(len(values)) * 0.618 + 0.1) % 1 - 0.5
    x = at * spread**offsets if ax.get_xscale() == "log" else at + spread * offsets
    fade = float(np.clip(4 / np.sqrt(len(values) + 1), 0.12, 0.55))
    ax.scatter(x, values, 8, color=colour, alpha=fade, linewidths=0)


def draw_over_seeds(
    ax: Axes,
    x: np.ndarray,
    result: SeedResult,
    values: np.ndarray,
    colour: Any,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> Line2D:
    """A line through the means of a result's ``values``, with intervals and each seed's dot."""
    band, seeds = result.interval(values, bounds), result.by_seed(values)
    for at, column in zip(x, seeds.T if len(seeds) > 1 else (), strict=False):
        draw_seeds(ax, at, column, 0.25, colour)
    ax.vlines(x, band.ci_low, band.ci_high, color=colour, linewidth=1.2)
    return ax.plot(x, band.mean, "o-", color=colour, markersize=3.5, linewidth=1)[0]


def seeds_note(result: SeedResult) -> str:
    """What `draw_over_seeds` shows."""
    dots = f"Small dots are the {result.seed_pairs.shape[1]:,} seeds."
    intervals = over_seeds([result.seed_pairs])
    return sentences(dots * bool(intervals), intervals, left_out(result.diverged))


def draw_guessing(ax: Axes, shares: Iterable[float], values: np.ndarray, ends: np.ndarray) -> None:
    """A line at what guessing scores, unless it is so far from ``values`` as to flatten them.

    Curves start at guessing, so its name is on the right, on the side with fewer of their ``ends``.
    """
    low, high = np.fmin.reduce(values, initial=1), np.fmax.reduce(values, initial=0)
    reach = max((high - low) / 2, 0.02)
    near = sorted({share for share in shares if low - reach <= share <= high + reach})
    for share in near:
        ax.axhline(share, color=MUTED, linewidth=0.7, linestyle=":", zorder=1, gid="guessing")
    if near:
        close = ends[np.abs(ends - near[-1]) < (high - low) / 8]
        side = "top" if np.sign((close - near[-1]).round(6)).sum() > 0 else "bottom"
        place = {"transform": ax.get_yaxis_transform(), "ha": "right", "va": side}
        write(ax, 0.95, near[-1], "guessing", 7, color=MUTED, **place)


def mark_no_better(ax: Axes, x: float, y: Any, colour: Any) -> None:
    """The star on a configuration that does no better than guessing."""
    beside = ax.transData + ScaledTranslation(0.07, 0.03, ax.figure.dpi_scale_trans)
    write(ax, x, y, "*", 11, color=colour, transform=beside)


def metric_axis(ax: Axes, label: str, values: np.ndarray, *, in_percent: bool) -> None:
    """Set up the y axis for the ``values`` measured, on a log scale if they span a wide range.

    The axis goes on scaling itself, so that the user can add data or choose another scale.
    """
    label_axes(ax, y=label)
    rule(ax)
    values = values[np.isfinite(values)]
    if ax.get_yscale() != "linear" or not values.size:
        return
    if in_percent:
        ax.yaxis.set_major_formatter(Percent())
        ax.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    elif 0 < 30 * values.min() < values.max() and "R²" not in label:
        ax.set_yscale("log")
        # A band that reaches down to almost zero must not set the range.
        ax.set_ylim(values.min() / 1.5, values.max() * 2, auto=None)
        steps = (1, 3) if values.max() < 1e3 * values.min() else (1,)
        ax.yaxis.set_major_locator(LogLocator(subs=steps))
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
    else:
        plain_numbers(ax.yaxis, np.abs(values).max())


class Percent(PercentFormatter):
    """Shares with as many decimals as they need, and no name for a tick beyond 0 or 100%."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        percent = round(100 * x, 6)
        return f"{percent:zg}%" if 0 <= percent <= 100 else ""


def name_lines(
    canvas: Canvas,
    ax: Axes,
    places: Sequence[Mapping[str, Any]],
    colours: Sequence[Any],
    keys: Sequence[Entry],
    remarks: Sequence[str] | None = None,
) -> str:
    """A legend for the configurations at ``places`` and for the ``keys``, where there are several.

    Returns a sentence if it cannot name them all.
    """
    title, names = describe(places)
    order = list(range(len(places)))
    for axis in reversed(list(dict.fromkeys(axis for place in places for axis in place))):
        seen: list[Any] = list(dict.fromkeys(place.get(axis) for place in places))
        ranked = sorted(filter(is_number, seen)) if all(map(is_number, seen)) else seen
        order.sort(key=lambda n: ranked.index(places[n].get(axis)))
    if len(order) > _MOST_IN_LEGEND:
        order = [order[n] for n in np.linspace(0, len(order) - 1, 10).round().astype(int)]
    lines = [(names[n] + (remarks[n] if remarks else ""), colours[n], "-") for n in order]
    entries = [*(lines if len(lines) > 1 else ()), *(keys if len(keys) > 1 else ())]
    handles = [Line2D([], [], color=colour, linestyle=dashes) for _, colour, dashes in entries]
    canvas.legend(ax, handles, [entry[0] for entry in entries], title * (len(lines) > 1))
    return f"The legend names {len(order)} of {len(places):,} lines." * (len(order) < len(places))


def seeds_in_words(counts: Sequence[int]) -> str:
    """Such as "8 seeds", or "6 to 8 seeds" where some diverged."""
    least, most = min(filter(None, counts), default=0), max(counts)
    return f"{least:,} to " * (least < most) + counted(most, "seed")
