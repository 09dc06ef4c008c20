"""How far a score could be off because its examples are only a sample."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.probes.shared import notes
from nnprobe.probes.shared.members import (
    as_members,
    configuration,
    measured_scores,
    ok_seed_pairs,
)
from nnprobe.results import metrics
from nnprobe.results.holdout import TestSet
from nnprobe.results.intervals import interval, wilson_interval
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep

_MOST_MEMBERS = 16  # More would change a regression's margin very little.


class ScoredExamples(NamedTuple):
    """The examples behind a metric. ``split`` is empty for one that is not tied to any."""

    split: str
    examples: int
    fingerprint: str | None
    is_truth_table: bool


@dataclass(frozen=True, eq=False, repr=False)
class SamplingError:
    """What `sampling_error` returns. Where none is known or claimed, the interval is NaN.

    Attributes:
        metric: The score's name.
        score: Its mean over the configuration's ``ok`` members.
        ci_low: The lower end of its 95% interval over other examples drawn in the same way.
        ci_high: The upper end.
        examples: How many examples it was scored on, or 0 if that is unknown.
        on_training_rows: Whether they are the training rows, as a truth table's are.
        note: What the intervals over seeds leave out, in words.

    Example:
        >>> nnp.sampling_error(seeds).examples
        1000
    """

    metric: str
    score: float
    ci_low: float
    ci_high: float
    examples: int
    on_training_rows: bool
    note: str

    @property
    def margin(self) -> float:
        """Half the interval's width."""
        return (self.ci_high - self.ci_low) / 2

    def __repr__(self) -> str:
        return f"{self.metric} {self.score:.4g}. {self.note}".strip()


def sampling_error(
    sweep: Sweep, data: Dataset | None = None, *, metric: str | None = None
) -> SamplingError:
    """The test set's own sampling error of a configuration's score.

    All seeds are scored on the same examples, so more seeds never make this error smaller. For
    accuracy it is Wilson's binomial interval, and for regression the delta method's. Copies of an
    example count once.

    Args:
        sweep: One configuration.
        data: The data that it was scored on, which a regression's error needs.
        metric: An accuracy or an error rate, or a regression's ``test_rmse``, ``test_mae`` or
            ``test_r2``. By default that of `Sweep.summary`.

    Returns:
        The score's 95% interval over examples, and a sentence that gives it.

    Example:
        >>> print(nnp.sampling_error(seeds).note)
        Intervals are 95%, over seeds on one test set. Its 1,000 examples add a sampling error of
        ±... points.
    """
    stack = configuration(sweep, "sampling_error")
    metric = metric or sweep.default_metric
    measured_scores(sweep, metric)
    if data is not None and _needs_data(metric) and not _is_test_set(stack, data):
        raise NnprobeError(
            "The sweep was not scored on this data's test split. Give the Dataset that it was "
            "trained on, or use sweep.score(data)."
        )
    score, low, high = _interval_over_examples(sweep, data, metric)
    split, count, _, is_truth_table = scored_examples(stack, metric)
    note = _note(sweep, metric, [(high - low) / 2])
    return SamplingError(metric, score, low, high, count, is_truth_table or split == "train", note)


def interval_note(sweep: Sweep, data: Dataset | None = None, *, metric: str | None = None) -> str:
    """What a sweep's intervals are over, and the sampling error that they leave out, in words."""
    metric = metric or sweep.default_metric
    ends = [_interval_over_examples(each, data, metric) for each in sweep.configurations]
    return _note(sweep, metric, [(high - low) / 2 for _, low, high in ends])


def sampling_margin(sweep: Sweep, metric: str) -> float:
    """`SamplingError.margin` for a sweep of one configuration, where that needs no data."""
    _, low, high = _interval_over_examples(sweep, None, metric)
    return (high - low) / 2


def scored_examples(stack: Stack, metric: str) -> ScoredExamples:
    """The split and the number of examples that one of a configuration's scores is over."""
    split, test = metric.partition("_")[0], stack.test_set
    if test is None or not metrics.is_of_split(metric):
        return ScoredExamples("", 0, None, False)
    if split == "test":
        return ScoredExamples(split, test.examples, test.fingerprint, test.is_training_rows)
    recorded = stack.settings.data.examples.get(split, 0) if stack.settings else 0
    held_out = len(stack.validation_indices) * (split == "validation")
    return ScoredExamples(split, held_out or recorded, test.fingerprint, False)


