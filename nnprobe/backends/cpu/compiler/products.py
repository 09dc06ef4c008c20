"""The cheapest way to compute a product from its operands as they are stored."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from jax import lax

from nnprobe.backends.cpu.compiler import pairs
from nnprobe.backends.cpu.compiler.builder import Builder, whole_order
from nnprobe.backends.cpu.compiler.code import FLOAT, Code, Vector, constant
from nnprobe.backends.cpu.compiler.prefetching import Upcoming
from nnprobe.backends.cpu.compiler.stacked_products import StackedProduct
from nnprobe.backends.cpu.compiler.steps import Step, XlaStep
from nnprobe.backends.cpu.compiler.term_lists import TermLists
from nnprobe.backends.cpu.compiler.tiles import Product
from nnprobe.backends.cpu.compiler.tiling import Tiling, tiling
from nnprobe.backends.cpu.compiler.views import Axes, View

_CYCLES_TO_TRANSPOSE = 0.3  # one value
_SMALL_MATRICES = 16**3  # multiplications in one product of a stack


class _Way(NamedTuple):
    """The axis orders of both operands and the result. None leaves an operand as it is."""

    left: Axes | None
    right: Axes | None
    result: Axes


class _Option(NamedTuple):
    """A way to multiply two operands. ``transposed`` counts the values that it must copy."""

    left: View
    right: View
    way: _Way
    tiling: Tiling
    transposed: int

    @classmethod
    def of(cls, left: View, right: View, way: _Way, wanted: Axes) -> "_Option":
        result = View.new(FLOAT, left.shape, way.result)
        transposed = result.size * (way.result[-1] != wanted[-1])
        transposed += left.size * bool(way.left) + right.size * bool(way.right)
        first, second = (
            View.new(FLOAT, left.shape, order) if order else view
            for view, order in ((left, way.left), (right, way.right))
        )
        return cls(left, right, way, tiling(first, second, result), transposed)

    def cycles(self) -> float:
        return self.tiling.cycles + self.transposed * _CYCLES_TO_TRANSPOSE


def product(
    builder: Builder,
    a: View,
    b: View,
    axes: Sequence[Sequence[Axes]],
    most: float,
    transposition: Axes | None,
) -> View:
    """As ``lax.dot_general`` with these dimension numbers.

    A product of two matrices is left to XLA if it has more than ``most`` multiplications. A stack
    of products is stored in the order of the ``transposition`` that follows it.
    """
    (a_summed, b_summed), (a_stacked, b_stacked) = axes
    a_free = [axis for axis in range(len(a.shape)) if axis not in a_summed + a_stacked]
    b_free = [axis for axis in range(len(b.shape)) if axis not in b_summed + b_stacked]
    names = [("a", axis) for axis in (*a_stacked, *a_free)] + [("b", axis) for axis in b_free]
    kept = range(len(names))
    names += [("a", axis) for axis in a_summed]
    shape = [(a if owner == "a" else b).shape[axis] for owner, axis in names]
    shared = dict(zip(b_summed + b_stacked, a_summed + a_stacked, strict=True))
    in_b = [("a", shared[axis]) if axis in shared else ("b", axis) for axis in range(len(b.shape))]
    left = a.broadcast(shape, [names.index(("a", axis)) for axis in range(len(a.shape))])
    right = b.broadcast(shape, list(map(names.index, in_b)))

    result_shape = tuple(shape[: len(kept)])
    if a_stacked:
        is_small = math.prod(shape[len(a_stacked) :]) <= _SMALL_MATRICES
        has_examples_last = builder.order.has_examples_last(result_shape) and is_small
        wanted = (*kept[1:], 0) if has_examples_last else tuple(kept)
        if transposition and not has_examples_last:
            last = [axis for axis in transposition if shape[axis] > 1][-1:]
            wanted = transposition if last >= [len(a_stacked)] else wanted
    elif 0 in a_summed and 0 in b_summed:
        # A sum over examples. JAX computes a kernel's gradient as (unit, input), and transposes it.
        is_transposed = builder.order.is_transposed(result_shape[::-1])
        wanted = tuple(kept) if is_transposed else (*kept[len(a_free) :], *kept[: len(a_free)])
    elif len(a.shape) > 3 and a.order[-1:] == (0,) and (*a_summed, len(b_free)) == (kept[-1], 1):
        wanted = whole_order(a)  # A Dense layer on images keeps them as the convolutions want them.
    else:
        wanted = builder.order.of(result_shape)
    if not a_stacked and a.dtype == FLOAT and math.prod(shape) > most:
        is_swapped = bool(wanted) and wanted[-1] < len(a_free)
        return _by_xla(builder, a, b, (a_summed, b_summed), is_swapped=is_swapped)
    return contracted(builder, left, right, wanted, range(len(kept), len(shape))).transposed(kept)


def contracted(builder: Builder, a: View, b: View, wanted: Axes, summed: range) -> View:
    """The sum of ``a × b`` over their last axes, stored with the others in the order ``wanted``."""
    shape = a.shape
    for axis in wanted:
        if shape[axis] > 1 and not a.strides[axis] and not b.strides[axis]:
            once = contracted(builder, a.sliced(axis, 0, 1), b.sliced(axis, 0, 1), wanted, summed)
            return once.broadcast(shape, range(len(shape)))
    wanted = tuple(axis for axis in wanted if shape[axis] > 1)
    if not wanted or (a.strides[wanted[-1]] and b.strides[wanted[-1]]):
        return _side_by_side(builder, a, b, wanted, summed)

    options = [
        _Option.of(x, y, way, wanted)
        for x, y in ((a, b), (b, a))
        for way in _ways(x, y, wanted, summed)
    ]
    best = min(options, key=_Option.cycles)
    skipping = [
        option._replace(tiling=sparse)
        for option in options
        if len(wanted) == 2
        and (sparse := _skipping(builder, option.tiling))
        and sparse.adds_like(best.tiling)
    ]
    left, right, way, chosen, _ = min([best, *skipping], key=_Option.cycles)
    left = builder.copied(left, way.left) if way.left else left
    right = builder.copied(right, way.right) if way.right else right
    result = View.new(FLOAT, a.shape, way.result)
    dense = tiling(left, right, result)
    if chosen.skips and (sparse := _skipping(builder, dense)):
        listing = TermLists(sparse, builder.sparse[left.buffer].nonzero)
        builder.steps += [listing, Product(sparse, listing.lists)]
    else:
        builder.steps.append(Product(dense))
    return builder.ending_like(result, wanted)


def _side_by_side(builder: Builder, a: View, b: View, wanted: Axes, summed: range) -> View:
    """As `contracted`, if both operands vary along the result's contiguous axis, or it has none."""
    ending = [axis for axis in summed if a.strides[axis] or b.strides[axis]]
    rows, columns = ([axis for axis in wanted if not other.strides[axis]] for other in (b, a))
    if rows and columns:
        a, b = (builder.ending_like(view, (*ending, *wanted)) for view in (a, b))
        result = View.new(FLOAT, a.shape, wanted)
        builder.steps.append(StackedProduct(a, b, result, rows[-1], columns[-1]))
        return result

    def multiplied(code: Code, a: Vector, b: Vector) -> Vector:
        if a.dtype == FLOAT:
            return code.contractible("fmul", a, b)
        return pairs.add_products(code, a, b, constant(0, FLOAT, a.width))

    terms = builder.elementwise(multiplied, [a, b], FLOAT, (*ending, *wanted))
    total = builder.reduced("add", terms, summed)
    assert total
    return total.broadcast(a.shape, range(summed.start))


