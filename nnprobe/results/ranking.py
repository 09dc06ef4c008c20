"""Which member or configuration is best. The test split never has a say."""

from collections.abc import Sequence

import numpy as np

from nnprobe.results.stack import Stack


def badness(stacks: Sequence[Stack], split: str) -> list[np.ndarray]:
    """For each stack, ``(2, member)``: a measure common to all of them, and one to break ties.

    Losses differ from one configuration to the next, so they only break ties. A diverged member
    counts as always wrong, or in regression as no better than guessing the mean.
    """
    if stacks[0].classes is not None:
        metric, failure = f"{split}_error", 1.0
    elif all(np.isfinite(_ok_scores(stack, f"{split}_r2")).all() for stack in stacks):
        metric, failure = f"{split}_r2", 1.0
    else:
        metric = (
            f"{split}_rmse"
            if all(f"{split}_rmse" in s.metrics for s in stacks)
            else f"{split}_loss"
        )
        failure = max(_ok_scores(stack, metric).max(initial=0) for stack in stacks) * 2
    found = []
    for stack in stacks:
        values = 1 - stack.scores(metric) if metric.endswith("_r2") else stack.scores(metric)
        worst = values[~stack.members.diverged].max(initial=failure)
        values = np.where(stack.members.diverged, worst, values)
        losses = np.where(stack.members.diverged, np.inf, stack.scores(f"{split}_loss"))
        found.append(np.stack([values, losses]))
    return found


def has_validation(stacks: Sequence[Stack]) -> bool:
    """Whether every configuration has scores on validation data."""
    return all("validation_loss" in stack.metrics for stack in stacks)


def ranking(stacks: Sequence[Stack]) -> list[int]:
    """The stacks' positions, best first, by validation data or without any by training data."""
    split = "validation" if has_validation(stacks) else "train"
    means = np.array([values.mean(1) for values in badness(stacks, split)])
    all_diverged = [stack.members.diverged.all() for stack in stacks]
    return np.lexsort((means[:, 1], means[:, 0], all_diverged)).tolist()


def _ok_scores(stack: Stack, metric: str) -> np.ndarray:
    return stack.scores(metric)[~stack.members.diverged]