def _note(sweep: Sweep, metric: str, margins: list[float]) -> str:
    scored = {scored_examples(stack, metric) for stack in sweep.stacks}
    (split, count, _, _), seeds = next(iter(scored)), ok_seed_pairs(sweep)
    if split in ("", "train"):
        return notes.over_seeds(seeds)
    if all(each.is_truth_table for each in scored):
        return f"{notes.over_seeds(seeds)} {notes.TRUTH_TABLE}".strip()
    where, subject = f"one {split} set for each configuration", "Their examples"
    if len(scored) == 1:
        where, subject = f"one {split} set", f"Its {f'{count:,} ' * bool(count)}examples"
        if (worth := _independent_examples(sweep.stacks[0], metric)) < count:
            subject += f", which copies make worth {worth:,},"
    opening = notes.over_seeds(seeds, where) or f"Scored on {where}."
    amount = notes.margins_in_words(margins, is_share=metrics.is_share(metric)) or "their own"
    return f"{opening} {subject} add a sampling error of {amount}."


def _interval_over_examples(
    sweep: Sweep, data: Dataset | None, metric: str
) -> tuple[float, float, float]:
    """One configuration's mean score, and the ends of its interval or NaN."""
    stack = sweep.stacks[0]
    score = float(interval(stack.scores(metric)).mean)
    split, count, _, is_truth_table = scored_examples(stack, metric)
    if split in ("", "train") or is_truth_table or not np.isfinite(score):
        return score, np.nan, np.nan
    if metrics.is_share(metric) and count:
        return score, *wilson_interval(score, _independent_examples(stack, metric))
    if not _needs_data(metric) or not _is_test_set(stack, data):
        return score, np.nan, np.nan
    assert data is not None
    influence = _influence(sweep, data, metric)
    if influence is None:
        return score, np.nan, np.nan
    groups = np.unique(data.copy_groups["test"], return_inverse=True)[1]
    by_group = np.bincount(groups, influence - influence.mean()) / np.bincount(groups).mean()
    _, _, low, high = interval(score + by_group, bounds=metrics.bounds(metric))
    return score, float(low), float(high)


def _independent_examples(stack: Stack, metric: str) -> int:
    """A score's examples with copies counted once. Copies are as common as in the test split."""
    count, test = scored_examples(stack, metric).examples, stack.test_set
    return math.ceil(count * test.effective / test.examples) if test and test.effective else count


def _needs_data(metric: str) -> bool:
    """Whether it is an error of real targets on the test split, whose margin needs the examples."""
    return re.fullmatch(r"test_(rmse|mae|r2)(_.+)?", metric) is not None


def _is_test_set(stack: Stack, data: Dataset | None) -> bool:
    if not isinstance(data, Dataset) or stack.test_set is None:
        return False
    return stack.test_set.fingerprint in (None, TestSet.of(data).fingerprint)


def _influence(sweep: Sweep, data: Dataset, metric: str) -> Float[np.ndarray, " example"] | None:
    """How much each test example moves a regression's mean score, times their number."""
    every = sweep.stacks[0].members
    some = sweep.select(seed=every.seeds[~every.diverged][:_MOST_MEMBERS].tolist())
    members = as_members(some, "sampling_error")
    net, (kind, _, target) = members.prototype, metric.removeprefix("test_").partition("_")
    targets = net.task.target_names("sampling_error")
    if target and target not in targets:
        return None
    inputs = net.inputs(data.encoded_splits(net.encoding)["test"].x)
    actual = net.task.labels(data.test.y, len(inputs))
    columns = [targets.index(target)] if target else list(range(actual.shape[1]))
    if kind == "r2":
        columns = [column for column in columns if np.ptp(actual[:, column]) > 0]
    actual = actual[:, columns]
    deviations = np.square(actual - actual.mean(0))
    weights = 1 / deviations.mean(0) if kind == "r2" else np.ones(len(columns))

    terms, by_target = np.zeros((len(members.seeds), len(inputs))), np.zeros(len(columns))
    for rows, examples, logits in members.logits(inputs, "sampling_error"):
        errors = np.abs(net.answers(logits.astype(float))[..., columns] - actual[examples])
        weighted = (errors if kind == "mae" else np.square(errors)) * weights
        terms[rows, examples] = weighted.mean(-1)
        by_target += weighted.sum((0, 1)) / terms.size
    if kind == "rmse":
        roots = np.sqrt(terms.mean(1, keepdims=True))
        return (terms / np.where(roots > 0, 2 * roots, 1)).mean(0)
    if kind == "r2":
        return (deviations * weights * by_target).mean(1) - terms.mean(0)
    return terms.mean(0)
