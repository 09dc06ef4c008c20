"""A product's code. A tile of the result stays in the registers while its terms are added."""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence

from nnprobe.backends.cpu.compiler import machine, pairs
from nnprobe.backends.cpu.compiler.code import (
    FLOAT,
    INT,
    Address,
    Addresses,
    Code,
    Vector,
    Vectors,
    constant,
)
from nnprobe.backends.cpu.compiler.copies import copy
from nnprobe.backends.cpu.compiler.prefetching import Upcoming
from nnprobe.backends.cpu.compiler.steps import NativeStep
from nnprobe.backends.cpu.compiler.term_lists import over_listed
from nnprobe.backends.cpu.compiler.tiling import Tiling
from nnprobe.backends.cpu.compiler.views import Buffer, View

_LEAST_TERMS_BETWEEN_FETCHES = 8
_CACHED = 2**16  # values in an array
_ROWS_AHEAD = 32


class Product(NativeStep):
    """The loops for a tiling. One that does not go by terms can fetch ``upcoming`` rows too.

    One that skips terms reads the ``lists`` of the others.
    """

    def __init__(
        self, tiling: Tiling, lists: View | None = None, upcoming: Upcoming | None = None
    ) -> None:
        self.tiling, self.lists, self.upcoming = tiling, lists, upcoming
        self.reads = [*(upcoming or ()), *([lists] if lists else []), *tiling.views[:2]]
        self.writes = tiling.views[2:]

    def members_at_once(self, mapped: Collection[Buffer]) -> int:
        is_shared = not any(view.buffer in mapped for view in self.reads[:-1])
        return self.tiling.members if is_shared else 1

    def write_code(self, code: Code, at: Addresses) -> None:
        """The loops carry the number of pieces that have been ``fetched``, if any are."""
        count = len(self.upcoming or ())
        upcoming, at, result, tiling = at[:count], at[count:], at[-1], self.tiling

        def strip(at: Addresses, columns: int, fetched: Vectors) -> Vectors:
            def tile(at: Addresses, rows: int, fetched: Vectors) -> Vectors:
                if tiling.by_terms:
                    return self._by_terms(code, at, rows, columns)
                return self._by_columns(code, at, rows, columns, upcoming, fetched)

            return code.in_tiles(tiling.rows, tiling.height, at, tile, fetched)

        def matrix(at: Addresses, fetched: Vectors) -> Vectors:
            return code.in_tiles(tiling.columns, tiling.width, at, strip, fetched)

        def block(at: Addresses, terms: int, fetched: Vectors) -> Vectors:
            at = [each._replace(view=each.view.sliced(tiling.summed[0], 0, terms)) for each in at]
            return code.over(tiling.outer, at, matrix, fetched)

        def blocks(at: Addresses, fetched: Vectors) -> Vectors:
            return code.in_tiles(tiling.summed[0], tiling.block, at, block, fetched)

        if tiling.has_blocks:
            zeros = copy(View.constant(0, FLOAT).broadcast(result.view.shape, ()), result.view)
            zeros.write_code(code, [result._replace(view=v) for v in (*zeros.reads, *zeros.writes)])
        none_yet = [constant(0, INT, 1)] if upcoming else []
        code.over(tiling.between_blocks, at, blocks, none_yet)

    def _by_columns(
        self,
        code: Code,
        at: Addresses,
        rows: int,
        columns: int,
        upcoming: Addresses,
        fetched: Vectors,
    ) -> Vectors:
        tiling, lanes = self.tiling, machine.host().lanes
        *others, last = tiling.summed
        width = min(lanes, 2 ** (columns - 1).bit_length())
        *lists, left, right, result = at
        terms = left.view.shape[last]
        stretch = self._terms_between_fetches(terms)

        cached = _CACHED if lanes >= 16 else math.inf  # Smaller tiles have no time to prefetch.
        if result.view.size > cached:
            for place, _ in self._places(result, rows, columns):
                code.prefetch(place, level=1)
        # A kernel's gradient goes down the columns of an array that has long left the cache.
        is_far = tiling.views[0].size > cached and not lists
        looks_ahead = is_far and left.view.strides[tiling.rows] == 1

        def add_term(at: Addresses, sums: Vectors) -> Vectors:
            if looks_ahead:
                code.prefetch(at[0].moved(tiling.rows, _ROWS_AHEAD), level=2)
            right = [
                code.resized(code.load(*vector), width) for vector in self._vectors(at[1], columns)
            ]
            left = (code.repeated(at[0].moved(tiling.rows, row), width) for row in range(rows))
            return add_products(code, left, right, sums)

        def add_stretch(at: Addresses, carried: Vectors) -> Vectors:
            number = [self.upcoming.fetch(code, upcoming, carried[0])] if self.upcoming else []
            return [*number, *code.along(last, stretch, 1, at, add_term, carried[len(number) :])]

        def add_all(at: Addresses, carried: Vectors) -> Vectors:
            return code.along(last, terms // stretch, stretch, at, add_stretch, carried)

        zeros = [constant(0, FLOAT, width)] * (rows * len(self._vectors(right, columns)))
        if lists:
            fetched = self._fetch_for_a_tile(code, upcoming, fetched)
            sums = over_listed(code, last, [left, right], lists[0], add_term, zeros)
        else:
            carried = code.over(others, [left, right], add_all, [*fetched, *zeros])
            fetched, sums = carried[: len(fetched)], carried[len(fetched) :]
        self._store(code, result, rows, columns, sums)
        return fetched

    def _by_terms(self, code: Code, at: Addresses, rows: int, columns: int) -> Vectors:
        tiling, lanes = self.tiling, machine.host().lanes
        *others, last = tiling.summed

        def add_terms(at: Addresses, terms: int, sums: Vectors) -> Vectors:
            def load(address: Address) -> Vector:
                return code.resized(code.load(address, terms), lanes)

            right = [load(at[1].moved(tiling.columns, column)) for column in range(columns)]
            left = (load(at[0].moved(tiling.rows, row)) for row in range(rows))
            return add_products(code, left, right, sums)

        def add_all(at: Addresses, sums: Vectors) -> Vectors:
            return code.in_tiles(last, lanes, at, add_terms, sums)

        sums = code.over(others, at, add_all, [constant(0, FLOAT, lanes)] * (rows * columns))
        by_row = (sums[first : first + columns] for first in range(0, len(sums), columns))
        totals = [total for row in by_row for total in _sums_of_lanes(code, row)]
        self._store(code, at[2], rows, columns, totals)
        return ()

    def _store(self, code: Code, at: Address, rows: int, columns: int, totals: Vectors) -> None:
        for (place, width), total in zip(self._places(at, rows, columns), totals, strict=True):
            total = code.resized(total, width)
            if self.tiling.has_blocks:
                total = code.binary("fadd", total, code.load(place, width))
            code.store(place, total)

    def _places(self, at: Address, rows: int, columns: int) -> list[tuple[Address, int]]:
        """The address and width of each vector in a tile of the result."""
        starts = (at.moved(self.tiling.rows, row) for row in range(rows))
        return [vector for start in starts for vector in self._vectors(start, columns)]

    def _vectors(self, at: Address, columns: int) -> list[tuple[Address, int]]:
        """The address and width of each vector in one row of a tile."""
        lanes, members = machine.host().lanes, math.prod(at.view.shape[len(self.writes[0].shape) :])
        return [
            (at.moved(-1, member).moved(self.tiling.columns, n), min(lanes, columns - n))
            for member in range(members)
            for n in range(0, columns, lanes)
        ]

    def _fetch_for_a_tile(self, code: Code, places: Addresses, fetched: Vectors) -> Vectors:
        """Prefetch one tile's share of the next batch."""
        if not (upcoming := self.upcoming):
            return fetched
        pieces = math.ceil(upcoming.pieces / self.tiling.tiles)
        return code.repeat(pieces, lambda _, done: [upcoming.fetch(code, places, done[0])], fetched)

    def _terms_between_fetches(self, terms: int) -> int:
        """A divisor of ``terms`` that spreads the fetches over the whole product."""
        least = _LEAST_TERMS_BETWEEN_FETCHES
        most = max(self.tiling.turns // self.upcoming.pieces, least) if self.upcoming else terms
        return next((n for n in range(min(most, terms), least // 2, -1) if terms % n == 0), terms)


def add_products(code: Code, left: Iterable[Vector], right: Vectors, sums: Vectors) -> Vectors:
    """Add each of ``left`` times each of ``right`` to its sum. They are floats, or `pairs`."""
    totals = iter(sums)
    if right[0].dtype != FLOAT:
        return [pairs.add_products(code, a, b, next(totals)) for a in left for b in right]
    return [code.call("fmuladd", a, b, next(totals)) for a in left for b in right]


def _sums_of_lanes(code: Code, vectors: Vectors) -> Sequence[Vector]:
    """Each vector's sum, side by side. Each round adds neighbours, and packs two vectors in one."""
    lanes = vectors[0].width
    for _ in range(lanes.bit_length() - 1):
        pairs = list(itertools.zip_longest(vectors[::2], vectors[1::2], fillvalue=vectors[-1]))
        even, odd = ([code.shuffle(a, b, range(n, 2 * lanes, 2)) for a, b in pairs] for n in (0, 1))
        vectors = [code.binary("fadd", a, b) for a, b in zip(even, odd, strict=True)]
    return vectors
