"""The difference between two configurations, paired by their seeds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float, Int

from nnprobe.errors import NotApplicable
from nnprobe.probes.seeds.sampling import sampling_margin, scored_examples
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.members import (
    configuration,
    distinguish,
    seed_pairs,
    target_names,
)
from nnprobe.probes.shared.notes import beside_guessing, margins_in_words
from nnprobe.results.intervals import estimate, independent_count, interval
from nnprobe.results.metrics import bounds, higher_is_better, is_share
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ShownAsFigure):
    """What `compare` returns. With one pair, the spread, the interval and the test are NaN.

    Attributes:
        metric: The score that was compared.
        names: A name for each side, made of the axes on which they differ.
        seeds: The ``seed`` of each of ``a``'s members that has a partner.
        a: Their scores.
        b: Their partners' scores.
        difference: The mean of ``a − b``.
        std: The standard deviation of the pairs' differences.
        ci_low: The lower end of the mean's 95% interval over seeds.
        ci_high: The upper end.
        p_value: The two-sided p-value of the paired t-test that goes with that interval.
        diverged: How many members of each side diverged.
        unpaired: How many others of each side were left out for want of a partner.
        is_crossed: Whether pairs share initialisations or orders, which the interval allows for.
        scored_on: Which examples both sides were scored on, in words. It may be empty.
        sampling_margins: The `sampling_error` margin of each side's own score, or NaN.
        guessing: What always guessing the commonest class scores, or NaN.
        beats_guessing: For each side, whether it does better than that. None if that is unknown.
        targets: The names of a regression's targets, where they are known.

    Example:
        >>> result = nnp.compare(sweep.select(width=16), sweep.select(width=8))
        >>> result.names, result.ci_low < result.difference < result.ci_high
        (('width 16', 'width 8'), True)
    """

    figure = "compare"

    metric: str
    names: tuple[str, str]
    seeds: Int[np.ndarray, " seed"]
    a: Float[np.ndarray, " seed"]
    b: Float[np.ndarray, " seed"]
    difference: float
    std: float
    ci_low: float
    ci_high: float
    p_value: float
    diverged: tuple[int, int]
    unpaired: tuple[int, int]
    is_crossed: bool
    scored_on: str
    sampling_margins: tuple[float, float]
    guessing: float
    beats_guessing: tuple[bool | None, bool | None]
    targets: tuple[str, ...] | None

    @property
    def verdict(self) -> str:
        """Which side is better in how many seeds, with the ties, and how certain that is."""
        direction = higher_is_better(self.metric)
        leads = np.sign(self.a - self.b) * (-1 if direction is False else 1)
        wins, count = [int((leads == sign).sum()) for sign in (1, -1)], len(leads)
        if not any(wins):
            return "The two tie in every seed."
        first, ties = int(wins[1] > wins[0]), count - sum(wins)
        word = "higher" if direction is None else "better"
        text = f"The score is {word} with {self.names[first]} in {wins[first]:,} of {count:,} seeds"
        text += f", with {self.names[1 - first]} in {wins[1 - first]:,}" * all(wins)
        text += f", and tied in {ties:,}" * bool(ties)
        if not self.ci_low <= 0 <= self.ci_high:
            return f"{text}."
        doubt = "either may be ahead" if all(wins) else "the size of the difference is uncertain"
        return f"{text}. The interval includes zero, so {doubt}."

    @property
    def note(self) -> str:
        """What the numbers leave out, in words. Empty if nothing."""
        parts = ["One seed gives no interval."] if len(self.seeds) == 1 else []
        for counts, why in ((self.diverged, "diverged"), (self.unpaired, "without a partner")):
            sides = [f"{n:,} of {name}" for n, name in zip(counts, self.names, strict=True) if n]
            parts += [f"Left out, {why}: {' and '.join(sides)}."] if sides else []
        if amount := margins_in_words(self.sampling_margins, is_share=is_share(self.metric)):
            parts.append(f"The examples add a sampling error of {amount} to each side's score.")
        both = zip(self.names, self.beats_guessing, strict=True)
        parts.append(beside_guessing(self.guessing, [n for n, beats in both if beats is False]))
        return " ".join(parts).strip()

    @property
    def over(self) -> str:
        """What the interval is over, such as ``"16 paired seeds on one test set"``."""
        pairs = "pairs of crossed seeds" if self.is_crossed else "paired seeds"
        return f"{len(self.seeds):,} {pairs}{f' on {self.scored_on}' * bool(self.scored_on)}"

    def __repr__(self) -> str:
        text = f"{self.metric}, ({self.names[0]}) − ({self.names[1]}): {self.difference:+.4g}"
        if len(self.seeds) == 1:
            return f"{text}. {self.note}"
        text += f", 95% interval {self.ci_low:+.4g} to {self.ci_high:+.4g} over {self.over}"
        return f"{text}. {self.verdict} {self.note}".strip()


class PairedScores(NamedTuple):
    """Two configurations' scores where the same seeds are ``ok`` in both.

    ``seeds`` are the first side's, and ``bounds`` is the range of a difference.
    """

    a: Float[np.ndarray, " pair"]
    b: Float[np.ndarray, " pair"]
    seeds: Int[np.ndarray, " pair"]
    seed_pairs: Int[np.ndarray, "2 pair"]
    bounds: tuple[float, float]


def compare(a: Sweep, b: Sweep, *, metric: str | None = None) -> Comparison:
    """One configuration minus another, pairing members that have the same seeds.

    Args:
        a: One configuration.
        b: Another, scored on the same examples.
        metric: Any of the sweeps' metrics. By default that of `Sweep.summary`.

    Returns:
        The mean difference, with its 95% interval and the paired t-test's p-value.

    Example:
        >>> print(nnp.compare(sweep.select(width=16), sweep.select(width=8), metric="test_error"))
        test_error, (width 16) − (width 8): -0..., 95% interval ... over 4 paired seeds on one
        test set. The score is better with width 16 in 4 of 4 seeds. ...
    """
    first, second = (configuration(sweep, "compare") for sweep in (a, b))
    metric = metric or a.default_metric
    paired = paired_scores(first, second, metric)
    differences, count = paired.a - paired.b, len(paired.seeds)
    mean, std, low, high = interval(differences, bounds=paired.bounds, seeds=paired.seed_pairs)
    _, _, error, freedom = estimate(differences, paired.seed_pairs)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = 2 * scipy.stats.t.sf(np.abs(mean) / error, freedom)
    names = distinguish([first.axes, second.axes])
    lost = [int(stack.members.diverged.sum()) for stack in (first, second)]
    split, _, _, is_truth_table = scored_examples(first, metric)
    on_training_rows = is_truth_table or split == "train"
    return Comparison(
        metric=metric,
        names=(names[0] or "a", names[1] or "b"),
        seeds=paired.seeds,
        a=paired.a,
        b=paired.b,
        difference=float(mean),
        std=float(std),
        ci_low=float(low),
        ci_high=float(high),
        p_value=float(p_value),
        diverged=(lost[0], lost[1]),
        unpaired=(len(a) - lost[0] - count, len(b) - lost[1] - count),
        is_crossed=independent_count(paired.seed_pairs) < count,
        scored_on="the training rows" if on_training_rows else split and f"one {split} set",
        sampling_margins=(sampling_margin(a, metric), sampling_margin(b, metric)),
        guessing=first.guessed(metric),
        beats_guessing=(first.beats_guessing(metric), second.beats_guessing(metric)),
        targets=target_names(a),
    )


def paired_scores(a: Stack, b: Stack, metric: str) -> PairedScores:
    """The scores that `compare` subtracts, or the reason why they cannot be paired."""
    scores = [np.asarray(stack.scores(metric), float) for stack in (a, b)]
    _check_same_examples(a, b, metric)
    first, second = _ok_rows(a), _ok_rows(b)
    common = sorted(first.keys() & second.keys())
    if not common:
        raise NotApplicable(
            "compare pairs members by their seeds, but no seed is ok on both sides. As "
            f"(init_seed, order_seed), a has {list(first)[:6]} and b has {list(second)[:6]}. "
            "Train both with the same seeds, at a learning rate that does not diverge."
        )
    rows, partners = ([side[pair] for pair in common] for side in (first, second))
    ours, other = scores[0][rows], scores[1][partners]
    if np.isnan([ours, other]).any():
        raise NotApplicable(
            f"{metric} was not measured on both sides: a regression has no accuracy, and "
            "validation=0 leaves no validation scores. Choose another with metric=."
        )
    low, high = bounds(metric)
    limits = (low - high, high - low)
    return PairedScores(ours, other, a.members.seeds[rows], np.array(common).T, limits)


def _ok_rows(stack: Stack) -> dict[tuple[int, int], int]:
    """Each ``ok`` member's row, by its initialisation's and its order's seed."""
    rows = np.flatnonzero(~stack.members.diverged).tolist()
    found = dict(zip(map(tuple, seed_pairs(stack)[:, rows].T.tolist()), rows, strict=True))
    if len(found) < len(rows):
        raise NotApplicable(
            "compare pairs members by their init_seed and order_seed, but several members of one "
            "side have the same two. Select one of each."
        )
    return found


def _check_same_examples(a: Stack, b: Stack, metric: str) -> None:
    first, second = (scored_examples(stack, metric) for stack in (a, b))
    known = [first.fingerprint, second.fingerprint]
    if not all(known):  # Runs of format 1 know only their whole data set.
        known = [stack.data_fingerprint for stack in (a, b)]
    differ = first.examples != second.examples or (all(known) and known[0] != known[1])
    if differ and first.split == "test":
        raise NotApplicable(
            f"The two sides' {metric} come from different test sets, so their difference would mix "
            "the examples with the networks. Score both on one: "
            "compare(a.score(data), b.score(data))."
        )
    if differ and first.split == "validation" and first.examples and second.examples:
        raise NotApplicable(
            f"The two sides' {metric} come from different validation sets. Train both on the same "
            "data with the same validation=, or compare a test score."
        )
