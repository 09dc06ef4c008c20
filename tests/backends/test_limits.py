"""Limits are read from made-up copies of the kernel's files."""

import builtins
import io
import os
import sys
from types import SimpleNamespace

import psutil
import pytest

from nnprobe.backends import limits
from nnprobe.backends.limits import cores

GB = 10**9
V2 = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = """37 36 0:33 {top} /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu
40 36 0:36 {top} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"""
UNLIMITED = 9223372036854771712


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes a machine with 64 GB free, and the given control groups."""

    def make(own, mounts, groups):
        texts = {"proc/self/cgroup": own, "proc/self/mountinfo": mounts}
        for group, files in groups.items():
            texts |= {f"sys/fs/cgroup/{group}/memory.{name}": text for name, text in files.items()}
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(limits, "_ROOT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB))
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
@pytest.mark.parametrize(("own", "inherited"), [(4 * GB, 4 * GB), (UNLIMITED, 4 * GB)])
def test_version_1(machine, top, folder, own, inherited):
    stat = f"inactive_file 0\nhierarchical_memory_limit {inherited}\ntotal_inactive_file {GB}"
    files = {"limit_in_bytes": own, "usage_in_bytes": 3 * GB, "stat": stat}
    machine("4:memory:/docker/a1\n1:cpu:/\n0::/", V1.format(top=top), {folder: files})
    assert limits.free_memory() == 2 * GB


def test_a_group_over_its_limit_has_nothing_free(machine):
    machine("0::/", V2, {".": {"max": GB, "current": 2 * GB}})
    assert limits.free_memory() == 0


def test_this_machines_own_files_can_be_read():
    assert 0 < limits.free_memory() <= psutil.virtual_memory().total


@pytest.mark.skipif(sys.platform != "linux", reason="quotas are Linux's")
@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "250000 100000"},
        {"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"},
    ],
)
def test_a_quota_of_two_and_a_half_cores_out_of_64_gives_three(monkeypatch, files):
    texts = {f"/sys/fs/cgroup/{name}": text for name, text in files.items()}
    cores()  # Whatever it imports is read from the real files.
    with monkeypatch.context() as patch:
        patch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
        patch.setattr(os.path, "exists", texts.__contains__)
        patch.setattr(builtins, "open", lambda name: io.StringIO(texts[name]))
        found = cores()
    assert found == 3
