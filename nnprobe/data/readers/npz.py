"""NumPy ``.npz`` files with Keras's or MedMNIST's keys. Nothing is unpickled."""

import math
import tokenize
import zipfile
from pathlib import Path

import numpy as np

from nnprobe.data.arrays import SPLIT_WORDS, RawData
from nnprobe.data.labels import TaskName
from nnprobe.data.readers.files import check_size, open_data, read_at_most
from nnprobe.errors import DataError

_PATTERNS = (("x_{}", "y_{}"), ("{}_images", "{}_labels"), ("{}_x", "{}_y"))
_UNSPLIT = (("x", "y"), ("images", "labels"))


def read_npz(path: Path, *, task: TaskName | None = None) -> RawData:
    """Read the splits that the file has, and its class names from the key ``classes``."""
    with open_data(path) as stream, zipfile.ZipFile(stream) as archive:
        members = {info.filename.removesuffix(".npy").lower(): info for info in archive.infolist()}
        keys = _keys(path, list(members))
        wanted = [key for pair in keys.values() for key in pair] + ["classes", "white_level"]
        members = {key: members[key] for key in wanted if key in members}
        check_size(path, sum(info.file_size for info in members.values()))
        arrays = {key: _array(path, archive, info) for key, info in members.items()}
    pairs = {split: (arrays[x], arrays[y]) for split, (x, y) in keys.items()}
    classes = arrays["classes"].ravel().tolist() if "classes" in arrays else None
    shape = pairs["train"][0].shape[1:]
    if len(shape) == 3 and len(set(shape)) == 1 and shape[0] > 4:
        raise DataError(
            f"{path} holds volumes of {' × '.join(map(str, shape))}, and nnprobe reads images. "
            "Save a slice of each, or each as one row: x.reshape(len(x), -1)."
        )
    white = int(arrays["white_level"].max()) if "white_level" in arrays else None
    return RawData(pairs, classes, task, white_level=white, may_overwrite=True)


def write_npz(data: RawData, path: Path) -> None:
    """Write a classification set so that `read_npz` gives it back."""
    arrays = {"classes": np.array(data.classes)}
    if data.white_level:
        arrays["white_level"] = np.array(data.white_level)
    for name, (x, y) in data.pairs.items():
        arrays |= {f"x_{name}": x, f"y_{name}": y}
    with path.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def _keys(path: Path, present: list[str]) -> dict[str, tuple[str, str]]:
    """The keys of each split's inputs and labels."""
    keys = {}
    for split, words in SPLIT_WORDS.items():
        candidates = [(x.format(word), y.format(word)) for x, y in _PATTERNS for word in words]
        for x, y in candidates:
            if (x in present) != (y in present):
                has, lacks = (x, y) if x in present else (y, x)
                raise DataError(f"{path} has {has} but no {lacks}.")
            if x in present:
                keys[split] = x, y
    for x, y in _UNSPLIT:
        if x in present and y in present:
            keys.setdefault("train", (x, y))
    if "train" not in keys:
        raise DataError(
            f"{path} has the keys {present[:20]}. Expected x_train and y_train, train_images and "
            "train_labels, or x and y."
        )
    return keys


def _array(path: Path, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> np.ndarray:
    where = f"{path}: {info.filename.removesuffix('.npy')}"
    npy = np.lib.format
    try:
        with archive.open(info) as member:
            first = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
            shape, by_column, dtype = read_header(member)
            if dtype.hasobject:
                raise DataError(
                    f"{where} holds pickled Python objects, and nnprobe unpickles nothing. "
                    "Save it as an array of numbers or strings, such as y.astype(str)."
                )
            if (size := math.prod(shape) * dtype.itemsize) > info.file_size - member.tell():
                raise DataError(f"{where}'s header claims shape {shape}, more than the file holds.")
            content = read_at_most(member, max(size, 0))
            return np.ndarray(shape, dtype, content, order="F" if by_column else "C")
    except DataError:
        raise
    except (TypeError, ValueError, RuntimeError, SyntaxError, tokenize.TokenError) as error:
        raise DataError(f"{where} is damaged, or not a NumPy array ({error}).") from None
