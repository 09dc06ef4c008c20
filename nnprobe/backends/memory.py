"""What a member costs, and how many fit in memory at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nnprobe import limits
from nnprobe.backends.hardware import Hardware
from nnprobe.errors import NnprobeError
from nnprobe.planning.configuration import Configuration
from nnprobe.results import scoring
from nnprobe.trees import size_in_bytes


@dataclass(frozen=True)
class Cost:
    """One member's needs, estimated from shapes."""

    operations: int  # in one step
    state_bytes: int  # its weights and its optimizer's state
    working_bytes: int  # while it trains or is scored
    result_bytes: int  # once it is trained

    @classmethod
    def of(cls, configuration: Configuration) -> "Cost":
        loop, splits = configuration.loop, configuration.scaling.value.splits
        model, batch = loop.measures.model, loop.schedule.batch_size
        weights = size_in_bytes((model.params, model.state))
        held = weights * (2 if loop.patience else 1) + size_in_bytes(loop.optimizer.leaves)
        values = model.size.values + splits["train"].x.shape[1]
        # Training keeps its values for the backward pass. Scoring takes more examples at once.
        at_once = max(2 * batch, scoring.block_size(loop.measures, splits))
        passes = 8 * at_once * (values + model.size.patch_values)
        rows = -(-configuration.steps // configuration.every)
        copies = len(configuration.snapshots) + (not model.is_declared or bool(configuration.start))
        kept = weights * copies + 8 * rows * len(loop.measures.names())
        return cls(
            batch * (model.size.products + 4 * values) + held,
            held,
            2 * held + weights + kept + passes + 12 * loop.schedule.examples,
            held + kept,
        )


def workers_that_fit(hardware: Hardware, costs: Sequence[tuple[Cost, int]], data_bytes: int) -> int:
    """How many chunks can train at once. It refuses a sweep for which not even one member can.

    ``costs`` has each configuration's cost and number of members.
    """
    largest = max(cost.working_bytes for cost, _ in costs) * len(hardware.devices)
    results = [cost.result_bytes * count for cost, count in costs]
    held, free = sum(results) + max(results), limits.free_memory()  # Joining chunks copies them.
    if not hardware.on_cpu:
        _check("main", held, free)
        _check(
            "device", largest // len(hardware.devices) + data_bytes, hardware.free_device_memory()
        )
        return 1
    _check("main", held + largest, free)
    return min(hardware.workers, (free - held) // largest)


def members_that_fit(hardware: Hardware, cost: Cost) -> int:
    """The most members that one worker should train at once on each device."""
    slots = hardware.workers * len(hardware.devices)
    free = limits.free_memory() // slots if hardware.on_cpu else hardware.free_device_memory()
    return max(1, free // 2 // cost.working_bytes)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether NumPy or XLA could not allocate something. Autotuning reports that as INTERNAL."""
    said = re.search("resource.exhausted|out.of.memory|failed to allocate", str(error), re.I)
    is_xlas = isinstance(error, RuntimeError | ValueError) and said is not None
    return is_xlas or isinstance(error, MemoryError)


def _check(kind: str, needed: int, free: int) -> None:
    if needed > free:
        raise NnprobeError(
            f"This sweep needs about {needed / 1e9:,.1f} GB of {kind} memory, and "
            f"{free / 1e9:,.1f} GB is free. Train fewer seeds or narrower networks, keep fewer "
            "snapshots, or use smaller batches."
        )
