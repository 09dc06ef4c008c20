"""What units respond to: the examples that excite them most, and their gradient on the input."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.models.wiring import Layer
from nnprobe.probes.network.templates import times_spread
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.inputs import as_given
from nnprobe.results.network import Network

UNIT_EXAMPLES = 4  # How many of its strongest examples stand for a unit that has no template.
_SORTED_AT_ONCE = 2**21
_GRADIENT_VALUES_AT_ONCE = 2**24


@dataclass(frozen=True, eq=False, repr=False)
class Responses(ShownAsFigure):
    """What `responses` returns.

    Attributes:
        positions: Each unit's strongest examples, the strongest first, as positions in ``x``.
        activations: The unit's activation for each of them.
        gradients: The slope of the unit's weighted sum along the scaled input, averaged over
            them. None for tokens, which have no slope.
        spread: The standard deviation of each unit's activation over all of ``x``.
        layer: The layer.
        names: A name for each unit.
        features: A name for each input, where they are known.
        x: The examples that were given.
        input_spread: Each scaled input's standard deviation over the training rows, if known.

    Example:
        >>> result = nnp.responses(net, data.test.x, k=3)
        >>> bool((result.examples[0] == data.test.x[result.positions[0]]).all())
        True
    """

    figure = "responses"

    positions: Int[np.ndarray, "unit k"]
    activations: Float[np.ndarray, "unit k"]
    gradients: Float[np.ndarray, "unit *input"] | None
    spread: Float[np.ndarray, " unit"]
    layer: Layer
    names: tuple[str, ...]
    features: tuple[str, ...] | None
    x: np.ndarray
    input_spread: Float[np.ndarray, "*input"] | None

    @property
    def examples(self) -> Shaped[np.ndarray, "unit k *input"]:
        """A copy of the rows of ``x`` at ``positions``."""
        return self.x[self.positions]

    @property
    def pictures(self) -> Float[np.ndarray, "unit *input"] | None:
        """What figures draw: ``gradients`` times ``input_spread``, where that is known."""
        return None if self.gradients is None else times_spread(self.gradients, self.input_spread)


class Strongest(NamedTuple):
    """Each unit's highest values with their positions, and the deviation of all its values."""

    positions: Int[np.ndarray, "unit k"]
    values: Float[np.ndarray, "unit k"]
    spread: Float[np.ndarray, " unit"]


def responses(
    net: Network,
    x: ArrayLike,
    *,
    layer: layers.LayerName | None = None,
    site: str | None = None,
    k: int = 8,
) -> Responses:
    """The examples that excite each unit of a layer most, and the unit's gradient there.

    Args:
        net: The network.
        x: Examples, as a `Dataset` holds them.
        layer: A layer's index or path. By default the last hidden layer. A filter's response to
            an example is its highest over the positions.
        site: In its place, any name from `sites`.
        k: How many examples to keep for each unit.

    Returns:
        Each unit's strongest examples and their mean gradient.

    Example:
        >>> nnp.responses(net, data.test.x, k=3).positions.shape
        (16, 3)
    """
    chosen = layers.choose(net, layer, site, layers.last_hidden)
    inputs = net.inputs(x)
    top = strongest_examples(net, inputs, chosen, whole_number("k", k))
    given = as_given(x, inputs)
    gradients = spread = None
    if not net.adapter.reads_tokens:
        gradients = _gradients(net, inputs, chosen, top.positions).reshape(-1, *given.shape[1:])
        spread = net.input_spread
    return Responses(
        positions=top.positions,
        activations=top.values,
        gradients=gradients,
        spread=top.spread,
        layer=chosen,
        names=layers.unit_names(net, chosen),
        features=net.features,
        x=given,
        input_spread=None if spread is None else spread.reshape(given.shape[1:]),
    )


