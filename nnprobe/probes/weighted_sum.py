"""One unit's z = b + Σ w·x, term by term."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.probes import layers
from nnprobe.probes.display import ShownAsFigure
from nnprobe.probes.inputs import input_positions
from nnprobe.probes.templates import templates
from nnprobe.probes.trace import trace
from nnprobe.results.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class WeightedSum(ShownAsFigure):
    """``z = bias + product.sum()``, with ``product`` the scaled ``inputs`` times ``weights``."""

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
    """The terms of one unit's sum for one input: by default the first layer's highest sum."""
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
