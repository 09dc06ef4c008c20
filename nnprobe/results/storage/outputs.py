"""A run's tables, figures and report. People edit these, so only our own are ever replaced."""

import contextlib
import warnings
from collections.abc import Collection
from pathlib import Path

from nnprobe.results.storage import files

_RECORD = ".written"  # A line for each file that nnprobe wrote: its SHA-256 and its name.


def write(folder: Path, name: str, content: bytes, checksums: Collection[str] = ()) -> str:
    """Write a file, or write it beside a user's file of that name. Gives the name that it took.

    ``checksums`` are those of files that are ours although the record lacks them.
    """
    wanted = name
    while (folder / name).exists() and not _is_ours(folder, name, checksums):
        name = Path(name).with_stem(f"{Path(name).stem}-new").as_posix()
    if name != wanted:
        warnings.warn(
            f"{folder / wanted} is not as nnprobe wrote it, so it is left alone. The new one is "
            f"{folder / name}.",
            stacklevel=2,
        )
    files.write(folder / _RECORD, f"{_record(folder)}{files.digest(content)} {name}\n".encode())
    files.write(folder / name, content)
    return name


def remove_pictures(folder: Path) -> None:
    """Delete our report and figures, which describe the results as they were."""
    for path in [*folder.glob("report*.html"), *folder.glob("figures/*.png")]:
        if _is_ours(folder, path.relative_to(folder).as_posix()):
            path.unlink()
    with contextlib.suppress(OSError):
        (folder / "figures").rmdir()


def _is_ours(folder: Path, name: str, checksums: Collection[str] = ()) -> bool:
    checksum = files.digest((folder / name).read_bytes())
    return checksum in checksums or f"{checksum} {name}\n" in _record(folder)


def _record(folder: Path) -> str:
    path = folder / _RECORD
    return path.read_text("utf-8") if path.exists() else ""
