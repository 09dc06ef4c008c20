"""The metrics that a configuration records, and the one that stops and chooses."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nnprobe.checks import choose
from nnprobe.errors import NnprobeError
from nnprobe.results import metrics as metric_names
from nnprobe.tasks.measures import Examples, Measures
from nnprobe.tasks.split_metrics import SPLIT_METRICS, SplitMetric
from nnprobe.tasks.task import Task
from nnprobe.training.loop import Monitor


def metric_functions(
    given: Mapping[str, Any], monitor: str | None, task: Task
) -> dict[str, Callable]:
    """The metrics as functions. A built-in one that is monitored is recorded too."""
    monitored = (monitor or "").removeprefix("validation_")
    wanted = {monitored: monitored} if monitored in SPLIT_METRICS else {}
    found = {}
    for name, metric in {**wanted, **given}.items():
        if isinstance(metric, str):
            choose("metric", metric, SPLIT_METRICS)
            task.class_names(f"The metric {metric!r}")
            if metric == "calibration_error" and task.output not in ("softmax", "sigmoid"):
                raise NnprobeError(f"calibration_error needs probabilities, not {task.output!r}.")
            metric = SplitMetric(metric, task.output)
        found[name] = metric
    return found


def monitored_name(given: str | None) -> str | None:
    """`train`'s ``monitor``, with its split."""
    if given is None:
        return None
    metric_names.check_may_choose(given)
    if given.startswith("train_"):
        raise NnprobeError(f"monitor watches the validation data, so it cannot be {given!r}.")
    return f"validation_{given.removeprefix('validation_')}"


def monitor_for(
    name: str | None, mode: str | None, measures: Measures, validation: Examples | None
) -> Monitor:
    """Where the metric is among the validation totals, and which way it improves."""
    if name is None:
        return Monitor()
    if validation is None:
        raise NnprobeError("monitor needs validation data. Train with validation=0.1.")
    known = [f"validation_{each}" for each in measures.metric_names()]
    choose("metric to monitor", name, dict.fromkeys(metric_names.with_errors(known)))
    column, is_gain = name.removeprefix("validation_"), metric_names.is_maximised(name, mode)
    if column in ("auc", "r2") and (validation.y == validation.y[:1]).all():
        raise NnprobeError(f"{name} has no value, since all validation labels are the same.")
    if column in ("error", "r2"):  # What is summed is one minus these.
        column, is_gain = column.replace("error", "accuracy"), not is_gain
    return Monitor(column, -1 if is_gain else 1)


def class_weights(given: Any, task: Task, y: np.ndarray) -> Task:
    """The task with `train`'s ``class_weight``. ``y`` holds the training labels."""
    if given is None:
        return task.with_class_weights(None)
    classes = task.class_names("class_weight")
    if isinstance(given, Mapping):
        weights = np.ones(len(classes))
        if given:
            weights[task.labels(list(given), len(given))] = list(given.values())
    elif given == "balanced":
        counts = np.bincount(task.labels(y, len(y)), minlength=len(classes))
        weights = len(y) / np.count_nonzero(counts) / np.where(counts, counts, len(y))
    else:
        raise NnprobeError(f"class_weight is 'balanced' or a dict by class, not {given!r}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise NnprobeError(f"Class weights are numbers of at least 0, not {given!r}.")
    return task.with_class_weights(tuple(weights.tolist()))
