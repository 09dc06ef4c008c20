"""Which heads attend to the previous token, and which are induction heads."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.probes.sequences.attention import matched_heads, pattern_sites, read_patterns
from nnprobe.probes.sequences.members import Members, share
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.each_seed import SeedResult
from nnprobe.probes.shared.members import check_answers
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep
from nnprobe.trees import Weights, stacked, take_rows

KINDS = ("previous_token", "induction")
_THRESHOLD = 0.4
_TOKENS_FOR_SNAPSHOTS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class HeadScores(SeedResult):
    """What `head_scores` returns. A sweep's arrays but ``steps`` begin with the seed's axis.

    Attributes:
        previous_token: Each head's mean attention to the position before, as ``(layer, head)``.
        induction: Its mean attention from a token that has occurred before to the position after
            its last occurrence. NaN if no token is repeated.
        order: For each layer, the heads in the order in which they match the other seeds'.
        threshold: The score from which a head counts as one of its kind.
        steps: The training steps of the snapshots.
        history: For each kind, the scores at those steps, as ``(step, layer, head)``.

    Example:
        >>> list(nnp.head_scores(transformers, tokens).summary.kind)
        ['previous_token', 'induction']
    """

    figure = "head_scores"

    previous_token: Float[np.ndarray, "*seed layer head"]
    induction: Float[np.ndarray, "*seed layer head"]
    order: Int[np.ndarray, "*seed layer head"]
    threshold: float
    steps: Int[np.ndarray, " step"]
    history: dict[str, Float[np.ndarray, "*seed step layer head"]]

    def matched(self, kind: str) -> Float[np.ndarray, "*seed layer head"]:
        """A kind's scores, with every seed's heads in the matched order."""
        return np.take_along_axis(getattr(self, kind), self.order, -1)

    def appears(self, kind: str) -> Float[np.ndarray, "*seed"]:
        """The first of ``steps`` with a head of this kind. NaN if none, or if it did not last."""
        reached = self.history[kind].max((-2, -1)) >= self.threshold
        first = np.fmin.reduce(np.where(reached, self.steps, np.nan), -1, initial=np.nan)
        return np.where(self.matched(kind).max((-2, -1)) >= self.threshold, first, np.nan)

    @property
    def table(self) -> pd.DataFrame:
        """Each head's ``score`` of each kind. A sweep's are the means of the matched heads."""
        kind, layer, head = np.indices((len(KINDS), *self.order.shape[-2:])).reshape(3, -1)
        scores = self.columns("score", np.stack(list(map(self.matched, KINDS)), -3), 0, 1)
        return pd.DataFrame({"kind": np.array(KINDS)[kind], "layer": layer, "head": head, **scores})

    @property
    def summary(self) -> pd.DataFrame:
        """For each kind, with intervals for a sweep: the best head's ``score``, the ``share`` of
        seeds that have such a head, and the mean ``step`` at which it `appears` in those.
        """

        def mean(name: str, values: np.ndarray, most: float) -> dict[str, float]:
            found = self.columns("", values, 0, most)
            return {f"{name}_{n}".strip("_"): v.item() for n, v in found.items() if n != "std"}

        rows = []
        for kind in KINDS:
            best = self.matched(kind).max((-2, -1))
            hits = np.where(np.isnan(best), np.nan, best >= self.threshold)
            step = mean("step", self.appears(kind), np.inf)
            rows.append({"kind": kind, **mean("score", best, 1), **share(self, hits), **step})
        return pd.DataFrame(rows)

    def __str__(self) -> str:
        return self.summary.round(3).to_string(index=False)


def head_scores(
    net: Network | Sweep, x: ArrayLike, *, threshold: float | None = None
) -> HeadScores:
    """Score each head as a previous-token head and as an induction head (Olsson et al., 2022).

    Args:
        net: A `Transformer`, a module with Flax's attention, or a sweep of one configuration.
        x: Sequences in which some tokens come again. Snapshots are scored on the first few that
            have a repeat, about 1,000 tokens in all.
        threshold: The score from which a head counts as one of its kind. By default 0.4, or more
            in sequences so short that evenly spread attention would come near that.

    Returns:
        The scores, and from snapshots also the scores through training.

    Example:
        >>> nnp.head_scores(transformer, tokens).induction.shape
        (2, 2)
    """
    if threshold is not None and not (isinstance(threshold, int | float) and 0 < threshold <= 1):
        raise NnprobeError(f"threshold is a share of the attention, up to 1, not {threshold!r}.")
    found = Members(net, x, "head_scores")
    first, tokens = found.prototype, found.tokens
    if tokens is None or pattern_sites(first)[0].shape[2:] != tokens.shape[1:] * 2:
        raise NotApplicable("head_scores needs tokens, and attention from each to each.")
    if tokens.shape[1] < 2:
        raise NnprobeError("head_scores needs sequences of two or more tokens.")
    keys = _induction_keys(tokens)
    scores = np.array([_scores(each, tokens, keys) for each in found])

    snapshots = _snapshots(net, found)
    few = np.argsort(keys.max(1) < 0, kind="stable")[: -(-_TOKENS_FOR_SNAPSHOTS // len(keys.T))]
    history = np.empty((len(scores), len(snapshots), *scores.shape[1:]))
    for column, weights in enumerate(snapshots.values()):
        for row in range(len(scores)):
            params, state = take_rows(weights, row)
            then = first.replace(params=params, state=state)
            history[row, column] = _scores(then, tokens[few], keys[few])
    by_kind = {kind: scores[:, n] for n, kind in enumerate(KINDS)}
    history = history if found.is_sweep else history[0]
    return HeadScores(
        **found.fields(**by_kind, order=matched_heads(found)),
        threshold=float(threshold or _default_threshold(keys)),
        steps=np.array(list(snapshots), int),
        history={kind: history[..., n, :, :] for n, kind in enumerate(KINDS)},
    )


def _default_threshold(keys: np.ndarray) -> float:
    """At least twice what even, causal attention scores, or else halfway from that to 1."""
    even = np.broadcast_to(1 / np.arange(1, keys.shape[1] + 1), keys.shape)
    chance = max(even[:, 1:].mean(), even[keys >= 0].mean() if (keys >= 0).any() else 0)
    return max(_THRESHOLD, round(min(2 * chance, (1 + chance) / 2), 2))


def _snapshots(source: Network | Sweep, found: Members) -> dict[int, Weights]:
    """The stacked weights by step. A sweep's end counts too, so that a late head has a step."""
    if isinstance(source, Network):
        return {step: stacked([source.snapshots[step]]) for step in source.steps}
    stack = source.single("head_scores")
    kept = take_rows(dict(sorted(stack.members.snapshots.items())), ~stack.members.diverged)
    if kept and stack.settings and not stack.settings.patience:
        kept.setdefault(stack.settings.steps, (found.members.params, found.members.state))
    return kept


