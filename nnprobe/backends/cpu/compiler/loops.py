"""Elementwise operations and reductions, several of which can share one pass over the memory."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nnprobe.backends.cpu.compiler import machine
from nnprobe.backends.cpu.compiler.arithmetic import Operation
from nnprobe.backends.cpu.compiler.code import Addresses, Code, Vector, Vectors, constant
from nnprobe.backends.cpu.compiler.steps import NativeStep
from nnprobe.backends.cpu.compiler.views import Buffer, View, merged

FEW_ROWS = 16


class Statement(NamedTuple):
    """One operation at every position. All its views have the loop's shape.

    With a ``stride`` it is a lookup, whose inputs are a table and an index: it reads the table
    that many strides further on.
    """

    operation: Operation
    inputs: Sequence[View]
    result: View
    stride: int | None = None

    @property
    def is_strided(self) -> bool:
        """Whether the values along the last axis lie apart in memory, and go one at a time."""
        if self.stride is not None and any(self.inputs[1].strides[-1:]):
            return True
        return any(view.strides[-1:] > (1,) for view in (*self.inputs, self.result))


@dataclass(eq=False)
class Loop(NativeStep):
    """Statements that run position by position, a vector of the last axis at a time.

    Only the last one's result and those in ``stored`` reach the memory.
    """

    statements: list[Statement]
    stored: tuple[View, ...] = ()

    @property
    def reads(self) -> list[View]:  # type: ignore[override]
        computed = {statement.result for statement in self.statements}
        return list({v: None for each in self.statements for v in each.inputs if v not in computed})

    @property
    def writes(self) -> list[View]:  # type: ignore[override]
        return [*self.stored, self.statements[-1].result]

    @property
    def is_strided(self) -> bool:
        return any(statement.is_strided for statement in self.statements)

    @property
    def lookups(self) -> list[Statement]:
        return [statement for statement in self.statements if statement.stride is not None]

    def can_overwrite(self, old: Buffer, new: Buffer) -> bool:
        """Whether the loop reads each old value only at the position where it writes the new."""
        used = (*self.reads, *self.writes)
        view, *others = {v._replace(buffer=new) for v in used if v.buffer in (old, new)}
        return (
            not others
            and (old.dtype, old.size) == (new.dtype, new.size)
            and view.is_whole
            and view.size == math.prod(view.shape)
            and not any(v.buffer is old for each in self.lookups for v in each.inputs)
        )

    def write_code(self, code: Code, at: Addresses) -> None:
        at = self._merged(at)
        *outer, last = range(len(at[0].view.shape))
        scalars = self._scalars(code, at)

        def tile(at: Addresses, width: int, _: Vectors) -> Vectors:
            code.store(at[-1], self._values(code, at, width, scalars))
            return ()

        def row(at: Addresses, _: Vectors) -> Vectors:
            found = dict(zip([*self.reads, *self.writes], at, strict=True))
            tables = [
                code.advanced(found[table], code.index(code.load(found[index], 1)), stride or 0)
                for _, (table, index), _, stride in self.lookups
            ]
            return code.in_tiles(last, machine.host().lanes, [*at[:-1], *tables, at[-1]], tile)

        code.over(outer, at, row)

    def _merged(self, at: Addresses) -> Addresses:
        """The addresses with their axes merged. The last axis is contiguous or of length 1."""
        views = merged([address.view for address in at])
        if self.is_strided or not views[0].shape:
            views = [view.broadcast((*view.shape, 1), range(len(view.shape))) for view in views]
        return [address._replace(view=view) for address, view in zip(at, views, strict=True)]

    def _scalars(self, code: Code, at: Addresses) -> dict[View, Vector]:
        """Such as an optimizer's constants. LLVM would load them again after each store."""
        return {
            view: code.load(address, 1)
            for view, address in zip(self.reads, at, strict=False)
            if not any(address.view.strides) and view.buffer.constant is None
        }

    def _values(
        self, code: Code, at: Addresses, width: int, scalars: Mapping[View, Vector]
    ) -> Vector:
        """Compute the last statement. Loads precede stores, which may overwrite an input.

        ``at`` has the places to read, those in ``stored``, and then those that were looked up.
        """
        views = [*self.reads, *self.stored]
        places, tables = dict(zip(views, at, strict=False)), iter(at[len(views) :])
        values = {view: code.shuffle(one, 0, [0] * width) for view, one in scalars.items()}
        for operation, inputs, result, stride in self.statements:
            if stride is not None:
                values[result] = code.spread(next(tables), width)
                continue
            values |= {v: code.spread(places[v], width) for v in inputs if v not in values}
            values[result] = operation(code, *(values[view] for view in inputs))
        for view in self.stored:
            code.store(places[view], values[view])
        return values[result]