def strongest_examples(net: Network, x: np.ndarray, layer: Layer, k: int) -> Strongest:
    """The ``k`` examples with each unit's highest activations."""
    if len(layer.shape) > 1:
        return strongest(layers.in_blocks(net, x, _response, layer), k)
    blocks = layers.in_blocks(net, x, layers.with_sums, layer)  # Matching compiles this too.
    return strongest(((values.max(1), sums.max(1)) for values, sums in blocks), k)


def strongest(blocks: Iterable[tuple[np.ndarray, np.ndarray]], k: int) -> Strongest:
    """The top ``k`` from blocks of ``(values, tie_breakers)``, each ``(example, unit)``."""
    kept, count = None, 0
    total = squares = np.zeros(())
    for values, ties in _joined(blocks):
        with np.errstate(invalid="ignore"):
            total = total + values.sum(1, dtype=float)
            squares = squares + np.einsum("ue,ue->u", values, values, dtype=float)
        positions = np.broadcast_to(np.arange(count, count + values.shape[1]), values.shape)
        top = _highest((values, ties, positions), k)
        kept = (
            top if kept is None else _highest(list(map(np.hstack, zip(kept, top, strict=True))), k)
        )
        count += values.shape[1]
    assert kept is not None
    with np.errstate(invalid="ignore"):
        spread = np.sqrt(np.maximum(squares / count - np.square(total / count), 0))
    return Strongest(kept[2].astype(np.int64), kept[0].astype(np.float32), spread)


def _joined(blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[list[np.ndarray]]:
    """Fewer and larger blocks, as ``(unit, example)``."""
    waiting = iter(blocks)
    for first in waiting:
        some = [first, *itertools.islice(waiting, _SORTED_AT_ONCE // first[0].size)]
        yield [np.hstack([each.T for each in kind]) for kind in zip(*some, strict=True)]


def _highest(pool: Sequence[Float[np.ndarray, "unit example"]], k: int) -> list[np.ndarray]:
    """Each unit's ``k`` highest of values, tie breakers and positions, in order.

    Only the examples that can be among them are sorted.
    """
    values, ties, _ = pool
    k = min(k, values.shape[1])
    if not k:
        return [each[:, :0] for each in pool]
    cut = -np.partition(-values, k - 1, axis=1)[:, [k - 1]]
    units, columns = np.nonzero(~(values < cut))
    order = np.lexsort((-ties[units, columns], -values[units, columns], units))
    chosen = columns[order][np.searchsorted(units, np.arange(len(values)))[:, None] + np.arange(k)]
    return [np.take_along_axis(each, chosen, 1) for each in pool]


def _response(net: layers.Pass, x: jax.Array, layer: Layer) -> list[jax.Array]:
    """Each unit's highest activation, and its highest sum, which tells saturated units apart."""
    return [values.max(1) for values in layers.with_sums(net, x, layer)]


def _gradients(
    net: Network, inputs: np.ndarray, layer: Layer, positions: Int[np.ndarray, "unit k"]
) -> Float[np.ndarray, "unit *input"]:
    """Each unit's mean gradient over its own examples, for a few units at a time."""
    k = positions.shape[1]
    step = max(1, _GRADIENT_VALUES_AT_ONCE // (k * inputs[0].size))
    means = np.empty((layer.units, *net.input_shape), np.float32)
    for first in range(0, layer.units, step):
        units = np.arange(first, min(first + step, layer.units))
        examples, owners = inputs[positions[units].ravel()], np.repeat(units, k)
        blocks = layers.in_blocks(net, examples, _slope, layer.sums_site, along=(owners,))
        means[units] = np.concatenate(list(blocks)).reshape(-1, k, *net.input_shape).mean(1)
    return means


def _slope(net: layers.Pass, x: jax.Array, units: jax.Array, site: str) -> jax.Array:
    def total(x: jax.Array) -> jax.Array:
        return jnp.take_along_axis(net.units(x, site)[0].max(1), units[:, None], 1).sum()

    return jax.grad(total)(x)
