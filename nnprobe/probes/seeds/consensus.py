"""Which of a network's units other seeds learn too, and what those units have in common."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from nnprobe.checks import whole_number
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models.wiring import Layer
from nnprobe.probes.network.templates import times_spread
from nnprobe.probes.seeds import matching, search
from nnprobe.probes.seeds.matching import Pairs, Profiles, Units
from nnprobe.probes.seeds.partners import PartnerMeans, PartnerTotals
from nnprobe.probes.seeds.recurrence import OverallRecurrence, Recurrence
from nnprobe.probes.seeds.search import Search
from nnprobe.probes.seeds.unit_reader import UnitReader, row_of
from nnprobe.probes.shared import layers
from nnprobe.probes.shared.display import ShownAsFigure
from nnprobe.probes.shared.members import (
    distinguish,
    ok_members,
    one_blas_thread,
    seed_pairs,
    threads,
)
from nnprobe.results.intervals import independent_count
from nnprobe.results.network import Network
from nnprobe.results.sweep import Sweep

THRESHOLD = 0.7  # The correlation from which a unit counts as found again.
_PAIRS = 128  # About how many pairs of members the overall recurrence is measured on.
_LEAST_REACH, _MOST_REACH = 2, 8
_LARGE_LAYER = 2**20  # Activations, from which each pairing is expensive.

T = TypeVar("T")


class MemberUnits(NamedTuple):
    """One member's units: their effects on the outputs, and which of them are live."""

    bars: Float[np.ndarray, "class unit"]
    influence: Float[np.ndarray, " unit"]
    live: Bool[np.ndarray, " unit"]


