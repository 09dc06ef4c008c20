"""Real kills, and real groups of processes on loopback."""

import signal
import socket
import subprocess
import sys
import time

import pytest
from plain import assert_close, assert_identical

import nnprobe as nnp

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals"),
]

# The command, saving after every epoch and drawing nothing. With a count as its first word, it
# sends itself a signal half-way through writing that file.
COMMAND = """
import contextlib, itertools, os, signal, sys
from nnprobe.cli import main, outputs, painter
from nnprobe.backends import cluster, program, runner

runner._SECONDS_BETWEEN_SAVES = runner._TRAINING_PER_SAVING = 0
program._SECONDS_PER_CALL, program._SECONDS_PER_STEP = 0.004, 1e-4
cluster._HEARTBEAT_SECONDS = 6
outputs.write, painter.running = lambda *_: None, lambda **_: contextlib.nullcontext()
fatal, number = int(sys.argv.pop(1)), int(sys.argv.pop(1))
writes, fsync = itertools.count(1), os.fsync

def interrupted(file):
    if next(writes) == fatal:
        if number == signal.SIGKILL:
            os.ftruncate(file, os.fstat(file).st_size // 2)
        os.kill(os.getpid(), number)
    fsync(file)

os.fsync = interrupted
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
WORDS = ["train", "--width", "8", "--seeds", "5", "--epochs", "30", "--batch-size", "120"]


def start(out, *words, at_write=0, number=signal.SIGKILL):
    command = [sys.executable, "-c", COMMAND, at_write, int(number), *WORDS, "--out", out, *words]
    pipe = subprocess.PIPE
    return subprocess.Popen(list(map(str, command)), stdout=pipe, stderr=pipe, text=True)


def finish(process):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    return process.returncode, out, err


def pair(out, **second):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    words = ["--coordinator", address, "--processes", 2, "--process-id"]
    return start(out, *words, 0), start(out, *words, 1, **second)


def members(folder):
    return nnp.load(folder).stacks[0].members


@pytest.fixture(scope="module")
def unbroken():
    data = nnp.load_dataset("mnist-5k")
    return nnp.train(
        data, nnp.MLP(8), seeds=5, epochs=30, batch_size=120, snapshots="auto", progress=False
    )


def test_kills_in_the_middle_of_writes_and_ctrl_c_change_no_bit(tmp_path, unbroken):
    assert finish(start(tmp_path, at_write=40))[0] == -signal.SIGKILL
    assert list(tmp_path.glob("checkpoints/.*partial"))

    status, _, err = finish(start(tmp_path, at_write=10, number=signal.SIGINT))
    assert status == 130
    assert "carries on" in err
    assert "Traceback" not in err

    process = start(tmp_path)  # This one is killed from outside while it writes its results.
    while process.poll() is None and not (tmp_path / "weights").exists():
        time.sleep(0.001)
    process.kill()
    finish(process)

    assert finish(start(tmp_path))[0] == 0
    assert_identical(members(tmp_path), unbroken.stacks[0].members)
    assert not list(tmp_path.rglob("*partial"))
    assert len(list(tmp_path.rglob("*.safetensors"))) == 2  # The weights, and the learned examples.


def test_two_processes_make_one_run_with_the_same_members(tmp_path, unbroken):
    first, second = map(finish, pair(tmp_path))
    assert (first[0], second[0]) == (0, 0), first[2] + second[2]
    assert "95% interval" in first[1]
    assert "Training 3 networks" in first[2]
    assert not second[1]
    assert nnp.load(tmp_path).environment["device"]["processes"] == 2
    assert_close(members(tmp_path).params, unbroken.params, 0)


def test_when_one_process_dies_the_other_stops_and_one_alone_carries_on(tmp_path, unbroken):
    first, second = map(finish, pair(tmp_path, at_write=10))
    assert second[0] == -signal.SIGKILL
    assert first[0] != 0
    status, _, err = finish(start(tmp_path))
    assert status == 0
    assert "Training 5 networks" not in err
    assert_identical(members(tmp_path), unbroken.stacks[0].members)
