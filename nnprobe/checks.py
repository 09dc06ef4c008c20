"""Checks of the arguments that users give."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeVar

from nnprobe.errors import NnprobeError

T = TypeVar("T")


def choose(what: str, name: Any, options: Mapping[str, T]) -> T:
    """Look a name up, or say which names there are."""
    if not isinstance(name, str) or name not in options:
        raise NnprobeError(f"Unknown {what} {name!r}. Choose from: {', '.join(options)}.")
    return options[name]


def whole_number(what: str, value: Any, *, least: int = 1) -> int:
    """``value`` as an int, if it is a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise NnprobeError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
