"""Dropping the steps that no result needs, and joining loops."""

import functools
import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, cast

from nnprobe.backends.cpu.compiler.arithmetic import repeatable
from nnprobe.backends.cpu.compiler.loops import Loop, Reduction, Statement
from nnprobe.backends.cpu.compiler.recomputing import Recomputing
from nnprobe.backends.cpu.compiler.steps import Step
from nnprobe.backends.cpu.compiler.views import Buffer, View


def fused(steps: Sequence[Step], results: Collection[Buffer]) -> list[Step]:
    """The steps that are needed, with each statement moved into the loop that first reads it.

    A statement can always run later than it stood, so this goes from the last step to the first.
    """
    kept: list[Any] = []
    readers: dict[Buffer, dict[int, set[View]]] = {}  # by their positions in `kept`
    writers = Counter(view.buffer for step in steps for view in step.writes)
    recomputing = Recomputing(steps)

    def note(place: int, views: Sequence[View]) -> None:
        for view in views:
            readers.setdefault(view.buffer, {}).setdefault(place, set()).add(view)

    def move(statement: Statement) -> bool:
        """Put it into all the loops that read it if that pays, or else into the first."""
        uses, is_result = readers[statement.result.buffer], statement.result.buffer in results
        places = sorted(uses)
        if len(places) > 1 and not is_result and all(isinstance(kept[at], Loop) for at in places):
            again = statement._replace(operation=functools.partial(repeatable, statement.operation))
            if recomputing.pays(statement, [kept[at] for at in places]):
                copies = {at: each for at in places if (each := _moved(again, kept[at], uses[at]))}
                if len(copies) == len(places):
                    for at, copy in copies.items():
                        kept[at].statements.insert(0, copy)
                        note(at, copy.inputs)
                    return True
        first = kept[places[-1]]
        if not (isinstance(first, Loop) and (moved := _moved(statement, first, uses[places[-1]]))):
            return False
        first.statements.insert(0, moved)
        first.stored += (moved.result,) * (len(places) > 1 or is_result)
        note(places[-1], moved.inputs)
        return True

    for step in reversed(steps):
        written = [view.buffer for view in step.writes]
        if not step.has_effects and not any(b in results or b in readers for b in written):
            continue
        is_movable = type(step) is Loop and writers[written[0]] == 1 and written[0] in readers
        if not (is_movable and move(cast(Loop, step).statements[0])):
            note(len(kept), step.reads)
            kept.append(step)
    return kept[::-1]


def _moved(statement: Statement, loop: Loop, views: Collection[View]) -> Statement | None:
    """The statement in the loop's shape, if its ``views`` read each value where it arises."""
    view, *others = views
    shape, result = view.shape, statement.result
    if (
        others
        or loop.is_strided
        or not result.is_whole
        or math.prod(shape) != math.prod(result.shape)
        or (statement.stride is not None and isinstance(loop, Reduction))
        or any(v.buffer is result.buffer for each in loop.lookups for v in each.inputs)
    ):
        return None
    inputs = [found for each in statement.inputs if (found := each.reshaped(shape))]
    if len(inputs) < len(statement.inputs) or view != result.reshaped(shape):
        return None
    moved = statement._replace(inputs=inputs, result=view)
    return None if moved.is_strided else moved
