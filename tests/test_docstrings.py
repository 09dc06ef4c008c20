"""The examples in docstrings run, and print what they show."""

import doctest
import importlib
import pkgutil

import matplotlib.pyplot as plt
import numpy as np
import optax
import pytest

import nnprobe as nnp

pytestmark = pytest.mark.slow

MODULES = [
    module.name
    for module in pkgutil.walk_packages(nnp.__path__, "nnprobe.")
    if not module.name.endswith(("__main__", "tfds_worker"))
]


@pytest.fixture(scope="module")
def names():
    """What the package's docstring says that every example may use."""
    data = nnp.load_dataset("mnist-5k")
    models = nnp.grid(nnp.MLP, width=[8, 16])
    sweep = nnp.train(data, models, seeds=4, epochs=3, snapshots=[0, 10], progress=False)
    seeds = sweep.select(width=16)
    given = {"data": data, "sweep": sweep, "seeds": seeds, "net": seeds.best()}
    repeats = nnp.load_dataset("repeated-tokens", size=100, context=8)
    small = nnp.train(repeats, nnp.Transformer(8, heads=2), seeds=2, steps=1, progress=False)
    given |= {"transformers": small, "transformer": small.best(), "tokens": repeats.test.x}
    return {"nnp": nnp, "np": np, "optax": optax, **given}


@pytest.mark.parametrize("name", MODULES)
def test_examples(name, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    module = importlib.import_module(name)
    failed, _ = doctest.testmod(module, globs=dict(names), optionflags=flags, verbose=False)
    plt.close("all")
    assert not failed
