"""How a configuration's inputs and targets are scaled, and what its logits stand for."""

import numpy as np

from nnprobe.data.scaling import Scaling, default_scaling, input_spread, resolve_scaling
from nnprobe.errors import NnprobeError
from nnprobe.models import inspection, tracing
from nnprobe.models.adapter import Adapter
from nnprobe.planning.configuration import Scalings, Setting
from nnprobe.planning.training_data import TrainingData
from nnprobe.results.network import Network
from nnprobe.results.scoring import as_examples
from nnprobe.tasks.choosing import check_logits, check_precision, data_task
from nnprobe.tasks.task import Task


def task_for(
    data: TrainingData, model: Adapter, output: str | None, start: Network | None, *, scaled: bool
) -> Task:
    """The task of ``start``, or else the data's, whose real targets may be ``scaled``."""
    if start:
        task = start.replace(output=output or start.output).task.for_data(data.dataset, "start was")
    else:
        labels = data.splits["train"].y if scaled else None
        task = data_task(data.dataset, model.outputs, output, scaled_by=labels)
    check_logits(task, model)
    check_precision(task, data.dataset)
    is_open = task.output != "linear" and not model.is_declared
    if is_open and (last := inspection.ending(model.program)):
        raise NnprobeError(
            f"{model.name} ends in a {last}, and nnprobe would put a {task.output} on top of it. "
            f"Return the logits, without the {last}. For a loss of your own that reads "
            "probabilities, use output='linear'."
        )
    return task


def input_scaling(given: str | Scaling | None, data: TrainingData, *, tokens: bool) -> Scaling:
    """The scaling that is asked for, measured on the training rows."""
    x = data.splits["train"].x
    if given is None:
        given = "none" if tokens else default_scaling(x, truth_table=data.dataset.is_truth_table)
    if tokens and given in ("standard", "unit"):
        raise NnprobeError(
            f"The model embeds its inputs, and scaling={given!r} would merge different tokens. "
            "Leave scaling= out."
        )
    scaling = resolve_scaling(given, x)
    scaling.check_fits(data.dataset.input_shape)
    return scaling


def check_tokens(model: Adapter, data: TrainingData, scaling: Scaling) -> None:
    """Refuse inputs that a model which embeds them cannot take."""
    for split in data.splits.values() if model.reads_tokens else ():
        model.check_tokens(np.asarray(split.x), scaling)


def scalings_part(data: TrainingData, inputs: Scaling, task: Task) -> Setting[Scalings]:
    """The splits as the device takes them."""
    splits, on_device = as_examples(data.splits, task, inputs)
    spread = input_spread(data.splits["train"].x, inputs)
    mean = inputs(data.splits["train"].x.mean(0, np.float64, keepdims=True))[0]
    scalings = inputs, task.network_fields().get("target_scaling")
    arrays = [array for each in scalings if each for array in (each.offset, each.scale)]
    value = Scalings(inputs, task, on_device, splits, spread, mean)
    return Setting(value, tracing.array_fingerprint(arrays), (task, on_device))
