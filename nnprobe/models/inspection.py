"""What a module's traced program says about its inputs, its outputs and its size."""

import math
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, jaxprs_in_params

from nnprobe.models import tracing
from nnprobe.models.wiring import Graph

# Operations that move the values of their first input about, and change none.
_MOVES = frozenset(
    """broadcast_in_dim concatenate convert_element_type copy dynamic_slice gather pad reshape rev
    round slice split squeeze stop_gradient transpose unstack""".split()  # noqa: SIM905
)


class Size(NamedTuple):
    """The work of a forward pass, for each example."""

    values: int  # in all intermediate arrays
    products: int  # multiplications in matrix products and convolutions
    patch_values: int  # in the convolutions' input patches


def size(graph: Graph) -> Size:
    """How large a forward pass is."""
    return Size(*(int(count) // graph.batch_size for count in _counts(graph.program.jaxpr)))


def reads_tokens(graph: Graph) -> bool:
    """Whether inputs become integers or one-hot rows as they are, which scaling would spoil."""
    found = []

    def rule(eqn: JaxprEqn, is_input: list[Any]) -> list[bool]:
        name, is_input = eqn.primitive.name, [value is True for value in is_input]
        cast = name == "convert_element_type" and np.dtype(eqn.params["new_dtype"]).kind in "iu"
        one_hot = name == "eq" and eqn.outvars[0].aval.size > min(  # type: ignore[attr-defined]
            var.aval.size if own else math.inf  # type: ignore[attr-defined]
            for var, own in zip(eqn.invars, is_input, strict=True)
        )
        found.append((cast and is_input[0]) or one_hot)
        moved = name in _MOVES and (any(is_input) if name == "concatenate" else is_input[0])
        return [moved] * len(eqn.outvars)

    inputs = [False] * (len(graph.program.jaxpr.invars) - 1) + [True]
    tracing.run(graph.program, inputs, rule, inline=tracing.ALL_CALLS, constant=lambda _: False)
    return any(found)


def ending(graph: Graph) -> str | None:
    """``"softmax"`` or ``"sigmoid"`` if that is the last thing that the module does."""

    def rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
        name, kinds = eqn.primitive.name, [v if isinstance(v, str) else None for v in inputs]
        kind = kinds[0] if name in _MOVES else {"logistic": "sigmoid", "exp": "exp"}.get(name)
        if name == "reduce_sum" and kinds == ["exp"]:
            kind = "sum of exp"
        if name == "div" and kinds == ["exp", "sum of exp"]:
            kind = "softmax"
        return [kind] * len(eqn.outvars)

    inputs = [None] * len(graph.program.jaxpr.invars)
    kind = tracing.run(graph.program, inputs, rule, inline=tracing.ALL_CALLS)[0]
    return kind if isinstance(kind, str) and kind in ("softmax", "sigmoid") else None


def last_dense_path(graph: Graph) -> tuple[str, ...] | None:
    """The path of a Dense layer that is called once, and whose sums are the logits."""
    var = graph.logits
    for eqn in reversed(graph.program.jaxpr.eqns):
        if var in eqn.outvars and eqn.primitive.name in ("broadcast_in_dim", "reshape", "squeeze"):
            var = eqn.invars[0]
        elif var in eqn.outvars and eqn.primitive.name == "slice":
            var = eqn.invars[0] if eqn.invars[0].aval == var.aval else var
    paths = [layer.path for layer in graph.layers]
    for layer, sums in zip(graph.layers, graph.sums, strict=True):
        is_dense = layer.has_weights and len(layer.shape) == 1
        if is_dense and sums is var and paths.count(layer.path) == 1:
            return layer.path
    return None


def is_in_training(program: ClosedJaxpr, outputs_before_state: int) -> tuple[int, int]:
    """How often a pass draws random numbers, and how many arrays of its state it changes."""
    jaxpr = program.jaxpr
    given = set(map(id, jaxpr.invars))
    changed = sum(id(var) not in given for var in jaxpr.outvars[outputs_before_state:])
    return _draws(jaxpr), changed


def _draws(jaxpr: Any) -> int:
    return sum(
        (eqn.primitive.name == "random_bits") + sum(map(_draws, jaxprs_in_params(eqn.params)))
        for eqn in jaxpr.eqns
    )


def _counts(jaxpr: Any) -> np.ndarray:
    """Values made, multiplications in products, and values in patches."""
    counts = np.zeros(3)
    for eqn in jaxpr.eqns:
        made = sum(math.prod(getattr(var.aval, "shape", ())) for var in eqn.outvars)
        counts[0] += made
        if eqn.primitive.name == "dot_general":
            summed = eqn.params["dimension_numbers"][0][0]
            counts[1] += made * math.prod(eqn.invars[0].aval.shape[axis] for axis in summed)
        elif eqn.primitive.name == "conv_general_dilated":
            kernel = eqn.invars[1].aval
            filters = kernel.shape[eqn.params["dimension_numbers"].rhs_spec[0]]
            counts[1:] += made * kernel.size / filters / np.array([1, filters])
        for inner in jaxprs_in_params(eqn.params):
            counts[1:] += _counts(inner)[1:] * eqn.params.get("length", 1)
    return counts
