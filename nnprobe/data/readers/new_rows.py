"""A table of new rows as the inputs of a trained network."""

import dataclasses
import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnprobe.data.cells import is_numeral
from nnprobe.data.encoding import TableEncoding
from nnprobe.data.readers.table_files import Format, Table, open_table
from nnprobe.data.readers.table_kinds import without_totals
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
        columns = features or [f"column {number + 1}" for number in range(input_shape[0])]
        known = encoding or TableEncoding.of_numbers(columns)
        names = [name.lower() for name in known.spans if not is_numeral(name)]
        # Where a header cannot be told from a row, the training table settles it.
        if given.header is None and encoding is not None and not (known.has_header and names):
            given = dataclasses.replace(given, header=known.has_header)
        table = without_totals(
            open_table(path, dataclasses.replace(given, missing=known.missing), names)
        )
        for note in table.notes:
            warnings.warn(note, DataWarning, stacklevel=2)
        return dataclasses.replace(known, decimal=table.decimal).encode(table.frame()), table.rows
    except DataError as error:
        raise DataError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _images(table: Table, shape: tuple[int, ...]) -> np.ndarray:
    columns = [c for c in table.columns if c.name.lower() not in (*LABEL_NAMES, "id")]
    side = image_side(columns)
    if side is None or (side, side, 1) != shape:
        raise DataError(
            f"This run takes images of {' × '.join(map(str, shape))}. Expected image files, or a "
            f"table of {math.prod(shape):,} grey pixels, but found {len(columns):,} columns."
        )
    return pixels(columns, side)
