"""A table of new rows as the inputs of a trained network."""

import dataclasses
import math
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnprobe.data.cells import is_numeral
from nnprobe.data.encoding import ColumnEncoding, TableEncoding
from nnprobe.data.readers.table_files import Format, Table, open_table
from nnprobe.data.readers.table_roles import LABEL_NAMES, image_side
from nnprobe.data.readers.tables import pixels
from nnprobe.errors import DataError, DataWarning


def read_new_rows(
    path: Path,
    given: Format,
    input_shape: tuple[int, ...],
    features: Sequence[str] | None,
    encoding: TableEncoding | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs, and each one's row in the file."""
    try:
        if len(input_shape) == 3:
            table = open_table(path, given)
            return _images(table, input_shape), table.rows
        own = encoding or _numbers_only(features, input_shape[0])
        names = [name.lower() for name in own.spans if not is_numeral(name)]
        # Where a header cannot be told from a row, the training table settles it.
        if given.header is None and encoding is not None and not (own.has_header and names):
            given = dataclasses.replace(given, header=own.has_header)
        table = open_table(path, dataclasses.replace(given, missing=own.missing), names)
        for note in table.notes:
            warnings.warn(note, DataWarning, stacklevel=2)
        return dataclasses.replace(own, decimal=table.decimal).encode(table.frame()), table.rows
    except DataError as error:
        raise DataError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _numbers_only(features: Sequence[str] | None, count: int) -> TableEncoding:
    """The encoding of a network that has none, such as one trained on arrays."""
    names = features or [f"column {number + 1}" for number in range(count)]
    columns = tuple(ColumnEncoding(name, number) for number, name in enumerate(names, 1))
    has_header = not all(re.fullmatch(r"column \d+", name) for name in names)
    return TableEncoding(columns, count, has_header=has_header)


def _images(table: Table, shape: tuple[int, ...]) -> np.ndarray:
    columns = [c for c in table.columns if c.name.lower() not in (*LABEL_NAMES, "id")]
    side = image_side(columns)
    if side is None or (side, side, 1) != shape:
        raise DataError(
            f"This run takes images of {' × '.join(map(str, shape))}. Expected image files, or a "
            f"table of {math.prod(shape):,} grey pixels, but found {len(columns):,} columns."
        )
    return pixels(columns, side)
