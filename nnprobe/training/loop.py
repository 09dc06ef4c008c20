"""One network's training as three pure functions: start, take a step, record a row.

A backend decides how they are repeated, mapped over members and compiled.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from nnprobe.models.adapter import seed_key
from nnprobe.tasks.measures import Examples, Measures, total
from nnprobe.tasks.split_metrics import SplitMetric
from nnprobe.training import precision, step
from nnprobe.training.optimizer import Constants, Optimizer
from nnprobe.training.schedule import Schedule
from nnprobe.training.step import State
from nnprobe.trees import Tree, Weights

VALIDATED_AT_ONCE = 256


class Monitor(NamedTuple):
    """The validation total that decides when to stop. Its ``sign`` is -1 if more is better."""

    name: str = "loss"
    sign: int = 1

    def read(self, totals: Any, names: list[str]) -> Any:
        """Its value among totals with these names, signed so that less is better."""
        return self.sign * totals[..., names.index(self.name)]


class Best(NamedTuple):
    """The best weights so far. ``loss`` is what the `Monitor` read."""

    loss: Float[Array, ""]
    step: Int[Array, ""]
    weights: Weights


class Progress(NamedTuple):
    """What the rows so far have shown. ``ended_at`` is 0 until a network stops or diverges."""

    ended_at: Int[Array, ""]
    diverged: Bool[Array, ""]
    best: Best | None


class Carry(NamedTuple):
    """All that changes while a network trains."""

    network: State
    totals: Float[Array, " value"]  # over the training batches since the last row
    progress: Progress


class Hyperparameters(NamedTuple):
    """One member's hyperparameters: the optimizer's constants and the pruning mask."""

    constants: Constants
    mask: Tree | None


@dataclass(frozen=True, eq=False)
class Loop:
    """The functions for one network of a configuration."""

    measures: Measures
    optimizer: Optimizer
    schedule: Schedule
    augment: Callable[[Array, Array], Array] | None = None
    precision: str = "float32"
    patience: int | None = None
    monitor: Monitor = Monitor()  # noqa: RUF009
    emulates_bfloat16: bool = False

    def start(
        self, hyper: Hyperparameters, init_seed: Array, order_seed: Array, weights: Weights | None
    ) -> Carry:
        """Fresh weights from the seed, or given ones, with a fresh optimizer."""
        params, state = weights or self.measures.model.init(seed_key(init_seed))
        params = step.masked(params, hyper.mask)
        optimizer_state = self.optimizer.init(params, hyper.constants)
        steps = jnp.int32(self.schedule.first_step)
        best = Best(jnp.float32(jnp.inf), jnp.int32(0), (params, state)) if self.patience else None
        return Carry(
            State(params, state, optimizer_state, order_seed, steps),
            jnp.zeros(len(self.measures.names()), jnp.float32),
            Progress(jnp.int32(0), jnp.bool(False), best),
        )

    def take_step(
        self, carry: Carry, hyper: Hyperparameters, batch: Examples, counted: Array | None = None
    ) -> Carry:
        """One update. If `examples_are_independent`, ``counted`` can leave some examples out."""
        function = self._take_step
        if self.precision == "bfloat16":
            function = precision.with_bfloat16_products(function, emulated=self.emulates_bfloat16)
        return function(carry, hyper, batch, counted)

    def record(
        self, carry: Carry, validation: Examples | None, steps: Int[Array, ""]
    ) -> tuple[Carry, Float[Array, " column"]]:
        """End a row after ``steps`` steps. `history` reads the row."""
        weights = self.weights(carry.network)
        sums = [carry.totals]
        if validation:
            sums.append(self.measures.split_totals(*weights, validation, VALIDATED_AT_ONCE))
        ended_at, diverged, best = carry.progress
        training = ended_at == 0
        failed = training & ~jnp.isfinite(jnp.stack([totals[0] for totals in sums])).all()
        ends = failed
        if best and self.patience:
            value = self.monitor.read(sums[1], self.measures.names())
            latest, improved = Best(value, steps, weights), training & ~failed & (value < best.loss)
            best = jax.tree.map(functools.partial(jnp.where, improved), latest, best)
            ends |= training & ((steps - best.step) // self.schedule.every >= self.patience)
        progress = Progress(jnp.where(ends, steps, ended_at), diverged | failed, best)
        row = jnp.concatenate([*sums, self.measures.of_params(weights[0])])
        return Carry(carry.network, jnp.zeros_like(carry.totals), progress), row

    def weights(self, network: State) -> Weights:
        """The weights to score and to keep."""
        params = self.optimizer.evaluation_params(network.optimizer_state, network.params)
        return params, network.state

    def row_width(self, validation: Examples | None) -> int:
        """How many numbers `record` gives."""
        return len(self.measures.names()) * (2 if validation else 1) + len(
            self.measures.params_names
        )

    def history(
        self, rows: Float[np.ndarray, "member row column"], steps: np.ndarray, validated: int
    ) -> dict[str, np.ndarray]:
        """The metrics in rows that lie between ``steps``. ``validated`` counts examples."""
        measures, width = self.measures, len(self.measures.names())
        seen = self.schedule.examples_between(steps)[:, None]
        found = measures.means("train", rows[..., :width] / seen)
        for name, metric in measures.metrics.items():
            if isinstance(metric, SplitMetric):
                del found[f"train_{name}"]
        if validated:
            found |= measures.means(
                "validation", rows[..., width : 2 * width] / np.float64(validated)
            )
        last = np.moveaxis(rows[..., width * (2 if validated else 1) :], -1, 0)
        found |= dict(zip(measures.params_names, last, strict=True))
        with np.errstate(over="ignore"):
            return {name: v.astype(measures.task.history_dtype) for name, v in found.items()}

    @property
    def examples_are_independent(self) -> bool:
        """Whether we know that no example in a batch affects another's loss or metrics."""
        measures = self.measures
        return measures.model.is_simple and not (measures.needs_whole_split or self.augment)

    def _take_step(
        self, carry: Carry, hyper: Hyperparameters, batch: Examples, counted: Array | None
    ) -> Carry:
        measures, before = self.measures, carry.network.params

        def loss(logits: Array, params: Tree) -> Array:
            return measures.mean_loss(logits, batch.y, params, counted)

        network, value, logits = step.step(
            carry.network,
            measures.scaled(batch.x),
            apply=measures.model.apply_in_training,
            loss=loss,
            update=functools.partial(self.optimizer.update, constants=hyper.constants),
            augment=self.augment,
            mask=hyper.mask,
            frozen=measures.model.frozen,
            precision=self.precision,
        )
        with jax.default_matmul_precision("float32"):
            others = measures.values(logits, batch, before, is_split=False)
        weight = measures.total_weight(batch.y, counted)
        sums = [value.astype(jnp.float32) * weight, *(total(terms, counted) for terms in others)]
        return Carry(network, carry.totals + jnp.stack(sums), carry.progress)
