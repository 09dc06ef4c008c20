"""Keep arrays in the axis order that a CPU is fast with, unseen by the model and optimizer.

A narrow first layer's gradient is three times faster to compute as ``(unit, input)``. A
convolution wants its examples last, and so does a small layer, whose units would not fill the
vector registers.
XLA does not carry such an order through a step, so this pass does: a transposed array stays as
it is stored through every operation that is indifferent to order, and is put right for any other.
So Adam works on the stored array, while Muon gets the matrix that Flax defined.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from nnprobe.models import tracing

_ELEMENTWISE = frozenset(
    """abs add add_any and clamp convert_element_type copy copy_p div eq erf erfc exp expm1 ge gt
    integer_pow is_finite le log log1p logistic lt max min mul ne neg not or pow rsqrt select_n
    sign sqrt square stop_gradient sub tanh""".split()  # noqa: SIM905
)
_REDUCTIONS = ("reduce_max", "reduce_min", "reduce_sum")
_NARROW = 64
_FEW = 12
_SMALL = 32


@dataclass(frozen=True)
class _Permuted:
    """The array ``stored.transpose(axes)``, not yet computed."""

    stored: Any
    axes: tuple[int, ...]


@dataclass(frozen=True)
class AxisOrder:
    """The orders for batches of one size. Members that share their batches make one product."""

    batch_size: int
    shares_batches: bool = False

    def swap(self, tree: Any, like: Any) -> Any:
        """Go between Flax's layout, which ``like`` has, and the stored one."""
        return jax.tree.map(lambda a, b: a.T if self.is_transposed(b.shape) else a, tree, like)

    def without_transposes(self, function: Callable) -> Callable:
        """``function``, with transposes put off until they cancel. It cannot be differentiated."""
        return tracing.rewritten(
            function, functools.partial(_rule, self), tracing.ALL_CALLS, _plain
        )

    def is_transposed(self, shape: tuple[int, ...]) -> bool:
        """Whether a parameter, or the optimizer's state for it, is faster held as its transpose."""
        if len(shape) != 2 or not 1 < shape[1] <= _NARROW:
            return False
        return shape[1] <= self._small or shape[0] >= 4 * shape[1] + _NARROW

    def has_examples_last(self, examples: int, inputs: int, units: int) -> bool:
        """Whether a product is faster to use as ``(unit, example)``."""
        return units <= (_FEW if self.is_long(inputs) else self._small) < examples

    def is_long(self, terms: int) -> bool:
        """Whether XLA's kernel would lose more by repacking a sum's inputs than the order gains."""
        return terms > 2 * _NARROW and not self.shares_batches

    @property
    def _small(self) -> int:
        return max(_FEW, min(_SMALL, self.batch_size // 2))


def _rule(order: AxisOrder, eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    name = eqn.primitive.name
    permuted = [value for value in inputs if isinstance(value, _Permuted)]
    if name == "transpose":
        return [_transposed(inputs[0], eqn.params["permutation"])]
    if name == "dot_general" and all(_rank(value) == 2 for value in inputs):
        (left, right), (batch, _) = eqn.params["dimension_numbers"]
        if len(left) == 1 and not batch:
            return [_product(order, eqn, inputs[0], left[0], inputs[1], right[0])]
    if name in _ELEMENTWISE and permuted:
        axes = max(permuted, key=lambda value: value.stored.size).axes
        back = np.argsort(axes)
        stored = [_plain(_transposed(v, back)) if _rank(v) else v for v in inputs]
        return [_Permuted(tracing.bind(eqn, stored)[0], axes)]
    if name in _REDUCTIONS and permuted:
        stored, axes = permuted[0].stored, permuted[0].axes
        reduced = tuple(sorted(axes[axis] for axis in eqn.params["axes"]))
        kept = [axis for axis in axes if axis not in reduced]
        (total,) = tracing.bind(eqn.replace(params={**eqn.params, "axes": reduced}), [stored])
        return [_transposed(total, np.argsort(np.argsort(kept)))]
    return tracing.bind(eqn, [_plain(value) for value in inputs])


def _product(order: AxisOrder, eqn: JaxprEqn, a: Any, a_axis: int, b: Any, b_axis: int) -> Any:
    """A matrix product of the stored arrays, in the order that its result is used in."""
    if isinstance(a, _Permuted):
        a, a_axis = a.stored, a.axes[a_axis]
    if isinstance(b, _Permuted):
        b, b_axis = b.stored, b.axes[b_axis]
    rows, columns = a.shape[1 - a_axis], b.shape[1 - b_axis]
    # JAX computes a kernel's gradient as (unit, input), and then transposes it.
    is_gradient = eqn.params["dimension_numbers"][0] == ((0,), (0,))
    if is_gradient:
        turn = not order.is_transposed((columns, rows))
    else:
        turn = order.has_examples_last(rows, a.shape[a_axis], columns)
    if turn and (is_gradient or not order.is_long(a.shape[a_axis])):
        return _Permuted(_dot(eqn, b, b_axis, a, a_axis), (1, 0))
    if is_gradient and a_axis == 1 and order.is_long(columns):
        # XLA's kernel for this order would first repack all of b.
        a, a_axis = lax.optimization_barrier(a.T), 0
    result = _dot(eqn, a, a_axis, b, b_axis)
    return _Permuted(lax.optimization_barrier(result).T, (1, 0)) if turn else result


def _dot(eqn: JaxprEqn, a: Any, a_axis: int, b: Any, b_axis: int) -> Any:
    """Where each sum has few terms, writing them out is quicker than calling a library."""
    dtype = eqn.outvars[0].aval.dtype  # type: ignore[attr-defined]
    if not 0 < a.shape[a_axis] <= _FEW:
        axes = (((a_axis,), (b_axis,)), ((), ()))
        return lax.dot_general(a, b, axes, eqn.params["precision"], dtype)
    pairs = zip(jnp.unstack(a, axis=a_axis), jnp.unstack(b, axis=b_axis), strict=True)
    terms = [jnp.outer(p.astype(dtype), q.astype(dtype)) for p, q in pairs]
    # Without the barrier, XLA computes the sums afresh for each use.
    return lax.optimization_barrier(sum(terms[1:], terms[0]))


def _transposed(value: Any, axes: Sequence[int] | np.ndarray) -> Any:
    if isinstance(value, _Permuted):
        value, axes = value.stored, [value.axes[axis] for axis in axes]
    order = tuple(int(axis) for axis in axes)
    return value if order == tuple(range(len(order))) else _Permuted(value, order)


def _plain(value: Any) -> Any:
    return lax.transpose(value.stored, value.axes) if isinstance(value, _Permuted) else value


def _rank(value: Any) -> int:
    return len(value.axes) if isinstance(value, _Permuted) else jnp.ndim(value)
