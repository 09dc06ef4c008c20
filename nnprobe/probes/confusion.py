"""Which class is taken for which, with the examples behind each cell."""

from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd
import scipy.special
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.models import outputs
from nnprobe.probes.display import ShownAsFigure
from nnprobe.probes.labels import check_answers, class_indices, class_names
from nnprobe.probes.members import ok_members
from nnprobe.results import forward
from nnprobe.results.intervals import interval
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trees import Tree


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(ShownAsFigure):
    """Rows are the actual classes, and columns the predicted ones.

    ``exemplars`` are positions in ``x``, -1 where a cell has fewer than ``k``. ``confidence`` is
    the probability of the predicted class (NaN there), and ``votes`` the number of seeds that
    put the example in the cell.

    For a sweep, ``counts`` and ``confidence`` are means over seeds, ``ci_low`` and ``ci_high``
    the 95% interval of ``counts``, and ``diverged`` the number of members left out.
    ``mistakes`` has a row for each wrong answer, in the exemplars' order.
    """

    figure = "confusion"

    counts: Shaped[np.ndarray, "actual predicted"]
    ci_low: Float[np.ndarray, "actual predicted"]
    ci_high: Float[np.ndarray, "actual predicted"]
    per_seed: Int[np.ndarray, "seed actual predicted"]
    exemplars: Int[np.ndarray, "actual predicted k"]
    confidence: Float[np.ndarray, "actual predicted k"]
    votes: Int[np.ndarray, "actual predicted k"]
    mistakes: pd.DataFrame
    diverged: int
    classes: tuple[str, ...]
    features: tuple[str, ...] | None
    x: np.ndarray

    @property
    def seeds(self) -> int:
        """How many networks were counted."""
        return len(self.per_seed)

    @property
    def accuracy(self) -> float:
        """The share of examples on the diagonal."""
        return float(np.trace(self.counts) / self.counts.sum())

    @property
    def recall(self) -> Float[np.ndarray, " class"]:
        """The share of each class's examples that were found. NaN for an absent class."""
        return self._diagonal_over(self.counts.sum(1))

    @property
    def precision(self) -> Float[np.ndarray, " class"]:
        """The share of each class's predictions that were right. NaN for one never predicted."""
        return self._diagonal_over(self.counts.sum(0))

    @property
    def pairs(self) -> pd.DataFrame:
        """The cells off the diagonal that are not empty, the fullest first. Classes are indices."""
        actual, predicted = np.nonzero(self.counts * (1 - np.eye(len(self.classes))))
        columns = {"count": self.counts, "ci_low": self.ci_low, "ci_high": self.ci_high}
        table = pd.DataFrame({"actual": actual, "predicted": predicted})
        table = table.assign(**{name: cells[actual, predicted] for name, cells in columns.items()})
        return table.sort_values("count", ascending=False, kind="stable", ignore_index=True)

    def _diagonal_over(self, totals: np.ndarray) -> np.ndarray:
        return np.diag(self.counts) / np.where(totals > 0, totals, np.nan)


def confusion(net: Network | Sweep, x: ArrayLike, y: ArrayLike, *, k: int = 8) -> Confusion:
    """The confusion matrix of a network, or of one configuration's ``ok`` members.

    Each cell keeps ``k`` exemplars: those that most seeds put there, then the most confident.
    """
    k = whole_number("k", k)
    one, params, state, diverged = _members(net)
    classes = class_names(one.classes, "confusion")
    inputs = one.inputs(x)
    actual, size = class_indices(y, classes, len(inputs)), len(classes)

    per_seed = np.zeros((len(jax.tree.leaves(params)[0]), size, size), np.int64)
    totals = np.zeros((3, len(inputs), size))  # Votes, and the voters' confidence and margin.
    for members, examples, logits in forward.blocks(one.model, params, state, one.scaling, inputs):
        check_answers(logits, "confusion")
        predicted, sureness = _answers(logits, one.output)
        np.add.at(
            per_seed[members], (np.arange(len(logits))[:, None], actual[examples], predicted), 1
        )
        cells = (np.arange(logits.shape[1])[None] * size + predicted).ravel()
        for total, added in zip(totals[:, examples], (None, *sureness), strict=True):
            total += np.bincount(cells, added, total.size).reshape(total.shape)

    position, predicted = np.nonzero(totals[0])
    votes, confidence, margin = totals[:, position, predicted]
    columns = {"position": position, "actual": actual[position], "predicted": predicted}
    ranked = pd.DataFrame(columns | {"votes": votes.astype(int), "confidence": confidence / votes})
    ranked = ranked.iloc[np.lexsort((-margin, -confidence, -votes))]
    rank = ranked.groupby(["actual", "predicted"]).cumcount().to_numpy()
    top = ranked[rank < k]

    def by_cell(column: str, empty: float) -> np.ndarray:
        cells = np.full((size, size, k), empty)
        cells[top.actual, top.predicted, rank[rank < k]] = top[column]
        return cells

    over_seeds = interval(per_seed)
    return Confusion(
        counts=over_seeds.mean if isinstance(net, Sweep) else per_seed[0],
        ci_low=over_seeds.ci_low,
        ci_high=over_seeds.ci_high,
        per_seed=per_seed,
        exemplars=by_cell("position", -1),
        confidence=by_cell("confidence", np.nan),
        votes=by_cell("votes", 0),
        mistakes=ranked[ranked.actual != ranked.predicted].reset_index(drop=True),
        diverged=diverged,
        classes=classes,
        features=one.features,
        x=np.asarray(x),
    )


def _members(net: Network | Sweep) -> tuple[Network, Tree, Tree, int]:
    """One member, all the members' stacked variables, and how many diverged."""
    if not isinstance(net, Sweep):
        params, state = jax.tree.map(lambda leaf: leaf[None], (net.params, net.state))
        return net, params, state, 0
    stack, diverged = ok_members(net, "confusion")
    return stack.network(0), stack.members.params, stack.members.state, diverged


def _answers(logits: np.ndarray, output: str) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The predicted classes; and, flattened, the confidence and a margin that orders it.

    The margin still tells answers apart after their confidence has rounded to 1.
    """
    predicted, logits = outputs.decide(logits, output), logits.astype(float)
    chosen = predicted[..., None]
    confidence = np.take_along_axis(outputs.class_scores(logits, output), chosen, -1)
    margin = np.abs(logits[..., 0]) if logits.shape[-1] == 1 else logits.max(-1)
    if output == "softmax":
        np.put_along_axis(logits, chosen, -np.inf, -1)
        margin = margin - scipy.special.logsumexp(logits, axis=-1)
    return predicted, (confidence.ravel(), margin.ravel())
