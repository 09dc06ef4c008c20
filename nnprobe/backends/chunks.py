"""Cutting the members that are left to train into chunks, each of which trains in one call."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnprobe.backends import memory
from nnprobe.backends.cpu import tuning
from nnprobe.backends.hardware import Hardware
from nnprobe.backends.memory import Cost
from nnprobe.backends.program import Layout
from nnprobe.planning.configuration import Configuration, MemberGroup

_USUAL_MEMBERS = 8
_SPARE_SECONDS = 0.3  # This is less than compiling takes.


@dataclass(frozen=True, eq=False)
class Chunk:
    """Members that train together: on the same data, from the same step, to the same step."""

    groups: Sequence[MemberGroup]
    layout: Layout

    @property
    def configuration(self) -> Configuration:
        """The first member's configuration. The others' differ only in traced settings."""
        return self.groups[0].configuration

    @property
    def count(self) -> int:
        """The number of members, which may be below the layout's size."""
        return sum(len(group.rows) for group in self.groups)

    @property
    def steps_done(self) -> int:
        return self.groups[0].steps_done

    @property
    def spans(self) -> list[tuple[int, int]]:
        """The training that is left, as first and last steps, cut at the snapshots."""
        configuration, done = self.configuration, self.steps_done
        stops = sorted(
            {step for step in configuration.snapshots if step > done} | {configuration.steps}
        )
        return list(zip([done, *stops], stops, strict=False))


def choose_layout(
    groups: Sequence[MemberGroup], hardware: Hardware, processes: int, *, tuned: bool
) -> Layout:
    """The chunk size: equal for every core or device, and as large as is fast and fits.

    ``groups`` have one compile key, and ``tuned`` tells whether the CPU backend trains them. There
    a short run keeps the size that suits eight members, so that more seeds need no new code.
    """
    first = groups[0].configuration
    cost, slots = Cost.of(first), hardware.workers * len(hardware.devices) * processes
    most, total = memory.members_that_fit(hardware, cost), sum(len(each.rows) for each in groups)
    if tuned and not first.patience and not first.loop.measures.model.size.patch_values:
        sharing = min(_count(each) for each in _compatible(groups, shares_batches=True))
        pays = tuning.most_sharing_batches(cost, math.prod(first.model.value.input_shape))
        size = _even(sharing, min(most, pays, total // slots or 1))
        if size > 1:
            return Layout(size, shares_batches=True)
    if hardware.on_cpu:
        most = min(most, tuning.most_members(cost, stop_early=bool(first.patience)))
    largest = max(_count(each) for each in _compatible(groups, shares_batches=False))
    slots = math.ceil(slots * largest / total)

    def even_size(count: int) -> int:
        return math.ceil(count / (math.ceil(count / (most * slots)) * slots))

    def seconds(size: int) -> float:
        return math.ceil(largest / size / slots) * tuning.chunk_seconds(cost, size, first.steps)

    size, usual = even_size(largest), even_size(_USUAL_MEMBERS)
    if tuned and size > 1 and seconds(usual) < seconds(size) + _SPARE_SECONDS:
        size = usual
    return Layout(size * len(hardware.devices))


def cut(groups: Sequence[MemberGroup], layout: Layout) -> list[Chunk]:
    """Cut groups into chunks. The same groups and layout always give the same chunks."""
    compatible = _compatible(groups, shares_batches=layout.shares_batches)
    return [Chunk(some, layout) for each in compatible for some in _regrouped(each, layout.size)]


def halves(chunk: Chunk, devices: int) -> list[Chunk]:
    """The same members in chunks of half the size, as far as the devices allow."""
    size = math.ceil(chunk.layout.size / devices / 2) * devices
    return cut(chunk.groups, Layout(size, chunk.layout.shares_batches and size > 1))


def _compatible(groups: Sequence[MemberGroup], *, shares_batches: bool) -> list[list[MemberGroup]]:
    """Lists of groups that can share a chunk, with those that have trained longest first."""
    found: dict[Hashable, list[MemberGroup]] = {}
    for group in sorted(groups, key=lambda group: -group.steps_done):
        c = group.configuration
        key = (id(c.scaling), c.steps, c.snapshots, c.keeps_optimizer, group.steps_done)
        if not shares_batches or c.loop.schedule.is_full_batch:
            found.setdefault(key, []).append(group)
            continue
        order_seeds = c.seeds.order_seeds[group.rows]
        for seed in dict.fromkeys(order_seeds.tolist()):
            found.setdefault((key, seed), []).append(group.take(order_seeds == seed))
    return list(found.values())


def _count(groups: Sequence[MemberGroup]) -> int:
    return sum(len(group.rows) for group in groups)


def _even(count: int, most: int) -> int:
    """The size of the fewest equal parts of ``count`` that hold at most ``most``."""
    return math.ceil(count / math.ceil(count / most))


def _regrouped(groups: Sequence[MemberGroup], size: int) -> Iterator[list[MemberGroup]]:
    """The groups in order, cut into lists of ``size`` members."""
    current: list[MemberGroup] = []
    for group in groups:
        ends = np.arange(size - _count(current), len(group.rows) + size, size)
        for start, end in zip([0, *ends], ends, strict=False):
            current.append(group.take(slice(start, end)))
            if _count(current) == size:
                yield current
                current = []
    if current:
        yield current
