"""Moving a call onto XLA's own threads, of which there is one for each core.

XLA offers parts of each larger product to those threads. If the call runs beside them, they wake,
find little to do, and spin on the cores that other members train on, which can halve the speed.
If every call runs on one of them, none is free, and each call does its own work undisturbed.
"""

import functools

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

_LARGE_STEP = 500_000  # operations, below which XLA offers nothing
_TASKS = 10  # It keeps fewer to itself.


def on_xla_thread(rows: Int[Array, " example"], operations: int) -> Int[Array, " example"]:
    """The same rows. A loop of steps that begin with them, of so many ``operations``, soon moves.

    XLA has no setting for that. But it shares independent tasks with its threads, and carries on
    from whichever finishes last. These take about a microsecond.
    """
    if operations < _LARGE_STEP:
        return rows
    inverted = [~copy for copy in lax.optimization_barrier([rows] * _TASKS)]
    return ~functools.reduce(jnp.bitwise_or, lax.optimization_barrier(inverted))
