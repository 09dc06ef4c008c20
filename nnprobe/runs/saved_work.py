"""The work that a run's folder already holds, set against what is asked for."""

import itertools
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.backends.program import Layout
from nnprobe.errors import RunError
from nnprobe.planning.configuration import Configuration, MemberGroup, steps_done
from nnprobe.planning.seeds import pairs, rows_of
from nnprobe.results.members import MemberArrays, join
from nnprobe.results.settings import Settings
from nnprobe.results.storage import files, loading, saving, tensors
from nnprobe.results.storage.checkpoints import settings as checkpoint_settings
from nnprobe.results.sweep import Sweep
from nnprobe.runs import differences
from nnprobe.runs.checkpoints import Checkpoints
from nnprobe.trees import take_rows


def saved_settings(folder: Path | None) -> list[Settings]:
    """The settings of all that was trained in a folder, if it is a run."""
    if folder is None or not (folder / files.MANIFEST).is_file():
        return []
    finished = map(loading.settings_of, loading.read_manifest(folder)["configurations"])
    return [each for each in (*finished, *checkpoint_settings(folder)) if each]


class SavedWork:
    """The members that each configuration has so far. Without ``checkpoints`` it has none.

    Building it refuses a folder whose work is not part of what is asked for.

    Attributes:
        layouts: Those of a stopped run on the same kind of device.
    """

    def __init__(self, asked: Sequence[Configuration], checkpoints: Checkpoints | None) -> None:
        self._asked, self._checkpoints = asked, checkpoints
        self._members: dict[Configuration, list[MemberArrays]] = {each: [] for each in asked}
        self.layouts: dict[Configuration, Layout] = {}
        if checkpoints is None:
            return
        self._folder = checkpoints.run
        self._manifest = loading.read_manifest(self._folder)
        for entry in self._manifest["configurations"]:
            members = tensors.from_tree(loading.read_tree(self._folder, self._manifest, entry))
            self._add(entry, members, "Repeat its settings, or choose another folder.")
        remedy = f"Repeat its settings, or delete its unfinished work in {checkpoints.folder}."
        for heading, members, layout in checkpoints.read():
            configuration = self._add(heading, members, remedy)
            if layout:
                self.layouts[configuration] = layout

    def unfinished(self) -> list[MemberGroup]:
        """The members with work left, in batches that have come equally far."""
        found = []
        for configuration, saved in self._members.items():
            batches = _furthest(configuration, saved)
            found += [batch for batch in batches if not _is_finished(configuration, batch.saved)]
            fresh = np.ones(len(configuration.seeds.seeds), bool)
            for batch in batches:
                fresh[batch.rows] = False
            found += [MemberGroup(configuration, np.flatnonzero(fresh))] if fresh.any() else []
        return found

    def with_new(self, configuration: Configuration, new: Sequence[MemberArrays]) -> MemberArrays:
        """All of a configuration's members once they are finished, in the order of its seeds."""
        (batch,) = _furthest(configuration, [*self._members.pop(configuration), *new])
        assert batch.saved is not None
        return batch.saved

    def close(self, sweep: Sweep) -> None:
        """Write the results, unless the folder has them already, and drop the checkpoints."""
        if self._checkpoints is None:
            return
        if self._checkpoints.paths():
            run_fields = {"environment": sweep.environment, "timings": sweep.timings}
            saving.write(sweep.stacks, run_fields, self._folder)
        else:
            self._mend(sweep)
        self._checkpoints.delete()

    def _mend(self, sweep: Sweep) -> None:
        """With nothing trained, bring back deleted tables and take on new names."""
        folder, manifest = self._folder, self._manifest
        damaged = loading.damaged_tables(folder, manifest)
        coordinates = json.loads(json.dumps([stack.coordinates for stack in sweep.stacks]))
        if edited := [name for name in damaged if (folder / name).exists()]:
            for name in edited:
                warnings.warn(f"{folder / name} is damaged or edited.", stacklevel=4)
        elif damaged or coordinates != [each["coordinates"] for each in manifest["configurations"]]:
            saving.write(sweep.stacks, {n: manifest[n] for n in ("environment", "timings")}, folder)

    def _add(self, heading: Mapping[str, Any], members: MemberArrays, remedy: str) -> Configuration:
        configuration, found = differences.nearest(heading, members, self._asked)
        if found:
            raise RunError(
                f"{self._folder} holds a different run, and nothing was changed: "
                f"{'; '.join(found)}. {remedy}"
            )
        self._members[configuration].append(members)
        return configuration


def _is_finished(configuration: Configuration, members: MemberArrays | None) -> bool:
    return (
        members is not None and bool(members.scores) and steps_done(members) == configuration.steps
    )


def _furthest(configuration: Configuration, parts: Sequence[MemberArrays]) -> list[MemberGroup]:
    """Each member's latest state, grouped by how far it has come, and in the order of the seeds."""

    def how_far(members: MemberArrays) -> tuple[int, bool]:
        return steps_done(members), _is_finished(configuration, members)

    batches, left = [], np.arange(len(configuration.seeds.seeds))
    for (steps, finished), alike in itertools.groupby(
        sorted(parts, key=how_far, reverse=True), how_far
    ):
        whole_rows = np.s_[:, : steps // configuration.every]
        members = join(
            [
                part
                if finished
                else part._replace(scores={}, history=take_rows(part.history, whole_rows))
                for part in alike
            ]
        )
        rows = rows_of(pairs(configuration.seeds)[left], pairs(members))
        found, left = left[rows >= 0], left[rows < 0]
        if len(found):
            in_order = np.array_equal(rows[rows >= 0], np.arange(len(members.seeds)))
            batches.append(
                MemberGroup(
                    configuration, found, members if in_order else members.take(rows[rows >= 0])
                )
            )
    return batches
