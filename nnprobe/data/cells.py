"""A table's cells as numbers, words, dates and gaps. Training rows and new rows are read alike."""

import dataclasses
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from nnprobe.data.labels import label_name
from nnprobe.data.options import spell
from nnprobe.errors import DataError

_EXCEL_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!")
MISSING = ("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "?", *_EXCEL_ERRORS)
PIXEL = re.compile(r"(pixel|pix|px)[-_ ]?\d+(_\d+)?|\d+x\d+", re.IGNORECASE)
LEADING_ZERO = re.compile(r"0\d+")

_CURRENCY = r"[$€£¥]"
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋％", "0123456789.,-+%")
_ACCOUNTANTS_MINUS = re.compile(r"\((.+)\)|(.+)-")
_BOOLEANS = {"true": 1.0, "false": 0.0}


def _numeral(decimal: str | None) -> re.Pattern[str]:
    # 1,234 has a thousands separator only if the decimal mark is known to be the other one.
    group = "[" + {".": ",", ",": ".", None: ""}[decimal] + r"'’\s]"
    mark = re.escape(decimal or ".")
    digits = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({mark}\d*)?|{mark}\d+"
    return re.compile(
        rf"({_CURRENCY} ?)?(?P<sign>[-+−]?){_CURRENCY}?(?P<digits>{digits})"
        rf"(?P<exponent>([eE][-+]?\d+)?) ?(?P<unit>%|{_CURRENCY})?"
    )


_NUMERALS = {decimal: _numeral(decimal) for decimal in (".", ",", None)}


def number(text: str, decimal: str | None) -> float:
    """A number as spreadsheets show it, such as ``1,250.5``, ``$3`` or ``5%``, or else NaN."""
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    match = _NUMERALS[decimal].fullmatch(text)
    if match is None:
        return _BOOLEANS.get(text.lower(), np.nan)
    whole, _, fraction = match["digits"].partition(decimal or ".")
    value = float(re.sub(r"\D", "", whole) + "." + fraction + match["exponent"])
    return value * (-1 if match["sign"] in ("-", "−") else 1) / (100 if match["unit"] == "%" else 1)


def is_numeral(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return not (np.isnan(number(text, ".")) and np.isnan(number(text, ",")))


def tidy(cell: object) -> str:
    """A cell as text, without padding, a byte-order mark, or invisible variants of Unicode."""
    return " ".join(unicodedata.normalize("NFC", label_name(cell)).lstrip("\ufeff").split())


def spelling_key(word: str) -> str:
    """A word without its letter case and final period. "a" and "A", or "Aa" and "AA", differ."""
    key = unicodedata.normalize("NFKC", word).casefold().removesuffix(".")
    return key if len(word) > 2 or key == "no" else word


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table.

    Attributes:
        cells: Its values, indexed by their rows' numbers: text, or whatever type the file stores.
        number: Its place in the table, from 1.
        name: Its heading, which may be empty.
        decimal: The decimal mark of numbers that are written as text, if it is known.
        missing: The words for a missing value, or None for the usual ones.
    """

    cells: pd.Series
    number: int
    name: str
    decimal: str | None
    missing: Sequence[str] | None

    def take(self, rows: np.ndarray) -> "Column":
        """The column with only these rows."""
        return dataclasses.replace(self, cells=self.cells.iloc[rows], missing=self.markers)

    @property
    def title(self) -> str:
        """The column's name, or its number."""
        return self.name or f"column {self.number}"

    @property
    def called(self) -> str:
        """The column's number and name, for a message."""
        return f"column {self.number}" + f" {self.name!r}" * bool(self.name)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's position among the different cells, and those. -1 is an empty cell."""
        cells = self.cells
        if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
            cells = cells.map(_number_or_text, na_action="ignore")
        codes, distinct = pd.factorize(cells)
        return codes, np.asarray(distinct, None if distinct.dtype.kind == "f" else object)

    @cached_property
    def _numbers(self) -> np.ndarray:
        """The cells as floats, with NaN for words and empty cells."""
        if self.cells.dtype.kind in "biuf":
            return self.cells.to_numpy(np.float64, na_value=np.nan)
        codes, distinct = self._distinct
        cells = distinct.astype(object)
        if self.decimal == ",":
            cells[[isinstance(cell, str) and "." in cell for cell in cells]] = None
        values = np.append(pd.to_numeric(cells, errors="coerce").astype(float), np.nan)
        for position in np.flatnonzero(~np.isfinite(values[:-1])):  # pandas reads plain ones only.
            values[position] = number(tidy(distinct[position]), self.decimal)
        return values[codes]

    def _texts(self, rows: Any) -> np.ndarray:
        codes, distinct = self._distinct
        used, inverse = np.unique(codes[rows], return_inverse=True)
        return np.array([tidy(distinct[i]) if i >= 0 else "" for i in used], object)[inverse]

    @cached_property
    def _non_numbers(self) -> np.ndarray:
        """The text of the cells where `_numbers` is NaN."""
        rows = np.isnan(self._numbers)
        return self._texts(rows) if rows.any() else np.array([], object)

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """The words that stand for a missing value here. Beside EU and AS, NA is a name."""
        if self.missing is not None:
            return tuple(self.missing)
        others = set(self._non_numbers) - {"", "NO", *MISSING}
        codes = sum(bool(re.fullmatch("[A-Z]{2}", word)) for word in others)
        return tuple(word for word in MISSING if word != "NA" or 2 * codes <= len(others))

    @property
    def found_markers(self) -> list[str]:
        """Those of `markers` that occur."""
        return [word for word in self.markers if (self._non_numbers == word).any()]

    @cached_property
    def gaps(self) -> np.ndarray:
        """Where a value is missing."""
        gaps = np.isin(self._numbers, [number(word, self.decimal) for word in self.missing or ()])
        markers = {"", *self.markers}
        gaps[np.isnan(self._numbers)] = [text in markers for text in self._non_numbers]
        return gaps

    @cached_property
    def words(self) -> np.ndarray:
        """The cells as they are typed, and empty where a value is missing."""
        return np.where(self.gaps, "", self._texts(slice(None)))

    @property
    def values(self) -> np.ndarray:
        """The cells as floats, with NaN for words and gaps."""
        return np.where(self.gaps, np.nan, self._numbers)

    @cached_property
    def levels(self) -> np.ndarray:
        """The different numbers, in rising order."""
        return np.unique(self._numbers[np.isfinite(self.values)])

    @cached_property
    def non_numbers(self) -> Counter[str]:
        """How often each word occurs that is neither a number nor a gap."""
        return Counter(self._non_numbers[~self.gaps[np.isnan(self._numbers)]])

    @property
    def filled(self) -> int:
        """How many cells have a value."""
        return int((~self.gaps).sum())

    def numbers(self) -> np.ndarray:
        """`values`, after refusing any cell that is neither a gap nor a number."""
        for row in np.flatnonzero(~self.gaps & ~(np.abs(self.values) <= np.finfo("f4").max))[:1]:
            self.refuse(row, self.why_no_number(row))
        return self.values

    def why_no_number(self, row: int, markers: Sequence[str] = ()) -> str:
        """The problem with a cell that `numbers` refuses, and its remedy.

        ``missing=`` replaces the usual words, so the remedy repeats the table's ``markers``.
        """
        if not np.isnan(self.values[row]):
            return "is not a finite 32-bit number."
        if is_numeral(self.words[row]):
            return "has another decimal mark than the table's other numbers. Correct it."
        words = [*(markers or self.found_markers), self.words[row]]
        if self.missing is not None and not set(self.missing) <= set(MISSING):
            words = [*self.missing, *words]
        missing = spell(missing=list(dict.fromkeys(words)))
        return f"is not a number. Correct it, or pass {missing} if it stands for a missing value."

    def days(self) -> np.ndarray:
        """The dates as days since 1970, with NaN for gaps."""
        dates = pd.to_datetime(self.words, errors="coerce", format="ISO8601", utc=True)
        for row in np.flatnonzero(dates.isna() & ~self.gaps)[:1]:
            self.refuse(row, "is not a date with one reading. Write it like 2024-12-31.")
        return np.asarray((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1))

    def match(self, names: Sequence[str]) -> np.ndarray:
        """Each cell's position among ``names``, or -1.

        A cell that is none of them stands for the only one that differs in letter case, or that is
        the same number: pandas and spreadsheets turn 01 into 1.
        """
        exact = {name: position for position, name in enumerate(names)}
        alike: dict[str | float, int] = {}
        for name, position in exact.items():
            for key in (spelling_key(name), number(name, self.decimal)):
                alike[key] = -1 if key in alike else position
        codes, distinct = self._distinct
        found = []
        for cell in distinct:
            word = tidy(cell)
            value = number(word, self.decimal) if isinstance(cell, str) else cell
            as_number = -1 if isinstance(cell, str) and value % 1 else alike.get(value, -1)
            found.append(exact.get(word, alike.get(spelling_key(word), as_number)))
        return np.where(self.gaps, -1, np.array([*found, -1])[codes])

    def refuse(self, row: int, problem: str) -> NoReturn:
        """Raise an error about the cell at this position."""
        name = f" ({self.name!r})" if self.name else ""
        cell = f"row {self.cells.index[row]}, column {self.number}{name}"
        raise DataError(f"{cell}: {self._texts([row])[0][:40]!r} {problem}")


def _number_or_text(cell: object) -> object:
    """Dates, Booleans and lists as their text. True would pass for 1, and a list has no hash."""
    return cell if isinstance(cell, Number) and not isinstance(cell, bool) else str(cell)
