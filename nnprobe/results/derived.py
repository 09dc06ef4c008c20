"""Stacks made from networks or from other stacks, with no training."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import jax
import numpy as np

from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.models import description
from nnprobe.results import holdout, metrics, running, scoring
from nnprobe.results.forward import padded
from nnprobe.results.members import MemberArrays
from nnprobe.results.network import Network
from nnprobe.results.settings import Description, Settings
from nnprobe.results.stack import Stack
from nnprobe.tasks.losses import UNSAVED_LOSS
from nnprobe.tasks.measures import Measures
from nnprobe.tasks.split_metrics import SplitMetric
from nnprobe.tasks.task import Task
from nnprobe.trees import finite_rows, stacked, take_rows

_VALUES_AT_ONCE = 2**23
_EXAMPLES_TO_CHECK = 64


def from_networks(networks: Sequence[Network]) -> Stack:
    """Networks of one shape, as the seeds 0, 1, …"""
    networks = running.with_shared_edits(networks)
    first = _check_alike(networks, "from_networks")
    weights = stacked([(net.params, net.state) for net in networks])
    steps = sorted(set.intersection(*(set(net.snapshots) for net in networks)))
    snapshots = {step: stacked([net.snapshots[step] for net in networks]) for step in steps}
    seeds = np.arange(len(networks), dtype=np.int32)
    members = MemberArrays(
        seeds,
        seeds,
        seeds,
        weights[0],
        weights[1],
        ~finite_rows(weights),
        {},
        snapshots,
        {},
        None,
        {},
    )
    held_out = {
        data: min(
            (net.held_out.get(data, share) for net in networks),
            key=lambda s: np.inf if s is None else s,
        )
        for other in networks
        for data, share in other.held_out.items()
    }
    learned = holdout.union([net.learned for net in networks])
    loss = first.loss if all(net.loss == first.loss for net in networks) else None
    prototype = first.replace(axes={}, snapshots={}, held_out=held_out, learned=learned, loss=loss)
    return Stack(({},), prototype, members)


def at(stack: Stack, step: int) -> Stack:
    """Its members at a snapshot, with the history and the snapshots up to there."""
    members, steps = stack.members, stack.steps
    stack.network(0).at(step)
    weights, rows = members.snapshots[step], int((steps <= step).sum())
    history = {name: values[:, :rows] for name, values in members.history.items()}
    failed = ~finite_rows([*weights, history.get("train_loss", members.seeds)]) & members.diverged
    members = members._replace(
        params=weights[0],
        state=weights[1],
        diverged=failed,
        history=history,
        snapshots={kept: pair for kept, pair in members.snapshots.items() if kept <= step},
    )
    return _derived(stack, members, f"at {step}", steps=int(step))


def mapped(stack: Stack, function: Callable[[Network], Network]) -> Stack:
    """Its members put through a function. The diverged ones are spared that."""
    members, ok = stack.members, np.flatnonzero(~stack.members.diverged)
    results = [function(stack.network(member)) for member in ok.tolist()] or [stack.network(0)]
    results = list(running.with_shared_edits(results))
    first = _check_alike(results, "map")
    weights = stacked([(net.params, net.state) for net in results])
    weights = take_rows(weights, np.maximum(np.cumsum(~members.diverged) - 1, 0))
    for leaf in jax.tree.leaves(weights[0]):
        leaf[members.diverged] = np.nan
    members = members._replace(
        params=weights[0],
        state=weights[1],
        diverged=~finite_rows(weights),
        history={},
        snapshots={},
        initial=None,
    )
    # A function may build its network anew, which then does not know its past.
    before = stack.prototype
    prototype = first.replace(
        axes={},
        snapshots={},
        held_out={**before.held_out, **first.held_out},
        learned=holdout.union([before.learned, *(net.learned for net in results)]),
        loss=first.loss or before.loss,
    )
    stack = stack.replace(prototype=prototype)
    return _derived(stack, members, "map", model=Description(**description.describe(first.model)))


def scored(stack: Stack, data: Dataset) -> Stack:
    """The stack with its scores on ``data``, which is split as it was for training."""
    net, members, data = stack.prototype, stack.members, stack.data_from(data)
    task = check_fits(net, data, "These networks were")
    net = net.sized_for(data.train.x)
    # Networks from elsewhere may have learned any row of the training split.
    share = net.held_out.get(data.fingerprint, 0 if data.validation is None else None)
    share = 0 if holdout.validates_on_learned(net.held_out, data, share) else share
    splits, _, held, test_set = holdout.splits_of(data, share, net.encoding, net.learned)
    examples, scaling = scoring.as_examples(splits, task, stack.scaling)
    loss = None if net.loss == UNSAVED_LOSS else net.loss or task.default_loss
    loss = task.default_loss if loss == "cross_entropy" else loss  # `output` may have been changed.
    measures = Measures(net.adapter, task, scaling, loss, _metrics(stack))
    function = jax.vmap(functools.partial(scoring.score_block, measures), (0, None, None))
    is_ours = not callable(loss) and not measures.metrics
    key = ("score", task, scaling, loss)
    score = net.adapter.compiled(key, function) if is_ours else jax.jit(function)

    count = len(members.seeds)
    block = scoring.block_size(measures, examples)
    cost = block * net.adapter.values_per_example
    size = math.ceil(count / math.ceil(count / max(1, _VALUES_AT_ONCE // cost)))
    groups = (slice(first, min(first + size, count)) for first in range(0, count, size))
    weights = (jax.device_put(padded((members.params, members.state), g, size)) for g in groups)
    parts = [scoring.scores(measures, score, block, group, examples) for group in weights]
    scores = {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}
    kept = {
        name: values for name, values in members.scores.items() if not metrics.is_of_split(name)
    }
    return stack.replace(
        members=members._replace(scores=kept | scores),
        validation_indices=held,
        test_set=test_set,
        settings=_noted(stack, "score"),
        guessing=scoring.guessing(task, splits),
    )


def _metrics(stack: Stack) -> Mapping[str, Callable]:
    """The metrics that it was trained with. A loaded run can rebuild only the built-in ones."""
    described = (
        stack.settings.metrics.arguments if stack.settings and stack.settings.metrics else {}
    )
    built_in = {name: SplitMetric(kind, stack.output) for name, kind in described.items()}
    return stack.code.get("metrics", built_in)


def measured(stack: Stack, functions: Mapping[str, Callable[[Network], float]]) -> Stack:
    """The stack with further metrics. The diverged members get NaN."""
    found = {name: np.full(len(stack.members.seeds), np.nan) for name in functions}
    for member in np.flatnonzero(~stack.members.diverged).tolist():
        net = stack.network(member)
        for name, function in functions.items():
            value = np.asarray(function(net))
            if value.size != 1 or not isinstance(value.item(), Real):
                raise NnprobeError(f"The metric {name!r} must give one number, not {value!r:.60}.")
            found[name][member] = value.item()
    members = stack.members._replace(scores=stack.members.scores | found)
    return stack.replace(members=members, settings=_noted(stack, "measure"))


def check_fits(net: Network, data: Any, subject: str, *, any_labels: bool = False) -> Task:
    """The network's task on this data, which is refused if its inputs or labels are others."""
    if not isinstance(data, Dataset):
        raise NnprobeError(f"Expected a Dataset, not {type(data).__name__}.")
    net.inputs(data.train.x[:_EXAMPLES_TO_CHECK])
    task = net.task if any_labels else net.task.for_data(data, subject)
    if net.features and data.features and net.features != data.features:
        raise NnprobeError(
            f"{subject} trained on the features {net.features}, but the data has {data.features}. "
            "If that is meant, use network.replace(features=data.features)."
        )
    return task


