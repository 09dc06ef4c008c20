"""Models in plain values, as a run's manifest holds them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn

from nnprobe.models.built_in import BuiltIn
from nnprobe.models.cnn import CNN
from nnprobe.models.mlp import MLP
from nnprobe.models.nnx import NNXFactory
from nnprobe.models.sequential import Sequential
from nnprobe.models.transformer import Transformer

_BUILT_IN: dict[str, type[BuiltIn]] = {
    model.__name__: model for model in (MLP, CNN, Transformer, Sequential)
}


def name(model: Any) -> str:
    """What the user calls the model."""
    maker = model.factory if isinstance(model, NNXFactory) else type(model)
    return getattr(maker, "__name__", type(maker).__name__)


def arguments(model: Any) -> dict[str, Any]:
    """A Linen module's fields, or an NNX factory's arguments."""
    if isinstance(model, NNXFactory):
        return dict(model.arguments)
    return {
        field.name: getattr(model, field.name)
        for field in dataclasses.fields(model)
        if field.init and field.name not in ("parent", "name")
    }


def is_built_in(model: Any) -> bool:
    """Whether it is one of our models. A user's subclass of one may compute anything."""
    return type(model) in _BUILT_IN.values()


def is_declared(model: Any) -> bool:
    """Whether its name and arguments say all about a model: it is ours, with no user's function."""
    return is_built_in(model) and all(map(is_plain, arguments(model).values()))


def used_arguments(model_name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """A built-in model's arguments, less those that it ignores, such as a linear one's width."""
    return _BUILT_IN.get(model_name, BuiltIn).used_arguments(given)


def describe(model: Any) -> dict[str, Any]:
    """A model's name and those of its arguments that are plain values."""
    plain = {key: value for key, value in arguments(model).items() if is_plain(value)}
    return {
        "name": name(model),
        "arguments": plain,
        # A trained network no longer needs its initialiser.
        "built_in": is_built_in(model) and arguments(model).keys() <= {*plain, "initialiser"},
        "opaque": not is_declared(model),
    }


def rebuild(described: Mapping[str, Any]) -> nn.Module | None:
    """The built-in model that a description stands for, or None for a user's own."""
    if not described["built_in"]:
        return None
    return _BUILT_IN[described["name"]](**described["arguments"])


def is_plain(value: Any) -> bool:
    """Whether JSON can hold the value."""
    if isinstance(value, tuple | list):
        return all(map(is_plain, value))
    return value is None or isinstance(value, bool | int | float | str)
