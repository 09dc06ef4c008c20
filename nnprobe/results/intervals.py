"""The intervals that every table, figure and report shows."""

from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages are slow to import, and load when they are first used.
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

# Each member's initialisation seed, and each member's data order seed.
Seeds = tuple[ArrayLike, ArrayLike] | np.ndarray

UPPER_QUANTILE = 0.975  # Of a two-sided 95% interval.


class Interval(NamedTuple):
    """A mean over seeds with its 95% interval.

    Attributes:
        mean: The mean of the members' values.
        std: Their sample standard deviation.
        ci_low: The lower end of the mean's interval. NaN for one seed.
        ci_high: Its upper end.

    Example:
        >>> accuracy = nnp.scores(seeds).lines[0].points[0].interval
        >>> bool(accuracy.ci_low < accuracy.mean < accuracy.ci_high)
        True
    """

    mean: np.ndarray
    std: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray


class Estimate(NamedTuple):
    """A mean, the values' standard deviation, and what Student's t needs to know of the mean."""

    mean: np.ndarray
    std: np.ndarray
    standard_error: np.ndarray
    degrees_of_freedom: np.ndarray


class MeanSquares(NamedTuple):
    """A two-way analysis of variance. The sources are initialisation, order and interaction.

    The expected mean square of either of the first two is the interaction's variance, plus its
    own variance times its ``repeats``.
    """

    values: Float[np.ndarray, "source column"]
    degrees_of_freedom: Int[np.ndarray, " source"]
    repeats: Float[np.ndarray, " 2"]


def interval(
    values: ArrayLike,
    *,
    bounds: tuple[float, float] = (-np.inf, np.inf),
    seeds: Seeds | None = None,
) -> Interval:
    """The mean along the first axis, with its 95% Student-t interval.

    Args:
        values: A row for each member. NaN marks a value that is missing, and is skipped.
        bounds: The range that the true mean must lie in. Cutting the interval to it loses no
            coverage.
        seeds: The members' ``(init_seeds, order_seeds)``, where some may share one. The mean is
            then as uncertain as the few initialisations and orders behind it. A seed that all
            members share is taken as given.

    Returns:
        Arrays in the shape of one row. One value gives no spread and none no mean: NaN.

    Example:
        >>> from nnprobe.results.intervals import interval
        >>> [round(float(end), 2) for end in interval([0.9, 1.0, 0.98], bounds=(0, 1))]
        [0.96, 0.05, 0.83, 1.0]
    """
    mean, std, error, freedom = estimate(values, seeds)
    margin = scipy.special.stdtrit(freedom, UPPER_QUANTILE) * error
    return Interval(mean, std, np.clip(mean - margin, *bounds), np.clip(mean + margin, *bounds))