def _derived(stack: Stack, members: MemberArrays, how: str, **changes: Any) -> Stack:
    settings = _noted(stack, how)
    members = members._replace(scores={}, training={})
    return stack.replace(
        members=members,
        test_set=None,
        settings=settings and settings.replace(**changes),
        guessing={},
    )


def _noted(stack: Stack, how: str) -> Settings | None:
    """The settings, saying that the stack is no longer what they alone would give."""
    return stack.settings and stack.settings.replace(derived=[*stack.settings.derived, how])


def _check_alike(networks: Sequence[Any], caller: str) -> Network:
    """The first of the networks, if they differ only in their weights."""
    if not networks or not all(isinstance(net, Network) for net in networks):
        found = next((type(net).__name__ for net in networks if not isinstance(net, Network)), None)
        raise NnprobeError(f"{caller} needs Networks, but got {found or 'none'}.")
    for index, net in enumerate(networks[1:], 1):
        for difference in _differences(networks[0], net):
            raise NnprobeError(
                f"{caller} needs networks that differ only in their weights, but networks 0 and "
                f"{index} differ in {difference}."
            )
    return networks[0]


def _differences(a: Network, b: Network) -> Iterator[str]:
    if a.adapter is not b.adapter:
        shapes = [jax.tree.map(np.shape, net.params) for net in (a, b)]
        if a.input_shape != b.input_shape:
            yield f"their input shape: {a.input_shape} and {b.input_shape}"
        if shapes[0] != shapes[1]:
            yield f"their shape: {shapes[0]} and {shapes[1]}"
        if a.adapter.fingerprint is None or a.adapter.fingerprint != b.adapter.fingerprint:
            models = [description.describe(net.model) for net in (a, b)]
            yield "what their models compute: " + " and ".join(
                f"{model['name']} with {model['arguments']}" for model in models
            )
    for name in ("classes", "output", "features", "scaling", "target_scaling"):
        first, second = getattr(a, name), getattr(b, name)
        if first != second:
            yield f"their {name}: {first!r:.200} and {second!r:.200}"
