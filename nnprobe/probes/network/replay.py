"""A probe repeated at each snapshot of a network's training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import nnprobe
from nnprobe.errors import NotApplicable
from nnprobe.probes.shared import layers
from nnprobe.results.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """What `replay` returns. A notebook plays it as an animation.

    Attributes:
        frames: The probe's result at each training step, in order.

    Example:
        >>> nnp.replay(net, nnp.templates)
        Replay(Templates at 2 steps from 0 to 10)
    """

    frames: dict[int, Any]

    def __repr__(self) -> str:
        steps, kind = list(self.frames), type(next(iter(self.frames.values()))).__name__
        return f"Replay({kind} at {len(steps)} steps from {steps[0]} to {steps[-1]})"

    def _repr_html_(self) -> str:
        return nnprobe.plot.animation(self)._repr_html_()


def replay(net: Network, probe: Callable[..., Any], *arguments: Any, **options: Any) -> Replay:
    """A probe repeated at every step of training that has a snapshot.

    Args:
        net: A network that was trained with ``snapshots=``.
        probe: Any function of a network, such as `templates` or `confusion`.
        *arguments: The probe's further arguments.
        **options: Its keyword arguments.

    Returns:
        ``probe(net.at(step), *arguments, **options)`` by step.

    Example:
        >>> list(nnp.replay(net, nnp.confusion, *data.test).frames)
        [0, 10]
    """
    layers.adapter_of(net)
    if not net.steps:
        raise NotApplicable(
            "This network has no snapshots to replay. Keep some with "
            "train(..., snapshots=[0, 10, 100])."
        )
    return Replay({step: probe(net.at(step), *arguments, **options) for step in net.steps})
