"""Compiled code on disk, for later processes. An entry that is missing or damaged is made again.

What is read here is run, so only a folder and files that no other user can write are used.
"""

import contextlib
import hashlib
import math
import os
import stat
import tempfile
from pathlib import Path

from nnprobe.data.readers.catalogue import cache_folder
from nnprobe.errors import NnprobeError

_LIMIT, _DEFAULT_MEGABYTES = "NNPROBE_COMPILED_MB", 200
_CHECKSUM_BYTES = 32
_unpruned = math.inf  # the bytes written since the folder's size was last checked


def key(*parts: object) -> str:
    """An entry's name, from all that decides its content."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def read(name: str) -> bytes | None:
    """An entry, if it is there and whole."""
    with contextlib.suppress(OSError), (_folder() / name).open("rb") as file:
        _require_private(os.fstat(file.fileno()))
        checksum, content = file.read(_CHECKSUM_BYTES), file.read()
        if checksum == _checksum(name, content):
            os.utime(file.fileno())
            return content
    return None


def write(name: str, content: bytes) -> None:
    """Keep an entry if that is possible. Those that were not used for longest make room."""
    global _unpruned
    with contextlib.suppress(OSError):
        folder = _folder()
        descriptor, partial = tempfile.mkstemp(dir=folder)
        with open(descriptor, "wb") as file:  # noqa: PTH123
            file.write(_checksum(name, content) + content)
        Path(partial).replace(folder / name)
        _unpruned += _CHECKSUM_BYTES + len(content)
        if _unpruned > limit() / 16:
            _unpruned = 0
            _prune(folder, limit() * 15 / 16)


def limit() -> int:
    """The most bytes to keep."""
    given = os.environ.get(_LIMIT) or str(_DEFAULT_MEGABYTES)
    if not given.isdecimal():
        raise NnprobeError(f"{_LIMIT} must be a whole number of megabytes, not {given!r}.")
    return int(given) * 10**6


def _prune(folder: Path, room: float) -> None:
    entries = [(path.stat(), path) for path in folder.iterdir()]
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)


def _folder() -> Path:
    """Raises an OSError if it must not be used. Windows does not say here who may write."""
    if not limit() or not hasattr(os, "geteuid"):
        raise PermissionError
    folder = cache_folder() / "compiled"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    _require_private(folder.lstat())
    return folder


def _require_private(status: os.stat_result) -> None:
    is_open = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) or stat.S_ISLNK(status.st_mode)
    if is_open or status.st_uid != os.geteuid():
        raise PermissionError


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()
