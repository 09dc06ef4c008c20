"""The look of nnprobe's own figures. Axes that a user brings keep the user's look.

Nothing here goes through pyplot, and the style holds only while a figure is built or drawn.
"""

import contextlib
import contextvars
import functools
import io
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager, rcsetup
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from PIL import Image

from nnprobe.plot.drawing.colours import FAINT, INK, MUTED, PALETTE

_CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Source Han Sans", "Hiragino Sans", "PingFang SC"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei"),
    *("IPAGothic", "Droid Sans Fallback", "Arial Unicode MS"),
)
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "text.color": INK,
    "text.parse_math": True,
    "text.usetex": False,
    "text.hinting": "no_hinting",  # So that text has one width at every resolution.
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titlecolor": "auto",
    "axes.titlepad": 5,
    "axes.labelsize": 8,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.facecolor": "white",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": False,
    "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "figure.titlesize": 9,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.title_fontsize": 7.5,
    "pdf.fonttype": 42,
    "savefig.facecolor": "auto",
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {
            "color": MUTED,
            "labelcolor": INK,
            "labelsize": 7.5,
            "major.size": 2.5,
            "major.width": 0.6,
            "minor.size": 1.5,
            "minor.width": 0.5,
        }.items()
    },
}
_is_styled = contextvars.ContextVar("is_styled", default=False)


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Use the figures' own style for whatever Matplotlib makes inside a ``with`` block.

    Returns:
        A context manager. Matplotlib's settings are restored when it ends.

    Example:
        >>> from matplotlib.figure import Figure
        >>> with nnp.plot.styled():
        ...     ax = Figure().add_subplot()
        >>> ax.spines["top"].get_visible()
        False
    """
    with mpl.rc_context({**_STYLE, "font.family": _fonts()}), warnings.catch_warnings():
        # Matplotlib would warn of each character that no installed font has, at every drawing.
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does")
        token = _is_styled.set(True)
        try:
            yield
        finally:
            _is_styled.reset(token)


def is_styled() -> bool:
    """Whether the style is nnprobe's, so that grids and frames are ours to choose."""
    return _is_styled.get()


def small(points: float) -> float:
    """A font size of ``points``, scaled if the style's ordinary text is not 8 to 10 points."""
    size = mpl.rcParams["font.size"]
    return points * max(min(size / 8, 1), size / 10)


@functools.cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist if font.weight == 400}
    return ["DejaVu Sans", *[name for name in _CJK_FONTS if name in installed][:1]]


class Picture(Figure):
    """A Figure that keeps the style when it is drawn, and shows itself in a notebook."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save the figure, cropped to what is drawn unless ``bbox_inches`` says otherwise."""
        with styled():
            engine = self.get_layout_engine()
            if engine is None or not self.axes or "bbox_inches" in options:
                super().savefig(fname, **{"bbox_inches": "tight", "pad_inches": 0.08, **options})
                return
            # Left to itself, Matplotlib would draw everything once more just to find the crop.
            engine.execute(self)
            drawn = self.get_tightbbox(bbox_extra_artists=options.pop("bbox_extra_artists", None))
            crop = drawn.padded(options.pop("pad_inches", 0.08))
            self.set_layout_engine(None)
            try:
                super().savefig(fname, bbox_inches=crop, **options)
            finally:
                self.set_layout_engine(engine)

    def get_tightbbox(self, renderer: Any = None, **options: Any) -> Any:
        """The layout ignores how far a heading runs past its axes, but a crop must not."""
        with styled():
            drawn = super().get_tightbbox(renderer, **options)
            boxes = [
                text.get_window_extent(renderer)
                for ax in self.axes
                for text in ax.texts
                if text.get_gid() in ("title", "caption") and text.get_text()
            ]
        inches = [box.transformed(self.dpi_scale_trans.inverted()) for box in boxes]
        return Bbox.union([drawn, *inches])

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue(), {"width": round(Image.open(png).width * 110 / self.dpi)}


def picture(size: tuple[float, float]) -> Picture:
    """An empty figure of ``size`` inches."""
    figure = Picture(figsize=size, dpi=200, facecolor="white", layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def subplots(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """Like pyplot's ``subplots``, in the figures' own style, for passing on as ``ax=``.

    Args:
        rows: Rows of axes.
        columns: Columns of axes.
        size: The figure's width and height in inches. By default 3.6 by 3.2 for each axes.
        **options: Passed to Matplotlib's ``Figure.subplots``, such as ``sharey=True``.

    Returns:
        The figure, and its axes or an array of them.

    Example:
        >>> figure, (left, right) = nnp.plot.subplots(1, 2, size=(5.5, 2.4))
        >>> _ = nnp.plot.accuracy(sweep, caption=False, ax=left)
        >>> _ = nnp.plot.curves(sweep, "validation_loss", caption=False, ax=right)
    """
    with styled():
        figure = picture(size or (3.6 * columns, 3.2 * rows))
        return figure, figure.subplots(rows, columns, **options)
