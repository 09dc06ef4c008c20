"""Linear centred kernel alignment: how alike two layers represent the same examples."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models import sites
from nnprobe.models.wiring import Layer
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.members import distinguish, one_blas_thread, seed_pairs, shuffled
from nnprobe.results.intervals import shared_groups
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep

_FEWEST_TO_DEBIAS = 32
_MOST_COLUMNS = 2**15


@dataclass(frozen=True, eq=False, repr=False)
class CkaMatrix(ShownAsFigure):
    """What `cka_matrix` returns.

    Attributes:
        values: The CKA of every two rows. A layer that is the same for every example has NaN, or
            stays out of a mean.
        pairs: How many pairs of networks each value is the mean of.
        owners: Each row's network or configuration.
        layers: Each row's layer.
        across_seeds: Whether the pairs are of different seeds, so that the diagonal is not 1.
        debiased: Whether the estimate is the debiased one.
        examples: How many examples were used.
        diverged: How many members were left out.

    Example:
        >>> nnp.cka_matrix(sweep, data.test.x, layer=0, examples=100).owners
        ('width 8', 'width 16')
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
    """The linear centred kernel alignment of two layers (Kornblith et al., 2019).

    Args:
        a: One layer's activations, as ``(example, unit)``.
        b: Another's, for the same examples.
        debiased: The plain estimate is too high when units are many and examples few. This
            corrects that, and can then fall a little below 0.

    Returns:
        1 for layers that differ only by a rotation and a scale, and near 0 for unrelated ones.
        NaN if either is the same for every example.

    Example:
        >>> hidden = nnp.activations(net, data.test.x)
        >>> round(nnp.cka(hidden, 3 * hidden[:, ::-1]), 4)
        1.0
    """
    first, second = _centred(a, "a"), _centred(b, "b")
    if len(first) != len(second):
        raise NnprobeError(
            f"cka needs a row for each of the same examples, but a has {len(first):,} rows and b "
            f"has {len(second):,}. Both are (example, unit)."
        )
    _check_count(len(first), debiased)
    both, left, right = (
        _hsic(p, q, debiased) for p, q in ((first, second), (first, first), (second, second))
    )
    return float(both / np.sqrt(left * right)) if min(left, right) > 1e-12 else np.nan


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
    site: str | None = None,
    examples: int = 1000,
    debiased: bool | None = None,
) -> CkaMatrix:
    """CKA between the layers of several networks.

    Args:
        networks: A network, a list or dict of them, or a `Sweep`. A sweep gives rows for each
            configuration, averaged in linear time over the pairs of members that share no seed.
            ``list(sweep)`` gives rows for each member.
        x: Examples, as a `Dataset` holds them.
        layer: A layer's index or path. By default all Dense and Conv layers. Of a layer with over
            32,768 values, a random 32,768 are read.
        site: In its place, a name from `sites`. With ``*``, each site that it matches.
        examples: The most examples to use. More are thinned at random.
        debiased: As for `cka`. By default it is, unless the examples are fewer than 32.

    Returns:
        A value for every two layers.

    Example:
        >>> nnp.cka_matrix(net, data.test.x, examples=100).values.diagonal().round(3)
        array([1., 1.])
    """
    most = whole_number("examples", examples, least=2)
    names, members, diverged = _members(networks)
    across_seeds = len(members) > len(names)
    firsts = [next(m for m in members if m.owner == owner).load() for owner in range(len(names))]
    inputs = shuffled(firsts[0].inputs(x), most)
    debiased = len(inputs) >= _FEWEST_TO_DEBIAS if debiased is None else debiased
    _check_count(len(inputs), debiased)
    rows = [
        (owner, each) for owner, net in enumerate(firsts) for each in _compared(net, layer, site)
    ]
    upper = np.flatnonzero(np.tri(len(inputs), dtype=bool).T)

    def summed(group: Sequence[_Member]) -> _Sums:
        sums = _Sums(np.zeros((len(rows), len(upper)), np.float32), np.zeros(len(rows), int))
        for member in group:
            net = member.load()
            for row in (row for row, (owner, _) in enumerate(rows) if owner == member.owner):
                values = _centred(_some_activations(net, inputs, rows[row][1]), rows[row][1].name)
                vector = _gram_vector(values, upper, debiased)
                sums.vectors[row] += vector
                sums.counts[row] += vector.any()
        return sums

    # CKA is an inner product of unit vectors, so its sum over pairs is that of their sums, less
    # the pairs within each group that shares a seed.
    everyone = summed([] if across_seeds else members)
    products, pairs = np.zeros((len(rows),) * 2), np.zeros((len(rows),) * 2, int)
    for turn, (sign, groups) in enumerate(_related(members) if across_seeds else ()):
        for group in np.unique(groups):
            vectors, counts = summed([members[at] for at in np.flatnonzero(groups == group)])
            products -= sign * _products(vectors)
            pairs -= sign * np.outer(counts, counts)
            if turn == 0:
                everyone.vectors[:] += vectors
                everyone.counts[:] += counts
    pairs += np.outer(everyone.counts, everyone.counts)
    return CkaMatrix(
        values=(products + _products(everyone.vectors)) / np.where(pairs > 0, pairs, np.nan),
        pairs=pairs,
        owners=tuple(names[owner] for owner, _ in rows),
        layers=tuple(each.name for _, each in rows),
        across_seeds=across_seeds,
        debiased=debiased,
        examples=len(inputs),
        diverged=diverged,
    )


