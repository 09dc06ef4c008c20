"""Reading the files that hold a run's work until it is finished: each chunk's latest state."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors

from nnprobe.errors import RunError
from nnprobe.results.settings import Settings
from nnprobe.results.storage import files, format_1, tensors
from nnprobe.trees import Tree

FOLDER = "checkpoints"


def paths(run: Path) -> list[Path]:
    """A run's checkpoints, which are named by their checksums."""
    return sorted((run / FOLDER).glob(f"{'[0-9a-f]' * 32}.safetensors"))


def read(run: Path) -> Iterator[tuple[Mapping[str, Any], Tree, Mapping[str, Any]]]:
    """Each part's entry and arrays, and its file's note with the chunk's layout and device.

    Before format 3, an entry has only coordinates and settings.
    """
    waiting, seen = paths(run), set()
    while waiting:
        seen.add(path := waiting.pop(0))
        try:
            content = files.read(path, path.stem, "Delete it, and its part is trained again.")
        except RunError:
            if path.exists():
                raise
            waiting = [each for each in paths(run) if each not in seen]  # Training replaced it.
            continue
        trees, note = tensors.decode(content)
        is_old = "format_version" not in note
        note = note | {"layout": [note["chunk_size"]]} if is_old else note
        for index, entry in enumerate(_entries(note)):
            tree = trees[str(index)]
            yield entry, format_1.tree(tree, entry["settings"]) if is_old else tree, note


def settings(run: Path) -> Iterator[Settings]:
    """Each part's settings, without reading the arrays. `read` names a damaged file."""
    for path in paths(run):
        with contextlib.suppress(safetensors.SafetensorError, OSError, ValueError, KeyError):
            with safetensors.safe_open(path, "numpy") as file:
                note = json.loads(file.metadata()["nnprobe"])
            yield from (Settings.from_json(entry["settings"]) for entry in _entries(note))


def _entries(note: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    if "format_version" in note:
        return note["parts"]
    return list(map(format_1.heading, note["pieces"]))
