"""A finished sweep in a folder. docs/run-format.md describes the files."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np

from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError, RunError
from nnprobe.models.description import rebuild
from nnprobe.results import files, tables, tensors
from nnprobe.results.axes import label
from nnprobe.results.network import Network
from nnprobe.results.stack import Members, Stack
from nnprobe.results.sweep import Sweep

_MOST_HISTORY_ROWS = 250_000


def save(sweep: Sweep, path: str | os.PathLike[str]) -> None:
    """Write a sweep into a new or empty folder."""
    folder = Path(path).expanduser()
    with files.claim(folder):
        if (folder / files.MANIFEST).exists():
            if files.read_manifest(folder)["configurations"] or any(folder.glob("checkpoints/*")):
                raise RunError(f"{folder} already holds a run. Choose a new or empty folder.")
        else:
            begin(folder)
        write(sweep, folder)


def begin(folder: Path) -> None:
    """Mark a claimed folder as a run that has no results yet."""
    files.write_manifest(folder, {"configurations": [], "tables": {}})


def write(sweep: Sweep, folder: Path) -> None:
    """Replace a claimed folder's results. The old ones stand until the manifest is swapped."""
    entries = [_write_stack(stack, index, folder) for index, stack in enumerate(sweep.stacks)]
    rows = sum(stack.members.history["train_loss"].size for stack in sweep.stacks)
    every = math.ceil(rows / _MOST_HISTORY_ROWS)
    history = tables.history(sweep.stacks, sweep.axes, every=every)
    checksums = {}
    for name, table in {"members.csv": sweep.members, "history.csv": history}.items():
        content = tables.to_csv(table).encode()
        files.write(folder / name, content)
        checksums[name] = files.digest(content)
    manifest = {"environment": sweep.environment, "timings": sweep.timings, "tables": checksums}
    files.write_manifest(folder, {**manifest, "history_every": every, "configurations": entries})
    current = {folder / entry["file"] for entry in entries}
    for path in set(folder.glob(f"weights/[0-9]*-{'[0-9a-f]' * 12}.safetensors")) - current:
        path.unlink()


def _write_stack(stack: Stack, index: int, folder: Path) -> dict[str, Any]:
    tree = tensors.as_tree(stack.members) | {"validation_indices": stack.validation_indices}
    content = tensors.encode(tree)
    checksum = files.digest(content)
    name = f"weights/{index:03}-{checksum[:12]}.safetensors"
    files.write(folder / name, content)
    return {
        "places": stack.coordinates,
        "settings": stack.settings,
        "input_shape": stack.input_shape,
        "classes": stack.classes,
        "features": stack.features,
        "scaling": stack.scaling.to_json(),
        "target_scaling": stack.target_scaling and stack.target_scaling.to_json(),
        "output": stack.output,
        "file": name,
        "sha256": checksum,
        "answers": None if stack.settings["model"]["built_in"] else _answers(stack).tolist(),
    }


def load(path: str | os.PathLike[str], *, model: Any = None) -> Sweep:
    """Open a saved run. ``model`` is what `train` was given, if that was a module of your own."""
    folder = Path(path).expanduser()
    manifest = files.read_manifest(folder)
    if not manifest["configurations"]:
        raise RunError(f"The run in {folder} is unfinished. Run its command again to finish it.")
    for name in damaged_tables(folder, manifest):
        warnings.warn(
            f"{folder / name} is damaged, edited or missing. The sweep's tables do not depend on "
            "it, and are as they were saved.",
            stacklevel=2,
        )
    stacks = [_read_stack(folder, entry, model) for entry in manifest["configurations"]]
    return Sweep(stacks, manifest["timings"], manifest["environment"])


def damaged_tables(folder: Path, manifest: Mapping[str, Any]) -> list[str]:
    """The CSV files that are not as they were written."""
    return [
        name
        for name, checksum in manifest["tables"].items()
        if not (folder / name).is_file() or files.digest((folder / name).read_bytes()) != checksum
    ]


def read_members(folder: Path, entry: Mapping[str, Any]) -> tuple[Members, np.ndarray]:
    """One configuration's members, and the rows that were held out."""
    path = folder / "weights" / Path(entry["file"]).name  # It cannot point outside the run.
    tree, _ = tensors.decode(files.read(path, entry["sha256"], "Restore it from a copy."))
    return tensors.from_tree(tree), tree["validation_indices"]


def _read_stack(folder: Path, entry: Mapping[str, Any], given: Any) -> Stack:
    members, validation_indices = read_members(folder, entry)
    described = entry["settings"]["model"]

    def with_model(model: nn.Module) -> Stack:
        return Stack(
            tuple({name: label(v) for name, v in place.items()} for place in entry["places"]),
            model,
            tuple(entry["input_shape"]),
            entry["classes"] and tuple(entry["classes"]),
            entry["features"] and tuple(entry["features"]),
            Scaling(**entry["scaling"]),
            entry["output"],
            validation_indices,
            entry["settings"],
            members,
            target_scaling=entry["target_scaling"] and Scaling(**entry["target_scaling"]),
        )

    if (built_in := rebuild(described)) is not None:
        return with_model(built_in)
    reason = "A run's folder holds no code, so give it again: load(path, model=...)."
    expected = np.array(entry["answers"], np.float64)
    for model in _candidates(given, entry, expected.shape[1]):
        try:
            stack = with_model(model)
            found = _answers(stack)
        except NnprobeError as error:
            reason = f"The model given to load is another. {error}"
            continue
        if np.allclose(found, expected, 1e-3, 1e-4 * max(1, np.abs(expected).max())):
            return stack
        reason = "The model given to load has the same shapes, but computes other answers."
    raise RunError(f"The run in {folder} used your own module, {described['name']}. {reason}")


def _candidates(given: Any, entry: Mapping[str, Any], outputs: int) -> Iterator[nn.Module]:
    """The given modules that have the saved fields. A dropout rate shows in no answer."""
    from nnprobe.training.grid import points

    settings = entry["settings"]
    steps = settings["epochs"] * settings["steps_per_epoch"]
    given_points = [] if given is None else points(given, "model")
    models = [point.model(outputs=outputs, total_steps=steps) for point in given_points]
    saved = settings["model"]["arguments"].items()
    changes = [
        [f"{n} was {v}" for n, v in saved if label(getattr(model, n, v)) != label(v)]
        for model in models
    ]
    if models and all(changes):
        fewest = min(changes, key=len)
        raise RunError(
            f"The model given to load differs from the run's {settings['model']['name']}, whose "
            f"{' and '.join(fewest)}. Give the module or grid that train was given."
        )
    yield from (model for model, changed in zip(models, changes, strict=True) if not changed)


def _answers(stack: Stack) -> np.ndarray:
    """The logits for fixed inputs of a member that did not diverge, to know its model again by."""
    network: Network = stack.network(int(np.argmin(stack.members.diverged)))
    x = np.sin(np.arange(4 * math.prod(stack.input_shape)) ** 2).reshape(4, *stack.input_shape)
    return np.nan_to_num(network.replace(scaling=None).logits(x))
