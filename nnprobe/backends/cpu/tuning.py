"""How many members share a core's call, and how XLA compiles it."""

import functools
import math
from collections.abc import Hashable
from typing import Any

import jax

from nnprobe.backends.memory import Cost

# Below this many operations in a step, a core spends more time starting kernels than in them.
_TINY_STEP = 200_000
_CHUNK_STEP = 2_400_000  # the operations in a step at which that no longer counts
_CACHED_STATE_BYTES = 1_000_000
_SHARED_STATE_BYTES = 1_400_000
_COMPILING = 5 * 10**10  # operations that take about as long
_BUFFER_BYTES_PER_SECOND = 5 * 10**7  # Linux hands out fresh memory about thirty times as fast.
_MANY_INPUTS = 128

_QUICK_OPTIONS: dict[str, Any] = {"xla_backend_optimization_level": 1}
# With a thread for each core, XLA's own splitting of small loops over cores only gets in the way.
_TRAINING_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_cpu_prefer_vector_width": 512,
}


def most_members(cost: Cost, *, stop_early: bool) -> int:
    """The largest chunk that pays, for members that each take their own batches.

    One that stops early goes on costing time until the last of its chunk does.
    """
    if stop_early and cost.operations > _TINY_STEP:
        return 1
    return max(1, min(_CHUNK_STEP // cost.operations, _CACHED_STATE_BYTES // cost.state_bytes))


def most_sharing_batches(cost: Cost, inputs: int) -> int:
    """The same for members with the same batches, whose first layers make one wide product."""
    if cost.operations < _TINY_STEP or inputs < _MANY_INPUTS:
        return 1
    return max(1, _SHARED_STATE_BYTES // cost.state_bytes)


def too_few(cost: Cost, size: int, steps_left: int) -> int:
    """Once half of a chunk has ended, the rest are faster alone, if that pays for compiling."""
    saved = cost.operations * steps_left * (size // 2)
    return size // 2 if cost.operations > _TINY_STEP and saved > _COMPILING else 0


def largest_product(*, has_spare_cores: bool) -> float:
    """The multiplications beyond which a product is faster on XLA's threads."""
    return 2**25 if has_spare_cores else math.inf


def seconds_per_call(workers: int, buffer_bytes: int) -> float:
    """Calls are short, as long as Python keeps up and each pays for getting its buffers.

    Until a call ends, XLA holds on to a few bytes for each product of its own. They keep the C
    library from reusing that product's scratch space, so memory can grow by a gigabyte a second.
    """
    return max(0.06, workers / 100, buffer_bytes / _BUFFER_BYTES_PER_SECOND)


def compiler_options(name: Hashable) -> dict[str, Any]:
    """Those for one of a program's functions. What runs once compiles faster and runs slower."""
    return _QUICK_OPTIONS if name == "start" else _training_options()


@functools.cache
def _training_options() -> dict[str, Any]:
    """The options, unless this version of XLA has dropped one of them."""
    try:
        jax.jit(lambda: 0).lower().compile(_TRAINING_OPTIONS)
    except jax.errors.JaxRuntimeError:
        return {}
    return _TRAINING_OPTIONS
