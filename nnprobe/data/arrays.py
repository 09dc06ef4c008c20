"""Turn inputs as people give them into the arrays that a data set holds, and check those."""

from typing import Any

import numpy as np

from nnprobe.data.scaling import needs_float64
from nnprobe.errors import DataError


def as_inputs(name: str, values: Any, precise: bool | None = None) -> np.ndarray:
    """A split's inputs as bytes or floats. ``precise`` says whether those are float64."""
    try:
        x = np.atleast_1d(values)
        if x.dtype.kind not in "biufO":
            raise TypeError(f"found {x.dtype}")
        pixels = x.ndim > 2 and x.dtype.kind in "iu" and x.size and x.min() >= 0 and x.max() < 256
        precise = needs_float64(x) if precise is None else precise
        floats = np.float64 if precise else np.float32
        with np.errstate(over="ignore"):
            x = np.ascontiguousarray(x, np.uint8 if pixels else floats)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} inputs must be an array of real numbers: {error}.") from None
    if x.ndim == 4 and x.shape[1] in (1, 3) and min(x.shape[2:]) > 4:
        raise DataError(
            f"The {name} images have shape {x.shape}, with the channels first. Expected (example, "
            "height, width, channel): use x.transpose(0, 2, 3, 1)."
        )
    return x[..., None] if x.ndim in (1, 3) else x


def check_inputs(name: str, x: np.ndarray, labels: int) -> None:
    """Refuse inputs that are empty, misshapen, not finite, or not one for each label."""
    if x.size == 0:
        raise DataError(f"The {name} split is empty: its inputs have shape {x.shape}.")
    if x.ndim not in (2, 4):
        raise DataError(
            f"The {name} inputs have shape {x.shape}. Expected (example, feature) or "
            "(example, height, width, channel)."
        )
    if len(x) != labels:
        raise DataError(f"The {name} split has {len(x):,} inputs but {labels:,} labels.")
    if x.dtype.kind == "f" and not np.isfinite([x.min(), x.max()]).all():
        where = np.argwhere(~np.isfinite(x))[0]
        raise DataError(
            f"The {name} inputs hold NaN or infinity: x{where.tolist()} is {x[tuple(where)]}. "
            "Fill in or remove that example."
        )
