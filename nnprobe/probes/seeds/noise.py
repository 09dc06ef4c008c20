"""How much of the seeds' spread in accuracy comes from scoring them on a finite set."""

from dataclasses import dataclass

import numpy as np
import scipy
from jaxtyping import Bool, Float

from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.results.intervals import interval

_MOST_TRUTH_TABLE_ROWS = 16


@dataclass(frozen=True, eq=False, repr=False)
class Noise(ShownAsFigure):
    """`Agreement.noise`: standard deviations of accuracy over seeds. One seed gives NaN.

    Attributes:
        accuracy: Each seed's accuracy.
        examples: How many examples they were scored on.
        std: The standard deviation observed.
        sampling_std: What equally good networks would show if they erred independently on each
            example.
        genuine_std: What an endless test set would leave.
        share: The sampling variance over the observed one. It is not cut off at 1, which it
            passes by chance when the spread is all noise.
        ci_low: The lower end of ``share``'s 95% interval.
        ci_high: Its upper end.
        is_truth_table: Whether the examples are all the inputs that there are. They are then no
            sample, and all of the spread is genuine.

    Example:
        >>> noise = nnp.agreement(seeds, *data.test).noise
        >>> bool(noise.ci_low < noise.share < noise.ci_high)
        True
    """

    figure = "noise"

    accuracy: Float[np.ndarray, " seed"]
    examples: int
    std: float
    sampling_std: float
    genuine_std: float
    share: float
    ci_low: float
    ci_high: float
    is_truth_table: bool = False


def sampling_noise(
    wrong: Bool[np.ndarray, "seed example"],
    *,
    independent: int | None = None,
    is_truth_table: bool = False,
) -> Noise:
    """Split the variance of accuracy as Jordan does (arXiv 2304.01910).

    ``independent`` is the number of independent seeds, where that is less than all.
    """
    seeds, examples = wrong.shape
    accuracy, rate = 1 - wrong.mean(1), wrong.mean(0)
    observed = (interval(wrong.sum(1)).std / examples) ** 2
    if is_truth_table and seeds > 1:
        std = float(np.sqrt(observed))
        return Noise(accuracy, examples, std, 0.0, std, 0.0, 0.0, 0.0, True)
    if seeds < 2:
        return Noise(accuracy, examples, *(np.nan,) * 6, is_truth_table)  # type: ignore[call-arg]
    # A rate measured on few seeds makes e(1 − e) too small, by (seeds − 1) / seeds on average.
    sampling = seeds / (seeds - 1) * (rate * (1 - rate)).sum() / examples**2
    genuine = max(observed - sampling, 0) * examples / (examples - 1) if examples > 1 else np.nan
    share = sampling / observed if observed else np.nan
    # The observed variance is by far the less certain of the two, and is taken as chi-squared.
    freedom = (independent or seeds) - 1
    low, high = share * scipy.special.chdtri(freedom, [0.975, 0.025]) / freedom
    std, sampling_std, genuine_std = np.sqrt([observed, sampling, genuine]).tolist()
    return Noise(accuracy, examples, std, sampling_std, genuine_std, float(share), low, high)


def is_truth_table(x: np.ndarray) -> bool:
    """Whether ``x`` lists every pattern of a few binary inputs once."""
    rows = x.reshape(len(x), -1)
    if len(rows) > _MOST_TRUTH_TABLE_ROWS or len(rows) != 2 ** rows.shape[1]:
        return False
    is_binary = all(len(np.unique(column)) == 2 for column in rows.T)
    return is_binary and len(np.unique(rows, axis=0)) == len(rows)
