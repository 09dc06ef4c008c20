"""One member's loop over its batches, each of which is gathered inside the compiled step."""

import functools
import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from nnprobe.backends.cpu.compiler.prefetching import prefetch
from nnprobe.backends.program import DeviceData
from nnprobe.tasks.measures import Examples
from nnprobe.training.loop import Carry, Loop
from nnprobe.training.order import order_at

# Gives a batch, and which of its examples count if not all do.
TakeBatch = Callable[[], tuple[Examples, Array | None]]
Step = Callable[[Carry, TakeBatch], Carry]

_CACHED_BYTES = 2**22
_MOST_SHUFFLED = 2**15  # example indices that are computed at once for a chunk
_LEAST_BATCHES_TO_PAD = 8


class Batches:
    """The batches of a chunk. ``orders`` counts the different data orders among its members."""

    def __init__(self, loop: Loop, orders: int, compile_kernels: Callable) -> None:
        self._compile_kernels = compile_kernels
        self._schedule = schedule = loop.schedule
        steps = min(schedule.steps_per_epoch, schedule.every)
        shuffled = steps * schedule.batch_size * orders
        self._window = math.ceil(steps / math.ceil(shuffled / _MOST_SHUFFLED))
        # Filling up the short batch saves compiling a second step for it.
        long_epochs = schedule.full_batches >= _LEAST_BATCHES_TO_PAD
        self._pads = bool(schedule.short_batch) and long_epochs and loop.examples_are_independent

    def take_steps(
        self, step: Step, carry: Carry, data: DeviceData, seed: Array, first: Array, last: Array
    ) -> Carry:
        """The steps from ``first`` to ``last``, which lie within one row of the history."""
        schedule, size, train = self._schedule, self._schedule.batch_size, data.train

        def repeat(count: Array, function: Callable, carry: Carry) -> Carry:
            if schedule.every == 1:
                return function(0, carry)
            return lax.fori_loop(0, count, function, carry)

        if schedule.is_full_batch:
            return repeat(last - first, lambda _, carry: step(carry, lambda: (train, None)), carry)

        def shuffled(seed: Array, epoch: Array, batch: Array) -> Array:
            positions = batch * size + jnp.arange(self._window * size)
            return data.positions(order_at(seed, epoch, schedule.examples, positions))

        def within_epoch(state: tuple[Carry, Array]) -> tuple[Carry, Array]:
            carry, at = state
            epoch, batch = schedule.position(at)
            steps = jnp.minimum(
                jnp.minimum(last - at, schedule.steps_per_epoch - batch), self._window
            )
            order = self._compile_kernels(shuffled)(seed, epoch, batch)

            def on_batch(count: int, index: Array, carry: Carry) -> Carry:
                return step(
                    carry, functools.partial(self._batch, train, order, batch, index, count)
                )

            if self._pads or not schedule.short_batch:
                return repeat(steps, functools.partial(on_batch, size), carry), at + steps
            full = jnp.minimum(steps, schedule.full_batches - batch)
            carry = lax.fori_loop(0, full, functools.partial(on_batch, size), carry)
            carry = lax.fori_loop(
                full, steps, functools.partial(on_batch, schedule.short_batch), carry
            )
            return carry, at + steps

        return lax.while_loop(lambda state: state[1] < last, within_epoch, (carry, first))[0]

    def _batch(
        self, train: Examples, order: Array, first: Array, index: Array, count: int
    ) -> tuple[Examples, Array | None]:
        """One of the batches in ``order``, which begins with the epoch's batch number ``first``."""
        size = self._schedule.batch_size
        indices, upcoming = (
            lax.dynamic_slice_in_dim(order, at * size, count, allow_negative_indices=False)
            for at in (index, index + 1)
        )
        if train.x.size * train.x.dtype.itemsize > _CACHED_BYTES:
            prefetch(train.x, upcoming)
        x, y = (
            array.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
            for array in train[:2]
        )
        left = self._schedule.examples - (first + index) * size
        counted = jnp.arange(count) < left if self._pads else None
        return Examples(x, y, train.target_weights), counted