@dataclass(frozen=True, eq=False, repr=False)
class Consensus(Recurrence, ShownAsFigure):
    """What `consensus` returns: a `Recurrence` for the units of ``reference``, and more.

    Attributes:
        overall: The configuration's recurrence over all references, with its interval.
        overall_rotated: The same after a random rotation of each member's layer, which keeps what
            the layer represents and how often units fire, and destroys the units.
        overall_untrained: The same for the weights that training started from, if they are known.
        rotated: The reference's own `Recurrence` after those rotations.
        untrained: The reference's own before training, if its starting weights are known.
        templates: The mean raw template of each unit's partners, close or not, without the unit
            itself. None for a layer that does not lie over the input.
        spread: Their standard deviation.
        bars: The partners' mean effect on each output, in regression in the targets' units.
        bars_spread: Its standard deviation.
        matched: Those four over only the partners that reach ``threshold``.
        reference_templates: The units' own raw templates.
        reference_bars: Their own effects.
        input_spread: What `pictures` multiplies templates by: see `Templates`.
        influence: A unit's effect on the logits, as a share of the largest.
        names: The classes' or the targets' names.
        shared: ``"initialisation"`` or ``"data order"`` if all members have the same, else empty.
        diverged: How many members were left out.
        member_units: Each member's own bars, influence and live units, by seed.

    Example:
        >>> result = nnp.consensus(seeds, data.test.x)
        >>> result.table.shape[0], result.seeds
        (16, array([1, 2, 3]...))
    """

    figure = "consensus"

    overall: OverallRecurrence
    overall_rotated: OverallRecurrence
    overall_untrained: OverallRecurrence | None
    rotated: Recurrence
    untrained: Recurrence | None
    templates: Float[np.ndarray, "unit *input"] | None
    spread: Float[np.ndarray, "unit *input"] | None
    bars: Float[np.ndarray, "class unit"]
    bars_spread: Float[np.ndarray, "class unit"]
    matched: PartnerMeans
    reference_templates: Float[np.ndarray, "unit *input"] | None
    reference_bars: Float[np.ndarray, "class unit"]
    input_spread: Float[np.ndarray, "*input"] | None
    influence: Float[np.ndarray, " unit"]
    names: tuple[str, ...]
    shared: str
    diverged: int
    member_units: dict[int, MemberUnits]
    _reader: UnitReader
    _pairs: dict[tuple[int, int], Pairs]

    @property
    def reference(self) -> Network:
        """The network whose units were sought."""
        return self._reader.reference

    @property
    def layer(self) -> Layer:
        """The reference's layer."""
        return self._reader.layer

    @property
    def baseline(self) -> float:
        """The ``mean_recurrence`` before training. NaN if the starting weights are unknown."""
        return np.nan if self.untrained is None else self.untrained.mean_recurrence

    @property
    def rotated_baseline(self) -> float:
        """The ``mean_recurrence`` after the random rotations."""
        return self.rotated.mean_recurrence

    @property
    def headline(self) -> str:
        """The configuration's recurrence beside both nulls, in words."""
        text = (
            f"On average, {self.overall} of a seed's {self.layer.unit}s recur in any one other "
            f"seed; after a random rotation, {self.overall_rotated}"
        )
        before = f"; before training, {self.overall_untrained}" if self.overall_untrained else ""
        return f"{text}{before}."

    @property
    def note(self) -> str:
        """What the members share and what was left out, in words. Empty if nothing."""
        is_crossed = independent_count(seed_pairs(self._reader.stack)) < len(self.member_units)
        sentences = {
            f"All members share their {self.shared}.": self.shared,
            "Members that share an initialisation or a data order are not compared.": is_crossed,
            "The starting weights are unknown.": self.untrained is None,
            f"{self.diverged:,} diverged and left out.": self.diverged,
        }
        return " ".join(sentence for sentence, applies in sentences.items() if applies)

    @property
    def owners(self) -> tuple[str, str]:
        """Names for the reference and for the sweep, made of the axes on which they differ."""
        ours, theirs = distinguish([self.reference.axes, self._reader.stack.axes])
        return ours or "the reference", theirs

    @property
    def order(self) -> np.ndarray:
        """The live units: the most recurrent first, then the most similar."""
        return np.lexsort((-self.mean_similarity, -self.recurrence))[: self.live.sum()]

    @property
    def table(self) -> pd.DataFrame:
        """A row per unit of the reference."""
        names = ("live", "influence", "recurrence", "ci_low", "ci_high", "presence")
        columns = {name: getattr(self, name) for name in names}
        units = np.arange(len(self.live))
        return pd.DataFrame({"unit": units, **columns, "mean_similarity": self.mean_similarity})

    def pictures(self, templates: np.ndarray) -> np.ndarray:
        """Any of this result's raw templates or their spreads, as figures draw them."""
        return times_spread(templates, self.input_spread)

    def partner_templates(self, count: int) -> Float[np.ndarray, "seed unit *input"]:
        """The partners' raw templates in the first ``count`` seeds, as they enter the mean."""
        if self.templates is None:
            raise NotApplicable(f"{self.layer.name} has no templates over the input.")
        reader = self._reader
        ours, rows = reader.trained(reader.reference_row), self._rows(self.seeds)
        found = (
            matching.partner_weights(
                ours, reader.trained(row), self._pairs[reader.reference_row, row]
            )[0]
            for row in rows[: whole_number("The number of seeds", count)]
        )
        return np.array(list(found))

    @one_blas_thread()
    def pairings(
        self, seeds: int | Sequence[int], among: Sequence[int] | None = None
    ) -> dict[tuple[int, int], Pairs]:
        """`matches` as arrays over the units, by ``(seed, other_seed)``."""
        labels = self._reader.stack.members.seeds.tolist()
        rows, others = self._rows(seeds), self._rows(labels if among is None else among)
        read = functools.lru_cache(len(rows) + 1)(lambda row: self._reader.trained(row).profiles)
        more = Search(read, {})
        more.pairs = self._pairs
        wanted = [(row, other) for other in others for row in rows if row != other]
        return {(labels[row], labels[other]): more.pair(row, other) for row, other in wanted}

    def matches(
        self, seeds: int | Sequence[int], among: Sequence[int] | None = None
    ) -> pd.DataFrame:
        """A row for each unit of ``seeds`` and its partner in each other seed of the sweep.

        Every two seeds are paired directly, not through the reference, so the time grows with the
        product of their numbers. ``among`` limits the other seeds.
        """
        parts = []
        for (seed, other), (partners, similarity, _, signs) in self.pairings(seeds, among).items():
            units = np.flatnonzero(partners >= 0)
            columns = (seed, units, other, partners[units], similarity[units], signs[units] < 0)
            parts.append(np.broadcast_arrays(*columns))
        names = ["seed", "unit", "other_seed", "other_unit", "similarity", "flipped"]
        joined = map(np.concatenate, zip(*parts, strict=True)) if parts else [[]] * len(names)
        table = pd.DataFrame(dict(zip(names, joined, strict=True)))
        return table.sort_values(names[:3], ignore_index=True)

    def __repr__(self) -> str:
        return f"Consensus in {self.layer.name}: {self.headline} {self.note}".strip()

    def _rows(self, seeds: ArrayLike) -> list[int]:
        return [row_of(self._reader.stack, seed) for seed in np.atleast_1d(seeds).tolist()]


