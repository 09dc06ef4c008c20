"""JAX's random bits. XLA compiles a loop of several kernels for each key that is derived or used.

JAX's own functions say what is hashed, so only the hash is written here.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn
from jax.extend.random import threefry_prng_impl as _generator
from jaxtyping import Array

from nnprobe.backends.cpu.compiler.code import Code, Vector
from nnprobe.backends.cpu.compiler.steps import (
    NativeStep,
    Step,
    XlaStep,
    independent_of,
    with_kind_first,
)

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = 0x1BD11BDA


def on_key_data(eqn: JaxprEqn) -> Callable[..., Any] | None:
    """An operation on one Threefry key, in terms of the two words that the key holds."""
    name, settings = eqn.primitive.name, eqn.params
    if name == "iota_2x32_shape" and math.prod(settings["shape"]) < 2**31:
        return functools.partial(_counters, settings["shape"])
    if not name.startswith("random_") or any(v.aval.shape for v in eqn.invars):  # type: ignore[attr-defined]
        return None
    if all(str(getattr(v.aval, "dtype", "")) != "key<fry>" for v in (*eqn.invars, *eqn.outvars)):
        return None
    words, key = (
        jax.random.key_data,
        functools.partial(jax.random.wrap_key_data, impl="threefry2x32"),
    )
    functions: dict[str, Callable[..., Any]] = {
        "random_seed": lambda seed: key(_generator.seed(seed)),
        "random_fold_in": lambda given, data: key(_generator.fold_in(words(given), data)),
        "random_bits": lambda given: _generator.random_bits(
            words(given), settings["bit_width"], settings["shape"]
        ),
    }
    return functions.get(name)


def threefry(word: int, code: Code, *operands: Vector) -> Vector:
    """One of the two words of Threefry-2x32 with 20 rounds (Salmon and others, 2011).

    The operands are the key's two words and the counter's.
    """
    first, second, a, b = operands
    keys = [first, second, code.binary("xor", code.binary("xor", first, second), _PARITY)]
    a, b = code.binary("add", a, first), code.binary("add", b, second)
    for group in range(1, 6):
        for bits in _ROTATIONS[1 - group % 2]:
            a = code.binary("add", a, b)
            b = code.binary("xor", code.call("fshl", b, b, bits), a)
        a = code.binary("add", a, keys[group % 3])
        b = code.binary("add", code.binary("add", b, keys[(group + 1) % 3]), group)
    return (a, b)[word]


def with_draws_together(steps: list[Step], calls: Sequence[XlaStep]) -> list[Step]:
    """The steps of an initialisation, in an order that is quicker to compile.

    One kernel makes all the random bits, and one call stands for these ``calls`` of ``erf_inv``.
    """
    steps = with_kind_first(steps, NativeStep)
    found = {call.writes[0].buffer for call in calls}
    before = independent_of(steps, found)
    if len(calls) < 2 or any(call.reads[0].buffer in found for call in calls):
        return steps

    def at_once(arrays: list[Any]) -> list[Any]:
        joined = lax.optimization_barrier(jnp.concatenate([array.ravel() for array in arrays]))
        results = lax.optimization_barrier(calls[0].function([joined])[0])
        parts = lax.split(results, [array.size for array in arrays])
        return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]

    one = XlaStep(at_once, [call.reads[0] for call in calls], [call.writes[0] for call in calls])
    placed = {*before, *calls}
    return [*before, one, *(step for step in steps if step not in placed)]


def _counters(shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The high and the low word of each position's number."""
    low = high = jnp.zeros(shape, jnp.uint32)
    for axis, length in enumerate(shape):
        low = low * jnp.uint32(length) + lax.broadcasted_iota(jnp.uint32, shape, axis)
    return high, low
