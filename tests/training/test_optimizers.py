"""Optax's optimizers train as they do in a plain loop."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from plain import assert_close, blobs, plain_loop, train

import nnprobe as nnp
from nnprobe.training.optimizer import Optimizer


def contributed():
    """Those of optax.contrib that need at most a rate, and no second loss function."""
    for name, factory in inspect.getmembers(optax.contrib, inspect.isfunction):
        signature = inspect.signature(factory)
        needs = {p.name for p in signature.parameters.values() if p.default is p.empty}
        is_optimizer = "learning_rate" in signature.parameters and not name.startswith("scale_by")
        if is_optimizer and needs <= {"learning_rate"} and name != "sophia":
            yield name


@pytest.mark.parametrize("name", list(contributed()))
def test_a_replayed_optimizer_gives_arrays_of_its_states_types(name):
    params = {"layer": {"kernel": jax.ShapeDtypeStruct((6, 3), np.float32)}}
    optimizer = Optimizer(getattr(optax.contrib, name)(learning_rate=0.1), params)

    def states(params, constants):
        first = optimizer.init(params, constants)
        _, second = optimizer.update(params, first, params, jnp.ones(()), None, constants=constants)
        assert all(isinstance(leaf, jax.Array) for leaf in first + second)
        return first, second

    for state in jax.eval_shape(states, params, optimizer.inputs):
        assert [(x.shape, x.dtype) for x in state] == [(x.shape, x.dtype) for x in optimizer.leaves]


@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_an_optimizer_with_a_constant_flag_in_its_state_matches_a_plain_loop(backend):
    def dog(rate):
        return optax.contrib.dog(rate, init_step=("learning_rate", 0.1))

    data, model, rates = blobs(), nnp.MLP(4, outputs=3), [0.5, 1.0]
    settings = {"epochs": 2, "batch_size": 25}
    request = {"seeds": 1, "validation": 0, "scaling": "none", "chunk_size": 1, "backend": backend}
    sweep = train(data, model, nnp.grid(dog, rate=rates), **request, **settings)
    for net, rate in zip(sweep, rates, strict=True):
        assert_close(net.params, plain_loop(model, dog(rate), *data.train, seed=0, **settings))