@one_blas_thread()
def consensus(
    sweep: Sweep,
    x: ArrayLike,
    *,
    layer: layers.LayerName | None = None,
    site: str | None = None,
    reference: int | Network | None = None,
    threshold: float = THRESHOLD,
    examples: int = matching.EXAMPLES,
) -> Consensus:
    """Look for each unit of a ``reference`` in one configuration's other ``ok`` members.

    Args:
        sweep: One configuration.
        x: Examples on which the units' activations are compared.
        layer: A layer's index or path. By default the first layer.
        site: In its place, any name from `sites`. Where that has heads, they are the units.
        reference: A seed of the sweep, by default its first, or any network with the same inputs,
            such as a narrower one.
        threshold: A unit recurs in a seed if its partner's activations correlate with its own by
            at least this much. At the default they share half their variance.
        examples: The most examples to use. More are thinned at random.

    Returns:
        Each unit's recurrence, and the configuration's over all references beside two nulls.

    Example:
        >>> result = nnp.consensus(seeds, data.test.x)
        >>> result.overall.mean > result.overall_untrained.mean
        True
    """
    threshold, examples = checked_threshold(threshold), whole_number("examples", examples, least=2)
    stack, diverged = ok_members(sweep, "consensus")
    choose = functools.partial(layers.choose, layer=layer, site=site, default=layers.first)
    reader = UnitReader.of(stack, reference, x, choose, examples)
    reference_row, rows = reader.reference_row, reader.rows_to_search()
    seeds, pairs, starts = stack.members.seeds, seed_pairs(stack), stack.initial_weights()

    is_large = reader.sample.positions.size * reader.sweep_layer.units > _LARGE_LAYER
    reach = int(np.clip(0 if is_large else _PAIRS // len(seeds), _LEAST_REACH, _MOST_REACH))
    read = _remembering(functools.partial(reader.trained, rotate=True), reference_row, reach)
    ours = read(reference_row)
    if not ours.live.any():
        raise NotApplicable(
            f"No unit of {reader.layer.name} in {reader.reference!r} both varies over x and "
            "affects the output. Choose another with reference=, or give more varied examples."
        )
    plan = search.plan(pairs, reach)
    trained = Search(lambda row: read(row).profiles, plan)
    rotated = Search(lambda row: _rotated_profiles(read(row)), plan)
    untrained = None
    if starts is not None:
        before = _remembering(
            lambda row: reader.untrained(row, starts).profiles, reference_row, reach
        )
        untrained = Search(before, plan)
    knows_start = reference_row != search.OUTSIDE or 0 in reader.reference.snapshots

    def visit(kind: Search | None, row: int) -> None:
        if kind and row in rows and (knows_start or kind is not untrained):
            kind.pair(reference_row, row)
        if kind:
            kind.visit(row)

    every, matched, member_units = PartnerTotals(), PartnerTotals(), {}
    with threads() as workers:
        for row in plan:
            meanwhile, theirs = workers.submit(visit, untrained, row), read(row)
            member_units[int(seeds[row])] = MemberUnits(theirs.bars, theirs.influence, theirs.live)
            visit(trained, row)
            visit(rotated, row)
            if row in rows:
                found = trained.pair(reference_row, row)
                weights = matching.partner_weights(ours, theirs, found)
                every.add(*weights, found.partners >= 0)
                matched.add(*weights, found.similarity >= threshold)
            meanwhile.result()

    def of_reference(kind: Search) -> Recurrence:
        return kind.recurrence(
            reference_row, rows, seeds, independent_count(pairs[:, rows]), threshold
        )

    is_fixed = (pairs == pairs[:, :1]).all(1) & (len(seeds) > 1)
    return Consensus(
        **vars(of_reference(trained)),
        overall=trained.overall(seeds, pairs, threshold),
        overall_rotated=rotated.overall(seeds, pairs, threshold),
        overall_untrained=untrained.overall(seeds, pairs, threshold) if untrained else None,
        rotated=of_reference(rotated),
        untrained=of_reference(untrained) if untrained and knows_start else None,
        **every.means()._asdict(),
        matched=matched.means(),
        reference_templates=ours.templates.weights if ours.templates else None,
        reference_bars=ours.bars,
        input_spread=ours.templates.input_spread if ours.templates else None,
        influence=ours.influence,
        names=stack.task.output_names,
        shared=" and ".join(np.array(["initialisation", "data order"])[is_fixed]),
        diverged=diverged,
        member_units=member_units,
        _reader=reader,
        _pairs=trained.pairs,
    )


def checked_threshold(threshold: float) -> float:
    """The correlation from which a unit counts as found, as a user gave it."""
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 < threshold <= 1:
        raise NnprobeError(f"threshold is a correlation above 0 and up to 1, not {threshold!r}.")
    return float(threshold)


def _remembering(read: Callable[[int], T], always: int, reach: int) -> Callable[[int], T]:
    """``read`` with a cache of the row ``always``, and of the recent rows that are paired again."""
    pinned, recent = functools.cache(read), functools.lru_cache(2 * reach + 2)(read)
    return lambda row: pinned(row) if row == always else recent(row)


def _rotated_profiles(units: Units) -> Profiles:
    assert units.rotated is not None
    return units.rotated
