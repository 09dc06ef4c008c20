"""One network's hidden units matched to another's, by their weights."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float
from scipy.optimize import linear_sum_assignment

from nnprobe.errors import NotApplicable
from nnprobe.models.cnn import CNN
from nnprobe.models.mlp import MLP
from nnprobe.probes.seeds import symmetries
from nnprobe.probes.seeds.symmetries import LayerWeights, Reordering
from nnprobe.probes.shared.members import one_blas_thread
from nnprobe.results.network import Network
from nnprobe.trees import Tree

_MOST_ROUNDS = 50
_DEAD = 1e-3  # The length of a unit's weights, as a share of the longest in its layer.


@one_blas_thread()
def align(net: Network, reference: Network) -> Network:
    """``net`` with its hidden units in the order, scale and sign of ``reference``'s.

    Units are matched by their weights, layer by layer until nothing changes.

    Args:
        net: An `MLP` or a `CNN`.
        reference: One of the same shape.

    Returns:
        A network that computes the same function as ``net``, as does each of its snapshots.

    Example:
        >>> other = seeds.network(seed=1)
        >>> aligned = nnp.align(other, seeds.network(seed=0))
        >>> np.allclose(aligned.logits(data.test.x), other.logits(data.test.x), atol=1e-3)
        True
    """
    check_comparable(net, reference, "align")
    if not can_align(net):
        raise NotApplicable(
            "align knows the symmetries of an MLP or a CNN whose activation treats all units "
            f"alike, but not of this {net.adapter.name}. consensus matches any module's units by "
            "their activations."
        )
    model = net.model
    assert isinstance(model, MLP | CNN)
    activation = symmetries.activation_name(model)
    (own, own_factors), (wanted, wanted_factors) = (
        symmetries.standard_form(symmetries.to_layers(model, each.params), activation, each.output)
        for each in (net, reference)
    )
    moves = _match(own, wanted, flips=symmetries.can_flip(model))
    for layer, (order, signs) in enumerate(moves):
        scale = own_factors[layer][order] / wanted_factors[layer]
        # A dead unit has no scale to give to a live one, or to take from it.
        alike = _dead(_rows(own, layer))[order] == _dead(_rows(wanted, layer))
        usable = alike & (np.abs(np.log10(scale)) < 15)
        moves[layer] = Reordering(order, signs * np.where(usable, scale, 1))

    def move(params: Tree) -> Tree:
        middle = symmetries.MIDDLES.get(activation, 0.0)
        weights = symmetries.moved(symmetries.to_layers(model, params), moves, middle)
        return symmetries.to_params(model, weights, params)

    snapshots = {step: (move(params), state) for step, (params, state) in net.snapshots.items()}
    return net.replace(params=move(net.params), snapshots=snapshots)


def can_align(net: Network) -> bool:
    """Whether the network's symmetries are known. A subclass may compute anything."""
    return type(net.model) in (MLP, CNN) and symmetries.can_reorder(net.model)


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
            raise NotApplicable(
                f"{probe} needs two networks with the same {what}, but got {first} and "
                f"{kinds[1][what]}. consensus(sweep, x, reference=net) and cka compare networks "
                "of different kinds."
            )


def _kind(net: Network) -> dict[str, object]:
    return {
        "model": net.adapter.name,
        "activation": net.model.activation if can_align(net) else None,
        "shapes": jax.tree.map(np.shape, net.params),
        "classes": net.classes,
    }


def _match(
    own: Sequence[LayerWeights], wanted: Sequence[LayerWeights], *, flips: bool
) -> list[Reordering]:
    """Each layer's best assignment given its neighbours', in turn until none changes.

    The first round reads incoming weights only, since the layers above are not yet in order.
    """
    sizes = [len(each.bias) for each in own[:-1]]
    moves = [Reordering(np.arange(size), np.ones(size)) for size in sizes]
    for turn in range(_MOST_ROUNDS):
        before = list(moves)
        for layer, size in enumerate(sizes):
            moves[layer] = Reordering(np.arange(size), np.ones(size))
            theirs, ours = (
                _with_least_length(_rows(weights, layer, outgoing=turn > 0))
                for weights in (wanted, symmetries.moved(own, moves))
            )
            fit = theirs @ ours.T
            units, order = linear_sum_assignment(np.abs(fit) if flips else fit, maximize=True)
            moves[layer] = Reordering(order, np.where(flips & (fit[units, order] < 0), -1.0, 1.0))
        if turn and all(map(np.array_equal, before, moves)):
            break
    return moves


def _rows(
    weights: Sequence[LayerWeights], layer: int, *, outgoing: bool = True
) -> Float[np.ndarray, "unit weight"]:
    """All the weights that touch each of a layer's units."""
    kernel, bias = weights[layer]
    parts = [kernel.reshape(-1, len(bias)).T, bias[:, None]]
    if outgoing:
        parts.append(weights[layer + 1].kernel.swapaxes(0, 1).reshape(len(bias), -1))
    return np.hstack(parts)


def _dead(rows: Float[np.ndarray, "unit weight"]) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1)
    return lengths <= _DEAD * lengths.max()


def _with_least_length(rows: Float[np.ndarray, "unit weight"]) -> Float[np.ndarray, "unit weight"]:
    """Dead units made long enough to outweigh rounding, so that they too find their partners."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1) * np.maximum(lengths, _DEAD * lengths.max())
