"""Small transformers with random weights."""

import functools

import jax
import numpy as np

import nnprobe as nnp


@functools.cache
def random_network(seed=0, model=nnp.Transformer(8, 2, 2, outputs=7), context=6):  # noqa: B008
    """No weight is left at zero or one."""
    shapes = jax.eval_shape(model.init, jax.random.key(0), np.zeros((1, context), np.int32))
    rng = np.random.default_rng(seed)
    return nnp.Network(model, jax.tree.map(lambda s: rng.normal(0, 0.6, s.shape), shapes), context)
