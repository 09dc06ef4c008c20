"""How much of the spread over crossed seeds comes from the initialisation, and from the order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nnprobe.errors import NotApplicable
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.members import (
    configuration,
    measured_scores,
    seed_pairs,
    target_names,
)
from nnprobe.results.intervals import UPPER_QUANTILE, MeanSquares, mean_squares
from nnprobe.results.sweep import Sweep

SOURCES = ("init", "order", "interaction")
_DRAWS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Variance(ShownAsFigure):
    """What `variance` returns. The three shares sum to 1, or are NaN if all scores are equal.

    Attributes:
        init: The share of the variance that an initialisation brings to every order.
        order: The share that a data order brings to every initialisation.
        interaction: The rest, which belongs to the pair. Chaotic training puts most of it here.
        ci_low: The lower ends of the shares' 95% intervals, by those three names.
        ci_high: The upper ends.
        std: The standard deviation that independent seeds would have.
        metric: The score whose variance this is.
        values: The scores, NaN where a member is missing or diverged.
        init_seeds: The seeds of the rows of ``values``.
        order_seeds: The seeds of its columns.
        diverged: How many members were left out.
        targets: The names of a regression's targets, where they are known.

    Example:
        >>> pairs = nnp.seeds(init=2, order=2)
        >>> crossed = nnp.train(data, nnp.MLP(16), seeds=pairs, epochs=3, progress=False)
        >>> nnp.variance(crossed).table.source.tolist()
        ['init', 'order', 'interaction']
    """

    figure = "variance"

    init: float
    order: float
    interaction: float
    ci_low: dict[str, float]
    ci_high: dict[str, float]
    std: float
    metric: str
    values: Float[np.ndarray, "init order"]
    init_seeds: Int[np.ndarray, " init"]
    order_seeds: Int[np.ndarray, " order"]
    diverged: int
    targets: tuple[str, ...] | None

    @property
    def table(self) -> pd.DataFrame:
        """A row per source: its share with the interval, and its own standard deviation."""
        shares = np.array([self.init, self.order, self.interaction])
        ends = {"ci_low": list(self.ci_low.values()), "ci_high": list(self.ci_high.values())}
        std = self.std * np.sqrt(np.nan_to_num(shares))
        return pd.DataFrame({"source": SOURCES, "share": shares, **ends, "std": std})

    @property
    def note(self) -> str:
        """What the intervals are over, and what was left out."""
        inits, orders = self.values.shape
        text = f"Intervals are 95%, over {inits:,} initialisations × {orders:,} data orders."
        text = text if self.std else "All scores are equal, so there is no variance to share."
        return text + f" {self.diverged:,} diverged and left out." * (self.diverged > 0)

    def __repr__(self) -> str:
        shares = [
            f"{row.source} {row.share:.0%} ({row.ci_low:.0%} to {row.ci_high:.0%})"
            for row in self.table.itertuples()
        ]
        listed = f"{', '.join(shares)}. " if self.std else ""
        return f"Variance of {self.metric}: {listed}{self.note}"


def variance(sweep: Sweep, metric: str | None = None) -> Variance:
    """Split the variance of a score over crossed seeds into its sources.

    It is a two-way analysis of variance with random effects. A source whose estimate would be
    negative gets a share of zero. Expect wide intervals from fewer than eight seeds of each kind.

    Args:
        sweep: One configuration, trained with ``seeds=nnp.seeds(init=..., order=...)``.
        metric: Any of ``sweep.metrics``. By default that of `Sweep.summary`.

    Returns:
        The shares of the initialisation, the data order and their interaction, with intervals.

    Example:
        >>> pairs = nnp.seeds(init=2, order=2)
        >>> crossed = nnp.train(data, nnp.MLP(16), seeds=pairs, epochs=3, progress=False)
        >>> result = nnp.variance(crossed, metric="test_loss")
        >>> round(result.init + result.order + result.interaction, 6)
        1.0
    """
    stack = configuration(sweep, "variance")
    metric = metric or sweep.default_metric
    (scores,) = measured_scores(sweep, metric)
    ok = np.isfinite(scores)
    scores, pairs = scores[ok], seed_pairs(stack)[:, ok]
    (inits, rows), (orders, columns) = (np.unique(each, return_inverse=True) for each in pairs)
    analysis = mean_squares((scores - scores[0])[:, None], pairs) if ok.any() else None
    if analysis is None:
        raise NotApplicable(
            "variance needs crossed seeds: two or more initialisations, each with the same two or "
            f"more data orders. {metric} is known for {ok.sum()} members, with {len(inits)} "
            f"initialisations and {len(orders)} orders. Train with "
            "seeds=nnp.seeds(init=4, order=4)."
        )
    components = np.maximum(_components(analysis.values, analysis)[:, 0], 0)
    shares, (low, high) = np.full(3, np.nan), np.full((2, 3), np.nan)
    if components.any():
        shares = components / components.sum()
        low, high = _share_intervals(analysis)
    values = np.full((len(inits), len(orders)), np.nan)
    values[rows, columns] = scores
    init, order, interaction = shares.tolist()
    return Variance(
        init=init,
        order=order,
        interaction=interaction,
        ci_low=dict(zip(SOURCES, np.minimum(low, shares).tolist(), strict=True)),
        ci_high=dict(zip(SOURCES, np.maximum(high, shares).tolist(), strict=True)),
        std=float(np.sqrt(components.sum())),
        metric=metric,
        values=values,
        init_seeds=inits,
        order_seeds=orders,
        diverged=int(stack.members.diverged.sum()),
        targets=target_names(sweep),
    )


def _components(
    squares: Float[np.ndarray, "source column"], analysis: MeanSquares
) -> Float[np.ndarray, "source column"]:
    """The three variances that would give these expected mean squares, negative or not."""
    return np.vstack([(squares[:2] - squares[2]) / analysis.repeats[:, None], squares[2]])


def _share_intervals(analysis: MeanSquares) -> Float[np.ndarray, "end source"]:
    """Generalised confidence intervals: each mean square is its expectation times a chi-squared."""
    freedom = analysis.degrees_of_freedom[:, None]
    luck = np.random.default_rng(0).chisquare(freedom, (3, _DRAWS)) / freedom
    components = _components(analysis.values / luck, analysis)
    shares = np.clip(components / np.abs(components.sum(0)), 0, 1)
    return np.quantile(shares, [1 - UPPER_QUANTILE, UPPER_QUANTILE], axis=1)
