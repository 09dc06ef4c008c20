"""Which kind of task a data set or a network has. No other file decides that."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError
from nnprobe.models.adapter import Adapter
from nnprobe.tasks.classification import Classification
from nnprobe.tasks.regression import Regression, standard_targets, too_far_from_zero
from nnprobe.tasks.task import Task
from nnprobe.tasks.tokens import Tokens


def outputs_for(data: Dataset) -> int:
    """One output unit for each class or target."""
    return data.train.y[0].size if data.classes is None else len(data.classes)


def data_task(
    data: Dataset,
    units: int | None = None,
    output: str | None = None,
    *,
    scaled_by: np.ndarray | None = None,
) -> Task:
    """The task of a fresh model with so many output ``units``, by default one for each class.

    Real targets are standardised by the training labels ``scaled_by``, if those are given.
    """
    wanted = outputs_for(data)
    units = units or wanted
    if units != wanted and not (data.classes and (units, wanted) == (1, 2)):
        raise NnprobeError(
            f"The model has {units} output units, but the data has {wanted} "
            f"{'classes' if data.classes else 'targets'}. A field or argument named 'outputs' "
            "is filled in from the data when it is left out."
        )
    if data.classes is not None:
        output = output or _default_output(units)
        task = Classification(data.classes, output, units, is_soft=data.task == "soft")
        return Tokens(task, data.train.y.shape[1]) if data.task == "tokens" else task
    if output not in (None, "linear"):
        raise NnprobeError(f"Real-valued targets need output='linear', not {output!r}.")
    scaling = None if scaled_by is None else standard_targets(scaled_by)
    return Regression(units, data.targets, scaling, data.train.y.shape[1:])


def check_logits(task: Task, model: Adapter) -> None:
    """Refuse a model that answers at each position where the labels do not, or the reverse."""
    positions = (task.positions,) if isinstance(task, Tokens) else ()
    if model.output_shape[:-1] != positions:
        wanted, found = (
            ", ".join(map(str, ("example", *shape, "output")))
            for shape in (positions, model.output_shape[:-1])
        )
        raise NnprobeError(
            f"For these labels, {model.name} must return logits of shape ({wanted}), but it "
            f"returns ({found}). For a label at each position, use Dataset.from_arrays(x, y, "
            "task='tokens')."
        )


def check_precision(task: Task, data: Dataset) -> None:
    """Refuse targets that float32 would blur, unless the task scales them first."""
    if isinstance(task, Regression) and data.train.y.dtype == np.float64 and not task.scaling:
        raise too_far_from_zero(
            "Under a loss of your own, a scaling other than 'standard', or a module that does not "
            "end in a Dense layer with a bias, they are learned as they are, in float32"
        )


def network_task(
    output_shape: tuple[int, ...],
    output: str | None = None,
    classes: Sequence[Any] | None = None,
    *,
    targets: tuple[str, ...] | None = None,
    target_scaling: Scaling | None = None,
    target_shape: tuple[int, ...] | None = None,
    class_weights: tuple[float, ...] | None = None,
    trained_here: bool = False,
) -> Task:
    """The task that a `Network`'s fields describe, for one example's logits of this shape."""
    *positions, units = output_shape
    if target_scaling and output != "linear":
        raise NnprobeError("target_scaling needs output='linear'.")
    if classes is None and output == "linear":
        return Regression(units, targets, target_scaling, target_shape)
    numbered = tuple(map(str, range(max(units, 2))))
    names = numbered if classes is None else tuple(map(str, classes))
    output = output or _default_output(units)
    is_named = trained_here or names != numbered
    task = Classification(names, output, units, is_named, class_weights=class_weights)
    return Tokens(task, positions[0]) if positions else task


def batch_task(output_shape: tuple[int, ...], y: Any, output: str | None) -> Task:
    """The task of one batch's labels, which are real targets if they are floats."""
    units = output_shape[-1]
    is_real = np.issubdtype(y.dtype, np.floating)
    if is_real and output in (None, "linear"):
        return Regression(units)
    return network_task(output_shape, output, range(max(units, 2)))


def _default_output(units: int) -> str:
    return "softmax" if units > 1 else "sigmoid"
