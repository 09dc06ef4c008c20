"""Many small products side by side, one in each lane, such as attention over short sequences."""

import itertools

from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.code import FLOAT, Addresses, Code, Vectors, constant
from nnprobe.backends.cpu.compiler.steps import NativeStep
from nnprobe.backends.cpu.compiler.tiles import add_products
from nnprobe.backends.cpu.compiler.views import View


class StackedProduct(NativeStep):
    """``result = Σ left × right``, all contiguous along one axis.

    Only ``left`` varies along the axis ``rows``, and only ``right`` along ``columns``.
    """

    def __init__(self, left: View, right: View, result: View, rows: int, columns: int) -> None:
        self.reads, self.writes, self._rows, self._columns = [left, right], [result], rows, columns

    def write_code(self, code: Code, at: Addresses) -> None:
        host, result, down, across = machine.host(), self.writes[0], self._rows, self._columns
        *outer, last = (axis for axis in result.order if axis not in (down, across))
        summed = [axis for axis in range(len(result.shape)) if axis not in result.order]

        def tile(at: Addresses, rows: int, columns: int, width: int) -> Vectors:
            def add_term(at: Addresses, sums: Vectors) -> Vectors:
                right = [code.load(at[1].moved(across, n), width) for n in range(columns)]
                left = (code.load(at[0].moved(down, n), width) for n in range(rows))
                return add_products(code, left, right, sums)

            sums = code.over(summed, at, add_term, [constant(0, FLOAT, width)] * (rows * columns))
            cells = itertools.product(range(rows), range(columns))
            for (row, column), total in zip(cells, sums, strict=True):
                code.store(at[2].moved(down, row).moved(across, column), total)
            return ()

        def matrices(at: Addresses, width: int, _: Vectors) -> Vectors:
            def strip(at: Addresses, columns: int, _: Vectors) -> Vectors:
                return code.in_tiles(
                    down, 4, at, lambda at, rows, _: tile(at, rows, columns, width)
                )

            return code.in_tiles(across, host.registers // 8, at, strip)

        code.over(outer, at, lambda at, _: code.in_tiles(last, host.lanes, at, matrices))
