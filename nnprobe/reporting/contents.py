"""All that a report holds, as blocks by name, within the room that a page has.

The page reads ``index`` at once, and the other blocks when a view needs them: ``examples``,
and for configuration C and seed S ``configuration-C``, ``member-C-S``, ``weights-C-S`` and
``film-C-S``.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import nnprobe
from nnprobe.data.dataset import Dataset
from nnprobe.probes.consensus import THRESHOLD, Consensus
from nnprobe.reporting import examples
from nnprobe.reporting.blocks import pack
from nnprobe.reporting.confusions import confusions
from nnprobe.reporting.data_check import difference, scored_elsewhere
from nnprobe.reporting.data_description import describe_data
from nnprobe.reporting.embedding import embed
from nnprobe.reporting.films import films
from nnprobe.reporting.overview import overview
from nnprobe.reporting.recurrence import recurring_units, seeds_consensus
from nnprobe.reporting.regression import errors
from nnprobe.reporting.units import input_spread, units
from nnprobe.reporting.weights import is_runnable
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep

# Bytes of the page. The weights' share is in embedding.py, and the examples get what is left.
_PAGE = 14_500_000
_LEAST_FOR_EXAMPLES = 300_000
_LEAST_FOR_FILMS, _MOST_FOR_FILMS = 800_000, 2_500_000
_FOR_CONSENSUS = 1_000_000
_MOST_SEED_ANSWERS = 1_000_000  # Numbers, in the confusions or errors of all single seeds.


class Probed(NamedTuple):
    """What the page shows of a configuration's seeds together, and of each embedded member."""

    together: dict[str, Any]
    members: list[dict[str, Any]]
    consensus: Consensus | None


def contents(
    sweep: Sweep, data: Dataset, advance: Callable[[int, int], object]
) -> tuple[dict[str, str], Consensus | None]:
    """The blocks, and the best configuration's consensus. ``advance`` is told of the progress."""
    was_scored, sweep = sweep.is_scored, _scored(sweep, data)
    stacks, ranking = sweep.stacks, sweep.ranking()
    fitting = [at for at in ranking if difference(stacks[at], data) is None]
    is_elsewhere, described = scored_elsewhere(sweep, data), describe_data(data, sweep)
    plane = described["plane"]
    embedded = embed(stacks, fitting, plane and np.array(plane["limits"]))
    answers_of_a_seed = min(len(data.classes), 20) ** 2 if data.classes else 48
    by_seed = len(sweep) * answers_of_a_seed <= _MOST_SEED_ANSWERS

    index = overview(sweep, data, is_elsewhere)
    blocks, trees, consensus = {}, {}, None
    for at, (stack, rows) in enumerate(zip(stacks, embedded, strict=True)):
        advance(at, len(stacks) + 1)
        probed = Probed({}, [], None)
        if at in fitting and not stack.members.diverged.all():
            probed = _probe(stack, data, list(rows), len(fitting), by_seed=by_seed)
        consensus = probed.consensus if at == ranking[0] else consensus
        seeds = stack.members.seeds[list(rows)].tolist()
        for seed, weights, member in zip(seeds, rows.values(), probed.members, strict=True):
            blocks[f"weights-{at}-{seed}"], trees[f"member-{at}-{seed}"] = weights, member
        trees[f"configuration-{at}"] = probed.together
        index["configurations"][at] |= {
            "embedded": seeds,
            "fitsData": at in fitting,
            "isOnOtherData": is_elsewhere[at],
            "isRunnable": is_runnable(stack),
            "hasUnits": bool(probed.consensus or any(each["layers"] for each in probed.members)),
        }
    advance(len(stacks), len(stacks) + 1)

    choices = examples.choices(data)
    wanted = examples.by_need(choices, trees, len(data.test.y))
    for agreement in filter(None, (tree.get("agreement") for tree in trees.values())):
        agreement["ballots"] = {name: rows[wanted] for name, rows in agreement["ballots"].items()}
    blocks |= {name: pack(tree) for name, tree in trees.items()}

    spare = _room_left(blocks) - examples.exact_bytes(data, wanted) * len(wanted)
    rows_to_film = {at: list(embedded[at]) for at in fitting}
    filmed = films(stacks, rows_to_film, data, np.clip(spare, _LEAST_FOR_FILMS, _MOST_FOR_FILMS))
    blocks |= {f"film-{at}-{seed}": block for (at, seed), block in filmed.items()}
    for at, configuration in enumerate(index["configurations"]):
        configuration["filmed"] = [seed for owner, seed in filmed if owner == at]

    index |= described | {
        "choices": choices,
        "wasScoredHere": not was_scored,
        "hasEverySeedsAnswers": by_seed and len(fitting) == len(stacks),
        "threshold": THRESHOLD,
        "environment": sweep.environment,
        "version": nnprobe.__version__,
    }
    blocks["index"] = pack(index)
    room = max(_room_left(blocks), _LEAST_FOR_EXAMPLES)
    blocks["examples"] = examples.examples(data, wanted, room, described["image"])
    advance(len(stacks) + 1, len(stacks) + 1)
    return blocks, consensus


def _scored(sweep: Sweep, data: Dataset) -> Sweep:
    stacks = [
        (each if each.is_scored else each.score(data)).stacks[0] for each in sweep.configurations
    ]
    return Sweep(stacks, sweep.timings, sweep.environment)


def _room_left(blocks: dict[str, str]) -> int:
    return _PAGE - sum(map(len, blocks.values()))


def _probe(stack: Stack, data: Dataset, rows: list[int], sharers: int, *, by_seed: bool) -> Probed:
    """``sharers`` is the number of configurations among which the room is divided."""
    # Every Network taken from the stack would copy the snapshots in vain.
    members = stack.members._replace(
        snapshots={}, training={}, initial=stack.members.initial or stack.members.snapshots.get(0)
    )
    stack = stack.replace(members=members)
    together, answers = (confusions if data.classes else errors)(stack, rows, data, by_seed=by_seed)
    consensus = seeds_consensus(stack, data.test.x, sharers)
    together |= {
        "spread": input_spread(stack.prototype),
        "consensus": consensus and recurring_units(consensus, data, _FOR_CONSENSUS // sharers),
    }
    layers = units([stack.network(row) for row in rows], data, consensus)
    each = [own | {"layers": shown} for own, shown in zip(answers, layers, strict=True)]
    return Probed(together, each, consensus)
