"""The loss over a plane."""

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from nnprobe.errors import NotApplicable
from nnprobe.plot.drawing import bands
from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import expect
from nnprobe.plot.drawing.colours import INK, distinct
from nnprobe.plot.drawing.labels import label_axes, write
from nnprobe.plot.drawing.words import amount, left_out, sentences
from nnprobe.probes.deeper.landscape import Landscape


@figure_function
def landscape(
    result: Landscape,
    *,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """Contours of the loss. For a sweep, the seeds' mean, and each seed along the first direction.

    Args:
        result: What `nnprobe.landscape` returned.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.landscape(nnp.landscape(net, *data.test, points=5))
    """
    expect(result, Landscape, "landscape(net, x, y)")
    canvas, losses = Canvas(ax, title, legend, caption), result.by_seed(result.loss)
    mean, is_sweep = np.ma.masked_invalid(losses.mean(0)), len(losses) > 1
    if not mean.count():
        raise NotApplicable("The loss is NaN or infinite over the whole plane.")
    panels = canvas.panels((7.0, 3.0) if is_sweep else (4.4, 3.5), 1, 1 + is_sweep)
    low, high = mean.min(), max(mean.max(), mean.min() + 1e-6 * abs(mean.min()) + 1e-12)
    scale = (LogNorm if 0 < 5 * low < high else Normalize)(low, high)
    levels, shades = np.asarray(scale.inverse(np.linspace(0, 1, 17))), colormaps["viridis"]
    grid = result.u, result.v, mean
    panels[0].contourf(*grid, levels, cmap=shades, norm=scale, extend="both")
    panels[0].contour(*grid, levels[1:-1], colors="white", linewidths=0.3, alpha=0.5)
    panels[0].plot(*result.corners.T, "o", color="white", markersize=4, mec=INK, mew=0.6)
    outline = [patheffects.withStroke(linewidth=1.6, foreground=INK)]
    for (u, v), name in zip(result.corners, result.names, strict=False):
        above = v + 0.05 * np.ptp(result.v)
        write(panels[0], u, above, name, 7.5, color="white", path_effects=outline)
    if ax is None:
        panels[0].set_box_aspect(np.clip(np.ptp(result.v) / np.ptp(result.u), 0.4, 1.5))
    panels[0].locator_params(nbins=5)
    label_axes(panels[0], "first direction", "second direction")
    canvas.colour_bar(panels[0], ScalarMappable(scale, shades), "loss", extend="neither")
    if is_sweep:
        middle, colour = np.abs(result.v).argmin(), distinct(1)[0]
        panels[1].plot(result.u, losses[:32, middle].T, color=colour, alpha=0.3, linewidth=0.5)
        bands.draw_band(panels[1], result.u, result.interval(losses[:, middle]), colour)
        bands.metric_axis(panels[1], "loss", losses[:, middle], in_percent=False)
        label_axes(panels[1], "first direction")
    note = sentences(
        "The plane goes through three networks, and distances are those of their parameters."
        if result.names
        else "The directions are random. A step of 1 moves each unit's weights by their length.",
        f"The lowest loss is {amount(low)}.",
        is_sweep
        and f"Left: the mean of {len(losses)} seeds, each in its own plane. Right: a cut "
        "through the middle, with the 95% interval.",
        left_out(result.diverged),
    )
    return canvas.finish("The loss over a plane", note)
