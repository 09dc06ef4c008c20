"""Small transformers with random weights."""

import functools

import jax
import numpy as np

import nnprobe as nnp


@functools.cache
def random_network(seed=0, model=nnp.Transformer(8, 2, 2, outputs=7), context=6):  # noqa: B008
    """No weight is left at zero or one."""
    shapes = jax.eval_shape(
        model.init, jax.random.key(0), np.zeros((1, *np.ravel(context)), np.int32)
    )
    rng = np.random.default_rng(seed)
    return nnp.Network(model, jax.tree.map(lambda s: rng.normal(0, 0.6, s.shape), shapes), context)


def planted(order=(0, 1), size=7, context=6):
    """Two layers of two heads, set by hand. Head ``order[0]`` is the previous-token head in the
    first and the induction head in the second; the other attends evenly, and writes nothing.

    The stream holds, one-hot: the token, the position, the previous token and the answer.
    """
    model = nnp.Transformer(32, 2, 2, mlp=False, bias=False, outputs=size)
    params = jax.tree.map(np.zeros_like, random_network(0, model, context).params)
    token, position, previous, answer = (np.eye(32)[at : at + 8] for at in (0, 8, 16, 24))
    head = np.eye(32)[16 * order[0] :][:8]
    params["embed"] = {"tokens": token[:size], "positions": position[:context]}
    params["norm"]["scale"] += 1
    params["unembed"]["kernel"] = answer[:size].T
    for name, (query, key, out) in {
        "Block_0": (position, np.roll(position, 1, 0), previous),
        "Block_1": (token, previous, answer),
    }.items():
        params[name]["attention_norm"]["scale"] += 1
        kernels = {"query": 20 * query.T @ head, "key": key.T @ head, "value": token.T @ head}
        kernels["out"] = head.T @ out / 4
        params[name]["attention"] = {part: {"kernel": kernel} for part, kernel in kernels.items()}
    return nnp.Network(model, params, context)
