"""A network's layers in the order of their calls, and their values for many examples."""

import functools
from collections.abc import Callable, Hashable, Iterator
from numbers import Integral
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models.wiring import INPUT, Layer, Values, Wiring
from nnprobe.results import forward
from nnprobe.results.network import Network

# What ``layer=`` takes: an index in call order, or a path as "Block_0/Dense_1" or as a tuple.
LayerName = int | str | tuple[str, ...]


def layers(net: Network) -> tuple[Layer, ...]:
    """A network's Dense and Conv layers.

    Args:
        net: One network, in Linen or NNX.

    Returns:
        The layers, in the order in which it calls them.

    Example:
        >>> [layer.name for layer in nnp.layers(net)]
        ['Dense_0', 'Dense_1']
    """
    found = tuple(layer for layer in _every_layer(net) if layer.has_weights)
    if not found:
        raise NotApplicable(
            f"{net.adapter.name} calls no Dense, Linear or Conv layer that a probe can read. "
            "Layers inside nn.scan, nn.vmap or nn.remat are out of reach."
        )
    return found


def _every_layer(net: Network) -> tuple[Layer, ...]:
    if not isinstance(net, Network):
        raise NotApplicable(
            f"This probe takes one Network, not a {type(net).__name__}. From a sweep, choose one "
            "with sweep.best() or sweep.network(seed=0, ...)."
        )
    return net.adapter.graph.layers


def find(net: Network, layer: LayerName) -> Layer:
    """The Dense or Conv layer with this index or path."""
    return _named(layers(net), layer)


def find_any(net: Network, layer: LayerName) -> Layer:
    """The same, or any other submodule by its path, or a sown value by its name."""
    if isinstance(layer, Integral):
        return find(net, layer)
    every = _every_layer(net)
    by_end = [each for each in every if not each.has_weights and each.path[-1] == layer]
    is_path = any(layer in (each.name, each.path) for each in every)
    return by_end[0] if len(by_end) == 1 and not is_path else _named(every, layer)


def _named(every: tuple[Layer, ...], layer: LayerName) -> Layer:
    if isinstance(layer, Integral) and -len(every) <= int(layer) < len(every):
        return every[int(layer)]
    found = [each for each in every if layer in (each.name, each.path)]
    if len(found) == 1:
        return found[0]
    problem = f"Layer {layer!r} is called more than once" if found else f"No layer is {layer!r}"
    known = ", ".join(f"{each.index} or " * each.has_weights + repr(each.name) for each in every)
    raise NnprobeError(f"{problem}. In the order of their calls, the layers are: {known}.")


def first(net: Network, layer: LayerName | None = None) -> Layer:
    """The layer that reads the network's input, unless another is named."""
    if layer is not None:
        return find(net, layer)
    return _only([each for each in layers(net) if each.sources == {INPUT}], "reads the input")


def last(net: Network, layer: LayerName | None = None) -> Layer:
    """The layer that gives the logits, unless another is named."""
    if layer is not None:
        return find(net, layer)
    outputs = net.adapter.outputs
    found = [each for each in layers(net) if each.is_last and each.units == outputs]
    return _only(found, "gives the logits")


def last_hidden(net: Network, layer: LayerName | None = None) -> Layer:
    """The layer that the last one reads, unless another is named."""
    if layer is not None:
        return find(net, layer)
    sources = sorted(last(net).sources - {INPUT})
    if not sources:
        raise NotApplicable("This network has no hidden layer: its outputs read the input.")
    return _only([layers(net)[index] for index in sources], "feeds the last one")


def unit_names(net: Network, layer: Layer) -> tuple[str, ...]:
    """The classes for the layer that gives the logits, and otherwise the units' numbers."""
    if not layer.is_last or layer.units != net.adapter.outputs:
        return tuple(map(str, range(layer.units)))
    return output_names(net, layer.units)


def output_names(net: Network, count: int) -> tuple[str, ...]:
    """The names of the output units. A single unit speaks for the second class."""
    return net.task.output_names


def _only(candidates: list[Layer], role: str) -> Layer:
    """The one layer that has a ``role``, such as "reads the input"."""
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise NotApplicable(f"No Dense or Conv layer {role}.")
    choices = " or ".join(f"layer={each.name!r}" for each in candidates)
    raise NotApplicable(f"More than one layer {role}. Choose with {choices}.")


def weights(net: Network, layer: Layer) -> tuple[np.ndarray, Float[np.ndarray, " unit"]]:
    """Copies of a layer's kernel and bias, in Flax's layout. A missing bias is zero."""
    own = functools.reduce(lambda tree, name: tree[name], layer.path, net.params)
    bias = own.get("bias", np.zeros(layer.units))
    return np.array(own["kernel"], np.float32), np.array(bias, np.float32)


def in_blocks(
    net: Network,
    x: ArrayLike,
    measure: Callable[..., Any],
    *settings: Hashable,
    along: tuple[np.ndarray, ...] = (),
) -> Iterator[Any]:
    """``measure(wire, scaled_x, *along, *settings)``, compiled, for a block of ``x`` at a time.

    ``wire(scaled_x)`` gives the network's `Wiring`. ``measure`` is a module-level function, so
    that its compilation is reused, and returns arrays whose first axis is the example.
    """
    _every_layer(net)
    model, (x, scaling) = net.adapter, (net.scaling or Scaling()).for_device(net.inputs(x))
    if not len(x):
        raise NnprobeError("There are no examples: x is empty.")

    def measure_block(params: Any, state: Any, x: jax.Array, *along: jax.Array) -> Any:
        return measure(
            functools.partial(model.wiring, params, state), scaling(x), *along, *settings
        )

    apply = model.compiled((measure, scaling, settings), measure_block)
    rows = forward.rows_at_once(net, len(x))
    variables = jax.device_put((net.params, net.state))
    for part, result in forward.over_blocks(
        functools.partial(apply, *variables), [x, *along], rows
    ):
        count = part.stop - part.start
        yield jax.tree.map(lambda leaf, count=count: np.asarray(leaf, np.float32)[:count], result)


def values(net: Network, x: ArrayLike) -> list[Values]:
    """Every layer's inputs, sums and activations, each in its own shape. For a few examples."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *in_blocks(net, x, _every_value))


def _every_value(wire: Callable[..., Wiring], x: jax.Array) -> list[Values]:
    wiring = wire(x)
    return [wiring.values(layer.index) for layer in wiring.layers]


def activations(
    net: Network, x: ArrayLike, *, layer: LayerName = 0
) -> Float[np.ndarray, "example unit"]:
    """What a layer passes on, after its activation function; for the last layer, the logits.

    Args:
        net: One network.
        x: Inputs as a `Dataset` holds them.
        layer: A Dense or Conv layer's index, any submodule's path, or a sown name.

    Returns:
        A row for each example. A convolution has a column for each position and filter, before
        pooling.

    Example:
        >>> nnp.activations(net, data.test.x).shape
        (1000, 16)
    """
    index = find_any(net, layer).index
    return np.concatenate(list(in_blocks(net, x, _activations, index)))


def _activations(wire: Callable[..., Wiring], x: jax.Array, index: int) -> jax.Array:
    return wire(x).values(index).activations.reshape(len(x), -1)
