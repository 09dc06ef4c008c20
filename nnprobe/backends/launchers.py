"""Which of a node's GPUs a process takes when Slurm or Open MPI started it.

JAX alone takes the one GPU numbered like the task. That GPU does not exist when Slurm shows each
task only its own, and the others stay idle when a node has a single task.
"""

import math
import re
from collections.abc import Mapping
from pathlib import Path

_JAX_MEMORY_SHARE = 0.75
_MEMORY_SHARES = "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION"


def installed_gpus() -> int:
    """NVIDIA's GPUs on this node. JAX cannot be asked before it has joined the other processes."""
    return len(list(Path("/dev").glob("nvidia[0-9]*")))


def local_gpus(environment: Mapping[str, str], installed: int) -> list[int] | None:
    """``local_device_ids`` for `jax.distributed.initialize`, or None to leave the choice to JAX.

    The numbers count the GPUs that the process can see. An empty list means all of them.
    """
    place = _place_on_node(environment)
    if place is None or environment.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    task, tasks = place
    on_node = int(environment.get("SLURM_GPUS_ON_NODE", 0))
    visible = _listed(environment) or on_node or installed
    sees_only_its_own = visible < on_node or visible == _gpus_per_task(environment)
    if tasks == 1 or sees_only_its_own:
        return list(range(visible))
    if not visible:
        return None
    share = visible // tasks
    return list(range(task * share, (task + 1) * share)) if share else [task % visible]


def memory_variables(environment: Mapping[str, str], installed: int) -> dict[str, str]:
    """Variables that divide a GPU's memory among its tasks. JAX would give each 75% at once."""
    place, listed = _place_on_node(environment), _listed(environment)
    if place is None or any(name in environment for name in _MEMORY_SHARES):
        return {}
    tasks, on_node = place[1], int(environment.get("SLURM_GPUS_ON_NODE", 0))
    gpus = on_node or max(listed, installed)
    if not gpus or _gpus_per_task(environment) or tasks <= (on_node or listed or installed):
        return {}
    # A list shorter than the node's GPUs may be this task's alone, or the same for all tasks.
    return {
        _MEMORY_SHARES[0]: str(_JAX_MEMORY_SHARE / math.ceil(tasks / gpus)),
        "XLA_PYTHON_CLIENT_PREALLOCATE": environment.get("XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
    }


def _listed(environment: Mapping[str, str]) -> int:
    """How many GPUs the process is limited to, or 0."""
    listed = environment.get("CUDA_VISIBLE_DEVICES") or environment.get("ROCR_VISIBLE_DEVICES")
    return len(listed.split(",")) if listed else 0


def _place_on_node(environment: Mapping[str, str]) -> tuple[int, int] | None:
    """This task's number on its node, and how many tasks the node has."""
    # mpirun inside a Slurm job leaves Slurm's variables describing its own daemons.
    names = ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE")
    if all(name in environment for name in names):
        return int(environment[names[0]]), int(environment[names[1]])
    # Without srun there is no step, and a batch script's variables describe no process.
    if "SLURM_STEP_NODELIST" not in environment or "SLURM_LOCALID" not in environment:
        return None
    task = int(environment["SLURM_LOCALID"])
    if layout := environment.get("SLURM_STEP_TASKS_PER_NODE"):
        groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", layout)  # As in "4(x2),3".
        counts = [int(count) for count, nodes in groups for _ in range(int(nodes or 1))]
        return task, counts[int(environment.get("SLURM_NODEID", 0))]
    nodes = int(environment.get("SLURM_STEP_NUM_NODES", 1))
    return task, math.ceil(int(environment.get("SLURM_NTASKS", 1)) / nodes)


def _gpus_per_task(environment: Mapping[str, str]) -> int | None:
    """The count in ``--gpus-per-task=[type:]count`` or ``--tres-per-task=gres/gpu=count``."""
    if asked := environment.get("SLURM_GPUS_PER_TASK"):
        return sum(int(part.rpartition(":")[2]) for part in asked.split(","))
    counts = re.findall(r"gpu[^,]*[:=](\d+)(?:,|$)", environment.get("SLURM_TRES_PER_TASK", ""))
    return sum(map(int, counts)) if counts else None
