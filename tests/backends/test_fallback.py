"""Wherever the compiler for CPUs cannot work, the plain backend trains."""

import numpy as np
import optax
import pytest
from plain import assert_close, noise_images, plain_loop, train

import nnprobe as nnp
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
