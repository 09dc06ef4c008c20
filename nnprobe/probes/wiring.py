"""How any Flax module's layers are connected, read from the program that JAX traces for it.

Flax reports each call of a Dense or Conv layer, but not the plain functions between them. The
traced program has those: a layer's activations are the last value of its sums' shape that comes
from those sums alone. That takes in normalisation, and stops before pooling or a skip connection.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.core.tracers import current_trace
from jax.extend.core import jaxpr_as_fun

from nnprobe.models.calling import evaluate
from nnprobe.trees import Tree

INPUT = -1  # Among a layer's sources: the network's input.
_MATRIX = -2  # A weight matrix that belongs to no Dense or Conv layer.


@dataclass(frozen=True)
class Layer:
    """One call of a Dense or Conv layer. Shapes are those of one example.

    ``sources`` holds the index of each layer that this one reads directly, or `INPUT`.
    ``is_last`` tells whether its values reach the logits through no other layer.
    """

    index: int
    path: tuple[str, ...]
    is_convolution: bool
    input_shape: tuple[int, ...]
    shape: tuple[int, ...]
    sources: frozenset[int]
    is_last: bool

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


class Wiring:
    """A module traced on a batch of scaled inputs. It can be built and used inside `jax.jit`."""

    def __init__(self, model: nn.Module, params: Tree, state: Tree, x: Any) -> None:
        self._function = lambda params, state, x, *_: _record(model, params, state, x, modules)
        self._arguments = (params, state, x)
        modules: list[nn.Module] = []
        self._program = jax.make_jaxpr(self._function)(*self._arguments)
        logits, *ends = self._program.jaxpr.outvars
        sources, self._activations = _follow(self._program.jaxpr)
        self.layers = tuple(
            Layer(
                index,
                tuple(module.path),
                isinstance(module, nn.Conv),
                *(var.aval.shape[1:] for var in ends[2 * index : 2 * index + 2]),
                frozenset(sources(ends[2 * index]) - {_MATRIX}),
                index in sources(logits),
            )  # type: ignore[call-arg]
            for index, module in enumerate(modules)
        )

    def values(self, index: int) -> Values:
        """One layer's values."""
        ends = self._program.jaxpr.outvars[1 + 2 * index : 3 + 2 * index]
        wanted = [*ends, self._activations[index]]
        return Values(*_run(self._program, self._arguments, outvars=wanted))

    def logits_given(self, index: int, activations: jax.Array) -> jax.Array:
        """The logits when a layer passes on ``activations`` in place of its own."""
        arguments = (*self._arguments, activations)
        program = jax.make_jaxpr(self._function)(*arguments)
        own = _follow(program.jaxpr, inputs_at=-2)[1][index]

        def swap(variables: Iterable) -> list:
            return [program.jaxpr.invars[-1] if var is own else var for var in variables]

        eqns = [eqn.replace(invars=swap(eqn.invars)) for eqn in program.jaxpr.eqns]
        return _run(program, arguments, eqns=eqns, outvars=swap(program.jaxpr.outvars[:1]))[0]


def _record(model: nn.Module, params: Tree, state: Tree, x: Any, modules: list) -> list:
    """The logits, then each layer's inputs and sums. ``modules`` receives the layers."""
    ends: list = []
    modules.clear()
    outermost = current_trace()

    def watch(call: Callable, args: tuple, kwargs: Tree, context: Any) -> Any:
        before = len(modules)
        sums = call(*args, **kwargs)
        is_layer = isinstance(context.module, nn.Dense | nn.Conv)
        # Values inside nn.scan, nn.remat and their like cannot be taken out of them.
        in_reach = current_trace() == outermost and len(modules) == before
        if is_layer and in_reach and context.method_name == "__call__":
            modules.append(context.module)
            ends.extend([args[0] if args else kwargs["inputs"], sums])
        return sums

    with nn.intercept_methods(watch), jax.default_matmul_precision("highest"):
        return [evaluate(model, params, state, x), *ends]


def _follow(jaxpr: Any, inputs_at: int = -1) -> tuple[Callable[[Any], set[int]], list]:
    """A function from a variable to the layers it comes from, and each layer's activations."""
    activations = list(jaxpr.outvars[2::2])
    layer_of = {id(var): index for index, var in enumerate(activations)}
    known = {id(var): {_MATRIX} for var in jaxpr.invars if var.aval.ndim > 1}
    known[id(jaxpr.invars[inputs_at])] = {INPUT}

    def sources(var: Any) -> set[int]:
        return known.get(id(var), set())

    for eqn in jaxpr.eqns:
        found = set().union(*map(sources, eqn.invars))
        for var in eqn.outvars:
            known[id(var)] = {layer_of[id(var)]} if id(var) in layer_of else found
            if len(found) == 1 and (index := min(found)) >= 0:
                same_shape = var.aval.shape == activations[index].aval.shape
                if same_shape and jnp.issubdtype(var.aval.dtype, jnp.floating):
                    activations[index] = var
    return sources, activations


def _run(program: Any, arguments: tuple, **changes: Any) -> list:
    changed = program.replace(jaxpr=program.jaxpr.replace(**changes))
    return jaxpr_as_fun(changed)(*jax.tree.leaves(arguments))
