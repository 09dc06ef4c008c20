"""A user's inputs, checked against the shape, columns and range that a network was trained on."""

import math
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.models.built_in import BuiltIn

if TYPE_CHECKING:
    from nnprobe.results.network import Network

_FEWEST_PIXELS = 64  # Of flat inputs, which count as pixels if they would make a square image.


def checked_inputs(net: "Network", x: Any) -> np.ndarray:
    """See `Network.inputs`."""
    is_traced = isinstance(x, jax.core.Tracer)
    x = x if is_traced else np.asarray(_columns_by_name(net, x))
    if x.dtype == np.uint8 and net.scaling is None and not net.adapter.reads_tokens:
        raise NnprobeError(
            "The inputs are uint8, but this Network does not know how its pixels were scaled. "
            "Give it scaling='unit' (pixels / 255), 'none' or Scaling(offset, scale)."
        )
    shape = example_shape(net, x)
    found, wanted = ([n for n in each if n != 1] for each in (x.shape[1:], shape))
    flattened = min(len(found), len(wanted)) <= 1 and math.prod(found) == math.prod(wanted)
    if x.dtype.kind not in "biuf" or x.ndim == 0 or not (found == wanted or flattened):
        raise NnprobeError(
            f"Expected numbers of shape (example, {', '.join(map(str, net.input_shape))}), "
            f"but got {x.dtype} of shape {x.shape}. For one example, pass x[None]."
        )
    x = x.reshape(len(x), *shape)
    if not is_traced:
        net.adapter.check_tokens(x, net.scaling)
        if not net.adapter.reads_tokens:
            _check_pixel_range(x, net.scaling, net.input_spread)
    return x


def example_shape(net: "Network", x: Any) -> tuple[int, ...]:
    """The network's input shape, or the length of ``x`` for a model that takes any length."""
    if not isinstance(net.model, BuiltIn) or not net.model.longest_input or np.ndim(x) != 2:
        return net.input_shape
    net.model.check_length(np.shape(x)[1])
    return np.shape(x)[1:]


def _columns_by_name(net: "Network", x: Any) -> Any:
    """A pandas table's columns in the order of ``features``."""
    given = getattr(x, "columns", None)
    if net.encoding is not None and given is not None:
        return net.encoding.encode(x)
    if net.features is None or given is None or not all(isinstance(n, str) for n in given):
        return x
    if missing := [name for name in net.features if name not in given]:
        raise NnprobeError(f"The table lacks the features {missing}. It has {list(given)}.")
    return x if tuple(given) == net.features else x[list(net.features)]


def _check_pixel_range(x: np.ndarray, scaling: Scaling | None, spread: np.ndarray | None) -> None:
    """Refuse fractions for a network of bytes, and bytes for a network of fractions.

    ``spread`` is each scaled input's deviation in training. Without it, the scaling tells.
    """
    if scaling is None or not x.size or not _are_pixels(x.shape[1:]):
        return
    scale = np.abs(scaling.scale)
    deviation = scale.max() / 2 if spread is None else (spread * scale).max()
    if 4 <= deviation <= 128 and x.dtype.kind == "f":
        limit = max(1, deviation / 16)  # Standardised pixels reach about 3.
        if np.abs(x[0]).max() <= limit and 0 < max(x.max(), -x.min()) <= limit:
            raise NnprobeError(
                f"The pixels lie between {x.min():.3g} and {x.max():.3g}, but this network takes "
                "them unscaled, as its data holds them, and scales them itself. Do not divide or "
                "standardise them. If they really are so dark, pass them as uint8."
            )
    elif spread is not None and deviation < 2 and scale.max() < 32:
        are_bytes = 128 <= x.max() <= 255 and x.min() >= 0 and not (x % 1).any()
        if are_bytes:
            raise NnprobeError(
                f"The pixels are whole numbers up to {x.max():.0f}, but this network was trained "
                f"on pixels that vary by about {deviation:.1g}. Scale them as its training data "
                "was, such as by x / 255."
            )


def _are_pixels(shape: tuple[int, ...]) -> bool:
    if len(shape) > 1:
        return len(shape) == 3
    sides = (math.sqrt(shape[0] / channels) for channels in (1, 3))
    return shape[0] >= _FEWEST_PIXELS and any(side.is_integer() for side in sides)
