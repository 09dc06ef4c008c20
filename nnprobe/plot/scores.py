"""A final score against an axis of the sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from nnprobe.plot import bands
from nnprobe.plot.canvas import (
    MUTED,
    canvas,
    colours,
    expect,
    heading,
    sentences,
    short,
    styled,
    write,
)
from nnprobe.probes import scores
from nnprobe.results.intervals import Interval
from nnprobe.results.sweep import Sweep


@styled()
def accuracy(
    result: scores.Scores | Sweep,
    axis: str | None = None,
    metric: str | Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """A final score against an axis, with every seed a point and the other axes as lines.

    For a `Sweep`, ``axis`` and ``metric`` are those of `nnprobe.scores`.
    """
    result = scores.scores(result, axis, metric) if isinstance(result, Sweep) else result
    expect(result, scores.Scores, "scores(sweep)")
    title, names = bands.describe([line.axes for line in result.lines])
    groups = dict(zip(dict.fromkeys(names), colours(len(set(names))), strict=True))
    metrics = list(dict.fromkeys(line.metric for line in result.lines))
    # Metrics differ in their dashes, or in their colour where there is nothing else to tell apart.
    keys = {
        name: (MUTED, bands.DASHES[n % 4]) if len(groups) > 1 else (colours(len(metrics))[n], "-")
        for n, name in enumerate(metrics)
    }
    figure, ax = canvas(ax, (4.8 + 1.1 * (len(result.lines) > 1) if result.axis else 3.4, 3.4))
    points = [point for line in result.lines for point in line.points]
    places, is_ordered, spread = _lay_out(ax, [point.at for point in points])
    for n, (line, name) in enumerate(zip(result.lines, names, strict=True)):
        colour, dashes = keys[line.metric]
        colour = groups[name] if len(groups) > 1 else colour
        lane = 0.0 if is_ordered else 0.6 * ((n + 0.5) / len(names) - 0.5)
        ordered = sorted(line.points, key=lambda point: places[point.at])
        x = np.array([places[point.at] + lane for point in ordered])
        band = np.array([point.interval for point in ordered]).T
        joined = np.array([is_ordered and point.at is not None for point in ordered])
        if joined.sum() > 1:
            bands.draw_band(ax, x[joined], Interval(*band[:, joined]), colour, linestyle=dashes)
        ax.vlines(x, *band[2:], color=colour, linewidth=1.1, zorder=3)
        ax.plot(x, band[0], "o", color=colour, markersize=4.5, mec="white", mew=0.6, zorder=4)
        for at, point in zip(x, ordered, strict=True):
            _draw_seeds(ax, at, point.values, spread, colour)
    for value, at in places.items():
        if lost := sum(point.diverged for point in points if point.at == value) // len(metrics):
            write(ax, at, 0.025, f"{lost} ✕", transform=ax.get_xaxis_transform(), color=MUTED)

    kinds = dict.fromkeys(name.split("_")[1] for name in metrics)
    label = " and ".join(kinds) if len(metrics) > 1 else metrics[0].replace("_", " ")
    bands.metric_axis(ax, label, np.concatenate([point.values for point in points]))
    ax.set_xlabel(result.axis or "")
    entries = [(name, colour, "-") for name, colour in groups.items()]
    note = sentences(
        bands.seeds_note([len(point.values) for point in points], result.diverged, " (✕)"),
        "Dots are seeds.",
        bands.legend(
            ax, title, entries, [(n.replace("_", " "), c, d) for n, (c, d) in keys.items()]
        ),
    )
    heading(ax, label.capitalize() + f" against {result.axis}" * bool(result.axis), note)
    return figure


def _draw_seeds(ax: Axes, at: float, values: np.ndarray, spread: float, colour: Any) -> None:
    """A dot for each seed, moved a little sideways so that equal scores stay apart."""
    offsets = (np.arange(len(values)) * 0.618 + 0.1) % 1 - 0.5
    x = at * spread**offsets if ax.get_xscale() == "log" else at + spread * offsets
    fade = float(np.clip(4 / np.sqrt(len(values) + 1), 0.12, 0.55))
    ax.scatter(x, values, 8, color=colour, alpha=fade, linewidths=0)


def _lay_out(ax: Axes, values: Sequence[Any]) -> tuple[dict[Any, float], bool, float]:
    """Set up the x axis. Returns each value's place, whether they are numbers, and the jitter.

    Numbers go on a linear or a logarithmic scale, whichever spaces them more evenly, and at equal
    steps where a zero stands among powers of ten. None has a place of its own on the left.
    """
    known = [value for value in dict.fromkeys(values) if value is not None]
    is_ordered = len(known) > 1 and all(type(v) in (int, float) and np.isfinite(v) for v in known)
    known = sorted(known) if is_ordered else known
    x, back = np.arange(len(known), dtype=float), lambda x: x
    if is_ordered:
        gaps = np.diff(known)
        if known[0] > 0 and np.ptp(np.log(np.diff(np.log(known)))) < np.ptp(np.log(gaps)) - 1e-9:
            ax.set_xscale("log")
            ax.xaxis.set_minor_locator(NullLocator())
            x, back = np.log(known), np.exp
        elif known[0] > 0 or gaps.max() < 8 * gaps.min():
            x = np.array(known, float)
    step = np.ptp(x) / (len(x) - 1) if len(x) > 1 else 1.0
    if len(known) < len(set(values)):
        known, x = [None, *known], np.r_[x[0] - step if len(x) else 0.0, x]
    room = (np.ptp(x) or 1) * max(len(bands.as_text(value)) + 1.5 for value in known) / 62
    ticks: list[int] = []
    for index in range(len(x)):
        if not is_ordered or not ticks or x[index] - x[ticks[-1]] >= room:
            ticks.append(index)
    labels = short(["" if known == [None] else bands.as_text(known[index]) for index in ticks], 22)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if not is_ordered and room > 1 else {}
    ax.set_xticks(back(x[ticks]), labels, **slant)
    margin = (0.3 if is_ordered else 0.6) * step
    ax.set_xlim(back(x[0] - margin), back(x[-1] + margin))
    places = dict(zip(known, back(x).tolist(), strict=True))
    return places, is_ordered, back((0.04 if is_ordered else 0.06) * (np.ptp(x) + 2 * margin))
