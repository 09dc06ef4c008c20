"""A network's loss and metrics: sums on the device, and their last step on the host."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from nnprobe.data.scaling import Scaling
from nnprobe.models import executables
from nnprobe.models.adapter import Adapter
from nnprobe.tasks.losses import Logits, Loss
from nnprobe.tasks.split_metrics import SplitMetric
from nnprobe.tasks.task import WEIGHT, Task
from nnprobe.trees import Tree

_VALUES_AT_ONCE = 2**22
_WHOLE_VECTORS = 64  # Such blocks also begin on a cache line, so JAX reads them without a copy.


class Examples(NamedTuple):
    """Flat inputs and their labels. ``target_weights`` turn squared errors into R²."""

    x: Any
    y: Any
    target_weights: Any


def reads_only_params(metric: Callable) -> bool:
    """Whether a metric gives one number for a network, and not one for each example."""
    parameters = inspect.signature(metric).parameters
    return [name for name, p in parameters.items() if p.default is p.empty] == ["params"]


def call_on_batch(function: Callable, logits: Logits, y: Array, params: Tree) -> Array:
    """A user's loss or metric, given ``params`` if it declares them."""
    declared = inspect.signature(function).parameters
    extra = {"params": params} if "params" in declared else {}
    by_name = [
        n in declared and declared[n].kind.name != "POSITIONAL_ONLY" for n in ("logits", "y")
    ]
    return function(logits=logits, y=y, **extra) if all(by_name) else function(logits, y, **extra)


def total(terms: Array, counted: Array | None) -> Array:
    """The sum over the counted examples, or over all."""
    return jnp.sum(terms if counted is None else jnp.where(counted, terms, 0), dtype=jnp.float32)


