"""The cores and memory that this process may use, within a container's or a batch job's limits."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from nnprobe.checks import whole_number

_ROOT = Path("/")


class _MemoryFiles(NamedTuple):
    """Where one version of Linux's control groups reports memory."""

    limit: str
    usage: str
    reclaimable: tuple[str, ...]  # The lines of memory.stat that the kernel frees on demand.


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
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    counts = [allowed or 1]
    for group, _ in _groups("cpu"):
        files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"  # of version 2, and of version 1
        words = " ".join(_read(group / name) for name in files).split()
        if len(words) == 2 and all(word.isdigit() for word in words):
            counts.append(math.ceil(int(words[0]) / int(words[1])))
    if most := os.environ.get("LOKY_MAX_CPU_COUNT", "").strip():
        counts.append(whole_number("LOKY_MAX_CPU_COUNT", int(most) if most.isdigit() else most))
    return min(counts)


def free_memory() -> int:
    """Bytes of main memory that this process can still take.

    Every control group above the process may set a limit. What other processes in the group hold
    counts against it, and page cache that the kernel can reclaim does not.
    """
    rooms = (_room(group, _MEMORY_FILES[kind]) for group, kind in _groups("memory"))
    return min([psutil.virtual_memory().available, *(room for room in rooms if room is not None)])


def _room(group: Path, files: _MemoryFiles) -> int | None:
    """Bytes left under one control group's limit, or None if it sets none."""
    limit, usage = _read(group / files.limit), _read(group / files.usage)
    if not limit.isdigit() or not usage.isdigit():
        return None
    stat = {name: int(size) for name, size in map(str.split, _lines(group / "memory.stat"))}
    held = int(usage) - sum(stat.get(name, 0) for name in files.reclaimable)
    # Version 1 also reports the limits of groups above those that a container can see.
    lowest = min(int(limit), stat.get("hierarchical_memory_limit", int(limit)))
    return max(lowest - max(held, 0), 0)


def _groups(controller: str) -> Iterator[tuple[Path, str]]:
    """The folder and file system of this process's control group, and of those above it."""
    paths = {}
    for line in _lines(_ROOT / "proc/self/cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _lines(_ROOT / "proc/self/mountinfo"):
        mount, _, file_system = line.partition(" - ")
        kind, *_, options = file_system.split()
        if kind not in paths or (kind == "cgroup" and controller not in options.split(",")):
            continue
        # A container mounts only its own part of the tree.
        top, mount_point = mount.split()[3:5]
        below = paths[kind].relative_to(top) if paths[kind].is_relative_to(top) else PurePosixPath()
        for group in (below, *below.parents):
            yield _ROOT / mount_point.lstrip("/") / group, kind


def _lines(path: Path) -> list[str]:
    return _read(path).splitlines()


def _read(path: Path) -> str:
    """A kernel file's text, or nothing where the system lacks it or hides it."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
