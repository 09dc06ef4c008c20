"""Text on axes. Names from the data are never read as mathematics, and shrink to fit their room.

A tick or an axis's label may be set again by the user, who expects ``$\\mu$`` to work. So names
that go there have their dollar signs escaped, and the labels' own settings stay as they were.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, ScalarFormatter
from numpy.typing import ArrayLike

from nnprobe.plot.drawing.style import small

_SLANT = 40


def plain(text: str) -> str:
    """``text`` such that Matplotlib shows it as typed."""
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def write(ax: Axes, x: float, y: float, text: str, size: float = 6.5, **style: Any) -> Text:
    """Small text inside the axes, centred on a point."""
    style = {"ha": "center", "va": "center", "in_layout": False, **style}
    return ax.text(x, y, text, size=small(size), parse_math=False, **style)


def label_axes(ax: Axes, x: str = "", y: str = "") -> None:
    """Say what the axes measure."""
    for axis, text in ((ax.xaxis, x), (ax.yaxis, y)):
        if text:
            label = axis.set_label_text(plain(text))
            room = functools.partial(_along, axis, label.get_text(), _width(label, text))
            ax.add_artist(Shrink([label], room))


def name_ticks(
    axis: Axis, names: Iterable[str], at: ArrayLike | None = None, *, pitch: float | None = None
) -> None:
    """Name the positions ``at``, by default 0, 1, ….

    Names along the bottom slant if they are too long for ``pitch``, the inches between them.
    """
    names = list(names)
    places = np.arange(len(names)) if at is None else np.asarray(at, float)
    axis.set_ticks(places, [plain(name) for name in names])
    axis.set_ticks([], minor=True)
    labels = axis.get_majorticklabels()
    if len(labels) < 2:
        return
    sizes = 1.15 * np.array([name.count("\n") + 1 for name in names])
    if axis is axis.axes.xaxis:
        widths = np.array([_width(labels[0], name) + 0.5 for name in names])
        needed = (widths[1:] + widths[:-1]).max() / 2 * float(labels[0].get_fontsize()) / 72
        if pitch is None or needed < 1.2 * pitch or max(map(len, names)) < 4:
            sizes = widths
        else:
            sizes = sizes / math.sin(math.radians(_SLANT))
            for label in labels:
                label.set(rotation=_SLANT, ha="right", rotation_mode="anchor")
    room = functools.partial(_between, axis, axis.get_major_formatter(), places, sizes)
    axis.axes.add_artist(Shrink(labels, room))


def fit_in_cells(ax: Axes, texts: Sequence[Text], width: float, height: float) -> None:
    """Keep each of ``texts`` within ``width`` by ``height``, in the data's units."""
    longest = sorted(
        {line for text in texts for line in text.get_text().splitlines()}, key=lambda s: (len(s), s)
    )[-3:]
    if longest:
        lines = 1 + max(text.get_text().count("\n") for text in texts)
        ems = max(_width(texts[0], line) for line in longest), 1.15 * lines
        ax.add_artist(Shrink(texts, functools.partial(_in_cell, ax, (width, height), ems)))


def shrink_long_names(ax: Axes, inches: float) -> None:
    """Make the ticks' names smaller if they would take more than ``inches`` from small axes."""
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_locator(), FixedLocator):
            labels = axis.get_majorticklabels()
            if labels and (axis is ax.yaxis or labels[0].get_rotation()):
                ems = max(_width(label, label.get_text()) for label in labels)
                size = min(float(labels[0].get_fontsize()), max(72 * inches / max(ems, 1), 4.5))
                for label in labels:
                    label.set_fontsize(size)


def plain_numbers(axis: Axis, reach: float) -> None:
    """Write ticks of up to ``reach`` in full. A common factor would sit on the caption."""
    if axis.get_scale() == "linear":
        axis.set_major_formatter(_InFull() if 1e-5 < reach < 1e13 else "{x:z.3g}")


class _InFull(ScalarFormatter):
    def __init__(self) -> None:
        super().__init__(useOffset=False)
        self.set_scientific(False)

    def __call__(self, x: float, pos: int | None = None) -> str:
        text = super().__call__(x, pos)
        return self.fix_minus(f"{x:,.0f}") if abs(x) >= 1000 and "." not in text else text


class Shrink(Artist):
    """Makes texts smaller when their room, which the layout decides only later, is too small.

    ``room()`` is the largest size in points that fits.
    """

    zorder = -1  # Before the texts are drawn.

    def __init__(self, texts: Sequence[Text], room: Callable[[], float]) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._texts, self._room = list(texts), room
        self._wanted = self._given = float(texts[0].get_fontsize())

    def draw(self, renderer: Any) -> None:
        if (current := float(self._texts[0].get_fontsize())) != self._given:
            self._wanted = current  # The user has chosen another size.
        self._given = max(min(self._wanted, self._room()), 1.0)
        if self._given != current:
            for text in self._texts:
                text.set_fontsize(self._given)


def _width(like: Text, text: str) -> float:
    """The width of the longest line in the font of ``like``, as a multiple of the font's size."""
    font = like.get_fontproperties()
    return max(_line_width(line, font.copy()) for line in text.split("\n"))


@functools.lru_cache(maxsize=4096)
def _line_width(line: str, font: Any) -> float:
    return text_to_path.get_text_width_height_descent(line, font, False)[0] / font.get_size()


def _points(ax: Any, pixels: Any) -> Any:
    return 72 * np.abs(pixels) / ax.figure.dpi


def _along(axis: Axis, text: str, ems: float) -> float:
    if axis.get_label_text() != text:
        return math.inf
    ax = axis.axes
    length = _points(ax, ax.bbox.width if axis is ax.xaxis else ax.bbox.height)
    return (length + min(16 if axis is ax.xaxis else 8, length / 5)) / ems


def _between(axis: Axis, formatter: Any, places: np.ndarray, ems: np.ndarray) -> float:
    if axis.get_major_formatter() is not formatter:
        return math.inf
    ax, order = axis.axes, np.argsort(places)
    is_x = axis is ax.xaxis
    transform = ax.get_xaxis_transform() if is_x else ax.get_yaxis_transform()
    pixels = transform.transform(np.column_stack([places, places])[order])[:, 0 if is_x else 1]
    return float(np.min(2 * _points(ax, np.diff(pixels)) / (ems[order][1:] + ems[order][:-1])))


def _in_cell(ax: Axes, cell: tuple[float, float], ems: tuple[float, float]) -> float:
    start, end = ax.transData.transform([(0, 0), cell])
    size = float(np.min(_points(ax, end - start) / np.maximum(ems, 1e-3)))
    return size if size * ax.figure.dpi > 72 * 12 else 0.9 * size  # Hinting widens tiny letters.
