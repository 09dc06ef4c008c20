"""Importing the user's module that ``--model`` names. Nothing in a run's folder is imported."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from nnprobe.errors import NnprobeError


def is_import_path(name: str) -> bool:
    """Whether a model's name is like ``package.module:Class``."""
    return ":" in name


def imported(path: str) -> Any:
    """The class or function, looked for in the current folder first, as ``python -m`` would."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    module, _, name = path.partition(":")
    try:
        found = pkgutil.resolve_name(f"{module.removesuffix('.py')}:{name}")
    except (ImportError, AttributeError, ValueError) as error:
        raise NnprobeError(
            f"Cannot import --model {path}: {error}. Write it as package.module:Class, such as "
            "models:Net for the class Net in models.py in this folder."
        ) from None
    if not name or not callable(found):
        raise NnprobeError(f"--model {path} is no class or function that builds a Flax module.")
    return found


def alternatives(paths: str | None) -> dict[str, Any] | None:
    """What `load` takes as ``model``, from a list with commas."""
    return {path: imported(path.strip()) for path in paths.split(",")} if paths else None
