"""Which member or configuration is best. The test split never has a say."""

from collections.abc import Sequence

import numpy as np

from nnprobe.errors import NnprobeError
from nnprobe.results import metrics
from nnprobe.results.stack import Stack


def badness(
    stacks: Sequence[Stack], split: str, metric: str | None = None, mode: str | None = None
) -> list[np.ndarray]:
    """For each stack, ``(2, member)``: a measure common to all of them, and one to break ties.

    A diverged member counts as always wrong, in regression as no better than guessing the mean,
    and otherwise as worse than any other.
    """
    if metric is None:
        metric, mode = deciding_metric(stacks, split), mode or _shared(stacks, "mode")
    else:
        metrics.check_may_choose(metric)
        metric = (
            f"{split}_{metric}"
            if metric not in stacks[0].metrics and not metrics.is_of_split(metric)
            else metric
        )
    is_gain, highest = metrics.is_maximised(metric, mode), metrics.bounds(metric)[1]
    values = [1 - stack.scores(metric) if is_gain else stack.scores(metric) for stack in stacks]
    known = np.concatenate(values)
    if np.isnan(known).all() and not all(stack.members.diverged.all() for stack in stacks):
        raise NnprobeError(
            f"{metric} was not measured. Choose from: {', '.join(stacks[0].metrics)}."
        )
    worst = np.fmax.reduce(known, initial=0)
    failure = 1.0 if highest == 1 else 2 * worst
    found = []
    for stack, measure in zip(stacks, values, strict=True):
        diverged = stack.members.diverged
        measure = np.where(diverged, np.fmax.reduce(measure, initial=failure), measure)
        found.append(np.stack([measure, np.where(diverged, np.inf, stack.scores(f"{split}_loss"))]))
    return found


def deciding_metric(stacks: Sequence[Stack], split: str) -> str:
    """The metric that all of them monitor, or a user's loss that all share, or else the task's."""
    if monitor := _shared(stacks, "monitor"):
        return monitor
    kinds = ("loss",) * _share_a_users_loss(stacks) + stacks[0].task.ranking_metrics
    measured = (
        metric
        for metric in (f"{split}_{kind}" for kind in kinds)
        if all(np.isfinite(stack.scores(metric)[stack.has_scores]).all() for stack in stacks)
    )
    return next(measured, f"{split}_loss")


def has_validation(stacks: Sequence[Stack]) -> bool:
    """Whether every configuration has scores on validation data."""
    return all("validation_loss" in stack.metrics for stack in stacks)


def ranking(
    stacks: Sequence[Stack], metric: str | None = None, mode: str | None = None
) -> list[int]:
    """The stacks' positions, best first, by validation data or without any by training data."""
    split = "validation" if has_validation(stacks) else "train"
    means = np.array([values.mean(1) for values in badness(stacks, split, metric, mode)])
    all_diverged = [stack.members.diverged.all() for stack in stacks]
    return np.lexsort((means[:, 1], means[:, 0], all_diverged)).tolist()


def _shared(stacks: Sequence[Stack], setting: str) -> str | None:
    values = {getattr(stack.settings, setting, None) for stack in stacks}
    return values.pop() if len(values) == 1 else None


def _share_a_users_loss(stacks: Sequence[Stack]) -> bool:
    """Class weights make a loss the user's. A function's hash also depends on its shapes."""
    identities, hashes = set(), dict[str, str | None]()
    for stack in stacks:
        settings = stack.settings
        if not settings or not (settings.loss.opaque or settings.class_weight):
            return False
        axes = [value for name, value in stack.axes.items() if settings.axes.get(name) == "loss"]
        shapes = repr((settings.model, settings.batch_size, settings.data.examples))
        is_another = hashes.setdefault(shapes, settings.loss.computes) != settings.loss.computes
        identities.add((settings.loss.name, repr((axes, settings.class_weight)), is_another))
    return len(identities) == 1
