"""Trained members applied to many examples, a bounded block at a time."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax.extend.core import jaxprs_in_params
from jaxtyping import Float

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.models.calling import evaluate, initialise
from nnprobe.trees import Tree

_EXAMPLES_AT_ONCE = 1024
_VALUES_AT_ONCE = 2**23


@dataclass(frozen=True)
class Shapes:
    """What a module makes of one input shape, found without computing anything."""

    params: Tree
    state: Tree
    outputs: int
    values_per_example: int  # in all intermediate arrays
    products_per_example: int  # multiplications in matrix products and convolutions
    patch_values_per_example: int  # in the convolutions' input patches


@dataclass(frozen=True)
class ModelKey:
    """A module as a cache key. One with a list among its fields is known by its identity."""

    identity: Any
    model: nn.Module = field(compare=False)

    @classmethod
    def of(cls, model: nn.Module) -> "ModelKey":
        try:
            hash(model)
        except TypeError:
            return cls(id(model), model)
        return cls(model, model)


def shapes(model: nn.Module, input_shape: tuple[int, ...]) -> Shapes:
    """The shapes of a module's variables and outputs."""
    if not isinstance(model, nn.Module):
        raise NnprobeError(f"A model is a Flax Linen module such as MLP(32), not {model!r}.")
    return _shapes(ModelKey.of(model), input_shape)


@functools.lru_cache(maxsize=256)
def _shapes(key: ModelKey, input_shape: tuple[int, ...]) -> Shapes:
    params, state = jax.eval_shape(lambda: initialise(key.model, jax.random.key(0), input_shape))
    x = jax.ShapeDtypeStruct((2, *input_shape), np.float32)
    trace = jax.make_jaxpr(functools.partial(evaluate, key.model), return_shape=True)
    program, result = trace(params, state, x)
    if getattr(result, "ndim", None) != 2 or result.shape[0] != 2:
        raise NnprobeError(
            f"{type(key.model).__name__} must return logits of shape (example, output). For two "
            f"inputs of shape {input_shape} it returns {jax.tree.map(np.shape, result)}. A model "
            "for images may have to flatten them: x.reshape(len(x), -1)."
        )
    values, products, patches = (int(count) // 2 for count in _counts(program.jaxpr))
    return Shapes(params, state, result.shape[1], values, products, patches)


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


@functools.lru_cache(maxsize=256)
def _compiled(key: ModelKey, scaling: Scaling) -> Callable[..., jax.Array]:
    def apply(params: Tree, state: Tree, x: jax.Array) -> jax.Array:
        x = scaling(x)
        with jax.default_matmul_precision("highest"):
            return jax.vmap(lambda p, s: evaluate(key.model, p, s, x))(params, state)

    return jax.jit(apply)


def blocks(
    model: nn.Module, params: Tree, state: Tree, scaling: Scaling | None, x: np.ndarray
) -> Iterator[tuple[slice, slice, Float[np.ndarray, "member example output"]]]:
    """The logits of stacked members, as ``(members, examples, logits)`` for one block each."""
    apply = _compiled(ModelKey.of(model), scaling or Scaling())
    count = len(jax.tree.leaves(params)[0])
    rows = min(_EXAMPLES_AT_ONCE, 1 << (len(x) - 1).bit_length())
    cost = rows * shapes(model, x.shape[1:]).values_per_example
    members = min(count, max(1, _VALUES_AT_ONCE // cost))
    for first in range(0, count, members):
        chosen = slice(first, min(first + members, count))
        weights = jax.device_put(_padded((params, state), chosen, members))
        for start in range(0, len(x), rows):
            examples = slice(start, min(start + rows, len(x)))
            result = np.asarray(apply(*weights, _padded(x, examples, rows)), np.float32)
            yield chosen, examples, result[: chosen.stop - first, : examples.stop - start]


def logits(
    model: nn.Module, params: Tree, state: Tree, scaling: Scaling | None, x: np.ndarray
) -> Float[np.ndarray, "member example output"]:
    """The logits of stacked members for unscaled inputs."""
    count = len(jax.tree.leaves(params)[0])
    result = np.empty((count, len(x), shapes(model, x.shape[1:]).outputs), np.float32)
    for members, examples, values in blocks(model, params, state, scaling, x):
        result[members, examples] = values
    return result


def _padded(tree: Any, part: slice, size: int) -> Any:
    """Rows of every leaf, the last repeated up to ``size`` so that one compilation serves."""
    rows = np.minimum(np.arange(part.start, part.start + size), part.stop - 1)
    return jax.tree.map(lambda leaf: leaf[rows], tree)
