"""How a product is cut into tiles that fit the registers, and what that costs."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.views import View, merged

# A core of the last ten years starts two multiply-adds and two loads in each cycle.
_LATENCY = 4  # cycles until a multiply-add's sum can be added to
_CYCLES_TO_FETCH = 2.2  # a vector from the second-level cache
_FIRST_CACHE, _SECOND_CACHE = 6_000, 125_000  # floats that can be counted on to stay there
_SAME_SET = 512  # Rows that lie a multiple of this apart push each other out of the first cache.
_MOST_ROWS = 16
_LEAST_IN_A_BLOCK = 256


class Tiling(NamedTuple):
    """The part that each axis of ``result = Σ left × right`` plays.

    The result's contiguous axis gives the columns, which only ``right`` has. If that is contiguous
    along them too, a vector holds several columns. Otherwise the product goes ``by_terms``: both
    operands are contiguous along the last summed axis, and a vector holds terms of one sum.

    A long sum is taken in blocks: one position of the axes ``between_blocks``, and ``block``
    positions of the first one in ``summed``.
    """

    views: Sequence[View]
    by_terms: bool
    outer: Sequence[int]
    rows: int
    columns: int
    between_blocks: Sequence[int]
    summed: Sequence[int]
    block: int
    height: int
    width: int
    cycles: float
    skips: bool = False  # the terms for which ``left`` is zero in all of a tile's rows
    members: int = 1  # whose columns stand side by side in a tile, if they share ``left``

    @property
    def has_blocks(self) -> bool:
        return bool(self.between_blocks) or self.block < self.views[0].shape[self.summed[0]]

    @property
    def tiles(self) -> int:
        """How many tiles cover the result."""
        shape = self.views[0].shape
        down = math.ceil(shape[self.rows] / self.height)
        across = math.ceil(shape[self.columns] / self.width)
        return down * across * math.prod(shape[axis] for axis in self.outer)

    @property
    def turns(self) -> int:
        """How often a term is added to some tile."""
        shape = self.views[0].shape
        return self.tiles * math.prod(shape[a] for a in (*self.between_blocks, *self.summed))

    @property
    def is_plain(self) -> bool:
        """Whether it is one product of two matrices, each of whose sums goes term by term."""
        return not (self.by_terms or self.outer or self.between_blocks or self.summed[1:])

    def adds_like(self, other: "Tiling") -> bool:
        """Whether both are known to add each sum's terms in one order, and so to round alike."""
        return self.is_plain and other.is_plain and self.block == other.block


def tiling(left: View, right: View, result: View) -> Tiling:
    """The fastest tiling. The views share their axes, with stride 0 on those that they lack."""
    terms = [axis for axis in range(len(result.shape)) if axis not in result.order]
    order = [*result.order, *sorted(terms, key=lambda axis: -right.strides[axis])]
    views = merged([view.transposed(order) for view in (left, right, result)])
    shape = (1, 1, *views[0].shape)  # These two stand in for rows and terms, if there are none.
    left, right, result = views = [view.broadcast(shape, range(2, len(shape))) for view in views]
    *others, columns = result.order
    rows = max([0, *(a for a in reversed(others) if not right.strides[a])], key=shape.__getitem__)
    outer = [axis for axis in others if axis != rows]
    summed = list(range(columns + 1, len(shape))) or [1]
    by_terms, host = right.strides[columns] != 1, machine.host()
    assert not left.strides[columns]
    assert not by_terms or left.strides[-1] == right.strides[-1] == 1

    def length(axes: Sequence[int]) -> int:
        return math.prod(shape[axis] for axis in axes)

    # What is read again and again is the smaller operand, and a strip of ``right``.
    kept = min(shape[rows], shape[columns]) + (0 if by_terms else 3 * host.lanes)
    most = max(_LEAST_IN_A_BLOCK, _SECOND_CACHE // kept)
    cut = next(at for at in range(len(summed)) if length(summed[at + 1 :]) <= most)
    block = math.ceil(shape[summed[cut]] / math.ceil(length(summed[cut:]) / most))
    if cut == len(summed) - 1:
        block += -block % host.lanes
    block = min(block, shape[summed[cut]])

    if by_terms:
        long = block * length(summed[cut + 1 :])
        cycles, height, width = _best_tile(shape[rows], shape[columns], long, host)
        cycles *= length(summed[:-1]) * math.ceil(shape[summed[-1]] / host.lanes)
        cycles += 2 * length([rows, columns])
    else:
        vectors = math.ceil(shape[columns] / host.lanes)
        cycles, height, width = _best_tile(shape[rows], vectors, 0, host)
        cycles, width = cycles * length(summed), width * host.lanes
    return Tiling(
        views, by_terms, outer, rows, columns, summed[:cut], summed[cut:], block, height, width,
        cycles * length(outer),
    )  # fmt: skip


def parts(length: int, size: int) -> list[tuple[int, int]]:
    """Cut a length into tiles: (count, size) for the full ones, and for the remainder."""
    return [(length // size, size), (length % size > 0, length % size)]


def cycles_for_a_term(height: int, width: int, fetched: int) -> float:
    """The cycles to add one term to a tile. ``fetched`` vectors come from the L2 cache."""
    limits = height * width / 2, (height + width) / 2, _LATENCY, fetched * _CYCLES_TO_FETCH
    return max(limits) + (height + 2 * width) / 16  # Loads are never quite free.


@functools.cache
def _best_tile(
    rows: int, vectors: int, terms: int, host: machine.Machine
) -> tuple[float, int, int]:
    """The cycles for one turn of all tiles, and the height and width that make them fewest.

    A product by terms reads ``terms`` floats of each row and column, and the other none.
    """

    def one_turn(height: int, width: int) -> float:
        strip_stays = terms * width <= _FIRST_CACHE and terms % _SAME_SET
        all_stays = terms * (rows + width) <= _FIRST_CACHE
        fetched = 0 if all_stays else height + (0 if strip_stays else width)
        return cycles_for_a_term(height, width, fetched)

    def cycles(height: int, width: int) -> float:
        tiles = itertools.product(parts(rows, height), parts(vectors, width))
        return sum(down * across * one_turn(h, w) for (down, h), (across, w) in tiles)

    return min(
        (cycles(height, width), height, width)
        for height in range(1, min(rows, _MOST_ROWS) + 1)
        for width in range(1, min(vectors, (host.registers - 1) // (height + 1)) + 1)
    )
