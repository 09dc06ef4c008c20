"""Initialising and applying a Flax NNX module. NNX is imported only for those who use it."""

import contextvars
import functools
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, PRNGKeyArray

from nnprobe.errors import NnprobeError
from nnprobe.models import marks
from nnprobe.models.modes import Mode
from nnprobe.trees import Tree


@dataclass(frozen=True, eq=False)
class NNXFactory:
    """An NNX class or factory, with all its arguments but ``rngs``."""

    factory: Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict)


def is_nnx_module(value: Any) -> bool:
    """Whether this is an NNX module that has been built."""
    return "flax.nnx" in sys.modules and isinstance(value, sys.modules["flax.nnx"].Module)


def copies_of(module: Any) -> NNXFactory:
    """A factory that gives a module as it is now, whatever the seed."""
    if not is_nnx_module(module):
        raise NnprobeError(f"Expected an NNX module with its weights, not {module!r:.60}.")
    from flax import nnx

    graph, variables = nnx.split(module)
    leaves, structure = jax.tree.flatten(variables)

    def copy(rngs: Any) -> Any:
        return nnx.merge(graph, jax.tree.unflatten(structure, leaves))

    copy.__name__ = type(module).__name__
    return NNXFactory(copy)


@dataclass
class _Pass:
    mode: Mode
    losses: list[Array] = field(default_factory=list)


_current: contextvars.ContextVar[_Pass] = contextvars.ContextVar("pass")
# A layer's path is kept as an attribute, which NNX's transformations copy along with the layer.
_PATH = "nnprobe_path"


class NNXModule:
    """An NNX factory behind the three methods that an `Adapter` needs.

    ``params`` holds the ``nnx.Param`` variables by their paths. ``state`` holds the rest under
    ``"batch_stats"`` and ``"variables"``, but for random streams, which each step makes anew.
    """

    def __init__(self, module: NNXFactory) -> None:
        self.module = module
        jax.eval_shape(lambda: self.init(jax.random.key(0), None))

    def init(self, key: PRNGKeyArray, _x: Array | None) -> tuple[Tree, Tree]:
        """The variables of ``factory(rngs=nnx.Rngs(key))``."""
        from flax import nnx

        built = self.module.factory(**self.module.arguments, rngs=nnx.Rngs(key))
        if not isinstance(built, nnx.Module):
            raise NnprobeError(f"A factory that takes rngs must give an NNX module, not {built!r}.")
        self._graph, variables = nnx.split(built)
        self._structure = jax.tree.structure(variables)
        self._streams = [
            (leaf.shape, leaf.dtype) for name, leaf in _named_leaves(variables) if name[0] == "rngs"
        ]
        self._names = [name for name, _ in _named_leaves(variables)]
        state = _collections(variables)
        return state.pop("params", {}), state

    def apply(
        self, params: Mapping, state: Mapping, x: Array, mode: Mode, key: PRNGKeyArray | None
    ) -> tuple[Any, Tree, list[Array]]:
        """The module's result, its state afterwards, and what it sowed as ``"losses"``.

        In training, the state has under ``"params"`` those that the module wrote to.
        """
        from flax import nnx

        module = self.bound(params, state, mode, key)
        before, current = flatten_dict(_collections(nnx.state(module))), _Pass(mode)
        for path, layer in list(nnx.iter_modules(module)):  # They are throwaway copies.
            if callable(layer):
                object.__setattr__(layer, "__class__", _watched(type(layer)))
            if callable(layer) and marks.is_marking():
                setattr(layer, _PATH, tuple(map(str, path)))
                if isinstance(layer, nnx.MultiHeadAttention):
                    layer.attention_fn = marks.attention(layer.attention_fn)
        token = _current.set(current)
        try:
            result = module(x)
        finally:
            _current.reset(token)
        changed = flatten_dict(_collections(nnx.state(module))) if mode.training else {}
        new_state = {path: changed.get(path, leaf) for path, leaf in flatten_dict(state).items()}
        for path, leaf in changed.items():
            if path[0] == "params" and leaf is not before.get(path, leaf):
                new_state[path] = leaf.astype(before[path].dtype)
        return result, unflatten_dict(new_state), current.losses

    def bound(
        self,
        params: Mapping,
        state: Mapping,
        mode: Mode | None = None,
        key: PRNGKeyArray | None = None,
    ) -> Any:
        """The module with these weights, by default in evaluation mode."""
        from flax import nnx

        mode, key = mode or Mode(training=False), jax.random.key(0) if key is None else key
        given = flatten_dict({"params": params, **state})
        streams = (
            jax.random.split(jax.random.fold_in(key, index), shape)
            if jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)
            else jnp.zeros(shape, dtype)
            for index, (shape, dtype) in enumerate(self._streams)
        )
        leaves = [next(streams) if n[0] == "rngs" else jnp.asarray(given[n]) for n in self._names]
        module = nnx.merge(self._graph, jax.tree.unflatten(self._structure, leaves))
        for _, layer in nnx.iter_modules(module):
            for name, value in mode.values.items():
                if name in vars(layer) and isinstance(getattr(layer, name), bool | None):
                    setattr(layer, name, value)
        return module


