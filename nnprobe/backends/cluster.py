"""Several processes that train one sweep, in touch through JAX's distributed runtime.

Members are independent, so the processes share no computation. They split the chunks, and swap
results through the coordinator's key-value store.
"""

import atexit
import itertools
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import jax

from nnprobe.backends import launchers
from nnprobe.errors import NnprobeError, RunError

_HEARTBEAT_SECONDS = 20
_PIECE_BYTES = 2**25
_ENDED = "nnprobe/ended"
_calls: list["Cluster"] = []


class Cluster:
    """This process's link to the others. With one process, every exchange returns at once."""

    def __init__(self, distributed: bool | Mapping[str, Any]) -> None:
        self.rank, self.size = 0, 1
        if distributed is False or distributed is None:
            return
        if not jax.distributed.is_initialized():
            _initialize({} if distributed is True else distributed)
        from jax._src.distributed import global_state  # The store has no public name.

        self.rank, self.size = global_state.process_id, global_state.num_processes
        self._store: Any = global_state.client
        self._call = len(_calls)
        self._prefix = f"nnprobe/{self._call}"
        self._exchanges = itertools.count()
        if not _calls:
            atexit.register(self._wait_for_the_others_to_end)  # It runs before JAX's own handler.
        _calls.append(self)

    def exchange(self, message: bytes) -> Iterator[bytes]:
        """Give a message, and get every other process's. It waits for all of them."""
        if self.size == 1:
            return iter(())
        topic = f"{self._prefix}/{next(self._exchanges)}"
        starts = range(0, len(message), _PIECE_BYTES)
        for index, start in enumerate(starts):
            piece = message[start : start + _PIECE_BYTES]
            self._store.key_value_set_bytes(f"{topic}/{self.rank}/{index}", piece)
        self._store.key_value_set(f"{topic}/pieces/{self.rank}", str(len(starts)))
        while len(counts := dict(self._store.key_value_dir_get(f"{topic}/pieces"))) < self.size:
            self.check()
            time.sleep(0.05)
        return (
            b"".join(
                self._store.blocking_key_value_get_bytes(f"{topic}/{rank}/{index}", 600_000)
                for index in range(int(counts[f"{topic}/pieces/{rank}"]))
            )
            for rank in range(self.size)
            if rank != self.rank
        )

    def others(self, value: Any) -> list[Any]:
        """`exchange` for a plain value."""
        return [json.loads(message) for message in self.exchange(json.dumps(value).encode())]

    def agree(self, numbers: list[int]) -> list[int]:
        """The smallest that any process proposes for each number."""
        return [min(column) for column in zip(numbers, *self.others(numbers), strict=True)]

    def check(self) -> None:
        """Raise the error that stopped another process, if there is one."""
        if self.size > 1:
            for _, message in self._store.key_value_dir_get(f"{self._prefix}/failed"):
                raise RunError(message)
            for key, calls in self._store.key_value_dir_get(_ENDED):
                if int(calls) <= self._call:
                    raise RunError(
                        f"Process {key.rpartition('/')[2]} has ended without making this call. "
                        "Every process must make the same distributed calls, in the same order."
                    )

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """Pass an error on, so that no process waits for this one."""
        try:
            yield
        except BaseException as error:
            if self.size > 1:
                message = f"Process {self.rank} stopped: {str(error) or type(error).__name__}"
                self._store.key_value_set(f"{self._prefix}/failed/{self.rank}", message)
            raise

    def _wait_for_the_others_to_end(self) -> None:
        """Hold this process at its exit for as long as any other is drawing or analysing.

        JAX aborts every process five minutes after the first one starts to shut down.
        """
        if self.size == 1 or not jax.distributed.is_initialized():
            return
        self._store.key_value_set(f"{_ENDED}/{self.rank}", str(len(_calls)))
        if hasattr(sys, "last_value"):
            return  # An uncaught error: the others may be stuck, so let JAX's time limit apply.
        while len(self._store.key_value_dir_get(_ENDED)) < self.size:
            time.sleep(0.2)


def _initialize(options: Mapping[str, Any]) -> None:
    # JAX would otherwise catch SIGTERM and carry on, and open sockets for collectives.
    jax.config.update("jax_enable_preemption_service", False)
    jax.config.update("jax_cpu_collectives_implementation", None)
    defaults: dict[str, Any] = {"heartbeat_timeout_seconds": _HEARTBEAT_SECONDS}
    if str(options.get("coordinator_address")).startswith(("127.", "localhost:")):
        # JAX would listen on every interface.
        defaults["coordinator_bind_address"] = options["coordinator_address"]
    if options.get("cluster_detection_method") != "deactivate":
        installed = launchers.installed_gpus()
        defaults["local_device_ids"] = launchers.local_gpus(os.environ, installed)
        os.environ.update(launchers.memory_variables(os.environ, installed))
    try:
        jax.distributed.initialize(**{**defaults, **options})
    except (TypeError, ValueError, RuntimeError) as error:
        raise NnprobeError(
            f"Cannot join the other processes: {error} Outside Slurm or Open MPI, give the "
            "coordinator's address, the number of processes and this process's number."
        ) from error
