"""Any Optax optimizer, with its state as a flat list of arrays.

An optimizer is always built from plain values, so a user's factory never sees a tracer. Optimizers
whose traces differ only in float constants, as in a grid over learning rates, share a compiled
step: it replays the trace, with each member's constants as arguments.
"""

import copy
import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from nnprobe.errors import NnprobeError
from nnprobe.models import tracing
from nnprobe.trees import Tree

Leaves = list[Array]
Constants = Array | np.ndarray | None  # a member's `Optimizer.inputs`


def update(
    optimizer: optax.GradientTransformation,
    grads: Tree,
    state: Any,
    params: Tree,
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
            return optimizer.update(grads, state, params, **offer)
        except (AttributeError, TypeError, ValueError) as error:
            if isinstance(error, jax.errors.JAXTypeError | NnprobeError):
                raise
            failure = error
    raise NnprobeError(
        f"The optimizer cannot update this model: {failure}. nnprobe passes it the gradients "
        "and the parameters as Flax's plain dicts, and on request value, grad and value_fn."
    ) from failure


class Optimizer:
    """An optimizer for parameters of given shapes.

    Attributes:
        leaves: The shapes of its state.
        inputs: The float constants in its traces, which a compiled step takes as an argument. None
            if they must be compiled in.
        fingerprint: A hash of its traces.
        structure: Equal for optimizers that differ only in their ``inputs``.
    """

    def __init__(self, transformation: optax.GradientTransformation, params: Tree) -> None:
        self._transformation, self._params = transformation, params
        self._evaluates_loss = False
        self._rule: tracing.Rule | None = None
        self._init_program = tracing.trace(self._init, params)
        self.leaves = [jax.ShapeDtypeStruct(a.shape, a.dtype) for a in self._init_program.out_avals]
        value = jax.ShapeDtypeStruct((), np.float32)
        update = functools.partial(self._update, value_fn=self._stand_in_for_loss)
        self._update_program = tracing.trace(update, params, self.leaves, params, value)
        programs = self._init_program, self._update_program
        in_init, in_update = map(tracing.numbers, programs)
        self._constants_in_init = len(in_init)
        constants = np.array([*in_init, *in_update], np.float32)
        self.fingerprint = tracing.fingerprint(programs)
        self._exponents = self._find_exponents()
        can_share = not self._evaluates_loss and self._can_replay(value)
        shared = can_share and tracing.fingerprint(programs, with_numbers=False)
        self.structure = (shared, constants[self._exponents].tobytes()) if shared else id(self)
        self.inputs = constants if shared and len(constants) else None
        self.is_schedule_free = self._check_schedule_free()

    def init(self, params: Tree, constants: Constants) -> Leaves:
        """A fresh state."""
        if constants is None and not self._rule:
            return self._init(params)
        return self._replay(self._init_program, params, constants, 0)

    def update(
        self,
        grads: Tree,
        leaves: Leaves,
        params: Tree,
        value: Array,
        value_fn: Callable[[Tree], Array],
        *,
        constants: Constants,
    ) -> tuple[Tree, Leaves]:
        """The updates for the parameters, and the next state."""
        if self._evaluates_loss or (constants is None and not self._rule):
            return self._update(grads, leaves, params, value, value_fn)
        arguments = grads, leaves, params, value.astype(jnp.float32)
        results = self._replay(self._update_program, arguments, constants, self._constants_in_init)
        return jax.tree.unflatten(jax.tree.structure((params, leaves)), results)

    def rewritten(self, rule: tracing.Rule) -> "Optimizer":
        """The same optimizer, whose traced operations go through ``rule``."""
        optimizer = copy.copy(self)
        optimizer._rule = rule
        return optimizer

    def evaluation_params(self, leaves: Leaves, params: Tree) -> Tree:
        """The parameters to score and to save. A schedule-free optimizer trains on other ones."""
        if not self.is_schedule_free:
            return params
        (state,) = _find(self._as_tree(leaves), optax.contrib.ScheduleFreeState)
        return optax.contrib.schedule_free_eval_params(state, params)

    def check_plateau(self, steps_per_epoch: int) -> None:
        """Refuse ``reduce_on_plateau`` if it would take the noise of batches for a plateau."""
        kind = optax.contrib.ReduceLROnPlateauState
        if steps_per_epoch == 1 or not _find(self._state, kind):
            return
        zeros = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), self._params)

        def step(_: Array, leaves: Leaves) -> Leaves:
            return self._update(zeros, leaves, zeros, jnp.float32(1), self._stand_in_for_loss)[1]

        @jax.jit
        def losses_gathered() -> list[Array]:
            leaves = jax.lax.fori_loop(1, steps_per_epoch, step, self._init(zeros))
            return [state.count for state in _find(self._as_tree(leaves), kind)]

        if min(losses_gathered()) < steps_per_epoch - 1:
            raise NnprobeError(
                "reduce_on_plateau is given the loss of every batch, whose noise would drive the "
                "learning rate to 0. Let it average an epoch, with accumulation_size="
                f"{steps_per_epoch}. A factory that declares steps_per_epoch is told that number."
            )

    def _init(self, params: Tree) -> Leaves:
        state = self._transformation.init(params)
        self._state = jax.eval_shape(lambda: state)
        return self._as_leaves(state)

    def _update(
        self, grads: Tree, leaves: Leaves, params: Tree, value: Array, value_fn: Callable
    ) -> tuple[Tree, Leaves]:
        state = self._as_tree(leaves)
        updates, state = update(self._transformation, grads, state, params, value, value_fn)
        return updates, self._as_leaves(state)

    def _stand_in_for_loss(self, params: Tree) -> Any:
        self._evaluates_loss = True
        return sum(jnp.sum(jnp.sin(leaf)) for leaf in jax.tree.leaves(params))

    def _find_exponents(self) -> list[int]:
        """The constants that are exponents. They are compiled in, since a root is far cheaper."""
        found, positions = [], itertools.count(self._constants_in_init)

        def rule(eqn: Any, inputs: list[Any]) -> list[Any]:
            if eqn.primitive.name == "pow" and inputs[1] is not None:
                found.append(inputs[1])
            is_copy = eqn.primitive.name == "convert_element_type"
            return inputs if is_copy else [None] * len(eqn.outvars)

        tracing.run(
            self._update_program,
            [None] * len(self._update_program.in_avals),
            rule,
            constant=lambda value: next(positions) if tracing.is_number(value) else None,
        )
        return found

    def _can_replay(self, value: jax.ShapeDtypeStruct) -> bool:
        """Replaying depends on JAX's internals. Where it fails, no compiled step is shared."""
        arguments = self._params, self.leaves, self._params, value
        try:
            jax.eval_shape(lambda *a: self._replay(self._update_program, a, None, 0), *arguments)
        except Exception:
            return False
        return True

    def _replay(self, program: Any, arguments: Any, constants: Constants, first: int) -> Leaves:
        """Run a trace with some constants replaced. Its first constant has position ``first``."""
        positions = itertools.count(first)

        def constant(value: Any) -> Any:
            if constants is None or not tracing.is_number(value):
                return value
            at = next(positions)
            return value if at in self._exponents else jax.lax.index_in_dim(constants, at, 0, False)

        leaves, rule = jax.tree.leaves(arguments), self._rule or tracing.bind
        results = tracing.run(program, leaves, rule, inline=["jit"], constant=constant)
        # A result that is a literal comes back as a Python scalar.
        return [jnp.asarray(x, a.dtype) for x, a in zip(results, program.out_avals, strict=True)]

    def _as_leaves(self, state: Any) -> Leaves:
        pairs = zip(*map(jax.tree.leaves, (state, self._state)), strict=True)
        return [
            jax.random.key_data(leaf) if _is_key(like) else jnp.asarray(leaf, like.dtype)
            for leaf, like in pairs
        ]

    def _as_tree(self, leaves: Leaves) -> Any:
        shapes, structure = jax.tree.flatten(self._state)
        keyed = [
            jax.random.wrap_key_data(leaf, impl="threefry2x32") if _is_key(like) else leaf
            for leaf, like in zip(leaves, shapes, strict=True)
        ]
        return jax.tree.unflatten(structure, keyed)

    def _check_schedule_free(self) -> bool:
        found = _find(self._state, optax.contrib.ScheduleFreeState)
        whole: Any = jax.tree.structure(self._params)
        if found[1:] or any(whole != jax.tree.structure(s.z) for s in found):
            raise NnprobeError(
                "A schedule-free optimizer must cover all the parameters, or the weights to score "
                "cannot be found."
            )
        return bool(found)


def _find(state: Any, kind: type) -> list[Any]:
    nodes = jax.tree.leaves(state, lambda node: isinstance(node, kind))
    return [node for node in nodes if isinstance(node, kind)]


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
