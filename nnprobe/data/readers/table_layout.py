"""Find a table's separator, header and first row, from its first rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnprobe.data.cells import MISSING, is_numeral, number, tidy
from nnprobe.data.options import spell
from nnprobe.errors import DataError

_SAMPLE_ROWS, _SAMPLE_CELLS, _SAMPLE_CHARACTERS = 300, 30_000, 2**18
_SEPARATORS = ("\t", ";", "|", ",", " ")
_JOINED = re.compile(r"[\t;|,]|\d +[-+.]?\d")  # Several values, left in one cell.


class Row(NamedTuple):
    """A row that is not blank."""

    number: int  # From 1, as spreadsheets count.
    start: int  # Its first character in a text, or its position in a sheet.
    cells: list[str]  # Without the empty ones at its end.
    length: int  # With them.


@dataclass(frozen=True)
class Layout:
    """A table's column names, its number of columns, and its first row of data."""

    header: list[str] | None
    width: int
    first: Row


def find_separator(text: str) -> str:
    """The separator that gives rows of one length, with one value in each cell."""

    def fit(separator: str) -> float:
        rows = sample_text(text, separator)
        if not rows or (length := _usual_length(rows)) < 2:
            return 0
        regular = [row for row in rows if row.length == length]
        cells = [cell for row in regular[-10:] for cell in row.cells]
        single = np.mean([is_numeral(cell) or not _JOINED.search(cell) for cell in cells])
        weight = 0.7 if separator == " " else 1  # Spaces also occur within words.
        return float(weight * (0.01 + single) * len(regular) / len(rows))

    return max(_SEPARATORS, key=fit)


def find_layout(rows: list[Row], header: bool | None, names: Collection[str]) -> Layout:
    """Work out the layout. ``names`` are lower-case words that mark a row as the header."""
    if not rows:
        raise DataError("The table is empty.")
    length = _usual_length(rows)
    width = max(len(row.cells) for row in rows if row.length == length)
    heading, body = _split_at_header(rows, width, header, names)
    width = max((len(row.cells) for row in body if row.length == length), default=width)
    titles = None if heading is None else _line_up(heading, body, width)
    return Layout(titles, max(width, len(titles or ())), body[0])


def read_rows(text: str, separator: str) -> tuple[io.StringIO, Iterator[list[str]]]:
    """A stream of the text, and its rows. With a space as the separator, tabs are spaces too."""
    stream = io.StringIO(text.replace("\t", " ") if separator == " " else text, newline="")
    lines = iter(stream.readline, "")
    if separator == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return stream, csv.reader(lines, delimiter=separator, skipinitialspace=True)


def sample_text(text: str, separator: str) -> list[Row]:
    """The first rows of a text."""
    end = _SAMPLE_CHARACTERS
    for _ in range(5):  # However wide the rows are, take a few whole ones.
        end = text.find("\n", end) + 1 or len(text)
    stream, reader = read_rows(text[:end], separator)
    return sample((cells, stream.tell()) for cells in reader)


def sample(lines: Iterable[tuple[Iterable[str], int]]) -> list[Row]:
    """The first rows that are not blank, from each row's cells and the start of the next one."""
    rows: list[Row] = []
    start = total = 0
    with suppress(csv.Error):  # An endless cell: the wrong separator, or a quote that stays open.
        for row_number, (raw, end) in enumerate(lines, 1):
            cells = [cell.strip() for cell in raw]
            length = len(cells)
            while cells and not cells[-1]:
                cells.pop()
            if cells and (rows or not cells[0].startswith(("@", "% "))):  # ARFF's preamble.
                rows.append(Row(row_number, start, cells, length))
            start, total = end, total + len(cells)
            if len(rows) == _SAMPLE_ROWS or (total > _SAMPLE_CELLS and len(rows) >= 20):
                break
    return rows


def _usual_length(rows: list[Row]) -> int:
    lengths = Counter(row.length for row in rows)
    return max(lengths, key=lambda length: (lengths[length], length))


