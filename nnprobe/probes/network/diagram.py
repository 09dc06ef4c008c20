"""A network as columns of units with the weights between them."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from nnprobe.checks import whole_number
from nnprobe.errors import NotApplicable
from nnprobe.probes.network.trace import Trace
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.inputs import input_positions
from nnprobe.results.network import Network


class Column(NamedTuple):
    """The inputs, or one layer's units. ``shown`` are those that matter most, in their order."""

    title: str
    names: tuple[str, ...]
    shown: Int[np.ndarray, " shown"]
    values: Float[np.ndarray, " unit"] | None


@dataclass(frozen=True, eq=False, repr=False)
class Diagram(ShownAsFigure):
    """What `diagram` returns.

    Attributes:
        columns: The inputs, then each layer's units.
        kernels: The weights that join each column to the next.
        thresholds: The negated biases of each column but the first.
        trace: The trace whose values the columns hold, if one was given.

    Example:
        >>> [column.title for column in nnp.diagram(net).columns]
        ['input', 'Dense_0', 'Dense_1']
    """

    figure = "diagram"

    columns: tuple[Column, ...]
    kernels: tuple[Float[np.ndarray, "source unit"], ...]
    thresholds: tuple[Float[np.ndarray, " unit"], ...]
    trace: Trace | None


def diagram(source: Network | Trace, *, most: int = 16) -> Diagram:
    """A chain of Dense layers as columns of units, with the weights between them.

    Args:
        source: A network, or a `trace`, whose values the units then show.
        most: A larger column shows only so many units: those with the longest outgoing weights,
            times their value in a trace.

    Returns:
        The columns, the weights and the thresholds.

    Example:
        >>> [len(column.shown) for column in nnp.diagram(net, most=12).columns]
        [12, 12, 10]
    """
    most = whole_number("most", most)
    traced, net = (source, source.net) if isinstance(source, Trace) else (None, source)
    every = layers.layers(net)
    positions = input_positions(net, every[0])
    if positions is None or any(
        later.sources != {earlier.index} or later.input_shape != earlier.shape
        for earlier, later in itertools.pairwise(every)
    ):
        raise NotApplicable(
            "A diagram shows a plain chain of Dense layers, but this network has convolutions, "
            "branches or skip connections. trace and feature_maps show its values."
        )
    kernels, biases = zip(*(layers.weights(net, layer) for layer in every), strict=True)
    kernels = (kernels[0][positions.ravel()], *kernels[1:])
    names = [net.features or tuple(f"x{n + 1}" for n in range(positions.size))]
    names += [layers.unit_names(net, layer) for layer in every]
    values: list = [None] * len(names)
    if traced is not None:
        values = [
            traced.stages[0].inputs[positions.ravel()],
            *(stage.outputs for stage in traced.stages),
        ]

    columns = []
    lengths = [np.linalg.norm(k.astype(float), axis=1) for k in (*kernels, kernels[-1].T)]
    titles = ["input", *(layer.name for layer in every)]
    for title, units, length, value in zip(titles, names, lengths, values, strict=True):
        with np.errstate(invalid="ignore"):
            importance = length if value is None else length * np.abs(value)
        shown = np.sort(np.argsort(-importance, kind="stable")[:most])
        columns.append(Column(title, units, shown, value))
    return Diagram(tuple(columns), kernels, tuple(0 - bias for bias in biases), traced)