def with_prefetching(steps: list[Step], first: int, upcoming: Upcoming) -> list[Step]:
    """The steps, in which the last long product from ``first`` on fetches the upcoming rows."""
    found = {
        at: step
        for at, step in enumerate(steps)
        if at >= first and isinstance(step, Product) and not step.tiling.by_terms
    }
    if not found:
        return steps
    longest = max(step.tiling.cycles for step in found.values())
    at = max(at for at, step in found.items() if step.tiling.cycles > longest / 2)
    return [*steps[:at], Product(found[at].tiling, found[at].lists, upcoming), *steps[at + 1 :]]


def _skipping(builder: Builder, dense: Tiling) -> Tiling | None:
    batch = builder.sparse.get(dense.views[0].buffer)
    return batch.sparsity.cheapest(dense) if batch else None


def _by_xla(
    builder: Builder, a: View, b: View, summed: tuple[Axes, Axes], *, is_swapped: bool
) -> View:
    """Leave a product to XLA. Its result has the first operand's free axes first."""
    if is_swapped:
        result = _by_xla(builder, b, a, summed[::-1], is_swapped=False)
        first = len(b.shape) - len(summed[1])
        return result.transposed([*range(first, len(result.shape)), *range(first)])
    both = zip((a, b), summed, strict=True)
    shape = [n for view, axes in both for axis, n in enumerate(view.shape) if axis not in axes]
    result = View.new(FLOAT, shape)

    def multiplied(operands: list[Any]) -> list[Any]:
        return [lax.dot_general(operands[0], operands[1], (summed, ((), ())), "highest")]

    builder.steps.append(XlaStep(multiplied, [builder.whole(a), builder.whole(b)], [result]))
    return result


def _ways(left: View, right: View, wanted: Axes, summed: range) -> list[_Way]:
    """The candidate axis orders in which ``right`` supplies the result's contiguous axis."""
    free = [axis for axis in wanted if not left.strides[axis]]
    if not free:
        return []
    others = [axis for axis in wanted if axis not in free]
    as_stored = (*others, *(axis for axis in right.order if axis in free))
    result = wanted if wanted[-1] in free else (*others, *free)
    last = (*(axis for axis in right.order if axis not in free), *free)
    ways = [_Way(None, None if right.strides[free[-1]] == 1 else last, result)]
    if right.strides[as_stored[-1]] == 1:
        ways.append(_Way(None, None, as_stored))
    terms = [axis for axis in summed if left.shape[axis] > 1]
    for axis in terms if all(left.strides[a] and right.strides[a] for a in terms) else ():
        if 1 in (left.strides[axis], right.strides[axis]):
            first, second = (
                None if view.strides[axis] == 1 else (*(a for a in view.order if a != axis), axis)
                for view in (left, right)
            )
            ways.append(_Way(first, second, result))
    return ways