class _Member(NamedTuple):
    """A network that is built on demand, with its initialisation's and its order's seeds."""

    owner: int
    seeds: Sequence[int]
    load: Callable[[], Network]


class _Sums(NamedTuple):
    """For each row, the sum of some members' Gram vectors, and how many of those are not zero."""

    vectors: Float[np.ndarray, "row entry"]
    counts: Int[np.ndarray, " row"]


def _members(networks: Any) -> tuple[list[str], list[_Member], int]:
    """The owners' names, their networks, and how many diverged."""
    if isinstance(networks, Sweep):
        stacks = [stack for stack in networks.stacks if not stack.members.diverged.all()]
        if not stacks:
            raise NotApplicable("cka_matrix has nothing to work on: every member diverged.")
        members = [
            _Member(owner, seeds, functools.partial(stack.network, row))
            for owner, stack in enumerate(stacks)
            for row, seeds in enumerate(seed_pairs(stack).T.tolist())
            if not stack.members.diverged[row]
        ]
        return _names([stack.axes for stack in stacks]), members, len(networks) - len(members)
    named = networks if isinstance(networks, Mapping) else None
    nets = list(named.values()) if named else networks
    nets = [nets] if isinstance(nets, Network) else nets
    if not isinstance(nets, Sequence) or {type(net) for net in nets} != {Network}:
        raise NotApplicable(
            "cka_matrix takes a Sweep, a Network, or a list or dict of Networks. For two "
            "matrices of activations, use cka."
        )
    names = list(map(str, named)) if named else _names([net.axes for net in nets])
    return names, [_Member(owner, (0, 0), net.replace) for owner, net in enumerate(nets)], 0


def _related(members: Sequence[_Member]) -> list[tuple[int, Int[np.ndarray, " member"]]]:
    """Signed groupings that count the pairs with a common seed, by inclusion and exclusion."""
    seeds, both = np.unique([member.seeds for member in members], axis=0, return_inverse=True)
    groupings = [(1, groups[both.ravel()]) for groups in shared_groups(seeds.T)]
    if len(groupings) == 2:
        return [*groupings, (-1, both.ravel())]
    return groupings or [(1, both.ravel())]


def _names(coordinates: Sequence[Mapping[str, Any]]) -> list[str]:
    """Names from the axes that differ, or numbers where those do not tell the owners apart."""
    names = distinguish(coordinates)
    return names if len(set(names)) == len(names) else [f"network {n}" for n in range(len(names))]


def _compared(net: Network, layer: layers.LayerName | None, site: str | None) -> Sequence[Layer]:
    if layer is None and site is None:
        return layers.layers(net)
    names = [None] if site is None else [s.name for s in sites.matching(net.adapter.sites, [site])]
    return [layers.choose(net, layer, name, layers.first) for name in names]


def _some_activations(net: Network, x: np.ndarray, layer: Layer) -> np.ndarray:
    return np.concatenate(list(layers.in_blocks(net, x, _columns, layer.site)))


def _columns(net: layers.Pass, x: jax.Array, site: str) -> jax.Array:
    """A site's values as a matrix. A very large one keeps a fixed random set of columns."""
    flat = layers.by_example(net, x, site).reshape(len(x), -1)
    size = flat.shape[1]
    if size <= _MOST_COLUMNS:
        return flat
    return flat[:, np.sort(np.random.default_rng(0).choice(size, _MOST_COLUMNS, replace=False))]


def _gram_vector(values: np.ndarray, upper: np.ndarray, debiased: bool) -> np.ndarray:
    """Half of the centred Gram matrix, as a vector whose inner products are CKA. Zero if flat."""
    n, gram = len(values), values @ values.T
    diagonal = gram.diagonal().copy()
    if debiased:
        shift = (diagonal - diagonal.sum() / (2 * n - 2)) / (n - 2)
        gram += shift
        gram += shift[:, None]
    np.fill_diagonal(gram, 0 if debiased else diagonal / np.sqrt(2))
    vector = gram.take(upper)
    length = np.linalg.norm(vector)
    return vector / length if length > 1e-6 else 0 * vector


def _products(vectors: np.ndarray) -> np.ndarray:
    """The rows' inner products, summed in float64 a block of columns at a time."""
    blocks = (block.astype(float) for block in np.array_split(vectors, 16, axis=1))
    return sum((block @ block.T for block in blocks), np.zeros((len(vectors),) * 2))
