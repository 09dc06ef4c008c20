"""The decision surface of a network with two inputs."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.members import check_answers
from nnprobe.results.network import Network

_RESOLUTION = 200
_MOST_SCORES = 2**24


@dataclass(frozen=True, eq=False, repr=False)
class Boundary(ShownAsFigure):
    """What `boundary` returns. All is in unscaled input coordinates.

    Attributes:
        x1: The grid's values of the first input.
        x2: Those of the second.
        scores: The probabilities on the grid, or the answers in regression.
        predicted: The class at each point. None in regression.
        margins: Positive where a class wins. None in regression.
        lines: A row ``(a, b, c)`` for each first-layer unit's ``z = a·x1 + b·x2 + c``.
        x: The examples that were given.
        y: Their labels, as positions in ``classes``, or their targets.
        accuracy: The network's accuracy on them.
        classes: The classes' names. None in regression.
        features: The two inputs' names.
        targets: The targets' names in regression, and otherwise None.

    Example:
        >>> both = nnp.Network.from_weights([([1, 1], [1.5])], "step", thresholds=True)
        >>> nnp.boundary(both).lines
        array([[ 1. ,  1. , -1.5]])
    """

    figure = "boundary"

    x1: Float[np.ndarray, " column"]
    x2: Float[np.ndarray, " row"]
    scores: Float[np.ndarray, "row column class"]
    predicted: Int[np.ndarray, "row column"] | None
    margins: Float[np.ndarray, "row column class"] | None
    lines: Float[np.ndarray, "unit 3"]
    x: Float[np.ndarray, "example 2"] | None
    y: np.ndarray | None
    accuracy: float | None
    classes: tuple[str, ...] | None
    features: tuple[str, ...]
    targets: tuple[str, ...] | None = None


def boundary(
    net: Network,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    limits: ArrayLike | None = None,
    resolution: int | None = None,
) -> Boundary:
    """The answers of a network with two inputs, all over the plane.

    Args:
        net: The network.
        x: Examples to show on the surface.
        y: Their labels or targets.
        limits: ``(low, high)``, or one such pair for each input. By default the grid covers ``x``
            with a margin, or else scaled inputs of -2 to 2.
        resolution: Points along each side of the grid: 200, or fewer for over 400 classes.

    Returns:
        The answers on the grid, and the line on which each first-layer unit's sum is zero.

    Example:
        >>> both = nnp.Network.from_weights([([1, 1], [1.5])], "step", thresholds=True)
        >>> nnp.boundary(both, limits=(0, 1), resolution=2).predicted.tolist()
        [[0, 0], [0, 1]]
    """
    layers.adapter_of(net)
    if net.input_shape != (2,):
        raise NotApplicable(f"boundary needs two inputs, but these have shape {net.input_shape}.")
    if net.adapter.reads_tokens:
        raise NotApplicable("boundary needs real inputs, but there is nothing between two tokens.")
    if resolution is None:
        resolution = min(_RESOLUTION, math.isqrt(_MOST_SCORES // net.adapter.outputs))
    scaling = net.scaling or Scaling()
    points = None if x is None else net.inputs(x).astype(float)
    steps = whole_number("resolution", resolution, least=2)
    x1, x2 = (np.linspace(low, high, steps) for low, high in _limits(limits, points, scaling))
    grid = np.stack(np.meshgrid(x1, x2), axis=-1).reshape(-1, 2)
    logits = net.logits(grid).reshape(steps, steps, -1)
    check_answers(logits, "boundary")

    task, labels, accuracy = net.task, None, None
    scores, predicted, margins = task.surface(logits)
    if points is not None and y is not None:
        labels = task.labels(y, len(points))
        if predicted is None:
            labels = labels.reshape(np.shape(y))
        else:
            accuracy = float(np.mean(net.predict(points) == labels))
    return Boundary(
        x1=x1,
        x2=x2,
        scores=scores,
        predicted=predicted,
        margins=margins,
        lines=_lines(net, scaling, grid[:: len(grid) // 7 or 1]),
        x=points,
        y=labels,
        accuracy=accuracy,
        classes=task.classes,
        features=net.features or ("x1", "x2"),
        targets=task.targets,
    )


def _limits(limits: ArrayLike | None, points: np.ndarray | None, scaling: Scaling) -> np.ndarray:
    if limits is not None:
        ends = np.asarray(limits, float)
    elif points is not None and len(points):
        span = np.ptp(points, axis=0)
        margin = np.where(span > 0, span * (0.08 if len(points) > 16 else 0.4), 1)
        ends = np.stack([points.min(0) - margin, points.max(0) + margin], axis=-1)
    else:
        ends = np.stack([scaling.offset + n * np.abs(scaling.scale) for n in (-2, 2)], axis=-1)
    if ends.shape not in ((2,), (1, 2), (2, 2)) or not np.all(
        np.isfinite(ends) & (np.diff(ends) > 0)
    ):
        raise NnprobeError(
            f"limits are finite (low, high), or one such pair for each input, not {ends.tolist()}."
        )
    return np.broadcast_to(ends, (2, 2))


def _lines(net: Network, scaling: Scaling, points: np.ndarray) -> np.ndarray:
    """Empty where the first layer does not read the inputs as they are, or decides by rivalry."""
    if not net.adapter.wiring.layers:
        return np.empty((0, 3))
    layer = layers.layers(net)[0]
    seen = layers.values(net, points)[0].inputs
    is_plain = seen.shape == points.shape and np.allclose(seen, net.scaled(points), 1e-4, 1e-5)
    if not is_plain or (layer.is_last and (layer.units > 1 or net.output == "linear")):
        return np.empty((0, 3))
    kernel, bias = layers.weights(net, layer)
    slopes = kernel.T.astype(float) / scaling.scale
    return np.column_stack([slopes, bias - (slopes * scaling.offset).sum(1)])
