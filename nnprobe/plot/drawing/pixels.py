"""Images whose pixels are drawn as sharp blocks, several times as fast as Matplotlib would."""

import functools
from typing import Any

import numpy as np
from matplotlib.image import AxesImage
from matplotlib.transforms import Affine2D, Bbox


def quickened(image: AxesImage) -> AxesImage:
    """The same image, which from now on is enlarged by copying bytes.

    Matplotlib would compute four floats for each pixel of the figure, in several passes.
    """
    image.make_image = functools.partial(_enlarged, image)  # type: ignore[method-assign]
    return image


def _enlarged(
    image: AxesImage, renderer: Any, magnification: float = 1.0, unsampled: bool = False
) -> tuple:
    """`AxesImage.make_image`. Whatever is more than enlarging is left to that."""
    ax, transform = image.axes, image.get_transform()
    left, right, bottom, top = image.get_extent()
    corners = transform.transform([(left, bottom), (right, top)])
    shown = Bbox.intersection(Bbox(corners), image.get_clip_box() or ax.bbox)
    is_upright = transform is ax.transData and transform.is_affine and image.origin == "upper"
    is_plain = image.get_interpolation() == "nearest" and image.get_alpha() is None
    if unsampled or shown is None or not (is_upright and is_plain and image.get_clip_on()):
        return AxesImage.make_image(image, renderer, magnification, unsampled)
    colours = np.ascontiguousarray(image.to_rgba(np.ma.asarray(image.get_array()), bytes=True))
    pixels = colours.view(np.uint32)[::-1, :, 0]  # The renderer takes the lowest row first.
    start, stop = np.floor(shown.get_points() * magnification + 0.5)
    for axis, *ends, low, high in zip((1, 0), start, stop, *corners * magnification, strict=True):
        shares = (np.arange(*ends) + 0.5 - low) / (high - low)
        pixels = pixels.take((shares * pixels.shape[axis]).astype(int), axis, mode="clip")
    enlarged = pixels[..., None].view(np.uint8) if pixels.size else None
    return enlarged, *start / magnification, Affine2D()
