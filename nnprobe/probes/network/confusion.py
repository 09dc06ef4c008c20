"""Which class is taken for which, with the examples behind each cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.data.copies import effective_size, find_copies
from nnprobe.probes.seeds.noise import is_truth_table
from nnprobe.probes.shared import notes
from nnprobe.probes.shared.answers import Answers, answers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.results.intervals import interval, wilson_interval
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep

_COUNTS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(ShownAsFigure):
    """What `confusion` returns. For a sweep, counts and confidences are means over seeds.

    The tables hold only the cells that are not empty, with classes as positions in ``classes``.
    The full arrays, such as ``counts`` and ``exemplars``, have a row for each actual class and a
    column for each predicted one. They are built on first use, and take gigabytes for thousands
    of classes.

    Attributes:
        cells: A row for each cell: ``actual``, ``predicted``, ``count``, and the 95% interval of
            the count over seeds, ``ci_low`` to ``ci_high``.
        cell_counts: Each seed's own count in those cells.
        answers: A row for each example in each cell: its ``position`` in ``x``, the ``votes`` of
            the seeds that put it there, their ``confidence``, and its ``rank`` in the cell. Those
            with the most votes come first, then the most confident.
        k: How many exemplars a cell keeps.
        diverged: How many members were left out.
        classes: The classes' names.
        features: A name for each input, where they are known.
        x: The examples that were given.
        note: What the intervals are over, the sampling error, and what guessing scores, in words.

    Example:
        >>> result = nnp.confusion(net, *data.test)
        >>> result.counts.shape, result.exemplars.shape
        ((10, 10), (10, 10, 8))
    """

    figure = "confusion"

    cells: pd.DataFrame
    cell_counts: Int[np.ndarray, "seed cell"]
    answers: pd.DataFrame
    k: int
    diverged: int
    classes: tuple[str, ...]
    features: tuple[str, ...] | None
    x: np.ndarray
    note: str

    @property
    def seeds(self) -> int:
        """How many networks were counted."""
        return len(self.cell_counts)

    @property
    def accuracy(self) -> float:
        """The share of examples on the diagonal."""
        return float(self._right().sum() / len(self.x))

    @property
    def totals(self) -> Int[np.ndarray, " class"]:
        """How many examples each class has."""
        return np.bincount(self.cells.actual, self.cell_counts[0], len(self.classes)).astype(int)

    @property
    def recall(self) -> Float[np.ndarray, " class"]:
        """The share of each class's examples that were found. NaN for an absent class."""
        return self._right() / np.where(self.totals > 0, self.totals, np.nan)

    @property
    def precision(self) -> Float[np.ndarray, " class"]:
        """The share of each class's predictions that were right. NaN for one never predicted."""
        called = np.bincount(self.cells.predicted, self.cells["count"], len(self.classes))
        return self._right() / np.where(called > 0, called, np.nan)

    @property
    def pairs(self) -> pd.DataFrame:
        """The ``cells`` off the diagonal, the fullest first."""
        wrong = self.cells[self.cells.actual != self.cells.predicted]
        return wrong.sort_values("count", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def mistakes(self) -> pd.DataFrame:
        """The ``answers`` that are wrong."""
        wrong = self.answers[self.answers.actual != self.answers.predicted]
        return wrong.drop(columns="rank").reset_index(drop=True)

    @cached_property
    def counts(self) -> Shaped[np.ndarray, "actual predicted"]:
        """The confusion matrix."""
        return self._matrix(self.cells["count"].to_numpy(), 0)

    @cached_property
    def ci_low(self) -> Float[np.ndarray, "actual predicted"]:
        """The lower ends of the counts' 95% intervals. NaN for one network."""
        return self._matrix(self.cells.ci_low.to_numpy(), 0 if self.seeds > 1 else np.nan)

    @cached_property
    def ci_high(self) -> Float[np.ndarray, "actual predicted"]:
        """Their upper ends."""
        return self._matrix(self.cells.ci_high.to_numpy(), 0 if self.seeds > 1 else np.nan)

    @cached_property
    def per_seed(self) -> Int[np.ndarray, "seed actual predicted"]:
        """Each seed's own confusion matrix."""
        return self._matrix(self.cell_counts.astype(np.int64), 0)

    @cached_property
    def exemplars(self) -> Int[np.ndarray, "actual predicted k"]:
        """Each cell's first examples as positions in ``x``, and -1 where it has fewer than k."""
        return self._by_rank("position", -1)

    @cached_property
    def confidence(self) -> Float[np.ndarray, "actual predicted k"]:
        """For each exemplar, the probability of the predicted class, or NaN."""
        return self._by_rank("confidence", np.nan)

    @cached_property
    def votes(self) -> Int[np.ndarray, "actual predicted k"]:
        """For each exemplar, how many seeds put it in the cell."""
        return self._by_rank("votes", 0)

    def __repr__(self) -> str:
        sizes = f"{len(self.classes):,} classes, {len(self.x):,} examples"
        scores = f"accuracy={self.accuracy:.4g}, guessing={self.totals.max() / len(self.x):.4g}"
        return f"Confusion({sizes}, seeds={self.seeds}, {scores})"

    def _right(self) -> Float[np.ndarray, " class"]:
        diagonal = self.cells[self.cells.actual == self.cells.predicted]
        return np.bincount(diagonal.actual, diagonal["count"], len(self.classes))

    def _matrix(self, values: Shaped[np.ndarray, "*seed cell"], empty: float) -> np.ndarray:
        size = len(self.classes)
        matrix = np.full((*values.shape[:-1], size, size), empty, values.dtype)
        matrix[..., self.cells.actual, self.cells.predicted] = values
        return matrix

    def _by_rank(self, column: str, empty: float) -> np.ndarray:
        top, size = self.answers[self.answers["rank"] < self.k], len(self.classes)
        cells = np.full((size, size, self.k), empty)
        cells[top.actual, top.predicted, top["rank"]] = top[column]
        return cells


def confusion(net: Network | Sweep, x: ArrayLike, y: ArrayLike, *, k: int = 8) -> Confusion:
    """The confusion matrix, with the examples behind each cell.

    Args:
        net: A classifier, or one configuration, whose ``ok`` members are then counted.
        x: Examples, as a `Dataset` holds them.
        y: Their labels, as the classes' positions or names.
        k: How many exemplars each cell keeps.

    Returns:
        The counts, for a sweep with their intervals over seeds.

    Example:
        >>> list(nnp.confusion(seeds, *data.test).pairs.columns)
        ['actual', 'predicted', 'count', 'ci_low', 'ci_high']
    """
    k = whole_number("k", k)
    return confusion_of(answers(net, x, "confusion"), y, k=k)


def confusion_of(given: Answers, y: ArrayLike, *, k: int = 8, with_note: bool = True) -> Confusion:
    """`confusion` for answers that are already known. The note looks for copies in the inputs."""
    size = len(given.classes)
    actual = given.task.labels(y, len(given.x))
    ranked = _ranked(given, actual)
    codes = np.unique(ranked.actual * size + ranked.predicted)
    counts = np.empty((len(given.seeds), len(codes)), np.int32)
    for member_counts, predicted in zip(counts, given.predicted, strict=True):
        member_counts[:] = np.bincount(
            codes.searchsorted(actual * size + predicted), minlength=len(codes)
        )

    parts = np.array_split(counts, -(-counts.size // _COUNTS_AT_ONCE), axis=1)
    mean, _, low, high = np.hstack([interval(part, seeds=given.seed_pairs) for part in parts])
    cells = pd.DataFrame({"actual": codes // size, "predicted": codes % size})
    cells["count"] = mean if given.is_sweep else counts[0].astype(np.int64)
    cells["ci_low"], cells["ci_high"] = np.clip([low, high], 0, np.bincount(actual)[cells.actual])
    note = _note(given, actual) if with_note else ""
    return Confusion(
        cells, counts, ranked, k, given.diverged, given.classes, given.features, given.x, note
    )


def _note(given: Answers, actual: Int[np.ndarray, " example"]) -> str:
    independent = effective_size(find_copies({"given": (given.inputs, actual)})["given"])
    accuracy = float(np.mean(given.predicted == actual))
    least, most = wilson_interval(accuracy, independent)
    error = notes.margins_in_words([(most - least) / 2], is_share=True) + " to the accuracy"
    note = notes.on_given_examples(
        given.seed_pairs, len(actual), error, is_truth_table=is_truth_table(given.inputs)
    )
    return f"{note} {notes.accuracy_beside_guessing(accuracy, actual)}"


def _ranked(given: Answers, actual: Int[np.ndarray, " example"]) -> pd.DataFrame:
    """A row for each answer that some member gives to an example, the surest first."""
    size, parts = len(given.classes), []
    sections = min(len(actual), -(-given.predicted.size // _COUNTS_AT_ONCE))
    for rows in np.array_split(np.arange(len(actual)), sections):
        which, codes = pd.factorize((rows * size + given.predicted[:, rows]).ravel())
        weights = (None, given.confidence[:, rows].ravel(), given.margin[:, rows].ravel())
        parts.append((codes, *(np.bincount(which, each) for each in weights)))
    codes, votes, confidence, margin = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((codes, -margin, -confidence, -votes))
    position, predicted = np.divmod(codes[order], size)
    cells = actual[position] * size + predicted
    by_cell, rank = np.argsort(cells, kind="stable"), np.empty_like(order)
    rank[by_cell] = np.arange(len(cells)) - cells[by_cell].searchsorted(cells[by_cell])
    columns = {"position": position, "actual": actual[position], "predicted": predicted}
    sureness = {"votes": votes[order], "confidence": (confidence / votes)[order], "rank": rank}
    return pd.DataFrame(columns | sureness)