def share_interval(share: ArrayLike, count: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The exact (Clopper–Pearson) 95% interval of a ``share`` of ``count`` independent trials."""

    def least(hits: np.ndarray) -> np.ndarray:
        end = scipy.special.betaincinv(hits, trials - hits + 1, 1 - UPPER_QUANTILE)
        return np.where(hits == 0, 0.0, end)[()]

    share, trials = np.asarray(share, float), np.asarray(count, float)
    return least(share * trials), 1 - least((1 - share) * trials)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval of a ``share`` of ``count`` examples, which need not be whole.

    For many examples it is the familiar ±1.96·√(p(1 − p)/n), and it never leaves 0 to 1.
    """
    pull = scipy.special.ndtri(UPPER_QUANTILE) ** 2 / count
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = np.clip((share + pull / 2 + np.array([-margin, margin])) / (1 + pull), 0, 1)
    return float(low), float(high)


def estimate(values: ArrayLike, seeds: Seeds | None = None) -> Estimate:
    """The mean along the first axis and its standard error. The arguments are `interval`'s."""
    values = np.asarray(values, np.float64)
    columns = values.reshape(len(values), int(np.prod(values.shape[1:])))
    labels = np.tile(np.arange(len(values)), (2, 1)) if seeds is None else np.asarray(seeds)
    result = np.full((len(Estimate._fields), columns.shape[1]), np.nan)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for rows, alike in _by_missing_rows(columns):
            present = columns[rows][:, alike]
            if len(present):
                result[0, alike] = present.mean(0)
            if len(present) > 1:
                result[1, alike] = present.std(0, ddof=1)
                result[2, alike], result[3, alike] = _uncertainty(present, labels[:, rows])
    return Estimate(*result.reshape(len(result), *values.shape[1:]))


def shared_groups(seeds: Seeds) -> list[Int[np.ndarray, " member"]]:
    """Each member's group, for each kind of seed that some members share and others do not."""
    groups = [np.unique(labels, return_inverse=True)[1] for labels in seeds]
    return [group for group in groups if 1 < group.max(initial=0) + 1 < len(group)]


def independent_count(seeds: Seeds) -> int:
    """How many independent members there are at the least: 4 for 4 × 4 crossed seeds."""
    groups = shared_groups(seeds)
    return min((int(group.max()) + 1 for group in groups), default=np.size(seeds[0]))


def mean_squares(values: Float[np.ndarray, "member column"], seeds: Seeds) -> MeanSquares | None:
    """The analysis of crossed seeds, or None if too few members are left to tell its parts apart.

    Each kind of seed is fitted after the other (Henderson's method III), so members may be missing.
    """
    indicators = [np.equal.outer(labels, np.unique(labels)).astype(float) for labels in seeds]
    deviations = values - values.mean(0)
    interaction, rank = _unexplained(deviations, np.hstack(indicators))
    freedom = np.array([*(rank - other.shape[1] for other in indicators[::-1]), len(values) - rank])
    if freedom.min() < 1:
        return None
    squares, repeats = [], []
    for kind, other in (indicators, indicators[::-1]):
        squares.append(np.maximum(_unexplained(deviations, other)[0] - interaction, 0))
        repeats.append(_unexplained(kind, other)[0].sum())
    sums = np.stack([*squares, interaction])
    return MeanSquares(sums / freedom[:, None], freedom, np.array(repeats) / freedom[:2])


def _by_missing_rows(columns: np.ndarray) -> list[tuple[np.ndarray | slice, np.ndarray | slice]]:
    """The columns grouped by which of their rows hold a value, as ``(rows, columns)``."""
    present = ~np.isnan(columns)
    if present.all():
        return [(slice(None), slice(None))]
    patterns, which = np.unique(present.T, axis=0, return_inverse=True)
    return [(rows, which.ravel() == index) for index, rows in enumerate(patterns)]


def _unexplained(values: np.ndarray, indicators: np.ndarray) -> tuple[np.ndarray, int]:
    """Each column's sum of squares after a least-squares fit, and the rank of that fit."""
    basis, sizes, _ = np.linalg.svd(indicators, full_matrices=False)
    basis = basis[:, sizes > 1e-8]
    return np.square(values - basis @ (basis.T @ values)).sum(0), basis.shape[1]


def _uncertainty(values: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray | int]:
    """The standard error of each column's mean, and its degrees of freedom."""
    groups = shared_groups(seeds)
    if not groups:
        return values.std(0, ddof=1) / np.sqrt(len(values)), len(values) - 1
    if len(groups) == 2 and (analysis := mean_squares(values, (groups[0], groups[1]))):
        return _crossed(analysis, groups)
    errors = [_clustered(values, group) for group in groups]
    return np.max(errors, 0), independent_count(seeds) - 1


def _crossed(analysis: MeanSquares, groups: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean's variance is a weighted sum of mean squares, which Satterthwaite treats as one."""
    squares, freedom, repeats = analysis
    count = len(groups[0])
    shares = np.array([np.square(np.bincount(group) / count).sum() for group in groups])
    # A kind of seed that seems to matter less than the interaction gets a variance of zero.
    weights = (shares / repeats)[:, None] * (squares[:2] > squares[2])
    terms = np.vstack([weights, 1 / count - weights.sum(0)]) * squares
    variance = terms.sum(0)
    fewest = freedom[:2].min()
    if fewest == 1:  # Two seeds agree by chance too often: Satterthwaite's would cover 90%.
        return np.sqrt(variance), fewest
    effective = np.square(variance) / (np.square(terms) / freedom[:, None]).sum(0)
    return np.sqrt(variance), np.fmax(effective, fewest)


def _clustered(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The mean's standard error by the jackknife, which leaves out one group at a time."""
    sizes = np.bincount(group)
    totals = np.equal.outer(np.arange(len(sizes)), group) @ (values - values.mean(0))
    shifts = totals / (len(group) - sizes)[:, None]
    return np.sqrt((len(sizes) - 1) * np.square(shifts).mean(0))
