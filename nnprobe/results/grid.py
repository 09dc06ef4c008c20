"""Grids of arguments, and the points that they stand for."""

import dataclasses
import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.models.description import is_plain
from nnprobe.models.nnx import NNXFactory, is_nnx_module
from nnprobe.results.coordinates import label
from nnprobe.results.metrics import RESERVED

# Arguments that `train` works out, and gives to a factory that declares them.
_SUPPLIED = ("outputs", "total_steps", "steps_per_epoch", "rngs")


@dataclass(frozen=True)
class Grid:
    """What `grid` returns.

    Attributes:
        factory: What builds each point.
        axes: The arguments that vary, each with its values.
        fixed: The other arguments.

    Example:
        >>> nnp.grid(nnp.MLP, width=[8, 16], depth=2).axes
        {'width': (8, 16)}
    """

    factory: Callable[..., Any]
    axes: Mapping[str, tuple[Any, ...]]
    fixed: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class GridPoint:
    """One value of a setting, with its axis values. Without a ``factory`` it is ``ready``."""

    coordinates: Mapping[str, Any]
    ready: Any = None
    factory: Callable[..., Any] | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def wants(self, name: str) -> bool:
        """Whether the factory declares this argument, and the user has not given it."""
        if self.factory is None or name in self.arguments:
            return False
        return name in _signature(self.factory).parameters

    def supplied(self, known: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the ``known`` arguments that its factory asks `train` for."""
        return {name: value for name, value in known.items() if self.wants(name)}

    def build(self, known: Mapping[str, Any] | None = None) -> Any:
        """The value itself."""
        if self.factory is None:
            return self.ready
        return self.factory(**self.arguments, **self.supplied(known or {}))

    def model(self, known: Mapping[str, Any]) -> Any:
        """The module, with its ``outputs`` filled in if they were left open."""
        if self.factory and self.wants("rngs"):
            return NNXFactory(self.factory, {**self.arguments, **self.supplied(known)})
        model = self.build(known)
        if isinstance(model, nn.Module) and getattr(model, "outputs", 0) is None:
            return model.clone(outputs=known["outputs"])
        return model


def grid(factory: Callable[..., Any], /, **arguments: Any) -> Grid:
    """Every combination of a factory's arguments.

    Args:
        factory: A class or function that gives a model, an optimizer, a data set, a loss or an
            augmentation. If it declares ``outputs``, ``total_steps``, ``steps_per_epoch`` or
            ``rngs``, `train` supplies that.
        **arguments: Lists, ranges and 1-D arrays are axes. Tuples and all else are fixed.

    Returns:
        What `train` takes in place of one such object.

    Example:
        >>> models = nnp.grid(nnp.MLP, width=[8, 32], depth=[1, 2], activation="tanh")
        >>> list(models.axes)
        ['width', 'depth']
    """
    if not is_factory(factory):
        raise NnprobeError(
            "grid takes the factory itself, not what it builds: grid(MLP, width=[8, 16]) or "
            "grid(optax.sgd, learning_rate=[0.1, 1.0])."
        )
    signature = _signature(factory)
    later = {name: None for name in _SUPPLIED if name in signature.parameters}
    try:
        signature.bind(**{**later, **arguments})
    except TypeError as error:
        known = ", ".join(name for name in signature.parameters if name not in ("parent", "name"))
        raise NnprobeError(f"grid({label(factory)}, ...): {error}. It takes: {known}.") from None
    if "rngs" in arguments:
        raise NnprobeError("Leave rngs out of the grid: each member gets its own, from its seed.")
    axes = {name: axis_values(name, v) for name, v in arguments.items() if is_axis(v)}
    check_names(axes)
    return Grid(factory, axes, {name: v for name, v in arguments.items() if name not in axes})


def is_axis(value: Any) -> bool:
    """Lists, ranges and 1-D arrays vary. Tuples do not."""
    is_array = isinstance(value, np.ndarray | jax.Array)
    return isinstance(value, list | range) or (is_array and value.ndim == 1)


def axis_values(name: str, values: Any) -> tuple[Any, ...]:
    """An axis as plain Python values."""
    if not len(values):
        raise NnprobeError(f"The axis {name!r} is empty.")
    if getattr(values, "dtype", None) == np.float32:
        return tuple(float(str(value)) for value in np.asarray(values))  # 0.1, not 0.10000000149
    return tuple(v.item() if isinstance(v, np.generic | jax.Array) else v for v in values)


def identity(value: Any) -> Any:
    """Equal for plain values that are written alike, and otherwise only for one object."""
    return repr(value) if is_plain(value) else id(value)


def labelled(values: Iterable[Any]) -> list[tuple[Any, Any]]:
    """``(label, value)`` for each distinct value, with namesakes told apart by numbers.

    None of them keeps the bare name, which `Sweep.select` would find for any of the others too.
    """
    distinct = {identity(value): value for value in values}.values()
    pairs = [(label(value), value) for value in distinct]

    def numbered(name: Any, value: Any) -> Any:
        namesakes = [id(other) for text, other in pairs if text == name]
        if is_plain(value) or len(namesakes) == 1:
            return name
        return f"{name} {namesakes.index(id(value)) + 1}"

    return [(numbered(name, value), value) for name, value in pairs]


def check_names(*groups: Iterable[str]) -> None:
    """Refuse an axis name that two groups share, or that a table column has."""
    taken = set(RESERVED)
    for names in map(set, groups):
        for name in sorted(names & taken):
            owner = "a column of the results" if name in RESERVED else "another axis"
            raise NnprobeError(
                f"The axis name {name!r} clashes with {owner}. Wrap the factory in a function "
                "whose argument has another name."
            )
        taken |= names


def points(spec: Any, role: str, *, is_function: bool = False) -> list[GridPoint]:
    """The points of one object, a grid, or a dict of named alternatives.

    Where the setting ``is_function``, a bare function is the value and not its factory, and a list
    is an axis.
    """
    if isinstance(spec, Mapping):
        if not spec:
            raise NnprobeError(f"The dict of {role} alternatives is empty.")
        inner = [
            (name, point)
            for name, key in labelled(spec)
            for point in points(spec[key], role, is_function=is_function)
        ]
        role = getattr(spec, "axis", role)
        check_names([role], {name for _, point in inner for name in point.coordinates})
        return [dataclasses.replace(p, coordinates={role: n, **p.coordinates}) for n, p in inner]
    if isinstance(spec, Grid):
        return [
            GridPoint(
                {name: pair[0] for name, pair in zip(spec.axes, choice, strict=True)},
                factory=spec.factory,
                arguments={
                    **spec.fixed,
                    **{n: p[1] for n, p in zip(spec.axes, choice, strict=True)},
                },
            )
            for choice in itertools.product(*map(labelled, spec.axes.values()))
        ]
    if is_function:
        return values(spec, role)
    if isinstance(spec, list):
        raise NnprobeError(f"Name the {role}s in a dict, {{'a': ..., 'b': ...}}, or use grid().")
    return points(grid(spec), role) if is_factory(spec) else [GridPoint({}, spec)]


def values(spec: Any, role: str) -> list[GridPoint]:
    """The points of one value, or of a list of them."""
    if not is_axis(spec):
        return [GridPoint({}, spec)]
    return [GridPoint({role: name}, value) for name, value in labelled(axis_values(role, spec))]


def _signature(factory: Callable[..., Any]) -> inspect.Signature:
    """An NNX class's metaclass hides its arguments."""
    if isinstance(factory, functools.partial) and isinstance(factory.func, type):
        bound = functools.partial(factory.func.__init__, None, *factory.args, **factory.keywords)  # type: ignore[misc]
        return inspect.signature(bound)
    if isinstance(factory, type) and type(factory).__call__ is not type.__call__:
        return inspect.signature(functools.partial(factory.__init__, None))  # type: ignore[misc]
    return inspect.signature(factory)


def is_factory(value: Any) -> bool:
    """Whether it builds a model or an optimizer, and is not one itself."""
    is_built = (hasattr(value, "init") and not isinstance(value, type)) or is_nnx_module(value)
    return callable(value) and not is_built
