"""Plain JAX: one ``scan`` over the whole run, under ``vmap`` or in a thread for each core.

The third way is a jitted step that each core's thread calls in a loop.

The data stays on the device, images as bytes. The state is donated, and full batches are not
gathered. On a CPU NumPy shuffles, because JAX is slow at it there.
"""

import functools
import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import flax_models
import jax
import jax.numpy as jnp
import joblib
import numpy as np
import optax
import workloads
from workloads import Outcome, Workload

import nnprobe as nnp

jax.config.update("jax_default_matmul_precision", "float32")

# What nnprobe compiles with: XLA does not split loops over cores that are busy already.
ONE_CORE = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_cpu_prefer_vector_width": 512,
}
_better_share: dict[Workload, int] = {}


def plain_vmap(data: nnp.Dataset, workload: Workload, seeds: range) -> Outcome:
    return _train(data, workload, seeds, len(seeds) * len(workload.learning_rates), threads=1)


def on_each_core(data: nnp.Dataset, workload: Workload, seeds: range) -> Outcome:
    """The faster of one member in each call, and an equal share of them. The first call decides."""
    cores = joblib.cpu_count()
    equal = math.ceil(len(seeds) * len(workload.learning_rates) / cores)
    outcomes, seconds = {}, {}
    for share in [_better_share[workload]] if workload in _better_share else {1, equal}:
        began = time.perf_counter()
        outcomes[share] = _train(data, workload, seeds, share, threads=cores)
        seconds[share] = time.perf_counter() - began
    best = _better_share[workload] = min(outcomes, key=lambda share: outcomes[share].train_seconds)
    return outcomes[best]._replace(tuning_seconds=sum(seconds.values()) - seconds[best])


def stepping(data: nnp.Dataset, workload: Workload, seeds: range) -> Outcome:
    """Outside a loop, XLA has faster convolutions."""
    return _train(data, workload, seeds, 1, threads=joblib.cpu_count(), by_step=True)


def _train(
    data: nnp.Dataset,
    workload: Workload,
    seeds: range,
    share: int,
    threads: int,
    by_step: bool = False,
) -> Outcome:
    """Train ``share`` members in each call."""
    train, test = jax.device_put(jax.tree.map(np.asarray, (tuple(data.train), tuple(data.test))))
    members = list(itertools.product(seeds, workload.learning_rates))
    chunks = [
        tuple(map(np.array, zip(*members[start : start + share], strict=True)))
        for start in range(0, len(members), share)
    ]
    seconds, losses = 0.0, []
    for width in workload.widths:
        program = _program(workload, width, data, threads > 1)
        prepare = program.prepare_steps if by_step else program.prepare
        jobs = [prepare(seeds, rates, train) for seeds, rates in chunks]
        began = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            trained = list(pool.map(lambda job: job(), jobs))
        seconds += time.perf_counter() - began
        losses += [program.score(params, *test) for params in trained]
    return Outcome(seconds, float(np.concatenate(losses).mean()))


