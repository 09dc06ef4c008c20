"""One layer of a reference and of a configuration's members, read on the same examples."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

import jax
import numpy as np
from numpy.typing import ArrayLike

from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.models.wiring import Layer
from nnprobe.probes.seeds import matching, search
from nnprobe.probes.seeds.matching import MatchingExamples, Units
from nnprobe.probes.shared.members import seed_pairs
from nnprobe.results.network import Network
from nnprobe.results.stack import Stack
from nnprobe.trees import Tree


@dataclass(frozen=True, eq=False)
class UnitReader:
    """Reads members' units by their rows. A reference that is no member has `search.OUTSIDE`."""

    stack: Stack
    reference: Network
    reference_row: int
    layer: Layer
    sweep_layer: Layer
    sample: MatchingExamples

    @classmethod
    def of(
        cls,
        stack: Stack,
        reference: int | Network | None,
        x: ArrayLike,
        choose: Callable[[Network], Layer],
        examples: int,
    ) -> "UnitReader":
        """The reader for `consensus`'s arguments."""
        stack = stack.replace(prototype=stack.prototype.sized_for(x))
        if isinstance(reference, Network):
            reference = reference.sized_for(x)
            row = _row_with_weights(stack, reference)
        else:
            row = 0 if reference is None else row_of(stack, reference)
            reference = stack.network(row)
        ours, theirs = _comparable_layers(reference, stack.network(0), choose)
        widest = max(ours, theirs, key=lambda each: each.units)
        sample = matching.sample(reference, x, widest, examples)
        return cls(stack, reference, row, ours, theirs, sample)

    def trained(self, row: int, *, rotate: bool = False) -> Units:
        """A member's or the reference's units. The random rotation depends on the seed."""
        if row == search.OUTSIDE:
            net, layer, stream = self.reference, self.layer, [0]
        else:
            label = int(self.stack.members.seeds[row]) % 2**32
            net, layer, stream = self.stack.network(row), self.sweep_layer, [1, label]
        rotation = np.random.default_rng(stream) if rotate else None
        return matching.read_units(net, self.sample, layer, rotation)

    def untrained(self, row: int, starts: tuple[Tree, Tree]) -> Units:
        """The same before training, given the members' stacked starting variables."""
        if row == search.OUTSIDE:
            return matching.read_units(self.reference.at(0), self.sample, self.layer)
        params, state = jax.tree.map(lambda leaf: leaf[row], starts)
        net = self.stack.network(row).replace(params=params, state=state)
        return matching.read_units(net, self.sample, self.sweep_layer)

    def rows_to_search(self) -> list[int]:
        """The other members, less any that share a seed with the reference, if some remain."""
        pairs, axes = seed_pairs(self.stack), self.reference.axes
        others = np.arange(pairs.shape[1]) != self.reference_row
        if not others.any():
            raise NotApplicable(
                "consensus needs a second seed that did not diverge. Train with seeds=8 or more."
            )
        named = [axes.get(kind, axes.get("seed")) for kind in ("init_seed", "order_seed")]
        reference_seeds = (
            np.array(named)
            if self.reference_row == search.OUTSIDE
            else pairs[:, self.reference_row]
        )
        unrelated = others & search.unrelated(reference_seeds, pairs)
        return np.flatnonzero(unrelated if unrelated.any() else others).tolist()


def row_of(stack: Stack, seed: object) -> int:
    """The position among the members of the one with this ``seed``."""
    seeds = stack.members.seeds.tolist()
    if not isinstance(seed, Integral) or seed not in seeds:
        raise NnprobeError(
            f"Expected the seed of an ok member, such as {seeds[0]}, but got {seed!r}. "
            "sweep.members lists each seed's status."
        )
    return seeds.index(seed)


def _row_with_weights(stack: Stack, net: Network) -> int:
    """The row of a member with ``net``'s weights, preferably with its seed, or `search.OUTSIDE`."""
    members = stack.members
    stacked, leaves = (jax.tree.leaves((each.params, each.state)) for each in (members, net))
    is_alike = type(net.model) is type(stack.model)
    if (
        not is_alike
        or net.adapter.edits != stack.prototype.adapter.edits
        or len(stacked) != len(leaves)
    ):
        return search.OUTSIDE
    rows = np.argsort(members.seeds != net.axes.get("seed"), kind="stable").tolist()
    same = (r for r in rows if all(map(np.array_equal, (leaf[r] for leaf in stacked), leaves)))
    return next(same, search.OUTSIDE)


def _comparable_layers(
    reference: Network, member: Network, choose: Callable[[Network], Layer]
) -> tuple[Layer, Layer]:
    ours, theirs = choose(reference), choose(member)
    kinds = []
    for net, chosen in ((reference, ours), (member, theirs)):
        wiring = net.adapter.wiring
        is_logits = wiring.unmarked(wiring.values[chosen.site]) == wiring.unmarked(
            wiring.graph.top.outputs[0]
        )
        if is_logits or (chosen.is_last and chosen.index == len(wiring.layers) - 1):
            raise NotApplicable(
                f"consensus matches hidden units, but {chosen.name} gives the logits: its units "
                "are the same outputs in every seed."
            )
        shown = matching.input_templates(net, chosen)
        kinds.append(
            {
                "input shape": net.input_shape,
                "classes": net.classes,
                "number of outputs": net.adapter.outputs,
                "feature map": chosen.shape[:-1],
                "template shape": None if shown is None else shown.weights.shape[1:],
            }
        )
    for what, wanted in kinds[1].items():
        if kinds[0][what] != wanted:
            raise NotApplicable(
                f"The reference and the sweep need the same {what}, but they have "
                f"{kinds[0][what]} and {wanted}. cka_matrix compares layers of any kind."
            )
    return ours, theirs