def _induction_keys(tokens: np.ndarray) -> Int[np.ndarray, "example position"]:
    """The position after each token's last occurrence before it, or -1."""
    by_token = np.argsort(tokens, 1, kind="stable")
    is_repeat = np.diff(np.take_along_axis(tokens, by_token, 1)) == 0
    keys = np.full(tokens.shape, -1, np.int32)
    np.put_along_axis(keys, by_token[:, 1:], np.where(is_repeat, by_token[:, :-1] + 1, -1), 1)
    return keys


def _scores(net: Network, x: np.ndarray, keys: np.ndarray) -> Float[np.ndarray, "kind layer head"]:
    names = tuple(site.name for site in pattern_sites(net))
    blocks = layers.in_blocks(net, x, _sums, names, along=(keys,))
    sums = np.sum([block.sum(0, np.float64) for block in blocks], 0)
    check_answers(sums, "head_scores")
    return sums / np.array([keys[:, 1:].size, (keys >= 0).sum() or np.nan])[:, None, None]


def _sums(net: layers.Pass, x: jax.Array, keys: jax.Array, names: tuple[str, ...]) -> jax.Array:
    positions = jnp.arange(keys.shape[1])
    wanted = jnp.stack([jnp.broadcast_to(positions - 1, keys.shape), keys], 1)
    chosen = wanted[..., None] == positions[None, None, None]
    return jnp.where(chosen[:, :, None, None], read_patterns(net, x, names)[:, None], 0).sum((4, 5))
