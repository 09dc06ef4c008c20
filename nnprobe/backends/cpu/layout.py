"""Keep arrays in the axis order that a CPU is fast with, unseen by the model and optimizer.

XLA does not carry such an order through a step, so this pass does: an array stays as it is stored
through every operation that is indifferent to order, and is put right for any other. So Adam works
on the stored array, while Muon gets the matrix that Flax defined.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn

from nnprobe.backends.cpu.axis_order import AxisOrder
from nnprobe.backends.cpu.products import product
from nnprobe.backends.cpu.views import Axes, View, plain
from nnprobe.models import tracing

_ELEMENTWISE = frozenset(
    """abs add add_any and clamp convert_element_type copy copy_p cos div eq erf erfc exp expm1 ge
    gt integer_pow is_finite le log log1p logistic lt max min mul ne neg not or pow rsqrt select_n
    sign sin sqrt square stop_gradient sub tanh""".split()  # noqa: SIM905
)
_REDUCTIONS = ("reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_sum")
# Operations that cut or join, and their settings: an axis, or a value for each axis.
_ALONG_AXES = {
    "concatenate": ("dimension",),
    "split": ("axis",),
    "pad": ("padding_config",),
    "slice": ("start_indices", "limit_indices", "strides"),
}


def reordered(function: Callable, order: AxisOrder) -> Callable:
    """``function``, with transposes put off until they cancel. It cannot be differentiated."""
    return tracing.rewritten(function, functools.partial(_rule, order), tracing.ALL_CALLS, plain)


def _rule(order: AxisOrder, eqn: JaxprEqn, inputs: list[Any]) -> list[Any]:
    name, settings = eqn.primitive.name, eqn.params
    shapes = [getattr(each.aval, "shape", (0,)) for each in (*eqn.invars, *eqn.outvars)]
    if not any(shapes) or any(0 in shape for shape in shapes):
        return tracing.bind(eqn, list(map(plain, inputs)))
    shape, has_views = shapes[-1], any(isinstance(value, View) for value in inputs)
    if name == "transpose":
        return [View.of(inputs[0]).transposed(settings["permutation"])]
    if name == "broadcast_in_dim":
        return [View.of(inputs[0]).broadcast(shape, settings["broadcast_dimensions"])]
    if name == "iota":
        counting = lax.iota(settings["dtype"], shape[settings["dimension"]])
        return [View.of(counting).broadcast(shape, [settings["dimension"]])]
    if name == "dot_general":
        return [product(order, eqn, *map(View.of, inputs))]
    if name == "gather" and len(shape) > 2:  # A sequence's embeddings.
        return [View.of(*tracing.bind(eqn, list(map(plain, inputs)))).ending_like(order.of(shape))]
    if name == "optimization_barrier":
        return [View.of(value).computed() for value in inputs]
    if has_views and (name == "squeeze" or (name == "reshape" and not settings["dimensions"])):
        return [inputs[0].reshaped(shape)]
    if has_views and name in _ELEMENTWISE:
        return [_elementwise(order, eqn, inputs, shape)]
    if has_views and name in _REDUCTIONS:
        return [_reduction(eqn, inputs[0], shape)]
    if has_views and name in _ALONG_AXES:
        return _cut_or_joined(eqn, list(map(View.of, inputs)))
    return tracing.bind(eqn, list(map(plain, inputs)))


def _elementwise(order: AxisOrder, eqn: JaxprEqn, inputs: list[Any], shape: Axes) -> View:
    """In the order of an input that varies along all the result's axes, if there is one."""
    views = list(map(View.of, inputs))
    varying = sorted({axis for view in views for axis in view.axes})
    complete = [view for view in views if len(view.axes) == len(varying)]
    largest = max(views, key=lambda view: jnp.size(view.stored))
    if complete:
        axes = min(complete, key=lambda view: view.is_in_order).axes
    elif largest.is_in_order and varying[-1] in largest.axes:
        axes = tuple(varying)
    else:
        axes = tuple(axis for axis in order.of(shape) if axis in varying)
    arrays = [
        View(view.stored, view.axes, shape).ending_like(axes).array(axes)
        if view.shape
        else view.stored
        for view in views
    ]
    return View(tracing.bind(eqn, arrays)[0], axes, shape)


def _reduction(eqn: JaxprEqn, view: View, shape: Axes) -> View:
    reduced = eqn.params["axes"]
    repeated = [axis for axis in reduced if axis not in view.axes and view.shape[axis] > 1]
    axes = (*repeated, *view.axes)
    stored = view.stored
    if places := tuple(place for place, axis in enumerate(axes) if axis in reduced):
        # XLA's library for reductions would take over what comes before them, and is slow at it.
        array = view.computed().array(axes)
        (stored,) = tracing.bind(eqn.replace(params=eqn.params | {"axes": places}), [array])
    kept = [axis for axis in range(len(view.shape)) if axis not in reduced]
    return View(stored, tuple(kept.index(axis) for axis in axes if axis in kept), shape)


def _cut_or_joined(eqn: JaxprEqn, views: Sequence[View]) -> list[View]:
    largest = max(views, key=lambda view: jnp.size(view.stored))
    every = range(len(largest.shape))
    axes = tuple(every) if largest.is_in_order else largest.in_stored_order(every)

    def moved(setting: Any) -> Any:
        if isinstance(setting, tuple):
            return tuple(setting[axis] for axis in axes)
        return None if setting is None else axes.index(setting)

    settings = {key: moved(eqn.params[key]) for key in _ALONG_AXES[eqn.primitive.name]}
    arrays = [view.array(axes) if view.shape else view.stored for view in views]
    results = tracing.bind(eqn.replace(params=eqn.params | settings), arrays)
    return [View.of(result, axes) for result in results]
