"""Launchers' environments are made up. The groups of processes are real, on loopback."""

import os
import socket
import subprocess
import sys

import pytest

from nnprobe.backends.launchers import local_gpus, memory_variables

SHARE = "XLA_PYTHON_CLIENT_MEM_FRACTION"


def slurm(task, tasks, visible, **more):
    names = {"JOB_ID": 7, "STEP_NODELIST": "localhost", "LOCALID": task, "NODEID": 0}
    names |= {"STEP_TASKS_PER_NODE": tasks, **more}
    environment = {f"SLURM_{name}": str(value) for name, value in names.items()}
    return environment | ({"CUDA_VISIBLE_DEVICES": visible} if visible else {})


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        (slurm(0, "1(x2)", "0,1,2,3"), [0, 1, 2, 3]),
        (slurm(0, "1(x2)", None, GPUS_ON_NODE=2), [0, 1]),
        (slurm(0, "1(x2)", None), []),
        (slurm(3, "4(x2)", "0,1,2,3", GPUS_ON_NODE=4), [3]),
        (slurm(3, "4(x2)", "3", GPUS_PER_TASK=1), [0]),
        (slurm(3, "4(x2)", "0"), [0]),
        (slurm(3, 4, "0,1,2,3", GPUS_PER_TASK=1, GPU_BIND="none"), [3]),
        (slurm(1, 2, "4,5,6,7"), [2, 3]),
        (slurm(1, 2, "0,1", GPUS_PER_TASK="a100:2"), [0, 1]),
        (slurm(1, 2, "0,1", TRES_PER_TASK="cpu=8,gres/gpu:a100=2"), [0, 1]),
        (slurm(1, 2, "2,3", GPUS_ON_NODE=4), [0, 1]),
        (slurm(0, "2(x2),1", "0,1", NODEID=1), [0]),
        (slurm(0, "2(x2),1", "0,1", NODEID=2), [0, 1]),
        (slurm(1, "", "0,1,2,3", NTASKS=4, STEP_NUM_NODES=2), [2, 3]),
        (slurm(1, 2, None), None),
        (slurm(0, 1, "0,1") | {"JAX_LOCAL_DEVICE_IDS": "1"}, None),
        (
            slurm(0, 1, "0,1,2,3")
            | {"OMPI_COMM_WORLD_LOCAL_RANK": "1", "OMPI_COMM_WORLD_LOCAL_SIZE": "2"},
            [2, 3],
        ),
        ({"SLURM_JOB_ID": "7", "SLURM_LOCALID": "0", "CUDA_VISIBLE_DEVICES": "0,1"}, None),
        ({}, None),
    ],
)
def test_each_task_takes_its_share_of_the_gpus(environment, expected):
    assert local_gpus(environment, 0) == expected


def open_mpi(task, tasks, **more):
    return {
        "OMPI_COMM_WORLD_LOCAL_RANK": str(task),
        "OMPI_COMM_WORLD_LOCAL_SIZE": str(tasks),
    } | more


@pytest.mark.parametrize("tasks", range(1, 10))
@pytest.mark.parametrize("gpus", [1, 3, 4, 8])
def test_open_mpi_leaves_no_gpu_idle_unless_the_shares_would_differ(tasks, gpus):
    environments = [open_mpi(task, tasks) for task in range(tasks)]
    taken = [local_gpus(each, gpus) for each in environments]
    assert len(set(map(len, taken))) == 1
    assert set().union(*taken) == set(range(gpus - gpus % tasks if tasks < gpus else gpus))
    claimed = [0] * gpus
    for environment, own in zip(environments, taken, strict=True):
        for gpu in own:
            claimed[gpu] += float(memory_variables(environment, gpus).get(SHARE, 0.75))
    assert max(claimed) == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("environment", "share"),
    [
        (slurm(3, 4, "0,1", GPUS_ON_NODE=2), "0.375"),
        (slurm(3, 4, "1", GPUS_ON_NODE=2), "0.375"),
        (slurm(3, 4, "0", GPUS_ON_NODE=4), None),
        (slurm(3, 4, "0", GPUS_PER_TASK=1), None),
        (open_mpi(1, 2, CUDA_VISIBLE_DEVICES="0"), "0.75"),
        (open_mpi(1, 16, **{SHARE: "0.1"}), None),
        ({}, None),
    ],
)
def test_tasks_that_share_a_gpu_share_its_memory(environment, share):
    variables = {SHARE: share, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if share else {}
    assert memory_variables(environment, 8) == variables


# Process 0 outlives process 1 by more than JAX's limit, here one second, and then calls alone.
SCRIPT = """
import sys, time, jax
from nnprobe.backends.cluster import Cluster
from nnprobe.errors import RunError

options = {"coordinator_address": sys.argv[1], "shutdown_timeout_seconds": 1}
cluster = Cluster(options)
print(cluster.others(jax.config.values["jax_cuda_visible_devices"]))
if cluster.rank == 0:
    time.sleep(4)
    try:
        Cluster(options).others("again")
    except RunError as error:
        print(error)
"""


@pytest.mark.slow
def test_slurms_tasks_share_the_gpus_and_one_may_work_on_after_the_other_ends():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, address],
            env=os.environ | slurm(task, 2, "0,1,2,3", NTASKS=2, PROCID=task),
            stdout=subprocess.PIPE,
            text=True,
        )
        for task in range(2)
    ]
    try:
        first, second = (process.communicate(timeout=120)[0] for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    assert "['2,3']" in first
    assert "['0,1']" in second
    assert "Process 1 has ended without making this call" in first
