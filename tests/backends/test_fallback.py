"""Wherever the compiler for CPUs cannot work, the plain backend trains."""

import subprocess
import sys

import numpy as np
import optax
import pytest
from plain import assert_close, blobs, noise_images, plain_loop, train

import nnprobe as nnp
from nnprobe.backends.cpu import self_check
from nnprobe.backends.cpu.compiler import machine
from nnprobe.models import tracing

FALLS_BACK = "the plain backend trains this sweep"


def test_the_plain_backend_trains_when_jaxprs_cannot_be_run(monkeypatch, tmp_path):
    def bind(*_):
        raise AttributeError("'Primitive' object has no attribute 'get_bind_params'")

    monkeypatch.setattr(tracing, "bind", bind)
    data, model, rates = noise_images(40, (8, 8, 1)), nnp.CNN(2, 1, outputs=3), [0.01, 0.1]
    optimizers, settings = nnp.grid(optax.sgd, learning_rate=rates), {"batch_size": 20, "epochs": 2}
    with pytest.warns(UserWarning, match=FALLS_BACK):
        sweep = train(data, model, optimizers, seeds=1, validation=0, out=tmp_path, **settings)
    assert nnp.load(tmp_path).environment["backend"] == "plain"
    x, y = data.train
    for net, rate in zip(sweep, rates, strict=True):
        expected = plain_loop(model, optax.sgd(rate), x / np.float32(255), y, seed=0, **settings)
        assert_close(net.params, expected)


@pytest.fixture
def new_process(tmp_path, monkeypatch):
    """Calls the check as a new process would, on a machine with an empty cache.

    It takes the child's code, in place of the trial.
    """
    monkeypatch.setenv("NNPROBE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(self_check, "require_pass", self_check.require_pass.__wrapped__)

    def check(code):
        monkeypatch.setattr(self_check, "_COMMAND", ["-c", code])
        self_check.require_pass()

    return check


BEGINS = f"import os; print({self_check._BEGUN!r}, flush=True)"
PASSES = f"{BEGINS}; print({self_check._PASSED!r})"


def test_a_pass_is_remembered_until_the_machine_changes(new_process, monkeypatch):
    new_process(PASSES)
    new_process(f"{BEGINS}; 1 / 0")
    other = machine.host()._replace(name="another")
    changes = [
        lambda patch: patch.setattr(machine, "host", lambda: other),
        lambda patch: patch.setattr(self_check, "version", lambda name: "99"),
        lambda patch: patch.setattr(self_check, "__file__", nnp.__file__),
        lambda patch: patch.setenv("XLA_FLAGS", "--xla_cpu_max_isa=SSE4_2"),
    ]
    for change in changes:
        with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="trial failed"):
            change(patch)
            new_process(f"{BEGINS}; 1 / 0")


def test_a_crash_is_remembered_and_the_plain_backend_trains(new_process):
    with pytest.raises(RuntimeError, match="trial failed"):
        new_process(f"{BEGINS}; import ctypes; ctypes.string_at(0)")
    with pytest.raises(RuntimeError, match="to retry, delete"):
        new_process(PASSES)
    with pytest.warns(UserWarning, match=FALLS_BACK):
        assert train(blobs(), nnp.MLP(depth=0)).environment["backend"] == "plain"


@pytest.mark.parametrize(
    "code", ["import nothing_by_this_name", f"{BEGINS}; os.kill(os.getpid(), 9)"]
)
@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_a_child_that_gives_no_answer_is_asked_again(new_process, code):
    with pytest.raises(RuntimeError, match="could not run"):
        new_process(code)
    new_process(PASSES)


def test_a_cache_that_cannot_be_written_does_no_harm(new_process, tmp_path):
    (tmp_path / "cache").write_text("A file is in the folder's place.")
    new_process(PASSES)
    with pytest.raises(RuntimeError, match="trial failed"):
        new_process(BEGINS)


@pytest.mark.slow
def test_the_trial_notices_wrong_arithmetic():
    code = """
from nnprobe.backends.cpu import self_check
from nnprobe.backends.cpu.compiler import arithmetic
arithmetic._ON_FLOATS["sub"] = "fadd"
self_check.main()
"""
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert child.stdout.splitlines() == [self_check._BEGUN]
    assert "Not equal to tolerance" in child.stderr
