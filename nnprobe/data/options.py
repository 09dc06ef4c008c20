"""Spell options in messages as the user would type them: in Python, or on the command line."""

import shlex
from contextvars import ContextVar
from typing import Any

on_command_line = ContextVar("on_command_line", default=False)


def spell(**options: Any) -> str:
    """``label=4, ignore=[1, 2]``, or ``--label 4 --ignore 1 --ignore 2``. None is left out."""
    given = {name: value for name, value in options.items() if value is not None}
    if on_command_line.get():
        return " ".join(_flags(name, value) for name, value in given.items())
    return ", ".join(f"{name}={value!r}" for name, value in given.items())


def option_name(name: str) -> str:
    """``label=``, or ``--label``."""
    return f"--{name}" if on_command_line.get() else f"{name}="


def _flags(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    values = (value or [""]) if isinstance(value, list) else [value]
    return " ".join(f"--{name} {shlex.quote(str(item))}" for item in values)
