"""Training part of a network on new data: a fresh output layer, and frozen layers."""

import dataclasses
import difflib
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from nnprobe.errors import NnprobeError
from nnprobe.models.adapter import Adapter, seed_key
from nnprobe.models.nnx import NNXFactory
from nnprobe.planning.configuration import Setting
from nnprobe.results.grid import GridPoint
from nnprobe.results.members import MemberArrays
from nnprobe.results.network import Network
from nnprobe.training.freezing import is_frozen


def with_open_outputs(net: Network) -> GridPoint:
    """The network's model, with its number of outputs left for the data to fill in."""
    model = net.model
    if isinstance(model, NNXFactory) and "outputs" in model.arguments:
        arguments = {name: value for name, value in model.arguments.items() if name != "outputs"}
        return GridPoint({}, factory=model.factory, arguments=arguments)
    if not isinstance(model, NNXFactory) and hasattr(model, "outputs"):
        return GridPoint({}, model.clone(outputs=None))
    raise NnprobeError(
        f"new_head must resize {net.adapter.name}, which has no field or argument named 'outputs'. "
        "Pass it with the new size as model=."
    )


def with_new_head(
    start: Setting[MemberArrays], model: Adapter, init_seeds: np.ndarray
) -> Setting[MemberArrays]:
    """The members to start from, each with the output layer that its seed gives ``model``."""
    head = model.wiring.last_dense_path()
    if head is None:
        raise NnprobeError(f"new_head replaces a last Dense layer, and {model.name} ends in none.")

    def fresh_head(seed: Any) -> dict:
        params = flatten_dict(model.init(seed_key(seed))[0])
        return {path: leaf for path, leaf in params.items() if is_frozen(path, [head])}

    members = start.value
    params = flatten_dict(members.params) | jax.device_get(jax.vmap(fresh_head)(init_seeds))
    shapes = {path: leaf.shape[1:] for path, leaf in params.items()}
    wanted = {path: leaf.shape for path, leaf in flatten_dict(model.params).items()}
    for path in sorted(shapes.keys() | wanted.keys()):
        if shapes.get(path) != wanted.get(path):
            raise NnprobeError(
                f"new_head replaces only {'/'.join(head)}, but {'/'.join(path)} differs too: start "
                f"has {shapes.get(path, 'none')}, and the model {wanted.get(path, 'none')}."
            )
    return dataclasses.replace(start, value=members._replace(params=unflatten_dict(params)))


def frozen_layers(given: Any, model: Adapter) -> tuple[str, ...]:
    """`train`'s ``freeze``, checked against the model's parameters."""
    names: Sequence[Any] = [given] if isinstance(given, str) else given or ()
    paths = list(flatten_dict(model.params))
    known = list(dict.fromkeys("/".join(p[:n]) for p in paths for n in range(1, len(p) + 1)))
    for name in names:
        if name not in known:
            layers = [each for each in known if tuple(each.split("/")) not in paths] or known
            near = difflib.get_close_matches(str(name), layers, 8, cutoff=0)
            raise NnprobeError(
                f"{model.name} has no layer {name!r} to freeze. The nearest are: {', '.join(near)}."
            )
    if names and all(is_frozen(path, [tuple(name.split("/")) for name in names]) for path in paths):
        raise NnprobeError("freeze names every layer, which leaves nothing to train.")
    return tuple(sorted(set(names)))
