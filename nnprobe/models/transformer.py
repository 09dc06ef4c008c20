"""The transformer, in GPT-2's design."""

import math
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax.linen.kw_only_dataclasses import field
from jaxtyping import Array, Float, Int

from nnprobe.checks import whole_number
from nnprobe.data.dataset import Dataset
from nnprobe.errors import NnprobeError
from nnprobe.models.activations import Activation, activation_function
from nnprobe.models.built_in import BuiltIn, UnitGroup
from nnprobe.models.initialisers import Initializer, layer_initialisers
from nnprobe.models.marks import site

Stream = Float[Array, "example position unit"]


class Transformer(BuiltIn):
    """A transformer in which each position sees only itself and earlier ones, as in GPT-2.

    Its sites are ``embed``, ``Block_i``, ``Block_i/attention`` with ``/pattern`` and ``/heads``,
    ``Block_i/mlp`` and ``Block_i/mlp/hidden``. It takes any length up to its context.

    Args:
        width: Units at each position, which the heads share out.
        depth: The number of blocks.
        heads: Attention heads in each block.
        mlp: Whether a block has an MLP, of four times the width, or its number of units.
        bias: Whether the layers have biases. Keys never do: the softmax would cancel theirs.
        tied: Whether the token embedding also gives the logits.
        activation: That of the MLPs, as for `MLP`.
        epsilon: Added to the variance in each normalisation.
        init: ``"gpt2"`` draws every weight with a deviation of 0.02, or 0.02 / √(2 · depth) where
            it writes to the residual stream. Those of `MLP` change only the Dense layers.
        vocabulary, context, outputs: The numbers of tokens, positions and output units. `train`
            fills them in from the data.
        each_position: Whether it answers at every position, or only at the last. `train` follows
            the labels.

    Example:
        >>> sums = nnp.load_dataset("modular-addition", modulus=5)
        >>> model = nnp.train(sums, nnp.Transformer(8, depth=1), seeds=1, steps=1).network().model
        >>> model.vocabulary, model.context, model.each_position
        (6, 3, False)
    """

    width: int = 64
    depth: int = 2
    heads: int = 4
    mlp: bool | int = field(default=True, kw_only=True)
    bias: bool = field(default=True, kw_only=True)
    tied: bool = field(default=False, kw_only=True)
    activation: str | Activation = field(default="gelu", kw_only=True)
    epsilon: float = field(default=1e-5, kw_only=True)
    initialiser: str | Initializer = field(default="gpt2", kw_only=True)
    vocabulary: int | None = field(default=None, kw_only=True)
    context: int | None = field(default=None, kw_only=True)
    each_position: bool | None = field(default=None, kw_only=True)

    def __post_init__(self, init: Any) -> None:
        self.depth = whole_number("depth", self.depth, least=0)
        given = [name for name in ("vocabulary", "context") if getattr(self, name) is not None]
        for name in ("width", "heads", *given, *["mlp"] * (not isinstance(self.mlp, bool))):
            setattr(self, name, whole_number(name, getattr(self, name)))
        if self.width % self.heads:
            raise NnprobeError(f"A width of {self.width} does not divide into {self.heads} heads.")
        super().__post_init__(init)
        if self.initialiser == "mup":
            raise NnprobeError("init='mup' is for MLP and CNN. Transformer has no such scaling.")

    def for_data(self, data: Dataset) -> "Transformer":
        inputs = [split.x for split in data.splits.values()]
        if len(data.input_shape) != 1 or any((x % 1).any() for x in inputs):
            raise NnprobeError(
                f"Transformer reads sequences of tokens, which are whole numbers, but got {data}."
            )
        named = len(data.classes or ()) if data.task == "tokens" else 0
        vocabulary = max(named, *(int(x.max()) + 1 for x in inputs))
        return self._filled(
            vocabulary=vocabulary, context=data.input_shape[0], each_position=data.task == "tokens"
        )

    def for_params(self, params: Mapping[str, Any]) -> "Transformer":
        tokens, positions = (
            len(params.get("embed", {}).get(n, [0])) for n in ("tokens", "positions")
        )
        outputs = np.shape(params.get("unembed", {}).get("kernel", np.zeros(tokens)))[-1]
        return self._filled(vocabulary=tokens, context=positions, outputs=outputs)

    @property
    def is_simple(self) -> bool:
        return True

    @property
    def longest_input(self) -> int | None:
        return self.context

    @property
    def unit_groups(self) -> list[UnitGroup]:
        paths = [(f"Block_{index}", "mlp") for index in range(self.depth) if self.mlp]
        return [UnitGroup(((*path, "up"),), ((*path, "down"),)) for path in paths]

    @nn.compact
    def __call__(self, x: Int[Array, "example position"]) -> Float[Array, "example *at output"]:
        if self.outputs is None:
            raise NnprobeError("Outside train, Transformer needs its size: Transformer(outputs=9).")
        vocabulary, context = self.vocabulary or self.outputs, self.context or x.shape[1]
        self.check_length(x.shape[1])
        if self.tied and self.outputs != vocabulary:
            raise NnprobeError(
                f"tied=True needs an output for each of the {vocabulary:,} tokens, but there are "
                f"{self.outputs:,} outputs."
            )
        embed = _Embedding(vocabulary, context, self.width, name="embed")
        stream = embed(x)
        for index in range(self.depth):
            stream = _Block(_Layers(self), name=f"Block_{index}")(stream)
        stream = _Layers(self).norm("norm")(
            stream[:, -1] if self.each_position is False else stream
        )
        if self.tied:
            return jnp.einsum("...u,tu->...t", stream, embed.get_variable("params", "tokens"))
        return _Layers(self).dense("unembed", self.outputs)(stream)


