"""Nested dicts of arrays, in which Flax holds a network's weights."""

from typing import Any

Tree = dict[str, Any]