@dataclass(eq=False, kw_only=True)
class Reduction(Loop):
    """A loop that combines its last statement's values along the axes which the result lacks."""

    combine: Operation
    neutral: Any

    def write_code(self, code: Code, at: Addresses) -> None:
        at = self._merged(at)
        result = at[-1].view
        *outer, last = range(len(result.shape))
        summed = [axis for axis in outer if not result.strides[axis]]
        most = 2 * machine.host().lanes  # With two vectors, a sum waits less for its last term.
        scalars = self._scalars(code, at)
        terms = math.prod(result.shape[axis] for axis in summed)
        if result.strides[last] and result.shape[last] > 2 * most and terms > FEW_ROWS:
            return self._row_by_row(code, at, scalars)

        def total(at: Addresses, tiles: int, width: int) -> Vector:
            def add(at: Addresses, totals: Vectors) -> Vectors:
                return [self.combine(code, totals[0], self._values(code, at, width, scalars))]

            def add_row(at: Addresses, totals: Vectors) -> Vectors:
                return code.along(last, tiles, width, at, add, totals)

            return code.over(summed, at, add_row, [self._neutral(width)])[0]

        def tile(at: Addresses, width: int, _: Vectors) -> Vectors:
            code.store(at[-1], total(at, 1, width))
            return ()

        def row(at: Addresses, _: Vectors) -> Vectors:
            if result.strides[last]:
                return code.in_tiles(last, most, at, tile)
            tiles, rest = divmod(result.shape[last], most)
            totals = [total(at, tiles, most)] if tiles else []
            totals += [total([a.moved(last, tiles * most) for a in at], 1, rest)] if rest else []
            single = (self._across_lanes(code, each) for each in totals)
            code.store(at[-1], functools.reduce(functools.partial(self.combine, code), single))
            return ()

        code.over([axis for axis in outer if axis not in summed], at, row)

    def _row_by_row(self, code: Code, at: Addresses, scalars: Mapping[View, Vector]) -> None:
        """Keep the totals in memory. Going down long columns would miss the cache."""
        *outer, last = range(len(at[-1].view.shape))

        def clear(at: Addresses, width: int, _: Vectors) -> Vectors:
            code.store(at[-1], self._neutral(width))
            return ()

        def add(at: Addresses, width: int, _: Vectors) -> Vectors:
            values = self._values(code, at, width, scalars)
            code.store(at[-1], self.combine(code, code.load(at[-1], width), values))
            return ()

        lanes, kept = machine.host().lanes, [axis for axis in outer if at[-1].view.strides[axis]]
        code.over(kept, at[-1:], lambda at, _: code.in_tiles(last, lanes, at, clear))
        code.over(outer, at, lambda at, _: code.in_tiles(last, lanes, at, add))

    def _across_lanes(self, code: Code, values: Vector) -> Vector:
        while (width := values.width) > 1:
            half = 2 ** ((width - 1).bit_length() - 1)
            upper = [min(lane, width) for lane in range(half, 2 * half)]
            halves = code.resized(values, half), code.shuffle(values, self._neutral(width), upper)
            values = self.combine(code, *halves)
        return values

    def _neutral(self, width: int) -> Vector:
        return constant(self.neutral, self.statements[-1].result.dtype, width)
