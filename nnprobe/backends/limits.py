"""The cores and memory that this process may use, within a container's or a batch job's limits."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import joblib
import psutil

_ROOT = Path("/")


class _MemoryFiles(NamedTuple):
    """Where one version of Linux's control groups reports memory."""

    limit: str
    usage: str
    reclaimable: tuple[str, ...]  # The rows of memory.stat that the kernel frees on demand.


_MEMORY_FILES = {
    "cgroup2": _MemoryFiles(
        "memory.max", "memory.current", ("active_file", "inactive_file", "slab_reclaimable")
    ),
    "cgroup": _MemoryFiles(
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def cores() -> int:
    """How many cores this process can keep busy, given its affinity and its CPU quota."""
    return joblib.cpu_count()


def free_memory() -> int:
    """Bytes of main memory that this process can still take.

    Every control group above the process may set a limit. What other processes in the group hold
    counts against it, and page cache that the kernel can reclaim does not.
    """
    rooms = (_room(folder, files) for folder, files in _memory_groups())
    return min([psutil.virtual_memory().available, *(room for room in rooms if room is not None)])


def _room(group: Path, files: _MemoryFiles) -> int | None:
    """Bytes left under one control group's limit, or None if it sets none."""
    limit, usage = _read(group / files.limit), _read(group / files.usage)
    if not limit.isdigit() or not usage.isdigit():
        return None
    stat = {row[0]: int(row[1]) for row in map(str.split, _lines(group / "memory.stat"))}
    held = int(usage) - sum(stat.get(name, 0) for name in files.reclaimable)
    # Version 1 also reports the limits of groups above those that a container can see.
    lowest = min(int(limit), stat.get("hierarchical_memory_limit", int(limit)))
    return max(lowest - max(held, 0), 0)


def _memory_groups() -> Iterator[tuple[Path, _MemoryFiles]]:
    """The folder of this process's control group, and of each visible group above it."""
    own = {}
    for line in _lines(_ROOT / "proc/self/cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _lines(_ROOT / "proc/self/mountinfo"):
        mount, _, file_system = line.partition(" - ")
        kind, *_, options = file_system.split()
        if kind not in own or (kind == "cgroup" and "memory" not in options.split(",")):
            continue
        # A container mounts only its own part of the tree.
        top, mount_point = mount.split()[3:5]
        below = own[kind].relative_to(top) if own[kind].is_relative_to(top) else PurePosixPath()
        for group in (below, *below.parents):
            yield _ROOT / mount_point.lstrip("/") / group, _MEMORY_FILES[kind]


def _lines(path: Path) -> list[str]:
    return _read(path).splitlines()


def _read(path: Path) -> str:
    """A kernel file's text, or nothing where the system lacks it or hides it."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