@dataclass(frozen=True, eq=False)
class Measures:
    """All that is measured of a network. Without a ``loss``, that is NaN.

    The device sums a vector of values over examples, and `means` names them on the host.
    """

    model: Adapter
    task: Task
    scaling: Scaling
    loss: Loss | None
    metrics: Mapping[str, Callable] = field(default_factory=dict)

    @functools.cached_property
    def needs_whole_split(self) -> bool:
        """Whether a function other than the task's own reads the labels.

        It may weigh examples against each other, or take a root of their mean. So it gets all of
        a split's logits in one call, where the task's measures are summed block by block. So is a
        value for each position of a sequence, whose logits are too many to hold.
        """
        functions = [self.loss] if callable(self.loss) else []
        functions += [f for f in self.metrics.values() if not reads_only_params(f)]
        logits = jax.ShapeDtypeStruct((2, *self.model.output_shape), np.float32)
        arguments = logits, self.task.label_shape(2), self.model.params
        results = (jax.eval_shape(functools.partial(self._call, f), *arguments) for f in functions)
        return not all(self.task.is_per_position(result.shape) for result in results)

    def scaled(self, x: Array) -> Array:
        """Flat inputs as the model takes them."""
        return self.scaling(x.reshape(len(x), *self.model.input_shape))

    def logits(self, params: Tree, state: Tree, x: Array) -> Logits:
        """The logits for flat inputs, in evaluation mode."""
        with jax.default_matmul_precision("float32"):
            return self.model.apply(params, state, self.scaled(x))

    def losses(self, logits: Logits, y: Array, params: Tree) -> Float[Array, " example"]:
        """The terms of the loss that is optimised, which is their sum over that of the weights."""
        if callable(self.loss):
            return self.task.per_example(self._call(self.loss, logits, y, params), y)
        return self.task.losses(self.loss, logits, y) if self.loss else jnp.full(len(y), jnp.nan)

    def mean_loss(
        self, logits: Logits, y: Array, params: Tree, counted: Array | None = None
    ) -> Array:
        """The loss of a batch's ``counted`` examples, or of all. It is 0 if they have no label."""
        if counted is None and self.task.weights(y) is None:
            function = (
                self.losses if not callable(self.loss) else functools.partial(self._call, self.loss)
            )
            return jnp.mean(function(logits, y, params))
        losses = self.losses(logits, y, params)
        weight = self.total_weight(y, counted)
        return total(losses, counted) / jnp.where(weight > 0, weight, 1)

    def total_weight(self, y: Array, counted: Array | None = None) -> Any:
        """What the sum of `losses` is divided by."""
        weights = self.task.weights(y)
        if weights is None:
            return len(y) if counted is None else counted.sum(dtype=jnp.float32)
        return total(weights, counted)

    def values(
        self,
        logits: Logits,
        batch: Examples,
        params: Tree,
        *,
        detailed: bool = False,
        is_split: bool = True,
    ) -> list[Float[Array, " example"]]:
        """Each example's terms of the metrics after the loss, in the order of `names`.

        Unless the batch ``is_split``, a metric that exists only for a whole split is NaN.
        """
        found = self.task.errors(logits, batch.y, batch.target_weights, detailed=detailed)
        for name, metric in self.metrics.items():
            if isinstance(metric, SplitMetric) and not is_split:
                found[name] = jnp.full(len(logits), jnp.nan)
            elif not reads_only_params(metric):
                result = self._call(metric, logits, batch.y, params)
                found[name] = self.task.per_example(result, batch.y)
        return list(found.values())

    def totals(
        self,
        logits: Logits,
        batch: Examples,
        params: Tree,
        counted: Bool[Array, " example"] | None = None,
        *,
        detailed: bool = False,
    ) -> Float[Array, " value"]:
        """The loss and the other `values`, summed over the counted examples or over all."""
        with jax.default_matmul_precision("float32"):
            losses = self.losses(logits, batch.y, params)
            values = [losses, *self.values(logits, batch, params, detailed=detailed)]
        return jnp.stack([total(terms, counted) for terms in values])

    def split_totals(
        self, params: Tree, state: Tree, split: Examples, most: int, *, recompute: bool = False
    ) -> Float[Array, " value"]:
        """The `totals` over a split, which goes through the model in blocks of ``most`` or fewer.

        The last block overlaps the one before. With ``recompute``, a gradient holds the values of
        only one block at a time.
        """
        count = len(split.y)
        size = self.block_size(count, most)
        if size == count:
            return self.totals(self.logits(params, state, split.x), split, params)

        def on_block(first: Array) -> Array:
            start = jnp.minimum(first, count - size)
            x, y = (lax.dynamic_slice_in_dim(array, start, size) for array in split[:2])
            logits = self.logits(params, state, x)
            if self.needs_whole_split:
                return logits
            counted = start + jnp.arange(size) >= first
            return self.totals(logits, split._replace(x=x, y=y), params, counted)

        firsts = jnp.arange(0, count, size)
        blocks = lax.map(jax.checkpoint(on_block) if recompute else on_block, firsts)
        if not self.needs_whole_split:
            return blocks.sum(0)
        parts = [blocks[:-1].reshape(-1, *blocks.shape[2:]), blocks[-1, -count % size :]]
        return self.totals(jnp.concatenate(parts), split, params)

    @functools.cached_property
    def compiled_totals(self) -> Callable[[Any, Examples, Tree], Array]:
        """The detailed `totals` of a whole split's logits."""
        return executables.jit(functools.partial(self.totals, detailed=True))

    def of_params(self, params: Tree) -> Float[Array, " metric"]:
        """The metrics that read only the parameters."""
        with jax.default_matmul_precision("float32"):
            found = [self.metrics[name](params=params) for name in self.params_names]
        return jnp.array([jnp.reshape(value, ()) for value in found], jnp.float32)

    @property
    def params_names(self) -> list[str]:
        """The names for `of_params`."""
        return [name for name, metric in self.metrics.items() if reads_only_params(metric)]

    def names(self, *, detailed: bool = False) -> list[str]:
        """The names for `totals`."""
        users = [name for name in self.metrics if name not in self.params_names]
        return ["loss", *self.task.error_names(detailed=detailed), *users]

    def metric_names(self) -> list[str]:
        """The metrics that the history has for the validation split."""
        return [name for name in self.names() if name != WEIGHT]

    def means(
        self, split: str, means: Float[np.ndarray, "*batch value"], *, detailed: bool = False
    ) -> dict[str, np.ndarray]:
        """The metrics by name, from `totals` over the number of examples."""
        columns = np.moveaxis(means.astype(np.float64), -1, 0)
        named = dict(zip(self.names(detailed=detailed), columns, strict=True))
        return {f"{split}_{n}": value for n, value in self.task.metrics(named, self.loss).items()}

    def block_size(self, examples: int, most: int) -> int:
        """How many of ``examples`` to score at once, in few blocks of one size."""
        size = self.model.size
        most = max(1, min(most, _VALUES_AT_ONCE // (size.values + size.patch_values)))
        even = -(-examples // -(-examples // most))
        return even if even == examples else min(even + -even % _WHOLE_VECTORS, most)

    def _call(self, function: Callable, logits: Logits, y: Array, params: Tree) -> Array:
        return jnp.asarray(call_on_batch(function, *self.task.for_user(logits, y), params))
