"""Accuracy and loss on the straight line between two networks' weights."""

from dataclasses import dataclass

import jax
import numpy as np
import scipy.special
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.checks import choose, whole_number
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models import outputs
from nnprobe.probes.align import align, can_align, check_comparable
from nnprobe.probes.display import ShownAsFigure
from nnprobe.probes.labels import check_answers, class_indices
from nnprobe.probes.members import distinguish
from nnprobe.results.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Barrier(ShownAsFigure):
    """``accuracy`` and ``loss`` at ``positions`` from 0, which is ``a``, to 1, which is ``b``.

    ``aligned`` is the same for the line to ``align(b, a)``, where there is anything to align.
    In regression the accuracy is NaN.
    """

    figure = "barrier"

    positions: Float[np.ndarray, " point"]
    accuracy: Float[np.ndarray, " point"]
    loss: Float[np.ndarray, " point"]
    loss_name: str
    ends: tuple[str, str]
    aligned: "Barrier | None"

    @property
    def midpoint_accuracy(self) -> float:
        """The accuracy of the two networks' mean weights."""
        return float(self.accuracy[self.positions == 0.5][0])

    @property
    def height(self) -> float:
        """How far the loss rises above the straight line between its two ends."""
        return float(np.max(self.loss - np.interp(self.positions, [0, 1], self.loss[[0, -1]])))


def barrier(
    a: Network, b: Network, x: ArrayLike, y: ArrayLike, *, points: int = 21, loss: str | None = None
) -> Barrier:
    """Score ``(1 − t)·a + t·b`` at evenly spaced ``points``, and always at t = 0.5.

    ``loss`` is ``"cross_entropy"``, the default where the output gives probabilities, or
    ``"squared_error"``.
    """
    check_comparable(a, b, "barrier")
    if len({(net.scaling or Scaling(), net.target_scaling, net.output) for net in (a, b)}) > 1:
        raise NotApplicable(
            "barrier needs two networks with the same scaling and output, or the weights between "
            "them mean nothing. Give train the same scaling= and output= for both."
        )
    points = whole_number("points", points, least=2)
    positions = np.union1d(np.arange(points) / (points - 1), 0.5)
    has_probabilities = a.output in ("softmax", "sigmoid")
    known = {"cross_entropy": _cross_entropy} if has_probabilities else {}
    known["squared_error"] = _squared_error
    name = loss or next(iter(known))
    measure = choose(f"loss for a {a.output} output", name, known)
    inputs = a.inputs(x)
    width = a.logits(inputs[:1]).shape[1]
    if a.classes is None:
        actual, targets = None, _real_targets(y, (len(inputs), width))
    else:
        actual = class_indices(y, a.classes, len(inputs))
        targets = np.eye(len(a.classes))[actual, -width:]

    def score(end: Network, t: float) -> tuple[float, float]:
        def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return ((1 - t) * first + t * second).astype(first.dtype)

        params, state = jax.tree.map(between, (a.params, a.state), (end.params, end.state))
        logits = a.replace(params=params, state=state).logits(inputs).astype(float)
        check_answers(logits, "barrier")
        right = np.nan if actual is None else np.mean(outputs.decide(logits, a.output) == actual)
        return float(right), float(measure(logits, targets, a).sum(1).mean())

    first, second = distinguish([a.axes, b.axes])

    def line(end: Network, aligned: Barrier | None) -> Barrier:
        accuracy, losses = np.array([score(end, t) for t in positions.tolist()]).T
        return Barrier(positions, accuracy, losses, name, (first or "a", second or "b"), aligned)

    has_hidden_units = can_align(a) and len(a.params) > 1
    return line(b, line(align(b, a), None) if has_hidden_units else None)


def _cross_entropy(logits: np.ndarray, targets: np.ndarray, net: Network) -> np.ndarray:
    if net.output == "softmax":
        return -targets * scipy.special.log_softmax(logits, axis=1)
    return np.logaddexp(0, logits) - targets * logits


def _squared_error(logits: np.ndarray, targets: np.ndarray, net: Network) -> np.ndarray:
    return 0.5 * np.square(net.answers(logits) - targets)


def _real_targets(y: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    y = np.asarray(y)
    fits = y.shape == shape or (y.shape == shape[:1] and shape[1] == 1)
    if not fits or not y.size or y.dtype.kind not in "biuf" or not np.isfinite(y).all():
        raise NnprobeError(
            f"Expected {shape[1]} finite target(s) for each of the {shape[0]:,} examples, but y "
            f"is {y.dtype} of shape {y.shape}."
        )
    return y.reshape(shape)
