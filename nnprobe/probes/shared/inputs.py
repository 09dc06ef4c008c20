"""How a first layer reads the network's input: in which order, and how widely each value varies."""

import itertools
import math

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.models.wiring import INPUT, Layer
from nnprobe.probes.shared import layers
from nnprobe.results.network import Network

_TRIAL_EXAMPLES = 64


def input_positions(net: Network, layer: Layer) -> Int[np.ndarray, "*input"] | None:
    """For each value of the network's input, its position among a Dense layer's inputs.

    A module may normalise or transpose its input before flattening it, as ports from PyTorch do.
    Random inputs show which order of the axes it uses. None if it uses none of them.
    """
    size = math.prod(net.input_shape)
    if layer.is_convolution or not _reads_input(net, layer) or layer.input_shape != (size,):
        return None
    positions = np.arange(size).reshape(net.input_shape)
    if net.adapter.is_simple:
        return positions
    given, seen = _trial(net, layer)
    for axes in itertools.permutations(range(positions.ndim)):
        order = positions.transpose(axes).ravel()
        lengths = np.linalg.norm(given[:, order], axis=0) * np.linalg.norm(seen, axis=0)
        if np.mean(np.abs((given[:, order] * seen).sum(0)) > 0.5 * lengths) > 0.9:
            return np.argsort(order).reshape(net.input_shape)
    return None


def input_spread(net: Network, layer: Layer) -> Float[np.ndarray, "*input"] | None:
    """The standard deviation over the training rows of each input, as ``layer`` receives it.

    None if it is unknown, or if the module does more to an input than shift and stretch it.
    """
    spread = net.input_spread
    if spread is None or not _reads_input(net, layer):
        return None
    if net.adapter.is_simple:
        return spread
    given, seen = _trial(net, layer)
    positions = np.arange(spread.size) if layer.is_convolution else input_positions(net, layer)
    if positions is None or seen.shape != given.shape:
        return None
    seen = seen[:, positions.ravel()]
    stretch = (given * seen).sum(0) / np.square(given).sum(0)
    if np.abs(seen - stretch * given).max() > 1e-2 * np.abs(seen).max():
        return None
    return (spread * np.abs(stretch).reshape(spread.shape)).astype(np.float32)


def as_given(x: ArrayLike, inputs: np.ndarray) -> np.ndarray:
    """``inputs``, which are ``net.inputs(x)``, in the shape of ``x`` if that is an array."""
    return inputs if hasattr(x, "columns") else inputs.reshape(np.shape(x))


def _reads_input(net: Network, layer: Layer) -> bool:
    return layer.sources == {INPUT} and not net.adapter.reads_tokens


def _trial(net: Network, layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    """Random scaled inputs, and what the layer receives for them. Both are flat and centred."""
    x = layers.random_inputs(net, _TRIAL_EXAMPLES)
    blocks = layers.in_blocks(net, x, layers.by_example, layer.input_site)
    seen = np.concatenate(list(blocks)).reshape(len(x), -1)
    given = net.scaled(x).reshape(len(x), -1)
    return given - given.mean(0), seen - seen.mean(0)
