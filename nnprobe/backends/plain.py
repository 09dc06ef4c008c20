"""The plain backend: ``vmap`` over members, and ``scan`` over steps.

Every loop's length is known when it is compiled, and no call waits for the one before, which is
what keeps an accelerator busy. It is the reference for the CPU backend, and works without
`tracing.bind`, which depends on JAX's internals.
"""

import functools
import math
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

_LONGEST = 256  # steps in one call


class Stretch(NamedTuple):
    """Some steps, and then perhaps a row's end, all repeated."""

    length: int
    ends_row: bool = False
    repeats: int = 1

    @property
    def steps(self) -> int:
        return self.length * self.repeats


def train_stretch(
    loop: Loop,
    stretch: Stretch,
    carry: Carry,
    hyper: Hyperparameters,
    data: DeviceData,
    first: Array,
) -> tuple[Carry, Array | None]:
    """One member's training from step ``first``, with the rows of history that it ends.

    If each row is an epoch, its last step takes the short batch. Otherwise any step may. The batch
    is then filled up with examples that do not count or, where that would show, taken in a branch.
    """
    schedule, size, short = loop.schedule, loop.schedule.batch_size, loop.schedule.short_batch
    rows_are_epochs = schedule.every == schedule.steps_per_epoch and not schedule.position(0)[1]
    ends_short = bool(short and rows_are_epochs and stretch.ends_row and stretch.length)
    x, y, split = data.train

    def step(carry: Carry, indices: Array, counted: Array | None = None) -> Carry:
        return loop.take_step(carry, hyper, Examples(x[indices], y[indices], split), counted)

    def any_step(carry: Carry, batch: tuple[Array, Array]) -> tuple[Carry, None]:
        indices, left = batch
        if rows_are_epochs or not short:
            return step(carry, indices), None
        if loop.examples_are_independent:
            return step(carry, indices, jnp.arange(size) < left), None
        branches = (functools.partial(step, indices=indices[:count]) for count in (short, size))
        return lax.cond(left < size, *branches, carry), None

    def once(carry: Carry, first: Array) -> tuple[Carry, Array | None]:
        epoch, batch = schedule.position(first + jnp.arange(stretch.length, dtype=jnp.int32))
        indices = batch[:, None] * size + jnp.arange(size, dtype=jnp.int32)[None]
        if not schedule.is_full_batch:
            indices = order_at(carry.network.seed, epoch[:, None], schedule.examples, indices)
        indices = data.positions(indices)
        if count := stretch.length - ends_short:
            left = schedule.examples - batch * size
            carry, _ = lax.scan(any_step, carry, (indices[:count], left[:count]))
        if ends_short:
            carry = step(carry, indices[-1, :short])
        if not stretch.ends_row:
            return carry, None
        return loop.record(carry, data.validation, first + stretch.length)

    return lax.scan(
        once, carry, first + stretch.length * np.arange(stretch.repeats, dtype=np.int32)
    )


def stretches(every: int, first: int, last: int) -> Iterator[Stretch]:
    """The calls from step ``first`` to ``last``, each the longest of a few kinds that fits.

    A call depends only on where it begins, so a run that is resumed makes the same ones.
    """
    rows = max(1, _LONGEST // every)
    kinds = [
        *(Stretch(every, True, repeats) for repeats in (rows, math.isqrt(rows)) if repeats > 1),
        Stretch((every - 1) % _LONGEST + 1, True),
        *(Stretch(length) for length in (_LONGEST, math.isqrt(_LONGEST), 1)),
        Stretch(1, True),
    ]
    while first < last:
        in_row = every - first % every
        stretch = next(
            kind
            for kind in kinds
            if kind.steps <= last - first
            and (kind.length == in_row if kind.ends_row else kind.length < in_row)
        )
        first += stretch.steps
        yield stretch


class PlainProgram(Program):
    """Compiles each kind of `Stretch` that the run needs."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        model = self.loop.measures.model.rewritten(patches.without_convolutions)
        self.loop = replace(self.loop, measures=replace(self.loop.measures, model=model))

    def training_functions(self, spans: Sequence[tuple[int, int]]) -> dict[Hashable, Function]:
        every = self.loop.schedule.every
        needed = {stretch for span in set(spans) for stretch in stretches(every, *span)}
        if any(last % every for _, last in spans):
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
            for stretch in sorted(needed, key=lambda each: (each.steps, each), reverse=True)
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
        for stretch in stretches(self.loop.schedule.every, first, last):
            carry, ended = self.compiled[stretch](carry, hyper, data, np.int32(step))
            rows += [ended] * stretch.ends_row
            step += stretch.steps
            if step >= first + steps:
                break
        return carry, np.concatenate(jax.device_get(rows), axis=1) if rows else None, step

    def end_row(
        self, carry: Carry, hyper: Hyperparameters, data: DeviceData, step: int
    ) -> tuple[Carry, np.ndarray]:
        carry, rows = self.compiled[Stretch(0, ends_row=True)](carry, hyper, data, np.int32(step))
        return carry, np.asarray(rows)
