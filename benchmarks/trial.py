"""Measurements, in a process of their own so that the first starts cold and has its own memory.

Each line of input is ``[function, arguments]`` in JSON, and is answered with a line of output.
"""

import functools
import importlib
import json
import platform
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from typing import Any

import numpy as np
import workloads
from workloads import Workload

import nnprobe as nnp

_LEAST_TRAINING_SECONDS, _MOST_REPEATING_SECONDS = 1.0, 3.0


def contender(
    sources: dict[str, str], entry: str, workload: list, part: int, parts: int
) -> dict[str, Any]:
    """Train every ``parts``-th seed of a workload with ``module.function``.

    Work that takes under a second is done again, and its time is the mean.
    """
    data = _load(job := _workload(workload), **sources)
    module, name = entry.split(".")
    train = functools.partial(
        getattr(importlib.import_module(module), name), data, job, range(part, job.seeds, parts)
    )
    began = time.perf_counter()
    outcome = train()
    ended, seconds = time.perf_counter(), [outcome.train_seconds]
    while (
        parts == 1  # A process that went on alone would have the machine to itself.
        and sum(seconds) < _LEAST_TRAINING_SECONDS
        and time.perf_counter() - ended < _MOST_REPEATING_SECONDS
    ):
        seconds.append(train().train_seconds)
    return {
        "train_seconds": statistics.mean(seconds),
        "total_seconds": ended - began - outcome.tuning_seconds,
        "loss": outcome.loss,
    }


def _workload(fields: list) -> Workload:
    return Workload(*(tuple(field) if isinstance(field, list) else field for field in fields))


@functools.cache
def _load(workload: Workload, **sources: str) -> nnp.Dataset:
    return workloads.load(workload, sources)


def operations(sources: dict[str, str], workload: list) -> dict[str, int]:
    """Those in the products of a workload, to train on one example and to score it."""
    import flax_models

    data = _load(job := _workload(workload), **sources)
    training, scoring = flax_models.operations(job, data)
    return {"training": training, "scoring": scoring, "examples": len(data.train.y)}


def product_rate(cores: int) -> dict[str, float]:
    """The best GFLOP/s of large float32 products in JAX or NumPy."""
    import jax

    size, best = 2048, 0.0
    matrix = np.random.default_rng(0).normal(size=(size, size)).astype(np.float32)
    on_device, product = (
        jax.device_put(matrix),
        jax.jit(lambda a: jax.numpy.dot(a, a, precision="highest")),
    )
    ways = [(lambda _: product(on_device).block_until_ready(), threads) for threads in (1, cores)]
    for multiply, threads in [*ways, (lambda _: matrix @ matrix, 1)]:
        with ThreadPoolExecutor(threads) as pool:
            for _ in range(5):
                began = time.perf_counter()
                list(pool.map(multiply, range(4 * threads)))
                best = max(best, 4 * threads * 2 * size**3 / (time.perf_counter() - began))
    return {"gflops": best / 1e9}


def xor(seeds: int, steps: int) -> dict[str, float]:
    """Seconds to train tiny networks, compilation included, and to tabulate, save and load them."""
    import optax

    train, data, model = nnp.train, nnp.load_dataset("xor"), nnp.MLP(3, activation="tanh")
    marks = [time.perf_counter()]
    sweep = train(data, model, optax.adam(0.03), seeds=seeds, epochs=steps, progress=False)
    marks.append(time.perf_counter())
    solved = (sweep.members.test_accuracy == 1).mean()
    sweep.summary()
    marks.append(time.perf_counter())
    with tempfile.TemporaryDirectory() as folder:
        sweep.save(folder)
        marks.append(time.perf_counter())
        nnp.load(folder).summary()
        marks.append(time.perf_counter())
    names = [f"{stage}_seconds" for stage in ("train", "table", "save", "load")]
    return dict(zip(names, np.diff(marks).tolist(), strict=True)) | {"solved": solved}


def precision(source: str, name: str, width: int, depth: int, seeds: int, epochs: int) -> dict:
    """Test accuracy over seeds, and throughput, at one precision."""
    settings = {"seeds": seeds, "epochs": epochs, "precision": name, "progress": False}
    sweep = nnp.train(nnp.load_dataset(source), nnp.MLP(width, depth), validation=0, **settings)
    row = sweep.summary().iloc[0]
    rate = seeds * epochs / sweep.timings["train"]
    return {"accuracy": row["mean"], "ci_low": row.ci_low, "ci_high": row.ci_high, "rate": rate}


def versions() -> dict[str, Any]:
    """Of this interpreter and its libraries."""
    wanted = ("nnprobe", "jax", "flax", "optax", "numpy", "torch", "scikit-learn")
    installed = {package.name: package.version for package in metadata.distributions()}
    libraries = {name: installed[name] for name in wanted if name in installed}
    return {"versions": {"python": platform.python_version(), **libraries}}


def machine() -> dict[str, str]:
    """The device that JAX uses."""
    import jax

    return {"platform": jax.default_backend(), "device": jax.devices()[0].device_kind}


def megabytes(usage: resource.struct_rusage) -> float:
    """A process's peak memory."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        function, arguments = json.loads(line)
        result = globals()[function](**arguments)
        result["peak_mb"] = megabytes(resource.getrusage(resource.RUSAGE_SELF))
        print(json.dumps(result), file=answers, flush=True)
