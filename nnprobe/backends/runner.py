"""Compiling for some chunks, and keeping every core or device busy with them."""

import collections
import sys
import threading
import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace

from tqdm import tqdm

from nnprobe.backends import chunks, memory
from nnprobe.backends.chunk_state import ChunkState, NewRows, Trained
from nnprobe.backends.chunks import Chunk
from nnprobe.backends.cluster import Cluster
from nnprobe.backends.hardware import Hardware
from nnprobe.backends.memory import Cost
from nnprobe.backends.plain import PlainProgram
from nnprobe.backends.program import DeviceData, Layout, Program, put_on_device
from nnprobe.data.rows import stored
from nnprobe.planning.configuration import Configuration, MemberGroup

Save = Callable[[Trained, Layout], None]

BACKENDS = {"auto": "nnprobe's compiler for CPUs where it applies", "plain": "XLA alone"}
_SECONDS_BETWEEN_SAVES = 2.0
_TRAINING_PER_SAVING = 20
_TURN_SECONDS = 1e-4


class Runner:
    """Trains one sweep. Building it refuses a sweep that cannot fit in memory.

    Attributes:
        backend: ``"cpu"`` or ``"plain"``. It changes to the second if the first fails to compile.
        timings: Seconds by kind of work.
    """

    def __init__(
        self,
        configurations: Sequence[Configuration],
        cluster: Cluster,
        backend: str,
        watch: Callable[[list[NewRows]], object] | None = None,
    ) -> None:
        self.configurations, self.cluster, self.hardware = configurations, cluster, Hardware()
        self.backend = "cpu" if backend == "auto" and self.hardware.is_one_cpu else "plain"
        self.timings = {"compile": 0.0, "train": 0.0, "score": 0.0}
        self._costs = {each: Cost.of(each) for each in configurations}
        costs = [(cost, len(each.seeds.seeds)) for each, cost in self._costs.items()]
        inputs = {
            stored(s.x).ctypes.data: stored(s.x).nbytes
            for c in configurations
            for s in c.scaling.value.splits.values()
        }
        self.hardware.workers = memory.workers_that_fit(self.hardware, costs, sum(inputs.values()))
        members = sum(count for _, count in costs) / cluster.size
        self.hardware.has_spare_cores = 2 * members <= self.hardware.cores
        self._data: dict[int, DeviceData] = {}
        self._watch, self._new_rows = watch, collections.deque[NewRows]()
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._busy = self._scoring = 0.0
        self._finished: dict[Chunk, Trained] = {}
        self._checkpoints: dict[Chunk, Trained] = {}  # the latest of each unfinished chunk

    def local_chunks(
        self,
        groups: Sequence[MemberGroup],
        earlier: Mapping[Configuration, Layout],
        size: int | None,
    ) -> list[Chunk]:
        """This process's share of the work, the most expensive first.

        A stopped run goes on in its ``earlier`` layouts, so that it rounds the same way.
        """
        by_key: dict[Hashable, list[MemberGroup]] = {}
        for group in groups:
            by_key.setdefault(group.configuration.compile_key, []).append(group)
        known = {each.compile_key: layout for each, layout in earlier.items()}
        tuned, devices = self.backend == "cpu", len(self.hardware.devices)
        layouts = [
            Layout(size + -size % devices)
            if size
            else known.get(key)
            or chunks.choose_layout(alike, self.hardware, self.cluster.size, tuned=tuned)
            for key, alike in by_key.items()
        ]
        agreed = self.cluster.agree([int(number) for layout in layouts for number in layout])
        layouts = [
            Layout(n, bool(shares)) for n, shares in zip(agreed[::2], agreed[1::2], strict=True)
        ]
        cut = [
            chunk
            for alike, layout in zip(by_key.values(), layouts, strict=True)
            for chunk in chunks.cut(alike, layout)
        ]
        cut.sort(key=lambda chunk: -self._costs[chunk.configuration].operations)
        return cut[self.cluster.rank :: self.cluster.size]

    def run(self, waiting: Sequence[Chunk], save: Save | None, *, progress: bool) -> Trained:
        """Train the chunks, saving as it goes.

        If memory runs out, each unfinished chunk carries on from its latest checkpoint, at half the
        size. Once no chunk can shrink, half as many train at a time.
        """
        devices = len(self.hardware.devices)
        while waiting:
            try:
                self._run(waiting, save, progress=progress and self.cluster.rank == 0)
                break
            except Exception as error:
                left = [self._resumed(chunk) for chunk in waiting if chunk not in self._finished]
                can_shrink = any(chunk.layout.size > devices for chunk in left)
                workers = min(self.hardware.workers, len(waiting))
                if not (memory.is_out_of_memory(error) and (can_shrink or workers > 1)):
                    raise
                if not can_shrink:
                    self.hardware.workers = workers // 2
                waiting = [half for chunk in left for half in chunks.halves(chunk, devices)]
        finished, self._finished = self._finished, {}
        return [pair for trained in finished.values() for pair in trained]

    def _resumed(self, chunk: Chunk) -> Chunk:
        groups = [replace(group, saved=saved) for group, saved in self._checkpoints.pop(chunk, ())]
        return Chunk(groups or chunk.groups, chunk.layout)

    def _run(self, waiting: Sequence[Chunk], save: Save | None, *, progress: bool) -> None:
        count = sum(chunk.count for chunk in waiting)
        networks = f"{count:,} network{'s' * (count > 1)}"
        bar = tqdm(
            desc=f"Compiling for {networks}",
            total=sum((c.configuration.steps - c.steps_done) * self._weight(c) for c in waiting),
            bar_format="{desc} {percentage:3.0f}% |{bar:30}| {elapsed} gone, {remaining} left",
            mininterval=0.2 if sys.stderr.isatty() else 5,
            smoothing=0.05,
            disable=not progress,
        )
        with bar:
            began = time.perf_counter()
            splits = [each.scaling.value.splits for each in self.configurations]
            self._data = self._data or put_on_device(splits, self.hardware)
            programs = self._programs(waiting)
            _note_slow_bfloat16(programs.values())
            self.timings["compile"] += time.perf_counter() - began
            bar.set_description_str(f"Training {networks}", refresh=False)
            bar.reset()

            began = time.perf_counter()
            with self._pool(self.hardware.workers) as pool:
                self._wait(
                    [pool.submit(self._train, c, programs[c], save, bar.update) for c in waiting]
                )
            seconds = time.perf_counter() - began
        self.timings["score"] += seconds * self._scoring / self._busy
        self.timings["train"] += seconds * (1 - self._scoring / self._busy)

    def _programs(self, waiting: Sequence[Chunk]) -> dict[Chunk, Program]:
        """Fall back to the plain backend if this machine or this JAX breaks our compiler."""
        if self.backend == "plain":
            return self._compile(PlainProgram, waiting)
        try:
            from nnprobe.backends.cpu.program import CpuProgram

            return self._compile(CpuProgram, waiting)
        except Exception as error:
            if memory.is_out_of_memory(error):
                raise
            programs = self._compile(PlainProgram, waiting)  # A fault in the model fails here too.
            self.backend = "plain"
            warnings.warn(
                f"nnprobe's compiler for CPUs fails here ({error!s:.400}), "
                "so the plain backend trains this sweep. It is slower, and as accurate.",
                stacklevel=5,
            )
            return programs

    def _compile(self, kind: type[Program], waiting: Sequence[Chunk]) -> dict[Chunk, Program]:
        """Trace here, where the caller's JAX settings apply, and compile on the other cores."""
        groups: dict[Hashable, list[Chunk]] = {}
        for chunk in waiting:
            data = self._data_of(chunk)
            shapes = chunk.layout, data.train.x.shape, data.train.y.shape, data.rows is None
            groups.setdefault((chunk.configuration.compile_key, shapes), []).append(chunk)
        programs: dict[Chunk, Program] = {}
        jobs = []
        with _short_turns(), self._pool(self.hardware.cores) as pool:
            for group in groups.values():
                key = group[0].configuration.compile_key
                alike = [each for each in self.configurations if each.compile_key == key]
                program = kind(alike, self._data_of(group[0]), group[0].layout, self.hardware)
                programs |= dict.fromkeys(group, program)
                spans = [span for chunk in group for span in chunk.spans]
                for name, function in program.functions(spans).items():
                    jobs.append(pool.submit(program.compile, name, program.lower(function)))
            self._wait(jobs)
        return programs

    def _train(
        self, chunk: Chunk, program: Program, save: Save | None, report: Callable[[int], object]
    ) -> None:
        def checkpoint() -> None:
            self._checkpoints[chunk] = state.checkpoint()
            if save:
                save(self._checkpoints[chunk], chunk.layout)

        began = time.perf_counter()
        state = ChunkState(chunk, program, self._data_of(chunk))
        due = began + _SECONDS_BETWEEN_SAVES
        while not state.is_trained:
            steps = state.advance()
            self._new_rows.extend(state.new_rows() if self._watch else ())
            with self._lock:
                report(steps * self._weight(chunk))
            now, stopping = time.perf_counter(), self._stop.is_set()
            if stopping or (save and now > due and not state.is_trained):
                checkpoint()
                saving = time.perf_counter() - now
                due = now + max(_SECONDS_BETWEEN_SAVES, _TRAINING_PER_SAVING * saving)
            if stopping:
                return
        trained_at = time.perf_counter()
        try:
            trained = state.finish()
        except Exception:
            checkpoint()
            raise
        scoring = time.perf_counter() - trained_at
        self._new_rows.extend(state.new_rows() if self._watch else ())
        if save:
            save(trained, chunk.layout)
        with self._lock:
            self._finished[chunk] = trained
            self._checkpoints.pop(chunk, None)
            self._scoring += scoring
            self._busy += time.perf_counter() - began

    def _data_of(self, chunk: Chunk) -> DeviceData:
        return self._data[id(chunk.configuration.scaling.value.splits)]

    def _weight(self, chunk: Chunk) -> int:
        """The share of the progress bar for one step. A step has a fixed cost as well."""
        return self._costs[chunk.configuration].operations * chunk.layout.size + 500_000

    @contextmanager
    def _pool(self, threads: int) -> Iterator[ThreadPoolExecutor]:
        """Threads that stop after their current call on an error or on Ctrl-C."""
        self._stop.clear()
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
            if self._watch and self._new_rows:  # Here, so that it runs in the caller's thread.
                self._watch([self._new_rows.popleft() for _ in range(len(self._new_rows))])
            self.cluster.check()


@contextmanager
def _short_turns() -> Iterator[None]:
    """Let threads take turns sooner. While one traces, each call to a compiler would wait 5 ms."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, _TURN_SECONDS))
    try:
        yield
    finally:
        if usual > _TURN_SECONDS:  # Otherwise another call of `train` will put it back.
            sys.setswitchinterval(usual)


def _note_slow_bfloat16(programs: Iterable[Program]) -> None:
    if any(each.loop.precision == "bfloat16" and not each.gains_from_bfloat16 for each in programs):
        warnings.warn(
            "precision='bfloat16' gains no speed here: it only rounds. On a CPU it is faster only "
            "with AMD's bfloat16 instructions (Zen 4 or later), and not with the plain backend.",
            stacklevel=5,
        )
