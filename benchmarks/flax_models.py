"""The modules that nnprobe and the plain JAX peers both train."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from workloads import VOCABULARY, Workload

import nnprobe as nnp


class Embedding(nn.Module):
    """Each token's embedding, side by side, into one hidden layer."""

    width: int
    outputs: int

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        x = nn.Embed(VOCABULARY, 24)(tokens.astype(jnp.int32)).reshape(len(tokens), -1)
        return nn.Dense(self.outputs)(nn.relu(nn.Dense(self.width)(x)))


class Transformer(nn.Module):
    """One block with four heads, read out from the mean over positions."""

    width: int
    outputs: int

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        x = nn.Embed(VOCABULARY, self.width)(tokens.astype(jnp.int32))
        x += self.param("positions", nn.initializers.normal(0.02), (1, *x.shape[1:]))
        x += nn.MultiHeadDotProductAttention(4)(nn.LayerNorm()(x))
        x += nn.Dense(self.width)(nn.relu(nn.Dense(4 * self.width)(nn.LayerNorm()(x))))
        return nn.Dense(self.outputs)(x.mean(axis=1))


def build(workload: Workload, width: int, outputs: int) -> nn.Module:
    if workload.model == "mlp":
        return nnp.MLP(width, workload.depth, outputs=outputs)
    kinds = {"cnn": nnp.CNN, "embedding": Embedding, "transformer": Transformer}
    return kinds[workload.model](width, outputs=outputs)
