"""How many members share a core's call, and how XLA compiles it."""

import functools
from collections.abc import Hashable
from typing import Any

import jax

from nnprobe.backends.memory import Cost

# Below this many operations in a step, a core spends more time starting kernels than in them.
_TINY_STEP = 200_000
_TINY_CHUNK = 2_000_000
_SHARED_STATE_BYTES = 1_400_000

_QUICK_OPTIONS: dict[str, Any] = {"xla_backend_optimization_level": 1}
# With a thread for each core, XLA's own splitting of small loops over cores only gets in the way.
_TRAINING_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_cpu_prefer_vector_width": 512,
}


def most_members(cost: Cost) -> int:
    """The largest chunk that pays, for members that each take their own batches."""
    return _TINY_CHUNK // cost.operations if cost.operations < _TINY_STEP else 1


def most_sharing_batches(cost: Cost) -> int:
    """The same for members with the same batches, whose first layers make one wide product."""
    return 1 if cost.operations < _TINY_STEP else max(1, _SHARED_STATE_BYTES // cost.state_bytes)


def compiler_options(name: Hashable) -> dict[str, Any]:
    """What runs once compiles faster and runs slower."""
    return _QUICK_OPTIONS if name == "start" else _training_options()


@functools.cache
def _training_options() -> dict[str, Any]:
    """The options, unless this version of XLA has dropped one of them."""
    try:
        jax.jit(lambda: 0).lower().compile(_TRAINING_OPTIONS)
    except jax.errors.JaxRuntimeError:
        return {}
    return _TRAINING_OPTIONS
