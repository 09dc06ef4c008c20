"""Noticing images whose pixels are on another scale than those that a network was trained on."""

import math

import numpy as np

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError

_FEWEST_PIXELS = 64  # Of flat inputs, which count as pixels if they would make a square image.


def check_range(x: np.ndarray, scaling: Scaling | None, spread: np.ndarray | None) -> None:
    """Refuse fractions for a network of bytes, and bytes for a network of fractions.

    ``spread`` is each scaled input's deviation in training. Without it, the scaling tells.
    """
    if scaling is None or not x.size or not _are_pixels(x.shape[1:]):
        return
    scale = np.abs(scaling.scale)
    deviation = scale.max() / 2 if spread is None else (spread * scale).max()
    if 4 <= deviation <= 128 and x.dtype.kind == "f":
        limit = max(1, deviation / 16)  # Standardised pixels reach about 3.
        if np.abs(x[0]).max() <= limit and 0 < max(x.max(), -x.min()) <= limit:
            raise NnprobeError(
                f"The pixels lie between {x.min():.3g} and {x.max():.3g}, but this network takes "
                "them unscaled, as its data holds them, and scales them itself. Do not divide or "
                "standardise them. If they really are so dark, pass them as uint8."
            )
    elif spread is not None and deviation < 2 and scale.max() < 32:
        are_bytes = 128 <= x.max() <= 255 and x.min() >= 0 and not (x % 1).any()
        if are_bytes:
            raise NnprobeError(
                f"The pixels are whole numbers up to {x.max():.0f}, but this network was trained "
                f"on pixels that vary by about {deviation:.1g}. Scale them as its training data "
                "was, such as by x / 255."
            )


def _are_pixels(shape: tuple[int, ...]) -> bool:
    if len(shape) > 1:
        return len(shape) == 3
    sides = (math.sqrt(shape[0] / channels) for channels in (1, 3))
    return shape[0] >= _FEWEST_PIXELS and any(side.is_integer() for side in sides)
