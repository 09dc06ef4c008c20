"""Every probe that the page shows, run once for each configuration."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from nnprobe import limits
from nnprobe.data.dataset import Dataset, Split
from nnprobe.errors import NotApplicable
from nnprobe.probes.seeds.consensus import Consensus
from nnprobe.reporting.confusions import confusions
from nnprobe.reporting.data_description import changed_points
from nnprobe.reporting.recurrence import recurring_units, seeds_consensus
from nnprobe.reporting.regression import errors
from nnprobe.reporting.units import input_spread, units
from nnprobe.reporting.weights import is_runnable
from nnprobe.results.stack import Stack

_CONSENSUS_BYTES = 1_000_000  # Of the page, shared among the configurations.
_MOST_THREADS = 4
# Larger networks and outputs are probed one configuration at a time, to save memory.
_SMALL_NETWORK, _SMALL_ANSWERS = 20_000, 2**22


class Probed(NamedTuple):
    """What the page shows of a configuration's seeds together, and of each embedded member."""

    together: dict[str, Any]
    members: list[dict[str, Any]]
    consensus: Consensus | None


def probe_all(
    stacks: Sequence[Stack],
    rows: Mapping[int, Sequence[int]],
    data: Dataset,
    splits: Mapping[str, Split],
    *,
    by_seed: bool,
) -> Iterator[tuple[int, Probed]]:
    """Each configuration's position and results. ``rows`` has the embedded members to probe.

    With ``by_seed``, the other seeds get the counts or the sizes of their errors too.
    """

    def probe(at: int) -> Probed:
        if at not in rows or stacks[at].members.diverged.all():
            return Probed({}, [], None)
        return _probe(stacks[at], rows[at], data, splits, len(rows), by_seed=by_seed)

    is_small = all(
        model.values_per_example <= _SMALL_NETWORK
        and model.outputs * len(data.test.y) <= _SMALL_ANSWERS
        for model in (stack.prototype.adapter for stack in stacks)
    )
    # The largest go first, so that no core is left with one of them at the end.
    sizes = [stack.prototype.adapter.values_per_example for stack in stacks]
    order = sorted(range(len(stacks)), key=lambda at: -sizes[at])
    with ThreadPoolExecutor(min(limits.cores(), _MOST_THREADS) if is_small else 1) as pool:
        yield from zip(order, pool.map(probe, order), strict=True)


def _probe(
    stack: Stack,
    rows: Sequence[int],
    data: Dataset,
    splits: Mapping[str, Split],
    configurations: int,
    *,
    by_seed: bool,
) -> Probed:
    """The page's room for consensus is divided among so many ``configurations``."""
    # Every Network taken from the stack would copy the snapshots in vain.
    initial = stack.members.initial or stack.members.snapshots.get(0)
    stack = stack.replace(
        members=stack.members._replace(snapshots={}, training={}, initial=initial)
    )
    points, data = changed_points(stack, data), data.with_encoding(stack.prototype.encoding)
    splits = {name: data.splits[name] for name in splits}
    together: dict[str, Any] = {}
    answers: list[dict[str, Any]] = [{} for _ in rows]
    for probe in (confusions, errors):  # Each refuses a task that it does not apply to.
        with contextlib.suppress(NotApplicable):
            together, answers = probe(stack, rows, splits, by_seed=by_seed)
    consensus = seeds_consensus(stack, data.test.x, configurations)
    together |= {
        "points": points,
        "spread": input_spread(stack.prototype),
        "inputMean": stack.prototype.input_mean if is_runnable(stack) else None,
        "consensus": consensus
        and recurring_units(consensus, data, _CONSENSUS_BYTES // configurations),
    }
    layers = units([stack.network(row) for row in rows], data, consensus)
    each = [member | {"layers": shown} for member, shown in zip(answers, layers, strict=True)]
    return Probed(together, each, consensus)
