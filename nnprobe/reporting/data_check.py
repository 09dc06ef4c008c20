"""Checks that a data set is the one that a sweep was scored on."""

from nnprobe.data.dataset import Dataset
from nnprobe.errors import DataError, NnprobeError
from nnprobe.results.holdout import TestSet, has_learned_tests, without_learned
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.tasks.choosing import data_task


def check_data(sweep: Sweep, data: Dataset) -> Dataset:
    """The data as it was scored. Other data is refused: its mistakes would not explain the scores.

    A sweep over several data sets takes any that one of its configurations can be applied to.
    """
    if not isinstance(sweep, Sweep) or not isinstance(data, Dataset):
        raise NnprobeError(
            f"report takes a Sweep, a Dataset and a path, but got a {type(sweep).__name__} and a "
            f"{type(data).__name__}. For a sweep over subsets or noisy labels, give the whole "
            "data set; for one over several data sets, the one whose examples are to be shown."
        )
    first = sweep.stacks[0]
    if all(scored_elsewhere(sweep, data)):  # The data may have been cut into folds.
        data = without_learned(first.data_from(data), first.prototype.learned)
    remedy = f"Give the data that it was trained on{_source(first)}."
    if all(difference(stack, data) for stack in sweep.stacks):
        raise DataError(
            f"The sweep and {data.source} differ in {difference(first, data)}. {remedy}"
        )
    is_one_test_set = len({_test_fingerprint(stack) for stack in sweep.stacks}) == 1
    if is_one_test_set and all(scored_elsewhere(sweep, data)):
        raise DataError(
            f"{data.source} holds other examples than those that the sweep was scored on. "
            f"{remedy} To see how it does on these, report sweep.score(data)."
        )
    return data


def difference(stack: Stack, data: Dataset) -> str | None:
    """Why a configuration cannot be applied to the data, in words, or None if it can."""
    try:
        stack.prototype.inputs(data.test.x[:1])
    except NnprobeError:
        if stack.input_shape == data.input_shape:
            raise
        return _differ("input shape", stack.input_shape, data.input_shape)
    try:
        classes = stack.task.for_data(data, "The sweep").classes
    except NnprobeError:
        return _differ("outputs", stack.task.output_names, data_task(data).output_names)
    if classes != data.classes:
        return _differ("classes", classes, data.classes)
    if stack.features and data.features and stack.features != data.features:
        return _differ("features", stack.features, data.features)
    is_elsewhere = _test_fingerprint(stack) != TestSet.of(data).fingerprint
    if is_elsewhere and has_learned_tests(data, stack.prototype.learned):
        return "their splits: these networks were trained on some of the data's test examples"
    return None


def scored_elsewhere(sweep: Sweep, data: Dataset) -> list[bool]:
    """For each configuration, whether its scores are known to come from other test examples."""
    # Runs of format 1 know only the fingerprint of their whole data set.
    ours = (None, TestSet.of(data).fingerprint)
    known = map(_test_fingerprint, sweep.stacks)
    return [each not in ours and each != data.fingerprint for each in known]


def _test_fingerprint(stack: Stack) -> str | None:
    if stack.test_set is None:
        return None
    return stack.test_set.fingerprint or stack.data_fingerprint


def _source(stack: Stack) -> str:
    if not stack.settings:
        return ""
    known = stack.settings.data
    options = "".join(f", {name}={value!r}" for name, value in known.options.items())
    return f" ({known.source}{options})"


def _differ(what: str, wanted: tuple | None, found: tuple | None) -> str:
    return f"their {what}: the sweep has {_short(wanted)}, but the data has {_short(found)}"


def _short(names: tuple | None) -> str:
    if names is None:
        return "none"
    return str(names) if len(names) <= 12 else f"{len(names)}, starting {names[:12]}"
