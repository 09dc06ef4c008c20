"""Products of views, computed from the arrays as they are stored."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn
from jaxtyping import Array

from nnprobe.backends.cpu.axis_order import FEW, MANY_EXAMPLES, AxisOrder
from nnprobe.backends.cpu.views import Axes, View, copied, plain
from nnprobe.models import tracing

_SMALL_MATRICES = 16**3  # multiplications in one product of a stack
_MOST_TERMS = 32
_LONG_SUM, _NARROW = 512, 32


@dataclass(frozen=True)
class _Matrix:
    """An operand with two axes. One is summed over, and the other holds the result's ``axes``."""

    array: Array
    summed: int
    axes: Axes

    @property
    def terms(self) -> int:
        return self.array.shape[self.summed]

    @property
    def length(self) -> int:
        return self.array.shape[1 - self.summed]


def product(order: AxisOrder, eqn: JaxprEqn, a: View, b: View) -> Any:
    """A ``dot_general``, in the order that its result is used in."""
    (a_summed, b_summed), (stacked, _) = eqn.params["dimension_numbers"]
    if stacked or not a_summed:
        return _stack_of_products(eqn, a, b)
    is_gradient = 0 in a_summed and 0 in b_summed
    if len(a.shape) > 2 and not is_gradient and order.has_examples_last(_shape(eqn)):
        a = a.ending_like(order.of(a.shape))
    larger, own = (a, a_summed) if jnp.size(a.stored) >= jnp.size(b.stored) else (b, b_summed)
    pairs = [own.index(axis) for axis in larger.in_stored_order(own)]
    left = _matrix(a, tuple(a_summed[at] for at in pairs), 0)
    right = _matrix(b, tuple(b_summed[at] for at in pairs), len(left.axes))
    if is_gradient:
        return _gradient(order, eqn, left, right)
    if not order.has_examples_last(_shape(eqn)):
        return _dot(eqn, left, right)
    if not order.is_long(left.terms) or left.summed == 0:
        return _dot(eqn, right, left)
    return _dot(eqn, left, right).ending_like(order.of(_shape(eqn)))


def _gradient(order: AxisOrder, eqn: JaxprEqn, units: _Matrix, inputs: _Matrix) -> View:
    """A sum over examples. JAX computes a kernel's gradient as (unit, input), and transposes it."""
    is_transposed = order.is_transposed(_shape(eqn)[::-1])
    left, right = (units, inputs) if is_transposed else (inputs, units)
    wanted = (*sorted(left.axes), *sorted(right.axes))
    # XLA's kernel would first repack all of a right operand that has its examples last.
    if right.summed == 1 and right.length > 2 * left.length > 2 * FEW:
        return _dot(eqn, right, left).ending_like(wanted)
    # It reads a left operand with a stride, which in a long, narrow product is slower than a copy.
    is_narrow = min(left.length, right.length) <= _NARROW and not order.is_long(left.length)
    if left.summed == 0 and left.terms >= _LONG_SUM and is_narrow:
        left = _Matrix(copied(lax.optimization_barrier(left.array).T), 1, left.axes)
    return _dot(eqn, left, right)


def _matrix(view: View, summed: Axes, first: int) -> _Matrix:
    """``first`` is the result's axis for the first one that is not summed over."""
    free = [axis for axis in range(len(view.shape)) if axis not in summed]
    stored = view.in_stored_order(free)
    axes = tuple(first + free.index(axis) for axis in stored)
    if view.axes and view.axes[-1] in summed:
        return _Matrix(view.matrix(stored, summed), 1, axes)
    return _Matrix(view.matrix(summed, stored), 0, axes)


def _dot(eqn: JaxprEqn, left: _Matrix, right: _Matrix) -> View:
    """Where each sum has few terms, writing them out is quicker than calling a library."""
    if left.terms <= FEW:
        a, b = (
            jnp.moveaxis(lax.optimization_barrier(each.array), each.summed, 0)
            for each in (left, right)
        )
        result = _written_out(eqn, a[:, :, None], b[:, None, :])
    else:
        summed = (((left.summed,), (right.summed,)), ((), ()))
        result = lax.dot_general(
            left.array, right.array, summed, eqn.params["precision"], _dtype(eqn)
        )
    axes = left.axes + right.axes
    return View.of(result.reshape([_shape(eqn)[axis] for axis in axes]), axes)


def _stack_of_products(eqn: JaxprEqn, a: View, b: View) -> Any:
    """Many small ones, as in attention over short sequences, get the stack's first axis last."""
    (a_summed, b_summed), (a_stacked, b_stacked) = eqn.params["dimension_numbers"]
    shape, count, terms = _shape(eqn), len(a_stacked), a.length(a_summed)
    a_free = [axis for axis in range(len(a.shape)) if axis not in a_summed + a_stacked]
    b_free = [axis for axis in range(len(b.shape)) if axis not in b_summed + b_stacked]
    is_small = terms * a.length(a_free) * b.length(b_free) <= _SMALL_MATRICES
    if not (count and is_small and terms <= _MOST_TERMS and shape[0] >= MANY_EXAMPLES):
        return tracing.bind(eqn, [plain(a), plain(b)])[0]
    rows, columns = range(count, count + len(a_free)), range(count + len(a_free), len(shape))
    axes = (*range(1, count), *rows, *columns, 0)

    def spread(view: View, summed: Axes, stacked: Axes, free: list[int], own: range) -> Array:
        """With the terms first, and then the result's axes, of length 1 where it lacks them."""
        wanted = (*summed, *stacked[1:], *free, stacked[0])
        array = view.ending_like(wanted).computed().array(wanted)
        lengths = [shape[axis] if axis < count or axis in own else 1 for axis in axes]
        return array.reshape(terms, *lengths)

    left = spread(a, a_summed, a_stacked, a_free, rows)
    right = spread(b, b_summed, b_stacked, b_free, columns)
    return View.of(_written_out(eqn, left, right), axes)


def _written_out(eqn: JaxprEqn, a: Array, b: Array) -> Array:
    """The sum over the first axis of a product that broadcasts."""
    exact = jnp.float32 if _dtype(eqn) in (jnp.bfloat16, jnp.float16) else _dtype(eqn)
    terms = list(map(jnp.multiply, jnp.unstack(a.astype(exact)), jnp.unstack(b.astype(exact))))
    # Without the barrier, XLA computes the sums afresh for each use.
    return lax.optimization_barrier(sum(terms[1:], terms[0]).astype(_dtype(eqn)))


def _shape(eqn: JaxprEqn) -> tuple[int, ...]:
    return eqn.outvars[0].aval.shape  # type: ignore[attr-defined]


def _dtype(eqn: JaxprEqn) -> Any:
    return eqn.outvars[0].aval.dtype  # type: ignore[attr-defined]
