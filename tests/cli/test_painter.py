"""The process that draws the command's figures gives the same files, and may fail freely."""

import pickle
import sys

import flax.linen as nn
import numpy as np
import optax
import psutil
import pytest

import nnprobe as nnp
from nnprobe import limits
from nnprobe.cli import figures, outputs, painter
from nnprobe.cli.figures import Drawing


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(limits, "cores", lambda: 2)


@pytest.fixture
def samples():
    return Drawing("samples", nnp.samples(nnp.load_dataset("xor")))


def children():
    return set(psutil.Process().children())


@pytest.mark.slow
def test_every_figure_of_code_that_cannot_be_pickled_comes_back_the_same(tmp_path, monkeypatch):
    class Local(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nn.Dense(2)(nn.tanh(nn.Dense(3)(x)))

    def written(folder, paint):
        sweep.save(folder)
        outputs.write(sweep, data, folder, paint)
        return {path.stem: path.read_bytes() for path in folder.glob("figures/*")}

    before = children()
    with painter.running() as paint:
        data = nnp.load_dataset("circle", size=60)
        rates = nnp.grid(lambda rate: optax.sgd(rate), rate=[0.1])
        sweep = nnp.train(data, Local(), rates, seeds=2, steps=4, progress=False)
        here = written(tmp_path / "here", None)
        monkeypatch.delattr(Drawing, "png")
        assert written(tmp_path / "there", paint) == here
    assert here.keys() > {"curves", "boundary", "diagram", "mistakes", "consensus"}
    assert children() == before


@pytest.mark.slow
def test_a_figure_that_fails_there_is_left_to_the_command(samples):
    before = children()
    with painter.running() as paint:
        assert paint(pickle.dumps(None)) is None
        assert paint(samples.pickled()) == samples.png()
        (process,) = children() - before
        process.kill()
        assert [paint(samples.pickled()) for _ in range(2)] == [None, None]


def test_there_is_no_painter_without_a_python_or_a_second_core(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(tmp_path / "missing"))
        with painter.running() as paint:
            assert paint is None
    monkeypatch.setattr(limits, "cores", lambda: 1)
    with painter.running() as paint:
        assert paint is None


def test_a_large_array_is_not_copied(samples, monkeypatch):
    np.testing.assert_array_equal(pickle.loads(samples.pickled()).result.x, samples.result.x)
    monkeypatch.setattr(figures, "_MOST_BYTES", samples.result.x.nbytes - 1)
    assert samples.pickled() is None
