"""Copies of a network that compute the same function with other weights."""

import itertools

import jax
import numpy as np
from planted import stack_of, sweep_of

import nnprobe as nnp


def disguised(net, seed, *, symmetries=True):
    """``net`` with shuffled, rescaled or turned units, and each hidden layer's new order."""
    rng, activation = np.random.default_rng(seed), net.model.activation
    params = {n: {k: v.astype(float) for k, v in own.items()} for n, own in net.params.items()}
    layers, orders = [params[name] for name in sorted(params)], []
    for own, after in itertools.pairwise(layers):
        size = len(own["bias"])
        order, factor = rng.permutation(size), np.ones(size)
        if symmetries and activation == "relu":
            factor = np.exp(rng.uniform(-2, 2, size))
        elif symmetries and activation != "step" and isinstance(net.model, nnp.MLP):
            factor = rng.choice([-1.0, 1.0], size)
        own["kernel"], own["bias"] = (own[key][..., order] * factor for key in ("kernel", "bias"))
        outgoing = after["kernel"].reshape(-1, size, len(after["bias"]))[:, order]
        if activation == "sigmoid":
            after["bias"] += outgoing[:, factor < 0].sum((0, 1))
        after["kernel"] = (outgoing / factor[:, None]).reshape(after["kernel"].shape)
        orders.append(order)
    return net.replace(params=params), orders


def seeds_of(networks, **settings):
    """A sweep of ``networks``. Its starting weights are random, since an initialiser compiles."""
    stack, rng = stack_of(networks, **settings), np.random.default_rng(1234)
    params = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape) / 8, stack.members.params)
    initial = (jax.tree.map(np.float32, params), stack.members.state)
    return sweep_of(stack.replace(members=stack.members._replace(initial=initial)))
