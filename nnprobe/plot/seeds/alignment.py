"""One network's templates before and after they are aligned with another's."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from nnprobe.plot.drawing.canvas import Canvas, Panels, figure_function
from nnprobe.plot.drawing.choosing import pick
from nnprobe.plot.drawing.sheets import MOST_UNITS, empty_sheet, label_sheet, template_rows
from nnprobe.plot.drawing.weights import WeightView
from nnprobe.plot.drawing.words import sentences, some_of
from nnprobe.probes.network.templates import templates
from nnprobe.probes.seeds.align import align
from nnprobe.results.network import Network


@figure_function
def alignment(
    net: Network,
    reference: Network,
    *,
    units: Sequence[int] | None = None,
    cmap: str = "blue-red",
    raw: bool = False,
    title: str | None = None,
    legend: bool | str = True,
    caption: bool | str = True,
    ax: Panels = None,
) -> Figure:
    """The reference's templates, over those of ``net`` after and before `nnprobe.align`.

    Args:
        net: The network whose units are put in order.
        reference: The network whose order they take.
        units: The reference's units to draw. By default the 12 with the largest weights.
        cmap: ``"blue-red"``, ``"grey"`` or ``"red-green"``, from negative to positive.
        raw: Draw the weights as they are, not times their input's standard deviation.
        title, legend, caption, ax: As for every figure: see `nnprobe.plot`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> figure = nnp.plot.alignment(seeds.network(seed=1), seeds.network(seed=0))
    """
    aligned = align(net, reference)
    canvas, rows = Canvas(ax, title, legend, caption), [*map(templates, (reference, aligned, net))]
    shown, view = pick(units, rows[0].norms, MOST_UNITS), WeightView(rows[0].input_spread, raw)
    panel = empty_sheet(canvas, len(shown), 3, 1.6)
    weights = np.array([row.weights[shown] for row in rows])
    key = template_rows(canvas, panel, weights, reference.features, view, cmap)
    label_sheet(
        panel,
        list(shown),
        ["reference", "aligned", "before"],
        range(3),
        (2.5, -0.5),
        rows[0].layer.unit,
    )
    cut = units is None and some_of(shown, len(rows[0].bias), "units with the largest weights")
    return canvas.finish(f"Aligning the templates of {rows[0].layer.name}", sentences(cut, key))
