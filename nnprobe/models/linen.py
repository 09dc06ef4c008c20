"""Initialising and applying a Flax Linen module."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
from flax.core import DenyList
from flax.traverse_util import flatten_dict
from jaxtyping import Array, PRNGKeyArray

from nnprobe.models import marks
from nnprobe.models.modes import Mode
from nnprobe.trees import Tree

# Collections that a call fills for its caller. They are no part of a network's state.
_RESULTS = ("intermediates", "perturbations", "losses")
_KINDS = {
    nn.Dense: "dense",
    nn.Conv: "convolution",
    nn.MultiHeadDotProductAttention: "attention",
    nn.RNNCellBase: "cell",
}
# These give each initialiser the shape of its parameter as the first argument.
_SHAPED_LAYERS = nn.Dense, nn.DenseGeneral, nn.Conv, nn.LayerNorm, nn.BatchNorm


class LinenModule:
    """A Linen module behind the three methods that an `Adapter` needs."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module

    def init(self, key: PRNGKeyArray, x: Array) -> tuple[Tree, Tree]:
        """Fresh parameters, and the other collections such as ``batch_stats``."""
        mode = Mode(training=False)
        with nn.intercept_methods(functools.partial(_call_layer, mode)):
            variables = nn.unbox(self._in(mode).init(key, x))
        state = {
            name: tree
            for name, tree in variables.items()
            if name not in _RESULTS
            and not any(isinstance(leaf, tuple) for leaf in flatten_dict(tree).values())  # sown
        }
        return state.pop("params", {}), state

    def apply(
        self, params: Mapping, state: Mapping, x: Array, mode: Mode, key: PRNGKeyArray | None
    ) -> tuple[Any, Tree, list[Array]]:
        """The module's result, its state afterwards, and what it sowed into ``"losses"``."""
        # Flax draws from the "params" stream for any stream that it is not given.
        streams = None if key is None else {"dropout": key, "params": jax.random.fold_in(key, 1)}
        fixed = ["params", "perturbations", *(() if mode.training else state)]
        with nn.intercept_methods(functools.partial(_call_layer, mode)):
            result, changed = self._in(mode).apply(
                {"params": params, **state}, x, rngs=streams, mutable=DenyList(fixed)
            )
        for name in sorted(changed.keys() - state.keys()):
            for path, sown in flatten_dict(changed[name]).items():
                for value in jax.tree.leaves(sown):
                    marks.sown(path, value)
        new_state = {name: changed.get(name, tree) for name, tree in state.items()}
        return result, new_state, jax.tree.leaves(changed.get("losses", {}))

    def bound(self, params: Mapping, state: Mapping) -> nn.Module:
        """The module with these weights."""
        return self._in(Mode(training=False)).bind({"params": params, **state})

    def _in(self, mode: Mode) -> nn.Module:
        fields = {field.name for field in dataclasses.fields(self.module)}
        values: Tree = {name: value for name, value in mode.values.items() if name in fields}
        return self.module.clone(**values) if values else self.module


def _call_layer(mode: Mode, call: Callable, args: tuple, kwargs: Tree, context: Any) -> Any:
    layer = context.module
    if layer.scope is None:  # It is being built, or only helps another, so it has no path.
        return call(*args, **kwargs)
    if context.method_name != "__call__":
        with marks.inside(layer.path):
            return call(*args, **kwargs)
    added = mode.arguments(layer, layer.__call__, args, kwargs)
    if isinstance(layer, nn.Dropout | nn.BatchNorm):
        args, kwargs = _with_mode(mode, layer, args, kwargs)
    else:
        kwargs = kwargs | added
    kind = next((name for cls, name in _KINDS.items() if isinstance(layer, cls)), "other")
    if kind == "attention" and marks.is_marking():  # A bound layer is a throwaway copy.
        object.__setattr__(layer, "attention_fn", marks.attention(layer.attention_fn))
    if isinstance(layer, _SHAPED_LAYERS) and type(layer).param is nn.Module.param:
        object.__setattr__(layer, "param", functools.partial(_param, layer))
    return marks.call(layer.path, kind, call, args, kwargs)


def _param(layer: nn.Module, name: str, initialiser: Callable, *args: Any, **kwargs: Any) -> Any:
    """Flax traces the initialiser at each call to check a shape: most of the time of a trace."""
    shape = getattr(layer.get_variable("params", name), "shape", None)
    if args and not kwargs and isinstance(args[0], tuple) and args[0] == shape:
        return layer.variable("params", name).value
    return nn.Module.param(layer, name, initialiser, *args, **kwargs)


def _with_mode(mode: Mode, layer: nn.Module, args: tuple, kwargs: Tree) -> tuple[tuple, Tree]:
    """In evaluation an answer never depends on chance or on the other examples in its batch."""
    flag = "deterministic" if isinstance(layer, nn.Dropout) else "use_running_average"
    stated = (getattr(layer, flag), kwargs.get(flag), *args[1:2])
    training = mode.training and not (isinstance(layer, nn.BatchNorm) and mode.freezes(layer.path))
    if training and any(value is not None for value in stated):
        return args, kwargs
    object.__setattr__(layer, flag, None)  # A bound layer is a throwaway copy.
    return args[:1], {**kwargs, flag: not training}
