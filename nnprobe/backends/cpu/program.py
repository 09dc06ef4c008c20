"""The CPU backend: one call runs many steps, in our own machine code, and records their history.

A CPU runs loops of any length and branches at no cost, so one compiled function does it all.
"""

import dataclasses
import functools
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.backends.cpu import self_check, tuning
from nnprobe.backends.cpu.axis_order import AxisOrder
from nnprobe.backends.cpu.batches import Batches, TakeBatch
from nnprobe.backends.cpu.compiler import handler, machine
from nnprobe.backends.cpu.compiler.kernel_writer import Source
from nnprobe.backends.cpu.compiler.translation import compiled
from nnprobe.backends.cpu.scores import Scorer
from nnprobe.backends.cpu.sparse_inputs import nonzero_inputs, with_sparsity
from nnprobe.backends.hardware import with_member_axis, without_member_axis
from nnprobe.backends.program import INTEGER, DeviceData, Function, Program
from nnprobe.data.scaling import Scaling
from nnprobe.models import executables, tracing
from nnprobe.training.loop import Carry, Hyperparameters

_trial = threading.Lock()


class _CallState(NamedTuple):
    """A call's state between two rows of the history."""

    carry: Carry
    rows: Array
    next_row: Array
    step: Array
    goes_on: Array


