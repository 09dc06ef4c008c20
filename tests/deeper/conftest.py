"""Small trained sweeps on a table, on images and on tokens, which the deeper probes share."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from architectures import ResNet
from plain import blobs, train
from planted import random_network

import nnprobe as nnp


class Summing(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, x):
        hidden = jnp.tanh(nn.Dense(6)(nn.Embed(self.outputs, 4)(x).cumsum(1)))
        return nn.Dense(self.outputs)(hidden)


@pytest.fixture(scope="session")
def table():
    return blobs(200)


@pytest.fixture(scope="session")
def seeds(table):
    model = nnp.MLP(5, activation="tanh")
    return train(table, model, optax.adam(0.03), seeds=4, epochs=15, snapshots=[0])


@pytest.fixture(scope="session")
def tokens():
    """Inputs, labels, and two networks that were never trained on them."""
    x = np.random.default_rng(0).integers(7, size=(60, 5))
    nets = [random_network(Summing(7), (5,), seed, classes=tuple("ab \n$ef")) for seed in range(2)]
    return x, np.where(np.arange(5) > 0, np.roll(x, 1, 1), -1), nnp.Sweep.from_networks(nets)


@pytest.fixture(scope="session")
def images():
    """Inputs, labels, and a user's module with batch statistics."""
    rng = np.random.default_rng(0)
    x = rng.integers(256, size=(24, 4, 5, 3), dtype=np.uint8)
    return x, rng.integers(3, size=24), random_network(ResNet(), (4, 5, 3), scaling="unit")
