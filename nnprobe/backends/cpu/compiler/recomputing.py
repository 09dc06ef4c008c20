"""Which large arrays are better computed again in each loop that reads them than stored.

A gradient keeps many arrays from the forward pass, and writing those costs more than arithmetic.
"""

import re
from collections.abc import Sequence

from nnprobe.backends.cpu.compiler.code import Code, constant
from nnprobe.backends.cpu.compiler.loops import Loop, Statement
from nnprobe.backends.cpu.compiler.steps import Step
from nnprobe.backends.cpu.compiler.views import Buffer

# The values in an array from which a cheap operation, and a costly one, is worth repeating.
_LARGE, _VERY_LARGE = 2**15, 2**17
_FEW_INSTRUCTIONS = 4


class Recomputing:
    """Follows the chains of elementwise steps that begin at a single large array."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._origins: dict[Buffer, Buffer] = {}
        for step in steps:
            if type(step) is not Loop or step.lookups:
                continue
            (statement,) = step.statements
            size = statement.result.size
            if size < _LARGE or (size < _VERY_LARGE and _is_costly(statement)):
                continue
            origins = {self._origin(v.buffer) for v in statement.inputs if v.size == size}
            if len(origins) == 1:
                self._origins[statement.result.buffer] = origins.pop()

    def pays(self, statement: Statement, readers: Sequence[Loop]) -> bool:
        """A costly one pays only if just one later loop reads it, and needs its origin anyway.

        The last of the ``readers`` runs first.
        """
        buffer = statement.result.buffer
        if buffer not in self._origins:
            return False
        others = {self._origin(v.buffer) for v in readers[0].reads if v.buffer is not buffer}
        return not _is_costly(statement) or (len(readers) == 2 and self._origins[buffer] in others)

    def _origin(self, buffer: Buffer) -> Buffer:
        return self._origins.get(buffer, buffer)


def _is_costly(statement: Statement) -> bool:
    code = Code()
    statement.operation(code, *(constant(0, view.dtype, 1) for view in statement.inputs))
    is_slow = re.search("fdiv|sqrt|pow", "".join(code.lines))
    return bool(is_slow) or len(code.lines) > 1 + _FEW_INSTRUCTIONS
