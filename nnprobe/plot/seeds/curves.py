"""Learning curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from nnprobe.checks import choose
from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import ink, of_configurations
from nnprobe.plot.drawing.labels import label_axes, plain_numbers
from nnprobe.plot.drawing.words import left_out, sentences
from nnprobe.probes.seeds import scores
from nnprobe.results.sweep import Sweep

_MOST_WITH_BOTH_SPLITS = 5
_FIRST = ("rmse", "loss", "accuracy", "error", "mae", "r2")  # The panels' order.


@figure_function
def curves(
    result: scores.Curves | Sweep,
    metric: str | Sequence[str] | None = None,
    *,
    seeds: bool = False,
    axis: str | None = None,
    log: bool = False,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Metrics through training, with a panel for each kind and a colour for each configuration.

    Validation is solid and training dashed.

    Args:
        result: A sweep, or what `nnprobe.curves` returned.
        metric: For a sweep, one or several columns of its ``history``. By default the loss and the
            accuracy, or in regression the RMSE and R², and your own metrics. More than five
            configurations then show validation alone.
        seeds: Draw each seed's own curve in place of their mean and its band. A mean can show a
            slow rise where every seed jumps, each at its own time.
        axis: ``"epoch"`` or ``"step"``. By default epochs, unless training went by steps.
        log: Put that axis on a logarithmic scale.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.curves(sweep, "validation_loss", seeds=True, axis="step", log=True)
    """
    by_default = isinstance(result, Sweep) and metric is None
    result = scores.curves(result, metric) if isinstance(result, Sweep) else result
    expect(result, scores.Curves, "curves(sweep)")
    canvas, lines = Canvas(ax, title, legend, caption), result.lines
    axis = choose("axis", axis or _usual_axis(lines), {"epoch": "epoch", "step": "step"})
    kinds = _by_kind(result, by_default=by_default)
    splits = [s for s in bands.SPLITS if any(s in by_split for by_split in kinds.values())]
    keys = [(split, ink(), dashes) for split, dashes in zip(splits, bands.DASHES, strict=False)]
    dashes = {"": "-"} | {split: style for split, _, style in keys}
    rows, columns = (1, len(kinds)) if len(kinds) <= 3 else (-(-len(kinds) // 2), 2)
    width = 1.1 * (len(lines) > 1 or len(keys) > 1) + (4.3 if columns == 1 else 6.1)
    panels = canvas.panels((width, rows * (2.9, 2.5, 2.0)[columns - 1]), rows, columns)
    for panel in panels[len(kinds) :]:
        panel.set_axis_off()
    places = [line.axes for line in lines]
    colours = of_configurations(places)

    for panel, (kind, by_split) in zip(panels, kinds.items(), strict=False):
        drawn = [np.empty(0)]
        for line, colour in zip(lines, colours, strict=True):
            x = line.steps if axis == "step" else line.epochs
            for split, name in by_split.items():
                if name in line.metrics:
                    drawn.append(_draw(panel, x, line, name, colour, dashes[split], seeds=seeds))
        shares = (line.guessing.get(name, np.nan) for line in lines for name in by_split.values())
        ends = np.concatenate([each[..., -1 - each.shape[-1] // 4 :].ravel() for each in drawn])
        values = np.concatenate([each.ravel() for each in drawn])
        bands.draw_guessing(panel, shares, values, ends)
        _time_axis(panel, axis, log=log)
        first = next(iter(by_split.values()))
        label = bands.metric_name(first if len(by_split) == 1 else kind, result.targets)
        bands.metric_axis(panel, label, values, in_percent=bands.is_share(first))

    counts = [line.seeds for line in lines]
    remarks = [f" ({line.diverged} diverged)" * bool(line.diverged) for line in lines]
    which = bands.seeds_in_words(counts)
    note = sentences(
        f"Each line is one of {which}."
        if seeds and max(counts) > 1
        else f"Lines are means over {which}." * (max(counts) > 1) or "Each line is one seed.",
        not seeds and max(counts) > 1 and result.note,
        result.guessing_note,
        left_out(sum(line.diverged for line in lines)),
        bands.name_lines(canvas, panels[columns - 1], places, colours, keys, remarks),
    )
    return canvas.finish("Learning curves", note)


def _usual_axis(lines: Sequence[scores.Curve]) -> str:
    lines = [line for line in lines if len(line.steps)]
    are_whole = all(np.array_equal(line.epochs, np.round(line.epochs)) for line in lines)
    steps, epochs = (
        {each[-1] for each in ends}
        for ends in zip(*((n.steps, n.epochs) for n in lines), strict=True)
    )
    return "epoch" if are_whole and len(epochs) <= len(steps) else "step"


def _by_kind(result: scores.Curves, *, by_default: bool) -> dict[str, dict[str, str]]:
    """The metrics of each panel, by their split."""
    lines = result.lines
    kinds: dict[str, dict[str, str]] = {}
    for name in dict.fromkeys(name for line in lines for name in line.metrics):
        split, kind = bands.split_and_kind(name)
        kinds.setdefault(kind, {})[split] = name
    if not by_default:
        return kinds
    if "rmse" in kinds:  # Several targets share no unit, and so no RMSE.
        spare = ("rmse" if len(result.targets or ()) > 1 else "loss", "mae")
        kinds = {kind: names for kind, names in kinds.items() if kind not in spare}
    if len(lines) > _MOST_WITH_BOTH_SPLITS:
        kinds = {
            kind: {"validation": names["validation"]} if "validation" in names else names
            for kind, names in kinds.items()
        }
    return {kind: kinds[kind] for kind in (*_FIRST, *kinds) if kind in kinds}


def _draw(
    ax: Axes, x: np.ndarray, line: scores.Curve, name: str, colour: Any, dashes: str, *, seeds: bool
) -> np.ndarray:
    """Returns the values that the axis should cover."""
    width = 1.4 if dashes == "-" else 0.9
    style: dict[str, Any] = {"linestyle": dashes, "marker": "." * (len(x) == 1)}
    measured = np.isfinite(line.metrics[name].mean)
    if line.beats_guessing.get(name) is False and measured.any():
        bands.mark_no_better(ax, x[measured][-1], line.metrics[name].mean[measured][-1], colour)
    if not seeds:
        bands.draw_band(ax, x, line.metrics[name], colour, linewidth=width, **style)
        return line.metrics[name].mean
    fade = float(np.clip(2.2 / np.sqrt(line.seeds), 0.15, 1))
    ax.plot(x, line.values[name].T, color=colour, alpha=fade, linewidth=0.7 * width, **style)
    return line.values[name]


def _time_axis(ax: Axes, name: str, *, log: bool) -> None:
    label_axes(ax, name)
    if log:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.10g}")
        if ax.dataLim.x1 < 10 * ax.dataLim.minposx:  # Too short for a tick at each power of ten.
            ax.xaxis.set_major_locator(MaxNLocator(4))
        ax.xaxis.set_minor_formatter(NullFormatter())
    elif ax.get_xscale() == "linear":
        bins: Any = 3 if ax.dataLim.x1 >= 1e4 else "auto"
        whole = ax.dataLim.x1 > 1 or ax.dataLim.width == 0
        ax.xaxis.set_major_locator(
            MaxNLocator(
                bins, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2 - (ax.dataLim.width == 0)
            )
        )
        plain_numbers(ax.xaxis, ax.dataLim.x1)
