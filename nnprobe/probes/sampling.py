"""How far a score could be off because its examples are only a sample."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.probes import notes
from nnprobe.probes.labels import real_targets
from nnprobe.probes.members import as_members, bounds, configuration, ok_seed_pairs, scores_of
from nnprobe.results.intervals import interval, wilson_interval
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep

_MOST_MEMBERS = 16  # More would change a regression's margin very little.


class ScoredExamples(NamedTuple):
    """The examples behind a metric. ``split`` is empty for one that is not tied to any."""

    split: str
    count: int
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
    accuracy it is Wilson's binomial interval, and for regression the delta method's.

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
    metric = metric or sweep.summary().attrs["metric"]
    score, low, high = _interval_over_examples(sweep, data, metric)
    split, count, _, is_truth_table = scored_examples(stack, metric)
    note = _note(sweep, metric, [(high - low) / 2])
    return SamplingError(metric, score, low, high, count, is_truth_table or split == "train", note)


def interval_note(sweep: Sweep, data: Dataset | None = None, *, metric: str | None = None) -> str:
    """What a sweep's intervals are over, and the sampling error that they leave out, in words."""
    metric = metric or sweep.summary().attrs["metric"]
    ends = [_interval_over_examples(each, data, metric) for each in sweep.configurations]
    return _note(sweep, metric, [(high - low) / 2 for _, low, high in ends])


def sampling_margin(sweep: Sweep, metric: str) -> float:
    """`SamplingError.margin` for a sweep of one configuration, where that needs no data."""
    _, low, high = _interval_over_examples(sweep, None, metric)
    return (high - low) / 2


def is_share(metric: str) -> bool:
    """Whether it is an accuracy or an error rate."""
    return metric.partition("_")[2] in ("accuracy", "error")


def scored_examples(stack: Stack, metric: str) -> ScoredExamples:
    """What a configuration recorded of the examples behind one of its scores."""
    split = metric.partition("_")[0]
    if split not in ("train", "validation", "test"):
        return ScoredExamples("", 0, None, False)
    test = stack.settings.get("test") or {}
    count = stack.settings.get("data", {}).get("examples", {}).get(split, 0)
    if split != "test":
        return ScoredExamples(split, count, None, False)
    is_truth_table = test.get("is_training", False)
    return ScoredExamples(
        split, test.get("examples", count), test.get("fingerprint"), is_truth_table
    )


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
    opening = notes.over_seeds(seeds, where) or f"Scored on {where}."
    amount = notes.margins_in_words(margins, is_share=is_share(metric)) or "their own"
    return f"{opening} {subject} add a sampling error of {amount}."


def _interval_over_examples(
    sweep: Sweep, data: Dataset | None, metric: str
) -> tuple[float, float, float]:
    """One configuration's mean score, and the ends of its interval or NaN."""
    stack = sweep.stacks[0]
    score = float(interval(scores_of(stack, metric)).mean)
    split, count, _, is_truth_table = scored_examples(stack, metric)
    name = metric.removeprefix(f"{split}_")
    if split in ("", "train") or is_truth_table or not np.isfinite(score):
        return score, np.nan, np.nan
    if name in ("accuracy", "error") and stack.classes is not None and count:
        return score, *wilson_interval(score, count)
    if stack.classes is not None or split != "test" or data is None:
        return score, np.nan, np.nan
    influence = _influence(sweep, data, metric)
    if influence is None:
        return score, np.nan, np.nan
    _, _, low, high = interval(score + influence - influence.mean(), bounds=bounds(metric))
    return score, float(low), float(high)


def _influence(sweep: Sweep, data: Dataset, metric: str) -> Float[np.ndarray, " example"] | None:
    """How much each test example moves a regression's mean score, times their number."""
    own = sweep.stacks[0].members
    some = sweep.select(seed=own.seeds[~own.diverged][:_MOST_MEMBERS].tolist())
    members = as_members(some, "sampling_error")
    net, (kind, _, target) = members.first, metric.removeprefix("test_").partition("_")
    targets = getattr(net, "targets", None) or ()
    if kind not in ("rmse", "mae", "r2") or (target and target not in targets):
        return None
    inputs = net.inputs(data.test.x)
    actual = real_targets(data.test.y, len(inputs), data.test.y[0].size)
    columns = [targets.index(target)] if target else np.arange(actual.shape[1])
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
    means = terms.mean(1)
    again = {"mae": means, "rmse": np.sqrt(means), "r2": 1 - means}[kind]
    size = 1 if kind == "r2" else np.abs(actual).max()
    if not np.allclose(again, scores_of(some.stacks[0], metric), 1e-2, 1e-5 * size):
        raise NnprobeError(f"The sweep's {metric} was not scored on this data's test split.")
    if kind == "rmse":
        return (terms / np.where(again > 0, 2 * again, 1)[:, None]).mean(0)
    if kind == "r2":
        return (deviations * weights * by_target).mean(1) - terms.mean(0)
    return terms.mean(0)
