"""One input's way through every layer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models.wiring import Layer
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure, ShownAsTable
from nnprobe.results.network import Network

_TERMS_WRITTEN_OUT = 8


class Stage(NamedTuple):
    """One layer's part in a `Trace`.

    Attributes:
        layer: The layer.
        names: A name for each of its units.
        kernel: Its weights, in Flax's layout.
        bias: Its biases.
        inputs: What it reads.
        z: Its weighted sums plus the biases.
        outputs: What it passes on.

    Example:
        >>> stage = nnp.trace(net, data.test.x[0]).stages[0]
        >>> np.allclose(stage.z, stage.weighted_sums - stage.thresholds, atol=1e-6)
        True
    """

    layer: Layer
    names: tuple[str, ...]
    kernel: np.ndarray
    bias: Float[np.ndarray, " unit"]
    inputs: np.ndarray
    z: Float[np.ndarray, "*position unit"]
    outputs: Float[np.ndarray, "*position unit"]

    @property
    def weighted_sums(self) -> Float[np.ndarray, "*position unit"]:
        """Σ w·x, without the bias."""
        with np.errstate(invalid="ignore"):
            return self.z - self.bias

    @property
    def thresholds(self) -> Float[np.ndarray, " unit"]:
        """The negated bias: what the weighted sum has to pass for ``z`` to be positive."""
        return 0 - self.bias


@dataclass(frozen=True, eq=False, repr=False)
class Trace(ShownAsTable):
    """What `trace` returns. It prints as its ``table``.

    Attributes:
        x: The input as it was given.
        scaled: The input as the network sees it.
        stages: A `Stage` for each layer. The last one's outputs are the network's answer.
        predicted: The class's name. None in regression, and for an answer of NaN.
        net: The network.

    Example:
        >>> len(nnp.trace(net, data.test.x[0]).table)
        26
    """

    x: np.ndarray
    scaled: Float[np.ndarray, "*input"]
    stages: tuple[Stage, ...]
    predicted: str | None
    net: Network

    @property
    def table(self) -> pd.DataFrame:
        """A row per unit, with ``z = weighted_sum - threshold``. Short sums are written out."""
        return pd.concat(map(_rows, self.stages), ignore_index=True)


@dataclass(frozen=True, eq=False, repr=False)
class FeatureMaps(ShownAsFigure):
    """What `feature_maps` returns.

    Attributes:
        maps: Each convolution's activations, before pooling, by the layer's name.
        trace: The whole `Trace` that they come from.

    Example:
        >>> import jax
        >>> model, image = nnp.CNN(4, depth=1, outputs=2), np.ones((8, 8, 1))
        >>> cnn = nnp.Network(model, model.init(jax.random.key(0), image[None]), image.shape)
        >>> list(nnp.feature_maps(cnn, image).maps)
        ['Conv_0']
    """

    figure = "feature_maps"

    maps: dict[str, Float[np.ndarray, "filter height width"]]
    trace: Trace


def trace(net: Network, x: ArrayLike) -> Trace:
    """Every unit's weighted sum, threshold and output for one input.

    Args:
        net: The network.
        x: One input, as a `Dataset` holds it.

    Returns:
        The calculation, layer by layer.

    Example:
        >>> both = nnp.Network.from_weights([([1, 1], [1.5])], "step", thresholds=True)
        >>> print(nnp.trace(both, [1, 0]))
          layer unit calculation  weighted_sum  threshold    z  output
        Dense_0    1   1×1 + 1×0           1.0        1.5 -0.5     0.0
    """
    net = net.sized_for(np.atleast_2d(x)) if isinstance(net, Network) else net
    every = layers.layers(net)
    given = net.inputs(x) if hasattr(x, "columns") else np.asarray(x)
    if given.size != np.prod(net.input_shape):
        raise NnprobeError(
            f"Expected one input of shape {net.input_shape}, but got shape {given.shape}. "
            "From a batch, pass x[0]."
        )
    batch = given if given.shape[1:] == net.input_shape else given[None]
    batch = batch.reshape(1, 1) if given.size == 1 else batch
    logits = net.logits(batch)
    stages = []
    for layer, values in zip(every, layers.values(net, batch), strict=True):
        inputs, z, passed_on = (value[0] for value in values)
        if (
            layer.is_last
            and z.shape == logits.shape[1:]
            and np.allclose(passed_on, logits[0], 1e-3, 1e-3)
        ):
            passed_on = net.answers(passed_on)
        names = layers.unit_names(net, layer)
        stages.append(Stage(layer, names, *layers.weights(net, layer), inputs, z, passed_on))
    predicted = net.task.answer_name(logits[0]) if np.isfinite(logits).all() else None
    return Trace(net.inputs(batch)[0], net.scaled(batch)[0], tuple(stages), predicted, net)


def feature_maps(net: Network, x: ArrayLike) -> FeatureMaps:
    """What each filter of each convolution makes of one image.

    Args:
        net: A network with convolutions over images.
        x: One image, as a `Dataset` holds it.

    Returns:
        A map for each filter.

    Example:
        >>> import jax
        >>> model, image = nnp.CNN(4, depth=1, outputs=2), np.ones((8, 8, 1))
        >>> cnn = nnp.Network(model, model.init(jax.random.key(0), image[None]), image.shape)
        >>> nnp.feature_maps(cnn, image).maps["Conv_0"].shape
        (4, 8, 8)
    """
    traced = trace(net, x)
    maps = {
        stage.layer.name: np.moveaxis(stage.outputs, -1, 0)
        for stage in traced.stages
        if stage.layer.is_convolution and stage.outputs.ndim == 3
    }
    if not maps:
        raise NotApplicable("Feature maps come from convolutions over images, and this has none.")
    return FeatureMaps(maps, traced)


def number(value: float, digits: int = 4) -> str:
    """A number as in a calculation by hand, with a true minus sign."""
    return f"{float(value) + 0.0:.{digits}g}".replace("-", "−")


def calculation(inputs: np.ndarray, weights: np.ndarray, digits: int = 4) -> str:
    """Σ w·x written out, each weight before its input."""
    factors = (
        [number(value, digits) for value in pair] for pair in zip(weights, inputs, strict=True)
    )
    return " + ".join("×".join(f"({f})" if f[0] == "−" else f for f in pair) for pair in factors)


def _rows(stage: Stage) -> pd.DataFrame:
    positions = list(np.ndindex(stage.z.shape))
    terms = stage.kernel.size // stage.layer.units
    written = [f"{terms:,} terms"] * len(positions)
    if stage.inputs.shape == (terms,) and terms <= _TERMS_WRITTEN_OUT:
        written = [calculation(stage.inputs, weights) for weights in stage.kernel.T]
    return pd.DataFrame(
        {
            "layer": stage.layer.name,
            "unit": [stage.names[u] + (f" at {tuple(at)}" if at else "") for *at, u in positions],
            "calculation": written,
            "weighted_sum": stage.weighted_sums.ravel(),
            "threshold": np.broadcast_to(stage.thresholds, stage.z.shape).ravel(),
            "z": stage.z.ravel(),
            "output": stage.outputs.ravel(),
        }
    )
