"""Folders of IDX files, the format of MNIST and its relatives."""

import gzip
import math
import re
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnprobe.data.arrays import RawData
from nnprobe.data.readers.files import check_size, open_data, read_at_most, visible
from nnprobe.errors import DataError

_NAME = re.compile(
    r"(?P<set>.*[-_.])?(?P<split>train|t10k|test)[-_.](?P<part>images|labels)"
    r"[-_.]idx\d[-_.](ubyte|int)(\.gz)?",
    re.IGNORECASE,
)
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(path: Path) -> bool:
    """Whether the file is named like one of MNIST's."""
    return bool(_NAME.fullmatch(path.name)) and path.is_file()


def read_idx_folder(folder: Path, classes: Sequence[str] | None = None) -> RawData:
    """Read the training files, and the test files if there are any."""
    found: dict[tuple[str, str], Path] = {}
    sets = set()
    for path in filter(is_idx, visible(folder)):
        name = _NAME.fullmatch(path.name.lower())
        assert name is not None
        sets.add(name["set"] or "")
        found.setdefault(("train" if name["split"] == "train" else "test", name["part"]), path)
    if len(sets) > 1:
        raise DataError(
            f"{folder} holds IDX files of several data sets, whose names start with "
            f"{sorted(sets)}. Give each set a folder of its own."
        )
    pairs = {}
    for split in sorted({"train"} | {split for split, _ in found}, reverse=True):
        for part, axes in (("images", 3), ("labels", 1)):
            if (split, part) not in found:
                expected = f"{split.replace('test', 't10k')}-{part}-idx{axes}-ubyte"
                raise DataError(f"{folder} lacks the {split} {part}: expected {expected}(.gz).")
        images, labels = found[split, "images"], found[split, "labels"]
        x, y = read_idx(images), read_idx(labels)
        if y.shape[1:] == (8,):  # QMNIST: the class, then who wrote the digit and where.
            y = y[:, 0]
        if x.ndim < 2 or y.ndim != 1:
            raise DataError(
                f"Expected images in {images} and labels in {labels.name}, but found arrays of "
                f"shapes {x.shape} and {y.shape}. Check the files' names."
            )
        if len(x) != len(y):
            raise DataError(
                f"{images} holds {len(x):,} images, but {labels.name} holds {len(y):,} labels."
            )
        if images.name.lower().startswith("emnist"):  # EMNIST stores its images by column.
            x = x.swapaxes(1, 2)
        pairs[split] = x, y
    return RawData(pairs, classes, "classification", may_overwrite=True)


def read_idx(path: Path) -> np.ndarray:
    """Read one IDX file, gzipped or not."""
    with open_data(path) as stream:
        magic = stream.read(4)
        if len(magic) < 4 or any(magic[:2]) or magic[2] not in _TYPES or not 1 <= magic[3] <= 4:
            raise DataError(f"{path} is not an IDX file: it starts with {magic!r}.")
        header = stream.read(4 * magic[3])
        if len(header) < 4 * magic[3]:
            raise EOFError
        shape, dtype = struct.unpack(f">{magic[3]}I", header), np.dtype(_TYPES[magic[2]])
        size = math.prod(shape) * dtype.itemsize
        claim = f"{path}: its header claims {' × '.join(f'{n:,}' for n in shape)} values"
        if not size:
            raise DataError(f"{claim}, so it is empty.")
        held = path.stat().st_size - stream.tell()
        if isinstance(stream, gzip.GzipFile) or held == size:
            check_size(f"{claim}, which", size, "The file is damaged or too large.")
            content = read_at_most(stream, size + 1)
            held = len(content)
    if held < size:
        raise DataError(
            f"{claim}, but it holds only {held // dtype.itemsize:,}. It is cut off or damaged: "
            "download or copy it again."
        )
    if held > size:
        raise DataError(f"{claim}, but it holds more. Correct the header's count.")
    return np.frombuffer(content, dtype).reshape(shape)
