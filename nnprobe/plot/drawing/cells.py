"""The part of a figure that belongs to a panel, and the margins that it needs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.transforms import Bbox

_PAD, _LEAST = 0.05, 0.4  # Inches around a panel, and that its axes keep.


def place(ax: Axes) -> Bbox:
    """The pixels that the layout gave the axes, of which a fixed aspect may use only part."""
    return ax.get_position(original=True).transformed(ax.figure.transSubfigure)


def cell_around(axes: Sequence[Axes], spec: SubplotSpec | None) -> Bbox | None:
    """The box of a grid's cell without the figure's margins. None if the axes are not in it."""
    if spec is None or spec.get_topmost_subplotspec() is not spec:
        return None
    figure, grid = axes[0].figure, spec.get_gridspec()
    columns, rows = (
        np.cumsum([0, *ratios]) / np.sum(ratios)  # type: ignore[misc]
        for ratios in (grid.get_width_ratios(), grid.get_height_ratios())
    )
    left, right = columns[[spec.colspan.start, spec.colspan.stop]]
    bottom, top = 1 - rows[[spec.rowspan.stop, spec.rowspan.start]]
    cell = Bbox.from_extents(left, bottom, right, top).transformed(figure.transSubfigure)
    middle = Bbox.union([place(ax) for ax in axes]).get_points().mean(0)
    return cell.padded(-_PAD * figure.dpi) if cell.contains(*middle) else None


def widen_margins(figure: Figure, panels: Sequence[tuple[Sequence[Axes], SubplotSpec]]) -> None:
    """Widen the margins of a grid without a layout engine until its panels' texts fit.

    ``panels`` holds the axes of each panel to make room for, and its place in that grid.
    """
    grid, pars = panels[0][1].get_gridspec(), figure.subplotpars
    outer, inner = np.zeros((2, 4))  # To the left, below, to the right and above, in pixels.
    for axes, spec in panels:
        at_edge = [spec.is_first_col(), spec.is_last_row(), spec.is_last_col(), spec.is_first_row()]
        needed = _overhang(axes) + _PAD * figure.dpi
        outer, inner = (
            np.maximum(outer, needed * at_edge),
            np.maximum(inner, needed * ~np.array(at_edge)),
        )
    outer, inner = (each.reshape(2, 2) / figure.bbox.size for each in (outer, inner))
    low = np.maximum([pars.left, pars.bottom], outer[0])
    high = np.minimum([pars.right, pars.top], 1 - outer[1])
    counts, gaps = np.array([grid.ncols, grid.nrows]), inner.sum(0)
    sizes = (high - low - gaps * (counts - 1)) / counts
    if (sizes * figure.bbox.size > _LEAST * figure.dpi).all():
        spaces = np.maximum([pars.wspace, pars.hspace], gaps / sizes)
        figure.subplots_adjust(*low, *high, *spaces)


def _overhang(axes: Sequence[Axes]) -> np.ndarray:
    """How far texts reach beyond a panel. The heading's width is left out, since it wraps."""
    area, boxes = Bbox.union([place(ax) for ax in axes]), []
    for ax in axes:
        extras = ax.get_default_bbox_extra_artists()
        headings = [artist for artist in extras if artist.get_gid() == "caption"]
        tops = [heading.get_tightbbox().y1 for heading in headings]  # type: ignore[union-attr]
        others = [artist for artist in extras if artist not in headings]
        boxes += [ax.get_tightbbox(bbox_extra_artists=others, for_layout_only=True)]
        boxes += [Bbox([area.p0, (area.x1, top)]) for top in tops]
    drawn = Bbox.union(list(filter(None, boxes)))
    return np.maximum(np.r_[area.p0 - drawn.p0, drawn.p1 - area.p1], 0)
