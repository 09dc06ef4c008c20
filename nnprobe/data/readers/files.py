"""What every reader needs: the size limit, listing a folder, and errors that name the file."""

import gzip
import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import psutil

from nnprobe.data.labels import natural_order
from nnprobe.data.rows import aligned
from nnprobe.errors import DataError

GIB = 2**30
MAX_BYTES = 16 * GIB
BLOCK_BYTES = 2**20

Stream = IO[bytes] | io.BufferedIOBase


def check_size(where: object, size: int, advice: str = "Use a part of the data.") -> None:
    """Refuse data of `size` bytes that is past the limit, or would not fit in memory."""
    memory = psutil.virtual_memory().total
    if size > min(MAX_BYTES, memory):
        limit = "the limit is" if memory > MAX_BYTES else "this machine's memory is"
        raise DataError(
            f"{where} would take {size / GIB:,.1f} GiB, and {limit} "
            f"{min(MAX_BYTES, memory) / GIB:.3g} GiB. {advice}"
        )


def visible(folder: Path) -> list[Path]:
    """A folder's entries in natural order, without hidden ones and those that archivers add."""
    with reading(folder):
        names = [entry.name for entry in folder.iterdir()]
    return [folder / name for name in natural_order(names) if not is_hidden(name)]


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is not the user's data."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the failures of reading and unpacking `path` into a `DataError` that names it."""
    try:
        yield
    except EOFError:
        raise DataError(f"{path} is cut off. Download or copy it again.") from None
    except (OSError, zlib.error, zipfile.BadZipFile, tarfile.TarError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise DataError(f"Cannot read {path}: {error.strerror}.") from None
        cause = str(error).splitlines()[0].rstrip(":.")
        raise DataError(
            f"{path} is damaged or cut off ({cause}). Download or copy it again."
        ) from None


@contextmanager
def open_data(path: Path) -> Iterator[Stream]:
    """Open a data file, unpacking it if it is gzipped, whatever its name says."""
    with reading(path), path.open("rb") as file:
        start = file.read(256)
        file.seek(0)
        if not start:
            raise DataError(f"{path} is empty.")
        text = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
        if text.startswith((b"<!doctype", b"<html", b"<head", b"<?xml", b"<!--")):
            raise DataError(
                f"{path} is a web page (HTML), not data: probably a server's error page. "
                "Download it again."
            )
        if start.startswith(b"\x1f\x8b"):
            with gzip.GzipFile(fileobj=file) as unpacked:
                yield unpacked
        else:
            yield file


def read_at_most(stream: Stream, size: int) -> np.ndarray:
    """Read up to `size` bytes. Memory is committed only as it is filled.

    NumPy asks for huge pages, which speed up gathering batches, and JAX uses them without a copy.
    """
    content, count = aligned((size,), np.dtype(np.uint8)), 0
    while read := stream.readinto(content[count : count + BLOCK_BYTES].data):  # type: ignore[union-attr]
        count += read
    return content[:count]
