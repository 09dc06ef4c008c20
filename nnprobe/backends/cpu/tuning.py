"""How many members share a core's call, and how XLA compiles it."""

import functools
import math
import platform
from collections.abc import Hashable
from typing import Any

import jax

from nnprobe.backends.memory import Cost

# Below this many operations in a step, a core spends more time starting kernels than in them.
_TINY_STEP = 200_000
_CHUNK_STEP = 2_400_000  # operations in a chunk's step, beyond which more members gain nothing
_CACHED_STATE_BYTES = 1_000_000
_SHARED_STATE_BYTES = 1_400_000
_BUFFER_BYTES_PER_SECOND = 5 * 10**7  # Linux hands out fresh memory about thirty times as fast.
_MANY_INPUTS = 128

# On Arm, whether XLA fuses a multiply and an add depends on its options and the surrounding code,
# so only its default code gives Flax's first weights to the last bit.
HAS_STABLE_ROUNDING = platform.machine() in ("x86_64", "AMD64")
_QUICK_OPTIONS = {"xla_backend_optimization_level": 1} if HAS_STABLE_ROUNDING else {}
# With a thread for each core, XLA's own splitting of small loops over cores only gets in the way.
_TRAINING_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_cpu_prefer_vector_width": 512,
}


def most_members(cost: Cost, *, stop_early: bool) -> int:
    """The best chunk size for members with different batches.

    A member that stops early costs time until its whole chunk has stopped.
    """
    if stop_early and cost.operations > _TINY_STEP:
        return 1
    return max(1, min(_CHUNK_STEP // cost.operations, _CACHED_STATE_BYTES // cost.state_bytes))


def most_sharing_batches(cost: Cost, inputs: int) -> int:
    """The best chunk size for members with equal batches, whose first layers form one product."""
    if cost.operations < _TINY_STEP or inputs < _MANY_INPUTS:
        return 1
    return max(1, _SHARED_STATE_BYTES // cost.state_bytes)


def chunk_seconds(cost: Cost, size: int, steps: int) -> float:
    """A guess at a chunk's time on one core. It has fixed costs, and so has each of its steps."""
    return 0.01 + steps * (2e-6 + size * cost.operations / 5e10)


def largest_product(*, has_spare_cores: bool) -> float:
    """The multiplications beyond which a product is faster on XLA's threads."""
    return 2**25 if has_spare_cores else math.inf


def seconds_per_call(workers: int, buffer_bytes: int) -> float:
    """The shortest call for which Python's overhead and allocating the buffers do not matter.

    Until a call ends, XLA holds on to a few bytes for each product that it runs. They keep the C
    library from reusing that product's scratch space, so memory can grow by a gigabyte a second.
    """
    return max(0.06, workers / 100, buffer_bytes / _BUFFER_BYTES_PER_SECOND)


def compiler_options(name: Hashable) -> dict[str, Any]:
    """XLA's options for a program's function. ``start`` runs once, so it is optimised less."""
    return _QUICK_OPTIONS if name == "start" else _training_options()


@functools.cache
def _training_options() -> dict[str, Any]:
    """The options, unless this version of XLA has dropped one of them."""
    try:
        jax.jit(lambda: 0).lower().compile(_TRAINING_OPTIONS)
    except jax.errors.JaxRuntimeError:
        return {}
    return _TRAINING_OPTIONS
