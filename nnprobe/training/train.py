"""The entry point: train every combination of models, optimizers and seeds."""

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.backends.cluster import Cluster
from nnprobe.checks import choose, whole_number
from nnprobe.data.dataset import Dataset
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError, RunError
from nnprobe.results import files, store, tensors
from nnprobe.results.network import Network
from nnprobe.results.stack import Members, join
from nnprobe.results.sweep import Sweep
from nnprobe.training import environment
from nnprobe.training.journal import Journal
from nnprobe.training.losses import Loss
from nnprobe.training.plan import Configuration, Request, configurations
from nnprobe.training.runner import Runner
from nnprobe.training.start import default_validation, origins
from nnprobe.training.task import prepare
from nnprobe.training.tuning.precision import PRECISIONS

_MOST_SEEDS = 10**8


def train(
    data: Dataset,
    model: Any = None,
    optimizer: Any = None,
    *,
    seeds: int | Sequence[int] | None = None,
    epochs: int | None = None,
    batch_size: int | Sequence[int] | None = None,
    loss: Loss | Sequence[Loss] | None = None,
    output: str | None = None,
    scaling: str | Scaling | None = None,
    validation: float | None = None,
    start: Network | Sweep | None = None,
    snapshots: Sequence[int] | str | None = None,
    precision: str = "float32",
    distributed: bool | Mapping[str, Any] = False,
    out: str | os.PathLike[str] | None = None,
    chunk_size: int | None = None,
    progress: bool = True,
) -> Sweep:
    """Train a network for every seed and every point of the grids.

    Args:
        data: From `load_dataset` or `Dataset.from_arrays`.
        model: A Flax module, a `grid`, or a dict of named alternatives. ``MLP(32)`` by default.
        optimizer: The same for Optax optimizers. ``adam_l2(1e-3, 1e-3)`` by default.
        seeds: A count, for 0 to n-1, or a list. 8 by default.
        epochs: By default 10, or as many as make 2,000 steps if that is more.
        batch_size: 128 by default. A list is an axis.
        loss: ``"cross_entropy"`` (the default for classes), ``"squared_error"`` (for real
            targets), ``"perceptron"``, or ``loss(logits, y)``. A list is an axis.
        output: ``"softmax"``, ``"sigmoid"``, ``"linear"`` or ``"step"``. By default softmax,
            sigmoid for a single unit, and linear for real targets.
        scaling: ``"unit"``, ``"standard"``, ``"none"`` or a `Scaling`. By default unit for grey
            pixels, none for truth tables and standard for all else.
        validation: The share held out. By default the data's own validation split, else a
            tenth, and none for truth tables.
        start: A `Network` or `Sweep` to carry on from. A sweep's settings are the defaults.
        snapshots: Steps after which to keep the weights (0 is the start), ``"epochs"`` for the
            end of each, or ``"log"`` for four in every doubling of the steps.
        precision: Of the model's products: ``"float32"``, ``"tensorfloat32"`` or ``"bfloat16"``.
        distributed: True, or arguments for ``jax.distributed.initialize``, to share the work
            with other processes that make the same call.
        out: A folder where the run is saved as it goes. The same call carries on from it.
        chunk_size: Members in one compiled call. By default it follows their size and the memory.
        progress: Whether to show a progress bar on standard error.
    """
    cluster = Cluster(distributed)
    with cluster.failing_together(), contextlib.ExitStack() as claims:
        choose("precision", precision, PRECISIONS)
        if epochs is not None:
            epochs = whole_number("epochs", epochs)
        if chunk_size is not None:
            chunk_size = whole_number("chunk_size", chunk_size)
        task = prepare(data, default_validation(start, data) if validation is None else validation)
        request = Request(
            model, optimizer, _seeds(seeds), epochs, batch_size, loss, output, scaling, snapshots,
            precision,
        )  # fmt: skip
        plans = configurations(task, request, origins(start))
        runner = Runner(task, plans, cluster)
        setting = environment.describe(runner.hardware, cluster.size)

        folder = None if out is None else Path(out).expanduser()
        if folder is not None and cluster.rank == 0:
            claims.enter_context(files.claim(folder))
            if not (folder / files.MANIFEST).exists():
                store.begin(folder)
        _check_agreement(cluster, plans, len(runner.hardware.devices), folder)
        journal = Journal(
            folder, plans, f"{setting['device']['kind']} × {setting['device']['count']}"
        )
        trained = runner.run(journal, chunk_size=chunk_size, progress=progress)
        _share(cluster, trained)

        stacks = [plan.stack(task, journal.finished(plan, trained.pop(plan))) for plan in plans]
        sweep = Sweep(stacks, runner.timings, setting)
        if cluster.rank == 0:
            journal.close(sweep)
        cluster.others("done")
    return sweep


def _seeds(seeds: Any) -> np.ndarray | None:
    if seeds is None:
        return None
    if np.ndim(seeds) == 0:
        if whole_number("seeds", seeds) > _MOST_SEEDS:
            raise NnprobeError(
                f"{seeds:,} seeds cannot fit in memory. The most is {_MOST_SEEDS:,}."
            )
        return np.arange(seeds, dtype=np.int32)
    listed = list(dict.fromkeys(whole_number("A seed", seed, least=0) for seed in seeds))
    if not listed or max(listed) >= 2**31:
        raise NnprobeError("seeds is a count, or a list of numbers from 0 to 2**31 - 1.")
    return np.array(listed, np.int32)


def _check_agreement(
    cluster: Cluster, plans: Sequence[Configuration], devices: int, folder: Path | None
) -> None:
    """Every process must be asked for the same sweep, and see the same folder."""
    if cluster.size == 1:
        return
    asked = [
        [plan.settings | {"data": plan.settings["data"]["fingerprint"]}, plan.seeds.tolist()]
        for plan in plans
    ]
    own = files.digest(json.dumps([asked, devices, folder is None]).encode())
    if any(other != own for other in cluster.others(own)):
        raise NnprobeError("The processes differ in their data, settings or number of devices.")
    if folder is not None and not (folder / files.MANIFEST).exists():
        raise RunError(f"{folder} must be on a file system that all the processes share.")


def _share(cluster: Cluster, trained: dict[Configuration, list[Members]]) -> None:
    """Add the other processes' members."""
    if cluster.size == 1:
        return
    lists = list(trained.values())
    own = {str(index): tensors.as_tree(join(parts)) for index, parts in enumerate(lists) if parts}
    for message in cluster.exchange(tensors.encode(own)):
        for index, tree in tensors.decode(message)[0].items():
            lists[int(index)].append(tensors.from_tree(tree))
