"""`load_dataset`: from a name or a path to the reader that it needs."""

# os.path, unlike pathlib, takes any text that a user types without raising, and keeps "./".
# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH118

import dataclasses
import difflib
import inspect
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.data.arrays import RawData
from nnprobe.data.assembling import split_fields
from nnprobe.data.dataset import Dataset, announce
from nnprobe.data.options import on_command_line, option_name
from nnprobe.data.readers import tokens
from nnprobe.data.readers.catalogue import NAME, ORIGINALS, NotInCatalogue, load_by_name
from nnprobe.data.readers.cifar import ARCHIVES, is_cifar, read_cifar
from nnprobe.data.readers.files import visible
from nnprobe.data.readers.folders import read_image_folders, unwrap
from nnprobe.data.readers.idx import is_idx, read_idx_folder
from nnprobe.data.readers.npz import read_npz
from nnprobe.data.two_inputs import TWO_INPUT_SETS, generate
from nnprobe.errors import DataError

Reader = Callable[..., Dataset | RawData]

_NAMED: dict[str, Reader] = {
    "mnist-5k": lambda: read_npz(Path(__file__).parent / "embedded" / "mnist-5k.npz"),
    **{name: partial(lambda name: load_by_name(name), name) for name in ORIGINALS},  # No resize.
    **{name: partial(generate, name) for name in TWO_INPUT_SETS},
    "repeated-tokens": tokens.repeated_tokens,
    "modular-addition": tokens.modular_addition,
}
_DATA_FILES = (".csv", ".tsv", ".xlsx", ".parquet", ".npz", *ARCHIVES)


def load_dataset(source: str | os.PathLike[str], **options: Any) -> Dataset:
    """Load a data set by name or from a path.

    Args:
        source: ``"mnist-5k"`` (embedded); ``"mnist"``, ``"fashion_mnist"``, ``"kmnist"``,
            ``"cifar10"`` or another image-classification set of tensorflow-datasets; a two-input
            set such as ``"xor"``, ``"circle"`` or ``"spiral"``; or the path of an image folder, a
            folder of IDX files, CIFAR's binary batches, an ``.npz`` file, or a table: delimited
            text, Excel or Parquet. nnprobe's own names come first, so a folder called ``mnist`` is
            ``"./mnist"``.
        **options: An option that is None is left out.

            - Every source: ``split_copies=True`` treats equal examples as independent draws. By
              default they stay in one split, and count once in a sampling error.
            - Tables: ``label``, ``ignore`` and ``keep`` take columns by name, by number from 1 or
              as a range such as ``"13-16"``. ``task`` is ``"classification"`` or ``"regression"``.
              ``test`` is a second file with the test rows. ``missing`` lists the words for a
              missing value. ``spellings`` is ``"merge"`` or ``"keep"``, for words that differ only
              in letter case. ``header``, ``decimal``, ``encoding`` and ``sheet`` describe the file.
              ``group`` is a column whose equal values, such as a patient's, stay in one split.
            - ``.npz``: ``task``.
            - A text, with ``task="tokens"``: the options of `Dataset.from_text`.
            - ``"repeated-tokens"``: ``size``, ``context``, ``vocabulary`` and ``seed``.
            - ``"modular-addition"``: ``modulus``, the ``share`` to train on, and ``seed``.
            - Image folders and tensorflow-datasets' other sets: ``resize``.
            - Two-input sets: ``size``, ``noise`` and ``seed``.

    Returns:
        The data set. What was left out or filled in is in its ``notes``, each of which is also
        given as a `DataWarning`.

    Raises:
        DataError: The source is unknown or cannot be read, or an option does not belong to it.

    Example:
        >>> nnp.load_dataset("spiral", size=1000)
        <Dataset 'spiral': 800 train, 200 test; inputs 2 float32; 2 classes>
    """
    if not isinstance(source, str | os.PathLike) or source == "":
        raise DataError(
            f"Expected a data set's name or path, but found {source!r:.40}. "
            "For arrays, use Dataset.from_arrays."
        )
    name, reader = _resolve(source)
    if options.get("task") == "tokens" and getattr(reader, "func", None) is not read_npz:
        reader = partial(tokens.read_text, Path(name))
    options = {key: _plain(value) for key, value in options.items() if value is not None}
    parameters = inspect.signature(reader).parameters.values()
    allowed = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
    for key in sorted(set(options) - {*allowed, "split_copies"}):
        flags = on_command_line.get()
        listed = ", ".join(map(option_name, allowed) if flags else allowed)
        has = f"Its options are {listed}." if allowed else "It has no options."
        option = option_name(key) if flags else repr(key)
        raise DataError(f"The option {option} does not apply to {name}. {has}")
    if "test" in options:
        if not isinstance(options["test"], str | os.PathLike):
            raise DataError(f"test must be the path of a table, not {options['test']!r:.40}.")
        options["test"] = os.path.abspath(os.path.expanduser(options["test"]))
    try:
        data = reader(**{key: options[key] for key in allowed if key in options})
        if isinstance(data, RawData):
            data = Dataset(**split_fields(data, options.get("split_copies", False)))
    except NotInCatalogue as error:
        raise _unknown(source, error.names) from None
    except DataError as error:
        if name in str(error):
            raise
        raise DataError(f"{name}: {error}") from None
    announce(data)
    return dataclasses.replace(data, source=name, options=options)


