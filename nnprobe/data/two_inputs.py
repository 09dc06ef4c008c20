"""Generated data with two inputs and two classes, for networks small enough to draw."""

import math
from numbers import Integral, Real

import numpy as np

from nnprobe.data.arrays import RawData
from nnprobe.errors import DataError

# Function number k answers the inputs 00, 01, 10 and 11 with the four binary digits of k.
BOOLEAN_FUNCTIONS = (
    *("false", "and", "a-and-not-b", "a", "b-and-not-a", "b", "xor", "or"),
    *("nor", "xnor", "not-b", "b-implies-a", "not-a", "a-implies-b", "nand", "true"),
)
_NUMBERS = {name: k for k, name in enumerate(BOOLEAN_FUNCTIONS)} | {
    f"boolean-{k}": k for k in range(16)
}
TWO_INPUT_SETS = ("linear", "circle", "spiral", "random", *_NUMBERS)

MAX_SIZE = 10_000_000
_CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
_CLASSES = ("0", "1")


def generate(
    name: str, *, size: int | None = None, noise: float | None = None, seed: int = 0
) -> RawData:
    """Draw `size` points, of which a fifth is held out, and move each by Gaussian `noise`.

    A Boolean function without `size` and `noise` is its four-row truth table.
    """
    if size is not None and not (isinstance(size, Integral) and 4 <= size <= MAX_SIZE):
        raise DataError(f"size must be a whole number from 4 to {MAX_SIZE:,}, not {size!r}.")
    if noise is not None and not (isinstance(noise, Real) and 0 <= noise < math.inf):
        raise DataError(f"noise is a standard deviation, 0 or more, not {noise!r}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise DataError(f"seed must be a whole number, 0 or more, not {seed!r}.")

    random = np.random.default_rng(seed)
    order = random.permutation(size or (50 if name == "random" else 500))
    if name in _NUMBERS:
        answers = (_NUMBERS[name] >> np.arange(3, -1, -1)) & 1
        if size is None and not noise:
            return RawData({"train": (_CORNERS, answers)}, _CLASSES, features=("a", "b"))
        x, y, features = _CORNERS[order % 4], answers[order % 4], ("a", "b")
        noise = 0.1 if noise is None else noise
    else:
        y, features = order % 2, ("x1", "x2")
        x = _points(name, y, random)
    x = x + random.normal(0, noise or 0, x.shape)
    return RawData({"train": (x, y)}, _CLASSES, features=features)


def _points(name: str, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A point in the square from -1 to 1 for each label. A gap separates the classes."""
    u, v = random.random((2, len(y)))
    if name == "random":
        return np.stack([2 * u - 1, 2 * v - 1], axis=1)
    if name == "linear":
        across = (2 * y - 1) * (0.1 + 0.9 * (1 - np.sqrt(u)))
        along = (2 * v - 1) * (1 - np.abs(across))
        return np.stack([across + along, across - along], axis=1)
    if name == "circle":
        radius, angle = np.sqrt(np.where(y, 0.25 * u, 0.49 + 0.51 * u)), 2 * np.pi * v
    else:
        radius = 0.1 + 0.9 * u
        angle = 3.5 * np.pi * radius + np.pi * y
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
