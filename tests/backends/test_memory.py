"""Chunks fit into memory by XLA's own accounts, and running out of it loses no training."""

import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain import assert_close, assert_identical, blobs, noise_images, train

import nnprobe as nnp
from nnprobe import limits
from nnprobe.backends import chunks, memory
from nnprobe.backends.chunk_state import ChunkState
from nnprobe.backends.hardware import Hardware
from nnprobe.backends.plain import PlainProgram
from nnprobe.backends.program import Layout, put_on_device
from nnprobe.data import rows
from nnprobe.planning.configuration import MemberGroup
from nnprobe.planning.plan import configurations
from nnprobe.planning.request import Request
from nnprobe.results import scoring

OUT_OF_MEMORY = jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
REQUESTS = {
    "large batches": {"model": nnp.MLP(64, 2), "batch_size": 500},
    "large weights": {"model": nnp.MLP(512), "batch_size": 4},
    "scoring is largest": {"model": nnp.CNN(), "batch_size": 1},
}


@functools.cache
def measured(name):
    """A configuration, and the bytes that XLA allocates for each member of a chunk."""
    request = Request(noise_images(600, (28, 28, 1)), epochs=1, seeds=1000, **REQUESTS[name])
    (configuration,), hardware = configurations(request), Hardware()
    (data,) = put_on_device([configuration.scaling.value.splits], hardware).values()
    program = PlainProgram([configuration], data, Layout(2), hardware)
    functions = program.functions([(0, configuration.steps)])
    training, *_ = functions.values()
    used = (program.lower(f).compile().memory_analysis() for f in (training, functions["score"]))
    return configuration, max(u.temp_size_in_bytes + u.output_size_in_bytes for u in used) // 2


@pytest.mark.parametrize("name", REQUESTS)
def test_the_estimate_covers_what_xla_allocates(name):
    configuration, needed = measured(name)
    assert needed <= memory.Cost.of(configuration).working_bytes < 8 * needed


@given(st.integers(1, 1000), st.integers(1, 8), st.integers(16, 20_000))
def test_an_accelerators_chunks_fit_and_hold_each_member_once(count, devices, room):
    configuration, needed = measured("large batches")
    hardware, groups = Hardware(), [MemberGroup(configuration, np.arange(count))]
    hardware.on_cpu, hardware.workers, hardware.devices = False, 1, [None] * devices
    hardware.free_device_memory = lambda: room * needed
    layout = chunks.choose_layout(groups, hardware, 1, tuned=False)
    cut = chunks.cut(groups, layout)
    assert [member for c in cut for g in c.groups for member in g.rows] == list(range(count))
    assert layout.size % devices == 0
    assert layout.size // devices <= room
    assert len(cut) == 1 or layout.size // devices > room / 32, "The memory is hardly used."
    assert len(cut) * layout.size - count < len(cut) * devices, "Even chunks need less padding."


def test_with_many_cores_and_little_memory_fewer_workers_train(monkeypatch):
    configuration, needed = measured("scoring is largest")
    monkeypatch.setattr(limits, "cores", lambda: 64)

    def workers(room):
        monkeypatch.setattr(limits, "free_memory", lambda: room * needed)
        return memory.workers_that_fit(Hardware(), [(memory.Cost.of(configuration), 1)], 0)

    assert 1 <= workers(10) <= 10 and workers(10) < workers(40) <= 40
    assert workers(10_000) == 64
    with pytest.raises(nnp.NnprobeError, match="GB of main memory"):
        workers(1)


@pytest.fixture
def member_steps(monkeypatch):
    """For each call that trains, its steps times its members."""
    found, advance = [], ChunkState.advance

    def counted(self):
        found.append((steps := advance(self)) * self.chunk.count)
        return steps

    monkeypatch.setattr(ChunkState, "advance", counted)
    return found


def fail_while_scoring(monkeypatch, fails, error=OUT_OF_MEMORY):
    """``fails`` is told the size of the chunk."""

    def scores(*arguments, real=scoring.scores):
        (weights,) = (each for each in arguments if isinstance(each, tuple))
        if fails(len(jax.tree.leaves(weights)[0])):
            raise error
        return real(*arguments)

    monkeypatch.setattr(scoring, "scores", scores)


