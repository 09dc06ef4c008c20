"""Which sites a probe reads when it is given a layer, or nothing.

Flax reports each call of a Dense or Conv layer, but not the plain functions between them. The
graph has those: a layer's activations are the last value of its sums' shape that comes from those
sums alone. That takes in normalisation, and stops before pooling or a skip connection.
"""

import collections
import dataclasses
from dataclasses import dataclass

import jax.numpy as jnp

from nnprobe.models.graph import Graph
from nnprobe.models.marks import WEIGHTED
from nnprobe.models.sites import Site

INPUT = -1  # Among a layer's sources: the network's input.
_MATRIX = -2  # A weight matrix that belongs to no Dense or Conv layer.
# After a layer's site: the value that it passes on, which often has no name in the module.
ACTIVATIONS = ":activations"


@dataclass(frozen=True)
class Layer:
    """One call of a Dense or Conv layer, or the units of a site. Shapes are of one example.

    Attributes:
        index: Its position among the Dense and Conv layers. A site has that of the layer whose
            activations it holds, or a higher one.
        path: Where its weights are in ``params``, or the parts of a site's name.
        is_convolution: Whether it has filters for weights.
        input_shape, shape: What it reads, and what it gives, with the units last.
        sources: The index of each layer that it reads directly, or -1 for the network's input.
        is_last: Whether its values reach the logits through no other layer.
        site, sums_site, input_site: The sites of its activations, weighted sums and input.
        unit: What one of its units is: ``"unit"``, ``"filter"``, ``"channel"`` or ``"head"``.

    Example:
        >>> [(layer.name, layer.units) for layer in nnp.layers(net)]
        [('Dense_0', 16), ('Dense_1', 10)]
    """

    index: int
    path: tuple[str, ...]
    is_convolution: bool
    input_shape: tuple[int, ...]
    shape: tuple[int, ...]
    sources: frozenset[int]
    is_last: bool
    site: str
    sums_site: str
    input_site: str
    unit: str = "unit"

    @property
    def name(self) -> str:
        """The path as ``layer=`` takes it, such as ``"Block_0/Dense_1"``."""
        return "/".join(self.path)

    @property
    def units(self) -> int:
        """The number of units, filters or heads."""
        return self.shape[-1]


class Wiring:
    """A graph's Dense and Conv layers, but for those inside ``scan`` and ``vmap``.

    Attributes:
        layers: In the order of their calls.
        values: The number in the graph of each site's value, and of each layer's activations.
        sources: For each value, the layers that it comes from through no other layer.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.values = {name: place.value for name, place in graph.places.items()}
        inputs = {p.mark.call: name for name, p in graph.places.items() if p.mark.kind == "input"}
        calls = [
            (name, inputs.get(mark.call, name), mark)
            for name, (value, mark, steps) in graph.places.items()
            if mark.kind in WEIGHTED and not steps and mark.ndim == graph.avals[value].ndim
        ]
        activations = self._follow([self.values[name] for name, _, _ in calls])
        self.values |= {call[0] + ACTIVATIONS: activations[n] for n, call in enumerate(calls)}
        self.layers = tuple(
            Layer(
                index,
                mark.path,
                mark.kind == "convolution",
                graph.avals[self.values[given]].shape[1:],
                graph.avals[self.values[name]].shape[1:],
                frozenset(self.sources[self.values[given]] - {_MATRIX}),
                index in self.sources[graph.top.outputs[0]],
                name + ACTIVATIONS,
                name,
                given,
                unit="filter" if mark.kind == "convolution" else "unit",
            )
            for index, (name, given, mark) in enumerate(calls)
        )

    def layer_at(self, site: Site) -> Layer:
        """A site as a layer. One that holds a layer's activations has its weights and sums."""
        name, path = site.name, tuple(site.name.split("/"))
        for layer in self.layers:
            if self.unmarked(self.values[layer.site]) == self.unmarked(self.values[name]):
                return dataclasses.replace(layer, path=path, site=name)
        unit, within = unit_axes(site.read_axes)
        order = [n for n in range(len(site.read_axes)) if n not in (unit, *within)] + [unit]
        shape = tuple(size for n in order if (size := site.read_shape[n]) is not None)
        index, kind = len(self.values), site.read_axes[unit]
        return Layer(index, path, False, shape, shape, frozenset(), False, name, name, name, kind)

    def unmarked(self, value: int) -> int:
        """The value that some marks have passed on as this one."""
        return self._originals.get(value, value)

    def last_dense_path(self) -> tuple[str, ...] | None:
        """The path of a Dense layer that is called once, and whose sums are the logits."""
        graph, value = self.graph, self.graph.top.outputs[0]
        for eqn, inputs, outputs, _ in reversed(graph.top.operations):
            name = eqn.primitive.name if eqn else "reshape"
            if value in outputs and (
                name in ("broadcast_in_dim", "reshape", "squeeze")
                or (name == "slice" and graph.avals[inputs[0]] == graph.avals[value])
            ):
                value = inputs[0]
        paths = [layer.path for layer in self.layers]
        for layer in self.layers:
            gives_logits = self.unmarked(self.values[layer.sums_site]) == value
            if gives_logits and len(layer.shape) == 1 and paths.count(layer.path) == 1:
                return layer.path
        return None

    def _follow(self, sums: list[int]) -> list[int]:
        """Find every value's sources, and give each layer's activations."""
        graph, top, activations = self.graph, self.graph.top, list(sums)
        self.sources = collections.defaultdict[int, set[int]](set)
        self.sources |= {value: {_MATRIX} for value in top.inputs if graph.avals[value].ndim > 1}
        self.sources[top.inputs[-1]] = {INPUT}
        self._originals: dict[int, int] = {}
        used = [each for each in top.operations if graph.needed.intersection(each.outputs)]
        uses = collections.Counter(value for each in used for value in each.inputs)
        for eqn, inputs, outputs, _ in top.operations:
            found = set().union(*(self.sources[value] for value in inputs))
            for value in outputs:
                self.sources[value] = {sums.index(value)} if value in sums else found
                if eqn is None:
                    self._originals[value] = self.unmarked(inputs[0])
                if value not in graph.needed or len(found) != 1 or (index := min(found)) < 0:
                    continue
                aval = graph.avals[value]
                # A mark on one of several branches would leave the others out of an edit.
                if (eqn or (inputs[0] == activations[index] and uses[inputs[0]] == 1)) and (
                    aval.shape == graph.avals[sums[index]].shape
                    and jnp.issubdtype(aval.dtype, jnp.floating)
                ):
                    activations[index] = value
        return activations


def unit_axes(axes: tuple[str, ...]) -> tuple[int, tuple[int, ...]]:
    """The axis whose entries are a site's units, and any axis that lies within one unit."""
    if "head" not in axes:
        return max(n for n, name in enumerate(axes) if name not in ("example", "row")), ()
    return axes.index("head"), tuple(n for n, name in enumerate(axes) if name == "unit")
