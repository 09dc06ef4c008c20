"""nnprobe, through ``nnp.train``."""

from typing import Any

import flax_models
import jax
import jax.numpy as jnp
import numpy as np
import optax
import workloads
from workloads import Outcome, Workload

import nnprobe as nnp

train = nnp.train  # This imports it. Imports are no part of the time, here or for the peers.


def bare(data: nnp.Dataset, workload: Workload, seeds: range) -> Outcome:
    """Like the peers, it holds nothing out."""
    return _train(data, workload, seeds, validation=0)


def validated(data: nnp.Dataset, workload: Workload, seeds: range) -> Outcome:
    """The default: a tenth is held out, and scored after every epoch."""
    return _train(data, workload, seeds)


def with_a_metric(data: nnp.Dataset, workload: Workload, seeds: range) -> Outcome:
    return _train(data, workload, seeds, metrics={"margin": _margin})


def _margin(logits: jax.Array, y: jax.Array) -> jax.Array:
    """How far the right class's logit is above the best of the others."""
    right = jax.nn.one_hot(y, logits.shape[-1], dtype=bool)
    return jnp.where(right, logits, 0).sum(-1) - jnp.where(right, -jnp.inf, logits).max(-1)


def _train(data: nnp.Dataset, workload: Workload, seeds: range, **settings: Any) -> Outcome:
    rates, steps = workload.learning_rates, workloads.steps(workload, data)
    alone = flax_models.optimizer(workload, rates[0], steps)
    sweep = train(
        data,
        {str(w): flax_models.build(workload, w, len(data.classes)) for w in workload.widths},
        nnp.grid(optax.adam, learning_rate=list(rates)) if rates[1:] else alone,
        seeds=seeds,
        epochs=workload.epochs,
        batch_size=workload.batch or len(data.train.y),
        scaling="unit" if data.train.x.dtype == np.uint8 else "none",
        progress=False,
        **settings,
    )
    return Outcome(sweep.timings["train"], float(sweep.members.test_loss.mean()))
