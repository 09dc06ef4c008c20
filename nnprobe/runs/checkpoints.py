"""The files that hold a run's work until it is finished: the latest state of each chunk."""

import contextlib
import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors

from nnprobe.backends.program import Layout
from nnprobe.planning.configuration import MemberGroup
from nnprobe.results.members import MemberArrays
from nnprobe.results.settings import Settings
from nnprobe.results.storage import files, format_1, tensors


class Checkpoints:
    """Those of one folder. ``device`` tells the kind of hardware that this process has."""

    def __init__(self, run: Path, device: str = "") -> None:
        self.folder, self.device = run / "checkpoints", device
        self._latest: dict[tuple, Path] = {}
        self._lock = threading.Lock()

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob(f"{'[0-9a-f]' * 32}.safetensors"))

    def save(self, trained: Sequence[tuple[MemberGroup, MemberArrays]], layout: Layout) -> None:
        """Write a chunk's checkpoint, then delete its previous one."""
        tree = {str(index): tensors.as_tree(members) for index, (_, members) in enumerate(trained)}
        own = [batch.configuration for batch, _ in trained]
        note = {
            "format_version": files.FORMAT_VERSION,
            "layout": layout,
            "device": self.device,
            "parts": [
                {"coordinates": each.coordinates, "settings": each.settings.to_json()}
                for each in own
            ],
        }
        content = tensors.encode(tree, note)
        path = self.folder / f"{files.digest(content)[:32]}.safetensors"
        files.write(path, content)
        chunk = own[0], int(trained[0][0].rows[0]), sum(len(batch.rows) for batch, _ in trained)
        with self._lock:
            previous, self._latest[chunk] = self._latest.get(chunk), path
        if previous and previous != path:
            previous.unlink(missing_ok=True)

    def read(self) -> Iterator[tuple[Mapping[str, Any], MemberArrays, Layout | None]]:
        """Each part's heading and members, and its layout if it ran on hardware like this."""
        for path in self.paths():
            remedy = "Delete it, and its part is trained again."
            trees, note = tensors.decode(files.read(path, path.stem, remedy))
            is_old = "format_version" not in note
            layout = Layout(note["chunk_size"]) if is_old else Layout(*note["layout"])
            for index, heading in enumerate(_headings(note)):
                tree = trees[str(index)]
                members = tensors.from_tree(
                    format_1.tree(tree, heading["settings"]) if is_old else tree
                )
                yield heading, members, layout if note["device"] == self.device else None

    def settings(self) -> Iterator[Settings]:
        """Each part's settings, without reading the arrays. `read` names a damaged file."""
        for path in self.paths():
            with contextlib.suppress(safetensors.SafetensorError, OSError, ValueError, KeyError):
                with safetensors.safe_open(path, "numpy") as file:
                    note = json.loads(file.metadata()["nnprobe"])
                yield from (Settings.from_json(heading["settings"]) for heading in _headings(note))

    def delete(self) -> None:
        """Drop them all, once the results hold their work."""
        for path in self.paths():
            path.unlink()
        with contextlib.suppress(OSError):
            self.folder.rmdir()


def _headings(note: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return (
        note["parts"] if "format_version" in note else list(map(format_1.heading, note["pieces"]))
    )
