"""The files of a run: written whole or not at all, and checked when they are read."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from nnprobe.errors import RunError
from nnprobe.results.storage import locks

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
_UNFINISHED = ".nnprobe-partial"


def digest(content: bytes) -> str:
    """The SHA-256 of some bytes."""
    return hashlib.sha256(content).hexdigest()


def write(path: Path, content: bytes) -> None:
    """Put a file in place in one step, so that a kill or a full disk leaves the old one."""
    locks.check_held(path)
    partial = path.with_name(f".{secrets.token_hex(8)}{_UNFINISHED}")
    try:
        path.parent.mkdir(exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise RunError(
            f"Cannot write {path}: {error.strerror}. What was saved before is intact; once that "
            "is mended, the same command carries on."
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


def read(path: Path, checksum: str, remedy: str) -> bytes:
    """A file's bytes, if their SHA-256 starts with ``checksum``."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
    if not digest(content).startswith(checksum):
        raise RunError(f"{path} is damaged: its checksum does not match. {remedy}")
    return content


def write_manifest(folder: Path, content: Mapping[str, Any]) -> None:
    """Write the manifest, with the format's version and a checksum of the rest."""
    manifest = json.loads(
        json.dumps({"format": "nnprobe", "format_version": FORMAT_VERSION, **content})
    )
    manifest["checksum"] = _checksum(manifest)
    write(folder / MANIFEST, json.dumps(manifest, indent=1).encode() + b"\n")


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest of a run that this release can read."""
    path = folder / MANIFEST
    if not path.is_file():
        found = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
        raise RunError(f"{folder} is not an nnprobe run: it {found}.")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise RunError(f"{path} is damaged: it is not valid JSON ({error}).") from None
    if not isinstance(manifest, dict) or manifest.get("format") != "nnprobe":
        raise RunError(f"{folder} is not an nnprobe run: its {MANIFEST} is another program's.")
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RunError(
            f"{folder} has format version {version}, which is newer than the version "
            f"{FORMAT_VERSION} that this nnprobe reads. Upgrade nnprobe."
        )
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise RunError(f"{path} is damaged or was edited: its checksum does not match.")
    return manifest


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder that is new, empty or a run."""
    held = ExitStack()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = sorted(path.name for path in folder.iterdir() if not _is_litter(path.name))
        if MANIFEST in names:
            read_manifest(folder)
        elif names:
            raise RunError(
                f"{folder} is not empty and is not an nnprobe run: it holds {', '.join(names[:3])}"
                f"{' and more' if names[3:] else ''}. Choose a new or empty folder."
            )
        held.enter_context(locks.hold(folder))
    except OSError as error:
        raise RunError(f"Cannot use {folder} as a run's folder: {error.strerror}.") from None
    with held:
        for partial in folder.rglob(f".*{_UNFINISHED}"):
            partial.unlink()
        yield


def _is_litter(name: str) -> bool:
    return locks.is_lock_file(name) or name == ".DS_Store" or name.endswith(_UNFINISHED)


def _checksum(manifest: Mapping[str, Any]) -> str:
    return digest(json.dumps(manifest, sort_keys=True).encode())
