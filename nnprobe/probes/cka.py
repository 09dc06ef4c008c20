"""Linear centred kernel alignment: how alike two layers represent the same examples."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.probes import layers
from nnprobe.probes.display import ShownAsFigure
from nnprobe.probes.members import distinguish, one_blas_thread, shuffled
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep

_FEWEST_TO_DEBIAS = 32


@dataclass(frozen=True, eq=False, repr=False)
class CkaMatrix(ShownAsFigure):
    """Each row of ``values`` is one of ``layers``, of a network or configuration in ``owners``.

    With ``across_seeds`` a value is the mean over ``pairs`` of networks whose seeds differ, so the
    diagonal is not 1. A layer that is the same for every example has NaN, or stays out of a mean.
    """

    figure = "cka"

    values: Float[np.ndarray, "row row"]
    pairs: Int[np.ndarray, "row row"]
    owners: tuple[str, ...]
    layers: tuple[str, ...]
    across_seeds: bool
    debiased: bool
    examples: int
    diverged: int

    @property
    def table(self) -> pd.DataFrame:
        """``values`` with the owner and the layer of each row and column."""
        index = pd.MultiIndex.from_arrays([self.owners, self.layers])
        return pd.DataFrame(self.values, index, index)


def cka(a: ArrayLike, b: ArrayLike, *, debiased: bool = False) -> float:
    """Linear CKA of two ``(example, unit)`` matrices. NaN if either is the same for every example.

    The plain estimate is too high when units are many and examples few. ``debiased`` corrects
    that, and can then fall a little below 0.
    """
    first, second = _centred(a, "a"), _centred(b, "b")
    if len(first) != len(second):
        raise NnprobeError(
            f"cka needs a row for each of the same examples, but a has {len(first):,} rows and b "
            f"has {len(second):,}. Both are (example, unit)."
        )
    _check_count(len(first), debiased)
    both, own, other = (
        _hsic(p, q, debiased) for p, q in ((first, second), (first, first), (second, second))
    )
    return float(both / np.sqrt(own * other)) if min(own, other) > 1e-12 else np.nan


def _centred(values: ArrayLike, name: str) -> Float[np.ndarray, "example unit"]:
    """Columns of mean zero, scaled so that all the squares sum to 1."""
    values = np.asarray(values)
    if values.dtype.kind not in "biuf" or values.ndim == 0 or len(values) < 2 or not values.size:
        raise NnprobeError(
            f"cka takes matrices of numbers as (example, unit), with two or more examples, but "
            f"{name} is {values.dtype} of shape {values.shape}. Get one from activations(net, x), "
            "or compare networks with cka_matrix."
        )
    if not np.isfinite(values).all():
        raise NotApplicable(f"cka needs finite values, but {name} holds NaN or infinity.")
    values = values.reshape(len(values), -1).astype(float)
    values -= values[0].copy()  # A constant column becomes exactly zero.
    values -= values.mean(0)
    return values / (np.linalg.norm(values) or 1)


def _hsic(a: np.ndarray, b: np.ndarray, debiased: bool) -> float:
    """The inner product of two centred Gram matrices, which are formed only if they are small."""
    n = len(a)
    wide = n * n < a.shape[1] * b.shape[1]
    total = np.vdot(a @ a.T, b @ b.T) if wide else np.square(a.T @ b).sum()
    if debiased:
        p, q = np.square(a).sum(1), np.square(b).sum(1)
        total += p.sum() * q.sum() / ((n - 1) * (n - 2)) - n / (n - 2) * (p @ q)
    return float(total)


def _check_count(examples: int, debiased: bool) -> None:
    if debiased and examples < 4:
        raise NnprobeError(
            f"Debiased CKA needs four or more examples, not {examples}. Pass debiased=False."
        )


@one_blas_thread()
def cka_matrix(
    networks: Sweep | Network | Sequence[Network] | Mapping[str, Network],
    x: ArrayLike,
    *,
    layer: layers.LayerName | None = None,
    examples: int = 1000,
    debiased: bool | None = None,
) -> CkaMatrix:
    """CKA between all layers of all the networks, or only their ``layer``, on a sample of ``x``.

    A `Sweep` of several seeds gives rows for each configuration, averaged over pairs of seeds in
    linear time. ``list(sweep)`` gives rows for each member. By default the values are
    ``debiased``, unless the examples are as few as a truth table's.
    """
    most = whole_number("examples", examples, least=2)
    names, groups, diverged = _groups(networks)
    across_seeds = any(len(group) > 1 for group in groups)
    firsts = [next(iter(group.values()))() for group in groups]
    inputs = shuffled(firsts[0].inputs(x), most)
    debiased = len(inputs) >= _FEWEST_TO_DEBIAS if debiased is None else debiased
    _check_count(len(inputs), debiased)
    rows = [
        (owner, each)
        for owner, net in enumerate(firsts)
        for each in (layers.layers(net) if layer is None else [layers.find(net, layer)])
    ]

    # CKA is an inner product of unit vectors, so its sum over pairs is that of their sums, less
    # the pairs within a seed.
    upper = np.flatnonzero(np.tri(len(inputs), dtype=bool).T)
    sums, counts = np.zeros((len(rows), len(upper)), np.float32), np.zeros(len(rows), int)
    within, within_pairs = np.zeros((len(rows),) * 2), np.zeros((len(rows),) * 2, int)
    for seed in sorted({seed for group in groups for seed in group}):
        vectors = np.zeros_like(sums) if across_seeds else sums
        for row, (owner, each) in enumerate(rows):
            if seed in groups[owner]:
                values = layers.activations(groups[owner][seed](), inputs, layer=each.index)
                vectors[row] = _gram_vector(_centred(values, each.name), upper, debiased)
        present = vectors.any(1)
        counts += present
        if across_seeds:
            sums += vectors
            within += _products(vectors)
            within_pairs += np.outer(present, present)
    pairs = np.outer(counts, counts) - within_pairs
    return CkaMatrix(
        values=(_products(sums) - within) / np.where(pairs > 0, pairs, np.nan),
        pairs=pairs,
        owners=tuple(names[owner] for owner, _ in rows),
        layers=tuple(each.name for _, each in rows),
        across_seeds=across_seeds,
        debiased=debiased,
        examples=len(inputs),
        diverged=diverged,
    )


def _groups(networks: Any) -> tuple[list[str], list[dict[int, Callable[[], Network]]], int]:
    """Each owner's name, and its networks by seed, built on demand; and how many diverged."""
    if isinstance(networks, Sweep):
        stacks = [stack for stack in networks.stacks if not stack.members.diverged.all()]
        if not stacks:
            raise NotApplicable("cka_matrix has nothing to work on: every member diverged.")
        groups: list[dict[int, Callable[[], Network]]] = [
            {
                int(stack.members.seeds[row]): functools.partial(stack.network, row)
                for row in np.flatnonzero(~stack.members.diverged).tolist()
            }
            for stack in stacks
        ]
        diverged = len(networks) - sum(map(len, groups))
        if all(len(group) == 1 for group in groups):
            groups = [{0: net} for group in groups for net in group.values()]
        return _names([stack.axes for stack in stacks]), groups, diverged
    named = networks if isinstance(networks, Mapping) else None
    nets = list(named.values()) if named else networks
    nets = [nets] if isinstance(nets, Network) else nets
    if not isinstance(nets, Sequence) or {type(net) for net in nets} != {Network}:
        raise NotApplicable(
            "cka_matrix takes a Sweep, a Network, or a list or dict of Networks. For two "
            "matrices of activations, use cka."
        )
    names = list(map(str, named)) if named else _names([net.axes for net in nets])
    return names, [{0: net.replace} for net in nets], 0


def _names(places: Sequence[Mapping[str, Any]]) -> list[str]:
    """Names from the axes that differ, or numbers where those do not tell the places apart."""
    names = distinguish(places)
    return names if len(set(names)) == len(names) else [f"network {n}" for n in range(len(names))]


def _gram_vector(values: np.ndarray, upper: np.ndarray, debiased: bool) -> np.ndarray:
    """Half of the centred Gram matrix, as a vector whose inner products are CKA. Zero if flat."""
    n, gram = len(values), values @ values.T
    own = gram.diagonal().copy()
    if debiased:
        shift = (own - own.sum() / (2 * n - 2)) / (n - 2)
        gram += shift
        gram += shift[:, None]
    np.fill_diagonal(gram, 0 if debiased else own / np.sqrt(2))
    vector = gram.take(upper)
    length = np.linalg.norm(vector)
    return vector / length if length > 1e-6 else 0 * vector


def _products(vectors: np.ndarray) -> np.ndarray:
    """The rows' inner products, summed in float64 a block of columns at a time."""
    blocks = (block.astype(float) for block in np.array_split(vectors, 16, axis=1))
    return sum((block @ block.T for block in blocks), np.zeros((len(vectors),) * 2))
