"""What units respond to: the examples that excite them most, and their gradient on the input."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.probes import layers
from nnprobe.probes.display import ShownAsFigure
from nnprobe.probes.wiring import Layer, Wiring
from nnprobe.results.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Responses(ShownAsFigure):
    """For each unit, its strongest examples first, and their mean gradient.

    ``positions`` index the ``x`` given, and ``examples`` are those rows. ``gradients`` is the
    slope of the unit's weighted sum along the scaled input, averaged over them. ``spread`` is the
    standard deviation of the unit's activation over all of ``x``.
    """

    figure = "responses"

    positions: Int[np.ndarray, "unit k"]
    activations: Float[np.ndarray, "unit k"]
    examples: Shaped[np.ndarray, "unit k *input"]
    gradients: Float[np.ndarray, "unit *input"]
    spread: Float[np.ndarray, " unit"]
    layer: Layer
    names: tuple[str, ...]
    features: tuple[str, ...] | None


class Strongest(NamedTuple):
    """Each unit's highest values with their positions, and the deviation of all its values."""

    positions: Int[np.ndarray, "unit k"]
    values: Float[np.ndarray, "unit k"]
    spread: Float[np.ndarray, " unit"]


def responses(
    net: Network, x: ArrayLike, *, layer: layers.LayerName | None = None, k: int = 8
) -> Responses:
    """The ``k`` strongest examples of each unit in a layer, by default the last hidden one.

    A filter's response to an example is its highest over the positions.
    """
    chosen = layers.last_hidden(net, layer)
    top = strongest(layers.in_blocks(net, x, _response, chosen.index), whole_number("k", k))
    examples = np.asarray(x)[top.positions]
    units = np.repeat(np.arange(chosen.units), top.positions.shape[1])
    flat = examples.reshape(-1, *examples.shape[2:])
    slopes = np.concatenate(list(layers.in_blocks(net, flat, _slope, chosen.index, along=(units,))))
    gradients = slopes.reshape(examples.shape).mean(1)
    names = layers.unit_names(net, chosen)
    return Responses(*top[:2], examples, gradients, top.spread, chosen, names, net.features)


def strongest(blocks: Iterable[tuple[np.ndarray, np.ndarray]], k: int) -> Strongest:
    """The top ``k`` from blocks of ``(values, tie_breakers)``, each ``(example, unit)``."""
    kept, count = None, 0
    total = squares = np.zeros(())
    for values, ties in blocks:
        positions = np.broadcast_to(np.arange(count, count + len(values))[:, None], values.shape)
        block = np.stack([values, ties, positions], dtype=float)
        with np.errstate(invalid="ignore"):
            total, squares = total + block[0].sum(0), squares + np.square(block[0]).sum(0)
        count += len(values)
        pool = block if kept is None else np.concatenate([kept, block], axis=1)
        order = np.lexsort((-pool[1], -pool[0]), axis=0)[:k]
        kept = np.take_along_axis(pool, order[None], axis=1)
    assert kept is not None
    with np.errstate(invalid="ignore"):
        spread = np.sqrt(np.maximum(squares / count - np.square(total / count), 0))
    return Strongest(kept[2].T.astype(np.int64), kept[0].T.astype(np.float32), spread)


def peak(values: Float[jax.Array, "example *position unit"]) -> Float[jax.Array, "example unit"]:
    """Each unit's highest value over the positions."""
    return values.reshape(len(values), -1, values.shape[-1]).max(1)


def _response(wire: Callable[..., Wiring], x: jax.Array, index: int) -> tuple[jax.Array, jax.Array]:
    values = wire(x).values(index)
    return peak(values.activations), peak(values.sums)  # The sums tell saturated units apart.


def _slope(wire: Callable[..., Wiring], x: jax.Array, units: jax.Array, index: int) -> jax.Array:
    def total(x: jax.Array) -> jax.Array:
        return jnp.take_along_axis(peak(wire(x).values(index).sums), units[:, None], 1).sum()

    return jax.grad(total)(x)