def _named_leaves(variables: Any) -> list[tuple[tuple[str, ...], Any]]:
    """Each array with its collection and path, in the order of ``jax.tree.leaves``."""
    from flax import nnx

    kinds = {nnx.Param: "params", nnx.BatchStat: "batch_stats", nnx.RngState: "rngs"}
    found = []
    for keys, variable in jax.tree.leaves_with_path(
        variables, lambda node: isinstance(node, nnx.Variable)
    ):
        kind = next((name for cls, name in kinds.items() if isinstance(variable, cls)), "variables")
        path = (kind, *jax.tree_util.keystr(keys, simple=True, separator="\n").split("\n"))
        leaves = jax.tree.leaves(variable)
        found += [((*path, str(i)) if leaves[1:] else path, leaf) for i, leaf in enumerate(leaves)]
    return found


def _collections(variables: Any) -> Tree:
    return unflatten_dict({n: leaf for n, leaf in _named_leaves(variables) if n[0] != "rngs"})


@functools.lru_cache(maxsize=256)
def _watched(cls: Any) -> type:
    """A subclass that is told the mode, and marks its input, its result and what it sows."""
    from flax import nnx
    from flax.nnx.nn.recurrent import RNNCellBase

    kinds = {
        nnx.Linear: "dense",
        nnx.Conv: "convolution",
        nnx.MultiHeadAttention: "attention",
        RNNCellBase: "cell",
    }
    kind = next((name for parent, name in kinds.items() if issubclass(cls, parent)), "other")
    flag = "deterministic" if issubclass(cls, nnx.Dropout) else None
    flag = "use_running_average" if issubclass(cls, nnx.BatchNorm) else flag

    def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
        mode, method = _current.get().mode, cls.__call__.__get__(layer)
        is_frozen = issubclass(cls, nnx.BatchNorm) and mode.freezes(getattr(layer, _PATH, ()))
        if flag and (is_frozen or not mode.training):
            args, kwargs = args[:1], kwargs | {flag: True}
        kwargs = kwargs | mode.arguments(layer, method, args, kwargs)
        return marks.call(getattr(layer, _PATH, ()), kind, method, args, kwargs)

    def sow(layer: Any, variable_type: Any, name: str, value: Any, *_: Any, **__: Any) -> bool:
        current = _current.get()
        collection = getattr(variable_type, "__name__", variable_type)
        if name == "losses" or collection.lower() in ("loss", "losses"):
            current.losses += jax.tree.leaves(value)
        marks.sown((*getattr(layer, _PATH, ()), name), value)
        return True

    return type(cls)(cls.__name__, (cls,), {"__call__": call, "sow": sow})
