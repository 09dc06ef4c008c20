"""From a traced function to steps, primitive by primitive, and back to a function for JAX."""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from nnprobe.backends.cpu.axis_order import AxisOrder
from nnprobe.backends.cpu.compiler import (
    arithmetic,
    indexing,
    kernel,
    machine,
    prefetching,
    scans,
    sparsity,
    windows,
)
from nnprobe.backends.cpu.compiler.builder import Builder
from nnprobe.backends.cpu.compiler.code import BFLOAT, FLOAT, INT, TYPES, WORD
from nnprobe.backends.cpu.compiler.fusion import fused
from nnprobe.backends.cpu.compiler.products import product, with_prefetching
from nnprobe.backends.cpu.compiler.random_bits import threefry, with_draws_together
from nnprobe.backends.cpu.compiler.replacements import replacement
from nnprobe.backends.cpu.compiler.steps import XlaStep, with_kind_first
from nnprobe.backends.cpu.compiler.views import Axes, Buffer, View
from nnprobe.models import tracing

_ELEMENTWISE = frozenset(
    """abs add add_any and convert_element_type cos div eq erf erfc exp expm1 ge gt integer_pow
    is_finite le log log1p logistic lt max min mul ne neg not one_minus_square or polynomial
    pow rem rsqrt select_n shift_right_logical sign sin sqrt square sub tanh xor""".split()  # noqa: SIM905
)
_UNCHANGED = ("copy", "copy_p", "optimization_barrier", "reshard", "stop_gradient")
_COMBINING = {"and": "and", "max": "max", "min": "min", "or": "or", "sum": "add"}
_REDUCTIONS = {f"reduce_{kind}": name for kind, name in _COMBINING.items()}
_POOLS = {f"reduce_window_{kind}": name for kind, name in _COMBINING.items()}
_BODIES = {"scan": "jaxpr", "while": "body_jaxpr", "cond": "branches"}
_FEW_VALUES = 4096
_LEAST_PAIRED = 8  # terms


def compiled(
    function: Callable,
    order: AxisOrder,
    *,
    in_place: bool = False,
    integers_only: bool = False,
    largest_product: float = math.inf,
) -> Callable:
    """``function`` of arrays, for use under ``jit``. It can be mapped once, but not differentiated.

    Args:
        in_place: Each array of the result may reuse the argument's in the same position.
        integers_only: XLA does all other arithmetic, which then rounds as it does elsewhere.
        largest_product: With more multiplications, XLA spreads a product over its threads.
    """

    def call(*arguments: Any) -> Any:
        program, shapes = jax.make_jaxpr(lambda *a: function(*a), return_shape=True)(*arguments)
        translation = _Translation(order, integers_only, largest_product)
        results = translation.run(program, *jax.tree.leaves(arguments), in_place=in_place)
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return call


