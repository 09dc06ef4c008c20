"""The CPU backend: the same steps, rewritten, with many of them and their rows in one call.

A CPU runs loops of any length and branches at no cost, so one compiled function does it all.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.backends.cpu import tuning
from nnprobe.backends.cpu.axis_order import AxisOrder
from nnprobe.backends.cpu.compiler import handler
from nnprobe.backends.cpu.compiler.prefetching import prefetch
from nnprobe.backends.cpu.compiler.translation import compiled
from nnprobe.backends.hardware import with_rows, without_rows
from nnprobe.backends.program import INTEGER, DeviceData, Function, Program
from nnprobe.data.scaling import Scaling
from nnprobe.models import tracing
from nnprobe.models.measures import Examples
from nnprobe.training.loop import Carry, Inputs
from nnprobe.training.order import order_at

_CACHED_BYTES = 2**22
_MOST_SHUFFLED = 2**15  # rows of a chunk whose order is worked out at once
_LEAST_BATCHES_TO_PAD = 8


class _Rows(NamedTuple):
    """A call's state between two rows of the history."""

    carry: Carry
    rows: Array
    next_row: Array
    step: Array
    goes_on: Array


class CpuProgram(Program):
    """A chunk of one member runs without ``vmap``."""

    backend = "cpu"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        size, schedule = self.layout.size, self.loop.schedule
        self._order = AxisOrder(schedule.batch_size)
        largest = tuning.largest_product(has_spare_cores=self.hardware.has_spare_cores)
        self._natively = functools.partial(compiled, order=self._order, largest_product=largest)
        self._sources: dict[int, dict[str, str]] = {}
        optimizer = self.loop.optimizer.rewritten(_with_reciprocals)
        self.loop = dataclasses.replace(self.loop, optimizer=optimizer)
        # A full batch is scaled once for each call, so its steps take it as it is.
        unscaled = dataclasses.replace(self.loop.measures, scaling=Scaling())
        self._stepping = (
            dataclasses.replace(self.loop, measures=unscaled)
            if schedule.is_full_batch
            else self.loop
        )
        self._shapes_of_one = jax.eval_shape(without_rows, (self.carry, self.inputs))
        self._rows_per_call = min(max(2**18 // size, 16), 2**12)
        steps = min(schedule.steps_per_epoch, schedule.every)
        rows = steps * schedule.batch_size * (1 if self.layout.shares_batches else size)
        self._window = math.ceil(steps / math.ceil(rows / _MOST_SHUFFLED))
        # Filling up the short batch saves compiling a second step for it.
        long_epochs = schedule.full_batches >= _LEAST_BATCHES_TO_PAD
        self._pads = (
            bool(schedule.short_batch) and long_epochs and self.loop.examples_are_independent
        )

    def training_functions(self, spans: Sequence[tuple[int, int]]) -> dict[Hashable, Function]:
        stored = self.each(
            jax.eval_shape(lambda *own: tuple(map(self._transposed, own)), *self._shapes_of_one)
        )
        arguments = (*stored, self.data, *self.shared((INTEGER,) * 3))
        return {"train": Function(self._train, arguments, trains=True)}

    def lower(self, function: Function, **options: Any) -> jax.stages.Lowered:
        with handler.postponed() as sources:
            lowered = super().lower(function, **options)
        self._sources[id(lowered)] = sources
        return lowered

    def compile(self, name: Hashable, lowered: jax.stages.Lowered) -> None:
        handler.load(self._sources.pop(id(lowered)))
        compiled = self.compiled[name] = lowered.compile(tuning.compiler_options(name))
        if name == "train":
            buffers = getattr(compiled.memory_analysis(), "temp_size_in_bytes", 0)
            short = tuning.seconds_per_call(self.hardware.workers, buffers)
            self.seconds_per_call = min(self.seconds_per_call, short)

    def rewritten(self, function: Callable, *, exactly: bool = False) -> Callable:
        return self._natively(function, integers_only=exactly)

    def too_few(self, steps_left: int) -> int:
        return tuning.too_few(self.cost, self.layout.size, steps_left)

    def store(self, carry: Carry, inputs: Inputs) -> tuple[Carry, Inputs]:
        """NumPy makes views where XLA would compile a copy for each shape."""
        stored = tuple(map(self._transposed, jax.tree.map(np.asarray, (carry, inputs))))
        return jax.device_put(stored, self.hardware.sharded, may_alias=False)

    def restore(self, carry: Carry) -> Carry:
        return self._transposed(jax.tree.map(np.asarray, carry))

    def advance(
        self,
        carry: Carry,
        inputs: Inputs,
        data: DeviceData,
        first: int,
        last: int,
        about: int,
        too_few: int,
    ) -> tuple[Carry, np.ndarray | None, int]:
        every = self.loop.schedule.every
        stop = min(first + about, (first // every + self._rows_per_call) * every)
        stop = min(stop - stop % every if stop // every > first // every else stop, last)
        carry, rows, reached = self._call(carry, inputs, data, first, stop, too_few)
        ended = reached // every - first // every
        return carry, rows[:, :ended] if ended else None, reached

    def end_row(
        self, carry: Carry, inputs: Inputs, data: DeviceData, step: int
    ) -> tuple[Carry, np.ndarray]:
        carry, rows, _ = self._call(carry, inputs, data, step, step, 0)
        return carry, rows[:, :1]

    def _call(
        self, carry: Carry, inputs: Inputs, data: DeviceData, *numbers: int
    ) -> tuple[Carry, np.ndarray, int]:
        carry, rows, reached = self.compiled["train"](carry, inputs, data, *map(np.int32, numbers))
        return carry, np.asarray(rows).swapaxes(0, 1), int(reached)

    def _train(
        self,
        carry: Carry,
        inputs: Inputs,
        data: DeviceData,
        first: Array,
        last: Array,
        too_few: Array,
    ) -> tuple[Carry, Array, Array]:
        """Train until ``last``, or until ``too_few`` are left. With no steps, end a row."""
        schedule, alone = self.loop.schedule, self.layout.size == 1
        carry, inputs = without_rows((carry, inputs)) if alone else (carry, inputs)
        seeds, train = carry.network.seed, data.train
        if schedule.is_full_batch:
            train = train._replace(x=self.loop.measures.scaled(train.x[: schedule.batch_size]))
        shared_seed = seeds[0] if self.layout.shares_batches and not alone else None

        def take_steps(carry: Carry, inputs: Inputs, step: Array, stop: Array) -> Carry:
            seed = carry.network.seed if shared_seed is None else shared_seed
            return self._take_steps(carry, inputs, train, seed, step, stop)

        def record(carry: Carry, step: Array) -> tuple[Carry, Array]:
            def on_stored(stored: Carry, step: Array) -> tuple[Carry, Array]:
                carry, row = self.loop.record(self._transposed(stored), data.validation, step)
                return self._transposed(carry), row

            return self._natively(on_stored, in_place=True)(carry, step)

        def end_row(carry: Carry, rows: Array, index: Array, step: Array) -> tuple[Any, Array]:
            ended, row = self._each(record, 1, shared=1)(carry, step)
            row = row.reshape(1, *rows.shape[1:])
            return ended[1:], lax.dynamic_update_slice_in_dim(
                rows, row, index, 0, allow_negative_indices=False
            )

        def one_row(state: _Rows) -> _Rows:
            carry, rows, index, step, _ = state
            row_end = first_row_end + index * schedule.every
            stop = jnp.minimum(row_end, last)
            carry = self._each(take_steps, 2, shared=2)(carry, inputs, step, stop)
            if schedule.every == 1:
                rest, rows = end_row(carry, rows, index, stop)
            else:
                is_due = (stop == row_end) | (first == last)
                rest, rows = lax.cond(
                    is_due, end_row, lambda c, rows, *_: (c[1:], rows), carry, rows, index, stop
                )
            carry = Carry(carry.network, *rest)
            goes_on = (stop < last) & ((carry.progress.ended_at == 0).sum() > too_few)
            return _Rows(carry, rows, index + 1, stop, goes_on)

        first_row_end = schedule.row_end(first)
        rows = jnp.zeros(
            (self._rows_per_call, self.layout.size, self.loop.row_width(data.validation)),
            jnp.float32,
        )
        begun = _Rows(carry, rows, jnp.int32(0), first, jnp.bool(True))
        carry, rows, _, reached, _ = lax.while_loop(lambda state: state.goes_on, one_row, begun)
        return with_rows(carry) if alone else carry, rows, reached

    def _take_steps(
        self,
        carry: Carry,
        inputs: Inputs,
        train: Examples,
        seed: Array,
        first: Array,
        last: Array,
    ) -> Carry:
        """One member's steps from ``first`` to ``last``."""
        schedule, size = self.loop.schedule, self.loop.schedule.batch_size

        def step(carry: Carry, take: Callable[[], tuple[Examples, Array | None]]) -> Carry:
            def on_stored(stored: Carry) -> Carry:
                carry, own = map(self._transposed, (stored, inputs))
                return self._transposed(self._stepping.take_step(carry, own, *take()))

            return self._natively(on_stored, in_place=True)(carry)

        def repeat(count: Array, function: Callable, carry: Carry) -> Carry:
            if schedule.every == 1:
                return function(0, carry)
            return lax.fori_loop(0, count, function, carry)

        if schedule.is_full_batch:
            return repeat(last - first, lambda _, carry: step(carry, lambda: (train, None)), carry)

        def within_epoch(state: tuple[Carry, Array]) -> tuple[Carry, Array]:
            carry, at = state
            epoch, batch = schedule.position(at)
            steps = jnp.minimum(
                jnp.minimum(last - at, schedule.steps_per_epoch - batch), self._window
            )
            positions = batch * size + jnp.arange(self._window * size)
            order = order_at(seed, epoch, schedule.examples, positions)

            def on_batch(count: int, index: Array, carry: Carry) -> Carry:
                def take() -> tuple[Examples, Array | None]:
                    rows, upcoming = (
                        lax.dynamic_slice_in_dim(
                            order, at * size, count, allow_negative_indices=False
                        )
                        for at in (index, index + 1)
                    )
                    if train.x.size * train.x.dtype.itemsize > _CACHED_BYTES:
                        prefetch(train.x, upcoming)
                    left = schedule.examples - (batch + index) * size
                    return _gather(train, rows), jnp.arange(count) < left if self._pads else None

                return step(carry, take)

            if self._pads or not schedule.short_batch:
                return repeat(steps, functools.partial(on_batch, size), carry), at + steps
            full = jnp.minimum(steps, schedule.full_batches - batch)
            carry = lax.fori_loop(0, full, functools.partial(on_batch, size), carry)
            carry = lax.fori_loop(
                full, steps, functools.partial(on_batch, schedule.short_batch), carry
            )
            return carry, at + steps

        return lax.while_loop(lambda state: state[1] < last, within_epoch, (carry, first))[0]

    def _each(self, function: Callable, mapped: int, shared: int = 0) -> Callable:
        in_axes = (0,) * mapped + (None,) * shared
        return function if self.layout.size == 1 else jax.vmap(function, in_axes)

    def _transposed(self, tree: Any) -> Any:
        """From Flax's layout to the stored one, or back."""
        carry, inputs = self._shapes_of_one
        return self._order.transposed(tree, carry if isinstance(tree, Carry) else inputs)


def _with_reciprocals(eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    """A rule for optimizers, whose divisions take most of their time. XLA does so for constants."""
    if eqn.primitive.name == "div" and jnp.result_type(*inputs) == jnp.float32:
        array, divisor = inputs
        if jnp.ndim(array) and not jnp.ndim(divisor):
            return [array * (1 / jnp.asarray(divisor))]
    return tracing.bind(eqn, inputs)


def _gather(train: Examples, rows: Array) -> Examples:
    x, y, split = train
    x, y = (
        array.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
        for array in (x, y)
    )
    return Examples(x, y, split)
