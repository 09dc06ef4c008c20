"""Accuracy and loss on the straight line between two networks' weights."""

import functools
from dataclasses import dataclass

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.data.dataset import Split
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NotApplicable
from nnprobe.probes.seeds.align import aligned, check_comparable
from nnprobe.probes.seeds.unit_groups import Trial, unit_groups
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.members import check_answers, distinguish
from nnprobe.results import scoring
from nnprobe.results.network import Network
from nnprobe.tasks.measures import Measures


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
        note: Why nothing was aligned, or which layers were not. Empty if all were.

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
    aligned: "Barrier | None" = None
    note: str = ""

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
        loss: One of `train`'s named losses. By default ``"cross_entropy"`` where the output gives
            probabilities, and otherwise ``"squared_error"``.

    Returns:
        The accuracy and the loss along the line, before and after `align`.

    Example:
        >>> nnp.barrier(net, net, *data.test, points=3).positions
        array([0. , 0.5, 1. ])
    """
    check_mixable(a, b, "barrier")
    a, b = a.sized_for(x), b.sized_for(x)
    points = whole_number("points", points, least=2)
    positions = np.union1d(np.arange(points) / (points - 1), 0.5)
    loss = loss or ("squared_error" if a.output == "step" else a.task.default_loss)
    a.task.check_loss(loss)
    inputs = a.inputs(x)
    a.task.labels(y, len(inputs))
    splits, left = scoring.as_examples({"test": Split(inputs, y)}, a.task, a.scaling or Scaling())  # type: ignore[arg-type]
    measures = Measures(a.adapter, a.task, left, loss)
    function = jax.vmap(functools.partial(scoring.score_block, measures), (0, None, None))
    compiled = a.adapter.compiled(("score", a.task, left, loss), function)

    def score(end: Network, t: float) -> np.ndarray:
        def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return (first + t * (second - first.astype(float))).astype(first.dtype)[None]

        weights = jax.tree.map(between, (a.params, a.state), (end.params, end.state))
        size = scoring.block_size(measures, splits)
        found = scoring.scores(measures, compiled, size, jax.device_put(weights), splits)
        check_answers(found["test_loss"], "barrier")
        return np.hstack([found.get("test_accuracy", np.nan), found["test_loss"]])

    first, second = distinguish([a.axes, b.axes])

    def line(end: Network, other: Barrier | None = None, note: str = "") -> Barrier:
        accuracy, losses = np.array([score(end, t) for t in positions.tolist()]).T
        return Barrier(
            positions, accuracy, losses, loss, (first or "a", second or "b"), other, note
        )

    try:
        trial = Trial(b, inputs)
        groups = unit_groups(trial)
        moved = aligned(trial, groups, a)
    except NotApplicable as error:
        return line(b, note=str(error))
    done = {path for group in groups for path in group.writers}
    done |= {layer.path for layer in b.adapter.wiring.layers if layer.is_last}
    kernels = (path[:-1] for path in flatten_dict(b.params) if path[-1] == "kernel")
    rest = ["/".join(path) for path in kernels if path not in done]
    more = f" and {len(rest) - 3} more" * (len(rest) > 3)
    note = f"These keep the order of their units: {', '.join(rest[:3])}{more}." * bool(rest)
    return line(b, line(moved) if groups else None, note)


def check_mixable(a: Network, b: Network, probe: str) -> None:
    """Refuse two networks if the weights between theirs mean nothing."""
    check_comparable(a, b, probe)
    if len({(net.scaling or Scaling(), net.target_scaling, net.output) for net in (a, b)}) > 1:
        raise NotApplicable(
            f"{probe} needs networks with the same scaling and output, or the weights between "
            "them mean nothing. Give train the same scaling= and output= for both."
        )
