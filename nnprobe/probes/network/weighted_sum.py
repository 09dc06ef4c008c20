"""One unit's z = b + Σ w·x, term by term."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.probes.network.templates import templates
from nnprobe.probes.network.trace import trace
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.inputs import input_positions
from nnprobe.results.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class WeightedSum(ShownAsFigure):
    """What `weighted_sum` returns.

    Attributes:
        inputs: What the unit reads: for the first layer, the scaled input.
        weights: Its raw weights.
        product: ``inputs`` times ``weights``.
        bias: Its bias.
        z: ``bias + product.sum()``.
        output: What it passes on.
        unit: Its number.
        name: Its name.
        features: A name for each input, where they are known.

    Example:
        >>> result = nnp.weighted_sum(net, data.test.x[0])
        >>> bool(np.isclose(result.z, result.bias + result.product.sum(), atol=1e-4))
        True
    """

    figure = "weighted_sum"

    inputs: Float[np.ndarray, "*input"]
    weights: Float[np.ndarray, "*input"]
    product: Float[np.ndarray, "*input"]
    bias: float
    z: float
    output: float
    unit: int
    name: str
    features: tuple[str, ...] | None


def weighted_sum(
    net: Network, x: ArrayLike, unit: int | None = None, *, layer: layers.LayerName | None = None
) -> WeightedSum:
    """The terms of one unit's weighted sum for one input.

    Args:
        net: The network.
        x: One input, as a `Dataset` holds it.
        unit: The unit's number. By default the one with the highest sum.
        layer: Another Dense layer than the first.

    Returns:
        The inputs, the weights and their products.

    Example:
        >>> nnp.weighted_sum(net, data.test.x[0], unit=3).name
        'Unit 3'
    """
    pattern = templates(net, layer=layer)
    chosen = pattern.layer
    if chosen.is_convolution or len(chosen.shape) > 1:
        raise NotApplicable(
            f"{chosen.name} has a sum at every position, not one for each unit. Choose a Dense "
            "layer with layer=, or see feature_maps."
        )
    stage = trace(net, x).stages[chosen.index]
    if unit is None:
        unit = int(stage.z.argmax())
    if not isinstance(unit, int | np.integer) or not 0 <= unit < chosen.units:
        raise NnprobeError(f"{chosen.name} has the units 0 to {chosen.units - 1}, not {unit!r}.")
    positions = input_positions(net, chosen)
    inputs, weights = (
        stage.inputs if positions is None else stage.inputs[positions],
        pattern.weights[unit],
    )
    with np.errstate(invalid="ignore", over="ignore"):
        product = inputs * weights
    bias, z, output = (float(values[unit]) for values in (stage.bias, stage.z, stage.outputs))
    name = f"{'Output' if chosen.is_last else 'Unit'} {pattern.names[unit]}"
    return WeightedSum(inputs, weights, product, bias, z, output, unit, name, pattern.features)
