"""Dropping the steps that no result needs, and joining loops."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from nnprobe.backends.cpu.compiler.loops import Loop, Reduction, Statement
from nnprobe.backends.cpu.compiler.steps import Step
from nnprobe.backends.cpu.compiler.views import Buffer, View


def fused(steps: Sequence[Step], results: Collection[Buffer]) -> list[Step]:
    """The steps that are needed, with each statement moved into the loop that first reads it.

    A statement can always run later than it stood, so this goes from the last step to the first.
    """
    kept: list[Step] = []
    readers: dict[Buffer, set[tuple[int, View]]] = {}  # by their positions in `kept`
    writers = Counter(view.buffer for step in steps for view in step.writes)
    for step in reversed(steps):
        written = [view.buffer for view in step.writes]
        if not step.has_effects and not any(b in results or b in readers for b in written):
            continue
        place, reads = len(kept), step.reads
        if type(step) is Loop and writers[written[0]] == 1 and (uses := readers.get(written[0])):
            first = max(at for at, _ in uses)
            loop, views = kept[first], [view for at, view in uses if at == first]
            if isinstance(loop, Loop) and (moved := _moved(step.statements[0], loop, views)):
                loop.statements.insert(0, moved)
                loop.stored += (moved.result,) * (len(uses) > 1 or written[0] in results)
                place, reads = first, moved.inputs
        if place == len(kept):
            kept.append(step)
        for view in reads:
            readers.setdefault(view.buffer, set()).add((place, view))
    return kept[::-1]


def _moved(statement: Statement, loop: Loop, views: Sequence[View]) -> Statement | None:
    """The statement in the loop's shape, if its ``views`` read each value where it arises."""
    shape, result = views[0].shape, statement.result
    if (
        loop.is_strided
        or not result.is_whole
        or math.prod(shape) != math.prod(result.shape)
        or (statement.stride is not None and isinstance(loop, Reduction))
        or any(view.buffer is result.buffer for each in loop.lookups for view in each.inputs)
    ):
        return None
    inputs = [found for view in statement.inputs if (found := view.reshaped(shape))]
    if len(inputs) < len(statement.inputs) or views != [result.reshaped(shape)]:
        return None
    moved = statement._replace(inputs=inputs, result=views[0])
    return None if moved.is_strided else moved