class _Translation:
    """One run through a program, in which views stand for its arrays."""

    def __init__(self, order: AxisOrder, integers_only: bool, largest: float) -> None:
        self._builder, self._largest_product = Builder(order), largest
        self._integers_only = integers_only
        self._arrays: dict[Buffer, Any] = {}
        self._computed: dict[Hashable, list[View]] = {}
        self._key_words: dict[View, View] = {}
        self._unrounded: dict[View, View] = {}  # floats from which these bfloat16 values come
        self._transposed: dict[Any, Axes] = {}  # how a variable will be transposed
        self._inverse_errors: list[XlaStep] = []  # the calls of erf_inv
        self._upcoming: tuple[int, prefetching.Upcoming] | None = None

    def run(self, program: ClosedJaxpr, *arguments: Any, in_place: bool = False) -> list[Any]:
        inputs = list(map(self._argument, arguments, program.in_avals))
        outputs = self._through(program, inputs)
        outputs = [self._row_major(view) for view in map(self._view, outputs, program.out_avals)]
        steps, results = self._builder.steps, {view.buffer for view in outputs}
        if self._upcoming:
            steps = with_prefetching(steps, *self._upcoming)
        if not any(step.has_effects for step in steps):
            if self._integers_only:
                steps = with_draws_together(steps, self._inverse_errors)
            else:  # XLA's work on the arguments, such as flipping filters, need not split a kernel.
                steps = with_kind_first(steps, XlaStep)
        pairs = {a.buffer: b.buffer for a, b in zip(outputs, inputs, strict=False) if in_place}
        kernel.run(fused(steps, results), self._arrays, results, pairs)
        return [kernel.array(view, self._arrays) for view in outputs]

    def _through(self, program: ClosedJaxpr, inputs: list[View]) -> list[Any]:
        self._transposed |= _transpositions(program.jaxpr)
        closed = zip(program.consts, program.jaxpr.constvars, strict=True)
        views = {id(value): self._view(value, var.aval) for value, var in closed}
        return tracing.run(
            program,
            inputs,
            self._rule,
            inline=tracing.ALL_CALLS,
            constant=lambda value: views.get(id(value), value),
        )

    def _argument(self, array: Any, like: Any) -> View:
        view = View.new(like.dtype, like.shape)
        self._arrays[view.buffer] = array
        return view

    def _view(self, value: Any, like: Any) -> View:
        if isinstance(value, View):
            return value
        is_known = _is_native(like) and not isinstance(value, jax.core.Tracer)
        if is_known and like.size == 1:
            return View.constant(value, like.dtype).broadcast(like.shape, ())
        view = self._argument(value, like)
        if is_known and like.size <= _FEW_VALUES:
            view.buffer.values = np.asarray(value, like.dtype).tobytes()
        return view

    def _row_major(self, view: View) -> View:
        """The array in row-major order, unless copying it is better left to XLA."""
        if _is_native(view) and max(math.prod(view.shape), view.buffer.size) > 1:
            return self._builder.copied(view, range(len(view.shape)))
        return view

    def _rule(self, eqn: JaxprEqn, inputs: list[Any]) -> list[View]:
        views = [self._view(value, var.aval) for value, var in zip(inputs, eqn.invars, strict=True)]
        results: list[Any] = [var.aval for var in eqn.outvars]
        is_native = all(map(_is_native, [*views, *results]))
        if eqn.primitive.name in _UNCHANGED:
            return views
        if simpler := replacement(eqn):
            return self._through(jax.make_jaxpr(simpler)(*(v.aval for v in eqn.invars)), views)
        if eqn.primitive.name == "remat2":  # It must not reuse what the forward pass computed.
            earlier, self._computed = self._computed, {}
            again = self._through(ClosedJaxpr(eqn.params["jaxpr"], ()), views)
            self._computed = earlier
            return list(map(self._view, again, results))
        if eqn.primitive is prefetching.hint:
            if is_native:
                upcoming = prefetching.Upcoming(*map(self._row_major, views))
                self._upcoming = len(self._builder.steps), upcoming
            return []
        if eqn.primitive is sparsity.hint:
            self._builder.note_zeros(views[0], eqn.params["sparsity"])
            return views
        if eqn.primitive.name == "random_unwrap" and views[0] in self._key_words:
            return [self._key_words[views[0]]]
        key = eqn.primitive.name, *views, *eqn.params.items()
        if is_native and results and (found := self._computed.get(key) or self._pure(eqn, views)):
            return self._computed.setdefault(key, found)
        found = self._by_xla(eqn, views, results)
        if eqn.primitive.name == "random_wrap":
            self._key_words[found[0]] = views[0]
        return found

    def _pure(self, eqn: JaxprEqn, views: list[View]) -> list[View] | None:
        """The results of a known operation, which equal operations can share."""
        name, results = eqn.primitive.name, list[Any](var.aval for var in eqn.outvars)
        if found := self._as_views(eqn, views, results[0]):
            return found
        if name == "threefry2x32":
            words = (functools.partial(threefry, word) for word in (0, 1))
            return [self._builder.elementwise(word, views, WORD) for word in words]
        if not self._integers_only or all(each.dtype in (INT, WORD) for each in (*views, *results)):
            if name == "scan":
                return self._scan(eqn, views)
            if result := self._as_steps(eqn, views, results[0]):
                return [result]
        return self._by_xla(eqn, views, results) if name in (*_ELEMENTWISE, "nextafter") else None

    def _as_views(self, eqn: JaxprEqn, views: list[View], result: Any) -> list[View] | None:
        """The results of an operation that only changes strides, or None for any other."""
        settings, shape = eqn.params, result.shape
        match eqn.primitive.name:
            case "transpose":
                return [views[0].transposed(settings["permutation"])]
            case "broadcast_in_dim":
                return [views[0].broadcast(shape, settings["broadcast_dimensions"])]
            case "squeeze":
                return [self._builder.reshaped(views[0], shape)]
            case "reshape":
                axes = settings["dimensions"] or range(len(views[0].shape))
                return [self._builder.reshaped(views[0].transposed(axes), shape)]
            case "convert_element_type" if views[0].dtype == result.dtype:
                return views
            case "mul" if views[1].buffer.constant == 1 and _is_like(views[0], result):
                return views[:1]
            case "iota":
                counting = np.arange(shape[settings["dimension"]]).astype(result.dtype)
                return [self._view(counting, counting).broadcast(shape, [settings["dimension"]])]
            case "slice":
                view, steps = views[0], settings["strides"] or [1] * len(shape)
                cuts = zip(settings["start_indices"], settings["limit_indices"], steps, strict=True)
                for axis, cut in enumerate(cuts):
                    view = view.sliced(axis, *cut)
                return [view]
            case "unstack":
                axis, count = settings["axis"], views[0].shape[settings["axis"]]
                parts = (views[0].sliced(axis, at, at + 1) for at in range(count))
                return [self._builder.reshaped(part, shape) for part in parts]
            case "split":
                ends = itertools.accumulate(settings["sizes"], initial=0)
                return [views[0].sliced(settings["axis"], *cut) for cut in itertools.pairwise(ends)]
        return None

    def _as_steps(self, eqn: JaxprEqn, views: list[View], result: Any) -> View | None:
        builder, settings = self._builder, eqn.params
        has_floats = {each.dtype for each in (*views, result)} == {FLOAT}
        match eqn.primitive.name:
            case name if name in _ELEMENTWISE or name == "bitcast_convert_type":
                return self._elementwise(name, settings, views, result)
            case name if name in _REDUCTIONS:
                return builder.reduced(_REDUCTIONS[name], views[0], settings["axes"])
            case name if name in _POOLS and has_floats:
                return windows.pooled(builder, _POOLS[name], views[0], settings)
            case "conv_general_dilated" if has_floats:
                is_whole = settings["feature_group_count"] == 1  # A pair must not span two groups.
                channels = [each[1:2] * is_whole for each in settings["dimension_numbers"][:2]]
                return windows.convolved(builder, *self._operands(views, channels), settings)
            case "dot_general" if has_floats:
                axes, order = settings["dimension_numbers"], self._transposed.get(eqn.outvars[0])
                a, b = self._operands(views, axes[0])
                return product(builder, a, b, axes, self._largest_product, order)
            case "concatenate":
                return builder.joined(views, settings["dimension"])
            case "stack":
                axis = settings["axis"]
                shape = (*result.shape[:axis], 1, *result.shape[axis + 1 :])
                return builder.joined([builder.reshaped(view, shape) for view in views], axis)
            case "pad":
                return builder.padded(views[0], views[1], settings["padding_config"])
            case "dynamic_slice":
                return indexing.dynamic_slice(builder, views[0], views[1:], result.shape)
            case "gather":
                return indexing.gather(builder, views[0], views[1], settings)
            case "scatter-add":
                return indexing.scatter_add(builder, views[0], views[1], views[2], settings)
        return None

    def _operands(self, views: list[View], summed: Sequence[Axes]) -> tuple[View, View]:
        """A product's operands, as `pairs` if they were rounded to bfloat16 and that is faster."""
        a, b = views
        if machine.host().gains_from_bfloat16 and a in self._unrounded and b in self._unrounded:
            axes = [pair for pair in zip(*summed, strict=True) if a.shape[pair[0]] >= _LEAST_PAIRED]
            for of_a, of_b in sorted(axes, key=lambda pair: a.shape[pair[0]] % 2)[:1]:
                paired = self._builder.paired
                return paired(self._unrounded[a], of_a), paired(self._unrounded[b], of_b)
        return a, b

    def _scan(self, eqn: JaxprEqn, views: list[View]) -> list[View] | None:
        def body(given: list[View]) -> tuple[list[Any], list[View]]:
            program = eqn.params["jaxpr"]
            inner = _Translation(self._builder.order, self._integers_only, self._largest_product)
            inner._arrays = self._arrays
            found = map(inner._view, inner._through(program, given), program.out_avals)
            return inner._builder.steps, list(found)

        is_plain = eqn.params["length"] and not eqn.effects
        return scans.scan(self._builder, eqn, views, body) if is_plain else None

    def _elementwise(
        self, name: str, settings: dict[str, Any], views: list[View], result: Any
    ) -> View | None:
        if name == "pow" and any(view.size > 1 for view in views):
            return None  # XLA's is vectorised.
        if name == "gt" and (larger := self._computed.get(("max", *views))):
            views = [larger[0], views[1]]  # So ReLU's gradient does not need its input kept.
        if name == "div" and result.dtype == FLOAT and (inverse := self._inverse(views[1])):
            if inverse.buffer.constant == 1 and _is_like(views[0], result):
                return views[0]
            name, views = "mul", [views[0], inverse]
        operation = arithmetic.find(name, settings, [view.dtype for view in views], result.dtype)
        found = self._builder.elementwise(operation, views, result.dtype) if operation else None
        if found and name == "convert_element_type" and BFLOAT in (views[0].dtype, result.dtype):
            is_widened = views[0].dtype == BFLOAT
            self._unrounded[found] = (
                self._unrounded.get(views[0], found) if is_widened else views[0]
            )
        return found

    def _inverse(self, view: View) -> View | None:
        """The reciprocal of a divisor that is known at compile time. XLA multiplies by it too."""
        known = self._arrays.get(view.buffer, view.buffer.constant)
        if known is None or isinstance(known, jax.core.Tracer):
            return None
        with np.errstate(all="ignore"):
            inverse = np.asarray(1 / np.asarray(known), FLOAT)
        return view._replace(buffer=self._view(inverse, inverse).buffer)

    def _by_xla(self, eqn: JaxprEqn, views: list[View], results: list[Any]) -> list[View]:
        """Leave an operation to XLA. An elementwise one gets its arrays in their stored order."""
        builder = self._builder
        views = list(map(builder.whole, views))
        arrays = [view for view in views if view.shape]
        is_alike = len({view.shape for view in arrays}) == 1 and 0 not in arrays[0].shape
        if eqn.primitive.name in _ELEMENTWISE and is_alike:
            order = builder.order_for(arrays, arrays[0].shape)
            found = [View.new(results[0].dtype, results[0].shape, order)]
            views = [view.transposed(order) if view.shape else view for view in views]
            writes = [found[0].transposed(order)]
        else:
            found = writes = [View.new(result.dtype, result.shape) for result in results]
        if name := _BODIES.get(eqn.primitive.name):
            eqn = eqn.replace(params=eqn.params | {name: self._body(eqn.params[name])})
        run = functools.partial(tracing.bind, eqn)
        builder.steps.append(step := XlaStep(run, views, writes, bool(eqn.effects)))
        if eqn.primitive.name == "erf_inv" and results[0].dtype == FLOAT:
            self._inverse_errors.append(step)
        return found

    def _body(self, program: Any) -> Any:
        """Compile the body of a loop, or each branch of a condition."""
        if isinstance(program, tuple):
            return tuple(map(self._body, program))
        inner = _Translation(self._builder.order, self._integers_only, self._largest_product)
        run = functools.partial(inner.run, program)
        return jax.make_jaxpr(run)(*program.in_avals)


def _transpositions(program: Jaxpr) -> dict[Any, Axes]:
    """The permutation of each product that is transposed at once, as `einsum` and gradients do."""
    found: dict[Any, Axes] = {}
    for eqn, following in itertools.pairwise([*program.eqns, None]):
        assert eqn
        if eqn.primitive.name == "jit":
            found |= _transpositions(eqn.params["jaxpr"].jaxpr)
        is_transposed = following and following.primitive.name == "transpose"
        if following and is_transposed and eqn.outvars and following.invars[0] is eqn.outvars[0]:
            found[eqn.outvars[0]] = following.params["permutation"]
    return found


def _is_native(array: Any) -> bool:
    """Whether native steps can read and write an array of this type and shape."""
    return getattr(array, "dtype", None) in TYPES and 0 not in array.shape


def _is_like(view: View, result: Any) -> bool:
    return (view.shape, view.dtype) == (result.shape, result.dtype)
