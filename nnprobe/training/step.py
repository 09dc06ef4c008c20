"""One network's initial state and training step, as pure functions."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from nnprobe.errors import NnprobeError
from nnprobe.models.calling import apply_in_training, initialise
from nnprobe.models.outputs import decide
from nnprobe.training.losses import Loss, mean_loss
from nnprobe.trees import Tree


class State(NamedTuple):
    """What one network carries from step to step."""

    params: Tree
    state: Tree  # the model's other collections, such as batch statistics
    optimizer_state: Any
    seed: Int[Array, ""]
    steps: Int[Array, ""]


class Info(NamedTuple):
    """How the batch went, before the update. ``correct`` is 0 in regression."""

    loss: Float[Array, ""]
    correct: Int[Array, ""]


def init(
    model: nn.Module,
    optimizer: optax.GradientTransformation,
    seed: ArrayLike,
    input_shape: tuple[int, ...],
) -> State:
    """A fresh network, with the weights of ``model.init(jax.random.key(seed), ...)``."""
    seed = jnp.int32(seed)
    params, state = initialise(model, jax.random.key(seed), input_shape)
    return State(params, state, optimizer.init(params), seed, jnp.int32(0))


def step(
    model: nn.Module,
    optimizer: optax.GradientTransformation,
    state: State,
    x: Float[Array, "example *input"],
    y: Array,
    *,
    loss: Loss = "cross_entropy",
    output: str | None = None,
    precision: str = "float32",
    apply: Callable[..., tuple[Array, Tree]] = apply_in_training,
) -> tuple[State, Info]:
    """One update on a batch of scaled inputs.

    ``precision`` is that of the model's matrix products. ``apply`` stands in for the model's
    forward pass, so that `train` can pass a faster form of it.
    """
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(state.seed), 1), state.steps)
    regression = jnp.issubdtype(y.dtype, jnp.floating)

    def objective(params: Tree) -> tuple[Array, tuple[Array, Tree]]:
        with jax.default_matmul_precision(precision):
            logits, new_state = apply(model, params, state.state, x, key)
        kind = output or default_output(logits.shape[1], regression=regression)
        correct = jnp.zeros(()) if regression else decide(logits, kind) == y
        return mean_loss(loss, logits, y, kind), (correct.sum(dtype=jnp.int32), new_state)

    with jax.default_matmul_precision("float32"):
        differentiated = jax.value_and_grad(objective, has_aux=True)
        (value, (correct, new_state)), grads = differentiated(state.params)
        updates, optimizer_state = update(optimizer, state, grads, value, lambda p: objective(p)[0])
    params = optax.apply_updates(state.params, updates)
    new = State(params, new_state, optimizer_state, state.seed, state.steps + 1)
    return new, Info(value, correct)


def default_output(outputs: int, *, regression: bool) -> str:
    """What turns the logits into an answer when nothing is said."""
    return "linear" if regression else "softmax" if outputs > 1 else "sigmoid"


def update(
    optimizer: optax.GradientTransformation,
    state: State,
    grads: Tree,
    value: Array,
    value_fn: Callable[[Tree], Array],
) -> tuple[Any, Any]:
    """Update, offering the extra arguments that line searches and plateau schedules ask for."""
    extras = {"value": value, "grad": grads, "value_fn": value_fn}
    declared = inspect.signature(optimizer.update).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in declared.values())
    wanted = {name: extras[name] for name in extras if name in declared}
    for offer in [wanted, extras] if takes_any else [wanted]:
        try:
            return optimizer.update(grads, state.optimizer_state, state.params, **offer)
        except (AttributeError, TypeError, ValueError) as error:
            if isinstance(error, jax.errors.JAXTypeError):
                raise
            failure = error
    raise NnprobeError(
        f"The optimizer cannot update this model: {failure}. nnprobe passes it the gradients "
        "and the parameters as Flax's plain dicts, and on request value, grad and value_fn."
    ) from failure
