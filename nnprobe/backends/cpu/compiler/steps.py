"""What a compiled function is made of: steps that read some views and write others."""

import abc
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from nnprobe.backends.cpu.compiler.code import Address, Code
from nnprobe.backends.cpu.compiler.views import Buffer, View


class Step(abc.ABC):
    """One operation of a compiled function. A buffer is never written once it has been read."""

    reads: Sequence[View]
    writes: Sequence[View]
    has_effects = False


class NativeStep(Step):
    """A step that we compile to machine code. ``functions`` defines those that its code calls."""

    functions: Mapping[str, str] = MappingProxyType({})

    def can_overwrite(self, old: Buffer, new: Buffer) -> bool:
        """Whether it can write one buffer into the memory of another, which it reads."""
        return False

    def members_at_once(self, mapped: Collection[Buffer]) -> int:
        """How many members it should process at once, given the buffers that are per member.

        For several, its views get a last axis that leads from one member to the next.
        """
        return 1

    @abc.abstractmethod
    def write_code(self, code: Code, at: Sequence[Address]) -> None:
        """``at`` has the first place in each view of `reads`, and then of `writes`."""


@dataclass(eq=False)
class XlaStep(Step):
    """A step that XLA runs. ``function`` takes and gives JAX's arrays, one for each view."""

    function: Callable[[list[Any]], list[Any]]
    reads: Sequence[View]
    writes: Sequence[View]
    has_effects: bool = False


def independent_of(steps: Sequence[Any], varying: set[Buffer]) -> list[Any]:
    """The steps that do not depend on these buffers. Those that the others write are added."""
    left = list(steps)
    while found := {s for s in left if any(v.buffer in varying for v in (*s.reads, *s.writes))}:
        varying |= {view.buffer for step in found for view in step.writes}
        left = [step for step in left if step not in found]
    return left


def with_kind_first(steps: Sequence[Step], kind: type) -> list[Step]:
    """The steps, beginning with those of one kind that need none of the other."""
    others = {view.buffer for step in steps if not isinstance(step, kind) for view in step.writes}
    return list(dict.fromkeys([*independent_of(steps, others), *steps]))
