"""The affine map from inputs as a data set holds them to inputs as a network sees them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError

_ROWS_AT_ONCE, _VALUES_AT_ONCE = 2048, 2**21
_TOLERANCE = 0.01  # The share of a column's deviation that rounding to float32 may cost.


@dataclass(frozen=True, eq=False, init=False)
class Scaling:
    """``(x - offset) / scale``. Each is a number, or an array over an input's last axes.

    Args:
        offset: What is subtracted. It is kept as ``float64`` where ``float32`` has too few digits
            for this scale, as with Unix times.
        scale: What the result is divided by.

    Example:
        >>> nnp.Scaling(offset=10, scale=[2, 5])(np.array([[14, 0]])).tolist()
        [[2.0, -2.0]]
    """

    offset: np.ndarray
    scale: np.ndarray

    def __init__(self, offset: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> None:
        object.__setattr__(self, "offset", np.asarray(offset, np.float32))
        object.__setattr__(self, "scale", np.asarray(scale, np.float32))
        if not (np.isfinite(self.offset).all() and np.isfinite(self.scale).all()):
            raise NnprobeError("A scaling's offset and scale must be finite numbers.")
        if not self.scale.all():
            raise NnprobeError("A scaling's scale must not be zero: inputs are divided by it.")
        exact = np.asarray(offset, np.float64)
        try:
            blurred = np.abs(exact - self.offset) > _TOLERANCE * np.abs(self.scale)
        except ValueError:
            raise NnprobeError(
                f"The scaling's offset has shape {exact.shape}, which does not match its scale's, "
                f"{self.scale.shape}."
            ) from None
        if blurred.any():
            object.__setattr__(self, "offset", exact)

    def __call__(self, x: Any) -> Any:
        """Scale a NumPy or JAX array of inputs, to float32."""
        if isinstance(x, np.ndarray) and np.float64 in (x.dtype, self.offset.dtype):
            return ((x - self.offset.astype(np.float64)) / self.scale).astype(np.float32)
        x = x.astype(np.float32)
        if self.offset.any():
            x = x - np.array(self.offset, ndmin=x.ndim)
        return x / np.array(self.scale, ndmin=x.ndim)

    @property
    def needs_float64(self) -> bool:
        """Whether values near ``offset`` are too coarse in float32 for this scale."""
        steps = np.spacing(np.abs(self.offset).astype(np.float32))
        return bool((steps > _TOLERANCE * np.abs(self.scale)).any())

    def for_device(self, x: np.ndarray) -> tuple[np.ndarray, "Scaling"]:
        """Inputs for compiled code, which has no float64, and the scaling left for it to apply."""
        return (self(x), Scaling()) if x.dtype == np.float64 else (x, self)

    def undo(self, x: Any) -> Any:
        """The values that scale to ``x``."""
        return x * np.array(self.scale, ndmin=x.ndim) + np.array(self.offset, ndmin=x.ndim)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scaling) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash((self.offset.tobytes(), self.scale.tobytes()))

    def to_json(self) -> dict[str, Any]:
        """The arguments that build this scaling again."""
        return {"offset": self.offset.tolist(), "scale": self.scale.tolist()}

    def check_fits(self, input_shape: tuple[int, ...]) -> None:
        """Refuse arrays that do not line up with one input."""
        for name, values in (("offset", self.offset), ("scale", self.scale)):
            pairs = zip(values.shape[::-1], input_shape[::-1], strict=False)
            if values.ndim > len(input_shape) or any(a not in (1, b) for a, b in pairs):
                raise NnprobeError(
                    f"The scaling's {name} has shape {values.shape}, which does not match the "
                    f"last axes of an input of shape {input_shape}."
                )


def default_scaling(x: np.ndarray, *, truth_table: bool) -> str:
    """The name of the scaling that suits inputs like ``x``."""
    if truth_table:
        return "none"
    grey_pixels = x.dtype == np.uint8 and (x.ndim != 4 or x.shape[-1] == 1)
    # Boards, masks and counts are bytes too, but dividing by 255 would leave nothing of them.
    return "unit" if grey_pixels and x.max() >= 128 else "standard"


def resolve_scaling(scaling: "str | Scaling", training_rows: np.ndarray | None = None) -> Scaling:
    """Turn a name into a `Scaling`. Only ``"standard"`` reads the training rows."""
    if isinstance(scaling, Scaling):
        return scaling
    if scaling == "none":
        return Scaling()
    if scaling == "unit":
        return Scaling(0, 255)
    if scaling != "standard":
        raise NnprobeError(
            f"Unknown scaling {scaling!r}. Use 'unit', 'standard', 'none' or "
            "Scaling(offset, scale)."
        )
    if training_rows is None:
        raise NnprobeError(
            "The scaling 'standard' is measured on training data, and a Network has none. "
            "Give the numbers that it was trained with: Scaling(mean, standard_deviation)."
        )
    return _standard(training_rows)


def input_spread(x: np.ndarray, scaling: Scaling | None) -> np.ndarray:
    """Each scaled input's standard deviation over the examples ``x``, in the shape of one."""
    deviation = _deviation_of_bytes(x) if x.dtype == np.uint8 else _moments(x, x[0].size)[1]
    deviation = deviation.reshape(x.shape[1:])
    return (deviation / np.abs((scaling or Scaling()).scale)).astype(np.float32)


def needs_float64(x: np.ndarray) -> bool:
    """Whether rounding to float32 would blur the differences within one of a table's columns."""
    if x.ndim > 2 or not x.size or (x.dtype.kind != "O" and np.can_cast(x.dtype, np.float32)):
        return False
    x = np.asarray(x, np.float64).reshape(len(x), -1)
    with np.errstate(all="ignore"):
        mean, deviation = _moments(x, x.shape[1])
        error = np.max([np.abs(b - b.astype(np.float32)).max(0) for b in _blocks(x)], axis=0)
    varies = deviation > np.maximum(1e-12 * np.abs(mean), 1e-30)
    return bool(np.isfinite(error).all() and (varies & (error > _TOLERANCE * deviation)).any())


def _standard(x: np.ndarray) -> Scaling:
    """Mean and deviation of each feature, or of each channel of an image."""
    mean, deviation = _moments(x, x.shape[-1])
    constant = deviation <= 1e-12 * np.abs(mean)
    offset = mean if x.dtype == np.float64 else mean.astype(np.float32)
    return Scaling(offset, np.where(constant, 1.0, deviation))


def _moments(x: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of each column of ``x.reshape(-1, width)``, in little memory."""
    count = x.size // width
    mean = sum(block.reshape(-1, width).sum(0, dtype=np.float64) for block in _blocks(x)) / count
    squares = sum(np.square(block.reshape(-1, width) - mean).sum(0) for block in _blocks(x))
    return np.asarray(mean), np.sqrt(squares / count)


def _deviation_of_bytes(x: np.ndarray) -> np.ndarray:
    """That of each input, from sums of integers, which are exact and quick."""

    def mean(power: int) -> np.ndarray:
        sums = ((block.astype(np.uint16) ** power).sum(0, np.uint32) for block in _blocks(x))
        return np.asarray(sum(each.astype(np.float64) for each in sums)) / len(x)

    return np.sqrt(np.maximum(mean(2) - np.square(mean(1)), 0))


def _blocks(x: np.ndarray) -> Iterator[np.ndarray]:
    step = max(1, min(_ROWS_AT_ONCE, _VALUES_AT_ONCE // x[0].size))
    return (x[start : start + step] for start in range(0, len(x), step))
