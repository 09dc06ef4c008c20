"""Contenders that take turns, each in processes of its own."""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import joblib
from trial import megabytes
from workloads import Workload

import nnprobe as nnp

CORES = joblib.cpu_count()


class Contender(NamedTuple):
    """A way to train, and where it runs."""

    title: str
    entry: str  # module.function
    library: str = "jax"
    batched: bool = True  # or one network after another, which is slow and gets fewer rounds
    per_core: bool = False  # a single-threaded process for each core, each with its own seeds
    python: str = sys.executable
    checkout: Path | None = None  # of the nnprobe that it imports, if not the installed one
    keeps_code: bool = False  # on disk, from one process to the next

    def environment(self) -> dict[str, str]:
        variables = dict(os.environ)
        variables.pop("JAX_COMPILATION_CACHE_DIR", None)
        if not self.keeps_code:
            variables["NNPROBE_COMPILED_MB"] = "0"
        if self.per_core:
            variables["OMP_NUM_THREADS"] = "1"
        if self.checkout is not None:
            variables["PYTHONPATH"] = str(self.checkout.resolve())
        # Contenders that wait for their turn share a GPU with the one that runs.
        return variables | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


NNPROBE = Contender("nnprobe", "with_nnprobe.bare")


class Trials(subprocess.Popen):
    """A running trial.py."""

    def __init__(self, contender: Contender) -> None:
        command = [contender.python, str(Path(__file__).with_name("trial.py"))]
        pipe = subprocess.PIPE
        super().__init__(command, stdin=pipe, stdout=pipe, text=True, env=contender.environment())

    def ask(self, function: str, **arguments: Any) -> None:
        print(json.dumps([function, arguments]), file=self.stdin, flush=True)

    def answer(self) -> dict[str, Any]:
        return json.loads(self.stdout.readline() or sys.exit("A trial failed: see above."))


def once(function: str, contender: Contender = NNPROBE, **arguments: Any) -> dict[str, Any]:
    """One of trial.py's functions, in a fresh process."""
    with Trials(contender) as process:
        process.ask(function, **arguments)
        return process.answer()


def slow_rounds(rounds: int) -> int:
    """The rounds for what takes long and is not a close call."""
    return math.ceil(rounds / 3)


def compare(
    sources: dict[str, str], entries: Mapping[Contender, Workload], rounds: int
) -> dict[str, Any]:
    """Medians of rounds in which the contenders take turns, so that a slow minute hits them all.

    Each keeps its processes for all its rounds. The first round, which starts cold, also gives the
    time to the first result, the peak memory and the loss.
    """
    running: dict[Contender, list[Trials]] = {}
    trials: dict[Contender, list[dict[str, float]]] = {contender: [] for contender in entries}
    with ExitStack() as cleanup:
        for number in range(rounds):
            for contender, workload in entries.items():
                last = (rounds if contender.batched else slow_rounds(rounds)) - 1
                if number == 0:
                    parts = range(min(CORES, workload.seeds) if contender.per_core else 1)
                    running[contender] = [cleanup.enter_context(Trials(contender)) for _ in parts]
                if number <= last:
                    trials[contender].append(
                        _trial(sources, contender, workload, running[contender])
                    )
                if number == last:
                    for process in running[contender]:
                        process.communicate()
    return {
        contender.title: own[0]
        | {key: statistics.median(one[key] for one in own) for key in ("rate", "train_seconds")}
        | {"rates": [one["rate"] for one in own], "calls": [one["total_seconds"] for one in own]}
        for contender, own in trials.items()
    }


def _trial(
    sources: dict[str, str], contender: Contender, workload: Workload, processes: list[Trials]
) -> dict[str, float]:
    call = {"sources": sources, "entry": contender.entry, "workload": workload}
    for part, process in enumerate(processes):
        process.ask("contender", **call, part=part, parts=len(processes))
    results = [process.answer() for process in processes]
    seconds = max(result["train_seconds"] for result in results)
    rate = workload.networks * workload.epochs / seconds
    print(f"  {contender.title}: {seconds:.2f} s, {rate:,.2f} network-epochs/s", file=sys.stderr)
    return {
        "rate": rate,
        "train_seconds": seconds,
        "total_seconds": max(result["total_seconds"] for result in results),
        "peak_mb": sum(result["peak_mb"] for result in results),
        "loss": statistics.mean(result["loss"] for result in results),
    }


def commands(words: list[str], contenders: list[Contender], rounds: int) -> dict[str, Any]:
    """Medians for a whole ``nnprobe`` command, which each checkout runs in turn."""
    for one in contenders:
        if one.keeps_code:
            _command(words, one)
    runs = [{one.title: _command(words, one) for one in contenders} for _ in range(rounds)]
    return {
        title: {key: statistics.median(run[title][key] for run in runs) for key in first}
        for title, first in runs[0].items()
    }


def _command(words: list[str], contender: Contender) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        run = Path(folder, "run")
        command = [contender.python, "-P", "-m", "nnprobe", *words]
        began = time.perf_counter()
        with subprocess.Popen(
            command + ["--out", str(run)] * (words[0] == "train"),
            stdout=log,
            stderr=log,
            env=contender.environment(),
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            log.seek(0)
            sys.exit(f"{log.read()}\nnnprobe {' '.join(words)} failed.")
        training = nnp.load(run).timings["train"] if run.exists() else 0.0
    print(f"  {contender.title}: {seconds:.2f} s, of which {training:.2f} train", file=sys.stderr)
    return {
        "seconds": seconds,
        "train_seconds": training,
        "other_seconds": seconds - training,
        "peak_mb": megabytes(usage),
    }