def test_when_training_runs_out_smaller_chunks_carry_on(monkeypatch):
    advance, sizes = ChunkState.advance, set()

    def with_little_memory(self):
        sizes.add(self.chunk.layout.size)
        if self.chunk.layout.size > 2:
            raise OUT_OF_MEMORY
        return advance(self)

    request = {"model": nnp.MLP(depth=0), "seeds": 4}
    expected = train(blobs(), **request, chunk_size=2)
    monkeypatch.setattr(ChunkState, "advance", with_little_memory)
    assert_identical(train(blobs(), **request, chunk_size=4).params, expected.params)
    assert sizes == {4, 2}


def test_when_autotuning_runs_out_the_chunk_is_halved(monkeypatch):
    compile_, sizes = PlainProgram.compile, set()

    def with_little_memory(self, *arguments):
        sizes.add(self.layout.size)
        if self.layout.size > 2:
            raise jax.errors.JaxRuntimeError(
                "INTERNAL: Autotuning failed for HLO: Out of memory while trying to allocate 9GiB."
            )
        compile_(self, *arguments)

    monkeypatch.setattr(PlainProgram, "compile", with_little_memory)
    assert (
        len(train(blobs(), nnp.MLP(depth=0), seeds=4, chunk_size=4, backend="plain").members) == 4
    )
    assert sizes == {4, 2}
    assert not memory.is_out_of_memory(jax.errors.JaxRuntimeError("INTERNAL: Autotuning failed."))


@pytest.mark.parametrize(("steps", "error"), [(12, OUT_OF_MEMORY), (14, MemoryError())])
def test_when_scoring_runs_out_no_step_is_repeated(monkeypatch, member_steps, steps, error):
    """With 14 steps, training ends between two rows of the history."""
    request = {"seeds": 6, "steps": steps, "every": 4, "patience": 9, "snapshots": [0, 5]}
    expected = train(blobs(), nnp.MLP(depth=0), **request, chunk_size=2)
    member_steps.clear()
    fail_while_scoring(monkeypatch, lambda size: size > 1, error)
    sweep = train(blobs(), nnp.MLP(depth=0), **request, chunk_size=2)
    assert sum(member_steps) == 6 * steps
    assert_identical(*([s.params, s.at(5).params] for s in (sweep, expected)))
    assert_close(*(s.history.to_numpy(float) for s in (sweep, expected)))
    assert_close(*(s.members.select_dtypes("number").to_numpy(float) for s in (sweep, expected)))


def test_a_member_that_cannot_be_scored_is_saved(monkeypatch, member_steps, tmp_path):
    request = {"model": nnp.MLP(depth=0), "steps": 12, "chunk_size": 1, "out": tmp_path}
    with monkeypatch.context() as patch:
        fail_while_scoring(patch, lambda _: True)
        with pytest.raises(jax.errors.JaxRuntimeError, match="Out of memory"):
            train(blobs(), **request)
    assert train(blobs(), **request).members.test_accuracy.notna().all()
    assert sum(member_steps) == 2 * 12


@pytest.fixture
def from_a_file(tmp_path):
    x, y = noise_images(100, (6, 6, 1)).train
    np.savez(tmp_path / "data.npz", x_train=x[9:], y_train=y[9:], x_test=x[:9], y_test=y[:9])
    return nnp.load_dataset(tmp_path / "data.npz")


def test_a_large_file_is_on_the_device_where_it_was_read(from_a_file, monkeypatch):
    monkeypatch.setattr(rows, "_LARGE_BYTES", 0)
    for validation in (None, 0):
        (configuration,) = configurations(Request(from_a_file, nnp.MLP(2), validation=validation))
        (data,) = put_on_device([configuration.scaling.value.splits], Hardware()).values()
        is_shared = data.train.x.unsafe_buffer_pointer() == from_a_file.train.x.ctypes.data
        assert is_shared or jax.default_backend() != "cpu"


@pytest.mark.parametrize(
    "settings",
    [
        {"batch_size": 9, "scaling": "standard"},
        {"batch_size": "full", "seeds": 1},
        {"batch_size": 30, "backend": "plain"},
    ],
)
def test_rows_that_are_not_copied_give_the_same_bits(from_a_file, monkeypatch, settings):
    expected = train(from_a_file, nnp.MLP(depth=0), **settings)
    monkeypatch.setattr(rows, "_LARGE_BYTES", 0)
    sweep = train(from_a_file, nnp.MLP(depth=0), **settings)
    assert sweep.environment["backend"] == expected.environment["backend"]
    assert_identical(sweep.stacks[0].members, expected.stacks[0].members)
    assert_identical(*(each.network(seed=0).input_mean for each in (sweep, expected)))
    assert_close(
        *(each.score(from_a_file).members.train_loss.to_numpy() for each in (sweep, expected))
    )
