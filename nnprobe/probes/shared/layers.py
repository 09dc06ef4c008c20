"""A network's sites and layers, and their values for many examples."""

import functools
from collections.abc import Callable, Hashable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models import edits
from nnprobe.models.adapter import Adapter
from nnprobe.models.graph import Operation
from nnprobe.models.sites import Site, matching, nearest
from nnprobe.models.wiring import INPUT, Layer, unit_axes
from nnprobe.results import forward
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trees import Tree, stacked

# What ``layer=`` takes: an index in call order, or a path as "Block_0/Dense_1" or as a tuple.
LayerName = int | str | tuple[str, ...]
_PRODUCTS = ("dot_general", "conv_general_dilated")


class Values(NamedTuple):
    """What a layer reads, its weighted sums, and what it passes on."""

    inputs: Any
    sums: Any
    activations: Any


class Pass(NamedTuple):
    """A network inside compiled code, where it takes scaled inputs."""

    model: Adapter
    params: Tree
    state: Tree

    def read(self, x: jax.Array, *names: str) -> list[jax.Array]:
        """Some sites' values."""
        values = self.model.run(self.params, self.state, x, names)[1]
        return [values[name] for name in names]

    def units(self, x: jax.Array, *names: str) -> list[Float[jax.Array, "example position unit"]]:
        """The same with one axis for the units. A head that gives a vector counts by its length."""
        found = []
        for name, value in zip(names, self.read(x, *names), strict=True):
            site = self.model.site(name)
            unit, within = unit_axes(site.read_axes)
            if within:
                value = jnp.sqrt(jnp.square(value).sum(within, keepdims=True) + 1e-30)
            value = jnp.moveaxis(value, (site.read_shape.index(None), unit), (0, -1))
            found.append(value.reshape(len(x), -1, value.shape[-1]))
        return found

    def changing(self, x: jax.Array, name: str) -> Callable[..., jax.Array]:
        """The logits as a function of ``(example, unit)`` factors and shifts for a site's units."""
        site, (value,) = self.model.site(name), self.read(x, name)
        axes = site.shape.index(None), unit_axes(site.axes)[0]

        def spread(per_unit: Any, rows: int) -> jax.Array:
            every = jnp.broadcast_to(per_unit, (len(x), site.shape[axes[1]]))
            every = every.repeat(rows // len(x), 0)
            return jnp.moveaxis(every[(..., *[None] * (len(site.axes) - 2))], (0, 1), axes)

        def logits(factor: Any = 1.0, shift: Any = 0.0) -> jax.Array:
            def edit(given: jax.Array, _steps: tuple) -> jax.Array:
                # Outside a scan the value is known, so the layers before it need not run again.
                given, rows = given if site.steps else value, given.shape[axes[0]]
                return given * spread(factor, rows) + spread(shift, rows)

            return self.model.run(self.params, self.state, x, edit=[(name, edit)])[0]

        return logits


def sites(net: Network | Sweep) -> pd.DataFrame:
    """The named values inside a network, which `Network.run` and the probes read and replace.

    Args:
        net: A network, or a sweep of one configuration.

    Returns:
        A row for each site, in the order of the calls: its ``name``, its ``shape``, with None for
        the number of examples, and the names of its ``axes``.

    Example:
        >>> nnp.sites(net)
                    name        shape             axes
        0  Dense_0/input  (None, 784)  (example, unit)
        1        Dense_0   (None, 16)  (example, unit)
        2  Dense_1/input   (None, 16)  (example, unit)
        3        Dense_1   (None, 10)  (example, unit)
    """
    model = adapter_of(net.single("sites").prototype if isinstance(net, Sweep) else net)
    rows = [(site.name, site.read_shape, site.read_axes) for site in model.sites.values()]
    return pd.DataFrame(rows, columns=["name", "shape", "axes"])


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
    found = adapter_of(net).wiring.layers
    if not found:
        raise NotApplicable(
            f"{net.adapter.name} calls no Dense, Linear or Conv layer that a probe can read. "
            "Values inside nn.scan or nn.vmap are read with site=; nnp.sites(net) lists them."
        )
    return found


def adapter_of(net: Network) -> Adapter:
    """The network's adapter. Anything but one `Network` is refused."""
    if not isinstance(net, Network):
        raise NotApplicable(
            f"This probe takes one Network, not a {type(net).__name__}. From a sweep, choose one "
            "with sweep.best() or sweep.network(seed=0, ...)."
        )
    return net.adapter


def find(net: Network, layer: LayerName) -> Layer:
    """The Dense or Conv layer with this index or path."""
    every = layers(net)
    if isinstance(layer, Integral) and -len(every) <= int(layer) < len(every):
        return every[int(layer)]
    found = [each for each in every if layer in (each.name, each.path, each.sums_site)]
    if len(found) == 1:
        return found[0]
    problem = f"Layer {layer!r} is called more than once" if found else f"No layer is {layer!r}"
    known = ", ".join(f"{each.index} or {each.sums_site!r}" for each in every)
    raise NnprobeError(f"{problem}. In the order of their calls, the layers are: {known}.")


def choose(
    net: Network, layer: LayerName | None, site: str | None, default: Callable[[Network], Layer]
) -> Layer:
    """The units that a probe of values reads, from its ``layer=`` or its ``site=``."""
    chosen = _chosen(net, layer, site, default)
    found = net.adapter.site(chosen.site)
    if found.shape.count(None) != 1 or ("row" in found.axes and not _is_in_order(net, found)):
        raise NotApplicable(
            f"{chosen.name!r} has the axes {found.axes}, and a probe needs one for the example and "
            "one for the unit. Network.run reads any site."
        )
    return chosen


def random_inputs(net: Network, count: int) -> np.ndarray:
    """Inputs that scale to normal noise, or tokens of 0 and 1. They are the same on every call."""
    noise = np.random.default_rng(0).normal(size=(count, *net.input_shape))
    return (
        (noise > 0).astype(int)
        if net.adapter.reads_tokens
        else (net.scaling or Scaling()).undo(noise)
    )


def _is_in_order(net: Network, site: Site) -> bool:
    """Whether each example's rows stand together, as after ``x.reshape(-1, ...)``."""
    x, (params, state) = random_inputs(net, 2), stacked([(net.params, net.state)])
    both, swapped = (
        forward.run(net, params, state, each, [site.name])[1][site.name][0] for each in (x, x[::-1])
    )
    axis = site.read_shape.index(None)
    return np.allclose(np.roll(both, both.shape[axis] // 2, axis), swapped, 1e-2, 1e-3)


def _chosen(
    net: Network, layer: LayerName | None, site: str | None, default: Callable[[Network], Layer]
) -> Layer:
    model = adapter_of(net)
    if site is not None and layer is not None:
        raise NnprobeError(f"Give layer={layer!r} or site={site!r}, but not both.")
    if site is not None:
        return _at_site(model, site)
    if layer is None:
        return default(net)
    name = "/".join(layer) if isinstance(layer, tuple) else layer
    if not isinstance(name, str) or any(name in (e.name, e.sums_site) for e in model.wiring.layers):
        return find(net, layer)
    by_end = [each for each in model.sites if each.endswith(f"/{name}")]
    if name not in model.sites and len(by_end) != 1:
        raise NnprobeError(f"No layer is {layer!r}. {nearest(model.sites, name)}")
    return _at_site(model, name if name in model.sites else by_end[0])


def _at_site(model: Adapter, name: str) -> Layer:
    site, *others = matching(model.sites, [name])
    if others:
        names = ", ".join(repr(each.name) for each in (site, *others))
        raise NnprobeError(f"This probe reads one site, but {name!r} matches {names:.300}.")
    if len(site.axes) < 2:
        raise NotApplicable(f"{site.name!r} has no axis for units. Network.run reads any site.")
    return model.wiring.layer_at(site)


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


def last_hidden(net: Network) -> Layer:
    """The layer that the last one reads. After a skip connection or a cell, the last's input."""
    output, wiring = last(net), net.adapter.wiring
    sources = output.sources - {INPUT}
    if wiring.sources[wiring.values[output.input_site]] == {INPUT}:
        raise NotApplicable("This network has no hidden layer: its outputs read the input.")
    return (
        layers(net)[min(sources)] if len(sources) == 1 else _at_site(net.adapter, output.input_site)
    )


def unit_names(net: Network, layer: Layer) -> tuple[str, ...]:
    """The classes for the layer that gives the logits, and otherwise the units' numbers."""
    if not layer.is_last or layer.units != net.adapter.outputs:
        return tuple(map(str, range(layer.units)))
    return net.task.output_names


def vocabulary(net: Network) -> tuple[str, ...] | None:
    """The names of the input's tokens, which are none if unknown. None for other inputs."""
    if not net.adapter.reads_tokens:
        return None
    return net.task.output_names if len(net.adapter.output_shape) == 2 else ()


def _only(candidates: list[Layer], role: str) -> Layer:
    """The one layer that has a ``role``, such as "reads the input"."""
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise NotApplicable(
            f"No Dense or Conv layer {role}. nnp.sites(net) lists what site= takes."
        )
    choices = " or ".join(f"layer={each.name!r}" for each in candidates)
    raise NotApplicable(f"More than one layer {role}. Choose with {choices}.")


def weights(net: Network, layer: Layer) -> tuple[np.ndarray, Float[np.ndarray, " unit"]]:
    """Copies of the kernel and bias that a layer applies, in Flax's layout. No bias is zero.

    They are not the stored ones under ``WeightNorm`` or ``SpectralNorm``, or with a mask.
    """
    stored = functools.reduce(lambda tree, name: tree[name], layer.path, net.params)
    kernel, bias = stored["kernel"], stored.get("bias", np.zeros(layer.units))
    if (product := _product_with_computed_kernel(net.adapter, layer)) is not None:
        model, sums = net.adapter, net.adapter.wiring.values[layer.sums_site]

        def applied(params: Tree, state: Tree) -> tuple[jax.Array, jax.Array]:
            state = {name: tree for name, tree in state.items() if name != edits.MEMBER}
            x, computed = jnp.zeros((2, *model.input_shape)), product.inputs[1]
            only_bias = {product.outputs[0]: [lambda value, _: jnp.zeros_like(value)]}
            found = model.wiring.graph.run((params, state, x), {computed, sums}, only_bias)[1]
            return found[computed], found[sums].reshape(-1, layer.units)[0]

        found, bias = model.compiled(("weights", sums), applied)(net.params, net.state)
        kernel = np.reshape(found, kernel.shape)
    return np.array(kernel, np.float32), np.array(bias, np.float32)


def _product_with_computed_kernel(model: Adapter, layer: Layer) -> Operation | None:
    """The layer's product or convolution, unless its kernel is a parameter as it is stored."""
    top, stored = model.wiring.graph.top, set(model.wiring.graph.top.inputs)
    first, last = (model.wiring.values[name] for name in (layer.input_site, layer.sums_site))
    for operation in top.operations:
        name = operation.eqn and operation.eqn.primitive.name
        if name == "convert_element_type" and operation.inputs[0] in stored:
            stored.update(operation.outputs)
        elif name in _PRODUCTS and first < operation.outputs[0] < last:
            return None if operation.inputs[1] in stored else operation
    return None


def in_blocks(
    net: Network,
    x: ArrayLike,
    measure: Callable[..., Any],
    *settings: Hashable,
    along: tuple[np.ndarray, ...] = (),
) -> Iterator[Any]:
    """``measure(a Pass, scaled_x, *along, *settings)``, compiled, for a block of ``x`` at a time.

    ``measure`` is a module-level function, so that its compilation is reused, and returns arrays
    whose first axis is the example.
    """
    model, (x, scaling) = adapter_of(net), (net.scaling or Scaling()).for_device(net.inputs(x))
    if not len(x):
        raise NnprobeError("There are no examples: x is empty.")

    def measure_block(params: Any, state: Any, x: jax.Array, *along: jax.Array) -> Any:
        return measure(Pass(model, params, state), scaling(x), *along, *settings)

    apply = model.compiled((measure, scaling, settings), measure_block)
    rows = forward.rows_at_once(net, len(x))
    variables = net.params, net.state
    if rows < len(x):  # For one block, the call itself moves them sooner.
        variables = jax.device_put(variables)
    for part, result in forward.over_blocks(
        functools.partial(apply, *variables), [x, *along], rows
    ):
        count = part.stop - part.start
        yield jax.tree.map(lambda leaf, count=count: np.asarray(leaf, np.float32)[:count], result)


def values(net: Network, x: ArrayLike) -> list[Values]:
    """Every layer's inputs, sums and activations, each in its own shape. For a few examples."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *in_blocks(net, x, _every_value))


def _every_value(net: Pass, x: jax.Array) -> list[Values]:
    every = net.model.wiring.layers
    found = net.read(x, *(n for e in every for n in (e.input_site, e.sums_site, e.site)))
    return [Values(*found[start : start + 3]) for start in range(0, len(found), 3)]


def activations(
    net: Network, x: ArrayLike, *, layer: LayerName | None = None, site: str | None = None
) -> Float[np.ndarray, "example *unit"]:
    """What a layer passes on, after its activation function; for the last layer, the logits.

    Args:
        net: One network.
        x: Inputs as a `Dataset` holds them.
        layer: A Dense or Conv layer's index or path. By default the first.
        site: In its place, any name from `sites`.

    Returns:
        A row for each example. A site keeps its shape. A layer is flattened: a convolution has a
        column for each position and filter, before pooling.

    Example:
        >>> nnp.activations(net, data.test.x).shape
        (1000, 16)
    """
    chosen = choose(net, layer, site, lambda net: find(net, 0))
    found = np.concatenate(list(in_blocks(net, x, by_example, chosen.site)))
    return found if site else found.reshape(len(found), -1)


def by_example(net: Pass, x: jax.Array, name: str) -> jax.Array:
    """For `in_blocks`: a site's value, with the example's axis first."""
    value = jnp.moveaxis(net.read(x, name)[0], net.model.site(name).read_shape.index(None), 0)
    return value if len(value) == len(x) else value.reshape(len(x), -1, *value.shape[1:])


def with_sums(net: Pass, x: jax.Array, layer: Layer) -> list[jax.Array]:
    """For `in_blocks`: a layer's activations and sums, as ``(example, position, unit)``."""
    return net.units(x, layer.site, layer.sums_site)
