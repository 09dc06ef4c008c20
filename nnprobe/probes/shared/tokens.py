"""Tokens as the figures and the report write them."""

from collections.abc import Iterable, Sequence
from typing import Any


def token_label(name: str) -> str:
    """A token's name with its white space made visible."""
    return name.translate(str.maketrans(" \n\r\t", "␣↵↵⇥"))


def token_names(tokens: Iterable[Any], vocabulary: Sequence[str] | None) -> list[str]:
    """Each token's name or number, with white space made visible."""
    known = vocabulary or ()
    names = (token_label(str(known[t] if t < len(known) else t)) for t in tokens)
    return [name if name.isprintable() else repr(name)[1:-1] for name in names]
