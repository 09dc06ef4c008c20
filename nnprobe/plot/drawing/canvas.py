"""Where a figure is drawn: on a new figure in nnprobe's style, or in a user's axes in theirs."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from nnprobe.errors import NnprobeError
from nnprobe.plot.drawing.cells import widen_margins
from nnprobe.plot.drawing.colours import FAINT
from nnprobe.plot.drawing.headings import Heading
from nnprobe.plot.drawing.labels import label_axes, name_ticks, plain, shrink_long_names
from nnprobe.plot.drawing.style import Picture, is_styled, picture, small, styled
from nnprobe.plot.drawing.words import amount

Options = ParamSpec("Options")
Panels = Axes | Sequence[Axes] | np.ndarray | None

_MOST_INSIDE = 6  # Entries in a legend that still goes inside a user's axes.
_CAPTION_SHARE = 0.24  # Of the height of a user's panel.


def figure_function(draw: Callable[Options, Figure]) -> Callable[Options, Figure]:
    """Run ``draw`` in nnprobe's style, unless its ``ax=`` belongs to a figure of the user's."""

    @functools.wraps(draw)
    def in_style(*arguments: Options.args, **options: Options.kwargs) -> Figure:
        given = _as_list(options.get("ax"))
        if not given or isinstance(given[0].figure.figure, Picture):
            with styled():
                return draw(*arguments, **options)
        if not mpl.rcParams["text.usetex"]:
            return draw(*arguments, **options)
        # TeX would stop at the first % or Σ, and would run whatever commands a class's name holds.
        for text in (text for ax in given for text in ax.findobj(Text)):
            text.set_usetex(False)
        with mpl.rc_context({"text.usetex": False}):
            return draw(*arguments, **options)

    return in_style


class Canvas:
    """Makes a figure's axes, legend and heading, following the options that all figures take."""

    def __init__(
        self, ax: Panels, title: str | None, legend: bool | str, caption: bool | str
    ) -> None:
        places = [*Legend.codes, "outside"]
        if isinstance(legend, str) and legend not in places:
            raise NnprobeError(
                f"legend is True, False or a place, not {legend!r}. Places: {', '.join(places)}."
            )
        if title is not None and not isinstance(title, str):
            raise NnprobeError(f'title is a text, or "" for none, not {title!r}.')
        self._given, self._title, self._legend, self._caption = _as_list(ax), title, legend, caption
        self._axes: list[Axes] = []
        self._cell = self._given[0].get_subplotspec() if self._given else None
        self.inches = sum(map(inches, self._given))  # About the width that the drawing gets.
        self.is_narrow = bool(self._given) and self.inches < 3

    def axes(self, size: tuple[float, float]) -> Axes:
        """The user's axes, or new ones in a figure of ``size`` inches, without its heading."""
        return self.panels(size, 1, 1)[0]

    def panels(self, size: tuple[float, float], rows: int, columns: int, **grid: Any) -> list[Axes]:
        """Axes in reading order. ``grid`` goes to the GridSpec: ``width_ratios`` and so on.

        One axes of the user's becomes the first panel, and the others share its place.
        """
        count = rows * columns
        if not self._given:
            cells = picture(size).subplots(rows, columns, squeeze=False, gridspec_kw=grid)
            self._axes, self.inches = list(cells.flat), size[0] - 0.8
            return self._axes
        if len(self._given) not in (1, count):
            raise NnprobeError(
                f"This figure has {count} panel{'s' * (count > 1)}, but ax= holds "
                f"{len(self._given)} axes. Give one{f', or all {count}' * (count > 1)}."
            )
        is_whole = len(self._given) == count
        self._axes = self._given if is_whole else _divide(self._given[0], rows, columns, grid)
        return self._axes

    def legend(
        self,
        ax: Axes,
        handles: Sequence[Artist],
        names: Sequence[str],
        title: str = "",
        *,
        place: str | None = None,
        **style: Any,
    ) -> None:
        """A legend where the user asked for it, else at ``place``, else where there is room."""
        if not self._legend or not handles:
            return
        is_inside = self._given and len(handles) <= _MOST_INSIDE
        place = self._legend if isinstance(self._legend, str) else place
        place = place or (mpl.rcParams["legend.loc"] if is_inside else "outside")
        if len(handles) > 12 or self.is_narrow:
            size = small(5.5 if inches(ax) < 1.5 else 6 if len(handles) > 4 else 7)
            style = {"fontsize": size, "title_fontsize": size, "handlelength": 1.3, **style}
        if place == "outside":
            style = {"bbox_to_anchor": (1.02, 1), "borderaxespad": 0, **style}
        style = {"labelspacing": 0.3, "handletextpad": 0.5, "alignment": "left", **style}
        loc: Any = "upper left" if place == "outside" else place
        drawn = ax.legend(handles, names, title=title or None, loc=loc, **style)
        for text in (*drawn.get_texts(), drawn.get_title()):
            text.set_parse_math(False)
        drawn.set_in_layout(place == "outside")

    def colour_bar(
        self,
        ax: Axes,
        scale: ScalarMappable,
        label: str = "",
        *,
        extend: Any = "both",
        between: tuple[float, float] | None = None,
    ) -> None:
        """A slim colour bar to the right of ``ax``, ``between`` two shares of its height."""
        if not self._legend:
            return
        height = ax.get_position(original=True).height * ax.figure.bbox.height / ax.figure.dpi
        share, (bottom, top) = 0.08 / inches(ax), between or (max(0.04, 0.96 - 2.2 / height), 0.96)
        slot = ax.inset_axes((1 + share, bottom, share, top - bottom))
        bar = ax.figure.colorbar(scale, cax=slot, extend=extend)
        bar.outline.set(edgecolor=FAINT, linewidth=0.5)  # type: ignore[operator]
        slot.tick_params(labelsize=small(5.5 if self.is_narrow else 6.5), length=2, pad=2)
        low, high = scale.get_clim()
        ticks = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        if between:  # A short bar has room only for its ends and for zero.
            ticks = np.unique([ticks[0], ticks[-1], np.clip(0, ticks[0], ticks[-1])])
        name_ticks(
            slot.yaxis,
            (amount(tick * (abs(tick) > 1e-9 * (high - low)), 6) for tick in ticks),
            ticks,
        )
        slot.yaxis.label.set_fontsize(small(7))
        label_axes(slot, y=label)

    def finish(self, title: str, caption: str = "") -> Figure:
        """Add this title and caption, or those that the user gave, and return the figure."""
        first, figure = self._axes[0], self._axes[0].figure.figure
        title = plain(title) if self._title is None else self._title
        is_default = not isinstance(self._caption, str)
        caption = caption if is_default else str(self._caption)
        for ax in self._axes:
            if ax.get_anchor() == "C":  # Under the heading, also where an aspect is fixed.
                ax.set_anchor("NW" if mpl.rcParams["axes.titlelocation"] == "left" else "N")
        is_shown = bool(self._caption and caption)
        Heading(
            self._axes if len(self._given) < 2 else [first],
            title,
            caption,
            cell=self._cell,
            is_alone=not self._given,
            is_shown=is_shown,
            is_plain=is_default,
            share=_CAPTION_SHARE if self._given and is_default else None,
        )
        if self.is_narrow:
            for ax in self._axes:
                shrink_long_names(ax, 0.3 * self.inches)
        if self._cell is not None:
            _make_room(figure, self._cell.get_gridspec())
        if not self._given:
            lines = is_shown * (1 + len(caption) // (18.5 * self.inches))
            figure.set_figheight(figure.get_figheight() + 0.2 * bool(title) + 0.12 * lines)
        return figure


def _make_room(figure: Figure, grid: Any) -> None:
    """Widen the figure's margins, unless a layout engine or the user has set them."""
    is_automatic = isinstance(
        figure.get_layout_engine(), ConstrainedLayoutEngine | TightLayoutEngine
    )
    if is_automatic or not isinstance(grid, GridSpec) or grid.figure is not figure:
        return
    panels = [
        (heading.panels, heading.cell)
        for heading in figure.findobj(Heading)
        if heading.cell is not None and heading.cell.get_gridspec() is grid
    ]
    for _ in range(0 if grid.locally_modified_subplot_params() else 2):  # Ticks follow the size.
        widen_margins(figure, panels)


def _as_list(ax: Any) -> list[Axes]:
    given = [] if ax is None else list(np.ravel(np.array(ax, object)))
    if ax is not None and not (given and all(isinstance(each, Axes) for each in given)):
        raise NnprobeError(f"ax takes Matplotlib's Axes, not a {type(ax).__name__}.")
    return given


def _divide(ax: Axes, rows: int, columns: int, grid: dict[str, Any]) -> list[Axes]:
    if not isinstance(ax.figure.figure.get_layout_engine(), ConstrainedLayoutEngine):
        gap = min(0.7, 0.3 * inches(ax))  # Nothing else will make room for the labels.
        width = max(inches(ax) - gap * (columns - 1), 0.5) / columns
        grid = {"wspace": min(gap / width, 1.2), "hspace": 0.4, **grid}
    if (place := ax.get_subplotspec()) is not None:
        cells: Any = place.subgridspec(rows, columns, **grid)
    else:
        left, bottom, right, top = ax.get_position().extents
        edges = {"left": left, "bottom": bottom, "right": right, "top": top}
        cells = ax.figure.add_gridspec(rows, columns, **edges, **grid)
    ax.set_subplotspec(cells[0])
    return [ax, *(ax.figure.add_subplot(cells[n]) for n in range(1, rows * columns))]


def inches(ax: Axes) -> float:
    """The width of the axes' place, before any layout."""
    return ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi


def bare(ax: Axes) -> None:
    """Take away the frame, the grid and the ticks. Labels can still be put on afterwards."""
    ax.set(frame_on=False, xticks=[], yticks=[])
    ax.grid(False)
    ax.tick_params(which="both", length=0)


def rule(ax: Axes) -> None:
    """Draw horizontal grid lines, unless the axes have the user's style."""
    if is_styled():
        ax.grid(axis="y")
