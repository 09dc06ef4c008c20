"""From a user's arrays, or those that a reader found, to the splits of a `Dataset`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnprobe.data.arrays import RawData, Split
from nnprobe.data.labels import TaskName, by_name
from nnprobe.data.rows import copied, moved_to_front
from nnprobe.data.split_data import pick, strata
from nnprobe.data.splitting import choose_splits
from nnprobe.errors import DataError


def from_user(
    x: Any,
    y: Any,
    others: Mapping[str, Any],
    classes: Sequence[Any] | None,
    features: Sequence[str] | None,
    task: TaskName | None,
    groups: Any,
) -> RawData:
    """The arguments of `Dataset.from_arrays`. ``others`` are its test and validation pairs."""
    given = {"train": (x, y), **others}
    pairs = {name: pair for name, pair in given.items() if pair is not None}
    for name, pair in pairs.items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise DataError(f"{name} must be a pair (x, y), not {type(pair).__name__}.")
        if hasattr(x, "columns") and list(getattr(pair[0], "columns", x)) != list(x):
            raise DataError(f"The {name} columns must be {list(x)}, not {list(pair[0])}.")
    if features is None and hasattr(x, "columns"):
        features = x.columns
    if task in (None, "classification"):
        labels = by_name({name: pair[1] for name, pair in pairs.items()}, classes)
        pairs = {name: (pair[0], labels[name]) for name, pair in pairs.items()}
    return RawData(pairs, classes, task, features, groups=groups)


def split_fields(raw: RawData, split_copies: bool) -> dict[str, Any]:
    """The fields of a `Dataset`, with no copies across its splits and with a test split."""
    given, classes = raw.converted()
    named = None if raw.groups is None else _group_names(raw.groups, given)
    labelled = {name: (x, strata(y, classes)) for name, (x, y) in given.items()}
    positions, notes = choose_splits(labelled, split_copies, named)
    splits, files, groups = {}, {}, {}
    for name, at in sorted(positions.items()):  # A test split leaves the training rows first.
        source = name if name in given else "train"
        x, y = given[source]
        take = moved_to_front if raw.may_overwrite and name == source else copied
        splits[name] = Split(x, y) if len(at) == len(y) else Split(take(x, at), y[at])
        if raw.files is not None:
            files[name] = pick(raw.files[source], at)
        if named is not None:
            groups[name] = named[source][at]
    return dict(
        splits,
        classes=classes,
        features=None if raw.features is None else tuple(map(str, raw.features)),
        files=files or None,
        groups=groups or None,
        notes=tuple(notes),
        white_level=raw.white_level,
        split_copies=split_copies,
    )


def _group_names(groups: Any, given: Mapping[str, Split]) -> dict[str, np.ndarray]:
    """The user's names for the training examples. Any other example is a group by itself."""
    names, count = np.asarray(groups).astype(str), len(given["train"].y)
    if names.shape != (count,) or np.isin(names, ("nan", "None", "<NA>")).any():
        raise DataError(f"groups needs a name for each of the {count:,} examples, with no gaps.")
    others = {
        n: np.char.add(f"{n} example ", np.arange(len(y)).astype(str))
        for n, (_, y) in given.items()
    }
    return others | {"train": names}
