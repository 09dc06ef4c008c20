"""How often one network's units turn up among other networks' units."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from nnprobe.probes.shared.display import Result
from nnprobe.results.intervals import Interval, independent_count, interval, share_interval


@dataclass(frozen=True, eq=False, repr=False)
class Recurrence(Result):
    """The partners of one reference network's units in other seeds.

    A unit without a partner has -1 and NaN there, and counts as not found. Units that are not
    ``live`` are never paired, have a recurrence of NaN, and stay out of every mean.

    Attributes:
        seeds: The seeds that were searched.
        partners: The number of each unit's partner in each of them.
        similarity: The pair's correlation.
        nearest: The correlation with a seed's most similar unit, whoever's partner that is.
        flipped: Whether the partner was turned round.
        live: The units that both vary and affect the logits.
        threshold: The correlation from which a unit counts as found.
        independent: How many of ``seeds`` the intervals count: fewer than all if they are crossed.

    Example:
        >>> nnp.consensus(seeds, data.test.x).rotated.similarity.shape
        (3, 16)
    """

    seeds: Int[np.ndarray, " seed"]
    partners: Int[np.ndarray, "seed unit"]
    similarity: Float[np.ndarray, "seed unit"]
    nearest: Float[np.ndarray, "seed unit"]
    flipped: Bool[np.ndarray, "seed unit"]
    live: Bool[np.ndarray, " unit"]
    threshold: float
    independent: int

    @property
    def found(self) -> Bool[np.ndarray, "seed unit"]:
        """Whether a seed has the unit: its partner there reaches ``threshold``."""
        return self.similarity >= self.threshold

    @property
    def recurrence(self) -> Float[np.ndarray, " unit"]:
        """The share of the other seeds that have each unit."""
        return np.where(self.live, self.found.mean(0), np.nan)

    @property
    def presence(self) -> Float[np.ndarray, " unit"]:
        """The share of seeds with any unit as similar. Twins compete for partners, but not here."""
        return np.where(self.live, (self.found | (self.nearest >= self.threshold)).mean(0), np.nan)

    @property
    def ci_low(self) -> Float[np.ndarray, " unit"]:
        """The lower end of ``recurrence``'s exact (Clopper–Pearson) 95% interval."""
        return share_interval(self.recurrence, self.independent)[0]

    @property
    def ci_high(self) -> Float[np.ndarray, " unit"]:
        """The upper end of that interval."""
        return share_interval(self.recurrence, self.independent)[1]

    @property
    def mean_similarity(self) -> Float[np.ndarray, " unit"]:
        """Each unit's mean correlation with its partners. A missing partner counts as 0."""
        return np.where(self.live, np.nan_to_num(self.similarity).mean(0), np.nan)

    @property
    def mean_recurrence(self) -> float:
        """The mean of ``recurrence`` over the live units."""
        return float(self.recurrence_at(np.array([self.threshold]))[0])

    def recurrence_at(self, thresholds: np.ndarray) -> np.ndarray:
        """What ``mean_recurrence`` would be at other thresholds."""
        values = np.sort(np.nan_to_num(self.similarity[:, self.live], nan=-np.inf), axis=None)
        return (len(values) - np.searchsorted(values, thresholds)) / (len(values) or np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class OverallRecurrence(Result):
    """A configuration's recurrence, with each of its members as the reference in turn.

    Attributes:
        mean: The share of a member's live units that another member has too.
        ci_low: The lower end of its 95% interval over seeds. NaN with fewer than three.
        ci_high: The upper end.
        seeds: The references.
        per_reference: Each one's own mean recurrence, among the members that it was paired with.

    Example:
        >>> overall = nnp.consensus(seeds, data.test.x).overall
        >>> bool(np.isclose(overall.mean, overall.per_reference.mean()))
        True
    """

    mean: float
    ci_low: float
    ci_high: float
    seeds: Int[np.ndarray, " seed"]
    per_reference: Float[np.ndarray, " seed"]

    def __str__(self) -> str:
        if np.isnan(self.mean):
            return "unknown"
        for style in (".0%", ".1%"):
            mean, low, high = (format(n, style) for n in (self.mean, self.ci_low, self.ci_high))
            if low != high:
                return f"{mean} ({low} to {high})"
        return f"{self.mean:.0%}"  # There is no interval, or all the pairs agree.


def overall_recurrence(
    shares: Float[np.ndarray, "reference other"],
    seeds: Int[np.ndarray, " member"],
    seed_pairs: Int[np.ndarray, "2 member"],
) -> OverallRecurrence:
    """The mean of the ``shares`` of units found, which are NaN for members that were not paired."""
    (mean, _, low, high), per_reference = mean_over_pairs(shares, seed_pairs, (0, 1))
    return OverallRecurrence(float(mean), float(low), float(high), seeds, per_reference)


def mean_over_pairs(
    values: Float[np.ndarray, "reference other"],
    seed_pairs: Int[np.ndarray, "2 member"],
    bounds: tuple[float, float],
) -> tuple[Interval, Float[np.ndarray, " reference"]]:
    """The mean of a value of two members, NaN where they were not paired; and each one's mean.

    A member is in many pairs, as the reference and as the other, so the pairs are not independent.
    The jackknife leaves out one member at a time, and so measures all that each one changes.
    """
    paired, known = ~np.isnan(values), np.nan_to_num(values)
    totals, counts = known.sum(1), paired.sum(1)
    with np.errstate(invalid="ignore"):
        per_reference = totals / counts
        remaining = counts[:, None] - paired
        without = (totals[:, None] - known) / np.where(remaining > 0, remaining, np.nan)
        np.fill_diagonal(without, np.nan)
        left_out = np.nansum(without, 0) / np.isfinite(without).sum(0)
    mean = interval(per_reference).mean
    pseudovalues = mean + (len(values) - 1) * (left_out.mean() - left_out)
    if independent_count(seed_pairs) < 3:  # With one left out, no pair would remain.
        pseudovalues = np.nan * pseudovalues
    found = interval(pseudovalues, bounds=bounds, seeds=seed_pairs)
    return found._replace(mean=mean), per_reference
