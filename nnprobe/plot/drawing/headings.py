"""A title with a caption under it. Both wrap to the room that the layout leaves them."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation, Transform

from nnprobe.plot.drawing.cells import cell_around, place
from nnprobe.plot.drawing.colours import MUTED, ink
from nnprobe.plot.drawing.style import is_styled, small

_GAP = 4  # Points between the axes and the caption.
_SMALLEST = 5.5
_ROOMY = 3.0  # Inches that a heading should have, where it can.
_SIDES = {"left": 0.0, "center": 0.5, "right": 1.0}


class Heading(Text):
    """A caption. When it is drawn, it wraps itself and the title, and moves the title above it.

    It stands over ``axes``, which are one figure's panels, and reaches to the figure's right edge
    if ``is_alone``. Over narrow axes it takes the whole width of their ``cell`` in the figure's
    grid. Where it would take more than ``share`` of that cell's height, it shrinks and then drops
    its last sentences.
    """

    zorder = 2.9  # Just before the title is drawn.

    def __init__(
        self,
        axes: Sequence[Axes],
        title: str,
        caption: str,
        *,
        cell: SubplotSpec | None = None,
        is_alone: bool = False,
        is_shown: bool = True,
        is_plain: bool = True,
        share: float | None = None,
    ) -> None:
        ax = axes[0]
        for earlier in [text for text in ax.texts if isinstance(text, Heading)]:
            earlier.title.set_text("")
            earlier.remove()
        self.caption = caption
        self.title: Text = ax.set_title(title, y=1.0)
        if len(axes) > 1:  # The layout would widen the first panel to the middle of its title.
            usual, self.title = self.title, ax.text(*self.title.get_position(), title)
            self.title.update_from(usual)
            self.title.set(in_layout=False, gid="title", zorder=3)
            usual.set_text("")
        self.panels, self.cell, self._is_alone, self._share = axes, cell, is_alone, share
        self._shown, self._size = caption * is_shown, small(7)
        self._title_text = self._title_wrapped = title
        self._pad = mpl.rcParams["axes.titlepad"]
        self._wrapped_for: np.ndarray | None = None  # A width and a height in inches.
        colour = MUTED if is_styled() else (*to_rgb(ink()), 0.7)
        side = self.title.get_horizontalalignment()
        super().__init__(0, 1, self._shown, color=colour, va="bottom", ha=side)
        self.set(fontsize=self._size, parse_math=not is_plain, gid="caption", clip_on=False)
        self.set_transform(self._above(_GAP))
        ax.add_artist(self)

    def draw(self, renderer: Any) -> None:
        self._fit(renderer, is_final=True)
        super().draw(renderer)

    def get_tightbbox(self, renderer: Any = None) -> Bbox:
        """The caption and the title. The constrained layout gets their height, not their width."""
        self._fit(renderer, is_final=False)
        ax = self.panels[0]
        boxes = [text.get_window_extent(renderer) for text in (self, self.title) if text.get_text()]
        box, area = Bbox.union([ax.bbox, *boxes]), place(ax)
        if not isinstance(ax.figure.figure.get_layout_engine(), ConstrainedLayoutEngine):
            return box
        return Bbox.from_extents(max(box.x0, area.x0), box.y0, min(box.x1, area.x1), box.y1)

    def _fit(self, renderer: Any, *, is_final: bool) -> None:
        ax, dpi = self.panels[0], self.panels[0].figure.dpi
        if self.title is not ax.title and ax.title.get_text():  # The user has set a centred title.
            self.title.set_text("")
            self.title = ax.title
        if self.title.get_text() != self._title_wrapped:
            self._title_text, self._wrapped_for = self.title.get_text(), None
        (left, right), height = self._room(), self._height()
        room = np.array([right - left, height]) / dpi
        # In the final drawing, the layout has made room for the lines as they are.
        tolerance = 0.3 if is_final else 0.02
        is_same = self._wrapped_for is not None and np.allclose(room, self._wrapped_for, tolerance)
        widths = (text.get_window_extent(renderer).width for text in (self, self.title))
        if not is_same or max(widths) > right - left:
            self._wrapped_for = room
            _wrap(self.title, self._title_text, 0.96 * (right - left), renderer)
            self._title_wrapped = self.title.get_text()
            self._wrap_caption(0.96 * (right - left), height, renderer)
        boxes = [text.get_window_extent(renderer) for text in (self, self.title)]
        lift = 72 * boxes[0].height / dpi + _GAP if self._shown else 0
        self.title.set_transform(self._above(self._pad + lift))
        span, widest = Bbox.union([each.bbox for each in self.panels]), max(b.width for b in boxes)
        for text in (self, self.title):
            side = _SIDES[text.get_horizontalalignment()]
            x = span.x0 + side * span.width
            x = max(min(x, right - (1 - side) * widest), left + side * widest)
            text.set_x((x - ax.bbox.x0) / ax.bbox.width)

    def _wrap_caption(self, width: float, height: float, renderer: Any) -> None:
        parts, size = re.split(r"(?<=\.) (?=[A-Z0-9])", self._shown), self._size
        kept = len(parts)
        while True:
            self.set_fontsize(size)
            _wrap(self, " ".join(parts[:kept]) + " …" * (kept < len(parts)), width, renderer)
            is_least = kept == 1 and size <= _SMALLEST
            if is_least or self.get_window_extent(renderer).height <= height:
                return
            size, kept = (size - 0.5, kept) if size > _SMALLEST else (size, kept - 1)

    def _room(self) -> tuple[float, float]:
        """The left and the right end in pixels."""
        figure = self.panels[0].figure
        whole = Bbox.unit().transformed(figure.transSubfigure)
        if self._is_alone:
            return min(self.panels[0].bbox.x0, whole.x1 - _ROOMY * figure.dpi), whole.x1
        area = Bbox.union([place(ax) for ax in self.panels])
        if area.width < _ROOMY * figure.dpi and (cell := cell_around(self.panels, self.cell)):
            return cell.x0, cell.x1
        return area.x0, max(area.x1, area.x0 + figure.dpi)

    def _height(self) -> float:
        ax = self.panels[0]
        if self._share is None:
            return np.inf
        if self.cell is None:
            return self._share * place(ax).height
        cell, whole = self.cell.get_topmost_subplotspec(), ax.figure.transSubfigure
        rows = len(cell.rowspan) / cell.get_gridspec().nrows
        return self._share * rows * Bbox.unit().transformed(whole).height

    def _above(self, points: float) -> Transform:
        ax = self.panels[0]
        return ax.transAxes + ScaledTranslation(0, points / 72, ax.figure.dpi_scale_trans)


def _wrap(text: Text, content: str, width: float, renderer: Any) -> None:
    """Set ``content``, in lines of at most ``width`` pixels. Mathematics stays on one line."""
    if text.get_parse_math():
        content = re.sub(r"(?<!\\)\$.*?\$", lambda math: math[0].replace(" ", "\0"), content)
    paragraphs = content.split("\n")
    letters = min(max(map(len, paragraphs)), int(2.1 * 72 * width / text.figure.dpi / _size(text)))
    while True:
        wrapper = textwrap.TextWrapper(max(letters, 1), break_long_words=False)
        lines = [line for paragraph in paragraphs for line in wrapper.wrap(paragraph)]
        text.set_text("\n".join(lines).replace("\0", " "))
        drawn = text.get_window_extent(renderer).width
        if drawn <= width or letters <= 8:
            return
        letters = int(min(letters - 1, max(map(len, lines)) * width / drawn))


def _size(text: Text) -> float:
    return float(text.get_fontsize())


def heading(ax: Axes, title: str, note: str = "") -> None:
    """Give axes of your own a title with a grey note under it, as nnprobe's figures have.

    Args:
        ax: The axes. The title and the note wrap at their width.
        title: The title, which may hold Matplotlib's mathematics.
        note: Plain text that says what is shown.

    Returns:
        Nothing.

    Example:
        >>> figure, ax = nnp.plot.subplots()
        >>> nnp.plot.heading(ax, "Test accuracy", "Each dot is a seed.")
        >>> nnp.plot.caption(figure)
        'Each dot is a seed.'
    """
    Heading([ax], title, note, cell=ax.get_subplotspec())


def caption(figure: Figure | Axes) -> str:
    """A figure's whole caption as text, for a paper or a slide, even where it is not drawn.

    Args:
        figure: What a function of ``nnprobe.plot`` returned, or the ``ax`` that it was given.

    Returns:
        The caption. A figure with several has one on each line.

    Example:
        >>> figure = nnp.plot.curves(sweep, caption=False)
        >>> nnp.plot.caption(figure)
        'Lines are means over 4 seeds...'
    """
    return "\n".join(each.caption for each in figure.findobj(Heading) if each.caption)
