"""Moving a call onto XLA's own threads, of which there is one for each core.

XLA offers parts of each larger product to those threads. If the call runs beside them, they wake,
find little to do, and spin on the cores that other members train on, which can halve the speed.
If every call runs on one of them, none is free, and each call does its own work undisturbed.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

_SIDE = 160  # XLA keeps small products in the calling thread.
_MOST_ATTEMPTS = 3
_OPERATIONS_PER_ATTEMPT = 10**9  # about thirty times its own cost
_LARGE_STEP = 500_000  # operations, below which XLA offers nothing


def on_xla_thread(number: Int[Array, ""], steps: Array, operations: int) -> Int[Array, ""]:
    """The same number. The ``steps`` that need it, of so many ``operations``, most likely move.

    XLA has no setting for that. But it hands a complex product to its threads, and carries on from
    the one that finishes it. An attempt fails if the caller's own part is the last to end.
    """
    if operations < _LARGE_STEP:
        return number

    def attempt(_: Array, number: Array) -> Array:
        zeros = lax.optimization_barrier(jnp.full((_SIDE, _SIDE), 0 * number, jnp.complex64))
        return number + lax.optimization_barrier(zeros @ zeros)[0, 0].real.astype(number.dtype)

    attempts = lax.div(steps, max(1, _OPERATIONS_PER_ATTEMPT // operations))
    return lax.fori_loop(0, lax.min(attempts, _MOST_ATTEMPTS), attempt, number)
