"""A table's cells as numbers or labels. Every fault is named with its row and column."""

import io
import re
import unicodedata
import warnings
from collections import Counter
from typing import NoReturn

import numpy as np
import pandas as pd

from nnprobe.data.labels import label_name
from nnprobe.data.readers.table_layout import Layout
from nnprobe.errors import DataError

_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")


class Cells:
    """The rows of a table that are not blank. Columns are addressed by position, from 0."""

    def __init__(self, text: str, layout: Layout) -> None:
        self.decimal = layout.decimal or ("," if layout.separator == ";" else ".")
        # 1,234 has a thousands separator only if the decimal mark is known to be the other one.
        self.group = "[" + {".": ",", ",": ".", None: ""}[layout.decimal] + r"'’\s]"
        frame = _parse(text, layout, self.decimal)
        frame.index += layout.first_row
        for column in frame.select_dtypes(exclude=["number", "bool"]):
            cells = frame[column].astype(object)
            frame[column] = cells.map(_tidy, na_action="ignore").astype(object)
        filled = frame.notna().to_numpy()
        self.frame = frame if filled.any(axis=1).all() else frame[filled.any(axis=1)]

        header = [*(layout.header or ()), *[""] * frame.shape[1]]
        self.has_header = layout.header is not None
        self.names = {i: header[i] for i in frame if header[i] or filled[:, i].any()}
        width = layout.width if layout.header is None else len(layout.header)
        for column in self.names:
            if column >= width and not filled[filled.any(axis=1), column].all():
                _too_many(frame.index[filled[:, column].argmax()], width)

    def title(self, column: int) -> str:
        """The column's name, or its number from 1."""
        return self.names[column] or f"column {column + 1}"

    def values(self, column: int) -> np.ndarray:
        """The column as floats, with NaN where a cell is not a number."""
        cells = self.frame[column]
        if cells.dtype != object:
            return cells.to_numpy(np.float64)
        codes, distinct = pd.factorize(cells)
        values = [
            _number(c, self.decimal, self.group) if isinstance(c, str) else c for c in distinct
        ]
        return np.array([*values, np.nan], np.float64)[codes]

    def is_text(self, column: int) -> bool:
        """Whether most of the column's cells are words."""
        filled = self.frame[column].notna().to_numpy()
        return 2 * np.isnan(self.values(column)[filled]).sum() > filled.sum()

    def numbers(self, column: int) -> np.ndarray:
        """The column as floats that fit in float32."""
        values = self.values(column)
        for position in np.flatnonzero(~(np.abs(values) <= np.finfo(np.float32).max)).tolist():
            self._refuse_missing(column, position)
            if not np.isnan(values[position]):
                self.refuse(column, position, "is not a finite 32-bit number.")
            cell = str(self.frame[column].iloc[position])
            advice = "Correct it, or remove the row."
            if self.is_text(column):
                advice = (
                    "Features must be numbers: name this column as the label (--label), "
                    "remove it, or pass ignore=."
                )
            elif re.fullmatch(r"[-+]?\d*[.,]\d+", cell):
                advice = f"The decimal mark is taken to be {self.decimal!r}; decimal= sets it."
            self.refuse(column, position, f"is not a number. {advice}")
        return values

    def labels(self, column: int) -> np.ndarray:
        """The column as numbers if it holds them, else as words."""
        cells = self.frame[column]
        for position in np.flatnonzero(cells.isna() | cells.isin(_MISSING)).tolist():
            self._refuse_missing(column, position)
        words = np.array([label_name(cell) for cell in cells])
        if set(np.char.lower(np.unique(words))) <= {"true", "false"}:
            return np.char.lower(words) == "true"
        values = self.values(column)
        odd = np.isnan(values)
        fractions = (values[~odd] % 1 != 0).any() if np.isfinite(values[~odd]).all() else True
        strays = not self.is_text(column) and (fractions or len(set(words[odd])) == odd.sum())
        if not odd.any() or strays:  # Labels 1, 2, 3 and a single "l" are numbers with a slip.
            return self.numbers(column)
        spellings: dict[str, str] = {}
        for word, _ in Counter(words.tolist()).most_common():
            usual = spellings.setdefault(
                unicodedata.normalize("NFKC", word).casefold().rstrip("."), word
            )
            if usual != word and len(word) > 2:  # "a" and "A" are classes of their own.
                problem = f"is nearly the same as {usual!r}. Spell each class one way."
                self.refuse(column, int(np.argmax(words == word)), problem)
        return words

    def refuse(self, column: int, position: int, problem: str) -> NoReturn:
        """Raise an error about one cell."""
        cell = str(self.frame[column].iloc[position])
        raise DataError(f"{self._place(column, position)}: {cell[:40]!r} {problem}")

    def _refuse_missing(self, column: int, position: int) -> None:
        cell = self.frame[column].iloc[position]
        if pd.isna(cell) or cell in _MISSING:
            found = "" if pd.isna(cell) else f" ({cell})"
            raise DataError(
                f"{self._place(column, position)}: the value is missing{found}. "
                "Fill it in, or remove the row."
            )

    def _place(self, column: int, position: int) -> str:
        name = f" ({self.names[column]!r})" if self.names[column] else ""
        return f"row {self.frame.index[position]}, column {column + 1}{name}"


def _parse(text: str, layout: Layout, decimal: str) -> pd.DataFrame:
    """The rows below the header, with a spare column that catches values past the last one."""
    body = io.BytesIO(text[layout.first_character :].encode())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                body,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=decimal,
                names=range(max(layout.width, layout.first_row_cells) + 1),
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
            )
    except pd.errors.ParserWarning:
        _too_many(layout.first_row, layout.width)
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            _too_many(int(line[1]) - 1 + layout.first_row, layout.width)
        if row := re.search(r"inside string starting at row (\d+)", str(error)):
            raise DataError(
                f"row {int(row[1]) + layout.first_row} opens a quote that is never closed."
            ) from None
        raise DataError(f"The table cannot be read: {str(error).strip()}") from None


def _too_many(row: int, width: int) -> NoReturn:
    raise DataError(
        f"row {row} has more values than the table's {width} columns. "
        "A value that holds the separator needs quotes around it."
    ) from None


def _tidy(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    return " ".join(unicodedata.normalize("NFC", cell).split()) or None


def _number(cell: str, decimal: str, group: str) -> float:
    """A number as spreadsheets show it, with thousands separators too, or NaN."""
    if cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    mark = re.escape(decimal)
    if not re.fullmatch(rf"[-+−]?({whole}({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?", cell):
        return np.nan
    return float(re.sub(group, "", cell).replace(decimal, ".").replace("−", "-"))
