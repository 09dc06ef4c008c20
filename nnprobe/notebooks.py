"""Summaries for a notebook."""

import html
from collections.abc import Iterable, Mapping
from typing import Any

_MOST_NAMES = 12


def facts_table(title: str, facts: Mapping[str, Any]) -> str:
    """A table of the facts that are known. Its classes keep MathJax away from users' text."""
    rows = "".join(
        f'<tr><th>{html.escape(name)}</th><td style="text-align: left">{html.escape(str(value))}'
        "</td></tr>"
        for name, value in facts.items()
        if value
    )
    return (
        '<table class="tex2jax_ignore mathjax_ignore"><caption style="text-align: left">'
        f"<b>{html.escape(title)}</b></caption>{rows}</table>"
    )


def listed(names: Iterable[str] | None) -> str:
    """The first few names, and how many more there are."""
    names = [name if name.strip() else repr(name) for name in names or ()]
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + f" and {rest:,} more" * (rest > 0)
