"""Enlarging by copying bytes gives the pixels that Matplotlib gives."""

import io

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from nnprobe.plot.drawing.pixels import quickened

CHANGES = {
    "none": lambda image: None,
    "mirrored": lambda image: image.axes.invert_xaxis(),
    "upside down": lambda image: image.axes.invert_yaxis(),
    "zoomed": lambda image: image.axes.set(xlim=(1.13, 3.37), ylim=(2.21, 0.3)),
    "out of sight": lambda image: image.axes.set(xlim=(50, 60)),
    "scale": lambda image: image.set(clim=(0.2, 0.6), cmap="Reds"),
    "faint": lambda image: image.set_alpha(0.5),
    "smooth": lambda image: image.set_interpolation("bilinear"),
    "logarithmic": lambda image: image.axes.set(xscale="log", xlim=(0.5, 4), aspect="auto"),
}


@pytest.mark.parametrize(("seed", "change"), list(enumerate(CHANGES)))
@pytest.mark.parametrize("channels", [(), (4,)])
def test_the_picture_is_matplotlibs(seed, change, channels):
    rng = np.random.default_rng(seed)
    values, size = rng.random((*rng.integers(5, 30, 2), *channels)), rng.uniform(1.5, 2, 2)
    values[1, 2] = 0 if channels else np.nan

    def drawn(prepare):
        figure, file = Figure(size, layout="none"), io.BytesIO()
        ax = figure.add_subplot(xticks=[], yticks=[])
        CHANGES[change](prepare(ax.imshow(values, interpolation="nearest")))
        figure.savefig(file, dpi=113)
        return np.asarray(Image.open(file), int)

    # Before 3.11, Matplotlib stretched an image outwards to whole pixels, which moves some edges.
    share = 0.01 if mpl.__version_info__ >= (3, 11) else 0.1
    differs = np.abs(drawn(quickened) - drawn(lambda image: image)).max(-1) > 2
    assert differs.mean() <= share
