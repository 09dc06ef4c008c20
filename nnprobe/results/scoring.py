"""The scores of networks' weights on whole splits."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from nnprobe.data.dataset import Split
from nnprobe.data.scaling import Scaling
from nnprobe.models.adapter import Adapter
from nnprobe.results.forward import padded
from nnprobe.tasks.losses import Loss
from nnprobe.tasks.measures import Examples, Measures
from nnprobe.tasks.task import Task
from nnprobe.trees import Tree, Weights, take_rows

_EXAMPLES_AT_ONCE = 1024
_BLOCKS_IN_FLIGHT = 4  # Each holds its inputs until it is scored.


def as_examples(
    splits: Mapping[str, Split], task: Task, scaling: Scaling
) -> tuple[dict[str, Examples], Scaling]:
    """The splits as a device takes them, and the scaling that is left for it to do."""
    examples, left = {}, scaling
    for name, (x, y) in splits.items():
        x, left = scaling.for_device(x)
        examples[name] = Examples(x.reshape(len(x), -1), *task.on_device(y))
    return examples, left


def block_size(measures: Measures, splits: Mapping[str, Examples]) -> int:
    """The examples in each call of `score_block`."""
    return measures.block_size(max(len(split.y) for split in splits.values()), _EXAMPLES_AT_ONCE)


def score_block(
    measures: Measures, weights: Weights, block: Examples, count: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """One network's totals over a block's first ``count`` examples, and its other metrics.

    If the measures need the whole split, the block's logits stand in place of the totals.
    """
    result = measures.logits(*weights, block.x)
    if not measures.needs_whole_split:
        counted = jnp.arange(len(block.y)) < count
        result = measures.totals(result, block, weights[0], counted, detailed=True)
    return result, measures.of_params(weights[0])


def split_totals(
    measures: Measures, score: Callable, size: int, weights: Any, split: Examples
) -> tuple[np.ndarray, np.ndarray]:
    """The detailed totals of stacked weights over a split, and their other metrics.

    ``score`` is `score_block`, compiled for all of them and for blocks of this ``size``.
    """
    results, count = [], len(split.y)
    for start in range(0, count, size):
        part = slice(start, min(start + size, count))
        block = split._replace(x=padded(split.x, part, size), y=padded(split.y, part, size))
        results.append(score(weights, block, np.int32(part.stop - start)))
        jax.block_until_ready(results[-_BLOCKS_IN_FLIGHT - 1 : -_BLOCKS_IN_FLIGHT])
    blocks, of_params = [np.asarray(block) for block, _ in results], np.asarray(results[0][1])
    if not measures.needs_whole_split:
        return np.stack(blocks).sum(0, np.float64), of_params
    labels, params = split._replace(x=None), jax.device_get(weights[0])
    totals = [
        measures.compiled_totals(
            np.concatenate([block[member] for block in blocks])[:count],
            labels,
            take_rows(params, member),
        )
        for member in range(len(of_params))
    ]
    return np.array(totals, np.float64), of_params


def scores(
    measures: Measures, score: Callable, size: int, weights: Any, splits: Mapping[str, Examples]
) -> dict[str, np.ndarray]:
    """Every metric of stacked weights. The arguments are those of `split_totals`."""
    found: dict[str, np.ndarray] = {}
    for name, split in splits.items():
        totals, of_params = split_totals(measures, score, size, weights, split)
        found |= measures.means(name, totals / len(split.y), detailed=True)
    return found | dict(zip(measures.params_names, of_params.T.astype(float), strict=True))


def guessing(task: Task, splits: Mapping[str, Split]) -> dict[str, float]:
    """For each split, the accuracy of always answering its commonest class."""
    found = {name: task.guessing(split.y) for name, split in splits.items()}
    return {name: share for name, share in found.items() if share is not None}


def objective(
    model: Adapter, task: Task, scaling: Scaling | None, loss: Loss, state: Tree, x: Any, y: Any
) -> Callable[[Tree], jax.Array]:
    """See `Network.objective`. It can be an argument of ``jit``, and takes another ``state=``."""
    if not callable(loss):
        task.check_loss(loss)
    task.labels(y, len(x))
    splits, left = as_examples({"given": Split(x, y)}, task, scaling or Scaling())
    # A constant target has no R², and its NaN weight would reach the gradient.
    weights = np.nan_to_num(splits["given"].target_weights)
    split = jax.device_put(splits["given"]._replace(target_weights=weights))
    measures = Measures(model, task, left, loss)

    def mean_loss(params: Tree, state: Tree, split: Examples) -> jax.Array:
        totals = measures.split_totals(params, state, split, _EXAMPLES_AT_ONCE, recompute=True)
        return totals[0] / measures.total_weight(split.y)

    # A user's loss may read variables that change, so its compiled code is not kept.
    key = ("objective", task, left, loss)
    function = mean_loss if callable(loss) else model.compiled(key, mean_loss)
    return Partial(_by_position, Partial(function), state=state, split=split)


def _by_position(function: Callable, params: Tree, *, state: Tree, split: Examples) -> jax.Array:
    """`Adapter.compiled` functions take no keywords."""
    return function(params, state, split)
