"""The block that lets the page draw one network, and run it where that is possible."""

import math
from typing import Any

import numpy as np

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NotApplicable
from nnprobe.models import description
from nnprobe.probes.network.templates import templates
from nnprobe.results import forward
from nnprobe.results.stack import Stack
from nnprobe.trees import Tree, stacked, take_rows
from nnprobe.web.blocks import Exact, Rounded

_MOST_TO_RUN = 2_000_000  # Weights; a network with more would fill the page alone.
_MOST_EXACT = 4096
_BITS_TO_RUN, _BITS_TO_DRAW = 17, 7
_MOST_FRAMES = 60
_GRID = 48


def is_runnable(stack: Stack) -> bool:
    """Whether the page can compute the model's answers."""
    model = stack.model
    return (
        description.is_built_in(model)
        and model.is_dense_chain
        and not stack.prototype.adapter.edits
        and isinstance(model.activation, str)
        and stack.parameters <= _MOST_TO_RUN
    )


def weights(stack: Stack, row: int, limits: np.ndarray | None) -> dict[str, Any]:
    """One member's ``layers`` if it is runnable, and otherwise its ``templates``.

    ``limits`` is the plane of two-input data. Such a network has a frame for each of its
    ``steps``, and one that is not runnable has its logits on a grid as ``surface``.
    """
    net, members = stack.prototype, stack.members
    most = 1 if limits is None else min(_MOST_FRAMES, _MOST_TO_RUN // 2 // stack.parameters)
    steps = frame_steps(stack, most)
    frames = [(members.params, members.state) if s is None else members.snapshots[s] for s in steps]
    params, state = stacked([take_rows(frame, row) for frame in frames])
    targets = net.target_scaling and _scaling(net.target_scaling, (net.adapter.outputs,))
    block: dict[str, Any] = {"output": stack.output, "steps": steps, "targets": targets}
    if is_runnable(stack):
        names = stack.model.layer_names
        of_images = len(stack.input_shape) > 1
        return block | {
            "activation": stack.model.activation,
            "layers": [_layer(params[name], of_images) for name in names],
            **_scaling(stack.scaling, stack.input_shape),
        }
    if limits is not None:
        grid = np.stack(np.meshgrid(*np.linspace(limits[:, 0], limits[:, 1], _GRID).T), axis=-1)
        logits = forward.logits(net, params, state, grid.reshape(-1, 2))
        block |= {"grid": _GRID, "surface": Rounded(logits.swapaxes(1, 2), 10)}
    try:
        return block | {"templates": for_drawing(templates(stack.network(row)).weights)}
    except NotApplicable:
        return block


def frame_steps(stack: Stack, most: int) -> list[int | None]:
    """The steps of evenly chosen snapshots, and last None, which stands for the trained network."""
    end = stack.settings.steps if stack.settings else math.inf
    steps = [step for step in sorted(stack.members.snapshots) if step < end]
    chosen = np.linspace(0, len(steps) - 1, np.clip(most - 1, 0, len(steps)))
    return [*(steps[round(at)] for at in chosen), None]


def for_drawing(values: np.ndarray, *, leading: int = 1) -> np.ndarray | Rounded:
    """Flattened templates: exact for a table, and otherwise rounded to a picture's precision."""
    rows = values.reshape(*values.shape[:leading], math.prod(values.shape[leading:]))
    is_table = values.ndim == leading + 1 and rows.shape[-1] < 256
    return rows if is_table else Rounded(rows, _BITS_TO_DRAW)


def _scaling(scaling: Scaling, shape: tuple[int, ...]) -> dict[str, Exact]:
    parts = {"offset": scaling.offset, "scale": scaling.scale}
    return {name: Exact(np.broadcast_to(each, shape).ravel()) for name, each in parts.items()}


def _layer(params: Tree, of_images: bool) -> dict[str, Any]:
    """``kernel`` is ``(frame, unit, input)``. A table's columns may differ vastly in scale."""
    kernel = params["kernel"].swapaxes(1, 2)
    is_exact = not of_images or kernel.size <= _MOST_EXACT
    return {"kernel": kernel if is_exact else Rounded(kernel, _BITS_TO_RUN), "bias": params["bias"]}
