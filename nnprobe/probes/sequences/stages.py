"""A forward pass cut at some sites, so that it can be taken up again at any of them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from nnprobe.models import edits, tracing
from nnprobe.models.adapter import Adapter
from nnprobe.models.graph import Block, run_block
from nnprobe.trees import Weights


class Stage(NamedTuple):
    """The operations up to one site, or up to the logits. Equal stages share one compilation.

    Attributes:
        function: From the weights that it reads and the values carried so far to those carried
            on, of which the site's is first. Carried values have a first axis for several runs.
        leaves: Which of the weights it reads.
    """

    function: Callable
    leaves: list[int]


class Stages(NamedTuple):
    """All of them, and the size of the largest array that one run makes."""

    stages: list[Stage]
    largest: int

    def bound(self, weights: Weights) -> list[Callable[[list[Any]], list[Any]]]:
        """Each stage's function, with one network's weights."""
        state = dict(weights[1])
        member = state.pop(edits.MEMBER, np.int32(0))
        leaves = jax.device_put([*jax.tree.leaves((weights[0], state)), member])
        return [functools.partial(f, [leaves[n] for n in used]) for f, used in self.stages]


@functools.lru_cache(maxsize=4)
def stages(model: Adapter, shape: tuple[int, ...], names: tuple[str, ...]) -> Stages:
    """The pass for inputs of this shape, with a stage that ends at each site and one after them."""
    wiring = model.wiring_for(shape)
    graph, top = wiring.graph, wiring.graph.top
    operations = [each for each in top.operations if graph.needed.intersection(each.outputs)]
    made_at = {value: n for n, each in enumerate(operations) for value in each.outputs}
    last_use = {value: n for n, each in enumerate(operations) for value in each.inputs}
    ends = [*(wiring.values[name] for name in names), top.outputs[0]]
    last_use[ends[-1]] = len(operations)
    *weights, x = top.inputs

    def stage(block: Block, used: list[int], carried: list[int]) -> Stage:
        made = {value for each in block.operations for value in each.outputs}

        def run(leaves: list[Any], values: list[Any]) -> list[Any]:
            changes = {n: f for n, f in model.changes(wiring, leaves[-1]).items() if n in made}
            given = zip([*leaves[:-1], *values], block.inputs, strict=True)
            inputs = [array.astype(graph.avals[value].dtype) for array, value in given]
            return run_block(block, inputs, (), changes, ())[0]

        leaves = [*(graph.avals[weights[n]] for n in used), jax.ShapeDtypeStruct((), np.int32)]
        program = tracing.trace(run, leaves, [graph.avals[value] for value in carried])
        key = "stage", tracing.fingerprint([program]) or run
        return Stage(model.compiled(key, jax.vmap(run, (None, 0))), [*used, -1])

    found, start, carried = [], 0, [x]
    for end in ends:
        stop = max(start, made_at[end] + 1)
        part = operations[start:stop]
        read = list(dict.fromkeys(value for each in part for value in each.inputs))
        used = [weights.index(value) for value in read if value in weights]
        alive = [v for v in (x, *made_at) if made_at.get(v, -1) < stop <= last_use.get(v, -1)]
        outputs = list(dict.fromkeys([end, *alive]))
        constants = {value: top.constants[value] for value in read if value in top.constants}
        block = Block([*(weights[n] for n in used), *carried], constants, part, outputs)
        found.append(stage(block, used, carried))
        start, carried = stop, outputs
    return Stages(found, _largest(operations, graph.avals, x))


def _largest(operations: Sequence[Any], avals: Sequence[Any], x: int) -> int:
    varying = {x}
    for operation in operations:
        if varying.intersection(operation.inputs):
            varying.update(operation.outputs)
    return max(avals[value].size for value in varying)
