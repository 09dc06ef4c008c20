"""Names, numbers and sentences as the figures write them."""

import collections
import textwrap
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np


def short(names: Sequence[Any], most: int = 18) -> list[str]:
    """Names on one line of at most ``most`` characters, numbered if cutting made two alike."""
    lines = [" ".join(str(name).split()) for name in names]

    def cut(line: str, room: int) -> str:
        head, tail = line[: room // 2], line[len(line) - (room - 1) // 2 :]
        return line if len(line) <= room else f"{head}…{tail}"

    cuts = collections.Counter(cut(line, most) for line in set(lines))
    return [
        cut(line, most) if cuts[cut(line, most)] == 1 else f"{n}: {cut(line, max(3, most - 4))}"
        for n, line in enumerate(lines)
    ]


def feature_names(features: Sequence[str] | None, shown: Any) -> list[str]:
    """Short names for the inputs at the positions ``shown``."""
    return short([features[n] if features else f"x{n + 1}" for n in shown], 28)


def amount(value: float, digits: int = 3) -> str:
    """A measurement to at least ``digits`` digits, such as 0.0123, −4.5 or 28,612."""
    is_whole = 10**digits - 0.5 <= abs(value) < 1e12
    return (f"{value:,.0f}" if is_whole else f"{value:z,.{digits}g}").replace("-", "−")


def signed(value: float) -> str:
    """A difference, with its sign."""
    return "+" * bool(value >= 0) + amount(value)


def count_text(count: float) -> str:
    """A count, with a decimal for a small mean."""
    if 0 < count < 0.05:
        return "<0.1"
    return (
        f"{count:.0f}" if count >= 99.95 or isinstance(count, int | np.integer) else f"{count:.1f}"
    )


def axis_value(value: Any) -> str:
    """An axis's value, for a tick or a legend."""
    if isinstance(value, float):
        return f"{value:.4g}"
    if type(value) is int:
        return f"{value:,}"
    return "none" if value is None else str(value)


def describe(places: Sequence[Mapping[str, Any]]) -> tuple[str, list[str]]:
    """A legend's title, which names the axes, and each place's values on them."""
    axes = list(dict.fromkeys(name for place in places for name in place))
    names = [", ".join(axis_value(place.get(axis, "–")) for axis in axes) for place in places]
    return ", ".join(axes).replace("_", " "), names


def sentences(*parts: Any) -> str:
    """Join the parts that are strings into a caption, and skip the others, such as False."""
    return " ".join(part for part in parts if isinstance(part, str) and part)


def counted(count: int, noun: str) -> str:
    """Such as "1 seed" or "1,024 seeds"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def left_out(diverged: int) -> str:
    """How many members a figure leaves out, if any."""
    return f"Left out: {counted(diverged, 'diverged seed')}." if diverged else ""


def some_of(shown: Sized, total: int, what: str) -> str:
    """A sentence such as "Shown: the 12 of 128 units that matter most.", unless all are shown."""
    return f"Shown: the {len(shown)} of {total:,} {what}." if len(shown) < total else ""


def capital(text: str) -> str:
    """With a capital first letter, and the other letters as they were."""
    return text[:1].upper() + text[1:]


def wrapped(name: str) -> str:
    """A configuration's name on up to three short lines."""
    return textwrap.fill(name, 20, max_lines=3, placeholder="…")
