"""The entry point: plan, subtract what is saved, train the rest in chunks, and build the sweep."""

import contextlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from nnprobe.backends import environment
from nnprobe.backends.cluster import Cluster
from nnprobe.backends.runner import BACKENDS, Runner
from nnprobe.checks import choose, whole_number
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError, RunError
from nnprobe.planning.configuration import Configuration
from nnprobe.planning.plan import configurations
from nnprobe.planning.request import Request
from nnprobe.planning.seeds import CrossedSeeds, pairs
from nnprobe.results.members import MemberArrays, join
from nnprobe.results.storage import files, saving, tensors
from nnprobe.results.sweep import Sweep
from nnprobe.runs.checkpoints import Checkpoints
from nnprobe.runs.saved_work import SavedWork, saved_settings
from nnprobe.runs.stacks import stack_of
from nnprobe.runs.watching import history_table


def train(
    data: Any,
    model: Any = None,
    optimizer: Any = None,
    *,
    seeds: int | Sequence[int] | CrossedSeeds | None = None,
    epochs: int | Sequence[int] | None = None,
    steps: int | Sequence[int] | None = None,
    batch_size: int | str | Sequence[int | str] | None = None,
    loss: Any = None,
    augment: Any = None,
    class_weight: str | Mapping[Any, float] | None = None,
    metrics: Mapping[str, Callable | str] | Sequence[str] | None = None,
    every: int | None = None,
    patience: int | Sequence[int | None] | None = None,
    monitor: str | None = None,
    mode: str | None = None,
    output: str | None = None,
    scaling: str | Scaling | None = None,
    validation: float | None = None,
    start: Any = None,
    new_head: bool = False,
    freeze: Sequence[str] | None = None,
    mask: Any = None,
    snapshots: Sequence[int] | str | None = None,
    precision: str = "float32",
    distributed: bool | Mapping[str, Any] = False,
    out: str | os.PathLike[str] | None = None,
    chunk_size: int | None = None,
    backend: str = "auto",
    progress: bool = True,
    on_history: Callable[[pd.DataFrame], object] | None = None,
) -> Sweep:
    """Train a network for every seed and every point of the grids.

    Args:
        data: A `Dataset`, a `grid` over a function that gives one, or a dict of named alternatives.
        model: The same for Linen modules and NNX classes. ``MLP(32)`` by default, and
            ``Transformer()`` for a label at each position.
        optimizer: The same for Optax optimizers. ``optax.adam(1e-3)`` by default.
        seeds: A count, for 0 to n-1, a list, or `seeds` to cross two kinds. 8 by default.
        epochs: By default 10, or as many as make 2,000 steps if that is more. A list is an axis.
        steps: In place of ``epochs``. A list is an axis.
        batch_size: 128 by default, or ``"full"``. A list is an axis.
        loss: ``"cross_entropy"`` (the default for classes), ``"squared_error"`` (for real targets),
            ``"absolute_error"``, ``"perceptron"``, or a function ``loss(logits, y)``, which may
            also declare ``params``. A list, a grid or a dict is an axis.
        augment: A function ``(key, x) -> x`` of a scaled training batch, such as `augmentation`.
            A list, a grid or a dict is an axis.
        class_weight: ``"balanced"``, or a dict by class. It weighs a named loss, also as reported.
        metrics: Any of ``"auc"``, ``"balanced_accuracy"``, ``"f1"`` and ``"calibration_error"``, or
            a dict of such names and of functions. A function of ``logits`` and ``y`` gives a value
            for each example, and one of ``params`` alone gives one number.
        every: Steps between the rows of the history. An epoch, or with ``steps`` a hundredth.
        patience: Stop a member after so many rows without a better validation loss, and keep its
            best weights. A list is an axis.
        monitor: The validation metric that ``patience`` watches and `Sweep.best` chooses by.
        mode: ``"max"`` or ``"min"``, for a ``monitor`` of your own.
        output: ``"softmax"``, ``"sigmoid"``, ``"linear"`` or ``"step"``. By default softmax,
            sigmoid for a single unit, and linear for real targets.
        scaling: ``"unit"``, ``"standard"``, ``"none"`` or a `Scaling`. By default unit for grey
            pixels, none for truth tables and tokens, and standard for all else.
        validation: The share held out. By default the data's own validation split, else a tenth,
            and none for truth tables.
        start: A `Network` or `Sweep` to carry on from, or a dict of them. A sweep's settings are
            the defaults.
        new_head: Give ``start`` a fresh output layer, for this data's classes or targets.
        freeze: The paths of layers that stay as they are, with their batch statistics.
        mask: As ``start``, for pruned networks, whose zero weights stay zero in the same members.
        snapshots: Steps after which to keep the weights (0 is the start), ``"epochs"`` for the end
            of each, ``"log"`` for four in every doubling, or ``"auto"`` for a few if cheap.
        precision: Of the model's products: ``"float32"``, ``"tensorfloat32"`` or ``"bfloat16"``.
        distributed: True, or arguments for ``jax.distributed.initialize``, to share the work
            with other processes that make the same call.
        out: A folder where the run is saved as it goes. The same call carries on from it.
        chunk_size: Members in one compiled call. By default it follows their size and the memory.
        backend: ``"plain"`` does without the compiler that makes a CPU fast.
        progress: Whether to show a progress bar on standard error.
        on_history: Called with a table of the new rows of `Sweep.history`, as they come.

    Returns:
        Every member, with its history and its scores.

    Example:
        >>> rates = nnp.grid(optax.adam, learning_rate=[1e-3, 1e-2])
        >>> nnp.train(data, nnp.MLP(8), rates, seeds=2, steps=20, progress=False).members.shape
        (4, 10)
    """
    cluster = Cluster(distributed)
    with cluster.failing_together(), contextlib.ExitStack() as claims:
        choose("backend", backend, BACKENDS)
        chunk_size = None if chunk_size is None else whole_number("chunk_size", chunk_size)
        request = Request(
            data, model, optimizer, seeds, epochs, steps, batch_size, loss, augment, metrics, every,
            patience, output, scaling, validation, start, mask, snapshots, precision, class_weight,
            monitor, mode, new_head, freeze,
        )  # fmt: skip
        folder = None if out is None else Path(out).expanduser()
        asked = configurations(request, saved_settings(folder))
        watch = on_history and (lambda rows: on_history(history_table(rows)))
        runner = Runner(asked, cluster, backend, watch)
        devices = runner.hardware.devices

        if folder is not None and cluster.rank == 0:
            claims.enter_context(files.claim(folder))
            if not (folder / files.MANIFEST).exists():
                saving.begin(folder)
        _check_agreement(cluster, asked, len(devices), folder)
        device = f"{devices[0].device_kind} × {len(devices)}"
        checkpoints = Checkpoints(folder, device) if folder else None
        saved = SavedWork(asked, checkpoints)

        chunks = runner.local_chunks(saved.unfinished(), saved.layouts, chunk_size)
        trained: dict[Configuration, list[MemberArrays]] = {each: [] for each in asked}
        save = checkpoints.save if checkpoints else None
        finished = runner.run(chunks, save, progress=progress)
        for batch, members in sorted(finished, key=lambda pair: pair[0].rows[0]):
            trained[batch.configuration].append(members)
        finished.clear()  # Each configuration's parts are freed once they are joined.
        _share(cluster, trained)

        stacks = [
            stack_of(each, saved.with_new(each, trained.pop(each))._replace(seeds=each.seeds.seeds))
            for each in asked
        ]
        sweep = Sweep(
            stacks,
            runner.timings,
            environment.describe(runner.hardware, runner.backend, cluster.size),
        )
        if cluster.rank == 0:
            saved.close(sweep)
        cluster.others("done")
    return sweep


def _check_agreement(
    cluster: Cluster, asked: Sequence[Configuration], devices: int, folder: Path | None
) -> None:
    """Every process must be asked for the same sweep, and see the same folder."""
    if cluster.size == 1:
        return
    described = [
        [
            each.settings.to_json() | {"data": each.settings.data.fingerprint},
            pairs(each.seeds).tolist(),
        ]
        for each in asked
    ]
    digest = files.digest(json.dumps([described, devices, folder is None]).encode())
    if any(other != digest for other in cluster.others(digest)):
        raise NnprobeError("The processes differ in their data, settings or number of devices.")
    if folder is not None and not (folder / files.MANIFEST).exists():
        raise RunError(f"{folder} must be on a file system that all the processes share.")


def _share(cluster: Cluster, trained: dict[Configuration, list[MemberArrays]]) -> None:
    """Add the other processes' members."""
    if cluster.size == 1:
        return
    lists = list(trained.values())
    local = {str(index): tensors.as_tree(join(parts)) for index, parts in enumerate(lists) if parts}
    for message in cluster.exchange(tensors.encode(local)):
        for index, tree in tensors.decode(message)[0].items():
            lists[int(index)].append(tensors.from_tree(tree))
