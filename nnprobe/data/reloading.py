"""Read the data of a saved run again, also where 0.2.0 read or split it by other rules."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.data.dataset import Dataset, Split
from nnprobe.data.encoding import TableEncoding
from nnprobe.data.sources import load_dataset
from nnprobe.errors import DataError


def upgrade_format_2(data: Mapping[str, Any], encoding: Mapping[str, Any] | None) -> dict[str, Any]:
    """A run's data settings, with options for what 0.2.0 guessed about its table."""
    if not encoding or not encoding["labels"]:
        return dict(data)
    label = encoding["label"] or [f"column {number}" for number in encoding["labels"]]
    return {**data, "options": {"label": label} | data["options"]}


def readings(
    source: str,
    options: Mapping[str, Any],
    encoding: TableEncoding | None,
    features: Sequence[str] | None,
) -> Iterator[Dataset]:
    """The data sets that a run may have had, for the caller to tell apart by their fingerprints.

    Today's reading comes first. If that fails and no other is taken, its error is raised.
    """
    failure = None
    try:
        yield load_dataset(source, **options)
    except DataError as error:
        failure = error
    path = Path(source).expanduser().absolute()
    is_table = path.is_file() and bool(encoding or features)
    for split_copies in (False, True):  # A statistical test decided this for each split.
        with suppress(DataError):
            given = {**options, "split_copies": split_copies}
            if is_table:
                from nnprobe.data.readers.tables import read_table  # Only tables need pandas.

                saved = encoding or TableEncoding.of_numbers(features or ())
                data = _with_float32_targets(read_table(path, saved, **given))
                data = dataclasses.replace(data, source=str(path), options=given)
            else:
                data = _with_float32_targets(load_dataset(source, **given))
            yield data
            yield dataclasses.replace(data, split_copies=not split_copies)
    if failure is not None:
        raise failure


def _with_float32_targets(data: Dataset) -> Dataset:
    splits: dict[str, Any] = {
        n: Split(x, y.astype(np.float32)) for n, (x, y) in data.splits.items()
    }
    return data if data.classes else dataclasses.replace(data, **splits)