class CpuProgram(Program):
    """The CPU backend's functions. A chunk of one member runs without ``vmap``."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        size, schedule = self.layout.size, self.loop.schedule
        self._order = AxisOrder(schedule.batch_size)
        largest = tuning.largest_product(has_spare_cores=self.hardware.has_spare_cores)
        self._compile_kernels = functools.partial(
            compiled, order=self._order, largest_product=largest
        )
        self._sources: dict[int, dict[str, Source]] = {}
        optimizer = self.loop.optimizer.rewritten(_with_reciprocals)
        measures, splits = self.loop.measures, self.configurations[0].scaling.value.splits
        nonzero, self._scaled = nonzero_inputs(measures, splits["train"].x), measures.scaled
        self.loop = dataclasses.replace(
            self.loop, optimizer=optimizer, measures=with_sparsity(measures, nonzero, size)
        )
        if schedule.is_full_batch:  # It is scaled once for each call, and not in each step.
            measures = dataclasses.replace(measures, scaling=Scaling())
        sharing = size if schedule.is_full_batch or self.layout.shares_batches else 1
        self._step_loop = dataclasses.replace(
            self.loop, measures=with_sparsity(measures, nonzero, sharing)
        )
        self._shapes_of_one = jax.eval_shape(without_member_axis, (self.carry, self.hyper))
        self._rows_per_call = min(max(2**18 // size, 16), 2**12)
        orders = 1 if self.layout.shares_batches else size
        self._batches = Batches(self.loop, orders, self._compile_kernels)

    def training_functions(self, spans: Sequence[tuple[int, int]]) -> dict[Hashable, Function]:
        stored = self.per_member(
            jax.eval_shape(lambda *trees: tuple(map(self._transposed, trees)), *self._shapes_of_one)
        )
        arguments = (*stored, self.data, *self.shared((INTEGER,) * 2))
        return {"train": Function(self._train, arguments, trains=True)}

    def lower(self, function: Function, **options: Any) -> jax.stages.Lowered:
        with handler.postponed() as sources:
            lowered = super().lower(function, **options)
        self._sources[id(lowered)] = sources
        return lowered

    def compile(self, name: Hashable, lowered: jax.stages.Lowered) -> None:
        with _trial:  # Here it runs while the caller traces.
            self_check.require_pass()
        handler.load(self._sources.pop(id(lowered)))
        options = tuning.compiler_options(name)
        compiled = executables.compiled(lowered, self.hardware.mesh, **options)
        self.compiled[name] = compiled
        if name == "train":
            buffers = getattr(compiled.memory_analysis(), "temp_size_in_bytes", 0)
            short = tuning.seconds_per_call(self.hardware.workers, buffers)
            self.seconds_per_call = min(self.seconds_per_call, short)

    @property
    def gains_from_bfloat16(self) -> bool:
        return machine.host().gains_from_bfloat16

    def rewritten(self, function: Callable) -> Callable:
        if not tuning.HAS_STABLE_ROUNDING:
            return function
        return self._compile_kernels(function, integers_only=True)

    def scorer(self) -> tuple[Callable, int]:
        splits = self.configurations[0].scaling.value.splits
        score = Scorer(self.loop.measures, splits, self._compile_kernels)
        return score, score.block_size

    def store(self, carry: Carry, hyper: Hyperparameters) -> tuple[Carry, Hyperparameters]:
        """Transposes with NumPy, as XLA would compile a copy for each shape."""
        stored = tuple(map(self._transposed, jax.tree.map(np.asarray, (carry, hyper))))
        return jax.device_put(stored, self.hardware.sharded, may_alias=False)

    def restore(self, carry: Carry) -> Carry:
        return self._transposed(jax.tree.map(np.asarray, carry))

    def advance(
        self,
        carry: Carry,
        hyper: Hyperparameters,
        data: DeviceData,
        first: int,
        last: int,
        steps: int,
    ) -> tuple[Carry, np.ndarray | None, int]:
        every = self.loop.schedule.every
        stop = min(first + steps, (first // every + self._rows_per_call) * every)
        stop = min(stop - stop % every if stop // every > first // every else stop, last)
        carry, rows, reached = self._call(carry, hyper, data, first, stop)
        ended = reached // every - first // every
        return carry, rows[:, :ended] if ended else None, reached

    def end_row(
        self, carry: Carry, hyper: Hyperparameters, data: DeviceData, step: int
    ) -> tuple[Carry, np.ndarray]:
        carry, rows, _ = self._call(carry, hyper, data, step, step)
        return carry, rows[:, :1]

    def _call(
        self, carry: Carry, hyper: Hyperparameters, data: DeviceData, *span: int
    ) -> tuple[Carry, np.ndarray, int]:
        carry, rows, reached = self.compiled["train"](carry, hyper, data, *map(np.int32, span))
        return carry, np.asarray(rows).swapaxes(0, 1), int(reached)

    def _train(
        self, carry: Carry, hyper: Hyperparameters, data: DeviceData, first: Array, last: Array
    ) -> tuple[Carry, Array, Array]:
        """Train until step ``last``, or until all members have ended. With no steps, end a row."""
        schedule, is_single = self.loop.schedule, self.layout.size == 1
        carry, hyper = without_member_axis((carry, hyper)) if is_single else (carry, hyper)
        seeds, train = carry.network.seed, data.train
        if schedule.is_full_batch:
            rows = slice(schedule.batch_size) if data.rows is None else data.rows
            train = train._replace(x=self._scaled(train.x[rows]), y=train.y[rows])
            data = data._replace(train=train)
        shared_seed = seeds[0] if self.layout.shares_batches and not is_single else None

        def take_steps(carry: Carry, hyper: Hyperparameters, step: Array, stop: Array) -> Carry:
            seed = carry.network.seed if shared_seed is None else shared_seed
            one_step = functools.partial(self._step, hyper)
            return self._batches.take_steps(one_step, carry, data, seed, step, stop)

        def record(carry: Carry, step: Array) -> tuple[Carry, Array]:
            return self.loop.record(carry, data.validation, step)

        def whole_row(carry: Carry, hyper: Hyperparameters, step: Array) -> tuple[Carry, Array]:
            """A full-batch step and its row of history in one kernel, which saves a call."""

            def both(carry: Carry) -> tuple[Carry, Array]:
                return record(
                    self._step_loop.take_step(carry, self._transposed(hyper), train), step
                )

            return self._on_stored(both, carry)

        def written(rows: Array, row: Array, index: Array) -> Array:
            row = row.reshape(1, *rows.shape[1:])
            return lax.dynamic_update_slice_in_dim(
                rows, row, index, 0, allow_negative_indices=False
            )

        def end_row(carry: Carry, rows: Array, index: Array, step: Array) -> tuple[Any, Array]:
            one = functools.partial(self._on_stored, lambda carry: record(carry, step))
            ended, row = self._mapped(one, 1)(carry)
            return ended[1:], written(rows, row, index)

        def one_row(state: _CallState) -> _CallState:
            carry, rows, index, step, _ = state
            row_end = first_row_end + index * schedule.every
            stop = jnp.minimum(row_end, last)
            if schedule.every == 1 and schedule.is_full_batch:
                carry, row = self._mapped(whole_row, 2, shared=1)(carry, hyper, stop)
                rows = written(rows, row, index)
            else:
                carry = self._mapped(take_steps, 2, shared=2)(carry, hyper, step, stop)
                is_due = schedule.every == 1 or (stop == row_end) | (first == last)
                rest, rows = lax.cond(
                    is_due, end_row, lambda c, rows, *_: (c[1:], rows), carry, rows, index, stop
                )
                carry = Carry(carry.network, *rest)
            goes_on = (stop < last) & (carry.progress.ended_at == 0).any()
            return _CallState(carry, rows, index + 1, stop, goes_on)

        first_row_end = schedule.row_end(first)
        rows = jnp.zeros(
            (self._rows_per_call, self.layout.size, self.loop.row_width(data.validation)),
            jnp.float32,
        )
        begun = _CallState(carry, rows, jnp.int32(0), first, jnp.bool(True))
        carry, rows, _, reached, _ = lax.while_loop(lambda state: state.goes_on, one_row, begun)
        return with_member_axis(carry) if is_single else carry, rows, reached

    def _step(self, hyper: Hyperparameters, carry: Carry, take: TakeBatch) -> Carry:
        def one_step(carry: Carry) -> tuple[Carry, None]:
            return self._step_loop.take_step(carry, self._transposed(hyper), *take()), None

        return self._on_stored(one_step, carry)[0]

    def _on_stored(self, function: Callable, stored: Carry) -> tuple[Carry, Any]:
        """Compile and run ``function``, from a carry in Flax's axis order to (carry, other)."""

        def in_stored_order(stored: Carry) -> tuple[Carry, Any]:
            carry, other = function(self._transposed(stored))
            return self._transposed(carry), other

        return self._compile_kernels(in_stored_order, in_place=True)(stored)

    def _mapped(self, function: Callable, mapped: int, shared: int = 0) -> Callable:
        in_axes = (0,) * mapped + (None,) * shared
        return function if self.layout.size == 1 else jax.vmap(function, in_axes)

    def _transposed(self, tree: Any) -> Any:
        """From Flax's axis order to the stored one, or back."""
        carry, hyper = self._shapes_of_one
        return self._order.transposed(tree, carry if isinstance(tree, Carry) else hyper)


def _with_reciprocals(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    """Multiply by a scalar divisor's reciprocal. Divisions take most of an optimizer's time."""
    if eqn.primitive.name == "div" and jnp.result_type(*inputs) == jnp.float32:
        array, divisor = inputs
        if jnp.ndim(array) and not jnp.ndim(divisor):
            return [array * (1 / jnp.asarray(divisor))]
    return tracing.bind(eqn, inputs)
