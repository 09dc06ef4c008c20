"""Trees of plain values and arrays as compact text, which ``shared/blocks.js`` reads back.

A block is base64 of a zlib stream: the length of a JSON tree, that tree, then its arrays' bytes.
Each array is stored by byte plane, as the high bytes of neighbouring numbers are alike.
"""

import base64
import json
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rounded:
    """An array whose rows, along the last axis, are kept to ``2**-bits`` of their largest value.

    An array with NaN or infinity is kept exactly.
    """

    values: np.ndarray
    bits: int


@dataclass(frozen=True)
class Exact:
    """An array that stays float64 if it is, such as times that differ in their last digits."""

    values: np.ndarray


def pack(tree: Any, *, is_noisy: bool = False) -> str:
    """The block for a tree. Real arrays become float32, and a lone NaN or infinity ``null``.

    Where it ``is_noisy``, as weights are, a search for repeats would take long and find nothing.
    """
    body = bytearray()

    def store(array: np.ndarray, dtype: str | None = None) -> dict[str, Any]:
        with np.errstate(over="ignore"):
            flat = np.ascontiguousarray(array, dtype or _narrowest(array)).reshape(-1, 1)
        start = len(body)
        body.extend(flat.view(np.uint8).T.tobytes())
        return {"$type": flat.dtype.name, "shape": array.shape, "start": start}

    def plain(value: Any) -> Any:
        if isinstance(value, Exact):
            return store(value.values, "<f8" if value.values.dtype == np.float64 else None)
        if isinstance(value, Rounded):
            if not np.isfinite(value.values).all():
                return store(value.values)
            counts, steps = _counted(value)
            return store(counts) | {"steps": store(steps)}
        if isinstance(value, np.ndarray) and value.ndim:
            return store(value)
        if isinstance(value, np.ndarray | np.generic):
            value = value.item()
        if isinstance(value, Mapping):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    head = json.dumps(plain(tree), separators=(",", ":")).encode()
    content = len(head).to_bytes(4, "little") + head + body
    stream = zlib.compressobj(5, strategy=zlib.Z_RLE if is_noisy else zlib.Z_DEFAULT_STRATEGY)
    return base64.b64encode(stream.compress(content) + stream.flush()).decode()


def _narrowest(array: np.ndarray) -> str:
    if array.dtype.kind == "f":
        return "<f4"
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    if low >= 0 and high < 2**8:
        return "u1"
    if low >= -(2**15) and high < 2**15:
        return "<i2"
    return "<i4" if low >= -(2**31) and high < 2**31 else "<f8"


def _counted(rounded: Rounded) -> tuple[np.ndarray, np.ndarray]:
    """Whole multiples of each row's step, with the sign in the lowest bit; and the steps."""
    values = rounded.values.astype(float)
    steps = (np.abs(values).max(-1, keepdims=True) / 2**rounded.bits).astype(np.float32)
    steps = np.maximum(steps, np.finfo(np.float32).tiny)
    counts = np.rint(values / steps).astype(np.int32)
    return 2 * np.abs(counts) - (counts < 0), steps
