"""A table's file as columns of cells: delimited text, Excel or Parquet. pandas parses them all."""

import csv
import dataclasses
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from nnprobe.data.cells import PIXEL, Column, is_numeral, number, tidy
from nnprobe.data.options import spell
from nnprobe.data.readers.files import BLOCK_BYTES, GIB, check_size, open_data
from nnprobe.data.readers.table_layout import (
    Layout,
    find_layout,
    find_separator,
    header_question,
    read_rows,
    sample,
    sample_text,
)
from nnprobe.errors import DataError

MAX_TEXT_BYTES = 2 * GIB
MAX_COLUMNS = 100_000

_LONG_TEXT = 2**22
_EXCEL = (".xlsx", ".xlsm", ".xls")


@dataclass(frozen=True)
class Format:
    """The options of `load_dataset` that describe a table's file. None is to be recognised."""

    header: bool | None = None
    decimal: str | None = None
    missing: Sequence[str] | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.header is not None and not isinstance(self.header, bool):
            raise DataError(f"header must be True or False, not {self.header!r}.")


@dataclass(frozen=True)
class Table:
    """The columns that have a name or a value, in the rows that are not blank."""

    columns: list[Column]
    has_header: bool
    decimal: str | None
    length: int  # Of its first row, with empty cells at the end.
    notes: list[str]
    has_types: bool = True  # Whether the file tells text from numbers.
    ends_abruptly: bool = False  # Without a line break, so its last cell may be cut off.

    @property
    def rows(self) -> np.ndarray:
        """Each row's number in the file, from 1."""
        return self.columns[0].cells.index.to_numpy()

    def frame(self) -> pd.DataFrame:
        """The cells under their names, or under the numbers from 0 if there is no header."""
        cells = {c.title if self.has_header else c.number - 1: c.cells for c in self.columns}
        frame = pd.DataFrame(cells)
        length = max(self.length, self.columns[-1].number)
        return frame if self.has_header else frame.reindex(columns=range(length))


