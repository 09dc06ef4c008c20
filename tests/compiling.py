"""Running a function through the CPU's compiler, with its arguments stored in any order."""

import jax
import numpy as np

from nnprobe.backends.cpu.axis_order import AxisOrder
from nnprobe.backends.cpu.compiler.translation import compiled


def numbers(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def rewritten(function, **options):
    return compiled(function, AxisOrder(64), **options)


def natively(function, *arrays, seed=0, **options):
    """``function(*arrays)``, for arrays whose axes lie in memory in a random order."""
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(np.ndim(array)) for array in arrays]

    def on_stored(*stored):
        return function(*(x.transpose(np.argsort(o)) for x, o in zip(stored, orders, strict=True)))

    return jax.jit(rewritten(on_stored, **options))(*map(np.transpose, arrays, orders))


def left_to_xla(function, *arrays):
    """The names of the primitives outside the kernels, but for those that only rearrange."""
    names = {eqn.primitive.name for eqn in jax.make_jaxpr(rewritten(function))(*arrays).eqns}
    return names - {"nnprobe_kernel", "reshape", "transpose", "broadcast_in_dim"}


def with_odd_values(rng, shape, share):
    """Small whole numbers, of which about this share are NaN, ±inf or −0."""
    odd = rng.choice([np.nan, np.inf, -np.inf, -0.0], shape)
    return np.where(rng.random(shape) < share, odd, rng.integers(-3, 4, shape)).astype(np.float32)
