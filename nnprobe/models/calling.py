"""How any Flax Linen module is initialised, and applied in training or in evaluation mode."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from nnprobe.trees import Tree

# The usual names for a module's mode, each with the value that means "training".
_MODE_FLAGS = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}
# Collections that Flax fills for inspection. They are no part of a network's state.
_DIAGNOSTICS = ("intermediates", "perturbations")


def initialise(
    model: nn.Module, key: PRNGKeyArray, input_shape: tuple[int, ...]
) -> tuple[Tree, Tree]:
    """A module's fresh parameters, and its other collections such as ``batch_stats``."""
    model, flags = _in_mode(model, training=False)
    with nn.intercept_methods(functools.partial(_set_layer_mode, training=False)):
        variables = model.init(key, jnp.zeros((1, *input_shape), jnp.float32), **flags)
    state = {name: tree for name, tree in nn.unbox(variables).items() if name not in _DIAGNOSTICS}
    return state.pop("params", {}), state


def evaluate(
    model: nn.Module, params: Mapping, state: Mapping, x: Float[Array, "example *input"]
) -> Float[Array, "example output"]:
    """The logits for scaled inputs, with dropout off and stored batch statistics."""
    model, flags = _in_mode(model, training=False)
    with nn.intercept_methods(functools.partial(_set_layer_mode, training=False)):
        return _as_logits(model.apply({"params": params, **state}, x, **flags))


def apply_in_training(
    model: nn.Module,
    params: Mapping,
    state: Mapping,
    x: Float[Array, "example *input"],
    key: PRNGKeyArray,
) -> tuple[Float[Array, "example output"], Tree]:
    """The logits for one training batch, and the state after it."""
    model, flags = _in_mode(model, training=True)
    # Flax draws from the "params" stream for any stream that it is not given.
    streams = {"dropout": key, "params": jax.random.fold_in(key, 1)}
    with nn.intercept_methods(functools.partial(_set_layer_mode, training=True)):
        logits, new_state = model.apply(
            {"params": params, **state}, x, rngs=streams, mutable=list(state), **flags
        )
    return _as_logits(logits), dict(new_state)


def _as_logits(result: Any) -> Array:
    return result[:, None] if getattr(result, "ndim", None) == 1 else result


def _in_mode(model: nn.Module, *, training: bool) -> tuple[nn.Module, Tree]:
    """Set the mode through a field of the module or an argument of its call."""
    values = {name: training == in_training for name, in_training in _MODE_FLAGS.items()}
    arguments = inspect.signature(model.__call__).parameters
    fields = {field.name for field in dataclasses.fields(model)}
    as_fields: Tree = {name: value for name, value in values.items() if name in fields}
    as_arguments = {n: v for n, v in values.items() if n in arguments and n not in fields}
    return (model.clone(**as_fields) if as_fields else model), as_arguments


def _set_layer_mode(
    call: Callable, args: tuple, kwargs: Tree, context: Any, *, training: bool
) -> Any:
    """Give a submodule a mode where its call takes one, and its holder passes none on.

    In evaluation Dropout and BatchNorm are always switched over, so that an answer never depends
    on chance or on the other examples in its batch.
    """
    layer = context.module
    if context.method_name != "__call__":
        return call(*args, **kwargs)
    if not isinstance(layer, nn.Dropout | nn.BatchNorm):
        signature = inspect.signature(layer.__call__)
        unstated = {
            name: training == in_training
            for name, in_training in _MODE_FLAGS.items()
            if name in signature.parameters
            and name not in signature.bind_partial(*args, **kwargs).arguments
            and getattr(layer, name, None) is None
        }
        return call(*args, **kwargs, **unstated)
    flag = "deterministic" if isinstance(layer, nn.Dropout) else "use_running_average"
    stated = (getattr(layer, flag), kwargs.get(flag), *args[1:2])
    if training and any(value is not None for value in stated):
        return call(*args, **kwargs)
    object.__setattr__(layer, flag, None)  # A bound layer is a throwaway copy.
    return call(*args[:1], **{**kwargs, flag: not training})