def open_table(path: Path, given: Format, names: Collection[str] = ()) -> Table:
    """Read a file of any format. ``names`` are lower-case words that mark a row as the header."""
    with open_data(path) as stream:
        too_long = path.stat().st_size > MAX_TEXT_BYTES
        blocks = iter(lambda: b"" if too_long else stream.read(BLOCK_BYTES), b"")
        content = b"".join(itertools.islice(blocks, MAX_TEXT_BYTES // BLOCK_BYTES + 1))
    if too_long or len(content) > MAX_TEXT_BYTES:
        raise DataError(
            f"{path} is past the limit for tables, {MAX_TEXT_BYTES / GIB:g} GiB. Save it as .npz."
        )
    is_excel = path.suffix.lower() in _EXCEL and content.startswith((b"PK", b"\xd0\xcf"))
    if given.sheet is not None and not is_excel:
        raise DataError(f"{path} is no Excel file, so it has no sheet {given.sheet!r}.")
    if content.startswith(b"PAR1"):
        return _read_parquet(path, content, given)
    if is_excel:
        return _read_sheet(_open_sheet(path, content, given.sheet), given, names)
    text = _decode(path, content, given.encoding)
    separator = find_separator(text)
    if separator in "\t " and _is_aligned_by_tabs(text):
        text, separator = re.sub(r"(?m)^\t+|\t+(?=\t|\r?$)", "", text), "\t"
    return _read_text(text, separator, given, names)


def _decode(path: Path, content: bytes, encoding: str | None) -> str:
    try:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (LookupError, TypeError):
        raise DataError(f"Unknown encoding {encoding!r}. Try 'cp1252' or 'utf-16'.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path} is not {encoding or 'UTF-8'} text (see line {line}), and not a kind of file "
            "that nnprobe reads otherwise. Save it as CSV UTF-8, or name its encoding, such as "
            f"{spell(encoding='cp1252')} or {spell(encoding='utf-16')}."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.find("\0")) + 1
        raise DataError(f"{path} has a NUL character in line {line}, so it is no table of text.")
    return text.rstrip("\x1a")  # DOS's end of file.


def _is_aligned_by_tabs(text: str) -> bool:
    """Whether doubled tabs are padding: rows differ in their tabs, but not in their values."""
    if "\t\t" not in text:
        return False
    rows = [line.split("\t") for line in text.splitlines() if "\t" in line.strip()]
    values = {sum(bool(cell.strip()) for cell in row) for row in rows}
    return len(values) == 1 and len(set(map(len, rows))) > 1


def _read_text(text: str, separator: str, given: Format, names: Collection[str]) -> Table:
    layout = find_layout(sample_text(text, separator), given.header, names)
    _check_shape(text.count("\n") + 1, layout.width)
    body = text[layout.first.start :].encode()
    types: Any = object
    if len(body) > _LONG_TEXT:  # As text, a long table's measurements would fill the memory.
        head = _parse(body, layout, separator, nrows=300, dtype=object)
        mark = given.decimal or _decimal_mark(head, separator)
        given = dataclasses.replace(given, decimal=mark)
        head = head.drop(columns=_pixel_columns(layout))
        types = {key: object for key, cells in head.items() if not _are_measurements(cells, mark)}
    frame = _parse(body, layout, separator, dtype=types, decimal=given.decimal or ".")
    table = _table(frame, layout, given, separator)
    padded = frame.index[frame[layout.width - 1].isna()].intersection(table.rows)
    _check_row_lengths(body, layout, separator, set(padded))
    return dataclasses.replace(table, has_types=False, ends_abruptly=text[-1] not in "\r\n")


def _pixel_columns(layout: Layout) -> list[int]:
    """Those that are named so, or in a table as wide as MNIST's all but the two ends."""
    if layout.header is None:
        return list(range(1, layout.width - 1)) if layout.width in (784, 785) else []
    return [position for position, name in enumerate(layout.header) if PIXEL.fullmatch(name)]


def _are_measurements(cells: pd.Series, decimal: str | None) -> bool:
    """Whether nearly all the cells are different plain fractions."""
    fraction = re.compile(rf"-?\d+[{decimal or '.'}]\d+([eE][-+]?\d+)?")
    return len(set(filter(fraction.fullmatch, cells.dropna()))) > max(0.9 * cells.count(), 20)


def _read_sheet(sheet: pd.DataFrame, given: Format, names: Collection[str]) -> Table:
    lines = enumerate(sheet.fillna("").itertuples(index=False), 1)
    layout = find_layout(sample((map(tidy, row), end) for end, row in lines), given.header, names)
    frame = sheet.iloc[layout.first.start :]
    return _table(frame.mask(frame == "").set_axis(frame.index + 1), layout, given)


def _table(frame: pd.DataFrame, layout: Layout, given: Format, separator: str = "") -> Table:
    """The table in a frame of the rows below the header, which is indexed by their numbers."""
    filled = np.array([_is_filled(cells.to_numpy()) for _, cells in frame.items()]).T
    for row in frame.index[filled[:, layout.width :].any(axis=1)][:1]:
        _refuse_long_row(row, layout.width)
    used, notes = np.asarray(filled.any(axis=1)), []
    for position in np.flatnonzero(used)[:0:-1] if layout.width > 2 else ():
        if filled[position, 1:].any() or is_numeral(tidy(frame.iloc[position, 0])):
            break
        used[position] = False
        notes = [f"Passed over the text below the table, from row {frame.index[position]}."]
    frame = frame.iloc[:, : layout.width]
    if layout.header is not None:
        used &= ~_repeats_header(frame, layout.header)
    frame = frame if used.all() else frame[used]
    decimal = given.decimal or _decimal_mark(frame, separator)
    columns = _columns(frame, layout.header, decimal, given)
    if layout.header is None and given.header is None and any(map(_starts_with_a_name, columns)):
        raise header_question(layout.first.number)
    return Table(columns, layout.header is not None, decimal, layout.first.length, notes)


def _is_filled(cells: np.ndarray) -> np.ndarray:
    if cells.dtype != object:
        return pd.notna(cells)
    blank = [cell for cell in pd.unique(cells) if isinstance(cell, str) and cell.isspace()]
    return pd.notna(cells) & ~np.isin(cells, blank)


def _repeats_header(frame: pd.DataFrame, header: list[str]) -> np.ndarray:
    """Which rows hold the header again, as those of joined files do."""
    words = [position for position, name in enumerate(header) if name and not is_numeral(name)]
    is_header = np.full(len(frame), bool(words))
    for position in itertools.takewhile(lambda _: is_header.any(), words):
        cells = frame.iloc[is_header, position]
        found = [c for c in cells.unique() if isinstance(c, str) and tidy(c) == header[position]]
        is_header[is_header] = cells.isin(found)
    return is_header


def _decimal_mark(frame: pd.DataFrame, separator: str) -> str | None:
    """The mark of the text cells that have one reading as a number. 1,234 and 1.234 have two."""
    votes, doubtful = Counter[str](), None
    texts = (cells for _, cells in frame.items() if cells.dtype.kind not in "biuf")
    for cells in itertools.takewhile(lambda _: votes.total() < 2000, texts):
        marked = (c for c in cells.unique() if isinstance(c, str) and ("." in c or "," in c))
        for cell in itertools.islice(marked, 100):
            marks = [mark for mark in ".," if not np.isnan(number(cell.strip(), mark))]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks and ("," in cell or separator == ";"):
                doubtful = doubtful or f"Row {(cells == cell).idxmax():,} has {cell!r}"
    if doubtful and not votes:
        raise DataError(
            f"{doubtful}, which may have a decimal mark or a thousands separator. "
            f"Pass {spell(decimal=',')} or {spell(decimal='.')}."
        )
    return max(".,", key=votes.__getitem__) if votes else None


def _parse(body: bytes, layout: Layout, separator: str, **options: Any) -> pd.DataFrame:
    """The rows below the header, with a spare column that catches values past the last one."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            frame = pd.read_csv(
                io.BytesIO(body),
                sep=r"\s+" if separator == " " else separator,
                names=range(max(layout.width, layout.first.length) + 1),
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                **options,
            )
            return frame.set_axis(frame.index + layout.first.number)
    except pd.errors.ParserWarning:
        _refuse_long_row(layout.first.number, layout.width)
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            _refuse_long_row(int(line[1]) - 1 + layout.first.number, layout.width)
        if row := re.search(r"inside string starting at row (\d+)", str(error)):
            raise DataError(
                f"row {int(row[1]) + layout.first.number} opens a quote that is never closed."
            ) from None
        raise DataError(f"The table cannot be read: {str(error).strip()}") from None


def _refuse_long_row(row: int, width: int) -> NoReturn:
    raise DataError(
        f"row {row} has more values than the table's {width} columns. "
        "A value that holds the separator needs quotes around it."
    ) from None


def _check_row_lengths(body: bytes, layout: Layout, separator: str, suspects: set[int]) -> None:
    """Refuse short rows. pandas pads them at the end, though the gap may be anywhere."""
    if not suspects:
        return
    try:
        for row, cells in enumerate(read_rows(body.decode(), separator)[1], layout.first.number):
            if len(cells) < layout.width and row in suspects:
                raise DataError(
                    f"row {row} has {len(cells):,} values, but the "
                    f"table has {layout.width:,} columns. Mark each missing value, as with NA."
                )
    except csv.Error as error:
        raise DataError(f"The table cannot be read: {error}.") from None


def _starts_with_a_name(column: Column) -> bool:
    """Whether the first cell is the only one of its kind, in a column of common words."""
    counts = column.non_numbers.copy()
    if len(column.levels) or column.words[0] not in counts:
        return False
    return counts.pop(column.words[0]) == 1 and len(counts) > 1 and min(counts.values()) >= 5


def _open_sheet(path: Path, content: bytes, sheet: str | int | None) -> pd.DataFrame:
    """The cells of the chosen sheet, or of the only one with a table."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions.
            sheets = pd.read_excel(
                io.BytesIO(content), None, header=None, dtype=object, keep_default_na=False
            )
    except Exception as error:  # The libraries raise whatever their parsers do.
        raise DataError(f"{path} is damaged, or not an Excel file ({error}).") from None
    numbered = {str(number): name for number, name in enumerate(sheets, 1)}
    if sheet is None:
        choices = [name for name, frame in sheets.items() if frame.shape[1] > 1] or [*sheets][:1]
    else:
        choices = [str(sheet) if str(sheet) in sheets else numbered.get(str(sheet), "")]
    if len(choices) != 1 or choices[0] not in sheets:
        problem = "several sheets" if sheet is None else f"no sheet {sheet!r}"
        options = " or ".join(spell(sheet=name) for name in sheets)
        raise DataError(f"{path} has {problem}. Pass {options}.")
    return sheets[choices[0]]


def _read_parquet(path: Path, content: bytes, given: Format) -> Table:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise DataError(f"To read {path}, pip install 'nnprobe[parquet]'.") from None
    try:
        metadata = parquet.read_metadata(io.BytesIO(content))
        _check_shape(metadata.num_rows, metadata.num_columns)
        frame = pd.read_parquet(io.BytesIO(content))
    except (ArrowException, OSError) as error:
        raise DataError(f"{path} is damaged or cut off ({error}).") from None
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    if frame.empty:
        raise DataError("The table is empty.")
    frame.index += 1
    header = [tidy(name) for name in frame.columns]
    decimal = given.decimal or "."
    return Table(_columns(frame, header, decimal, given), True, decimal, len(header), [])


def _check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"Found {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    check_size("Reading the table", 16 * rows * columns)


def _columns(
    frame: pd.DataFrame, header: list[str] | None, decimal: str | None, given: Format
) -> list[Column]:
    names = [*(header or ()), *[""] * frame.shape[1]]
    counts = Counter(names)
    columns = []
    for place, (name, (_, cells)) in enumerate(zip(names, frame.items(), strict=False), 1):
        if name or cells.notna().any():
            name = f"{name} (column {place})" if name and counts[name] > 1 else name
            columns.append(Column(cells, place, name, decimal, given.missing))
    return columns
