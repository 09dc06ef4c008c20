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
        if name == "scan":
            return _follow(eqn.params["jaxpr"], is_input, rule)
        cast = name == "convert_element_type" and np.dtype(eqn.params["new_dtype"]).kind in "iu"
        one_hot = name == "eq" and eqn.outvars[0].aval.size > min(  # type: ignore[attr-defined]
            var.aval.size if from_input else math.inf  # type: ignore[attr-defined]
            for var, from_input in zip(eqn.invars, is_input, strict=True)
        )
        found.append((cast and is_input[0]) or one_hot)
        moved = name in _MOVES and (any(is_input) if name == "concatenate" else is_input[0])
        return [moved] * len(eqn.outvars)

    inputs = [False] * (len(program.jaxpr.invars) - 1) + [True]
    _follow(program, inputs, rule)
    return any(found)


def vocabularies(program: ClosedJaxpr) -> np.ndarray:
    """For each value of an example, the rows of the smallest table that it indexes, or infinity."""
    return _table_sizes(program, len(program.jaxpr.invars) - 1).min(0)


def _table_sizes(program: Any, argument: int) -> np.ndarray:
    """`vocabularies` for each value of one of a program's arguments."""
    arguments = getattr(program, "jaxpr", program).invars
    shape = arguments[argument].aval.shape
    sizes = np.full(1 + math.prod(shape), np.inf)

    # What comes from the argument is a list, with an array of its places there, from 1.
    def rule(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
        name, places = eqn.primitive.name, [v[0] if type(v) is list else None for v in inputs]
        if name == "gather" and places[1] is not None and places[1].shape[-1] == 1:
            (axis,) = eqn.params["dimension_numbers"].start_index_map
            np.minimum.at(sizes, places[1], eqn.invars[0].aval.shape[axis])  # type: ignore[attr-defined]
        elif name == "scan":  # A sequence's first axis is the step, which the sizes broadcast over.
            for at, each in enumerate(places):
                if each is not None:
                    inner = _table_sizes(eqn.params["jaxpr"], at)
                    np.minimum.at(sizes, each, np.broadcast_to(inner, each.shape))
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

    inputs: list[Any] = [None] * len(arguments)
    inputs[argument] = [np.arange(1, len(sizes), dtype=np.int32).reshape(shape)]
    _follow(program, inputs, rule)
    return sizes[1:].reshape(shape)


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
    kind = _follow(program, inputs, rule)[0]
    return kind if isinstance(kind, str) and kind in ("softmax", "sigmoid") else None


def _follow(program: Any, inputs: list[Any], rule: tracing.Rule) -> list[Any]:
    """A program's outputs under ``rule``, which also sees the operations in calls and ``remat``."""

    def inside_remat(eqn: JaxprEqn, given: list[Any]) -> list[Any]:
        is_remat = eqn.primitive.name == "remat2"
        return _follow(eqn.params["jaxpr"], given, rule) if is_remat else rule(eqn, given)

    closed = program if isinstance(program, ClosedJaxpr) else ClosedJaxpr(program, ())
    return tracing.run(closed, inputs, inside_remat, inline=tracing.ALL_CALLS)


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
