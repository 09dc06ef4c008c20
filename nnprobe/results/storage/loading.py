"""Opening a saved run. docs/run-format.md describes the files."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.data.encoding import TableEncoding
from nnprobe.data.options import on_command_line
from nnprobe.data.scaling import Scaling
from nnprobe.errors import NnprobeError, RunError
from nnprobe.models import description
from nnprobe.models.adapter import Module
from nnprobe.results.coordinates import label
from nnprobe.results.grid import Grid, GridPoint, is_factory, points
from nnprobe.results.holdout import TestSet
from nnprobe.results.network import Network
from nnprobe.results.settings import Settings
from nnprobe.results.stack import Stack
from nnprobe.results.storage import checkpoints, files, format_1, format_2, saving, tensors
from nnprobe.results.storage.partial import merged
from nnprobe.results.sweep import Sweep
from nnprobe.trees import Tree, take_rows


def load(path: str | os.PathLike[str], *, model: Any = None, partial: bool = False) -> Sweep:
    """Open a saved run.

    Args:
        path: The folder that ``out=`` or `Sweep.save` wrote.
        model: What `train` was given, if that was a module of your own. A run holds no code.
            A bare class gets the plain arguments that the run has saved.
        partial: Also take the work of a run that was stopped, or is still training. ``members``
            then has each member's ``step``, and only the finished ones have scores.

    Returns:
        The sweep as it was saved.

    Example:
        >>> sweep.save("run")
        >>> nnp.load("run").members.equals(sweep.members)
        True
    """
    folder = Path(path).expanduser()
    manifest = read_manifest(folder)
    saved = list(checkpoints.read(folder)) if partial else []
    if any("network" not in entry for entry, _, _ in saved):
        raise RunError(f"An older nnprobe began the run in {folder}. Run its command to finish it.")
    if saved:
        return _unfinished(folder, saved, model)
    manifest = read_manifest(folder) if partial else manifest  # It may have finished meanwhile.
    if not manifest["configurations"]:
        remedy = "It has saved nothing yet." if partial else "To see it so far, pass partial=True."
        raise RunError(
            f"The run in {folder} is unfinished. Run its command again to finish it. {remedy}"
        )
    for name in damaged_tables(folder, manifest):
        warnings.warn(
            f"{folder / name} is damaged, edited or missing. The sweep's tables do not depend on "
            "it, and are as they were saved.",
            stacklevel=2,
        )
    stacks = [
        _stack(folder, entry, read_tree(folder, manifest, entry), model)
        for entry in manifest["configurations"]
    ]
    return Sweep(stacks, manifest["timings"], manifest["environment"])


def _unfinished(folder: Path, saved: Sequence[tuple], model: Any) -> Sweep:
    """The checkpoints' members, with those of the results that they add to."""
    manifest = read_manifest(folder)
    finished = [(e, read_tree(folder, manifest, e)) for e in manifest["configurations"]]
    parts: dict[str, list[Stack]] = {}
    for entry, tree, *_ in [*finished, *saved]:
        stack = _stack(folder, entry, tree, model)
        parts.setdefault(repr(stack.coordinates[0]), []).append(stack)
    order = sorted(parts.values(), key=lambda alike: _place(alike[0]))
    return Sweep(list(map(merged, order)), manifest.get("timings"), manifest.get("environment"))


def _place(stack: Stack) -> list[tuple[float, str]]:
    """Numbers in their order, and all else by its text."""
    values = stack.coordinates[0].values()
    return [(v, "") if isinstance(v, int | float) else (np.inf, str(v)) for v in values]


def read_manifest(folder: Path) -> dict[str, Any]:
    """A run's manifest, with its entries in today's format."""
    manifest = files.read_manifest(folder)
    if manifest["format_version"] == 1:
        manifest["configurations"] = list(map(format_1.entry, manifest["configurations"]))
    if manifest["format_version"] <= 2:
        manifest["configurations"] = list(map(format_2.entry, manifest["configurations"]))
    return manifest


def read_tree(folder: Path, manifest: Mapping[str, Any], entry: Mapping[str, Any]) -> Tree:
    """One configuration's arrays, in today's format."""
    tree = _read_arrays(folder, entry)
    return format_1.tree(tree, entry["settings"]) if manifest["format_version"] == 1 else tree


def settings_of(entry: Mapping[str, Any]) -> Settings | None:
    """Those of a manifest's entry, or of a part of a checkpoint."""
    return Settings.from_json(entry["settings"]) if entry["settings"] else None


