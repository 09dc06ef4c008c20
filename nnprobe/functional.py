"""The pure functions that `train` is built from, for people who write their own ``vmap``."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from nnprobe.data.scaling import Scaling
from nnprobe.models.adapter import adapt, seed_key
from nnprobe.tasks.choosing import batch_task
from nnprobe.tasks.losses import Loss
from nnprobe.tasks.measures import Measures
from nnprobe.training import step as kernel
from nnprobe.training.optimizer import update
from nnprobe.training.order import order
from nnprobe.training.step import State

__all__ = ["Info", "State", "init", "order", "step"]


class Info(NamedTuple):
    """How a batch went, before the update.

    Attributes:
        loss: The mean over its examples.
        correct: The number of right answers, which is 0 in regression.

    Example:
        >>> nnp.functional.Info._fields
        ('loss', 'correct')
    """

    loss: Float[Array, ""]
    correct: Int[Array, ""]


def init(
    model: Any,
    optimizer: optax.GradientTransformation,
    seed: ArrayLike,
    input_shape: tuple[int, ...],
) -> State:
    """A fresh network.

    Args:
        model: A Linen module.
        optimizer: An Optax optimizer.
        seed: It decides the weights, and the keys of dropout and augmentation.
        input_shape: The shape of one example.

    Returns:
        A state with the weights of ``model.init(jax.random.key(seed), ...)``.

    Example:
        >>> state = nnp.functional.init(nnp.MLP(2, outputs=2), optax.sgd(0.1), 0, (2,))
        >>> list(state.params)
        ['Dense_0', 'Dense_1']
    """
    seed = jnp.int32(seed)
    params, state = adapt(model, tuple(input_shape)).init(seed_key(seed))
    return State(params, state, optimizer.init(params), seed, jnp.int32(0))


def step(
    model: Any,
    optimizer: optax.GradientTransformation,
    state: State,
    x: Float[Array, "example *input"],
    y: Array,
    *,
    loss: Loss = "cross_entropy",
    output: str | None = None,
    precision: str = "float32",
    augment: Callable[[Array, Array], Array] | None = None,
) -> tuple[State, Info]:
    """One update.

    Args:
        model, optimizer: As for `init`.
        state: From `init`, or from the step before.
        x, y: A batch of scaled inputs, with its classes or real targets.
        loss, output, precision, augment: As for `train`.

    Returns:
        The next state, and how the batch went.

    Example:
        >>> model, optimizer = nnp.MLP(2, outputs=2), optax.sgd(0.1)
        >>> state = nnp.functional.init(model, optimizer, 0, (2,))
        >>> x, y = nnp.load_dataset("xor").train
        >>> state, info = nnp.functional.step(model, optimizer, state, x, y)
        >>> int(state.steps)
        1
    """
    adapter = adapt(model, x.shape[1:])
    task = batch_task(adapter.output_shape, y, output)
    if not callable(loss):
        task.check_loss(loss)
    measures = Measures(adapter, task, Scaling(), loss)
    state, value, logits = kernel.step(
        state,
        jnp.asarray(x),
        apply=adapter.apply_in_training,
        loss=lambda logits, params: measures.mean_loss(logits, y, params),
        update=functools.partial(update, optimizer),
        augment=augment,
        precision=precision,
    )
    is_right = task.is_right(logits, y)
    return state, Info(value, jnp.sum(is_right, dtype=jnp.int32))
