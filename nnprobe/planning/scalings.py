"""How a configuration's inputs and targets are scaled, and what its logits stand for."""

import numpy as np

from nnprobe.checks import choose
from nnprobe.data.scaling import Scaling, default_scaling, input_spread, resolve_scaling
from nnprobe.errors import NnprobeError
from nnprobe.models import inspection, tracing
from nnprobe.models.adapter import Adapter
from nnprobe.models.outputs import OUTPUTS
from nnprobe.models.task import (
    ClassHead,
    Head,
    TargetHead,
    default_output,
    standard_targets,
    target_names,
)
from nnprobe.planning.configuration import Scalings, Setting
from nnprobe.planning.training_data import TrainingData
from nnprobe.results.scoring import as_examples


def output_for(given: str | None, model: Adapter, data: TrainingData) -> str:
    """What turns the model's logits into answers."""
    regression = data.dataset.classes is None
    one_unit = model.outputs == 1 and data.outputs == 2 and not regression
    if model.outputs != data.outputs and not one_unit:
        raise NnprobeError(
            f"The model has {model.outputs} output units, but the data has {data.outputs} "
            f"{'targets' if regression else 'classes'}. A field or argument named 'outputs' "
            "is filled in from the data when it is left out."
        )
    output = given or default_output(model.outputs, regression=regression)
    choose("output", output, OUTPUTS)
    if regression and output != "linear":
        raise NnprobeError(f"Real-valued targets need output='linear', not {output!r}.")
    if one_unit and output == "softmax":
        raise NnprobeError("Softmax over one output unit is always 1. Use output='sigmoid'.")
    if output != "linear" and not model.is_declared and (last := inspection.ending(model.graph)):
        raise NnprobeError(
            f"{model.name} ends in a {last}, and nnprobe would put a {output} on top of it. Return "
            f"the logits, without the {last}. For a loss of your own that reads probabilities, "
            "use output='linear'."
        )
    return output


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


def target_scaling(data: TrainingData) -> Scaling | None:
    """The standard scaling of real targets."""
    return standard_targets(data.splits["train"].y) if data.dataset.classes is None else None


def check_tokens(model: Adapter, data: TrainingData) -> None:
    """Refuse fractions for a model that takes integers."""
    if model.input_dtype == np.int32:
        for split in data.splits.values():
            if (fractions := split.x[split.x % 1 != 0]).size:
                raise NnprobeError(
                    f"{model.name} takes whole numbers, such as tokens, but the inputs hold "
                    f"{fractions[0]}."
                )


def scalings_part(
    data: TrainingData, inputs: Scaling, targets: Scaling | None, output: str
) -> Setting[Scalings]:
    """The head and the splits that go with these scalings."""
    dataset = data.dataset
    head: Head = ClassHead(output)
    if dataset.classes is None:
        names = target_names(dataset.targets, data.outputs)
        head = TargetHead(targets, names, dataset.train.y.shape[1:])
    splits, on_device = as_examples(data.splits, head, inputs)
    spread = input_spread(data.splits["train"].x, inputs)
    arrays = [array for each in (inputs, targets) if each for array in (each.offset, each.scale)]
    value = Scalings(inputs, head, on_device, splits, spread)
    return Setting(value, tracing.array_fingerprint(arrays), (head, on_device))
