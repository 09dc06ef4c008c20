"""What a module's traced program says about its inputs, its outputs and its size."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, jaxprs_in_params

from nnprobe.models import tracing

# Operations that move the values of their first input about, and change none.
_MOVES = frozenset(
    """broadcast_in_dim concatenate convert_element_type copy dynamic_slice gather pad reshape rev
    round slice split squeeze stop_gradient transpose unstack""".split()  # noqa: SIM905
)
_REARRANGES = (
    "broadcast_in_dim",
    "concatenate",
    "pad",
    "reshape",
    "rev",
    "slice",
    "squeeze",
    "transpose",
)


class Size(NamedTuple):
    """The work of a forward pass, for each example."""

    values: int  # in all intermediate arrays
    products: int  # multiplications in matrix products and convolutions
    patch_values: int  # in the convolutions' input patches


def size(program: ClosedJaxpr) -> Size:
    """How large a forward pass is."""
    examples = program.in_avals[-1].shape[0]  # type: ignore[attr-defined]
    return Size(*(int(count) // examples for count in _counts(program.jaxpr)))


def reads_tokens(program: ClosedJaxpr) -> bool:
    """Whether inputs become integers or one-hot rows as they are, which scaling would spoil."""
    found = []

    def rule(eqn: JaxprEqn, is_input: list[Any]) -> list[bool]:
        name, is_input = eqn.primitive.name, [value is True for value in is_input]
        cast = name == "convert_element_type" and np.dtype(eqn.params["new_dtype"]).kind in "iu"
        one_hot = name == "eq" and eqn.outvars[0].aval.size > min(  # type: ignore[attr-defined]
            var.aval.size if from_input else math.inf  # type: ignore[attr-defined]
            for var, from_input in zip(eqn.invars, is_input, strict=True)
        )
        found.append((cast and is_input[0]) or one_hot)
        moved = name in _MOVES and (any(is_input) if name == "concatenate" else is_input[0])
        return [moved] * len(eqn.outvars)

    inputs = [False] * (len(program.jaxpr.invars) - 1) + [True]
    tracing.run(program, inputs, rule, inline=tracing.ALL_CALLS, constant=lambda _: False)
    return any(found)


def vocabularies(program: ClosedJaxpr) -> np.ndarray:
    """For each value of an example, the rows of the smallest table that it indexes, or infinity."""
    shape = program.in_avals[-1].shape  # type: ignore[attr-defined]
    sizes = np.full(1 + math.prod(shape[1:]), np.inf)

    # What comes from the input is a list, with an array of its places in an example, from 1.
    def rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
        name, places = eqn.primitive.name, [v[0] if type(v) is list else None for v in inputs]
        if name == "gather" and places[1] is not None and places[1].shape[-1] == 1:
            (axis,) = eqn.params["dimension_numbers"].start_index_map
            np.minimum.at(sizes, places[1], eqn.invars[0].aval.shape[axis])  # type: ignore[attr-defined]
        elif name == "add" and places[0] is not None:
            return ["shifted"]
        elif name == "select_n" and isinstance(inputs[-1], str):  # JAX wraps negative indices.
            return [inputs[1]]
        elif name == "convert_element_type":
            return inputs
        elif name in _REARRANGES and any(each is not None for each in places):
            given = [
                np.zeros(var.aval.shape, np.int32) if each is None else each  # type: ignore[attr-defined]
                for var, each in zip(eqn.invars, places, strict=True)
            ]
            with jax.core.eval_context():
                return [[np.asarray(eqn.primitive.bind(*given, **eqn.params))]]
        return [None] * len(eqn.outvars)

    start = np.broadcast_to(np.arange(1, len(sizes), dtype=np.int32).reshape(shape[1:]), shape)
    inputs = [*[None] * (len(program.jaxpr.invars) - 1), [start]]
    tracing.run(program, inputs, rule, inline=tracing.ALL_CALLS)
    return sizes[1:].reshape(shape[1:])


def ending(program: ClosedJaxpr) -> str | None:
    """``"softmax"`` or ``"sigmoid"`` if that is the last thing that the module does."""

    def rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
        name, kinds = eqn.primitive.name, [v if isinstance(v, str) else None for v in inputs]
        kind = kinds[0] if name in _MOVES else {"logistic": "sigmoid", "exp": "exp"}.get(name)
        if name == "reduce_sum" and kinds == ["exp"]:
            kind = "sum of exp"
        if name == "div" and kinds == ["exp", "sum of exp"]:
            kind = "softmax"
        return [kind] * len(eqn.outvars)

    inputs = [None] * len(program.jaxpr.invars)
    kind = tracing.run(program, inputs, rule, inline=tracing.ALL_CALLS)[0]
    return kind if isinstance(kind, str) and kind in ("softmax", "sigmoid") else None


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
