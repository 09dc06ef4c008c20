"""The model, optimizer and loss of a configuration: each checked, described and identified."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.models.calling import apply_in_training, evaluate, initialise
from nnprobe.models.description import describe, is_plain
from nnprobe.results import forward
from nnprobe.results.axes import label
from nnprobe.training import identity
from nnprobe.training.grid import Point
from nnprobe.training.losses import Loss, mean_loss
from nnprobe.training.step import State, update
from nnprobe.trees import Tree

_ROWS = 3  # The size of the batch that functions are traced with.
_KEY = jax.ShapeDtypeStruct((), np.int32)


def model_settings(model: nn.Module, input_shape: tuple[int, ...]) -> dict[str, Any]:
    """A model's description, with hashes of how it starts and of how it computes."""
    shapes = forward.shapes(model, input_shape)
    if not jax.tree.leaves(shapes.params):
        raise NnprobeError(f"{type(model).__name__} has no parameters to train.")

    def compute(params: Tree, state: Tree, x: jax.Array, seed: jax.Array) -> Any:
        def total(params: Tree) -> tuple[jax.Array, Tree]:
            logits, new_state = apply_in_training(model, params, state, x, jax.random.key(seed))
            return logits.sum(), new_state

        return evaluate(model, params, state, x), jax.grad(total, has_aux=True)(params)

    x = jax.ShapeDtypeStruct((_ROWS, *input_shape), np.float32)
    return describe(model) | {
        "computes": identity.of_function(compute, shapes.params, shapes.state, x, _KEY),
        "starts": identity.of_function(
            lambda seed: initialise(model, jax.random.key(seed), input_shape), _KEY
        ),
    }


def loss_settings(loss: Loss, outputs: int, output: str, *, regression: bool) -> dict[str, Any]:
    """A loss's name, and a function's hash."""
    rows = _ROWS + (outputs == _ROWS)  # In a square, labels would pass for one-hot rows.
    logits = jax.ShapeDtypeStruct((rows, outputs), np.float32)
    y = logits if regression else jax.ShapeDtypeStruct((rows,), np.int32)
    mean = functools.partial(mean_loss, loss, output=output)
    if not callable(loss):
        jax.eval_shape(mean, logits, y)
        return {"name": loss, "arguments": {}, "opaque": False}
    try:
        # (example,) against (example, 1) would silently compare every example with every other.
        with jax.numpy_rank_promotion("raise" if regression and outputs == 1 else "allow"):
            computes = identity.of_function(jax.value_and_grad(mean), logits, y)
    except (TypeError, ValueError, AssertionError) as error:
        raise NnprobeError(
            f"The loss is called as loss(logits, y), with logits of shape (example, {outputs}) "
            f"and y {'of the same shape' if regression else 'as integers of shape (example,)'}. "
            f"That failed: {error}"
        ) from error
    return {"name": label(loss), "arguments": {}, "opaque": True, "computes": computes}


def optimizer_settings(point: Point, params: Tree) -> dict[str, Any]:
    """An optimizer's factory and arguments where they are known, and its hash."""
    for name in ("learning_rate", "l2"):
        value = point.arguments.get(name, 0)
        if isinstance(value, str) or (isinstance(value, int | float) and not 0 <= value < math.inf):
            raise NnprobeError(f"{name} must be a finite number of at least 0, not {value!r}.")
    plain = {name: value for name, value in point.arguments.items() if is_plain(value)}
    try:
        optimizer = point.build()
        is_optimizer = hasattr(optimizer, "init") and hasattr(optimizer, "update")
        if is_optimizer:
            jax.eval_shape(optimizer.init, params)
    except (TypeError, ValueError) as error:
        given = f" with {plain}" if plain else ""
        raise NnprobeError(f"The optimizer cannot be set up{given}: {error}") from error
    if not is_optimizer:
        raise NnprobeError(f"An optimizer is one such as optax.adam(1e-3), not {optimizer!r}.")
    library = getattr(point.factory, "__module__", "").split(".")[0]
    return {
        "name": "optimizer" if point.factory is None else label(point.factory),
        "arguments": plain,
        "opaque": library not in ("nnprobe", "optax") or len(plain) < len(point.arguments),
        "computes": identity.of_function(functools.partial(_first_update, point), params, {}),
    }


def traceable(point: Point, names: list[str], params: Tree) -> tuple[str, ...]:
    """Those of the arguments that can be values in the compiled step, and so share it."""

    def traces(chosen: list[str]) -> bool:
        try:
            values = dict.fromkeys(chosen, jax.ShapeDtypeStruct((), np.float32))
            jax.eval_shape(functools.partial(_first_update, point), params, values)
        except Exception:  # Whatever the factory does with a value that it cannot see.
            return False
        return True

    if not names or traces(names):
        return tuple(names)
    return tuple(functools.reduce(lambda ok, n: [*ok, n] if traces([*ok, n]) else ok, names, []))


def _first_update(point: Point, params: Tree, traced: Mapping[str, Any]) -> Any:
    optimizer = point.build(**traced)
    state = State(params, {}, optimizer.init(params), jnp.int32(0), jnp.int32(0))
    size: Callable[[Tree], Any] = lambda tree: sum(map(jnp.sum, jax.tree.leaves(tree)))  # noqa: E731
    return update(optimizer, state, jax.tree.map(jnp.sin, params), size(params), size)
