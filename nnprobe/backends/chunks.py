"""Cutting the members that are left to train into chunks, each of which trains in one call."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnprobe.backends import memory
from nnprobe.backends.cpu import tuning
from nnprobe.backends.hardware import Hardware
from nnprobe.backends.memory import Cost
from nnprobe.backends.program import ALONE, Layout
from nnprobe.planning.configuration import Configuration, MemberGroup


@dataclass(frozen=True, eq=False)
class Chunk:
    """Members on the same data that have come equally far, and have equally far to go."""

    batches: Sequence[MemberGroup]
    layout: Layout

    @property
    def configuration(self) -> Configuration:
        """The first member's. The others' differ at most in their traced settings."""
        return self.batches[0].configuration

    @property
    def count(self) -> int:
        """Its members, which may be fewer than its layout has room for."""
        return sum(len(batch.rows) for batch in self.batches)

    @property
    def steps_done(self) -> int:
        return self.batches[0].steps_done

    @property
    def spans(self) -> list[tuple[int, int]]:
        """What is left to train, as first and last steps, cut at the snapshots."""
        configuration, done = self.configuration, self.steps_done
        stops = sorted(
            {step for step in configuration.snapshots if step > done} | {configuration.steps}
        )
        return list(zip([done, *stops], stops, strict=False))


def choose_layout(
    batches: Sequence[MemberGroup], hardware: Hardware, processes: int, *, tuned: bool
) -> Layout:
    """Equal shares for every core or device, as large as pays and fits.

    ``batches`` have one compile key, and ``tuned`` tells whether the CPU backend trains them.
    """
    first = batches[0].configuration
    cost, slots = Cost.of(first), hardware.workers * len(hardware.devices) * processes
    most, total = memory.members_that_fit(hardware, cost), sum(len(each.rows) for each in batches)
    if tuned and not first.patience and not first.loop.measures.model.size.patch_values:
        sharing = min(_count(group) for group in _groups(batches, shares_batches=True))
        size = _even(
            sharing,
            min(
                most,
                tuning.most_sharing_batches(cost, math.prod(first.model.value.input_shape)),
                total // slots or 1,
            ),
        )
        if size > 1:
            return Layout(size, shares_batches=True)
    if hardware.on_cpu:
        most = min(most, tuning.most_members(cost, stop_early=bool(first.patience)))
    largest = max(_count(group) for group in _groups(batches, shares_batches=False))
    slots = math.ceil(slots * largest / total)
    size = math.ceil(largest / (math.ceil(largest / (most * slots)) * slots))
    return Layout(size * len(hardware.devices))


def cut(batches: Sequence[MemberGroup], layout: Layout, *, may_part: bool = False) -> list[Chunk]:
    """The same batches and layout always give the same chunks.

    Where members ``may_part``, one that has left a chunk stays alone.
    """
    together, alone = [], []
    for batch in batches:
        has_left = batch.saved.training["alone"] if batch.saved else np.zeros(len(batch.rows), bool)
        has_left = has_left & may_part
        together += [batch.take(~has_left) if has_left.any() else batch] * (not has_left.all())
        alone += [batch.take([row]) for row in np.flatnonzero(has_left)]
    groups = _groups(together, shares_batches=layout.shares_batches)
    chunks = [Chunk(part, layout) for group in groups for part in _runs(group, layout.size)]
    return chunks + [Chunk([batch], ALONE) for batch in alone]


def halves(chunk: Chunk, devices: int) -> list[Chunk]:
    """The same members in chunks of half the size, as far as the devices allow."""
    size = math.ceil(chunk.layout.size / devices / 2) * devices
    return cut(chunk.batches, Layout(size, chunk.layout.shares_batches and size > 1))


def _groups(batches: Sequence[MemberGroup], *, shares_batches: bool) -> list[list[MemberGroup]]:
    """The members that can share a chunk, those that have come furthest first."""
    groups: dict[Hashable, list[MemberGroup]] = {}
    for batch in sorted(batches, key=lambda batch: -batch.steps_done):
        own = batch.configuration
        key = (id(own.scaling), own.steps, own.snapshots, own.keeps_optimizer, batch.steps_done)
        if not shares_batches or own.loop.schedule.is_full_batch:
            groups.setdefault(key, []).append(batch)
            continue
        order_seeds = own.seeds.order_seeds[batch.rows]
        for seed in dict.fromkeys(order_seeds.tolist()):
            groups.setdefault((key, seed), []).append(batch.take(order_seeds == seed))
    return list(groups.values())


def _count(batches: Sequence[MemberGroup]) -> int:
    return sum(len(batch.rows) for batch in batches)


def _even(count: int, most: int) -> int:
    """The size of the fewest equal parts of ``count`` that hold at most ``most``."""
    return math.ceil(count / math.ceil(count / most))


def _runs(batches: Sequence[MemberGroup], size: int) -> Iterator[list[MemberGroup]]:
    """The batches in order, regrouped into runs of ``size`` members."""
    part: list[MemberGroup] = []
    for batch in batches:
        ends = np.arange(size - _count(part), len(batch.rows) + size, size)
        for start, end in zip([0, *ends], ends, strict=False):
            part.append(batch.take(slice(start, end)))
            if _count(part) == size:
                yield part
                part = []
    if part:
        yield part
