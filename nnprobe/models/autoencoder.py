"""The top-k sparse autoencoder (Gao et al., 2024), which `nnprobe.dictionary` trains.

Only the encoder's product is dense. The decoder and all gradients touch just the k chosen rows.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from nnprobe.trees import Tree

_MOST_ROUNDS = 64


class Autoencoder(nn.Module):
    """Rebuilds its input from the ``k`` most active of ``size`` features."""

    size: int
    k: int

    @nn.compact
    def __call__(self, x: Float[Array, "row unit"]) -> Array:
        units = x.shape[1]
        directions = self.param("directions", nn.initializers.normal(), (self.size, units))
        params = {
            "directions": of_length_one(directions),
            "encoder": self.param("encoder", lambda _: of_length_one(directions)),
            "bias": self.param("bias", nn.initializers.zeros, (self.size, 1)),
            "centre": self.param("centre", nn.initializers.zeros, (1, units)),
        }
        return decode(params, *encode(params, x, self.k, exact=False))


def of_length_one(rows: Float[Array, "feature unit"]) -> Float[Array, "feature unit"]:
    """Each row divided by its length."""
    return rows * lax.rsqrt(jnp.square(rows).sum(1, keepdims=True))


def encode(
    params: Tree, x: Float[Array, "row unit"], k: int, *, exact: bool = True
) -> tuple[Float[Array, "row k"], Int[Array, "row k"]]:
    """The values of each row's k most active features, which are at least 0, and their numbers."""
    sums = lax.stop_gradient(x @ params["encoder"].T + params["bias"].T)
    chosen = lax.top_k(sums, k)[1] if exact or k > _MOST_ROUNDS else _nearly_top_k(sums, k)
    values = (_rows(params["encoder"], chosen) * x[:, None]).sum(2)
    return jax.nn.relu(values + _rows(params["bias"], chosen)[..., 0]), chosen


def decode(
    params: Tree, values: Float[Array, "row k"], chosen: Int[Array, "row k"]
) -> Float[Array, "row unit"]:
    """The reconstruction."""
    return (values[..., None] * _rows(params["directions"], chosen)).sum(1) + params["centre"]


def _rows(table: Array, chosen: Array) -> Array:
    return jnp.take(table, chosen, axis=0, mode="clip")


@functools.partial(jax.jit, static_argnums=1)
def _nearly_top_k(sums: Float[Array, "row feature"], k: int) -> Int[Array, "row k"]:
    """``top_k`` of the positive sums as k vectorised maxima, which is quicker than sorting.

    Positive floats are ordered as their bits are. A feature's number replaces its sum's last bits,
    so with 4,096 features, sums within 0.05% of each other may swap.
    """
    last_bits = (1 << (sums.shape[1] - 1).bit_length()) - 1
    bits = lax.bitcast_convert_type(jnp.maximum(sums, 0), jnp.int32)
    keys = (bits & ~last_bits) | lax.broadcasted_iota(jnp.int32, sums.shape, 1)
    found = [keys.max(1, keepdims=True)]
    for _ in range(k - 1):
        found.append(jnp.where(keys < found[-1], keys, 0).max(1, keepdims=True))
    return jnp.concatenate(found, 1) & last_bits
