"""The last layer: how much each hidden unit speaks for or against each class."""

from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike

from nnprobe.errors import NotApplicable
from nnprobe.models.wiring import INPUT
from nnprobe.probes.network.responses import UNIT_EXAMPLES, strongest
from nnprobe.probes.network.templates import Templates, dense_templates, lengths, templates
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.inputs import as_given, input_positions
from nnprobe.probes.shared.slopes import centred
from nnprobe.results.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Readout(ShownAsFigure):
    """What `readout` returns.

    Attributes:
        weights: The raw weights.
        bias: The raw biases.
        bars: The weights, centred over classes for softmax, and in regression in the targets'
            units.
        effects: ``bars`` times each unit's standard deviation over ``x``: how far a typical
            change of the unit moves each output. None without ``x``.
        importance: The length of a unit's bars times how much the unit varies: its standard
            deviation over ``x``, or without ``x`` the length of its template. Several targets
            count in their standardised units.
        names: The classes' or the targets' names.
        is_centred: Whether ``bars`` are centred.
        is_linear: Whether the layer reads the input, so that the units are the inputs.
        templates: The units' templates, where there is one hidden layer or none.
        positions: For deeper networks, each unit's strongest examples as positions in ``x``.
        x: The examples that were given, if any.
        features: A name for each input, where they are known.

    Example:
        >>> result = nnp.readout(net, data.test.x)
        >>> result.names[result.bars[:, result.importance.argmax()].argmax()] in data.classes
        True
    """

    figure = "readout"

    weights: Float[np.ndarray, "class unit"]
    bias: Float[np.ndarray, " class"]
    bars: Float[np.ndarray, "class unit"]
    effects: Float[np.ndarray, "class unit"] | None
    importance: Float[np.ndarray, " unit"]
    names: tuple[str, ...]
    is_centred: bool
    is_linear: bool
    templates: Templates | None
    positions: Int[np.ndarray, "unit k"] | None
    x: np.ndarray | None
    features: tuple[str, ...] | None

    @property
    def examples(self) -> Shaped[np.ndarray, "unit k *input"] | None:
        """A copy of the rows of ``x`` at ``positions``. For a few units, index ``x`` instead."""
        return None if self.positions is None or self.x is None else self.x[self.positions]


def readout(
    net: Network, x: ArrayLike | None = None, *, layer: layers.LayerName | None = None
) -> Readout:
    """How much each unit speaks for or against each class, or moves each target.

    Args:
        net: The network.
        x: Examples, over which each unit's variation is measured.
        layer: Another Dense layer than the last.

    Returns:
        The layer's weights as ``(class, unit)``, and what shows each unit.

    Example:
        >>> nnp.readout(net).bars.shape
        (10, 16)
    """
    chosen = layers.last(net, layer)
    if chosen.is_convolution:
        raise NotApplicable(
            f"{chosen.name} is a convolution, which has no single weight from a unit to a class. "
            f"templates(net, layer={chosen.name!r}) gives its filters."
        )
    kernel, bias = layers.weights(net, chosen)
    is_centred = chosen.is_last and net.output == "softmax"
    bars = centred(kernel.T) if is_centred else kernel.T

    source = layers.layers(net)[max(chosen.sources)] if chosen.sources - {INPUT} else None
    if source and (len(chosen.sources) > 1 or source.shape != chosen.input_shape):
        source = None
    is_linear = input_positions(net, chosen) is not None
    shown = dense_templates(net, chosen if is_linear else source)
    spread, positions, given = np.ones(len(kernel)), None, None
    if x is not None:
        inputs = net.inputs(x)
        given, wanted = as_given(x, inputs), 0 if shown else UNIT_EXAMPLES
        top = strongest(layers.in_blocks(net, inputs, _read, chosen.input_site), wanted)
        spread, positions = top.spread, top.positions if wanted else None
    elif source:
        spread = lengths(templates(net, layer=source.index).pictures)
    with np.errstate(invalid="ignore", over="ignore"):
        importance = lengths(bars.T) * spread
        bars = net.task.effects_on_answers(bars.T).T if chosen.is_last else bars
        effects = None if x is None else bars * spread.astype(np.float32)
    return Readout(
        weights=kernel.T,
        bias=bias,
        bars=bars,
        effects=effects,
        importance=importance,
        names=layers.unit_names(net, chosen),
        is_centred=is_centred,
        is_linear=is_linear,
        templates=shown,
        positions=positions,
        x=given,
        features=net.features,
    )


def _read(net: layers.Pass, x: jax.Array, site: str) -> list[jax.Array]:
    return [net.units(x, site)[0].max(1)] * 2
