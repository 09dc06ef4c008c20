"""Accuracy and loss on the straight line between two networks' weights."""

from dataclasses import dataclass

import jax
import numpy as np
import scipy.special
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.checks import choose, whole_number
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NotApplicable
from nnprobe.probes.seeds.align import align, can_align, check_comparable
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.members import as_members, distinguish
from nnprobe.results.network import Network
from nnprobe.tasks import outputs


@dataclass(frozen=True, eq=False, repr=False)
class Barrier(ShownAsFigure):
    """What `barrier` returns.

    Attributes:
        positions: Points on the line from 0, which is ``a``, to 1, which is ``b``.
        accuracy: The accuracy at each. NaN in regression.
        loss: The loss at each.
        loss_name: Which loss that is.
        ends: Names for ``a`` and ``b``.
        aligned: The same for the line to ``align(b, a)``, where there is anything to align.

    Example:
        >>> result = nnp.barrier(seeds.network(seed=0), seeds.network(seed=1), *data.test, points=3)
        >>> result.aligned.midpoint_accuracy > result.midpoint_accuracy
        True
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
    """Score the weights ``(1 − t)·a + t·b`` on the straight line between two networks.

    Args:
        a: A network.
        b: Another of the same shape, scaling and output.
        x: Examples, as a `Dataset` holds them.
        y: Their labels or targets.
        points: How many evenly spaced values of t to score. t = 0.5 is always among them.
        loss: ``"cross_entropy"``, the default where the output gives probabilities, or
            ``"squared_error"``.

    Returns:
        The accuracy and the loss along the line, before and after `align`.

    Example:
        >>> nnp.barrier(net, net, *data.test, points=3).positions
        array([0. , 0.5, 1. ])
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
    actual = a.task.labels(y, len(inputs))

    def score(end: Network, t: float) -> tuple[float, float]:
        def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return ((1 - t) * first + t * second).astype(first.dtype)

        params, state = jax.tree.map(between, (a.params, a.state), (end.params, end.state))
        middle, right, total = a.replace(params=params, state=state), 0, 0.0
        for _, rows, (block,) in as_members(middle, "barrier").logits(inputs, "barrier"):
            logits, targets = block.astype(float), actual[rows]
            if a.classes is not None:
                right += np.sum(outputs.decide(logits, a.output) == targets)
                targets = np.equal.outer(targets, np.arange(len(a.classes))[-width:]).astype(float)
            total += measure(logits, targets, a).sum()
        return np.nan if a.classes is None else right / len(inputs), total / len(inputs)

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
