"""The order in which a seed meets the training examples."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Int


def order(seed: ArrayLike, epoch: ArrayLike, examples: int) -> Int[Array, " example"]:
    """The order of the training rows in one epoch.

    Args:
        seed: The member's order seed.
        epoch: Counted from 0.
        examples: The number of training rows, without the held-out ones.

    Returns:
        A permutation of ``range(examples)`` that depends on nothing else.

    Example:
        >>> sorted(nnp.functional.order(seed=0, epoch=3, examples=4).tolist())
        [0, 1, 2, 3]
    """
    return order_at(seed, epoch, examples, jnp.arange(examples))


def order_at(
    seed: ArrayLike, epoch: ArrayLike, examples: int, positions: Int[Array, "*shape"]
) -> Int[Array, "*shape"]:
    """``order(seed, epoch, examples)[positions]``, without computing the rest.

    It is the swap-or-not shuffle of Hoang, Morris and Rogaway: each round pairs every position
    with its mirror image about a random point, and a hash decides whether the two trade places.
    ``jax.random.permutation`` sorts, which on a CPU costs as much as a small network's epoch.
    """
    size = np.uint32(examples)
    key = _mix(_mix(jnp.uint32(seed) ^ np.uint32(0x9E3779B9)) + jnp.uint32(epoch))
    salt = _mix(jnp.uint32(seed) + np.uint32(0x7F4A7C15))

    def swap_or_not(number: Array, position: Array) -> Array:
        round_key = _mix(key + _mix(salt + jnp.uint32(number)))
        point = jax.lax.rem(_mix(round_key + np.uint32(1)), size)
        partner = jnp.where(position > point, point + size, point) - position
        coin = _mix(jnp.maximum(position, partner) ^ round_key) >> 31
        return jnp.where(coin == 1, partner, position)

    rounds = examples.bit_length() + 12  # A position sits out all of them once in 2**rounds.
    positions = jnp.minimum(positions, examples - 1).astype(jnp.uint32)
    return jax.lax.fori_loop(0, rounds, swap_or_not, positions).astype(jnp.int32)


def _mix(x: Array) -> Array:
    """A bijection of 32-bit words in which every input bit stirs every output bit."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