def _resolve(source: str | os.PathLike[str]) -> tuple[str, Reader]:
    """The source's lasting name or absolute path, and its reader."""
    if isinstance(source, str) and source in _NAMED:
        return source, _NAMED[source]
    path = Path(os.path.abspath(os.path.expanduser(source)))
    if os.path.exists(path):
        return str(path), _folder_reader(path) if path.is_dir() else _file_reader(path)
    if isinstance(source, str):
        for name in _NAMED:
            if re.sub("[-_ ]", "", source.lower()) == re.sub("[-_]", "", name):
                return name, _NAMED[name]
        if NAME.fullmatch(source) and not path.suffix[1:].isalpha():
            return source, partial(load_by_name, source)
    raise _unknown(source, [])


def _unknown(source: str | os.PathLike[str], catalogue: list[str]) -> DataError:
    text = os.fspath(source)
    near = difflib.get_close_matches(text.lower(), sorted({*_NAMED, *catalogue}), cutoff=0.7)
    folder, name = os.path.split(os.path.expanduser(text))
    if os.path.isdir(folder or "."):
        siblings = [path.name for path in visible(Path(folder))]
        for sibling in difflib.get_close_matches(name, siblings, 2, cutoff=0.75):
            near.append(os.path.join(folder or ".", sibling))
    hint = (
        f"Did you mean {' or '.join(map(repr, near))}?"
        if near
        else "Names include mnist-5k, mnist, fashion_mnist, cifar10, xor, circle and spiral."
    )
    return DataError(f"Found no file, folder or data set called {text!r}. {hint}")


def _file_reader(path: Path) -> Reader:
    name = path.name.lower()
    if name.endswith(".npz"):
        return partial(read_npz, path)
    if name.endswith(ARCHIVES):
        return partial(read_cifar, path)
    if is_idx(path) or is_cifar(path):
        raise DataError(f"{path} is one file of a data set. Pass its folder, {path.parent}.")
    if name.endswith(".ods"):
        raise DataError(f"{path} is an OpenDocument spreadsheet. Save it as .xlsx or CSV UTF-8.")
    from nnprobe.data.readers.tables import read_table  # Only tables need pandas.

    return partial(read_table, path)


def _folder_reader(folder: Path) -> Reader:
    entries = visible(folder)
    if not entries:
        raise DataError(f"{folder} is empty.")
    if any(map(is_idx, entries)):
        return partial(read_idx_folder, folder)
    if any(map(is_cifar, entries)):
        return partial(read_cifar, folder)
    inner = [path for path in entries if path.is_dir()]
    if len(inner) == 1 and any(is_idx(path) or is_cifar(path) for path in visible(inner[0])):
        return _folder_reader(inner[0])
    for path in [] if inner else entries:
        if path.name.lower().endswith(_DATA_FILES):
            raise DataError(f"{folder} has no class folders. To read {path.name}, pass that file.")
    return partial(read_image_folders, unwrap(folder))


def _plain(value: Any) -> Any:
    """The value as JSON would give it back."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, tuple | list | range) else value
