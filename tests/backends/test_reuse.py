"""What has been compiled is used again, by a later call or process, and only where it is right."""

import json
import os
import subprocess
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from plain import assert_close, blobs, cross_entropy, plain_loop, train

import nnprobe as nnp
from nnprobe.backends.cpu.compiler import machine
from nnprobe.models import disk_cache, executables
from nnprobe.training.optimizer import Optimizer

FACTORS = {"module": 1.0, "loss": 1.0, "optimizer": 1.0}


class Scaled(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(x) * FACTORS["module"]


def scaled_loss(logits, y):
    return cross_entropy(logits, y) * FACTORS["loss"]


def powers():
    return optax.stateless(
        lambda grads, _: jax.tree.map(lambda g: -0.1 * g * abs(g) ** FACTORS["optimizer"], grads)
    )


@pytest.fixture
def compilations(monkeypatch):
    """A list that grows whenever XLA or LLVM compiles."""
    seen, load = [], machine.load

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append("XLA")

    monkeypatch.setattr(machine, "load", lambda *given: seen.append("LLVM") or load(*given))
    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.mark.parametrize(("backend", "seeds"), [("auto", 20), ("plain", 8)])
def test_another_rate_or_more_seeds_compile_nothing(compilations, backend, seeds):
    settings = {"loss": scaled_loss, "batch_size": 45, "backend": backend}
    first = train(blobs(), Scaled(), optax.adam(0.01), seeds=8, **settings)
    assert compilations
    compilations.clear()
    second = train(blobs(), Scaled(), optax.adam(1.0), seeds=seeds, **settings)
    assert compilations == []
    assert len(second.members) == seeds
    assert not np.isin(first.members.test_loss, second.members.test_loss).any()


def test_code_that_has_changed_since_the_last_call_is_what_trains(monkeypatch):
    data, model, optimizer = blobs(), Scaled(), powers()
    settings = {"loss": scaled_loss, "batch_size": 50, "epochs": 2}
    for part in [None, *FACTORS]:
        if part:
            monkeypatch.setitem(FACTORS, part, 0.5)
        sweep = train(data, model, optimizer, seeds=1, validation=0, scaling="none", **settings)
        net, (x, y) = sweep.network(seed=0), data.test
        assert_close(net.params, plain_loop(model, optimizer, *data.train, seed=0, **settings))
        assert_close(sweep.members.test_loss.item(), scaled_loss(net.logits(x), np.asarray(y)))


def test_optimizers_share_code_unless_an_exponent_differs(monkeypatch):
    def structure(optimizer):
        return Optimizer(optimizer, {"w": jax.ShapeDtypeStruct((3,), np.float32)}).structure

    before = structure(powers())
    monkeypatch.setitem(FACTORS, "optimizer", 0.5)
    assert structure(powers()) != before
    assert structure(optax.adam(0.1, b1=0.5)) == structure(optax.adam(0.2))


def test_functions_that_only_look_alike_are_kept_apart_and_few_are_kept(monkeypatch):
    monkeypatch.setattr(executables, "_MOST_KEPT", 2)
    x, table = np.float32([1, 2]), np.arange(5000, dtype=np.float32)
    for at in (0, 1):
        other = np.where(table == 2500, at, table)
        assert executables.jit(lambda *pair, at=at: pair[at] + 1)(*x) == x[at] + 1
        assert executables.jit(lambda i, t=other: jnp.asarray(t)[i])(np.int32(2500)) == at
        called = executables.jit(lambda a, at=at: jax.pure_callback(lambda _: x[at], a, a))
        assert called(x[0]) == x[at]
    assert len(executables._kept) == 2


def test_an_array_that_was_overwritten_does_not_reach_a_later_function():
    def first_of(table):
        return executables.jit(lambda i: jnp.asarray(table)[i])(np.int32(0))

    table = np.ones(5000, np.float32)
    assert first_of(table) == 1
    table[:] = 2
    assert first_of(np.ones(5000, np.float32)) == 1


SCRIPT = """
import json, jax, llvmlite.binding as llvm, nnprobe as nnp, plain
from nnprobe.backends.cpu import self_check, tuning
self_check.require_pass = lambda: None
tuning.compiler_options("train")
seen, emit, before = [], llvm.TargetMachine.emit_object, dict(jax.config.values)
llvm.TargetMachine.emit_object = lambda *given: seen.append("LLVM") or emit(*given)
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: event.endswith("backend_compile_duration") and seen.append("XLA")
)
sweep = plain.train(plain.blobs(), nnp.MLP(3), batch_size=45)
assert jax.config.values == before and sweep.environment["backend"] == "cpu"
values = nnp.activations(sweep.best(), plain.blobs().test.x)
print(json.dumps([sorted(set(seen)), [sweep.members.test_loss.tolist(), values.tolist()]]))
"""
on_unix = pytest.mark.skipif(sys.platform == "win32", reason="nothing is kept on Windows")


@on_unix
@pytest.mark.slow
def test_a_second_process_compiles_nothing_and_gets_the_same_bits(tmp_path):
    def run():
        variables = {"NNPROBE_CACHE": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
        variables |= {"JAX_ENABLE_COMPILATION_CACHE": "0", "LOKY_MAX_CPU_COUNT": "1"}
        command = [sys.executable, "-c", SCRIPT]
        child = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert (child.returncode, child.stderr) == (0, "")
        return json.loads(child.stdout)

    compilers, results = run()
    assert compilers == ["LLVM", "XLA"]
    assert run() == [[], results]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NNPROBE_CACHE", str(tmp_path))
    disk_cache.write("a", b"code")
    assert disk_cache.read("a") == b"code"
    return tmp_path / "compiled"


@on_unix
def test_a_damaged_or_misplaced_entry_is_not_read(folder):
    whole = (folder / "a").read_bytes()
    (folder / "b").write_bytes(whole)
    (folder / "b").chmod(0o600)
    assert disk_cache.read("b") is None
    for damaged in (b"", whole[:-1], whole[:-1] + b"x", whole + b"x"):
        (folder / "a").write_bytes(damaged)
        assert disk_cache.read("a") is None
    disk_cache.write("a", b"new")
    assert disk_cache.read("a") == b"new"


@on_unix
def test_nothing_is_read_that_another_user_can_write(folder, monkeypatch):
    for path, mode in [(folder, 0o770), (folder, 0o1707), (folder / "a", 0o606)]:
        path.chmod(mode)
        assert disk_cache.read("a") is None
        path.chmod(0o700)
        assert disk_cache.read("a") == b"code"
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert disk_cache.read("a") is None


@on_unix
def test_the_entries_that_were_used_last_stay_within_the_limit(folder, monkeypatch):
    monkeypatch.setenv("NNPROBE_COMPILED_MB", "1")
    for number in range(60):
        disk_cache.write(str(number), bytes(40_000))
        os.utime(folder / str(number), (number, number))
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 10**6
    assert [bool(disk_cache.read(name)) for name in ("a", "0", "58")] == [True, False, True]
    monkeypatch.setenv("NNPROBE_COMPILED_MB", "0")
    assert disk_cache.read("a") is None
    monkeypatch.setenv("NNPROBE_COMPILED_MB", "1 GB")
    with pytest.raises(nnp.NnprobeError, match="whole number of megabytes"):
        disk_cache.read("a")


@on_unix
def test_another_processor_gets_its_own_kernels(folder, monkeypatch):
    monkeypatch.setattr(machine, "_engine", lambda: None)  # so that nothing is linked
    for lanes in (4, 4, 8):
        other = machine.host()._replace(lanes=lanes)
        monkeypatch.setattr(machine, "host", lambda other=other: other)
        with pytest.raises(AttributeError, match="add_object_file"):
            machine.load("define void @nothing() { ret void }", "nothing")
    assert len(list(folder.iterdir())) == 1 + 2


def test_training_leaves_pythons_switch_interval_as_it_was():
    before = sys.getswitchinterval()
    train(blobs(), nnp.MLP(depth=0))
    assert sys.getswitchinterval() == before
