"""A configuration's coordinates: its axis values, as they stand in tables and files."""

import math
from typing import Any

import numpy as np


def label(value: Any) -> Any:
    """Numbers, words and tuples of them stand for themselves; anything else goes by its name."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return tuple(label(item) for item in value)
    if hasattr(value, "tolist"):
        return label(value.tolist())
    name = getattr(value, "__qualname__", type(value).__name__)
    return name.split(".<locals>")[0] if name.endswith(".init") else name.rsplit(".")[-1]


def same(a: Any, b: Any) -> bool:
    """Whether two labels are equal, so that 0.001 finds ``np.logspace``'s 0.0010000000000000002."""
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-7)
    return bool(a == b)