def damaged_tables(folder: Path, manifest: Mapping[str, Any]) -> list[str]:
    """The CSV files that are not as they were written."""
    return [
        name
        for name, checksum in manifest["tables"].items()
        if not (folder / name).is_file() or files.digest((folder / name).read_bytes()) != checksum
    ]


def _read_arrays(folder: Path, entry: Mapping[str, Any]) -> Tree:
    path = folder / "weights" / Path(entry["file"]).name  # It cannot point outside the run.
    return tensors.decode(files.read(path, entry["sha256"], "Restore it from a copy."))[0]


def _stack(folder: Path, entry: Mapping[str, Any], tree: Tree, given: Any) -> Stack:
    members, saved = tensors.from_tree(tree), entry["network"]
    params, state = take_rows((members.params, members.state), int(np.argmin(members.diverged)))
    fields: Tree = {
        n: tuple(v) if isinstance(v := saved[n], list) else v for n in saving.PLAIN_FIELDS
    }
    fields |= {n: saved[n] and Scaling(**saved[n]) for n in ("scaling", "target_scaling")}
    fields["encoding"] = saved["encoding"] and TableEncoding.from_json(saved["encoding"])
    fields |= {
        "params": params,
        "state": state,
        "input_spread": tree.get("input_spread"),
        "input_mean": tree.get("input_mean"),
        "loss": saved["loss"],
    }
    fields["learned"] = entry["learned"] and _read_arrays(folder, entry["learned"])["hashes"]
    built_in = description.rebuild(saved["model"])
    return Stack(
        tuple({name: label(v) for name, v in each.items()} for each in entry["coordinates"]),
        Network(built_in, **fields) if built_in else _users_network(folder, entry, fields, given),
        members,
        settings_of(entry),
        tree["validation_indices"],
        entry["test_set"] and TestSet(**entry["test_set"]),
        guessing=entry["guessing"],
    )


def _users_network(folder: Path, entry: Mapping[str, Any], fields: Tree, given: Any) -> Network:
    """The given module that answers as the saved one did."""
    saved = entry["network"]
    how = "--model package.module:Class" if on_command_line.get() else "load(path, model=...)"
    reason = f"A run's folder holds no code, so give it again: {how}."
    expected = np.array(saved["answers"], np.float64)
    outputs = saved["model"]["arguments"].get("outputs") or expected.shape[1]
    for model in _candidates(given, entry, outputs):
        try:
            network = Network(model, **fields)
            found = saving.known_answers(network)
        except NnprobeError as error:
            reason = f"The model given to load is another. {error}"
            continue
        if np.allclose(found, expected, 1e-3, 1e-4 * max(1, np.abs(expected).max())):
            return network
        reason = "The model given to load has the same shapes, but computes other answers."
    raise RunError(f"The run in {folder} used your own module, {saved['model']['name']}. {reason}")


def _with_arguments(given: Any, saved: Mapping[str, Any]) -> Any:
    """A bare class or factory gets the arguments that the run has saved."""
    if isinstance(given, Mapping):
        return {name: _with_arguments(each, saved) for name, each in given.items()}
    if not is_factory(given):
        return given
    point = GridPoint({}, factory=given)
    return Grid(given, {}, {n: label(v) for n, v in saved["arguments"].items() if point.wants(n)})


def _candidates(given: Any, entry: Mapping[str, Any], outputs: int) -> Iterator[Any]:
    """The given modules that have the saved arguments. A dropout rate shows in no answer."""
    settings, saved = entry["settings"], entry["network"]["model"]
    known = {
        "outputs": outputs,
        "total_steps": settings.get("steps"),
        "steps_per_epoch": settings.get("steps_per_epoch"),
    }
    saved_axes = entry["coordinates"][0]

    def distance(point: GridPoint) -> int:
        """Two modules may answer alike and still train differently, so their names come first."""
        return sum(
            label(saved_axes.get(name)) != value for name, value in point.coordinates.items()
        )

    candidates = (
        []
        if given is None
        else sorted(points(_with_arguments(given, saved), "model"), key=distance)
    )
    models = [point.model(known) for point in candidates]

    def changes(model: Any) -> list[str]:
        arguments = description.arguments(model) if isinstance(model, Module) else {}
        return [
            f"{n} was {v}"
            for n, v in saved["arguments"].items()
            if label(arguments.get(n, v)) != label(v)
        ]

    if models and all(map(changes, models)):
        fewest = min(map(changes, models), key=len)
        raise RunError(
            f"The model given to load differs from the run's {saved['name']}, whose "
            f"{' and '.join(fewest)}. Give the module or grid that train was given."
        )
    yield from (model for model in models if not changes(model))
