"""Where a kernel keeps the arrays that only its own steps read."""

from collections.abc import Collection, Sequence

from nnprobe.backends.cpu.compiler.code import CACHE_LINE
from nnprobe.backends.cpu.compiler.steps import NativeStep
from nnprobe.backends.cpu.compiler.views import Buffer


def scratch_space(
    once: Sequence[NativeStep], repeated: Sequence[NativeStep], outside: Collection[Buffer]
) -> tuple[dict[Buffer, int], int]:
    """Each buffer's offset, and the bytes in all. Space is used again as soon as it is free.

    Some steps run ``once``, and then the others are ``repeated``.
    """
    steps = [*once, *repeated]
    last = {v.buffer: at for at, step in enumerate(steps) for v in (*step.reads, *step.writes)}
    last |= {v.buffer: len(steps) for s in once for v in s.writes if last[v.buffer] >= len(once)}
    offsets: dict[Buffer, int] = {}
    live: list[Buffer] = []
    for at, step in enumerate(steps):
        live = [buffer for buffer in live if last[buffer] >= at]
        for new in (view.buffer for view in step.writes):
            if new in offsets or new in outside:
                continue
            if free := [old for old in live if last[old] == at and step.can_overwrite(old, new)]:
                offsets[new] = offsets[free[0]]
                live.remove(free[0])
            else:
                offsets[new] = _first_gap(new, [(offsets[old], _room(old)) for old in live])
            live.append(new)
    return offsets, max((at + _room(buffer) for buffer, at in offsets.items()), default=CACHE_LINE)


def _first_gap(buffer: Buffer, taken: list[tuple[int, int]]) -> int:
    start = 0
    for offset, room in sorted(taken):
        if start + _room(buffer) > offset:
            start = offset + room
    return start


def _room(buffer: Buffer) -> int:
    size = buffer.size * buffer.dtype.itemsize
    return size + -size % CACHE_LINE
