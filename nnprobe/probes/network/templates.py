"""A layer's weights, laid out like the input that they are multiplied with."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from nnprobe.errors import NotApplicable
from nnprobe.models.wiring import Layer
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.inputs import input_positions, input_spread
from nnprobe.results.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Templates(ShownAsFigure):
    """What `templates` returns.

    Attributes:
        weights: The raw weights, as ``(unit, *input_shape)``, or for a convolution
            ``(filter, height, width, channel)``.
        bias: Each unit's bias.
        layer: The layer.
        names: A name for each unit.
        features: A name for each input, where they are known.
        input_spread: For each weight of a template, its input's standard deviation over the
            training rows. A filter's weights meet every position, so theirs is their channel's.
            None for deeper layers, and for networks that did not record it.

    Example:
        >>> result = nnp.templates(net)
        >>> result.weights.shape == result.pictures.shape == (16, *data.input_shape)
        True
    """

    figure = "templates"

    weights: Float[np.ndarray, "unit *input"]
    bias: Float[np.ndarray, " unit"]
    layer: Layer
    names: tuple[str, ...]
    features: tuple[str, ...] | None
    input_spread: Float[np.ndarray, "*input"] | None = None

    @property
    def pictures(self) -> Float[np.ndarray, "unit *input"]:
        """What figures draw: ``weights`` times ``input_spread``, where that is known.

        An input that hardly varies, such as a border pixel, leaves its weight to chance. This
        shows each weight by how much it moves the unit's sum.
        """
        return times_spread(self.weights, self.input_spread)

    @property
    def note(self) -> str:
        """What ``pictures`` holds, in words."""
        if self.input_spread is None:
            return "Raw weights."
        return "Each weight times its input's standard deviation over the training rows."

    @property
    def norms(self) -> Float[np.ndarray, " unit"]:
        """The Euclidean length of each unit's raw weights."""
        return lengths(self.weights)


def templates(net: Network, *, layer: layers.LayerName | None = None) -> Templates:
    """The weights of the first layer, laid over the input.

    Args:
        net: The network.
        layer: Another Dense or Conv layer, whose weights then lie over that layer's own inputs.

    Returns:
        The raw ``weights``, and the ``pictures`` that figures draw.

    Example:
        >>> nnp.templates(net).names[:3]
        ('0', '1', '2')
    """
    chosen = layers.first(net, layer)
    kernel, bias = layers.weights(net, chosen)
    weights, features, spread = np.moveaxis(kernel, -1, 0), None, input_spread(net, chosen)
    if chosen.is_convolution:
        weights = weights[:, None] if weights.ndim == 3 else weights
        spread = _by_channel(spread, chosen, weights.shape[1:])
    elif (positions := input_positions(net, chosen)) is not None:
        weights, features = weights[:, positions], net.features
    elif layer is None:
        raise NotApplicable(
            f"{net.adapter.name} embeds, pools, crops or mixes its input before "
            f"{chosen.name}, so the weights do not lie over the input. layer={chosen.name!r} "
            "gives them as they are."
        )
    else:
        features, spread = tuple(f"input {n}" for n in range(len(kernel))), None
    names = layers.unit_names(net, chosen)
    return Templates(np.ascontiguousarray(weights), bias, chosen, names, features, spread)


def dense_templates(net: Network, layer: Layer | None) -> Templates | None:
    """A Dense layer's templates, if they lie over the network's input."""
    if layer is None or input_positions(net, layer) is None:
        return None
    return templates(net, layer=layer.index)


def times_spread(values: np.ndarray, spread: np.ndarray | None) -> np.ndarray:
    """Values over the input, such as weights, times each input's standard deviation if known."""
    with np.errstate(invalid="ignore", over="ignore"):
        return values if spread is None else values * spread


def lengths(values: Float[np.ndarray, "unit *input"]) -> Float[np.ndarray, " unit"]:
    """The Euclidean length of each unit's values."""
    flat = values.reshape(len(values), -1)
    return np.sqrt(np.einsum("ui,ui->u", flat, flat, dtype=float))


def _by_channel(
    spread: np.ndarray | None, layer: Layer, filter_shape: tuple[int, ...]
) -> np.ndarray | None:
    """Each channel's root mean square over the positions, in the shape of a filter."""
    if spread is None or layer.input_shape[-1] != filter_shape[-1]:
        return None
    channels = np.sqrt(np.square(spread).reshape(-1, filter_shape[-1]).mean(0))
    return np.broadcast_to(channels, filter_shape).copy()
