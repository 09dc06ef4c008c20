"""How a module's layers are connected, read from the program that JAX traces for it.

Flax reports each call of a Dense or Conv layer, but not the plain functions between them. The
traced program has those: a layer's activations are the last value of its sums' shape that comes
from those sums alone. That takes in normalisation, and stops before pooling or a skip connection.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nnprobe.models import tracing
from nnprobe.models.modes import Call
from nnprobe.trees import Tree

INPUT = -1  # Among a layer's sources: the network's input.
_MATRIX = -2  # A weight matrix that belongs to no Dense or Conv layer.


@dataclass(frozen=True)
class Layer:
    """One call of a Dense or Conv layer, or of another submodule. Shapes are of one example.

    Attributes:
        index: Its position in the order of the calls. Those without weights come after the rest.
        path: Where its weights are in ``params``.
        is_convolution: Whether its units are filters.
        input_shape, shape: What it reads, and what it gives.
        sources: The index of each layer that it reads directly, or -1 for the network's input.
        is_last: Whether its values reach the logits through no other layer.
        has_weights: False for a submodule that is no Dense or Conv layer, and for a sown value.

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
    has_weights: bool = True

    @property
    def name(self) -> str:
        """The path as ``layer=`` takes it, such as ``"Block_0/Dense_1"``."""
        return "/".join(self.path)

    @property
    def units(self) -> int:
        """The number of units, or of filters."""
        return self.shape[-1]


class Values(NamedTuple):
    """What a layer reads, its weighted sums, and what it passes on."""

    inputs: Any
    sums: Any
    activations: Any


class Graph:
    """A module in evaluation mode, traced on one batch size.

    ``watched(params, state, x)`` gives the logits and the submodules' calls.
    """

    def __init__(self, watched: Callable, params: Tree, state: Tree, x: Any) -> None:
        calls: list[Call] = []

        def ends(*args: Any) -> list:
            logits, found = watched(*args)
            calls.extend(each for each in found if each.kind != "other")
            calls.extend(each for each in found if _is_other_layer(each, x.shape[0]))
            pairs = [(c.output if c.kind == "other" else c.inputs, c.output) for c in calls]
            return [logits, *(value for pair in pairs for value in pair)]

        self.batch_size = x.shape[0]
        self.program = tracing.trace(ends, params, state, x)
        outputs = self.program.jaxpr.outvars
        self.logits, self.inputs, self.sums = outputs[0], outputs[1::2], outputs[2::2]
        weighted = sum(each.kind != "other" for each in calls)
        sources, activations = _follow(self.program.jaxpr, self.sums[:weighted])
        self.activations = [*activations, *self.sums[weighted:]]
        self.layers = tuple(
            Layer(
                index,
                call.path,
                call.kind == "convolution",
                call.output.shape[1:] if call.kind == "other" else call.inputs.shape[1:],
                call.output.shape[1:],
                frozenset(sources(self.inputs[index]) - {_MATRIX}),
                index in sources(self.logits),
                index < weighted,
            )
            for index, call in enumerate(calls)
        )


class Wiring:
    """A `Graph` with weights and a batch of scaled inputs. It can be used inside `jax.jit`."""

    def __init__(self, graph: Graph, params: Tree, state: Tree, x: Any) -> None:
        self._graph, self._weights, self._x = graph, jax.tree.leaves((params, state)), x
        self.layers = tuple(layer for layer in graph.layers if layer.has_weights)

    def logits(self) -> jax.Array:
        """The network's logits."""
        return self._run([self._graph.logits])[0]

    def values(self, index: int) -> Values:
        """One layer's values."""
        graph = self._graph
        return Values(
            *self._run([graph.inputs[index], graph.sums[index], graph.activations[index]])
        )

    def logits_given(self, index: int, activations: jax.Array) -> jax.Array:
        """The logits when a layer passes on ``activations`` in place of its own."""
        return self._run([self._graph.logits], self._graph.activations[index], activations)[0]

    def _run(self, wanted: Sequence[Any], replaced: Any = None, given: Any = None) -> list:
        graph, count = self._graph, len(self._x)

        def on_batch(x: jax.Array, given: Any) -> list:
            def rule(eqn: Any, inputs: list) -> list:
                pairs = zip(eqn.outvars, tracing.bind(eqn, inputs), strict=True)
                return [given if var is replaced else value for var, value in pairs]

            return tracing.run(graph.program, [*self._weights, x], rule, wanted=wanted)

        if count == graph.batch_size:
            return on_batch(self._x, given)
        rows = jnp.arange(count + -count % graph.batch_size).reshape(-1, graph.batch_size) % count
        results = jax.vmap(on_batch)(*jax.tree.map(lambda a: a[rows], (self._x, given)))
        return [result.reshape(-1, *result.shape[2:])[:count] for result in results]


def _is_other_layer(call: Call, examples: int) -> bool:
    shape: tuple[int, ...] = getattr(call.output, "shape", ())
    return call.kind == "other" and bool(call.path) and len(shape) > 1 and shape[0] == examples


def _follow(jaxpr: Any, sums: Sequence[Any]) -> tuple[Callable[[Any], set[int]], list]:
    """A function from a variable to the layers it comes from, and each layer's activations."""
    activations = list(sums)
    layer_of = {id(var): index for index, var in enumerate(activations)}
    known = {id(var): {_MATRIX} for var in jaxpr.invars if var.aval.ndim > 1}
    known[id(jaxpr.invars[-1])] = {INPUT}

    def sources(var: Any) -> set[int]:
        return known.get(id(var), set())

    needed = {id(jaxpr.outvars[0])}  # for the logits, unlike a value that is only sown
    for eqn in reversed(jaxpr.eqns):
        if needed.intersection(map(id, eqn.outvars)):
            needed.update(map(id, eqn.invars))
    for eqn in jaxpr.eqns:
        found = set().union(*map(sources, eqn.invars))
        for var in eqn.outvars:
            known[id(var)] = {layer_of[id(var)]} if id(var) in layer_of else found
            if id(var) in needed and len(found) == 1 and (index := min(found)) >= 0:
                same_shape = var.aval.shape == activations[index].aval.shape
                if same_shape and jnp.issubdtype(var.aval.dtype, jnp.floating):
                    activations[index] = var
    return sources, activations
