"""A regression's answers against the actual values, and its worst examples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.probes.seeds.noise import is_truth_table
from nnprobe.probes.shared import notes
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.inputs import as_given
from nnprobe.probes.shared.members import as_members
from nnprobe.results.intervals import Interval, interval
from nnprobe.results.metrics import bounds
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep


@dataclass(frozen=True, eq=False, repr=False)
class Residuals(ShownAsFigure):
    """What `residuals` returns. All but R² is in the targets' units.

    Attributes:
        actual: The targets.
        predicted: The network's answers, or for a sweep the mean of its seeds' answers.
        spread: Their standard deviation over seeds. NaN for one network.
        per_seed: Each seed's own ``"rmse"``, ``"mae"`` and ``"r2"``. A constant target has an
            R² of NaN.
        intervals: The mean of each over seeds, with its 95% interval.
        targets: The targets' names.
        diverged: How many members were left out.
        features: A name for each input, where they are known.
        x: The examples that were given.
        note: What the intervals are over, and one target's sampling error, in words.

    Example:
        >>> double = nnp.Network.from_weights([([2.0], [0.0])], output="linear")
        >>> result = nnp.residuals(double, [[1.0], [2.0], [3.0]], [2.0, 1.0, 6.0])
        >>> result.errors[:, 0], result.worst
        (array([0., 3., 0.]), array([1, 0, 2]))
    """

    figure = "residuals"

    actual: Float[np.ndarray, "example target"]
    predicted: Float[np.ndarray, "example target"]
    spread: Float[np.ndarray, "example target"]
    per_seed: dict[str, Float[np.ndarray, "seed target"]]
    intervals: dict[str, Interval]
    targets: tuple[str, ...]
    diverged: int
    features: tuple[str, ...] | None
    x: np.ndarray
    note: str

    @property
    def seeds(self) -> int:
        """How many networks answered."""
        return len(self.per_seed["rmse"])

    @property
    def errors(self) -> Float[np.ndarray, "example target"]:
        """``predicted − actual``."""
        return self.predicted - self.actual

    @property
    def rmse(self) -> Float[np.ndarray, " target"]:
        """The root mean squared error. For a sweep, the mean of the seeds' own."""
        return self.intervals["rmse"].mean

    @property
    def mae(self) -> Float[np.ndarray, " target"]:
        """The mean absolute error. For a sweep, the mean of the seeds' own."""
        return self.intervals["mae"].mean

    @property
    def r2(self) -> Float[np.ndarray, " target"]:
        """The share of the variance explained. For a sweep, the mean of the seeds' own."""
        return self.intervals["r2"].mean

    @property
    def guess_rmse(self) -> Float[np.ndarray, " target"]:
        """The RMSE of always guessing the mean of ``actual``."""
        return _deviation(self.actual)

    @property
    def guess_mae(self) -> Float[np.ndarray, " target"]:
        """The mean absolute error of that guess."""
        return np.abs(self.actual - self.actual.mean(0)).mean(0)

    @property
    def worst(self) -> Int[np.ndarray, " example"]:
        """Positions in ``x``, the largest error first. Targets count in their own deviations."""
        return np.argsort(-self._relative_errors().max(1), kind="stable")

    @property
    def table(self) -> pd.DataFrame:
        """A row per example, the worst first, for the target on which it is furthest off."""
        rows = self.worst
        at = (rows, self._relative_errors().argmax(1)[rows])
        columns = {"position": rows, "target": np.array(self.targets, object)[at[1]]}
        values = {"actual": self.actual, "predicted": self.predicted, "error": self.errors}
        return pd.DataFrame(columns | {name: each[at] for name, each in values.items()})

    @property
    def summary(self) -> pd.DataFrame:
        """A row per target: its errors beside those of guessing the mean."""
        names = ("rmse", "guess_rmse", "mae", "guess_mae", "r2")
        return pd.DataFrame({"target": self.targets} | {n: getattr(self, n) for n in names})

    def _relative_errors(self) -> Float[np.ndarray, "example target"]:
        return np.abs(self.errors) / np.where(self.guess_rmse > 0, self.guess_rmse, 1)


def residuals(net: Network | Sweep, x: ArrayLike, y: ArrayLike) -> Residuals:
    """A regression's answers against the actual values.

    Args:
        net: A regression network, or one configuration, whose ``ok`` members then answer.
        x: Examples, as a `Dataset` holds them.
        y: Their targets.

    Returns:
        The errors beside those of guessing the mean, and the examples from worst to best.

    Example:
        >>> double = nnp.Network.from_weights([([2.0], [0.0])], output="linear")
        >>> nnp.residuals(double, [[1.0], [2.0]], [1.0, 5.0]).summary
          target  rmse  guess_rmse  mae  guess_mae    r2
        0      y   1.0         2.0  1.0        2.0  0.75
    """
    members = as_members(net, "residuals")
    prototype, count = members.prototype, len(members.seeds)
    targets = prototype.task.target_names("residuals")
    inputs, width = prototype.inputs(x), prototype.adapter.outputs
    actual = prototype.task.labels(y, len(inputs))

    total, total_squares = np.zeros((2, *actual.shape))
    squared, absolute = np.zeros((2, count, width))
    for some, examples, logits in members.logits(inputs, "residuals"):
        errors = prototype.answers(logits.astype(float)) - actual[examples]
        total[examples] += errors.sum(0)
        total_squares[examples] += np.square(errors).sum(0)
        squared[some] += np.square(errors).sum(1) / len(actual)
        absolute[some] += np.abs(errors).sum(1) / len(actual)
    variance = np.square(_deviation(actual))
    r2 = 1 - squared / np.where(variance > 0, variance, np.nan)
    per_seed = {"rmse": np.sqrt(squared), "mae": absolute, "r2": r2}
    scatter = np.maximum(total_squares - np.square(total) / count, 0)
    # The delta method: an example moves the root by its squared error over twice the root.
    influence = total_squares[:, 0] / count / (2 * per_seed["rmse"].mean() or 1)
    _, _, low, high = interval(influence)
    error = notes.margins_in_words([float(high - low) / 2] * (width == 1), is_share=False)
    note = notes.on_given_examples(
        members.seed_pairs,
        len(actual),
        error and f"{error} to the RMSE",
        is_truth_table=is_truth_table(inputs),
    )
    return Residuals(
        actual=actual,
        predicted=actual + total / count,
        spread=np.sqrt(scatter / (count - 1 or np.nan)),
        per_seed=per_seed,
        intervals={
            name: interval(values, bounds=bounds(f"test_{name}"), seeds=members.seed_pairs)
            for name, values in per_seed.items()
        },
        targets=targets,
        diverged=members.diverged,
        features=prototype.features,
        x=as_given(x, inputs),
        note=note,
    )


def _deviation(actual: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, which for a constant is exactly zero."""
    return (actual - actual[0]).std(0)
