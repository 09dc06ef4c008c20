"""Members as safetensors bytes, and back."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from nnprobe.results.members import MemberArrays
from nnprobe.trees import Weights

_DTYPES = {"BOOL": "bool", "BF": "bfloat", "F": "float", "I": "int", "U": "uint", "C": "complex"}


def as_tree(members: MemberArrays) -> dict[str, Any]:
    """Members as nested dicts with text keys."""

    def weights(pair: Weights) -> dict[str, Any]:
        return {"params": pair[0], "state": pair[1]}

    return members._asdict() | {
        "initial": weights(members.initial) if members.initial else {},
        "snapshots": {str(step): weights(pair) for step, pair in members.snapshots.items()},
    }


def from_tree(tree: Mapping[str, Any]) -> MemberArrays:
    """The inverse of `as_tree`. A file has no entry for an empty dict."""

    def weights(named: Mapping[str, Any]) -> Weights:
        return named["params"], named.get("state", {})

    return MemberArrays(
        tree["seeds"],
        tree["init_seeds"],
        tree["order_seeds"],
        *weights(tree),
        tree["diverged"],
        tree.get("history", {}),
        {int(step): weights(kept) for step, kept in tree.get("snapshots", {}).items()},
        tree.get("scores", {}),
        weights(tree["initial"]) if "initial" in tree else None,
        # Format 2 also noted which members had left their chunk.
        {name: value for name, value in tree.get("training", {}).items() if name != "alone"},
    )


def encode(tree: Mapping[str, Any], note: Any = None) -> bytes:
    """Nested dicts of arrays, named by their paths, with a plain value beside them."""
    arrays = {
        "/".join(quote(name, safe=" ") for name in path): np.ascontiguousarray(leaf)
        for path, leaf in flatten_dict(dict(tree)).items()
    }
    return safetensors.numpy.save(arrays, None if note is None else {"nnprobe": json.dumps(note)})


def decode(content: bytes) -> tuple[dict[str, Any], Any]:
    """The inverse of `encode`. safetensors' own NumPy loader has no bfloat16."""
    arrays = {}
    for name, tensor in sorted(safetensors.deserialize(content), key=lambda item: item[0]):
        kind = tensor["dtype"].rstrip("0123456789")
        dtype = jnp.dtype(_DTYPES[kind] + tensor["dtype"].removeprefix(kind))
        array = np.frombuffer(tensor["data"], dtype).reshape(tensor["shape"])
        arrays[tuple(map(unquote, name.split("/")))] = array
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    note = (header.get("__metadata__") or {}).get("nnprobe", "null")
    return unflatten_dict(arrays), json.loads(note)
