"""CSV and TSV tables: rows of features, or of pixels as in Kaggle's MNIST, each with a label."""

import dataclasses
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnprobe.data.dataset import Dataset, assemble
from nnprobe.data.labels import FEW_VALUES, TaskName
from nnprobe.data.readers.files import GIB, check_size, open_data, read_at_most
from nnprobe.data.readers.table_cells import Cells
from nnprobe.data.readers.table_layout import LABEL_NAMES, find_layout
from nnprobe.errors import DataError

MAX_TEXT_BYTES = 2 * GIB
MAX_COLUMNS = 100_000

Column = str | int

_PIXEL = re.compile(r"(pixel|pix|px)[-_ ]?\d+(_\d+)?|\d+x\d+", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?i:(.*[-_ .])?id)|.*[a-z]I[dD]")
_COUNTER = re.compile(
    r"(row|sample)?[-_ ]?(#|n[or°]\.?|number)|obs\.?|row(names?)?|index|idx|sample|unnamed: 0",
    re.IGNORECASE,
)


def read_table(
    path: Path,
    *,
    label: Column | None = None,
    ignore: Column | Sequence[Column] = (),
    decimal: str | None = None,
    task: TaskName | None = None,
) -> Dataset:
    """Read a table. Columns are given by name, or by number from 1."""
    text = _read_text(path)
    layout = find_layout(text, str(label).lower(), decimal)
    if layout.width > MAX_COLUMNS:
        raise DataError(f"Found {layout.width:,} columns; the limit is {MAX_COLUMNS:,}.")
    check_size(f"Reading {path}", 16 * layout.width * (text.count("\n") + 1))
    cells = Cells(text, layout)
    ignored = {_find(cells, c) for c in ([ignore] if isinstance(ignore, Column) else ignore)}
    columns = [c for c in cells.names if c not in ignored and not _is_identifier(cells, c)]
    target = _guess_label(cells, columns, task) if label is None else _find(cells, label)
    columns = [column for column in columns if column != target]
    if not columns:
        raise DataError(f"Found no column of features beside the label, {cells.title(target)!r}.")
    side = _image_side(cells, columns)
    if side is not None:  # Sorting columns by name puts pixel10 before pixel2.
        columns.sort(key=lambda c: [int(n) for n in re.findall(r"\d+", cells.names[c])])

    x = np.empty((len(cells.frame), len(columns)), np.float32, order="F")
    for position, column in enumerate(columns):
        x[:, position] = cells.numbers(column)
    y = cells.labels(target)
    if target == max(cells.names) and y.dtype.kind == "U" and text[-1] not in "\r\n":
        others = set(y[:-1].tolist())
        if y[-1] not in others and any(name.startswith(y[-1]) for name in others):
            cells.refuse(target, -1, "is the start of another label: the file seems cut off.")

    if side is None:
        features = [cells.title(column) for column in columns]
        data = assemble({"train": (x, y)}, features=features, task=task)
        # In a regression, a column that counts the rows is likely to be the time.
        kept = [at for at in range(len(columns)) if not (data.classes and _numbers_rows(x[:, at]))]
        if 0 < len(kept) < len(columns):
            data = assemble(
                {"train": (x[:, kept], y)}, features=[features[at] for at in kept], task=task
            )
        return dataclasses.replace(data, label=cells.title(target))
    if np.array_equal(x, np.rint(x)):
        for position, column in np.argwhere((x < 0) | (x > 255))[:1]:
            cells.refuse(columns[column], position, "is not a pixel from 0 to 255.")
        x = x.astype(np.uint8)
    return assemble({"train": (x.reshape(-1, side, side), y)}, task=task)


def _read_text(path: Path) -> str:
    with open_data(path) as stream:
        too_long = path.stat().st_size > MAX_TEXT_BYTES
        content = b"" if too_long else read_at_most(stream, MAX_TEXT_BYTES + 1)
    if too_long or len(content) > MAX_TEXT_BYTES:
        raise DataError(
            f"{path} is past the limit for tables, {MAX_TEXT_BYTES / GIB:g} GiB. Save it as .npz."
        )
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        position = error.start
    else:
        position = text.find("\0")
        if position < 0:
            return text
    line = content.count(b"\n", 0, position) + 1
    raise DataError(f"{path} is not UTF-8 text (see line {line}). Save it as CSV UTF-8.")