def _split_at_header(
    rows: list[Row], width: int, header: bool | None, names: Collection[str]
) -> tuple[Row | None, list[Row]]:
    """The header, if there is one, and the rows of data. Titles above them are passed over."""
    heading = None
    for position, row in enumerate(rows):
        below, filled = rows[position + 1 :], [cell for cell in row.cells if cell]
        if heading is not None:
            wider = len(filled) > sum(map(bool, heading.cells))
            if not (wider and below and _names_columns(row, below, names, ask=False)):
                return heading, rows[position:]
            heading = row  # The last one was a title, nearly as wide as the table.
        elif _is_title(row, filled, below, width) or (header is False and row.length < width):
            continue
        elif header or (header is None and _names_columns(row, below, names, ask=True)):
            heading = row
        else:
            return None, rows[position:]
    raise DataError("The table has no rows of data below its header.")


def _is_title(row: Row, filled: list[str], below: list[Row], width: int) -> bool:
    """Whether a row above the table is too narrow for its header, and no row with gaps."""
    if width == 1 or (len(filled) > 1 and 2 * len(filled) >= width):
        return row.cells[0].startswith("#") and row.length not in (width, width + 1)
    if row.length < width:
        return not all(map(is_numeral, filled))
    recurs = any(filled[0] in other.cells for other in below)
    return not (is_numeral(filled[0]) or recurs or (width == 2 and not row.cells[0]))


def _names_columns(row: Row, below: list[Row], names: Collection[str], *, ask: bool) -> bool:
    """Whether a row is unlike the rows below it, as names are unlike values."""
    votes, numerals, fractions, outside = 0, [], 0, 0
    if not any(map(is_numeral, row.cells)):  # Joined files repeat their header.
        below = [other for other in below if other.cells[1:] != row.cells[1:]] or below
    for position, cell in enumerate(row.cells):
        column = [r.cells[position] for r in below if position < len(r.cells)]
        column = [value for value in column if value and value not in MISSING]
        if not cell:
            continue
        if cell.lower() in names and cell not in column:
            return True
        if cell in MISSING:
            votes -= 1
        elif is_numeral(cell):
            numerals.append(_value(cell))
            values = np.array([_value(value) for value in column] or [numerals[-1]])
            fractions += numerals[-1] % 1 == 0 and np.mean(values % 1 > 0) > 0.8
            outside += not values.min() <= numerals[-1] <= values.max()
        elif cell in column:
            votes -= 1
        else:  # A new word says nothing where most words are new.
            mostly_numbers = 2 * sum(map(is_numeral, column[:20])) > len(column[:20])
            votes += mostly_numbers or 2 * len(set(column)) <= len(column)
    if not numerals:
        return votes > 0 or (votes == 0 and ask)

    # Names that are numbers, such as years or wavelengths, are in order.
    steps = np.diff(numerals)
    in_order = len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())
    if votes or not in_order:
        return votes > 0 and in_order and (len(steps) > 1 or steps[0] > 0)
    if len(steps) < 2 or not np.allclose(steps, steps[0]):
        return False
    if len(steps) > 4 or fractions > 1:
        return bool(below) and not _same_steps(below[0], len(numerals))
    if ask and outside and not _same_steps(below[0], len(numerals)):
        raise header_question(row.number)
    return False


def header_question(row: int) -> DataError:
    """The error for a first row that may be a header."""
    return DataError(
        f"Row {row} may hold the columns' names or their first values. "
        f"Pass {spell(header=True)} or {spell(header=False)}."
    )


def _value(cell: str) -> float:
    return float(np.fmax(number(cell, None), number(cell, ",") if "," in cell else np.nan))


def _same_steps(row: Row, count: int) -> bool:
    steps = np.diff([_value(cell) for cell in row.cells if is_numeral(cell)])
    return len(steps) == count - 1 and steps[0] != 0 and np.allclose(steps, steps[0])


def _line_up(heading: Row, body: list[Row], width: int) -> list[str]:
    """The name of each column."""
    titles = [re.sub(r"^'(.*)'$", r"\1", tidy(cell)) for cell in heading.cells]
    if titles[0] == "#" and len(titles) == width + 1:  # As NumPy's savetxt writes it.
        return titles[1:]
    if heading.length >= width:
        return titles
    first = [row.cells[0] for row in body]
    named_rows = len(set(first)) == len(first) and not any(map(is_numeral, first))
    if heading.length == width - 1 and (named_rows or first[:3] == ["1", "2", "3"]):
        return ["", *titles]  # R writes no heading over its row names.
    raise DataError(
        f"Row {heading.number} has {len(titles):,} names over {width:,} columns. Give each column "
        f"a name, or pass {spell(header=False)} to skip that row and go by the columns' numbers."
    )
