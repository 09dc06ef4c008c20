"""The modules and optimizers that nnprobe and the plain JAX peers both train."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.extend.core import Jaxpr, jaxprs_in_params
from workloads import CONTEXT, VOCABULARY, Workload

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


class Research(nn.Module):
    """The models of `workloads.RESEARCH` that nnprobe does not have built in."""

    kind: str
    width: int
    depth: int
    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return nn.Dense(self.outputs)(getattr(self, self.kind.replace("-", "_"))(x))

    def tanh_cnn(self, x: jax.Array) -> jax.Array:
        for filters in (self.width, 2 * self.width):
            x = nn.avg_pool(nn.tanh(nn.Conv(filters, (3, 3))(x)), (2, 2), (2, 2))
        return x.reshape(len(x), -1)

    def resnet(self, x: jax.Array) -> jax.Array:
        x = nn.Conv(self.width, (3, 3))(x)
        for block in range(self.depth):
            filters, stride = self.width * 2**block, 2 if block else 1
            y = nn.relu(nn.GroupNorm(4)(nn.Conv(filters, (3, 3), stride, use_bias=False)(x)))
            y = nn.GroupNorm(4)(nn.Conv(filters, (3, 3), use_bias=False)(y))
            x = nn.relu(y + (nn.Conv(filters, (1, 1), stride)(x) if block else x))
        return x.mean(axis=(1, 2))

    def vit(self, x: jax.Array) -> jax.Array:
        x = nn.Conv(self.width, (4, 4), 4)(x).reshape(len(x), -1, self.width)
        x += self.param("positions", nn.initializers.normal(0.02), (1, *x.shape[1:]))
        for _ in range(self.depth):
            x += nn.MultiHeadDotProductAttention(4)(nn.LayerNorm()(x))
            x += nn.Dense(self.width)(nn.gelu(nn.Dense(4 * self.width)(nn.LayerNorm()(x))))
        return nn.LayerNorm()(x).mean(axis=1)

    def gru(self, tokens: jax.Array) -> jax.Array:
        return nn.RNN(nn.GRUCell(self.width))(nn.Embed(self.outputs, 32)(tokens.astype(jnp.int32)))

    def gated(self, x: jax.Array) -> jax.Array:
        x = nn.Dense(self.width)(x)
        for _ in range(self.depth):
            y, units = nn.RMSNorm()(x), 2 * self.width
            x += nn.Dense(self.width)(nn.silu(nn.Dense(units)(y)) * nn.Dense(units)(y))
        return nn.RMSNorm()(x)


def build(workload: Workload, width: int, outputs: int) -> nn.Module:
    if workload.model == "mlp":
        return nnp.MLP(width, workload.depth, outputs=outputs)
    if workload.model == "gpt":
        sizes = {"vocabulary": outputs, "context": CONTEXT, "outputs": outputs}
        return nnp.Transformer(width, workload.depth, 4, bias=False, tied=True, **sizes)
    kinds = {"cnn": nnp.CNN, "embedding": Embedding, "transformer": Transformer}
    if workload.model in kinds:
        return kinds[workload.model](width, outputs=outputs)
    return Research(workload.model, width, workload.depth, outputs)


def optimizer(workload: Workload, rate: Any, steps: int) -> optax.GradientTransformation:
    if not workload.recipe:
        return optax.adam(rate)
    shape = optax.warmup_cosine_decay_schedule(0, 1, steps // 20, steps, 0.1)
    matrices = lambda params: jax.tree.map(lambda leaf: leaf.ndim > 1, params)  # noqa: E731
    adamw = optax.adamw(lambda step: rate * shape(step), b2=0.99, weight_decay=0.1, mask=matrices)
    return optax.chain(optax.clip_by_global_norm(1.0), adamw)


def operations(workload: Workload, data: nnp.Dataset) -> tuple[int, int]:
    """Floating-point operations in products and convolutions, for one example in every epoch.

    The first number is for training all the networks on it, and the second for scoring them.
    """
    x, found = jnp.zeros((1, *data.input_shape), jnp.int32 if data.task == "tokens" else None), []
    for width in workload.widths:
        model = build(workload, width, len(data.classes))
        params = jax.eval_shape(model.init, jax.random.key(0), x)
        forward = lambda params, model=model: model.apply(params, x).sum()  # noqa: E731
        found.append(
            [_count(jax.make_jaxpr(f)(params).jaxpr) for f in (jax.grad(forward), forward)]
        )
    training, scoring = map(sum, zip(*found, strict=True))
    times = workload.epochs * workload.networks // len(workload.widths)
    return times * training, times * scoring


def _count(program: Jaxpr) -> int:
    total = 0
    for eqn in program.eqns:
        settings, terms = eqn.params, 0
        if eqn.primitive.name == "dot_general":
            summed = settings["dimension_numbers"][0][0]
            terms = math.prod(eqn.invars[0].aval.shape[axis] for axis in summed)
        elif eqn.primitive.name == "conv_general_dilated":  # without the zeros between strides
            kernel = eqn.invars[1].aval
            filters = kernel.shape[settings["dimension_numbers"].rhs_spec[0]]
            terms = kernel.size / filters / math.prod(settings["lhs_dilation"])
        total += round(2 * terms * eqn.outvars[0].aval.size) if terms else 0
        total += settings.get("length", 1) * sum(map(_count, jaxprs_in_params(settings)))
    return total
