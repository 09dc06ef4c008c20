"""Writing results into a folder. docs/run-format.md describes the files."""

import functools
import itertools
import math
import os
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.errors import RunError
from nnprobe.models import description
from nnprobe.results import tables
from nnprobe.results.network import Network
from nnprobe.results.stack import Stack
from nnprobe.results.storage import files, outputs, tensors
from nnprobe.tasks.losses import UNSAVED_LOSS

_MOST_HISTORY_ROWS = 250_000
_MOST_TOKEN_ANSWERS = 64
_FILES_AT_ONCE = 2  # Each is in memory while it is written.
_SHARED_FILE = threading.Lock()  # Chunks that end at once would write the same learned examples.


def save(
    stacks: Sequence[Stack], run_fields: Mapping[str, Any], path: str | os.PathLike[str]
) -> None:
    """Write stacks into a new or empty folder. ``run_fields`` has timings and environment."""
    for stack in stacks:
        stack.prototype.adapter.check_unedited("saved")
    folder = Path(path).expanduser()
    with files.claim(folder):
        if (folder / files.MANIFEST).exists():
            if files.read_manifest(folder)["configurations"] or any(folder.glob("checkpoints/*")):
                raise RunError(f"{folder} already holds a run. Choose a new or empty folder.")
        else:
            begin(folder)
        write(stacks, run_fields, folder)


def begin(folder: Path) -> None:
    """Mark a claimed folder as a run that has no results yet."""
    files.write_manifest(folder, {"configurations": [], "tables": {}})


def write(stacks: Sequence[Stack], run_fields: Mapping[str, Any], folder: Path) -> None:
    """Replace a claimed folder's results. The old ones stand until the manifest is swapped."""
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        written = pool.map(functools.partial(_write_weights, folder), stacks, itertools.count())
        entries = [describe(stack, folder) for stack in stacks]
        entries = [entry | file for entry, file in zip(entries, written, strict=True)]
    outputs.remove_pictures(folder)
    axes = list(dict.fromkeys(name for stack in stacks for name in stack.coordinates[0]))
    rows = sum(len(stack.members.seeds) * len(stack.steps) for stack in stacks)
    every = max(1, math.ceil(rows / _MOST_HISTORY_ROWS))
    checksums, earlier = {}, files.read_manifest(folder)["tables"].values()
    for name, table in {
        "members.csv": tables.members(stacks, axes),
        "history.csv": tables.history(stacks, axes, every=every),
    }.items():
        content = tables.to_csv(table).encode()
        checksums[outputs.write(folder, name, content, earlier)] = files.digest(content)
    manifest = {
        **run_fields,
        "tables": checksums,
        "history_every": every,
        "configurations": entries,
    }
    files.write_manifest(folder, manifest)
    current = {
        folder / part["file"] for each in entries for part in (each, each["learned"]) if part
    }
    for kind in ("[0-9]*", "learned"):
        for path in set(folder.glob(f"weights/{kind}-{'[0-9a-f]' * 12}.safetensors")) - current:
            path.unlink()


def known_answers(net: Network) -> np.ndarray:
    """The logits for fixed inputs, by which a user's module is recognised when it is loaded."""
    x = np.sin(np.arange(4 * math.prod(net.input_shape)) ** 2).reshape(4, *net.input_shape)
    x = x > 0 if net.adapter.input_dtype == np.int32 else x
    logits = np.nan_to_num(net.replace(scaling=None).logits(x.astype(np.float32)))
    return logits if logits.ndim == 2 else logits[:, -1, :_MOST_TOKEN_ANSWERS]


def arrays(stack: Stack) -> dict[str, Any]:
    """A configuration's arrays, as its weights file or a checkpoint holds them."""
    tree = tensors.as_tree(stack.members) | {"validation_indices": stack.validation_indices}
    inputs = {name: getattr(stack.prototype, name) for name in ("input_spread", "input_mean")}
    return tree | {name: array for name, array in inputs.items() if array is not None}


def _write_weights(folder: Path, stack: Stack, index: int) -> dict[str, Any]:
    return _write_arrays(folder, f"{index:03}", arrays(stack))


def _write_arrays(folder: Path, prefix: str, tree: Mapping[str, Any]) -> dict[str, Any]:
    content = tensors.encode(tree)
    checksum = files.digest(content)
    path = folder / "weights" / f"{prefix}-{checksum[:12]}.safetensors"
    if not (path.exists() and path.read_bytes() == content):
        files.write(path, content)
    return {"file": f"weights/{path.name}", "sha256": checksum}


def describe(stack: Stack, folder: Path) -> dict[str, Any]:
    """A configuration's entry. It writes the file of learned examples, which others may share."""
    hashes = stack.prototype.learned
    with _SHARED_FILE:
        learned = None if hashes is None else _write_arrays(folder, "learned", {"hashes": hashes})
    net = stack.network(int(np.argmin(stack.members.diverged)))
    settings = stack.settings.to_json() if stack.settings else {}
    model = settings.get("model") or description.describe(net.model)
    return {
        "coordinates": stack.coordinates,
        "settings": settings,
        "guessing": stack.guessing,
        "learned": learned,
        "test_set": stack.test_set and stack.test_set._asdict(),
        "network": {
            "model": model,
            "loss": UNSAVED_LOSS if callable(net.loss) else net.loss,
            "answers": None if model["built_in"] else known_answers(net).tolist(),
            **{n: getattr(net, n) for n in PLAIN_FIELDS},
            **{n: getattr(net, n) and getattr(net, n).to_json() for n in _JSON_FIELDS},
        },
    }


# A network's fields, as they stand in the manifest.
PLAIN_FIELDS = (
    "input_shape",
    "classes",
    "features",
    "targets",
    "target_shape",
    "output",
    "held_out",
    "class_weights",
)
_JSON_FIELDS = ("scaling", "target_scaling", "encoding")
