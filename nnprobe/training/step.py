"""One network's state, and one step of training it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nnprobe.models.adapter import seed_key
from nnprobe.training.freezing import Path, where_frozen
from nnprobe.trees import Tree


class State(NamedTuple):
    """What one network carries from step to step.

    Attributes:
        params: Its parameters.
        state: The model's other collections, such as batch statistics.
        optimizer_state: The optimizer's.
        seed: The order seed, which decides dropout and augmentation.
        steps: How many steps it has taken.

    Example:
        >>> int(nnp.functional.init(nnp.MLP(2, outputs=2), optax.sgd(0.1), 0, (2,)).steps)
        0
    """

    params: Tree
    state: Tree
    optimizer_state: Any
    seed: Int[Array, ""]
    steps: Int[Array, ""]


def step_keys(state: State) -> tuple[PRNGKeyArray, PRNGKeyArray]:
    """The next step's keys, for dropout and for augmentation."""
    streams = (jax.random.fold_in(seed_key(state.seed), stream) for stream in (1, 2))
    dropout, augmentation = (jax.random.fold_in(stream, state.steps) for stream in streams)
    return dropout, augmentation


def step(
    state: State,
    x: Float[Array, "example *input"],
    *,
    apply: Callable[[Tree, Tree, Array, PRNGKeyArray], tuple[Array, Tree, Any]],
    loss: Callable[[Array, Tree], Float[Array, ""]],
    update: Callable[..., tuple[Tree, Any]],
    augment: Callable[[PRNGKeyArray, Array], Array] | None = None,
    mask: Tree | None = None,
    frozen: Sequence[Path] = (),
    precision: str = "float32",
) -> tuple[State, Float[Array, ""], Float[Array, "example output"]]:
    """One update on a batch of scaled inputs. Gives the next state, the loss and the logits.

    Args:
        apply: The model in training. Gives logits, its next state, and a penalty to add.
        loss: The batch's loss, from the logits and the parameters.
        update: The optimizer, as `optimizer.update` without its first argument.
        mask: False for each parameter that must not change.
        frozen: The paths of the submodules whose variables stay as they are.
        precision: That of the model's matrix products.
    """
    for_dropout, for_augmentation = step_keys(state)

    def objective(params: Tree) -> tuple[Array, tuple[Array, Array, Tree]]:
        params = where_frozen(frozen, jax.lax.stop_gradient, params)
        with jax.default_matmul_precision(precision):
            logits, new_state, penalty = apply(params, state.state, x, for_dropout)
        value = loss(logits, params)
        return value + penalty, (value, logits, new_state)

    def value_fn(params: Tree) -> Array:
        return objective(masked(params, mask))[0]

    with jax.default_matmul_precision("float32"):
        x = x if augment is None else augment(for_augmentation, x)
        differentiated = jax.value_and_grad(objective, has_aux=True)
        (total, (value, logits, new_state)), grads = differentiated(state.params)
        params = _overwritten(state.params, new_state.pop("params", {}), mask)
        updates, optimizer_state = update(
            masked(grads, mask), state.optimizer_state, params, total, value_fn
        )
    params = optax.apply_updates(params, masked(updates, mask))
    params = where_frozen(frozen, lambda _, old: old, params, state.params)
    new_state = {
        name: where_frozen(frozen, lambda _, old: old, tree, state.state[name])
        for name, tree in new_state.items()
    }
    return State(params, new_state, optimizer_state, state.seed, state.steps + 1), value, logits


def _overwritten(params: Any, written: Any, mask: Any) -> Any:
    """The parameters with those that an NNX module wrote in its call, as ``WeightNorm`` does."""
    if not isinstance(written, dict):
        return written if mask is None else jnp.where(mask, written, params)
    return params | {
        name: _overwritten(params[name], part, mask and mask[name])
        for name, part in written.items()
    }


def masked(tree: Tree, mask: Tree | None) -> Tree:
    """The tree, with zeros where the mask is False."""
    return tree if mask is None else jax.tree.map(lambda a, kept: jnp.where(kept, a, 0), tree, mask)