class Program:
    """The training of one model, compiled once for each number of members."""

    def __init__(self, workload: Workload, width: int, data: nnp.Dataset, one_core: bool) -> None:
        self.workload, self.model = workload, flax_models.build(workload, width, len(data.classes))
        self.optimizer = functools.partial(
            flax_models.optimizer, workload, steps=workloads.steps(workload, data)
        )
        self.options = ONE_CORE if one_core else None
        self.compiled: dict[int | str, Any] = {}
        self.start = jax.jit(jax.vmap(self._start, (0, None)))
        self.score = jax.jit(lambda nets, x, y: jax.lax.map(lambda p: self._loss(p, x, y), nets))

    def prepare(self, seeds: np.ndarray, rates: np.ndarray, train: tuple) -> Any:
        """Initialise and compile. The function returned shuffles, trains and gives the weights."""
        state = jax.block_until_ready(self.start(seeds, train[0][:1]))
        orders = functools.partial(self._orders, seeds, len(train[1]))
        if len(seeds) not in self.compiled:
            lowered = jax.jit(self._run_all, donate_argnums=0).lower(state, rates, orders(), *train)
            self.compiled[len(seeds)] = lowered.compile(self.options)
        run = self.compiled[len(seeds)]
        return lambda: jax.block_until_ready(run(state, rates, orders(), *train))[0]

    def prepare_steps(self, seeds: np.ndarray, rates: np.ndarray, train: tuple) -> Any:
        """As `prepare`, for one member and a call for each step."""
        start = jax.tree.map(lambda leaf: np.array(leaf)[0], self.start(seeds, train[0][:1]))
        start, rate = jax.device_put((start, rates[0]), may_alias=False)
        if "step" not in self.compiled:
            rows = self.workload.batch and np.zeros(self.workload.batch, np.int32)
            lowered = jax.jit(self._step, donate_argnums=0).lower(start, rate, rows, *train)
            self.compiled["step"] = lowered.compile(self.options)

        def run() -> Any:
            state, step, orders = start, self.compiled["step"], self._orders(seeds, len(train[1]))
            for rows in [None] * self.workload.epochs if orders is None else orders[0]:
                state = step(state, rate, rows, *train)
            return jax.tree.map(lambda leaf: np.asarray(leaf)[None], state[0])

        return run

    def _start(self, seed: jax.Array, example: jax.Array) -> Any:
        params = self.model.init(jax.random.key(seed), _scaled(example))
        return params, self.optimizer(1.0).init(params)

    def _loss(self, params: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        logits = self.model.apply(params, _scaled(x))
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    def _step(self, state: Any, rate: jax.Array, rows: Any, x: jax.Array, y: jax.Array) -> Any:
        params, moments = state
        grads = jax.grad(self._loss)(params, *((x, y) if rows is None else (x[rows], y[rows])))
        updates, moments = self.optimizer(rate).update(grads, moments, params)
        return optax.apply_updates(params, updates), moments

    def _run(self, state: Any, rate: jax.Array, order: Any, *train: jax.Array) -> Any:
        def step(state: Any, rows: jax.Array | None) -> tuple[Any, None]:
            return self._step(state, rate, rows, *train), None

        return jax.lax.scan(step, state, order, self.workload.epochs if order is None else None)[0]

    def _run_all(self, state: Any, rates: jax.Array, orders: Any, *train: jax.Array) -> Any:
        if len(rates) > 1:
            return jax.vmap(self._run, (0, 0, 0, None, None))(state, rates, orders, *train)
        alone = jax.tree.map(lambda leaf: leaf[0], (state, rates, orders))
        return jax.tree.map(lambda leaf: leaf[None], self._run(*alone, *train))

    def _orders(self, seeds: np.ndarray, examples: int) -> Any:
        """Each member's rows for every step. Each epoch's last, short batch is skipped."""
        batch, epochs = self.workload.batch, self.workload.epochs
        if batch is None:
            return None
        if jax.default_backend() == "cpu":
            rows = np.broadcast_to(np.arange(examples), (epochs, examples))
            shuffled = [np.random.default_rng(seed).permuted(rows, axis=1) for seed in seeds]
            orders = np.array(shuffled, np.int32)
        else:
            orders = _shuffle(seeds, epochs, examples)
        return orders[..., : examples // batch * batch].reshape(len(seeds), -1, batch)


_program = functools.cache(Program)


def _scaled(x: jax.Array) -> jax.Array:
    return x.astype(jnp.float32) / 255 if x.dtype == jnp.uint8 else x


@functools.partial(jax.jit, static_argnums=(1, 2))
def _shuffle(seeds: jax.Array, epochs: int, examples: int) -> jax.Array:
    keys = jax.vmap(lambda seed: jax.random.split(jax.random.key(seed), epochs))(seeds)
    return jax.vmap(jax.vmap(lambda key: jax.random.permutation(key, examples)))(keys)
