"""A GPT-2 in Hugging Face's layout, as a `Transformer` and its parameters."""

import functools
import json
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from nnprobe.checks import choose
from nnprobe.data.rows import aligned
from nnprobe.errors import NnprobeError
from nnprobe.models.transformer import Transformer
from nnprobe.trees import Tree

_ACTIVATIONS: dict[str, Any] = {
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), "gelu"),
    "gelu": functools.partial(nn.gelu, approximate=False),
    "swish": "silu",
    **{name: name for name in ("relu", "silu", "tanh")},
}


def read_gpt2(folder: Path) -> tuple[nn.Module, Tree]:
    """The model and parameters in a folder's ``config.json`` and ``model.safetensors``."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if not isinstance(config, dict) or config.get("model_type", "gpt2") != "gpt2":
            raise ValueError("config.json describes another kind of model")
        stored = load_file(folder / "model.safetensors")
        return _converted(config, {n.removeprefix("transformer."): a for n, a in stored.items()})
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise NnprobeError(
            f"Cannot read a GPT-2 from {folder}: {cause}. Give the folder that holds its "
            "config.json and model.safetensors."
        ) from None


def _converted(config: Tree, arrays: dict[str, np.ndarray]) -> tuple[nn.Module, Tree]:
    tokens, positions = arrays["wte.weight"], arrays["wpe.weight"]
    activation = config.get("activation_function", "gelu_new")
    model = Transformer(
        tokens.shape[1],
        config["n_layer"],
        config["n_head"],
        mlp=config.get("n_inner") or True,
        tied=config.get("tie_word_embeddings", True),
        activation=choose("activation", activation, _ACTIVATIONS),
        epsilon=config.get("layer_norm_epsilon", 1e-5),
        each_position=True,
    )

    def layer(name: str, weight: str = "kernel") -> Tree:
        return {weight: arrays[f"{name}.weight"], "bias": arrays[f"{name}.bias"]}

    params = {"embed": {"tokens": tokens, "positions": positions}, "norm": layer("ln_f", "scale")}
    if not model.tied:
        params["unembed"] = {"kernel": arrays["lm_head.weight"].T, "bias": np.zeros(len(tokens))}
    for index in range(model.depth):
        block = f"h.{index}"
        query, key, value = (
            {name: np.split(a, 3, -1)[part] for name, a in layer(f"{block}.attn.c_attn").items()}
            for part in range(3)
        )
        del key["bias"]  # It adds the same to all of a query's scores.
        # Transformer divides the scores by the root of a head's width. The queries do the rest.
        factor = 1 if config.get("scale_attn_weights", True) else (model.width / model.heads) ** 0.5
        factor /= index + 1 if config.get("scale_attn_by_inverse_layer_idx") else 1
        query = {name: factor * array.astype(np.float32) for name, array in query.items()}
        out = layer(f"{block}.attn.c_proj")
        params[f"Block_{index}"] = {
            "attention_norm": layer(f"{block}.ln_1", "scale"),
            "attention": {"query": query, "key": key, "value": value, "out": out},
            "mlp_norm": layer(f"{block}.ln_2", "scale"),
            "mlp": {"up": layer(f"{block}.mlp.c_fc"), "down": layer(f"{block}.mlp.c_proj")},
        }
    return model, jax.tree.map(_as_float32, params)


def _as_float32(array: np.ndarray) -> np.ndarray:
    copy = aligned(array.shape, np.dtype(np.float32))
    copy[...] = array
    return copy
