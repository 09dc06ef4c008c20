"""Attention heads, and the loss at each position, for the page.

``sequences-C`` has what covers all of a configuration's seeds. ``sequences-C-S`` has one seed's
patterns and losses on a few examples, and ``sequences-C-all`` the mean of those seeds.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float

from nnprobe.data.class_indices import NO_LABEL
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NotApplicable
from nnprobe.probes.sequences.attention import attention, pattern_sites
from nnprobe.probes.sequences.head_scores import KINDS, HeadScores, head_scores
from nnprobe.probes.sequences.members import Members
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.tokens import token_names
from nnprobe.reporting.data_check import difference
from nnprobe.results.intervals import interval
from nnprobe.results.network import Network
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.web.blocks import Rounded, pack

_ROOM, _LEAST_ROOM_EACH = 4_000_000, 500_000  # Bytes of the page.
_TOKENS_SCORED = 2**15
_MOST_EXAMPLES, _MOST_SEEDS, _MOST_POSITIONS = 6, 16, 128
_SEED_CURVES, _MOST_SEED_CURVES_EACH = 300, 64
_BITS, _BYTES_PER_WEIGHT = 9, 2
_MOST_WEIGHTS_AT_ONCE = 2**26  # Of attention, before it is cut to the positions that are shown.


def sequences(
    stacks: Sequence[Stack],
    ranking: Sequence[int],
    data: Dataset,
    on_best: Callable[[HeadScores], object],
) -> tuple[dict[str, str], dict[int, dict[str, bool]]]:
    """The blocks, and by configuration the views that it has. The best get their room first."""
    wanted = [
        at
        for at in ranking
        if (_patterns_shape(stacks[at].prototype) or _has_positions(stacks[at].prototype))
        and not stacks[at].members.diverged.all()
        and difference(stacks[at], data) is None
    ]
    blocks: dict[str, str] = {}
    views = {}
    curves = int(np.clip(_SEED_CURVES // max(len(wanted), 1), 1, _MOST_SEED_CURVES_EACH))
    for done, at in enumerate(wanted):
        left = _ROOM - sum(map(len, blocks.values()))
        room = min(left, max(left // (len(wanted) - done), _LEAST_ROOM_EACH))
        with contextlib.suppress(NotApplicable):  # The answers are not finite.
            filled = data.with_encoding(stacks[at].prototype.encoding)
            together, each, scores = _configuration(Sweep([stacks[at]]), filled, room, curves)
            blocks[f"sequences-{at}"] = pack(together)
            blocks |= {f"sequences-{at}-{seed}": pack(tree) for seed, tree in each.items()}
            views[at] = {
                "hasHeads": bool(together["shape"]),
                "hasPositions": "losses" in together,
            }
            if scores and at == ranking[0]:
                on_best(scores)
    return blocks, views


def _patterns_shape(net: Network) -> tuple[int, ...] | None:
    """``(layer, head, query, key)``, or None without attention."""
    try:
        sites = pattern_sites(net)
    except NotApplicable:
        return None
    return sum(math.prod(site.steps) for site in sites), *np.array(sites[0].shape[1:]).tolist()


def _has_positions(net: Network) -> bool:
    """Whether it gives probabilities at each position."""
    return len(net.adapter.output_shape) == 2 and net.output == "softmax"


def _configuration(
    seeds: Sweep, data: Dataset, room: int, curves: int
) -> tuple[dict[str, Any], dict[int | str, dict[str, Any]], HeadScores | None]:
    """The seeds together, the first ones singly, and the heads' scores."""
    scored = min(len(data.test.y), math.ceil(_TOKENS_SCORED / data.test.x[0].size))
    x, y = data.test.x[:scored], data.test.y[:scored]
    members = Members(seeds, x, "report")
    net, numbers = members.prototype, members.members.seeds.tolist()
    shape = _patterns_shape(net)
    examples, count = _affordable(shape, len(numbers), scored, room)
    together: dict[str, Any] = {"seeds": numbers, "shown": numbers[:count], "scored": scored}
    together |= {"examples": examples, "shape": shape}
    singles: dict[str, np.ndarray] = {}
    means: dict[str, np.ndarray] = {}
    scores = None

    if members.tokens is not None:
        together["tokens"] = _names(data.test.x[:examples], net)
    if _has_positions(net):
        labels = net.task.labels(y, len(y))
        together["losses"], singles["losses"] = _losses(members, labels, examples, curves)
        together["labels"] = _names(labels[:examples], net)
        means["losses"] = singles["losses"][: max(count, 1)].mean(0)
    if shape:
        with contextlib.suppress(NotApplicable):  # The inputs are no tokens.
            scores = head_scores(seeds, x)
            together["scores"] = _scores(scores, curves)
            singles["history"] = np.stack([scores.history[k][:count] for k in KINDS], 1)
    if shape and count:
        found = attention(seeds.select(seed=numbers[:count]), data.test.x[:examples])
        order = found.order if scores is None else scores.order[:count]
        patterns = singles["patterns"] = found.patterns[..., :_MOST_POSITIONS, :_MOST_POSITIONS]
        means["patterns"] = np.take_along_axis(patterns, order[:, None, ..., None, None], 3).mean(0)

    each: dict[int | str, dict[str, Any]] = {"all": means} if count > 1 else {}
    for row, seed in enumerate(numbers[:count]):
        each[seed] = {name: values[row] for name, values in singles.items()}
    for tree in each.values():
        if shape:
            tree["patterns"] = Rounded(tree["patterns"], _BITS)
    return together, each, scores


