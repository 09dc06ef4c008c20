"""Cut what is left to train into chunks, and keep every core or device busy with them."""

import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

import jax
from tqdm import tqdm

from nnprobe.backends.cluster import Cluster
from nnprobe.results.stack import Members
from nnprobe.training.journal import Journal
from nnprobe.training.loop import Loop
from nnprobe.training.placement import Cost, Hardware
from nnprobe.training.plan import Configuration
from nnprobe.training.program import Chunk, Piece, Program
from nnprobe.training.task import Task

_SECONDS_BETWEEN_SAVES = 2.0
_TRAINING_PER_SAVING = 20


class Runner:
    """Trains one sweep. Building it refuses a sweep that cannot fit in memory."""

    def __init__(self, task: Task, plans: Sequence[Configuration], cluster: Cluster) -> None:
        self.task, self.plans, self.cluster = task, plans, cluster
        self.hardware = Hardware()
        self.timings = {"compile": 0.0, "train": 0.0, "score": 0.0}
        self.loops: dict[str, tuple[Loop, Cost]] = {}
        for plan in plans:
            if plan.program not in self.loops:
                loop = Loop(plan, task, for_cpu=self.hardware.on_cpu)
                self.loops[plan.program] = loop, Cost.of(loop, plan)
        costs = [(self.loops[plan.program][1], len(plan.seeds)) for plan in plans]
        self.hardware.check_fits(costs, task.x.nbytes)
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._busy = self._scoring = 0.0

    def run(
        self, journal: Journal, *, chunk_size: int | None, progress: bool
    ) -> dict[Configuration, list[Members]]:
        """Train this process's share of what ``journal`` lacks, saving as it goes."""
        chunks = self._chunks(journal, chunk_size)[self.cluster.rank :: self.cluster.size]
        results: dict[Configuration, list[Members]] = {plan: [] for plan in self.plans}
        if not chunks:
            return results
        count = sum(chunk.count for chunk in chunks)
        networks = f"{count:,} network{'s' * (count > 1)}"
        bar = tqdm(
            desc=f"Compiling for {networks}",
            total=sum(chunk.steps_left * _weight(chunk) for chunk in chunks),
            bar_format="{desc} {percentage:3.0f}% |{bar:30}| {elapsed} gone, {remaining} left",
            mininterval=0.2 if sys.stderr.isatty() else 5,
            smoothing=0.05,
            disable=not progress or self.cluster.rank > 0,
        )
        with bar:
            began = time.perf_counter()
            self._compile(list(dict.fromkeys(chunk.program for chunk in chunks)))
            self.timings["compile"] = time.perf_counter() - began
            bar.set_description_str(f"Training {networks}", refresh=False)
            bar.reset()
            began = time.perf_counter()
            data = jax.device_put((self.task.x, self.task.y), self.hardware.replicated)
            with self._pool(self.hardware.workers) as pool:
                jobs = [pool.submit(self._train, c, data, journal, bar.update) for c in chunks]
                self._wait(jobs)
            seconds = time.perf_counter() - began
        self.timings["score"] = seconds * self._scoring / self._busy
        self.timings["train"] = seconds - self.timings["score"]
        for plan, members in itertools.chain.from_iterable(job.result() for job in jobs):
            results[plan].append(members)
        return results

    def _chunks(self, journal: Journal, chunk_size: int | None) -> list[Chunk]:
        """The same request and the same saved work always give the same chunks, dearest first."""
        waiting: dict[str, dict[int, list[Piece]]] = {name: {} for name in self.loops}
        for plan in self.plans:
            for piece in journal.unfinished(plan):
                epochs = piece.saved.epochs if piece.saved else 0
                waiting[plan.program].setdefault(epochs, []).append(piece)
        sizes = [self._size(name, groups, journal, chunk_size) for name, groups in waiting.items()]
        chunks = []
        for (name, groups), size in zip(waiting.items(), self.cluster.agree(sizes), strict=True):
            loop, cost = self.loops[name]
            size += -size % len(self.hardware.devices)
            if size > len(self.hardware.devices) and cost.tiny:
                loop = Loop(loop.plan, self.task, for_cpu=False)
            program = Program(loop, cost, size, self.hardware)
            for epochs in sorted(groups, reverse=True):
                chunks += [Chunk(program, part) for part in _cut(groups[epochs], size)]
        return sorted(chunks, key=lambda chunk: -chunk.program.cost.operations)

    def _size(
        self, name: str, groups: Mapping[int, list[Piece]], journal: Journal, given: int | None
    ) -> int:
        count = sum(len(piece.seeds) for pieces in groups.values() for piece in pieces)
        cost = self.loops[name][1]
        size = self.hardware.chunk_size(cost, max(count, 1), self.cluster.size)
        # A stopped run goes on in the chunks that it began with, so that it rounds the same way.
        earlier = [journal.chunk_size(plan) for plan in self.plans if plan.program == name]
        return given or next(filter(None, earlier), size)

    def _compile(self, programs: Sequence[Program]) -> None:
        """Trace here, where the caller's JAX settings apply, and compile on the other cores."""
        with self._pool(self.hardware.cores) as pool:
            jobs = {
                (program, name): pool.submit(self.hardware.compile, lower(), hot=name != "start")
                for program in programs
                for name, lower in program.lowerings().items()
            }
            self._wait(list(jobs.values()))
        for (program, name), job in jobs.items():
            program.compiled[name] = job.result()

    def _train(
        self, chunk: Chunk, data: tuple, journal: Journal, report: Callable[[int], object]
    ) -> list[tuple[Configuration, Members]]:
        began = time.perf_counter()
        due, left = began + _SECONDS_BETWEEN_SAVES, chunk.steps_left
        for steps, flight in chunk.train(data):
            left -= steps
            with self._lock:
                report(steps * _weight(chunk))
            now = time.perf_counter()
            if flight and not left:
                scores = flight.scores()
                scoring = time.perf_counter() - now
                pieces = flight.members(scores)
                journal.save(pieces, chunk.program.size)
                with self._lock:
                    self._scoring += scoring
                    self._busy += time.perf_counter() - began
                return pieces
            stopping = self._stop.is_set()
            if flight and journal.on_disk and (stopping or now > due):
                journal.save(flight.members({}), chunk.program.size)
                saving = time.perf_counter() - now
                due = now + max(_SECONDS_BETWEEN_SAVES, _TRAINING_PER_SAVING * saving)
            if stopping:
                break
        return []

    @contextmanager
    def _pool(self, threads: int) -> Iterator[ThreadPoolExecutor]:
        """Threads that stop after their current call on an error or on Ctrl-C."""
        pool = ThreadPoolExecutor(threads)
        try:
            yield pool
        except BaseException:
            self._stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _wait(self, jobs: Sequence[Future]) -> None:
        pending = set(jobs)
        while pending:
            done, pending = wait(pending, timeout=0.5, return_when=FIRST_EXCEPTION)
            for job in done:
                job.result()
            self.cluster.check()


def _weight(chunk: Chunk) -> int:
    """The share of the progress bar for one step. A step has a fixed cost as well."""
    return chunk.program.cost.operations * chunk.program.size + 500_000


def _cut(pieces: Sequence[Piece], size: int) -> Iterator[list[Piece]]:
    """The pieces in order, regrouped into runs of ``size`` members."""
    part: list[Piece] = []
    room = size
    for piece in pieces:
        start = 0
        while start < len(piece.seeds):
            rows = slice(start, start := min(start + room, len(piece.seeds)))
            part.append(
                Piece(piece.plan, piece.seeds[rows], piece.saved and piece.saved.take(rows))
            )
            room -= rows.stop - rows.start
            if not room:
                yield part
                part, room = [], size
    if part:
        yield part
