"""Folders of images, one folder for each class, with or without ``train/`` and ``test/``."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from nnprobe.data.arrays import RawData
from nnprobe.data.labels import natural_order, single_class_error
from nnprobe.data.readers.files import visible
from nnprobe.data.readers.images import (
    Named,
    Resize,
    is_image,
    open_image,
    parse_size,
    stack_images,
)
from nnprobe.errors import DataError

_SPLIT = re.compile(
    r"(.*[-_ ])?((?P<train>train(ing)?)|(?P<test>test(ing)?)|(?P<validation>val(id(ation)?)?))"
    r"([-_ ]?(set|data|images))?",
    re.IGNORECASE,
)


def read_image_folders(root: Path, *, resize: Resize | None = None) -> RawData:
    """Read every image, in the natural order of its class's and its own name."""
    size = None if resize is None else parse_size(resize)
    files: dict[str, list[Path]] = {}
    labels: dict[str, list[str]] = {}
    folders: dict[str, Path] = {}  # Each class's first folder.
    parents = _split_folders(root)
    for split, parent in parents.items():
        files[split], labels[split] = [], []
        # "Cat" in test is "cat" in train, unless one split has both.
        spelling = {name.casefold(): name for name in folders}
        found = {unicodedata.normalize("NFC", path.name): path for path in _class_folders(parent)}
        for name, folder in found.items():
            known = spelling.get(name.casefold(), name)
            label = name if name in folders or known in found else known
            folders.setdefault(label, folder)
            images = list(_images_under(folder))
            files[split] += images
            labels[split] += [label] * len(images)
        if not files[split]:
            raise DataError(f"{parent} holds no images. Expected one folder of them per class.")
    for name in natural_order(set(folders).difference(*labels.values())):
        raise DataError(f"{folders[name]} holds no images. Add some, or remove the folder.")
    if len(set(labels["train"])) < 2:
        raise single_class_error(labels["train"][:1])
    if apart := [split for split in labels if set(labels[split]).isdisjoint(labels["train"])]:
        raise DataError(
            f"In {root}, {' and '.join(f'{parents[split].name}/' for split in apart)} "
            f"share{'s' * (len(apart) == 1)} no class with {parents['train'].name}/: found the "
            f"folder {labels[apart[0]][0]!r} instead of ones like {labels['train'][0]!r}. Sort the "
            f"images into a folder for each class, or pass {parents['train']} alone."
        )

    paths = [path for split in files.values() for path in split]
    quiet = len(paths) < 100 or None  # With None, it shows only in a terminal.

    def decode(white: int) -> Iterator[Named]:
        for path in tqdm(paths, desc="Reading images", leave=False, disable=quiet):
            yield path, open_image(path, size, white)

    x, white = stack_images(decode, len(paths), size)
    parts = np.split(x, np.cumsum([len(split) for split in files.values()])[:-1])
    return RawData(
        {split: (part, labels[split]) for split, part in zip(files, parts, strict=True)},
        files={split: tuple(map(str, files[split])) for split in files},
        white_level=white,
    )


def _split_folders(root: Path) -> dict[str, Path]:
    """The folder of each split, the training split first."""
    folders = _subfolders(root)
    named = [(split, path) for path in folders if (split := _split_of(path))]
    # Beside "bus" and "car", a folder "train" that holds images is a class.
    if len(named) < len(folders) and not any(_subfolders(path) for _, path in named):
        return {"train": root}
    splits: dict[str, Path] = {}
    for split, path in named:
        if splits.setdefault(split, path) != path:
            raise DataError(f"Both {splits[split]} and {path} look like the {split} split.")
    if "train" not in splits:
        if splits:
            raise DataError(f"{root} has {named[0][1].name}/ but no train/.")
        return {"train": root}
    others = [path for path in folders if path != splits["train"]]
    if len(splits) == 1 and any(any(_images_under(path)) for path in others):
        raise DataError(
            f"{splits['train']} may be the training split, or a class beside {others[0].name}. "
            "If it is the split, pass that folder; if it is a class, rename it."
        )
    train = {"train": splits["train"]}
    return {split: unwrap(path, path.name) for split, path in (train | splits).items()}


def unwrap(folder: Path, name: str | None = None) -> Path:
    """Step into a folder's only subfolder, as unpacking leaves one, if that holds folders too."""
    inner = _subfolders(folder)
    wrapped = len(inner) == 1 and name in (None, inner[0].name) and _subfolders(inner[0])
    return inner[0] if wrapped else folder


def _split_of(folder: Path) -> str | None:
    match = _SPLIT.fullmatch(folder.name)
    return match and next(split for split, text in match.groupdict().items() if text)


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.is_dir()]


def _class_folders(parent: Path) -> list[Path]:
    for path in visible(parent):
        if is_image(path) and not path.is_dir():
            raise DataError(
                f"{path} has no class, as it is not in a class's folder. Expected one folder "
                f"for each class in {parent}, with the images inside."
            )
    return _subfolders(parent)


def _images_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        raise DataError(f"{folder} is a link to a folder that holds it. Remove the link.")
    for path in visible(folder):
        if path.is_dir():
            yield from _images_under(path, (*above, real))
        elif is_image(path):
            yield path
