"""For each tile of a product, a list of the terms that it cannot skip."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnprobe.backends.cpu.compiler.code import (
    BYTE,
    INT,
    Address,
    Addresses,
    Code,
    Vector,
    Vectors,
    constant,
)
from nnprobe.backends.cpu.compiler.steps import NativeStep
from nnprobe.backends.cpu.compiler.tiling import Tiling
from nnprobe.backends.cpu.compiler.views import Buffer, View

HEIGHT = 4  # rows in a tile, whose truth values make one integer
_AT_ONCE = 32  # terms, or rows
_BITS = np.unpackbits(np.arange(256, dtype=BYTE)[:, None], axis=1, bitorder="little")
_POSITIONS_OF_ONES = np.argsort(1 - _BITS, kind="stable").astype(BYTE)  # in each byte


class TermLists(NativeStep):
    """Lists each tile's nonzero terms: a count of at least 1, then their positions in a block.

    ``lists`` has the product's axes, so a tile finds its list as it finds its operands.
    """

    def __init__(self, tiling: Tiling, nonzero: View) -> None:
        self.tiling, left, (terms,) = tiling, tiling.views[0], tiling.summed
        room = 2 * left.shape[terms] + _AT_ONCE
        steps = {tiling.rows: math.ceil(room / HEIGHT), terms: 2}
        strides = tuple(steps.get(axis, 0) for axis in range(len(left.shape)))
        size = left.shape[tiling.rows] * strides[tiling.rows] + room
        self.lists = View(Buffer(INT, size), left.shape, strides)
        table = Buffer(BYTE, _POSITIONS_OF_ONES.size, values=_POSITIONS_OF_ONES.tobytes())
        self.reads = [left._replace(buffer=nonzero.buffer), View(table, (table.size,), (1,))]
        self.writes = [self.lists]

    def write_code(self, code: Code, at: Addresses) -> None:
        (nonzero, table, lists), tiling = at, self.tiling
        as_bytes = replace(nonzero.view.buffer, dtype=BYTE)
        nonzero = nonzero._replace(view=nonzero.view._replace(buffer=as_bytes))
        at_once = _AT_ONCE if nonzero.view.strides[tiling.rows] == 1 else HEIGHT

        def block(at: Addresses, terms: int, _: Vectors) -> Vectors:
            def some_rows(at: Addresses, rows: int, _: Vectors) -> Vectors:
                self._write_lists(code, at[0], table, at[1], rows)
                return ()

            at = [each._replace(view=each.view.sliced(tiling.summed[0], 0, terms)) for each in at]
            return code.in_tiles(tiling.rows, at_once, at, some_rows)

        code.in_tiles(tiling.summed[0], tiling.block, [nonzero, lists], block)

    def _write_lists(
        self, code: Code, nonzero: Address, table: Address, to: Address, rows: int
    ) -> None:
        lists = [to.moved(self.tiling.rows, row) for row in range(0, rows, HEIGHT)]

        def add(at: Addresses, terms: int, carried: Vectors) -> Vectors:
            first, forced, *lengths = carried
            needed = (code.binary("or", b, forced) for b in self._needed(code, at[0], rows, terms))
            lengths = [
                _append(code, table, place, length, bits, first, terms)
                for place, length, bits in zip(lists, lengths, needed, strict=True)
            ]
            return code.binary("add", first, terms), constant(0, INT, 1), *lengths

        start = constant(0, INT, 8), constant(1, INT, 1), *[constant(0, INT, 1)] * len(lists)
        _, _, *lengths = code.in_tiles(self.tiling.summed[0], _AT_ONCE, [nonzero], add, start)
        for place, length in zip(lists, lengths, strict=True):
            code.store(place, length)

    def _needed(self, code: Code, at: Address, rows: int, terms: int) -> Vectors:
        """For each tile in some rows, an integer with a bit for each of some terms."""
        (summed,), either = self.tiling.summed, functools.partial(code.binary, "or")
        if at.view.strides[summed] == 1:
            lines = (code.load(at.moved(self.tiling.rows, row), terms) for row in range(rows))
            return [code.packed(code.compare("ne", functools.reduce(either, lines), 0))]
        tiles = math.ceil(rows / HEIGHT)

        def add_term(at: Addresses, carried: Vectors) -> Vectors:
            bits, bit = carried
            is_needed = code.compare("ne", code.packed(code.load(at[0], rows)), 0)
            return code.select(is_needed, either(bits, bit), bits), code.binary("add", bit, bit)

        start = constant(0, INT, tiles), constant(1, INT, tiles)
        bits, _ = code.along(summed, terms, 1, [at], add_term, start)
        return [code.shuffle(bits, 0, [tile]) for tile in range(tiles)]


def _append(
    code: Code, table: Address, to: Address, length: Vector, bits: Vector, first: Vector, count: int
) -> Vector:
    """Add the positions of the ones among ``count`` bits to a list, and give its new length.

    Eight are written at a time, and the next overwrite those that were too many.
    """
    for shift in range(0, count, 8):
        byte = code.binary("and", code.binary("lshr", bits, shift), 255)
        ones = code.cast("zext", code.load(code.advanced(table, code.index(byte), 8), 8), INT)
        end = code.advanced(to._replace(offset=to.offset + 1), code.index(length), 1)
        code.store(end, code.binary("add", ones, code.binary("add", first, shift)))
        length = code.binary("add", length, code.call("ctpop", byte))
    return length


def over_listed(
    code: Code,
    axis: int,
    at: Addresses,
    listed: Address,
    body: Callable[[Addresses, Vectors], Vectors],
    carried: Vectors,
) -> Vectors:
    """A loop that runs ``body`` at each listed position along an axis."""

    def at_entry(entry: str, carried: Vectors) -> Vectors:
        place = code.advanced(listed._replace(offset=listed.offset + 1), entry, 1)
        term = code.index(code.load(place, 1))
        return body([code.advanced(a, term, a.view.strides[axis]) for a in at], carried)

    return code.repeat(code.index(code.load(listed, 1)), at_entry, carried)
