"""The sentences that say what an interval covers, for the terminal, the figures and the report."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Int

from nnprobe.results.intervals import independent_count

TRUTH_TABLE = "Scores are on the training rows: a truth table has no others."


def over_seeds(configurations: Iterable[Int[np.ndarray, "2 member"]], where: str = "") -> str:
    """Words for the source of an interval's variation, such as seeds. Empty without intervals."""
    several = [pairs for pairs in configurations if pairs.shape[1] > 1]
    if not several:
        return ""
    seeds = "seeds"
    if any(independent_count(pairs) < pairs.shape[1] for pairs in several):
        seeds = "crossed seeds"
    elif all(len(set(pairs[0])) == 1 for pairs in several):
        seeds = "data orders from one initialisation"
    elif all(len(set(pairs[1])) == 1 for pairs in several):
        seeds = "initialisations with one data order"
    return f"Intervals are 95%, over {seeds}{f' on {where}' * bool(where)}."


def beside_guessing(share: float, losers: Sequence[str]) -> str:
    """The ``share`` that guessing scores, and the ``losers`` that do no better. Empty for NaN."""
    verdict = f": {' and '.join(losers)} {'do' if len(losers) > 1 else 'does'} no better"
    text = f"Always guessing the commonest class scores {share:.1%}{verdict * bool(losers)}."
    return "" if np.isnan(share) else text


def accuracy_beside_guessing(accuracy: float, y: Int[np.ndarray, " example"]) -> str:
    """`beside_guessing` for an accuracy on the labels ``y``."""
    share = np.bincount(y).max() / len(y)
    return beside_guessing(share, ["this"] * bool(accuracy <= share + 1e-9))


def margins_in_words(margins: Sequence[float], *, is_share: bool) -> str:
    """Such as ``"±0.32 points"`` or ``"±1,200 to ±1,900"``. Empty if none is known."""
    known = [margin * (100 if is_share else 1) for margin in margins if np.isfinite(margin)]
    if not known:
        return ""
    ends = dict.fromkeys(f"±{_two_digits(end)}" for end in (min(known), max(known)))
    return " to ".join(ends) + " points" * is_share


def on_given_examples(
    seed_pairs: Int[np.ndarray, "2 member"], count: int, error: str, *, is_truth_table: bool
) -> str:
    """The note of a probe that was given ``count`` examples, and their sampling ``error``."""
    if is_truth_table:
        return f"{over_seeds([seed_pairs])} {TRUTH_TABLE}".strip()
    opening = over_seeds([seed_pairs], "one set of examples")
    sampling = f"The {count:,} examples add a sampling error of {error}." * bool(error)
    return f"{opening} {sampling}".strip()


def _two_digits(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if 10 <= rounded < 1e9 else f"{rounded:#.2g}"
