"""Which inputs are pictures, and in what shape."""

import math
from collections.abc import Sequence


def image_shape(
    shape: tuple[int, ...], features: Sequence[str] | None = None
) -> tuple[int, int, int] | None:
    """The ``(height, width, channel)`` to draw an input in, or None for a list of features.

    A square number of at least 256 unnamed inputs, such as 784, is a flattened image.
    """
    if len(shape) in (2, 3):
        return (shape[0], shape[1], math.prod(shape[2:]))
    side = math.isqrt(math.prod(shape))
    return (side, side, 1) if shape == (side**2,) and side >= 16 and not features else None
