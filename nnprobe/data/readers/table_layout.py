"""Find a table's separator, header, first row and decimal mark from the start of its text."""

import csv
import io
import itertools
import re
from collections import Counter
from dataclasses import dataclass

from nnprobe.errors import DataError

LABEL_NAMES = ("label", "labels", "class", "target", "species", "variety", "diagnosis", "outcome")

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 2**18
_SEPARATORS = ("\t", ";", ",", "|", " ")
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?|true|false", re.IGNORECASE)
# 1,234 and 1.234 may have a decimal mark or a thousands separator. Other numbers settle it.
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")

Row = tuple[int, list[str]]  # Its number, counting from 1 as spreadsheets do, and its cells.


@dataclass(frozen=True)
class Layout:
    """How to read a table."""

    separator: str
    header: list[str] | None
    width: int
    first_row: int  # Counting from 1.
    first_character: int
    first_row_cells: int  # With the empty ones at its end.
    decimal: str | None  # None if the first rows hold only whole numbers.


def find_layout(text: str, label: object, decimal: str | None) -> Layout:
    """Work out the layout. Rows above the header, such as a title, are passed over."""
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal must be '.' or ',', not {decimal!r}.")
    samples = {separator: _sample(text, separator) for separator in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda separator: _fit(samples[separator][0], separator))
    rows, starts = samples[separator]
    if not rows:
        raise DataError("The table is empty.")
    width = _usual_width(rows)
    if width < 2:
        raise DataError(
            "Found a single column. Expected features and a label, separated by commas, "
            "semicolons or tabs."
        )

    header, body = _split_at_header(rows, width, label)
    if header is not None:
        width = _usual_width(body)
        numbered = all(cells[0] == str(i) for i, (_, cells) in enumerate(body[:3], 1))
        if len(header) == width - 1 and numbered:  # R writes no heading over its row names.
            header = ["", *header]
        width = max(width, len(header))
    first = body[0][0]
    cells = text.count(separator, starts[first], starts[first + 1]) + 1
    decimal = decimal or _decimal_mark(body, separator)
    return Layout(separator, header, width, first, starts[first], cells, decimal)


def _split_at_header(
    rows: list[Row], width: int, label: object
) -> tuple[list[str] | None, list[Row]]:
    """The header, if there is one, and the rows of data."""
    numbers = sorted(_count_numbers(cells) for _, cells in rows)[len(rows) // 2]
    header = None
    for position, (_, cells) in enumerate(rows):
        filled = sum(map(bool, cells))
        if header is not None and filled > sum(map(bool, header)) and not _count_numbers(cells):
            header = None  # That was a title, nearly as wide as the table.
        if header is not None:
            return header, rows[position:]
        if filled >= max(2, width - 1) and _is_header(cells, rows[position + 1 :], label):
            header = cells
        elif not _is_title(cells, width, numbers):
            return None, rows[position:]
    raise DataError("The table has no rows of numbers below its header.")


def _sample(text: str, separator: str) -> tuple[list[Row], dict[int, int]]:
    """The first rows that are not blank, and where each starts in the text."""
    end = _SAMPLE_CHARACTERS
    for _ in range(5):  # However wide the rows are, take a few whole ones.
        end = text.find("\n", end) + 1 or len(text)
    stream = io.StringIO(text[:end], newline="")
    reader = csv.reader(iter(stream.readline, ""), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    starts = {1: 0}
    try:
        for number, cells in enumerate(reader, 1):
            starts[number + 1] = stream.tell()
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((number, cells))
            if len(rows) == _SAMPLE_ROWS:
                break
    except csv.Error:  # An endless cell: the wrong separator, or a quote that pandas will report.
        pass
    return rows, starts


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _fit(rows: list[Row], separator: str) -> float:
    """How well a separator explains the text: rows of one width whose cells are numbers."""
    if not rows or (width := _usual_width(rows)) < 2:
        return 0
    regular = [cells for _, cells in rows if len(cells) == width]
    if separator == " ":  # Spaces also pad other separators and occur in words.
        return 0.005 * (2 * len(regular) > len(rows))
    share = sum(map(_count_numbers, regular[-10:])) / (width * len(regular[-10:]))
    if separator != ",":  # Decimal commas split rows evenly too, and into more numbers.
        share += 1
    return (0.01 + share) * len(regular) / len(rows)


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _is_header(cells: list[str], below: list[Row], label: object) -> bool:
    """Names have no numbers among them, unless those count the columns or a name is telling."""
    numerals = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if not numerals:
        return True
    later = {cell for _, row in below for cell in row}
    if any(c not in later and c.lower() in (*LABEL_NAMES, label) for c in cells):
        return True
    if len(numerals) < 2 or not below or not all(map(str.isdecimal, numerals)):
        return False
    if any(int(b) != int(a) + 1 for a, b in itertools.pairwise(numerals)):
        return False
    pairs = list(zip(cells, below[0][1], strict=False))
    word_over_number = any(_count_numbers([b]) > _count_numbers([a]) for a, b in pairs if a)
    word_once = any(cell not in later and cell not in numerals for cell in cells)
    over_fractions = any(a in numerals and not b.lstrip("-").isdecimal() for a, b in pairs)
    from_zero = numerals[0] == "0" and (len(numerals) > 5 or over_fractions or word_once)
    return word_over_number or from_zero  # pandas numbers unnamed columns from 0.


def _is_title(cells: list[str], width: int, numbers: int) -> bool:
    """Whether a row above the table is too unlike its rows to be one of them with gaps."""
    filled = [cell for cell in cells if cell]
    return not _NUMBER.fullmatch(filled[0]) and (
        len(filled) == 1 or (len(filled) < width and 2 * _count_numbers(cells) < numbers)
    )


def _decimal_mark(rows: list[Row], separator: str) -> str | None:
    votes: Counter[str] = Counter()
    doubtful = None
    for number, cells in rows:
        for cell in cells:
            marks = re.findall("[.,]", cell)
            if not marks or not _NUMBER.fullmatch(cell):
                continue
            if _EITHER.fullmatch(cell):
                if marks == [","] or separator == ";":
                    doubtful = doubtful or f"Row {number:,} has {cell!r}"
            elif marks.count(marks[-1]) == 1:
                votes[marks[-1]] += 1
            elif re.fullmatch(r"[-+−]?\d{1,3}([.,]\d{3})+", cell):  # 1.234.567
                votes["," if marks[-1] == "." else "."] += 1
    if doubtful and not votes:
        raise DataError(
            f"{doubtful}, which may have a decimal mark or a thousands separator. "
            "Pass decimal=',' or decimal='.'."
        )
    return max(".,", key=lambda mark: votes[mark]) if votes else None