class _Layers:
    """Makes the layers of a `Transformer`'s parts, with its settings."""

    def __init__(self, model: Transformer) -> None:
        self.model = model

    def dense(self, name: str, units: int = 0, *, bias: bool = True) -> nn.Dense:
        model = self.model
        initialisers = layer_initialisers(model.initialiser)
        if model.initialiser == "gpt2" and name in ("out", "down"):
            initialisers["kernel_init"] = nn.initializers.normal(0.02 / math.sqrt(2 * model.depth))
        return nn.Dense(units or model.width, model.bias and bias, name=name, **initialisers)

    def norm(self, name: str) -> nn.LayerNorm:
        model = self.model
        return nn.LayerNorm(model.epsilon, use_bias=model.bias, use_fast_variance=False, name=name)


class _Embedding(nn.Module):
    vocabulary: int
    context: int
    width: int

    @nn.compact
    def __call__(self, x: Int[Array, "example position"]) -> Stream:
        small = layer_initialisers("gpt2")["kernel_init"]
        tokens = self.param("tokens", small, (self.vocabulary, self.width))
        positions = self.param("positions", small, (self.context, self.width))
        return jnp.take(tokens, x, axis=0) + positions[None, : x.shape[1]]


class _Block(nn.Module):
    layers: _Layers

    @nn.compact
    def __call__(self, x: Stream) -> Stream:
        x += _Attention(self.layers, name="attention")(self.layers.norm("attention_norm")(x))
        if self.layers.model.mlp:
            x += _Mlp(self.layers, name="mlp")(self.layers.norm("mlp_norm")(x))
        return x


class _Attention(nn.Module):
    layers: _Layers

    @nn.compact
    def __call__(self, x: Stream) -> Stream:
        by_head = (*x.shape[:2], self.layers.model.heads, -1)
        query, key, value = (
            self.layers.dense(name, bias=name != "key")(x).reshape(by_head)
            for name in ("query", "key", "value")
        )
        scores = jnp.einsum("eqhu,ekhu->ehqk", query / math.sqrt(query.shape[-1]), key)
        is_seen = np.tri(x.shape[1], dtype=bool)[None, None]
        pattern = site("pattern", nn.softmax(jnp.where(is_seen, scores, -jnp.inf)))
        heads = site("heads", jnp.einsum("ehqk,ekhu->eqhu", pattern, value))
        return self.layers.dense("out")(heads.reshape(x.shape))


class _Mlp(nn.Module):
    layers: _Layers

    @nn.compact
    def __call__(self, x: Stream) -> Stream:
        model = self.layers.model
        sums = self.layers.dense("up", 4 * model.width if model.mlp is True else model.mlp)(x)
        hidden = site("hidden", activation_function(model.activation)(sums))
        return self.layers.dense("down")(hidden)