def _affordable(
    shape: tuple[int, ...] | None, seeds: int, examples: int, room: int
) -> tuple[int, int]:
    """On how many examples the page shows how many single seeds."""
    depth, heads, *sides = shape or (1, 1, 1, _MOST_POSITIONS)
    size = _BYTES_PER_WEIGHT * depth * heads * math.prod(min(n, _MOST_POSITIONS) for n in sides)
    fit = min(room // size, _MOST_WEIGHTS_AT_ONCE // math.prod(shape or ()))
    seeds = min(seeds, _MOST_SEEDS)
    examples = int(np.clip(fit // (seeds + 1), 1, min(examples, _MOST_EXAMPLES)))
    return examples, int(np.clip(fit // examples - 1, fit > 0, seeds))  # One is their mean.


def _names(rows: np.ndarray, net: Network) -> list[list[str | None]]:
    """Tokens as the figures write them, and None for no label."""
    rows, vocabulary = rows.reshape(len(rows), -1)[:, :_MOST_POSITIONS], layers.vocabulary(net)
    names = np.array([token_names(row.astype(int), vocabulary) for row in rows], object)
    return np.where(rows == NO_LABEL, None, names).tolist()  # type: ignore[call-overload]


def _scores(found: HeadScores, curves: int) -> dict[str, Any]:
    kinds = []
    for row in found.summary.to_dict("records"):
        kind = row["kind"]
        best = found.history[kind].max((-2, -1))
        kinds.append(
            {
                **row,
                "bySeed": getattr(found, kind),
                "matched": found.matched(kind),
                "mean": found.interval(found.matched(kind)).mean,
                "appears": found.appears(kind),
                "best": {"seeds": best[:curves], **found.interval(best, (0, 1))._asdict()},
            }
        )
    return {"kinds": kinds, "steps": found.steps, "threshold": found.threshold}


def _losses(
    members: Members, labels: np.ndarray, examples: int, curves: int
) -> tuple[dict[str, Any], Float[np.ndarray, "seed example position"]]:
    """The mean cross-entropy at each position, and that of each token of the first examples."""
    has_label = labels != NO_LABEL
    counts, means, singles = has_label.sum(0), [], []
    for net in members:
        losses = np.concatenate(list(layers.in_blocks(net, members.x, _loss, along=(labels,))))
        means.append(losses.sum(0, float, where=has_label) / np.where(counts, counts, np.nan))
        singles.append(np.where(has_label, losses, np.nan)[:examples, :_MOST_POSITIONS].copy())
    over_seeds = interval(means, bounds=(0, np.inf), seeds=members.members.seed_pairs)
    tree = {"seeds": np.array(means[:curves]), "counts": counts, **over_seeds._asdict()}
    return tree | {"guess": math.log(members.prototype.adapter.outputs)}, np.array(singles)


def _loss(net: layers.Pass, x: jax.Array, labels: jax.Array) -> jax.Array:
    logits = net.model.apply(net.params, net.state, x)
    return optax.softmax_cross_entropy_with_integer_labels(logits, jnp.maximum(labels, 0))
