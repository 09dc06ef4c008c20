"""A regression's predictions against the actual values."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnprobe.errors import NnprobeError
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import MUTED, distinct
from nnprobe.plot.drawing.labels import write
from nnprobe.plot.drawing.points import label_plane
from nnprobe.plot.drawing.words import amount, counted, left_out, sentences, short, some_of
from nnprobe.probes.network.residuals import Residuals

_MOST_TARGETS = 6


@figure_function
def residuals(
    result: Residuals,
    *,
    target: str | int | None = None,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Predicted against actual values, with the RMSE, the mean absolute error and R².

    Args:
        result: What `nnprobe.residuals` returned.
        target: One target's name or position. By default each of the first six gets a panel.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> double = nnp.Network.from_weights([([2.0], [0.0])], output="linear")
        >>> figure = nnp.plot.residuals(nnp.residuals(double, [[1], [2], [3]], [2.0, 3.0, 7.0]))
    """
    expect(result, Residuals, "residuals(net, x, y)")
    canvas, count = Canvas(ax, title, legend, caption), len(result.targets)
    shown = list(range(min(count, _MOST_TARGETS)))
    if target is not None:
        shown = [_position(result, target)]
    rows, columns = (1, len(shown)) if len(shown) <= 3 else (2, -(-len(shown) // 2))
    size = (4.3, 3.9) if len(shown) == 1 else (2.4 * columns, 2.35 * rows)
    panels = canvas.panels(size, rows, columns)
    for panel in panels[len(shown) :]:
        panel.set_axis_off()
    for panel, at in zip(panels, shown, strict=False):
        _draw_target(panel, result, at)

    guesses = ", ".join(amount(result.guess_rmse[at]) for at in shown)
    ends = result.intervals["rmse"]
    spans = ", ".join(f"{amount(ends.ci_low[at])} to {amount(ends.ci_high[at])}" for at in shown)
    note = sentences(
        f"Each dot is one of {counted(len(result.actual), 'example')},",
        "and the line marks exact answers.",
        f"Always guessing the mean gives an RMSE of {guesses}.",
        result.seeds > 1
        and f"Dots are the mean answer of {result.seeds:,} seeds. Scores are not of that answer: "
        f"each is the mean of the seeds' own, and the RMSE's interval is {spans}.",
        left_out(result.diverged),
        result.note,
        target is None and some_of(shown, count, "targets that come first"),
    )
    name = f" {short([result.targets[shown[0]]], 30)[0]}" if len(shown) == 1 else ""
    return canvas.finish(f"Predicted against actual{name}", note)


def _position(result: Residuals, target: str | int) -> int:
    if isinstance(target, int) and 0 <= target < len(result.targets):
        return target
    if target not in result.targets:
        raise NnprobeError(f"No target is {target!r}. Choose from: {', '.join(result.targets)}.")
    return result.targets.index(target)


def _draw_target(ax: Axes, result: Residuals, at: int) -> None:
    actual, predicted = result.actual[:, at], result.predicted[:, at]
    ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    ax.plot(ends, ends, color=MUTED, linewidth=0.7, zorder=1)
    fade, area = np.clip(np.array([12, 250]) / np.sqrt(len(actual)), [0.15, 3], [0.7, 16])
    style = {"alpha": fade, "linewidths": 0, "rasterized": len(actual) > 2000}
    ax.scatter(actual, predicted, area, color=distinct(1)[0], **style)
    ax.set_box_aspect(1)
    name = short([result.targets[at]], 24)[0]
    label_plane(ax, [f"actual {name}", f"predicted {name}"])
    scores = f"RMSE {amount(result.rmse[at])}\nMAE {amount(result.mae[at])}"
    scores += f"\nR² {result.r2[at]:z.3f}".replace("-", "−") * bool(np.isfinite(result.r2[at]))
    write(ax, 0.04, 0.97, scores, 7.5, ha="left", va="top", transform=ax.transAxes)
