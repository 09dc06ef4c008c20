"""Which of a node's GPUs a process takes when Slurm or Open MPI started it.

JAX alone takes the one GPU numbered like the task. That GPU does not exist when Slurm shows each
task only its own, and the others stay idle when a node has a single task.
"""

import math
import re
from collections.abc import Mapping


def local_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """``local_device_ids`` for `jax.distributed.initialize`, or None to leave the choice to JAX.

    The numbers count the GPUs that the process can see. An empty list means all of them.
    """
    place = _place_on_node(environment)
    if place is None or environment.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    task, tasks = place
    on_node = int(environment.get("SLURM_GPUS_ON_NODE", 0))
    listed = environment.get("CUDA_VISIBLE_DEVICES") or environment.get("ROCR_VISIBLE_DEVICES")
    visible = len(listed.split(",")) if listed else on_node
    sees_only_its_own = visible < on_node or visible == _gpus_per_task(environment)
    if tasks == 1 or sees_only_its_own:
        return list(range(visible))
    if not visible:
        return None
    share = visible // tasks
    return list(range(task * share, (task + 1) * share)) if share else [task % visible]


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
