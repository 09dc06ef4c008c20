"""CIFAR-10's and CIFAR-100's binary batches, in a folder or an archive."""

import re
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from nnprobe.data.arrays import RawData
from nnprobe.data.labels import natural_order, single_class_error
from nnprobe.data.readers.files import Stream, check_size, open_data, reading, visible
from nnprobe.data.rows import aligned
from nnprobe.errors import DataError

ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")

_BATCH = re.compile(r"(data_batch_\d+|test_batch|train|test)\.bin")
_PICKLED = re.compile(r"data_batch_\d+|test_batch")
_CIFAR_10 = "airplane automobile bird cat deer dog frog horse ship truck"
_PIXELS = 3 * 32 * 32


def is_cifar(path: Path) -> bool:
    """Whether the file is named like a CIFAR batch, binary or pickled."""
    return bool(_BATCH.fullmatch(path.name) or _PICKLED.fullmatch(path.name)) and path.is_file()


def read_cifar(path: Path) -> RawData:
    """Read every batch in a folder or archive. Nothing is extracted to disk."""
    contents: dict[str, bytes] = {}
    total, pickled = 0, False
    with reading(path):
        for name, size, stream in _members(path):
            pickled |= bool(_PICKLED.fullmatch(name))
            if _BATCH.fullmatch(name) or name in ("batches.meta.txt", "fine_label_names.txt"):
                if name in contents:
                    raise DataError(f"{path} holds {name} twice. Unpack it and pass one folder.")
                total += size
                check_size(path, total)
                contents[name] = stream.read()
    batches = natural_order(filter(_BATCH.fullmatch, contents))
    if pickled and not batches:
        raise DataError(
            f"{path} is CIFAR's Python version, which is pickled, and nnprobe unpickles nothing. "
            "Use the binary version (cifar-10-binary.tar.gz)."
        )
    if all(name.startswith("test") for name in batches):
        raise DataError(
            f"{path} holds no CIFAR training batch (data_batch_1.bin or train.bin). "
            "To read an archive of other data, unpack it first."
        )
    numbers = [int(n) for name in batches for n in re.findall(r"\d+", name)]
    if gaps := set(range(1, len(numbers) + 1)) - set(numbers):
        raise DataError(f"{path} lacks data_batch_{min(gaps)}.bin, though it has later batches.")

    hundred = "train.bin" in contents  # Its records start with a coarse label, then the fine one.
    listed = contents.get("fine_label_names.txt" if hundred else "batches.meta.txt", b"")
    classes = list(filter(None, map(str.strip, listed.decode("utf-8-sig", "replace").splitlines())))
    classes = classes or ([str(i) for i in range(100)] if hundred else _CIFAR_10.split())
    parts: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
    for name in batches:
        records = _records(path / name, contents.pop(name), 1 + hundred, len(classes))
        parts.setdefault("test" if name.startswith("test") else "train", []).append(records)
    pairs = {split: _joined(*zip(*part, strict=True)) for split, part in parts.items()}
    if np.ptp(pairs["train"][1]) == 0:
        raise single_class_error([classes[pairs["train"][1][0]]])
    return RawData(pairs, classes, may_overwrite=True)


def _joined(planes: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> tuple[Any, Any]:
    """The batches as one, with the channels last. NumPy moves one channel at a time faster."""
    x = aligned((sum(map(len, planes)), 32, 32, 3), np.dtype(np.uint8))
    for channel in range(3):
        np.concatenate([batch[:, channel] for batch in planes], out=x[..., channel])
    return x, np.concatenate(labels)


def _members(path: Path) -> Iterator[tuple[str, int, Stream]]:
    """Each file's bare name, size and content."""
    if path.is_dir():
        for file in visible(path):
            if is_cifar(file) or file.suffix == ".txt":
                with reading(file), file.open("rb") as content:
                    yield file.name, file.stat().st_size, content
        return
    with open_data(path) as stream:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(stream) as archive:
                for info in archive.infolist():
                    if info.flag_bits & 1:
                        raise DataError(f"{path} is protected by a password. Unpack it first.")
                    with archive.open(info) as member:
                        yield PurePosixPath(info.filename).name, info.file_size, member
            return
        with tarfile.open(fileobj=stream, mode="r|*") as tar:
            for entry in tar:
                check_size(path, entry.offset_data + entry.size)
                if entry.isfile() and (unpacked := tar.extractfile(entry)):
                    yield PurePosixPath(entry.name).name, entry.size, unpacked
        while stream.read(2**20):  # gzip verifies its checksum only at the very end.
            pass


def _records(
    where: Path, content: bytes, label_bytes: int, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    length = label_bytes + _PIXELS
    if not content or len(content) % length:
        raise DataError(
            f"{where} is cut off, or no CIFAR batch: its {len(content):,} bytes are not a whole "
            f"number of {length:,}-byte records."
        )
    records = np.frombuffer(content, np.uint8).reshape(-1, length)
    y = records[:, label_bytes - 1]
    if y.max() >= classes:
        raise DataError(
            f"{where}: record {y.argmax() + 1:,} has the label {y.max()}, but there are "
            f"{classes} classes."
        )
    return records[:, label_bytes:].reshape(-1, 3, 32, 32), y
