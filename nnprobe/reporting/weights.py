"""The block that lets the page draw one network, and run it where that is possible."""

import math
from typing import Any

import jax
import numpy as np

from nnprobe.errors import NotApplicable
from nnprobe.models.mlp import MLP
from nnprobe.probes.templates import templates
from nnprobe.reporting.blocks import Rounded
from nnprobe.results import forward
from nnprobe.results.stack import Stack
from nnprobe.trees import Tree

_MOST_TO_RUN = 2_000_000  # Weights; a network with more would fill the page alone.
_MOST_EXACT = 4096
_BITS_TO_RUN, _BITS_TO_DRAW = 19, 7
_MOST_FRAMES = 60
_GRID = 48


def is_runnable(stack: Stack) -> bool:
    """Whether the page can compute the model's answers. A subclass of MLP may compute anything."""
    return type(stack.model) is MLP and stack.parameters <= _MOST_TO_RUN


def weights(stack: Stack, row: int, limits: np.ndarray | None) -> dict[str, Any]:
    """One member's ``layers`` if it is runnable, and otherwise its ``templates``.

    ``limits`` is the plane of two-input data. Such a network has a frame for each of its
    ``steps``, and one that is not runnable has its logits on a grid as ``surface``.
    """
    steps, (params, state) = _frames(stack, row, through_training=limits is not None)
    block: dict[str, Any] = {"output": stack.output, "steps": steps}
    block["targets"] = stack.target_scaling and stack.target_scaling.to_json()
    if is_runnable(stack):
        assert isinstance(stack.model, MLP)
        names = [f"Dense_{index}" for index in range(len(stack.model.sizes) + 1)]
        scaling = {"offset": stack.scaling.offset, "scale": stack.scaling.scale}
        return block | {
            "activation": stack.model.activation,
            "layers": [_layer(params[name], len(stack.input_shape) > 1) for name in names],
            **{name: np.broadcast_to(v, stack.input_shape).ravel() for name, v in scaling.items()},
        }
    if limits is not None:
        grid = np.stack(np.meshgrid(*np.linspace(limits[:, 0], limits[:, 1], _GRID).T), axis=-1)
        logits = forward.logits(stack.model, params, state, stack.scaling, grid.reshape(-1, 2))
        block |= {"grid": _GRID, "surface": Rounded(logits.swapaxes(1, 2), 10)}
    try:
        return block | {"templates": drawn(templates(stack.network(row)).weights)}
    except NotApplicable:
        return block


def drawn(values: np.ndarray) -> np.ndarray | Rounded:
    """Templates as ``(unit, input)``: as fine as a picture shows, and exact where they are few."""
    rows = values.reshape(len(values), math.prod(values.shape[1:]))
    return rows if values.ndim == 2 and rows.size <= _MOST_EXACT else Rounded(rows, _BITS_TO_DRAW)


def _layer(params: Tree, of_images: bool) -> dict[str, Any]:
    """``kernel`` is ``(frame, unit, input)``. A table's columns may differ vastly in scale."""
    kernel = params["kernel"].swapaxes(1, 2)
    is_exact = not of_images or kernel.size <= _MOST_EXACT
    return {"kernel": kernel if is_exact else Rounded(kernel, _BITS_TO_RUN), "bias": params["bias"]}


def _frames(stack: Stack, row: int, *, through_training: bool) -> tuple[list, tuple[Tree, Tree]]:
    """The steps and the variables stacked over them. The last is the trained network."""
    members = stack.members
    last = stack.settings.get("steps_per_epoch", 1) * members.epochs
    steps = [step for step in sorted(members.snapshots) if through_training and step < last]
    most = min(_MOST_FRAMES, _MOST_TO_RUN // 2 // stack.parameters, len(steps))
    steps = [steps[round(at)] for at in np.linspace(0, len(steps) - 1, most)]
    frames = [*(members.snapshots[step] for step in steps), (members.params, members.state)]
    return [*steps, last], jax.tree.map(lambda *all: np.stack([a[row] for a in all]), *frames)
