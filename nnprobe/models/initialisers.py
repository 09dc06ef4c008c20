"""The initialisers that the built-in models know by name."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from flax.linen import initializers
from jaxtyping import Array

from nnprobe.checks import choose

T = TypeVar("T")
Initializer = Callable[..., Array]

MUP_BASE_WIDTH = 32  # At this width, "mup" is "lecun".


def _uniform(key: Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> Array:
    return jax.random.uniform(key, shape, dtype, -1, 1)


# For the weights, and for the biases.
INITIALISERS: Mapping[str, tuple[Initializer, Initializer]] = {
    "lecun": (initializers.lecun_normal(), initializers.zeros),
    "mup": (initializers.lecun_normal(), initializers.zeros),
    "he": (initializers.he_normal(), initializers.zeros),
    "glorot": (initializers.glorot_uniform(), initializers.zeros),
    "normal": (initializers.normal(1.0), initializers.normal(1.0)),
    "uniform": (_uniform, _uniform),
    "zeros": (initializers.zeros, initializers.zeros),
}


def layer_initialisers(init: str | Initializer) -> dict[str, Any]:
    """A layer's ``kernel_init`` and ``bias_init``, from a name or a Flax initialiser."""
    if callable(init):
        return {"kernel_init": init}
    kernel, bias = choose("initialiser", init, INITIALISERS)
    return {"kernel_init": kernel, "bias_init": bias}


def output_initialisers(init: str | Initializer, width: int) -> dict[str, Any]:
    """The same for the output layer, whose variance under muP falls with the width squared."""
    if init != "mup":
        return layer_initialisers(init)
    scale = MUP_BASE_WIDTH / width
    return {"kernel_init": initializers.variance_scaling(scale, "fan_in", "truncated_normal")}


def takes_init(cls: type[T]) -> type[T]:
    """Let a module's ``initialiser`` field be given as ``init=``.

    A field of that name would hide Flax's ``Module.init``.
    """
    build = cls.__init__

    @functools.wraps(build)
    def with_init(self: T, *args: Any, **kwargs: Any) -> None:
        if "init" in kwargs:
            kwargs["initialiser"] = kwargs.pop("init")
        build(self, *args, **kwargs)

    signature = inspect.signature(build)
    with_init.__signature__ = signature.replace(  # type: ignore[attr-defined]
        parameters=[
            parameter.replace(name="init") if name == "initialiser" else parameter
            for name, parameter in signature.parameters.items()
        ]
    )
    cls.__init__ = with_init  # type: ignore[method-assign,assignment]
    return cls
