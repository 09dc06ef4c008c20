"""Animations of training, from a probe's result at each snapshot."""

import base64
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

import nnprobe
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.plot.drawing import bars, tiles
from nnprobe.plot.drawing.choosing import expect, largest
from nnprobe.plot.drawing.style import styled
from nnprobe.probes.network.replay import Replay
from nnprobe.probes.network.templates import Templates, lengths
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.images import image_shape

_LAST_FRAME_MS = 1500


@dataclass(frozen=True, repr=False)
class Animation:
    """A Pillow image for each training step. It plays in a notebook, and saves as a GIF.

    Attributes:
        frames: The images, in the order of their steps.
        fps: Frames a second.

    Example:
        >>> film = nnp.plot.animation(nnp.replay(net, nnp.templates), dpi=30)
        >>> film.save("templates.gif")
    """

    frames: tuple[Image.Image, ...]
    fps: float

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a GIF that loops, and rests on its last frame."""
        if Path(path).suffix.lower() != ".gif":
            raise NnprobeError(f"An animation is saved as a GIF, so {path} must end in .gif.")
        Path(path).write_bytes(self._gif())

    def _gif(self) -> bytes:
        gif = io.BytesIO()
        first, *rest = (frame.quantize(dither=Image.Dither.NONE) for frame in self.frames)
        durations = [1000 / self.fps] * len(rest) + [max(_LAST_FRAME_MS, 1000 / self.fps)]
        first.save(gif, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
        return gif.getvalue()

    def _repr_html_(self) -> str:
        data = base64.b64encode(self._gif()).decode()
        return f'<img alt="Training, step by step" src="data:image/gif;base64,{data}">'


@styled()
def animation(result: Replay, *, fps: float = 6, dpi: float = 110, **options: Any) -> Animation:
    """A frame for each step, drawn by the probe's figure, which is given ``options``.

    Templates keep the units and the colour scale of the last step, so that they are seen to grow.

    Args:
        result: What `nnprobe.replay` returned.
        fps: Frames a second.
        dpi: Pixels an inch.
        **options: Those of the figure, such as ``title=``, ``legend=`` and ``caption=``.

    Returns:
        The animation, which plays in a notebook and has ``save``.

    Example:
        >>> len(nnp.plot.animation(nnp.replay(net, nnp.templates), dpi=30).frames) == len(net.steps)
        True
    """
    expect(result, Replay, "replay(net, probe, ...)")
    if not fps > 0:
        raise NnprobeError(f"fps must be above 0, not {fps!r}.")
    final = result.frames[max(result.frames)]
    if not isinstance(final, ShownAsFigure):
        raise NotApplicable(f"A {type(final).__name__} has no figure to animate.")
    if isinstance(final, Templates):
        is_image = image_shape(final.weights.shape[1:], final.features)
        drawn = final.weights if options.get("raw") else final.pictures
        limit = tiles.signed_limit(drawn) if is_image else bars.bar_limit(drawn)
        units = largest(lengths(drawn), 64 if is_image else 24)
        options = {"limit": limit, "units": units, **options}
    frames: list[Image.Image] = []
    crop, boxes = None, []

    for step, frame in reversed(result.frames.items()):  # The last one's layout serves for all.
        figure = getattr(nnprobe.plot, final.figure)(frame, **options)
        if crop is None:
            figure.draw_without_rendering()
            crop = figure.get_tightbbox().padded(0.12)
            size = figure.get_size_inches()
            boxes = [ax.get_position(original=True) for ax in figure.axes]
        figure.set_layout_engine(None)
        figure.set_size_inches(size)
        for ax, box in zip(figure.axes, boxes, strict=False):
            ax.set_position(box)

        corner = figure.transFigure.inverted().transform(figure.dpi * (crop.max - 0.1))
        figure.text(*corner, f"step {step:,}", ha="right", va="top", size=9)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=dpi, bbox_inches=crop)
        frames.insert(0, Image.open(png).convert("RGB"))
    return Animation(tuple(frames), fps)
