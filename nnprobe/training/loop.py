"""One member's whole life as three pure functions: start, train through an epoch, score."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from nnprobe.models.calling import apply_in_training, evaluate
from nnprobe.models.outputs import decide
from nnprobe.results import forward
from nnprobe.training import step
from nnprobe.training.losses import mean_loss
from nnprobe.training.order import order
from nnprobe.training.plan import Configuration
from nnprobe.training.task import Task
from nnprobe.training.tuning import convolution, layout, precision
from nnprobe.trees import Tree

_CACHE_LINE = 64
_CACHED_BYTES = 2**22
_SCORED_AT_ONCE = 256

Totals = tuple[Array, Array]  # the summed loss, and the number of right answers


class Carry(NamedTuple):
    """A member between two calls, in Flax's layout and in arrays that NumPy can hold."""

    params: Tree
    state: Tree
    optimizer: list[Array]
    totals: Totals  # of the epoch so far


class Member(NamedTuple):
    """What sets a member apart from the others that share its compiled step."""

    seed: Array
    earlier_epochs: Array
    traced: Mapping[str, Array]


class Loop:
    """The functions for one member of ``plan``, and of any configuration with its program.

    ``for_cpu`` turns on the rewrites that pay off when a core trains one member at a time.
    """

    def __init__(self, plan: Configuration, task: Task, *, for_cpu: bool) -> None:
        self.plan, self.task, self.for_cpu = plan, task, for_cpu
        self.input_shape = task.data.input_shape
        self.batch_size = min(plan.recipe.batch_size, task.examples)
        self.shapes = forward.shapes(plan.model, self.input_shape)
        self.optimizer_state = jax.eval_shape(
            lambda traced, params: plan.optimizer.build(**traced).init(params),
            dict.fromkeys(plan.traced, np.float32(0)),
            self.shapes.params,
        )

    def start(self, member: Member, weights: tuple[Tree, Tree] | None) -> Carry:
        """Fresh weights from the seed, or given ones, with a fresh optimizer."""
        optimizer = self.plan.optimizer.build(**member.traced)
        if weights is None:
            params, state, *_ = step.init(self.plan.model, optimizer, member.seed, self.input_shape)
        else:
            params, state = weights
        totals = (jnp.float32(0), jnp.int32(0))
        return Carry(params, state, self._leaves(optimizer.init(params)), totals)

    def advance(
        self, carry: Carry, member: Member, x: Array, y: Array, epoch: Array, span: Array
    ) -> tuple[Carry, Totals]:
        """Take the steps ``span[0]`` up to ``span[1]`` of an epoch. Its last batch may be short."""
        size, examples = self.batch_size, self.task.examples
        full, rest = divmod(examples, size)
        epoch = epoch + member.earlier_epochs
        before = epoch * (full + bool(rest))
        shuffled = order(member.seed, epoch, examples) if size < examples else None

        def on_batch(rows: int, index: Array, carry: Carry) -> Carry:
            if shuffled is None:
                batch = x[:examples], y[:examples]
            else:
                chosen = lax.dynamic_slice_in_dim(shuffled, index * size, rows)
                batch = self._gather(x, y, chosen)
            return self._step(carry, member, before + index, *batch)

        totals = jax.tree.map(lambda total: jnp.where(span[0] == 0, 0, total), carry.totals)
        like = carry = carry._replace(totals=totals)
        carry = self._swap(carry, like)
        whole = functools.partial(on_batch, size)
        carry = lax.fori_loop(span[0], jnp.minimum(span[1], full), whole, carry)
        if rest:
            carry = lax.fori_loop(full, span[1], functools.partial(on_batch, rest), carry)
        return self._swap(carry, like), carry.totals

    def score(self, weights: tuple[Tree, Tree], x: Array, y: Array, span: Array) -> Totals:
        """The totals over the rows ``span[0]`` up to ``span[1]``, in evaluation mode."""
        plan = self.plan
        size = min(_SCORED_AT_ONCE, max(map(len, self.task.rows.values())))

        def one_loss(logits: Array, target: Array) -> Array:
            return self._loss(logits[None], target[None]) * self._loss_unit

        def apply(x: Array) -> Array:
            function: Any = functools.partial(evaluate, plan.model)
            if self.for_cpu:
                function = layout.without_transposes(convolution.with_patches(function))
            with jax.default_matmul_precision("float32"):
                return function(*weights, self._scaled(x))

        def block(index: Array, totals: Totals) -> Totals:
            first = span[0] + index * size
            start = jnp.minimum(first, len(x) - size)
            rows = start + jnp.arange(size)
            counted = (rows >= first) & (rows < span[1])
            logits = apply(lax.dynamic_slice_in_dim(x, start, size))
            target = lax.dynamic_slice_in_dim(y, start, size)
            loss = jnp.where(counted, jax.vmap(one_loss)(logits, target), 0).sum(dtype=jnp.float32)
            right = False if self.task.regression else decide(logits, plan.output) == target
            return totals[0] + loss, totals[1] + (counted & right).sum(dtype=jnp.int32)

        blocks = (span[1] - span[0] + size - 1) // size
        return lax.fori_loop(0, blocks, block, (jnp.float32(0), jnp.int32(0)))

    def _step(self, carry: Carry, member: Member, steps: Array, x: Array, y: Array) -> Carry:
        plan = self.plan
        apply = convolution.for_training if self.for_cpu else apply_in_training

        def one(stored: Carry, member: Member, steps: Array, x: Array, y: Array) -> Carry:
            carry = self._swap(stored, self.carry_shapes)
            optimizer_state = self._tree(carry.optimizer)
            state, info = step.step(
                plan.model,
                plan.optimizer.build(**member.traced),
                step.State(carry.params, carry.state, optimizer_state, member.seed, steps),
                self._scaled(x),
                y,
                loss=self._loss,
                output=plan.output,
                precision=plan.settings["precision"],
                apply=apply,
            )
            loss = (info.loss * (len(y) * self._loss_unit)).astype(jnp.float32)
            totals = (carry.totals[0] + loss, carry.totals[1] + info.correct)
            new = Carry(state.params, state.state, self._leaves(state.optimizer_state), totals)
            return self._swap(new, new)

        tuned: Any = one
        if plan.settings["precision"] == "bfloat16":
            tuned = precision.with_bfloat16_products(tuned)
        if self.for_cpu:
            tuned = layout.without_transposes(tuned)
        return tuned(carry, member, steps, x, y)

    def _loss(self, logits: Array, y: Array) -> Array:
        """The loss that is optimised."""
        plan = self.plan
        if plan.target_scaling and callable(plan.recipe.loss):
            logits = plan.target_scaling.undo(logits)
        elif plan.target_scaling:
            y = plan.target_scaling(y)
        return mean_loss(plan.recipe.loss, logits, y, plan.output)

    @property
    def _loss_unit(self) -> float:
        """What takes that loss back to the targets' own units, in which it is reported."""
        targets = None if callable(self.plan.recipe.loss) else self.plan.target_scaling
        return targets.scale.item() ** 2 if targets else 1.0

    @functools.cached_property
    def carry_shapes(self) -> Carry:
        """The shapes of one member's `Carry`."""
        zero: Any = (jax.ShapeDtypeStruct((), np.float32), jax.ShapeDtypeStruct((), np.int32))
        leaves = jax.eval_shape(self._leaves, self.optimizer_state)
        return Carry(self.shapes.params, self.shapes.state, leaves, zero)

    def _swap(self, carry: Carry, like: Carry) -> Carry:
        return layout.swap(carry, like) if self.for_cpu else carry

    def _scaled(self, x: Array) -> Array:
        return self.plan.scaling(x.reshape(len(x), *self.input_shape))

    def _gather(self, x: Array, y: Array, rows: Array) -> tuple[Array, Array]:
        if self.for_cpu and x.dtype == jnp.uint8 and x.size > _CACHED_BYTES and x.shape[1] <= 4096:
            # Copying row after row waits for memory once per row. Reading one byte of each cache
            # line first lets the waits overlap. The shifted sum is 0, but XLA cannot know that.
            columns = [*range(0, x.shape[1], _CACHE_LINE), x.shape[1] - 1]
            read = [x.at[rows, at].get(mode="promise_in_bounds") for at in columns]
            rows = rows + (functools.reduce(jnp.bitwise_or, read).max().astype(jnp.int32) >> 8)
        return x.at[rows].get(mode="promise_in_bounds"), y.at[rows].get(mode="promise_in_bounds")

    def _leaves(self, optimizer_state: Any) -> list[Array]:
        pairs = zip(*map(jax.tree.leaves, (optimizer_state, self.optimizer_state)), strict=True)
        return [
            jax.random.key_data(leaf) if _is_key(like) else jnp.asarray(leaf, like.dtype)
            for leaf, like in pairs
        ]

    def _tree(self, leaves: list[Array]) -> Any:
        shapes, structure = jax.tree.flatten(self.optimizer_state)
        pairs = zip(leaves, shapes, strict=True)
        keyed = [jax.random.wrap_key_data(leaf) if _is_key(like) else leaf for leaf, like in pairs]
        return jax.tree.unflatten(structure, keyed)


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
