"""The changes to a network's weights that leave its function as it is.

Hidden units can be put in any order. A ReLU unit's incoming weights can be multiplied by a
positive number, and its outgoing ones divided by it. A tanh or sigmoid unit can be turned round,
since tanh(−z) = −tanh(z) and σ(−z) = 1 − σ(z), unless max pooling follows.
"""

from collections.abc import Callable, Sequence

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Float, Int

from nnprobe.models.activations import ACTIVATIONS
from nnprobe.models.built_in import UnitGroup
from nnprobe.models.marks import Path
from nnprobe.trees import Tree, Weights

# The activations that can be turned round, each with the value that it turns about.
MIDDLES = {"tanh": 0.0, "sigmoid": 0.5}
# The activations that pass a positive factor on.
HOMOGENEOUS = ("relu", "leaky_relu")

_BALANCING_ROUNDS = 30
_TINY = 1e-6

Arrays = dict[Path, np.ndarray]  # A network's variables, each with its collection first.


def to_arrays(params: Tree, state: Tree) -> Arrays:
    """Every variable in float64."""
    return {p: a.astype(float) for p, a in flatten_dict({"params": params, **state}).items()}


def to_weights(arrays: Arrays, like: Weights) -> Weights:
    """The inverse of `to_arrays`."""
    state = unflatten_dict(arrays)
    return jax.tree.map(lambda a, b: a.astype(b.dtype), (state.pop("params"), state), like)


def activation_name(sums: np.ndarray, values: np.ndarray) -> str:
    """The known function, or ``"linear"``, that gives ``values`` from ``sums``. Empty if none."""
    few = np.linspace(0, len(sums) - 1, 64).astype(int)
    known: dict[str, Callable] = {**ACTIVATIONS, "linear": np.asarray}
    fits = (name for name, f in known.items() if np.allclose(f(sums[few]), values[few], atol=1e-5))
    return next(fits, "")


def size(arrays: Arrays, group: UnitGroup) -> int:
    """The number of units in a group."""
    return arrays["params", *group.writers[0], "kernel"].shape[-1]


def moved(
    arrays: Arrays,
    group: UnitGroup,
    order: Int[np.ndarray, " unit"] | slice,
    factor: Float[np.ndarray, " unit"],
    middle: float = 0.0,
) -> Arrays:
    """The same function with a group's units in a new ``order``, then each times its ``factor``.

    ``middle`` is from `MIDDLES`.
    """
    arrays, units = dict(arrays), len(factor)
    for path in _incoming(arrays, group):
        arrays[path] = (arrays[path].reshape(-1, units)[:, order] * factor).reshape(
            arrays[path].shape
        )
    for layer in group.readers:
        kernel, bias = ("params", *layer, "kernel"), ("params", *layer, "bias")
        outgoing = arrays[kernel].reshape(-1, units, arrays[kernel].shape[-1])[:, order]
        arrays[kernel] = (outgoing / factor[:, None]).reshape(arrays[kernel].shape)
        if bias in arrays:
            arrays[bias] = arrays[bias] + 2 * middle * outgoing[:, factor < 0].sum((0, 1))
    return arrays


def incoming(
    arrays: Arrays, group: UnitGroup, without: Sequence[Path] = ()
) -> Float[np.ndarray, "unit weight"]:
    """The parameters that make each unit, ``without`` the kernels of some layers."""
    units, left_out = size(arrays, group), [("params", *layer, "kernel") for layer in without]
    paths = (p for p in _incoming(arrays, group) if p[0] == "params" and p not in left_out)
    return np.vstack([np.empty((0, units)), *(arrays[p].reshape(-1, units) for p in paths)]).T


def outgoing(arrays: Arrays, group: UnitGroup) -> Float[np.ndarray, "unit weight"]:
    """The weights that read each unit."""
    units, kernels = size(arrays, group), (arrays["params", *p, "kernel"] for p in group.readers)
    by_unit = (kernel.reshape(-1, units, kernel.shape[-1]).swapaxes(0, 1) for kernel in kernels)
    return np.hstack([each.reshape(units, -1) for each in by_unit])


def standard_form(
    arrays: Arrays, groups: Sequence[UnitGroup], softmax_layer: Path | None
) -> tuple[Arrays, list[Float[np.ndarray, " unit"]]]:
    """Arrays that differ between equivalent networks only in their units' order and signs.

    Also the factor by which each ReLU unit was multiplied, which gives its incoming and outgoing
    weights one length. A unit with nothing on one side has no effect, so the other all but goes.
    """
    arrays, factors = dict(arrays), [np.ones(size(arrays, group)) for group in groups]
    for path in arrays:
        if path[1:-1] == softmax_layer:  # Softmax ignores a shift common to all classes.
            arrays[path] = arrays[path] - arrays[path].mean(-1, keepdims=True)
    for group in groups:
        for layer in group.readers:
            kernel, bias = arrays["params", *layer, "kernel"], ("params", *layer, "bias")
            shift = MIDDLES.get(group.activation, 0) * kernel.reshape(-1, kernel.shape[-1]).sum(0)
            arrays |= {bias: arrays[bias] + shift} if bias in arrays else {}

    scaled = [n for n, group in enumerate(groups) if group.activation in HOMOGENEOUS]
    for n, group in enumerate(groups):
        length = np.linalg.norm(incoming(arrays, group), axis=1)
        factor = 1 / np.where(length > 0, length, _TINY)
        if n in scaled:  # Starting from unit length, the result forgets the scales that came in.
            arrays, factors[n] = moved(arrays, group, slice(None), factor), factor
        elif group.activation:
            arrays = moved(arrays, group, slice(None), np.where(length > 0, 1, factor))
        if group.activation == "step":
            arrays = moved(arrays, group._replace(readers=()), slice(None), factor)
    for n in scaled * (_BALANCING_ROUNDS if len(scaled) > 1 else 1):
        before, after = (np.linalg.norm(f(arrays, groups[n]), axis=1) for f in (incoming, outgoing))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            choices = [np.sqrt(after) / np.sqrt(before), _TINY / before, after / _TINY]
        factor = np.select([(before > 0) & (after > 0), before > 0, after > 0], choices, 1.0)
        total = np.clip(factors[n] * factor, 1e-40, 1e40)
        arrays, factors[n] = moved(arrays, groups[n], slice(None), total / factors[n]), total
    return arrays, factors


def _incoming(arrays: Arrays, group: UnitGroup) -> list[Path]:
    paths = (("params", *layer, name) for layer in group.writers for name in ("kernel", "bias"))
    return [*(path for path in paths if path in arrays), *group.others]
