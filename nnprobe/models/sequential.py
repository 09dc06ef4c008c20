"""A chain of the usual layers, listed in plain values. `Network.from_torch` builds one."""

import collections
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from nnprobe.checks import choose
from nnprobe.models.activations import ACTIVATIONS
from nnprobe.models.built_in import BuiltIn, UnitGroup
from nnprobe.models.initialisers import layer_initialisers

Step = tuple[Any, ...]  # A kind of layer, and then its arguments.

_WEIGHTED, _NORMS = ("Dense", "Conv"), ("BatchNorm", "LayerNorm")
_POOLS = ("max_pool", "avg_pool")
# Each takes the values, and then the step's arguments.
_FUNCTIONS: Mapping[str, Callable[..., Array]] = {
    **ACTIVATIONS,
    "exact_gelu": functools.partial(jax.nn.gelu, approximate=False),
    "elu": jax.nn.elu,
    "softplus": jax.nn.softplus,
    "clip": jnp.clip,
    "flatten": lambda x: x.reshape(len(x), -1),
    "pad": lambda x, widths, mode: jnp.pad(x, ((0, 0), *widths, (0, 0)), mode),
    "max_pool": nn.max_pool,
    "avg_pool": nn.avg_pool,
}


class Sequential(BuiltIn):
    """Layers in a row, named as Flax names them: ``Conv_0``, ``BatchNorm_0``, ``Dense_0``, …

    Attributes:
        steps: Each is a kind, and its arguments. The size of the last Dense or Conv layer is None,
            which stands for ``outputs``.
    """

    steps: Sequence[Step] = ()

    def __post_init__(self, init: Any) -> None:
        self.steps = _as_tuples(self.steps)  # JSON gives lists, which cannot be hashed.
        super().__post_init__(init)

    @property
    def names(self) -> list[str]:
        """Each step's name, under which its weights stand."""
        counters = collections.defaultdict[str, Any](itertools.count)
        return [f"{kind}_{next(counters[kind])}" for kind, *_ in self.steps]

    @property
    def activation(self) -> str:
        """The first that it has."""
        return next((kind for kind, *_ in self.steps if kind in ACTIVATIONS), "relu")

    @property
    def layer_names(self) -> list[str]:
        return [name for name in self.names if name.startswith(_WEIGHTED)]

    @property
    def is_dense_chain(self) -> bool:
        steps = [step for step in self.steps if step[0] != "Dropout"]
        steps = steps[steps[0] == ("flatten",) :]
        return (
            all(step[::2] == ("Dense", True) for step in steps[::2])
            and set(steps[1::2]) <= {(self.activation,)}
            and len(steps) % 2 == 1
        )

    @property
    def unit_groups(self) -> list[UnitGroup]:
        """Normalisation between two layers follows their units. Grouped convolutions keep order."""
        steps, names, groups = self.steps, self.names, []
        places = [n for n, step in enumerate(steps) if step[0] in _WEIGHTED]
        for first, last in itertools.pairwise(places):
            if any(steps[n][0] == "Conv" and steps[n][-1] > 1 for n in (first, last)):
                continue
            others: list[tuple[str, ...]] = []
            for (kind, *arguments), name in zip(steps[first:last], names[first:last], strict=True):
                if kind in _NORMS:
                    learned = itertools.compress(("scale", "bias"), arguments[1:3])
                    others += [("params", name, array) for array in learned]
                if kind == "BatchNorm":
                    others += [("batch_stats", name, array) for array in ("mean", "var")]
            inner = [step for step in steps[first + 1 : last] if step[0] != "Dropout"]
            rest = [step for step in inner if step[0] not in ("flatten", "pad", *_POOLS)]
            alone = rest[0][0] if len(rest) == 1 and rest[0] in zip(ACTIVATIONS) else ""
            can_flip = inner == rest and steps[last][::2] == ("Dense", True)
            paths = ((names[first],),), ((names[last],),), tuple(others)
            groups.append(UnitGroup(*paths, alone, can_flip))
        return groups

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        initialisers, outputs = layer_initialisers(self.initialiser), self.outputs or 1
        for step in self.steps:
            match step:
                case ("Dense", size, bias):
                    x = nn.Dense(size or outputs, bias, **initialisers)(x)
                case ("Conv", size, bias, window, strides, padding, dilation, groups):
                    layout = (window, strides, padding, 1, dilation, groups)
                    x = nn.Conv(size or outputs, *layout, bias, **initialisers)(x)
                case ("Embed", tokens, size):
                    x = nn.Embed(tokens, size)(x)
                case ("BatchNorm", epsilon, scale, bias, momentum):
                    x = nn.BatchNorm(not train, -1, momentum, **_norm(epsilon, scale, bias))(x)
                case ("LayerNorm", epsilon, scale, bias):
                    x = nn.LayerNorm(**_norm(epsilon, scale, bias))(x)
                case ("Dropout", rate, shared_axes):
                    x = nn.Dropout(rate, shared_axes, deterministic=not train)(x)
                case (kind, *arguments):
                    x = choose("layer", kind, _FUNCTIONS)(x, *arguments)
        return x


def _norm(epsilon: float, scale: bool, bias: bool) -> dict[str, Any]:
    return {"epsilon": epsilon, "use_scale": scale, "use_bias": bias, "use_fast_variance": False}


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
