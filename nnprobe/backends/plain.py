"""The plain backend: ``vmap`` over members, and ``scan`` over steps.

Every loop's length is known when it is compiled, and no call waits for the one before, which is
what keeps an accelerator busy. It is the reference for the CPU backend, and works without
`tracing.bind`, which depends on JAX's internals.
"""

import collections
import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from nnprobe.backends import patches
from nnprobe.backends.program import INTEGER, DeviceData, Function, Program
from nnprobe.tasks.measures import Examples
from nnprobe.training.loop import Carry, Hyperparameters, Loop
from nnprobe.training.order import order_at
from nnprobe.training.schedule import Schedule

_LONGEST = 256  # steps in one call


class Stretch(NamedTuple):
    """Some full batches, then perhaps an epoch's short batch and a row's end, all repeated."""

    full_batches: int
    short_batch: bool = False
    ends_row: bool = False
    repeats: int = 1

    @property
    def steps(self) -> int:
        return (self.full_batches + self.short_batch) * self.repeats


def train_stretch(
    loop: Loop,
    stretch: Stretch,
    carry: Carry,
    hyper: Hyperparameters,
    data: DeviceData,
    first: Array,
) -> tuple[Carry, Array | None]:
    """One member's training from step ``first``, with the rows of history that it ends."""
    schedule, size = loop.schedule, loop.schedule.batch_size
    x, y, split = data.train

    def step(carry: Carry, indices: Array) -> tuple[Carry, None]:
        return loop.take_step(carry, hyper, Examples(x[indices], y[indices], split)), None

    def once(carry: Carry, first: Array) -> tuple[Carry, Array | None]:
        epoch, batch = schedule.position(first)
        in_full = stretch.full_batches * size
        indices = jnp.arange(in_full + stretch.short_batch * schedule.short_batch)
        if schedule.is_full_batch:
            indices = indices % size
        else:
            indices = order_at(carry.network.seed, epoch, schedule.examples, batch * size + indices)
        if stretch.full_batches:
            carry, _ = lax.scan(step, carry, indices[:in_full].reshape(-1, size))
        if stretch.short_batch:
            carry, _ = step(carry, indices[in_full:])
        return (
            loop.record(carry, data.validation, first + length)
            if stretch.ends_row
            else (carry, None)
        )

    length = stretch.steps // stretch.repeats
    return lax.scan(once, carry, first + length * jnp.arange(stretch.repeats, dtype=jnp.int32))


def stretches(schedule: Schedule, first: int, last: int) -> Iterator[Stretch]:
    """The steps from ``first`` to ``last``, cut at the ends of epochs and of rows."""
    while first < last:
        batch = schedule.position(first)[1]
        in_epoch = _LONGEST if schedule.is_full_batch else schedule.steps_per_epoch - batch
        steps = min(min(schedule.row_end(first), last) - first, in_epoch, _LONGEST)
        short = bool(schedule.short_batch) and steps == in_epoch
        first += steps
        yield Stretch(steps - short, short, first % schedule.every == 0)


class PlainProgram(Program):
    """Compiles the most common stretch, and four short ones from which any other is built."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        model = self.loop.measures.model.rewritten(patches.without_convolutions)
        self.loop = replace(self.loop, measures=replace(self.loop.measures, model=model))
        schedule = self.loop.schedule
        sample = stretches(schedule, 0, 4 * max(schedule.every, schedule.steps_per_epoch))
        self._usual = collections.Counter(sample).most_common(1)[0][0]

    def training_functions(self, spans: Sequence[tuple[int, int]]) -> dict[Hashable, Function]:
        needed = {stretch for span in set(spans) for stretch in self._calls(*span)}
        if any(last % self.loop.schedule.every for _, last in spans):
            needed.add(Stretch(0, ends_row=True))
        arguments = (self.carry, self.hyper, self.data, self.shared(INTEGER))
        return {
            stretch: Function(
                self.over_members(
                    functools.partial(train_stretch, self.loop, stretch), 2, shared=2
                ),
                arguments,
                trains=True,
            )
            for stretch in sorted(needed, reverse=True)
        }

    def advance(
        self,
        carry: Carry,
        hyper: Hyperparameters,
        data: DeviceData,
        first: int,
        last: int,
        steps: int,
    ) -> tuple[Carry, np.ndarray | None, int]:
        rows, step = [], first
        for stretch in self._calls(first, last, first + steps):
            carry, ended = self.compiled[stretch](carry, hyper, data, np.int32(step))
            rows += [ended] * stretch.ends_row
            step += stretch.steps
        return carry, np.concatenate(jax.device_get(rows), axis=1) if rows else None, step

    def end_row(
        self, carry: Carry, hyper: Hyperparameters, data: DeviceData, step: int
    ) -> tuple[Carry, np.ndarray]:
        carry, rows = self.compiled[Stretch(0, ends_row=True)](carry, hyper, data, np.int32(step))
        return carry, np.asarray(rows)

    def _calls(self, first: int, last: int, enough: float = np.inf) -> Iterator[Stretch]:
        """The compiled stretches that lead from step ``first`` to ``last``.

        They end early once step ``enough`` is passed, at a point that does not alter later calls.
        """
        usual, waiting = self._usual, 0
        many = usual._replace(repeats=_LONGEST // usual.steps)
        for stretch in stretches(self.loop.schedule, first, last):
            first += stretch.steps
            if stretch == usual:
                waiting = (waiting + 1) % many.repeats
                yield from [many] * (not waiting)
            else:
                yield from [usual] * waiting
                waiting, (sixteens, ones) = 0, divmod(stretch.full_batches, 16)
                yield from [Stretch(16)] * sixteens + [Stretch(1)] * ones
                yield from [Stretch(0, short_batch=True)] * stretch.short_batch
                yield from [Stretch(0, ends_row=True)] * stretch.ends_row
            if first >= enough and not waiting:
                return
        yield from [usual] * waiting
