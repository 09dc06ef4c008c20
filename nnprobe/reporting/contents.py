"""A report's data as named blocks, within the page's size limit.

The page reads ``index`` at once, and the other blocks when a view needs them: ``examples``,
and for configuration C and seed S ``configuration-C``, ``member-C-S``, ``weights-C-S`` and
``film-C-S``. Those of heads and positions begin with ``sequences``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import nnprobe
from nnprobe.data.dataset import Dataset
from nnprobe.probes.deeper.attribution import line_points
from nnprobe.probes.seeds.consensus import THRESHOLD
from nnprobe.reporting import examples
from nnprobe.reporting.data_check import difference, scored_elsewhere
from nnprobe.reporting.data_description import changed_fills, describe_data
from nnprobe.reporting.embedding import embed
from nnprobe.reporting.films import films
from nnprobe.reporting.overview import overview
from nnprobe.reporting.probing import probe_all
from nnprobe.reporting.sequences import sequences
from nnprobe.reporting.weights import is_runnable
from nnprobe.results.sweep import Sweep
from nnprobe.web.blocks import pack

# Bytes of the page. The scores come first, then weights and films; examples get what is left.
_PAGE = 14_500_000
_FOR_SCORES_AND_WEIGHTS, _LEAST_FOR_WEIGHTS = 11_500_000, 1_000_000
_LEAST_FOR_FILMS, _MOST_FOR_FILMS = 800_000, 1_500_000
_LEAST_FOR_EXAMPLES = 300_000
_MOST_SEED_ANSWERS = 500_000  # Numbers, in the confusions or errors of all single seeds.


def contents(
    sweep: Sweep,
    data: Dataset,
    advance: Callable[[int, int], object],
    on_probe: Callable[[Any], object],
) -> dict[str, str]:
    """The blocks. ``advance`` gets the progress, and ``on_probe`` the best configuration's
    consensus and head scores.
    """
    stages = len(sweep.stacks) + 1
    advance(0, stages)
    was_scored, sweep = sweep.is_scored, _scored(sweep, data)
    stacks, ranking = sweep.stacks, sweep.ranking()
    index = overview(sweep, data, scored_elsewhere(sweep, data)) | describe_data(data, sweep)
    has_views = bool(index["classes"] or index["targets"])  # They need one label for each example.
    fitting = [at for at in ranking if has_views and difference(stacks[at], data) is None]
    values_per_seed = max(min(len(index["classes"] or ()), 20) ** 2, 48)
    by_seed = len(sweep) * values_per_seed <= _MOST_SEED_ANSWERS

    limits = index["plane"] and np.array(index["plane"]["limits"])
    blocks, views = sequences(stacks, ranking, data, on_probe)
    embedded = embed(stacks, fitting, limits, _room_for_weights(index, blocks, len(fitting), data))
    rows = {at: list(embedded[at]) for at in fitting}
    trees, splits = {}, examples.shown_splits(sweep, data, index["classes"])
    probes = probe_all(stacks, rows, data, splits, by_seed=by_seed)
    for done, (at, probed) in enumerate(probes, 1):
        seeds = stacks[at].members.seeds[list(embedded[at])].tolist()
        for seed, weights, member in zip(seeds, embedded[at].values(), probed.members, strict=True):
            blocks[f"weights-{at}-{seed}"], trees[f"member-{at}-{seed}"] = weights, member
        trees[f"configuration-{at}"] = probed.together
        index["configurations"][at] |= {
            "embedded": seeds,
            "fitsData": at in rows,
            "fills": changed_fills(stacks[at], data),
            "isRunnable": is_runnable(stacks[at]),
            "hasUnits": bool(probed.consensus or any(each["layers"] for each in probed.members)),
            **views.get(at, {}),
        }
        if at == ranking[0] and probed.consensus:
            on_probe(probed.consensus)
        advance(done, stages)

    choices = examples.choices(data) if has_views else np.arange(1)
    sizes = {name: len(split.y) for name, split in splits.items()}
    dots = index["scatter"]["positions"] if index["scatter"] else choices
    wanted = examples.by_need(choices, trees, dots, sum(sizes.values()))
    for agreement in filter(None, (tree.get("agreement") for tree in trees.values())):
        agreement["ballots"] = {name: each[wanted] for name, each in agreement["ballots"].items()}
    blocks |= {name: pack(tree) for name, tree in trees.items()}

    spare = _room_left(blocks) - examples.exact_bytes(data.test.x, np.arange(sizes["test"])) * len(
        wanted
    )
    filmed = films(stacks, rows, data, np.clip(spare, _LEAST_FOR_FILMS, _MOST_FOR_FILMS))
    blocks |= {f"film-{at}-{seed}": block for (at, seed), block in filmed.items()}
    for at, configuration in enumerate(index["configurations"]):
        configuration["filmed"] = [seed for owner, seed in filmed if owner == at]

    index |= {
        "choices": choices,
        "splits": list(sizes.items()),
        "wasScoredHere": not was_scored,
        "hasEverySeedsAnswers": by_seed and len(fitting) == len(stacks),
        "threshold": THRESHOLD,
        "linePoints": line_points().tolist(),
        "environment": sweep.environment,
        "version": nnprobe.__version__,
    }
    blocks["index"] = pack(index)
    if has_views:
        room = max(_room_left(blocks), _LEAST_FOR_EXAMPLES)
        blocks["examples"] = examples.examples(data, splits, wanted, room, index["image"])
    advance(stages, stages)
    return blocks


def _scored(sweep: Sweep, data: Dataset) -> Sweep:
    each = [part if part.is_scored else part.score(data) for part in sweep.configurations]
    return Sweep([part.stacks[0] for part in each], sweep.timings, sweep.environment)


def _room_for_weights(
    index: dict[str, Any], blocks: dict[str, str], configurations: int, data: Dataset
) -> int:
    votes = 15_000 + 4 * min(len(data.test.y), 10_000)  # About one configuration's, with its cells.
    room = _FOR_SCORES_AND_WEIGHTS - len(pack(index)) - configurations * votes
    return max(room - sum(map(len, blocks.values())), _LEAST_FOR_WEIGHTS)


def _room_left(blocks: dict[str, str]) -> int:
    return _PAGE - sum(map(len, blocks.values()))
