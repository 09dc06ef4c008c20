"""Which member or configuration is best. The test split never has a say."""

from collections.abc import Sequence

import numpy as np

from nnprobe.results import metrics
from nnprobe.results.stack import Stack


def badness(stacks: Sequence[Stack], split: str) -> list[np.ndarray]:
    """For each stack, ``(2, member)``: a measure common to all of them, and one to break ties.

    A diverged member counts as always wrong, in regression as no better than guessing the mean,
    and otherwise as worse than any other.
    """
    metric = deciding_metric(stacks, split)
    is_gain = metrics.higher_is_better(metric)
    values = [1 - stack.scores(metric) if is_gain else stack.scores(metric) for stack in stacks]
    worst = np.fmax.reduce(np.concatenate(values), initial=0)
    failure = 1.0 if is_gain else 2 * worst
    found = []
    for stack, measure in zip(stacks, values, strict=True):
        diverged = stack.members.diverged
        measure = np.where(diverged, measure[~diverged].max(initial=failure), measure)
        found.append(np.stack([measure, np.where(diverged, np.inf, stack.scores(f"{split}_loss"))]))
    return found


def deciding_metric(stacks: Sequence[Stack], split: str) -> str:
    """A user's loss, which says what they care about, if all share it. Otherwise the task's."""
    kinds = ("loss",) * _share_a_users_loss(stacks) + stacks[0].task.ranking_metrics
    measured = (
        metric
        for metric in (f"{split}_{kind}" for kind in kinds)
        if all(np.isfinite(stack.scores(metric)[~stack.members.diverged]).all() for stack in stacks)
    )
    return next(measured, f"{split}_loss")


def has_validation(stacks: Sequence[Stack]) -> bool:
    """Whether every configuration has scores on validation data."""
    return all("validation_loss" in stack.metrics for stack in stacks)


def ranking(stacks: Sequence[Stack]) -> list[int]:
    """The stacks' positions, best first, by validation data or without any by training data."""
    split = "validation" if has_validation(stacks) else "train"
    means = np.array([values.mean(1) for values in badness(stacks, split)])
    all_diverged = [stack.members.diverged.all() for stack in stacks]
    return np.lexsort((means[:, 1], means[:, 0], all_diverged)).tolist()


def _share_a_users_loss(stacks: Sequence[Stack]) -> bool:
    """A loss's hash also depends on the shapes that it was traced for."""
    identities, hashes = set(), dict[str, str | None]()
    for stack in stacks:
        settings = stack.settings
        if not settings or not settings.loss.opaque:
            return False
        axes = [value for name, value in stack.axes.items() if settings.axes.get(name) == "loss"]
        shapes = repr((settings.model, settings.batch_size, settings.data.examples))
        is_another = hashes.setdefault(shapes, settings.loss.computes) != settings.loss.computes
        identities.add((settings.loss.name, repr(axes), is_another))
    return len(identities) == 1
