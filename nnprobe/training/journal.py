"""What a run's folder already holds, and the checkpoints that are added as training goes."""

import contextlib
import itertools
import json
import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.errors import RunError
from nnprobe.results import files, store, tensors
from nnprobe.results.stack import Members, join
from nnprobe.results.sweep import Sweep
from nnprobe.training import changes
from nnprobe.training.plan import Configuration
from nnprobe.training.program import Piece

_CHECKPOINTS = "checkpoints"


class Journal:
    """The saved work for each configuration. Without a ``folder`` there is none, and none is kept.

    Building it refuses a folder whose work is not part of what ``plans`` ask for.
    """

    def __init__(self, folder: Path | None, plans: Sequence[Configuration], device: str) -> None:
        self.folder, self.plans, self.device = folder, plans, device
        self.manifest: dict[str, Any] = {"configurations": [], "tables": {}}
        self._saved: dict[Configuration, list[Members]] = {plan: [] for plan in plans}
        self._chunk_sizes: dict[Configuration, int] = {}
        self._latest: dict[tuple, Path] = {}
        self._lock = threading.Lock()
        if folder is not None:
            self._read(folder)

    @property
    def on_disk(self) -> bool:
        """Whether work is saved."""
        return self.folder is not None

    def chunk_size(self, plan: Configuration) -> int | None:
        """The chunk size of a stopped run on the same kind of device."""
        return self._chunk_sizes.get(plan)

    def unfinished(self, plan: Configuration) -> list[Piece]:
        """The members with epochs left, in groups that have done equally many."""
        groups = self._furthest(plan, self._saved[plan])
        pieces = [Piece(plan, m.seeds, m) for m in groups if m.epochs < plan.settings["epochs"]]
        begun = np.concatenate([plan.seeds[:0], *(members.seeds for members in groups)])
        fresh = plan.seeds[~np.isin(plan.seeds, begun)]
        return [*pieces, Piece(plan, fresh)] if len(fresh) else pieces

    def finished(self, plan: Configuration, new: Sequence[Members]) -> Members:
        """All of a configuration's members, in the order of its seeds."""
        (members,) = self._furthest(plan, [*self._saved.pop(plan), *new])
        return members

    def save(self, pieces: Sequence[tuple[Configuration, Members]], chunk_size: int) -> None:
        """Write a chunk's checkpoint, then delete its previous one."""
        if self.folder is None:
            return
        tree = {str(i): tensors.as_tree(members) for i, (_, members) in enumerate(pieces)}
        note = {
            "chunk_size": chunk_size,
            "device": self.device,
            "pieces": [{"places": plan.places, "settings": plan.settings} for plan, _ in pieces],
        }
        content = tensors.encode(tree, note)
        path = self.folder / _CHECKPOINTS / f"{files.digest(content)[:32]}.safetensors"
        files.write(path, content)
        chunk = pieces[0][0], int(pieces[0][1].seeds[0])
        with self._lock:
            previous, self._latest[chunk] = self._latest.get(chunk), path
        if previous:
            previous.unlink(missing_ok=True)

    def close(self, sweep: Sweep) -> None:
        """Write the results, unless the folder has them already, and drop the checkpoints."""
        if self.folder is None:
            return
        checkpoints = self._checkpoints(self.folder)
        if checkpoints:
            store.write(sweep, self.folder)
        else:
            self._mend(self.folder, sweep)
        for path in checkpoints:
            path.unlink()
        with contextlib.suppress(OSError):
            (self.folder / _CHECKPOINTS).rmdir()

    def _mend(self, folder: Path, sweep: Sweep) -> None:
        """With nothing trained, bring back deleted tables and take on new names. Keep edits."""
        damaged = store.damaged_tables(folder, self.manifest)
        places = json.loads(json.dumps([stack.coordinates for stack in sweep.stacks]))
        if edited := [name for name in damaged if (folder / name).exists()]:
            for name in edited:
                warnings.warn(f"{folder / name} is damaged or edited.", stacklevel=4)
        elif damaged or places != [entry["places"] for entry in self.manifest["configurations"]]:
            timings, environment = self.manifest["timings"], self.manifest["environment"]
            store.write(Sweep(sweep.stacks, timings, environment), folder)

    def _read(self, folder: Path) -> None:
        self.manifest = files.read_manifest(folder)
        for entry in self.manifest["configurations"]:
            members, _ = store.read_members(folder, entry)
            self._add(entry, members, "Repeat its settings, or choose another folder.")
        for path in self._checkpoints(folder):
            remedy = "Delete it, and its part is trained again."
            tree, note = tensors.decode(files.read(path, path.stem, remedy))
            remedy = f"Repeat its settings, or delete its unfinished work in {path.parent}."
            for index, entry in enumerate(note["pieces"]):
                plan = self._add(entry, tensors.from_tree(tree[str(index)]), remedy)
                if note["device"] == self.device:
                    self._chunk_sizes[plan] = note["chunk_size"]

    def _add(self, entry: Mapping[str, Any], members: Members, remedy: str) -> Configuration:
        plan, differences = changes.nearest(entry, members, self.plans)
        if differences:
            raise RunError(
                f"{self.folder} holds a different run, and nothing was changed: "
                f"{'; '.join(differences)}. {remedy}"
            )
        self._saved[plan].append(members)
        return plan

    @staticmethod
    def _checkpoints(folder: Path) -> list[Path]:
        return sorted((folder / _CHECKPOINTS).glob(f"{'[0-9a-f]' * 32}.safetensors"))

    @staticmethod
    def _furthest(plan: Configuration, parts: Sequence[Members]) -> list[Members]:
        """Each seed's latest state, grouped by epochs done, and in the order of the seeds."""
        groups, left = [], plan.seeds
        ordered = sorted(parts, key=lambda members: -members.epochs)
        for epochs, same in itertools.groupby(ordered, key=lambda members: members.epochs):
            last = epochs == plan.settings["epochs"]
            members = join([part if last else part._replace(scores={}) for part in same])
            row_of = dict(zip(members.seeds.tolist(), itertools.count()))
            rows = [row_of[seed] for seed in left.tolist() if seed in row_of]
            left = left[~np.isin(left, members.seeds)]
            if rows:
                in_order = rows == list(range(len(members.seeds)))
                groups.append(members if in_order else members.take(rows))
        return groups
