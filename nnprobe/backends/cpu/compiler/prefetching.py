"""Fetching the next batch from main memory while this step's largest product is computed."""

import math
from typing import NamedTuple

from jax.extend.core import Primitive
from jaxtyping import Array, Int

from nnprobe.backends.cpu.compiler.code import CACHE_LINE, Addresses, Code, Vector
from nnprobe.backends.cpu.compiler.views import View

_MOST_BYTES_AT_ONCE = 1024

hint = Primitive("nnprobe_prefetch")
hint.multiple_results = True
hint.def_abstract_eval(lambda table, rows: [])


def prefetch(table: Array, rows: Int[Array, " example"]) -> None:
    """Within a `compiled` function, say that ``table[rows]`` will be read soon after it ends."""
    hint.bind(table, rows)


class Upcoming(NamedTuple):
    """The rows of a table, which are fetched in pieces. A processor drops a longer burst."""

    table: View
    rows: View

    @property
    def pieces(self) -> int:
        """The number of pieces in the whole batch."""
        return self._pieces_in_a_row * self.rows.size

    def fetch(self, code: Code, places: Addresses, number: Vector) -> Vector:
        """Ask for the piece with this number, and give the next number."""
        table, rows = places
        values, pieces = self.table.strides[0], self._pieces_in_a_row
        size, number = math.ceil(values / pieces), code.call("umin", number, self.pieces - 1)
        row = code.advanced(rows, code.index(code.binary("udiv", number, pieces)), 1)
        at = code.advanced(table, code.index(code.load(row, 1)), values)
        at = code.advanced(at, code.index(code.binary("urem", number, pieces)), size)
        for offset in (*range(0, size, CACHE_LINE // self.table.dtype.itemsize), size - 1):
            code.prefetch(at._replace(offset=at.offset + offset), level=1)
        return code.binary("add", number, 1)

    @property
    def _pieces_in_a_row(self) -> int:
        return math.ceil(self.table.strides[0] * self.table.dtype.itemsize / _MOST_BYTES_AT_ONCE)
