"""How the seeds vote on each example, and which labels they doubt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.probes.seeds.noise import Noise, is_truth_table, sampling_noise
from nnprobe.probes.shared.answers import Answers, answers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.members import configuration
from nnprobe.results.intervals import independent_count
from nnprobe.results.sweep import Sweep

_VOTES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(ShownAsFigure):
    """What `agreement` returns.

    Attributes:
        seeds: The members that voted.
        predictions: Each one's answer to each example, as a position in ``classes``.
        probabilities: The seeds' mean probabilities.
        error_rate: The share of seeds that miss each example.
        accuracy: Each seed's accuracy.
        disagreement: The chance that two different members answer an example differently.
        ensemble: The answers by ``probabilities``.
        ensemble_accuracy: Their accuracy.
        suspects: The positions in ``x`` where the ensemble rejects the label, ordered by how far
            its answer's probability exceeds the label's.
        noise: How much of the spread in ``accuracy`` comes from the finite set of examples.
        diverged: How many members were left out.
        classes: The classes' names.
        features: A name for each input, where they are known.
        x: The examples.
        y: Their labels, as positions in ``classes``.

    Example:
        >>> result = nnp.agreement(seeds, *data.test)
        >>> result.votes.sum(1)[:3]
        array([4, 4, 4])
    """

    figure = "agreement"

    seeds: Int[np.ndarray, " seed"]
    predictions: Int[np.ndarray, "seed example"]
    probabilities: Float[np.ndarray, "example class"]
    error_rate: Float[np.ndarray, " example"]
    accuracy: Float[np.ndarray, " seed"]
    disagreement: float
    ensemble: Int[np.ndarray, " example"]
    ensemble_accuracy: float
    suspects: Int[np.ndarray, " suspect"]
    noise: Noise
    diverged: int
    classes: tuple[str, ...]
    features: tuple[str, ...] | None
    x: np.ndarray
    y: Int[np.ndarray, " example"]

    @cached_property
    def votes(self) -> Int[np.ndarray, "example class"]:
        """How many seeds give each answer."""
        return _votes(self.predictions, len(self.classes))

    @property
    def table(self) -> pd.DataFrame:
        """A row per suspect: its label, the class suggested, and the support for each."""
        rows, names = self.suspects, np.array(self.classes, object)
        label, suggested = self.y[rows], self.ensemble[rows]
        return pd.DataFrame(
            {
                "position": rows,
                "label": names[label],
                "suggested": names[suggested],
                "votes": (self.predictions[:, rows] == suggested).sum(0),
                "probability": self.probabilities[rows, suggested],
                "label_probability": self.probabilities[rows, label],
                "error_rate": self.error_rate[rows],
            }
        )


def agreement(sweep: Sweep, x: ArrayLike, y: ArrayLike) -> Agreement:
    """The answers of one configuration's ``ok`` members, example by example.

    Args:
        sweep: One configuration of classifiers.
        x: Examples, as a `Dataset` holds them.
        y: Their labels.

    Returns:
        The votes, the ensemble's answers, and the labels most in doubt.

    Example:
        >>> list(nnp.agreement(seeds, *data.train).table.columns[:3])
        ['position', 'label', 'suggested']
    """
    configuration(sweep, "agreement")
    return agreement_of(answers(sweep, x, "agreement", probabilities=True), y)


def agreement_of(given: Answers, y: ArrayLike) -> Agreement:
    """`agreement` for answers that are already known, with their probabilities."""
    predictions, probabilities = given.predicted, given.probabilities
    assert probabilities is not None
    count, rows = len(predictions), np.arange(len(given.inputs))
    actual = given.task.labels(y, len(rows))

    ensemble, agreeing_pairs = np.empty(len(rows), np.int64), 0
    for some in np.array_split(rows, -(-probabilities.size // _VOTES_AT_ONCE)):
        votes, support = _votes(predictions[:, some], len(given.classes)), probabilities[some]
        # Step outputs and saturated sigmoids can tie, and then the votes decide.
        ensemble[some] = np.where(support == support.max(1, keepdims=True), votes, -1).argmax(1)
        agreeing_pairs += (votes * (votes - 1)).sum()
    wrong = predictions != actual
    error_rate = wrong.mean(0)
    doubt = probabilities[rows, ensemble] - probabilities[rows, actual]
    ranked = np.lexsort((-error_rate, -doubt))
    pairs = len(rows) * count * (count - 1)
    noise = sampling_noise(
        wrong,
        independent=independent_count(given.seed_pairs),
        is_truth_table=is_truth_table(given.inputs),
    )
    return Agreement(
        seeds=given.seeds,
        predictions=predictions,
        probabilities=probabilities,
        error_rate=error_rate,
        accuracy=noise.accuracy,
        disagreement=float(1 - agreeing_pairs / pairs) if pairs else np.nan,
        ensemble=ensemble,
        ensemble_accuracy=float(np.mean(ensemble == actual)),
        suspects=ranked[(ensemble != actual)[ranked]],
        noise=noise,
        diverged=given.diverged,
        classes=given.classes,
        features=given.features,
        x=given.inputs,
        y=actual,
    )


def _votes(predictions: Int[np.ndarray, "seed example"], classes: int) -> np.ndarray:
    votes = np.zeros((predictions.shape[1], classes), np.int64)
    for predicted in predictions:
        votes[np.arange(len(votes)), predicted] += 1
    return votes
