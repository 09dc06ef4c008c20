"""Copies from one view to another."""

from collections.abc import Sequence

from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.arithmetic import unchanged
from nnprobe.backends.cpu.compiler.code import Address, Addresses, Code, Vectors
from nnprobe.backends.cpu.compiler.loops import Loop, Statement
from nnprobe.backends.cpu.compiler.steps import NativeStep
from nnprobe.backends.cpu.compiler.views import View, merged


def copy(source: View, target: View) -> NativeStep:
    """The step that fills ``target``, in its order."""
    source, target = source.transposed(target.order), target.transposed(target.order)
    if 1 in source.strides[:-1] and target.strides[-1] == 1 < source.strides[-1]:
        return Transpose(source, target)
    return Loop([Statement(unchanged, [source], target)])


class Transpose(NativeStep):
    """A copy between arrays whose contiguous axes differ, through squares of registers."""

    def __init__(self, source: View, target: View) -> None:
        source, target = merged([source, target])
        self.reads, self.writes = [source], [target]

    def write_code(self, code: Code, at: Sequence[Address]) -> None:
        read, written = (address.view.strides.index(1) for address in at)
        side = min(machine.host().lanes, 8)
        zips = [[half + i // 2 + side * (i % 2) for i in range(side)] for half in (0, side // 2)]

        def square(at: Addresses, rows: int, columns: int) -> Vectors:
            loaded = [code.load(at[0].moved(written, row), columns) for row in range(rows)]
            lines = [code.resized(line, side) for line in loaded]
            lines += lines[-1:] * (side - rows)
            for _ in range(side.bit_length() - 1):
                pairs = zip(lines, lines[side // 2 :], strict=False)
                lines = [code.shuffle(a, b, lanes) for a, b in pairs for lanes in zips]
            for column in range(columns):
                code.store(at[1].moved(read, column), code.resized(lines[column], rows))
            return ()

        def strip(at: Addresses, columns: int, _: Vectors) -> Vectors:
            return code.in_tiles(written, side, at, lambda at, rows, _: square(at, rows, columns))

        others = [axis for axis in range(len(at[0].view.shape)) if axis not in (read, written)]
        code.over(others, at, lambda at, _: code.in_tiles(read, side, at, strip))
