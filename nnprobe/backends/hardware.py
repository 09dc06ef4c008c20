"""This process's cores or accelerators, and how a function is mapped over members on them."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from nnprobe import limits


class Hardware:
    """On one CPU device, each core has a thread that trains its own chunks.

    Otherwise one thread trains chunks that are sharded over all local devices.
    """

    def __init__(self) -> None:
        self.devices = jax.local_devices()
        self.on_cpu = self.devices[0].platform == "cpu"
        self.cores = limits.cores()
        self.is_one_cpu = self.on_cpu and len(self.devices) == 1
        self.workers = self.cores if self.is_one_cpu else 1
        self.has_spare_cores = False  # Whether there are at least two cores for each member.
        self.mesh = Mesh(np.array(self.devices), ("member",))
        self.sharded = NamedSharding(self.mesh, PartitionSpec("member"))
        self.replicated = NamedSharding(self.mesh, PartitionSpec())

    def free_device_memory(self) -> int:
        """The bytes that are free on the fullest device."""
        stats = [device.memory_stats() for device in self.devices]
        if not all(stats):
            return limits.free_memory()
        return min(stat["bytes_limit"] - stat["bytes_in_use"] for stat in stats)

    def over_members(self, function: Callable, size: int, mapped: Sequence[bool]) -> Callable:
        """``function`` for a chunk. Its ``mapped`` arguments have a leading member axis."""

        def one_member(*args: Any) -> Any:
            pairs = zip(args, mapped, strict=True)
            args = tuple(without_member_axis(arg) if is_mapped else arg for arg, is_mapped in pairs)
            return with_member_axis(function(*args))

        in_axes = tuple(0 if is_mapped else None for is_mapped in mapped)
        local = one_member if size == len(self.devices) else jax.vmap(function, in_axes)
        if len(self.devices) == 1:
            return local
        specs = tuple((self.sharded if each else self.replicated).spec for each in mapped)
        return jax.shard_map(
            local, mesh=self.mesh, in_specs=specs, out_specs=self.sharded.spec, check_vma=False
        )


def without_member_axis(tree: Any) -> Any:
    """The only member of a chunk."""
    return jax.tree.map(lambda leaf: leaf[0], tree)


def with_member_axis(tree: Any) -> Any:
    """One member as a chunk."""
    return jax.tree.map(lambda leaf: leaf[None], tree)
