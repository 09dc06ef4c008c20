"""A run's folder on a file system without flock, as seen from two nodes."""

import errno
import re
import socket
import time

import pytest

from nnprobe.errors import RunError
from nnprobe.results.storage import files, locks

fcntl = pytest.importorskip("fcntl")


@pytest.fixture
def no_flock(monkeypatch, request):
    def refuse(*_):
        raise OSError(getattr(request, "param", errno.ENOSYS), "No flock here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 1.5)


def move_to(node, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: node)


def test_the_refusal_names_the_lock(tmp_path):
    named = re.escape(str(tmp_path / ".lock"))
    with files.claim(tmp_path), pytest.raises(RunError, match=named), files.claim(tmp_path):
        pass


@pytest.mark.parametrize("no_flock", [errno.ENOSYS, errno.ENOLCK], indirect=True)
def test_a_killed_jobs_lease_expires(tmp_path, monkeypatch, no_flock, caplog):
    lease = tmp_path / ".lock-lease"
    move_to("first", monkeypatch)
    with files.claim(tmp_path):
        left_by_a_kill = lease.read_bytes()
    lease.write_bytes(left_by_a_kill)
    move_to("second", monkeypatch)
    with files.claim(tmp_path):
        assert lease.read_bytes() != left_by_a_kill
    assert str(lease) in caplog.text
    assert not lease.exists()


def test_a_live_job_keeps_its_lease(tmp_path, monkeypatch, no_flock):
    move_to("first", monkeypatch)
    with files.claim(tmp_path):
        move_to("second", monkeypatch)
        named = re.escape(str(tmp_path / ".lock-lease"))
        with pytest.raises(RunError, match=named), files.claim(tmp_path):
            pass
        files.write(tmp_path / "result", b"still mine")
    assert (tmp_path / "result").read_bytes() == b"still mine"


def test_a_job_whose_lease_was_taken_stops_writing(tmp_path, no_flock):
    with files.claim(tmp_path):
        (tmp_path / "theirs").write_text("another job's lease")
        (tmp_path / "theirs").replace(tmp_path / ".lock-lease")
        with pytest.raises(RunError, match="no longer holds"):
            for _ in range(600):
                files.write(tmp_path / "result", b"mine")
                time.sleep(0.1)
