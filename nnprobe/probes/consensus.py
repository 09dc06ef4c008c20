"""Which of a network's units other seeds learn too, and what those units have in common."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models.calling import initialise
from nnprobe.probes import layers, matching
from nnprobe.probes.display import ShownAsFigure
from nnprobe.probes.matching import Sample, Units
from nnprobe.probes.members import distinguish, ok_members
from nnprobe.probes.recurrence import Recurrence
from nnprobe.probes.wiring import Layer
from nnprobe.results import forward
from nnprobe.results.network import Network
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep

THRESHOLD = 0.7  # The correlation from which a unit counts as found again.


@dataclass(frozen=True, eq=False, repr=False)
class Consensus(Recurrence, ShownAsFigure):
    """A `Recurrence` for the units of ``reference``, and the same for ``untrained`` networks.

    ``templates`` and ``bars`` are means over all of a unit's partners, close or not, and
    ``spread`` and ``bars_spread`` their standard deviations. The unit itself, whose own are
    ``reference_templates`` and ``reference_bars``, is in none of them. Templates are None for a
    layer that does not lie over the input. ``influence`` is a unit's effect on the logits, as a
    share of the largest.
    """

    figure = "consensus"

    untrained: Recurrence
    templates: Float[np.ndarray, "unit *input"] | None
    spread: Float[np.ndarray, "unit *input"] | None
    bars: Float[np.ndarray, "class unit"]
    bars_spread: Float[np.ndarray, "class unit"]
    reference_templates: Float[np.ndarray, "unit *input"] | None
    reference_bars: Float[np.ndarray, "class unit"]
    influence: Float[np.ndarray, " unit"]
    reference: Network
    layer: Layer
    sweep_layer: Layer
    names: tuple[str, ...]
    diverged: int
    stack: Stack
    sample: Sample

    @property
    def baseline(self) -> float:
        """The ``mean_recurrence`` of the same networks before training."""
        return self.untrained.mean_recurrence

    @property
    def owners(self) -> tuple[str, str]:
        """Names for the reference and for the sweep, made of the axes on which they differ."""
        own, theirs = distinguish([self.reference.axes, self.stack.axes])
        return own or "the reference", theirs

    @property
    def order(self) -> np.ndarray:
        """The live units: the most recurrent first, then the most similar."""
        return np.lexsort((-self.mean_similarity, -self.recurrence))[: self.live.sum()]

    def partner_templates(self, count: int) -> Float[np.ndarray, "seed unit *input"]:
        """The partners' templates in the first ``count`` seeds, as they enter the mean."""
        if self.templates is None:
            raise NotApplicable(f"{self.layer.name} has no templates over the input.")
        ours = matching.read_units(self.reference, self.sample, self.layer)
        found = (
            matching.partner_weights(ours, theirs, matching.pair(ours, theirs))[0]
            for _, theirs in self._read(self.seeds[: whole_number("The number of seeds", count)])
        )
        return np.array(list(found))

    @property
    def table(self) -> pd.DataFrame:
        """A row per unit of the reference."""
        names = ("live", "influence", "recurrence", "ci_low", "ci_high", "presence")
        columns = {name: getattr(self, name) for name in names}
        units = np.arange(len(self.live))
        return pd.DataFrame({"unit": units, **columns, "mean_similarity": self.mean_similarity})

    def matches(
        self, seeds: int | Sequence[int], among: Sequence[int] | None = None
    ) -> pd.DataFrame:
        """A row for each unit of ``seeds`` and its partner in each other seed of the sweep.

        Every two seeds are paired afresh, not through the reference, so the time grows with the
        product of their numbers. ``among`` limits the other seeds.
        """
        asked, parts = dict(self._read(seeds)), []
        for other, theirs in self._read(self.stack.members.seeds if among is None else among):
            for seed, ours in asked.items():
                partners, similarity, _, signs = matching.pair(ours, theirs)
                units = np.flatnonzero((partners >= 0) & (seed != other))
                columns = (seed, units, other, partners[units], similarity[units], signs[units] < 0)
                parts.append(np.broadcast_arrays(*columns))
        names = ["seed", "unit", "other_seed", "other_unit", "similarity", "flipped"]
        joined = map(np.concatenate, zip(*parts, strict=True)) if parts else [[]] * len(names)
        table = pd.DataFrame(dict(zip(names, joined, strict=True)))
        return table.sort_values(names[:3], ignore_index=True)

    def _read(self, seeds: ArrayLike) -> Iterator[tuple[int, Units]]:
        for seed in np.atleast_1d(seeds).tolist():
            net = self.stack.network(_row(self.stack, seed))
            yield seed, matching.read_units(net, self.sample, self.sweep_layer)