def _find(cells: Cells, wanted: Column) -> int:
    """A column's position from its name, or else from its number."""
    text = str(wanted).strip()
    for spell in (str, str.casefold) if isinstance(wanted, str) else ():
        found = [column for column, name in cells.names.items() if spell(name) == spell(text)]
        if len(found) > 1:
            raise DataError(f"{len(found)} columns are called {text!r}. Give a number from 1.")
        if found:
            return found[0]
    if text.isdecimal() and int(text) - 1 in cells.names:
        return int(text) - 1
    raise DataError(f"There is no column {wanted!r}. {_list_columns(cells)}")


def _list_columns(cells: Cells) -> str:
    if not cells.has_header:
        return f"The table has no header, so columns go by number, 1 to {max(cells.names) + 1}."
    titles = [repr(cells.title(column)) for column in cells.names]
    shown = titles if len(titles) <= 16 else [*titles[:8], "…", *titles[-4:]]
    return f"The columns are {', '.join(shown)}."


def _is_identifier(cells: Cells, column: int) -> bool:
    """Row numbers are no feature: in a file sorted by class they would give the answer away."""
    name = cells.names[column]
    if _IDENTIFIER.fullmatch(name):
        return not name.lower().startswith(LABEL_NAMES)
    if not (_COUNTER.fullmatch(name) if name else column == 0):
        return False
    values = cells.values(column)
    if not cells.has_header:
        counts = any(np.array_equal(values, np.arange(len(values)) + start) for start in (0, 1))
        return counts and len(cells.names) > 3 and len(values) > FEW_VALUES
    whole = cells.is_text(column) or np.array_equal(values, np.rint(values))
    return whole and cells.frame[column].is_unique


def _numbers_rows(values: np.ndarray) -> bool:
    """Whether a column holds 0 or 1 and each next number once, in any order."""
    first = values.min()
    spans = len(values) > FEW_VALUES and first in (0, 1) and np.ptp(values) == len(values) - 1
    return spans and np.array_equal(np.sort(values), first + np.arange(len(values)))


def _image_side(cells: Cells, columns: list[int]) -> int | None:
    """The side of the square image that these columns hold, if they hold one."""
    side = math.isqrt(len(columns))
    names = [cells.names[column] for column in columns]
    if side**2 != len(columns) or side < 3:
        return None
    numbered = side == 28 and all(re.fullmatch(r"[A-Za-z_]{0,8}\d+|", name) for name in names)
    return side if numbered or all(map(_PIXEL.fullmatch, names)) else None


def _guess_label(cells: Cells, columns: list[int], task: TaskName | None) -> int:
    """The label's column, where its name or its place and values leave little doubt."""
    if len(columns) < 2:
        raise DataError(f"Expected features and a label. {_list_columns(cells)}")
    named = [column for column in columns if cells.names[column].lower() in LABEL_NAMES]
    first, last = columns[0], columns[-1]
    if len(named) == 1:
        return named[0]
    if _image_side(cells, columns):
        raise DataError(f"The table has {len(columns)} columns of pixels, but no label.")
    ends = {first: columns[1:], last: columns[:-1]}
    if beside_pixels := [end for end, others in ends.items() if _image_side(cells, others)]:
        return max(beside_pixels, key=lambda end: _is_no_corner_pixel(cells, end))
    if not named:
        words_first, classes_last = cells.is_text(first), _holds_classes(cells, last)
        if words_first and not classes_last and not cells.is_text(last):
            return first
        is_y = cells.names[last].lower() == "y" and cells.names[columns[-2]].lower() != "x"
        likely = classes_last or is_y or len(columns) == 2 or task == "regression"
        if cells.is_text(last) or (likely and not words_first):
            return last
    raise DataError(
        f"Cannot tell which column is the label: pass label= (--label). {_list_columns(cells)}"
    )


def _holds_classes(cells: Cells, column: int) -> bool:
    values = cells.values(column)
    values = np.unique(values[np.isfinite(values)])
    return len(values) <= min(FEW_VALUES, len(cells.frame) / 2) and not (values % 1).any()


def _is_no_corner_pixel(cells: Cells, column: int) -> bool:
    """A corner is nearly always one shade, or else takes far more values than there are classes."""
    counts = cells.frame[column].value_counts(normalize=True)
    return cells.is_text(column) or bool(counts.max() < 0.9 and cells.values(column).max() <= 100)
