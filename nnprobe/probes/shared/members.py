"""The members and the examples that a probe across seeds works on."""

import contextlib
import functools
import importlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from threadpoolctl import ThreadpoolController

from nnprobe import limits
from nnprobe.data.copies import example_hashes
from nnprobe.data.splitting import sort_keys
from nnprobe.errors import NnprobeError, NotApplicable
from nnprobe.results import forward
from nnprobe.results.network import Network
from nnprobe.results.stack import Stack
from nnprobe.results.sweep import Sweep
from nnprobe.trees import Tree

_MOST_THREADS = 8


class StackedNetworks(NamedTuple):
    """Members' stacked variables. ``prototype`` is like them in all but its weights."""

    prototype: Network
    params: Tree
    state: Tree
    seeds: Int[np.ndarray, " member"]
    seed_pairs: Int[np.ndarray, "2 member"]
    diverged: int

    def logits(self, inputs: np.ndarray, probe: str) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """``(members, examples, logits)`` for a block at a time. The logits are finite."""
        for block in forward.blocks(self.prototype, self.params, self.state, inputs):
            check_answers(block[2], probe)
            yield block


def check_answers(logits: np.ndarray, probe: str) -> None:
    """Refuse logits that are not finite, which ``argmax`` would count as the first class."""
    if not np.isfinite(logits).all():
        raise NotApplicable(
            f"{probe} needs finite answers, but the network gives NaN or infinity. Either it "
            "diverged in training, or x holds such values."
        )


def configuration(sweep: Sweep, probe: str) -> Stack:
    """A sweep's only configuration."""
    if not isinstance(sweep, Sweep):
        raise NotApplicable(
            f"{probe} works across seeds, so it takes a Sweep, not a {type(sweep).__name__}."
        )
    return sweep.single(probe)


def ok_members(sweep: Sweep, probe: str) -> tuple[Stack, int]:
    """A sweep's only configuration less its diverged members, and how many those are."""
    stack = configuration(sweep, probe)
    diverged = stack.members.diverged
    if diverged.all():
        raise NotApplicable(f"{probe} has nothing to work on: every member diverged.")
    initial = stack.members.initial or stack.members.snapshots.get(0)
    weights_only = stack.members._replace(training={}, snapshots={}, initial=initial)
    members = weights_only.take(~diverged) if diverged.any() else weights_only
    return stack.replace(members=members), int(diverged.sum())


def seed_pairs(stack: Stack) -> Int[np.ndarray, "2 member"]:
    """Each member's initialisation seed, and each member's data order seed."""
    return np.array([stack.members.init_seeds, stack.members.order_seeds])


def ok_seed_pairs(sweep: Sweep) -> list[Int[np.ndarray, "2 member"]]:
    """The `seed_pairs` of each configuration's ``ok`` members."""
    return [seed_pairs(stack)[:, ~stack.members.diverged] for stack in sweep.stacks]


def target_names(sweep: Sweep) -> tuple[str, ...] | None:
    """The names of a regression's targets, if they are known and all configurations agree."""
    found = {stack.task.network_fields().get("targets") for stack in sweep.stacks}
    return found.pop() if len(found) == 1 else None


def as_members(source: Network | Sweep, probe: str) -> StackedNetworks:
    """One network, or one configuration's ``ok`` members, ready to be applied together."""
    if isinstance(source, Network):
        params, state = jax.tree.map(lambda leaf: leaf[None], (source.params, source.state))
        return StackedNetworks(source, params, state, np.zeros(1, int), np.zeros((2, 1), int), 0)
    if not isinstance(source, Sweep):
        raise NotApplicable(f"{probe} takes a Network or a Sweep, not a {type(source).__name__}.")
    stack, diverged = ok_members(source, probe)
    members = stack.members
    variables = (members.params, members.state)
    return StackedNetworks(stack.prototype, *variables, members.seeds, seed_pairs(stack), diverged)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread. Its idle threads would spin on the cores that JAX needs."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


def threads() -> ThreadPoolExecutor:
    """A thread for each of a few cores, for work in NumPy and SciPy under `one_blas_thread`."""
    return ThreadPoolExecutor(min(limits.cores(), _MOST_THREADS))


@functools.cache
def _thread_pools() -> ThreadpoolController:
    importlib.import_module("scipy.linalg")  # It loads a second BLAS, which must be found too.
    return ThreadpoolController()


def distinguish(coordinates: Sequence[Mapping[str, Any]]) -> list[str]:
    """A name for each set of axis values, made of the axes on which they differ, if any."""
    return [
        ", ".join(
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in axes.items()
            if any(other.get(name) != value for other in coordinates)
        )
        for axes in coordinates
    ]


def shuffled(x: np.ndarray, most: int) -> np.ndarray:
    """At most ``most`` examples in a random order, which is the same on every call."""
    if len(x) < 2:
        raise NnprobeError(f"Units are compared over two or more examples, but x has {len(x)}.")
    return x[np.argsort(sort_keys(len(x)))[:most]]


def fitted_and_held_out(x: np.ndarray, probe: str) -> tuple[np.ndarray, np.ndarray]:
    """The positions of three quarters of the examples and of the rest, each in a random order.

    Equal examples stay together.
    """
    kinds = np.unique(example_hashes(x), return_inverse=True)[1]
    order = np.argsort(sort_keys(len(x)))
    if (count := kinds.max(initial=-1) + 1) < 8:
        raise NnprobeError(
            f"{probe} holds a quarter of the examples out, so it needs at least 8 different ones. "
            f"x has {count}."
        )
    is_held = kinds[order] % 4 == 0
    return order[~is_held], order[is_held]


def measured_scores(sweep: Sweep, metric: str) -> list[Float[np.ndarray, " member"]]:
    """Each configuration's scores, NaN for diverged members, in a metric that was measured."""
    found = [np.asarray(stack.scores(metric), float) for stack in sweep.stacks]
    has_ok_members = not all(stack.members.diverged.all() for stack in sweep.stacks)
    if has_ok_members and all(np.isnan(values).all() for values in found):
        raise NotApplicable(
            f"{metric} was not measured: a regression has no accuracy, and validation=0 leaves no "
            f"validation scores. Choose from: {', '.join(sweep.metrics)}."
        )
    return found