def consensus(
    sweep: Sweep,
    x: ArrayLike,
    *,
    layer: layers.LayerName | None = None,
    reference: int | Network | None = None,
    threshold: float = THRESHOLD,
) -> Consensus:
    """Look for each unit of a ``reference`` in one configuration's other ``ok`` members.

    The reference is a seed of the sweep, by default its first, or any network with the same
    inputs, such as a narrower one. A unit recurs in a seed if its partner's activations on ``x``
    correlate with its own by at least ``threshold``. At the default they share half their variance.
    """
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 < threshold <= 1:
        raise NnprobeError(f"threshold is a correlation above 0 and up to 1, not {threshold!r}.")
    stack, diverged = ok_members(sweep, "consensus")
    if not isinstance(reference, Network):
        reference = stack.network(0 if reference is None else _row(stack, reference))
    own, theirs = _comparable_layers(reference, stack.network(0), layer)
    rows = _other_rows(stack, reference)
    seeds = stack.members.seeds[rows]
    examples = matching.sample(reference, x, max(own, theirs, key=lambda each: each.units))

    def search(net: Network, others: Iterable[Network]) -> tuple[Units, tuple, list[_Moments]]:
        ours, pairs = matching.read_units(net, examples, own), []
        moments = [_Moments(), _Moments()]
        for other in others:
            units = matching.read_units(other, examples, theirs)
            pairs.append(matching.pair(ours, units))
            weights = matching.partner_weights(ours, units, pairs[-1])
            for running, values in zip(moments, weights, strict=True):
                running.add(values)
        *found, signs = map(np.stack, zip(*pairs, strict=True))
        return ours, (seeds, *found, signs < 0, ours.live, float(threshold)), moments

    ours, recurrence, (templates, bars) = search(reference, map(stack.network, rows))
    if not ours.live.any():
        raise NotApplicable(
            f"No unit of {own.name} in {reference!r} both varies over x and affects the output. "
            "Choose another with reference=, or give more varied examples."
        )
    spare = next(seed for seed in itertools.count() if seed not in seeds)
    member, outputs = stack.network(0), len(ours.bars)
    _, by_chance, _ = search(
        _untrained(reference, reference.axes.get("seed", spare)),
        (_untrained(member, seed) for seed in seeds),
    )
    return Consensus(
        *recurrence,
        untrained=Recurrence(*by_chance),
        templates=None if ours.templates is None else templates.mean,
        spread=None if ours.templates is None else templates.std,
        bars=bars.mean.T,
        bars_spread=bars.std.T,
        reference_templates=ours.templates,
        reference_bars=ours.bars,
        influence=ours.influence,
        reference=reference,
        layer=own,
        sweep_layer=theirs,
        names=layers.output_names(member, outputs),
        diverged=diverged,
        stack=stack,
        sample=examples,
    )


class _Moments:
    """A running mean and sample standard deviation, by Welford's method, that skip NaN."""

    def __init__(self) -> None:
        self._count = self._mean = self._squares = np.zeros(())

    def add(self, values: np.ndarray | None) -> None:
        if values is not None:
            self._count = self._count + np.isfinite(values)
            step = np.nan_to_num(values - self._mean)
            self._mean = self._mean + step / np.maximum(self._count, 1)
            self._squares = self._squares + step * np.nan_to_num(values - self._mean)

    @property
    def mean(self) -> np.ndarray:
        return np.where(self._count > 0, self._mean, np.nan)

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(self._squares / np.where(self._count > 1, self._count - 1, np.nan))


def _row(stack: Stack, seed: object) -> int:
    seeds = stack.members.seeds.tolist()
    if not isinstance(seed, Integral) or seed not in seeds:
        raise NnprobeError(
            f"Expected the seed of an ok member, such as {seeds[0]}, but got {seed!r}. "
            "sweep.members lists each seed's status."
        )
    return seeds.index(seed)


def _comparable_layers(
    reference: Network, member: Network, layer: layers.LayerName | None
) -> tuple[Layer, Layer]:
    own, theirs = (layers.first(net, layer) for net in (reference, member))
    kinds = []
    for net, chosen in ((reference, own), (member, theirs)):
        if chosen.index == len(layers.layers(net)) - 1 and chosen.is_last:
            raise NotApplicable(
                f"consensus matches hidden units, but {chosen.name} gives the logits: its units "
                "are the same outputs in every seed."
            )
        heads = matching.input_templates(net, chosen)
        kinds.append(
            {
                "input shape": net.input_shape,
                "classes": net.classes,
                "number of outputs": forward.shapes(net.model, net.input_shape).outputs,
                "feature map": chosen.shape[:-1],
                "template shape": None if heads is None else heads.weights.shape[1:],
            }
        )
    for what, wanted in kinds[1].items():
        if kinds[0][what] != wanted:
            raise NotApplicable(
                f"The reference and the sweep need the same {what}, but they have "
                f"{kinds[0][what]} and {wanted}. cka_matrix compares layers of any kind."
            )
    return own, theirs


def _other_rows(stack: Stack, reference: Network) -> list[int]:
    """The members to search: never the reference, nor one with its seed if there are others.

    Networks of one seed share their order of examples, and may share their initial weights.
    """
    seeds, seed = stack.members.seeds, reference.axes.get("seed")

    def is_reference(row: int) -> bool:
        nets = (reference, stack.network(row))
        return all(map(np.array_equal, *(jax.tree.leaves(net.params) for net in nets)))

    rows = [row for row in range(len(seeds)) if seed is not None or not is_reference(row)]
    rows = [row for row in rows if seeds[row] != seed] or [r for r in rows if not is_reference(r)]
    if not rows:
        raise NotApplicable(
            "consensus needs a second seed that did not diverge. Train with seeds=8 or more."
        )
    return rows


def _untrained(net: Network, seed: int) -> Network:
    """The network that ``seed`` starts from."""
    params, state = _initialiser(forward.ModelKey.of(net.model), net.input_shape)(np.int32(seed))
    return net.replace(params=params, state=state)


@functools.lru_cache(maxsize=64)
def _initialiser(key: forward.ModelKey, input_shape: tuple[int, ...]) -> Callable:
    return jax.jit(lambda seed: initialise(key.model, jax.random.key(seed), input_shape))
