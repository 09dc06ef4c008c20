"""One network's hidden units matched to another's, by their weights."""

from collections.abc import Sequence

import jax
import numpy as np
import scipy
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.errors import NotApplicable
from nnprobe.models.built_in import UnitGroup
from nnprobe.models.edits import MEMBER
from nnprobe.probes.seeds import symmetries
from nnprobe.probes.seeds.symmetries import MIDDLES, Arrays
from nnprobe.probes.seeds.unit_groups import Trial, unit_groups
from nnprobe.probes.shared.members import one_blas_thread
from nnprobe.results.network import Network
from nnprobe.trees import Weights

_MOST_ROUNDS = 50
_DEAD = 1e-3  # The length of a unit's weights, as a share of the longest in its layer.


def align(net: Network, reference: Network, x: ArrayLike | None = None) -> Network:
    """``net`` with its hidden units in the order, scale and sign of ``reference``'s.

    Units are matched by their weights, layer by layer until nothing changes (Ainsworth, Hayase and
    Srinivasa, "Git Re-Basin", 2022).

    Args:
        net: A network of Dense, Conv and normalisation layers, which may be in residual blocks.
        reference: One of the same model.
        x: Inputs on which to check that the logits stay the same. By default random ones.

    Returns:
        A network that computes the same function as ``net``, as does each of its snapshots.

    Example:
        >>> other = seeds.network(seed=1)
        >>> aligned = nnp.align(other, seeds.network(seed=0))
        >>> np.allclose(aligned.logits(data.test.x), other.logits(data.test.x), atol=1e-3)
        True
    """
    check_comparable(net, reference, "align")
    trial = Trial(net, None if x is None else net.inputs(x))
    return aligned(trial, unit_groups(trial), reference)


@one_blas_thread()
def aligned(trial: Trial, groups: Sequence[UnitGroup], reference: Network) -> Network:
    """`align` for the network of a trial, in these groups."""
    net = trial.net
    last = net.adapter.wiring.last_dense_path() if net.output == "softmax" else None
    (ours, our_factors), (wanted, wanted_factors) = (
        symmetries.standard_form(symmetries.to_arrays(each.params, each.state), groups, last)
        for each in (net, reference)
    )
    moves = _match(ours, wanted, groups)
    for n, (order, signs) in enumerate(moves):
        scale = our_factors[n][order] / wanted_factors[n]
        # A dead unit has no scale to give to a live one, or to take from it.
        alike = _dead(_rows(ours, groups[n]))[order] == _dead(_rows(wanted, groups[n]))
        moves[n] = order, signs * np.where(alike & (np.abs(np.log10(scale)) < 15), scale, 1)

    def move(weights: Weights) -> Weights:
        arrays = symmetries.to_arrays(*weights)
        for group, (order, factor) in zip(groups, moves, strict=True):
            middle = MIDDLES.get(group.activation, 0.0)
            arrays = symmetries.moved(arrays, group, order, factor, middle)
        return symmetries.to_weights(arrays, weights)

    params, state = move((net.params, net.state))
    if not trial.passes(symmetries.to_arrays(params, state)):
        raise NotApplicable(
            f"Aligning {net!r} would change its logits: its model or its edits do not treat all "
            "units alike. consensus matches any module's units by their activations."
        )
    snapshots = {step: move(weights) for step, weights in net.snapshots.items()}
    return net.replace(params=params, state=state, snapshots=snapshots)


def check_comparable(a: Network, b: Network, probe: str) -> None:
    """Refuse two networks whose weights cannot be laid side by side."""
    for net in (a, b):
        if not isinstance(net, Network):
            raise NotApplicable(
                f"{probe} takes two Networks, not a {type(net).__name__}. From a sweep, choose "
                "each with sweep.network(seed=0, ...)."
            )
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(net.params)):
            raise NotApplicable(f"{probe} needs finite weights, but {net!r} has diverged.")
    kinds = [_kind(net) for net in (a, b)]
    for what, first in kinds[0].items():
        if first != kinds[1][what]:
            found = f", but got {first} and {kinds[1][what]}" * (what != "operations and edits")
            raise NotApplicable(
                f"{probe} needs two networks with the same {what}{found}. consensus(sweep, x, "
                "reference=net) and cka compare networks of different kinds."
            )


def _kind(net: Network) -> dict[str, object]:
    return {
        "model": net.adapter.name,
        "activation": net.model.activation if net.adapter.is_declared else None,
        "shapes": jax.tree.map(np.shape, net.params),
        "classes": net.task.classes,
        "operations and edits": (net.adapter.fingerprint, int(net.state.get(MEMBER, 0))),
    }


def _match(
    ours: Arrays, wanted: Arrays, groups: Sequence[UnitGroup]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each group's best order and signs given the others', in turn until none changes.

    The first round reads only weights whose other axis is in order already.
    """
    moves = [(np.arange(n), np.ones(n)) for n in (symmetries.size(ours, g) for g in groups)]
    for turn in range(_MOST_ROUNDS):
        has_changed = not turn
        for n, group in enumerate(groups):
            unsettled = [layer for later in groups[n:] for layer in later.readers]
            theirs, mine = (
                _with_least_length(
                    _rows(arrays, group) if turn else symmetries.incoming(arrays, group, unsettled)
                )
                for arrays in (wanted, ours)
            )
            fit, flips = theirs @ mine.T, group.can_flip and group.activation in MIDDLES
            score = np.abs(fit) if flips else fit
            units, order = scipy.optimize.linear_sum_assignment(score, maximize=True)
            signs = np.where(flips & (fit[units, order] < 0), -1.0, 1.0)
            if (signs * fit[units, order] - fit.diagonal()).sum() > 0:
                ours, has_changed = symmetries.moved(ours, group, order, signs), True
                moves[n] = moves[n][0][order], moves[n][1][order] * signs
        if not has_changed:
            break
    return moves


def _rows(arrays: Arrays, group: UnitGroup) -> Float[np.ndarray, "unit weight"]:
    """All the parameters that touch each unit."""
    return np.hstack([symmetries.incoming(arrays, group), symmetries.outgoing(arrays, group)])


def _dead(rows: Float[np.ndarray, "unit weight"]) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1)
    return lengths <= _DEAD * lengths.max()


def _with_least_length(rows: Float[np.ndarray, "unit weight"]) -> Float[np.ndarray, "unit weight"]:
    """Dead units made long enough to outweigh rounding, so that they too find their partners."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1) * np.maximum(lengths, _DEAD * lengths.max())
