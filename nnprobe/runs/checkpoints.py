"""Saving each chunk's latest state while a run trains."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from nnprobe.backends.program import Layout
from nnprobe.planning.configuration import MemberGroup
from nnprobe.results.members import MemberArrays
from nnprobe.results.storage import checkpoints, files, saving, tensors
from nnprobe.runs.stacks import stack_of


class Checkpoints:
    """Those of one folder. ``device`` tells the kind of hardware that this process has."""

    def __init__(self, run: Path, device: str = "") -> None:
        self.run, self.folder, self.device = run, run / checkpoints.FOLDER, device
        self._latest: dict[tuple, Path] = {}
        self._lock = threading.Lock()

    def paths(self) -> list[Path]:
        return checkpoints.paths(self.run)

    def save(self, trained: Sequence[tuple[MemberGroup, MemberArrays]], layout: Layout) -> None:
        """Write a chunk's checkpoint, then delete its previous one."""
        stacks = [stack_of(group.configuration, members) for group, members in trained]
        note = {
            "format_version": files.FORMAT_VERSION,
            "layout": layout,
            "device": self.device,
            "parts": [saving.describe(stack, self.run) for stack in stacks],
        }
        content = tensors.encode({str(n): saving.arrays(s) for n, s in enumerate(stacks)}, note)
        path = self.folder / f"{files.digest(content)[:32]}.safetensors"
        files.write(path, content)
        first = trained[0][0]
        chunk = first.configuration, int(first.rows[0]), sum(len(g.rows) for g, _ in trained)
        with self._lock:
            previous, self._latest[chunk] = self._latest.get(chunk), path
        if previous and previous != path:
            previous.unlink(missing_ok=True)

    def read(self) -> Iterator[tuple[Mapping[str, Any], MemberArrays, Layout | None]]:
        """Each part's entry and members, and its layout if it ran on hardware like this."""
        for entry, tree, note in checkpoints.read(self.run):
            layout = Layout(*note["layout"]) if note["device"] == self.device else None
            yield entry, tensors.from_tree(tree), layout

    def delete(self) -> None:
        """Drop them all, once the results hold their work."""
        for path in self.paths():
            path.unlink()
        with contextlib.suppress(OSError):
            self.folder.rmdir()
