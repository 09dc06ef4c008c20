"""Limits are read from made-up copies of the kernel's files."""

import os
from types import SimpleNamespace

import psutil
import pytest

from nnprobe import NnprobeError, limits

GB = 10**9
V2 = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = """37 36 0:33 {top} /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu
40 36 0:36 {top} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"""
UNLIMITED = 9223372036854771712


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes a machine with 64 cores, 64 GB free, and the given control groups."""

    def make(cgroups, mounts, groups, controller="memory"):
        texts = {"proc/self/cgroup": cgroups, "proc/self/mountinfo": mounts}
        for group, files in groups.items():
            texts |= {
                f"sys/fs/cgroup/{group}/{controller}.{name}": text for name, text in files.items()
            }
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(limits, "_ROOT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")
    return make


def test_without_control_groups_the_machines_free_memory_counts(machine):
    assert limits.free_memory() == 64 * GB
    machine("0::/user", V2, {"user": {"max": "max", "current": GB}})
    assert limits.free_memory() == 64 * GB


def test_other_processes_and_shared_memory_count_but_page_cache_does_not(machine):
    stat = f"anon {2 * GB}\nfile {5 * GB}\nshmem {GB}\nactive_file {GB}\ninactive_file {3 * GB}"
    machine("0::/", V2, {".": {"max": 8 * GB, "current": 7 * GB, "stat": stat}})
    assert limits.free_memory() == 5 * GB


def test_the_tightest_group_above_the_process_decides(machine):
    groups = {
        "job": {"max": 16 * GB, "current": 15 * GB},
        "job/step": {"max": "max", "current": GB},
        "job/step/task": {"max": 4 * GB, "current": GB},
        "other": {"max": GB, "current": GB},
    }
    machine("0::/job/step/task", V2, groups)
    assert limits.free_memory() == GB


@pytest.mark.parametrize(
    ("top", "folder"), [("/", "memory/docker/a1"), ("/docker/a1", "memory")], ids=["host", "docker"]
)
@pytest.mark.parametrize(("limit", "inherited"), [(4 * GB, 4 * GB), (UNLIMITED, 4 * GB)])
def test_version_1(machine, top, folder, limit, inherited):
    stat = f"inactive_file 0\nhierarchical_memory_limit {inherited}\ntotal_inactive_file {GB}"
    files = {"limit_in_bytes": limit, "usage_in_bytes": 3 * GB, "stat": stat}
    machine("4:memory:/docker/a1\n1:cpu:/\n0::/", V1.format(top=top), {folder: files})
    assert limits.free_memory() == 2 * GB


def test_a_group_over_its_limit_has_nothing_free(machine):
    machine("0::/", V2, {".": {"max": GB, "current": 2 * GB}})
    assert limits.free_memory() == 0


def test_this_machines_own_files_can_be_read():
    assert 0 < limits.free_memory() <= psutil.virtual_memory().total
    assert 1 <= limits.cores() <= os.cpu_count()


@pytest.mark.parametrize(
    ("cgroups", "mounts", "groups", "expected"),
    [
        ("0::/", V2, {".": {"max": "max 100000"}}, 64),
        ("0::/", V2, {".": {"max": "250000 100000"}}, 3),
        ("0::/job/task", V2, {"job": {"max": "5000 10000"}, "job/task": {"max": "max 100000"}}, 1),
        ("1:cpu:/", V1, {"cpu": {"cfs_quota_us": -1, "cfs_period_us": 100000}}, 64),
        ("1:cpu,cpuacct:/a", V1, {"cpu/a": {"cfs_quota_us": 400000, "cfs_period_us": 100000}}, 4),
    ],
)
def test_a_quota_is_rounded_up_to_whole_cores(machine, cgroups, mounts, groups, expected):
    machine(cgroups, mounts.format(top="/"), groups, "cpu")
    assert limits.cores() == expected


def test_a_variable_can_ask_for_fewer_cores(machine, monkeypatch):
    for text, expected in ("5", 5), ("500", 64), ("", 64):
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", text)
        assert limits.cores() == expected
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "many")
    with pytest.raises(NnprobeError, match="LOKY_MAX_CPU_COUNT"):
        limits.cores()
