"""Modules as users write them, in Linen and in NNX, and their layers computed with NumPy."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import scipy.signal
import scipy.special
from flax import nnx

import nnprobe as nnp


class Residual(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        y = nn.Conv(5, (3, 3), use_bias=False)(x)
        y = nn.relu(nn.BatchNorm(use_running_average=not train)(y))
        y = nn.BatchNorm(use_running_average=not train)(nn.Conv(x.shape[-1], (3, 3))(y))
        return nn.relu(x + y)


class ResNet(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.relu(nn.Conv(4, (3, 3))(x))
        x = Residual()(Residual(name="first")(x, train), train)
        return nn.Dense(3)(x.mean((1, 2)))


class Encoder(nn.Module):
    @nn.compact
    def __call__(self, x, _=None):
        x = x + nn.MultiHeadDotProductAttention(2, qkv_features=6, name="attention")(
            nn.LayerNorm(name="norm")(x)
        )
        hidden = nnp.site("hidden", nn.relu(nn.Dense(7, name="up")(x)))
        return x + nn.Dense(x.shape[-1], name="down")(hidden), None


class ViT(nn.Module):
    """``stacking`` says how its two blocks are made."""

    stacking: str = "plain"

    @nn.compact
    def __call__(self, x):
        x = nn.Conv(8, (2, 2), strides=2, name="patches")(x).reshape(len(x), -1, 8)
        x = x + nn.Embed(x.shape[1], 8, name="places")(jnp.arange(x.shape[1]))[None]
        if self.stacking == "scan":
            settings = {"variable_axes": {"params": 0}, "split_rngs": {"params": True}}
            x, _ = nn.scan(nn.remat(Encoder), length=2, **settings)(name="blocks")(x, None)
        else:
            block = {"plain": Encoder, "remat": nn.remat(Encoder), "jit": nn.jit(Encoder)}
            for index in range(2):
                x, _ = block[self.stacking](name=f"block_{index}")(x)
        return nn.Dense(3, name="last")(x.mean(1))


class Recurrent(nn.Module):
    cell: type = nn.GRUCell

    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(nn.RNN(self.cell(6, name="cell"))(x)[:, -1])


class Twice(nn.Module):
    @nn.compact
    def __call__(self, x):
        shared = nn.Dense(4, name="shared")
        return nn.Dense(3, name="last")(jnp.tanh(shared(jnp.tanh(shared(x)))))


class NNXResidual(nnx.Module):
    def __init__(self, rngs):
        self.up, self.down = nnx.Conv(2, 5, (3, 3), rngs=rngs), nnx.Conv(5, 2, (3, 3), rngs=rngs)
        self.norm, self.last = nnx.BatchNorm(5, rngs=rngs), nnx.Linear(2, 3, rngs=rngs)

    def __call__(self, x):
        return self.last((x + self.down(nnx.relu(self.norm(self.up(x))))).mean((1, 2)))


class NNXEncoder(nnx.Module):
    def __init__(self, rngs):
        self.attention = nnx.MultiHeadAttention(2, 8, 6, decode=False, rngs=rngs)
        self.norm = nnx.LayerNorm(8, rngs=rngs)
        self.up, self.down = nnx.Linear(8, 7, rngs=rngs), nnx.Linear(7, 8, rngs=rngs)

    def __call__(self, x):
        x = x + self.attention(self.norm(x))
        return x + self.down(nnp.site("hidden", nnx.relu(self.up(x))))


class NNXViT(nnx.Module):
    def __init__(self, rngs, stacking="plain"):
        self.stacking = stacking
        self.patches = nnx.Conv(2, 8, (2, 2), strides=2, rngs=rngs)
        self.places, self.last = nnx.Embed(4, 8, rngs=rngs), nnx.Linear(8, 3, rngs=rngs)
        if stacking == "scan":
            keys = jax.random.split(rngs.params(), 2)
            self.blocks = nnx.vmap(lambda key: NNXEncoder(nnx.Rngs(key)))(keys)
        else:
            self.block_0, self.block_1 = NNXEncoder(rngs), NNXEncoder(rngs)

    def __call__(self, x):
        x = self.patches(x).reshape(len(x), -1, 8) + self.places(jnp.arange(4))[None]
        call = lambda block, x: block(x)  # noqa: E731
        if self.stacking == "scan":
            x = nnx.scan(call, in_axes=(0, nnx.Carry), out_axes=nnx.Carry)(self.blocks, x)
        else:
            call = nnx.remat(call) if self.stacking == "remat" else call
            x = call(self.block_1, call(self.block_0, x))
        return self.last(x.mean(1))


class NNXRecurrent(nnx.Module):
    def __init__(self, rngs):
        self.rnn, self.last = nnx.RNN(nnx.GRUCell(2, 6, rngs=rngs)), nnx.Linear(6, 3, rngs=rngs)

    def __call__(self, x):
        return self.last(self.rnn(x)[:, -1])


class NNXTwice(nnx.Module):
    def __init__(self, rngs):
        self.shared, self.last = nnx.Linear(4, 4, rngs=rngs), nnx.Linear(4, 3, rngs=rngs)

    def __call__(self, x):
        return self.last(jnp.tanh(self.shared(jnp.tanh(self.shared(x)))))


def dense(weights, x):
    return x @ weights["kernel"] + weights.get("bias", 0)


def convolution(weights, x):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    filters = np.moveaxis(weights["kernel"], -1, 0)
    maps = [scipy.signal.correlate(padded, each[None], "valid") for each in filters]
    return np.concatenate(maps, -1) + weights.get("bias", 0)


def normalised(weights, x, mean, var, epsilon=1e-5):
    return (x - mean) / np.sqrt(var + epsilon) * weights["scale"] + weights["bias"]


def vit(params, x, change=lambda block, name, value: value):
    """The logits, and each block's pattern, heads and hidden units after ``change``."""
    patches = x.reshape(-1, 2, 2, 2, 2, 2).astype(float)
    x = np.einsum("eaibjc,ijcu->eabu", patches, params["patches"]["kernel"]).reshape(-1, 4, 8)
    x, found = x + params["patches"]["bias"] + params["places"]["embedding"], []
    for n in range(2):
        block = params.get(f"block_{n}") or jax.tree.map(lambda a, n=n: a[n], params["blocks"])
        moments = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
        y, attention = normalised(block["norm"], x, *moments, 1e-6), block["attention"]
        q, k, v = (
            np.einsum("epu,uhd->ephd", y, attention[name]["kernel"]) + attention[name]["bias"]
            for name in ("query", "key", "value")
        )
        pattern = scipy.special.softmax(np.einsum("eqhd,ekhd->ehqk", q, k) / np.sqrt(3), -1)
        pattern = change(n, "pattern", pattern)
        heads = change(n, "heads", np.einsum("ehqk,ekhd->eqhd", pattern, v))
        out = attention["out"]
        x = x + np.einsum("ephd,hdu->epu", heads, out["kernel"]) + out["bias"]
        hidden = change(n, "hidden", np.maximum(dense(block["up"], x), 0))
        x = x + dense(block["down"], hidden)
        found.append({"attention/pattern": pattern, "attention/heads": heads, "hidden": hidden})
    return dense(params["last"], x.mean(1)), found
