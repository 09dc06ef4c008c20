"""A final score against an axis of the sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import (
    POSITIVE,
    distinct,
    ink,
    is_number,
    of_configurations,
    paper,
)
from nnprobe.plot.drawing.labels import label_axes, name_ticks, write
from nnprobe.plot.drawing.style import small
from nnprobe.plot.drawing.words import axis_value, capital, left_out, sentences, short
from nnprobe.probes.seeds import scores
from nnprobe.results.intervals import Interval
from nnprobe.results.sweep import Sweep


@figure_function
def accuracy(
    result: scores.Scores | Sweep,
    axis: str | None = None,
    metric: str | Sequence[str] | None = None,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """A final score against an axis, with every seed a dot and the other axes as lines.

    Args:
        result: A sweep, or what `nnprobe.scores` returned.
        axis: For a sweep, one of its axes or ``"parameters"``. Of the axes that vary and that
            every configuration has, the default is ``width``, or else the first.
        metric: For a sweep, one or several of its metrics. By default the test accuracy, or in
            regression the test RMSE.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.accuracy(sweep, "width", ["train_error", "test_error"])
    """
    result = scores.scores(result, axis, metric) if isinstance(result, Sweep) else result
    expect(result, scores.Scores, "scores(sweep)")
    canvas, lines = Canvas(ax, title, legend, caption), result.lines
    groups = list({repr(line.axes): line.axes for line in lines}.values())
    colours, metrics = of_configurations(groups), list(dict.fromkeys(n.metric for n in lines))
    # Metrics differ in their dashes, or in their colour where there is nothing else to tell apart.
    keys = {
        name: (ink(), bands.DASHES[n % 4]) if len(groups) > 1 else (distinct(len(metrics))[n], "-")
        for n, name in enumerate(metrics)
    }
    panel = canvas.axes((4.4 + 1.1 * (len(lines) > 1) if result.axis else 3.6, 2.9))
    points = [point for line in lines for point in line.points]
    places, is_ordered, spread = _lay_out(panel, [point.at for point in points], canvas.inches)
    # Among names, the lines with a point at one name stand side by side around it.
    sharing = {
        at: [n for n, line in enumerate(lines) if any(point.at == at for point in line.points)]
        for at in places
    }
    for n, line in enumerate(lines):
        colour, dashes = keys[line.metric]
        colour = colours[groups.index(line.axes)] if len(groups) > 1 else colour
        ordered = sorted(line.points, key=lambda point: places[point.at])
        lanes = np.array([(sharing[p.at].index(n) + 0.5) / len(sharing[p.at]) for p in ordered])
        x = np.array([places[p.at] for p in ordered]) + (0 if is_ordered else 0.6 * (lanes - 0.5))
        band = np.array([point.interval for point in ordered]).T
        joined = np.array([is_ordered and point.at is not None for point in ordered])
        if joined.sum() > 1:
            bands.draw_band(panel, x[joined], Interval(*band[:, joined]), colour, linestyle=dashes)
        panel.vlines(x, *band[2:], color=colour, linewidth=1.1, zorder=3)
        panel.plot(x, band[0], "o", color=colour, markersize=4.5, mec=paper(), mew=0.6, zorder=4)
        for at, point in zip(x, ordered, strict=True):
            bands.draw_seeds(panel, at, point.values, spread, colour)
            if point.beats_guessing is False:
                bands.mark_no_better(panel, at, point.interval.mean, colour)
    for value, at in places.items():
        if lost := sum(point.diverged for point in points if point.at == value) // len(metrics):
            where = panel.get_xaxis_transform()
            write(panel, at, 0.995, f"{lost} diverged", transform=where, va="top", color=POSITIVE)
            panel.margins(y=0.12)

    kinds = dict.fromkeys(bands.split_and_kind(name)[1] for name in metrics)
    names = kinds if len(metrics) > 1 else metrics
    label = " and ".join(bands.metric_name(name, result.targets) for name in names)
    values = np.concatenate([point.values for point in points])
    last = max(places, key=places.__getitem__)
    ends = np.concatenate([point.values for point in points if point.at == last])
    bands.draw_guessing(panel, (point.guessing for point in points), values, ends)
    bands.metric_axis(panel, label, values, in_percent=all(map(bands.is_share, metrics)))
    along = (result.axis or "").replace("_", " ")
    label_axes(panel, along)
    counts = [len(point.values) for point in points]
    entries = [(bands.metric_name(name), *style) for name, style in keys.items()]
    note = sentences(
        max(counts) > 1
        and f"Each small dot is one of {bands.seeds_in_words(counts)}, and a large one their mean.",
        left_out(result.diverged),
        result.note,
        bands.name_lines(canvas, panel, groups, colours, entries),
    )
    return canvas.finish(capital(label) + f" against {along}" * bool(along), note)


def _lay_out(
    ax: Axes, values: Sequence[Any], inches: float
) -> tuple[dict[Any, float], bool, float]:
    """Set up the x axis. Returns each value's place, whether they are numbers, and the jitter.

    Numbers go on a linear or a logarithmic scale, whichever spaces them more evenly, and at equal
    steps where neither does, as with a zero among powers of ten. None has its place on the left.
    """
    known = [value for value in dict.fromkeys(values) if value is not None]
    is_ordered = len(known) > 1 and all(map(is_number, known))
    known = sorted(known) if is_ordered else known
    x, back = np.arange(len(known), dtype=float), lambda x: x
    if is_ordered:
        gaps, is_log = np.diff(known), ax.get_xscale() == "log"
        linear = np.ptp(np.log(gaps))  # How uneven the gaps are on each scale.
        log = np.ptp(np.log(np.diff(np.log(known)))) if known[0] > 0 else np.inf
        is_even = min(linear, log) < np.log(8) or (known[0] > 0 and len(known) > 6)
        if known[0] > 0 and (is_log or (is_even and log < linear - 1e-9)):
            ax.set_xscale("log")
            x, back = np.log(known), np.exp
        elif is_even:
            x = np.array(known, float)
    step = np.ptp(x) / (len(x) - 1) if len(x) > 1 else 1.0
    if len(known) < len(set(values)):
        known, x = [None, *known], np.r_[x[0] - step if len(x) else 0.0, x]
    letter = 0.6 * small(8) / 72 / max(inches - 0.3, 0.5) * (np.ptp(x) + step)  # In x's units.
    room = letter * (max(len(axis_value(value)) for value in known) + 1)
    ticks: list[int] = []
    for index in range(len(x)):
        if not is_ordered or not ticks or x[index] - x[ticks[-1]] >= room:
            ticks.append(index)
    labels = short(["" if known == [None] else axis_value(known[index]) for index in ticks], 22)
    name_ticks(ax.xaxis, labels, back(x[ticks]), pitch=None if is_ordered else inches / len(x))
    margin = (0.2 if is_ordered else 0.5) * step
    ax.update_datalim([(back(end), 1) for end in (x[0] - margin, x[-1] + margin)], updatey=False)
    places = dict(zip(known, back(x).tolist(), strict=True))
    return places, is_ordered, back((0.04 if is_ordered else 0.06) * (np.ptp(x) + 2 * margin))
