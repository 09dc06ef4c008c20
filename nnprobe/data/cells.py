"""A table's cells as numbers, words and gaps. Training rows and new rows are read alike."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd

from nnprobe.data.labels import FEW_VALUES, label_name
from nnprobe.errors import DataError

_EXCEL_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!")
MISSING = ("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "?", *_EXCEL_ERRORS)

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
    """A cell as text, without the padding and the variants of Unicode that nobody sees."""
    return " ".join(unicodedata.normalize("NFC", label_name(cell)).split())


def spelling_key(word: str) -> str:
    """What the spellings of one word share. "a" and "A" are words of their own."""
    if len(word) <= 2:
        return word
    return unicodedata.normalize("NFKC", word).casefold().removesuffix(".")


class Column:
    """One column of a table.

    Args:
        cells: Its values, indexed by their rows' numbers.
        number: Its place in the table, from 1.
        name: Its heading, which may be empty.
        decimal: The decimal mark, if it is known.
        missing: The words for a missing value, or None for the usual ones.
    """

    def __init__(
        self,
        cells: pd.Series,
        number: int,
        name: str,
        decimal: str | None,
        missing: Sequence[str] | None,
    ) -> None:
        self.cells, self.number, self.name = cells, number, name
        self.decimal, self.missing = decimal, missing

    def take(self, positions: np.ndarray) -> "Column":
        """The column with only these rows."""
        cells = self.cells.iloc[positions]
        taken = Column(cells, self.number, self.name, self.decimal, self.markers)
        taken.is_words = self.is_words
        return taken

    def followed_by(self, other: "Column") -> "Column":
        """The column with another's rows below it, which are read as this one's kind."""
        parts = [part.cells.astype(object).mask(part.gaps) for part in (self, other)]
        joined = Column(pd.concat(parts).infer_objects(), self.number, self.name, other.decimal, ())
        joined.is_words = self.is_words
        return joined

    @property
    def title(self) -> str:
        """The column's name, or its number."""
        return self.name or f"column {self.number}"

    @cached_property
    def _texts(self) -> tuple[np.ndarray, list[str]]:
        """Each cell's position among the different texts. The last of those is the empty one."""
        cells = self.cells
        if cells.dtype == object:  # Lists cannot be hashed, and True would pass for 1.
            cells = cells.map(label_name, na_action="ignore")
        codes, distinct = pd.factorize(cells)
        return codes, [*map(tidy, distinct), ""]

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """The words that stand for a missing value here. Beside EU and AS, NA is a name."""
        if self.missing is not None:
            return tuple(self.missing)
        if self.cells.dtype.kind in "biuf":
            return MISSING
        others = set(self._texts[1]) - {"", "NO", *MISSING}
        codes = sum(bool(re.fullmatch("[A-Z]{2}", word)) for word in others)
        return tuple(word for word in MISSING if word != "NA" or 2 * codes <= len(others))

    @cached_property
    def found_markers(self) -> list[str]:
        """Those of `markers` that occur."""
        texts = () if self.cells.dtype.kind in "biuf" else set(self._texts[1])
        return [word for word in self.markers if word in texts]

    @cached_property
    def words(self) -> np.ndarray:
        """The cells as text, which is empty where a value is missing."""
        codes, texts = self._texts
        return np.where(self.gaps, "", np.array(texts, object)[codes])

    @cached_property
    def _parsed(self) -> np.ndarray:
        if self.cells.dtype.kind in "biuf":
            return self.cells.to_numpy(np.float64, na_value=np.nan)
        codes, texts = self._texts
        values = np.array([number(text, self.decimal) for text in texts])[codes]
        if self.cells.dtype == object:  # A long column may be parsed in part already.
            parsed = np.array([isinstance(cell, float) for cell in self.cells], bool)
            values[parsed] = self.cells[parsed]
        return values

    @cached_property
    def gaps(self) -> np.ndarray:
        """Where a value is missing."""
        coded = np.isin(self._parsed, [number(word, self.decimal) for word in self.missing or ()])
        if self.cells.dtype.kind in "biuf":
            return coded | np.isnan(self._parsed)
        codes, texts = self._texts
        markers = {"", *self.markers}
        return coded | np.array([text in markers for text in texts])[codes]

    @property
    def values(self) -> np.ndarray:
        """The cells as floats, with NaN for words and gaps."""
        return np.where(self.gaps, np.nan, self._parsed)

    @cached_property
    def is_words(self) -> bool:
        """Whether it holds words, as opposed to numbers with perhaps a few slips among them."""
        odd = np.isnan(self._parsed) & ~self.gaps
        if not odd.any():
            return False
        words, numbers = set(self.words[odd]), self._parsed[~odd & ~self.gaps]
        if all(map(is_numeral, words)):  # The other decimal mark.
            return False
        few_words = len(words) <= 3
        if len(np.unique(numbers)) > FEW_VALUES and (few_words or odd.mean() < 0.02):
            return False  # A quantity, and a word such as "unknown".
        slips = len(words) == odd.sum() or not any(map(str.isalnum, "".join(words)))
        return odd.sum() >= len(numbers) or not (few_words and slips)

    @cached_property
    def levels(self) -> np.ndarray:
        """The different words, or the different numbers in rising order."""
        if self.is_words:
            return pd.unique(self.words[~self.gaps])
        return np.unique(self.values[np.isfinite(self.values)])

    @property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers."""
        return not self.is_words and not (self.levels % 1).any()

    @property
    def filled(self) -> int:
        """How many cells have a value."""
        return int((~self.gaps).sum())

    def refuse(self, position: int, problem: str) -> NoReturn:
        """Raise an error about one cell."""
        name = f" ({self.name!r})" if self.name else ""
        cell = self.cells.iloc[position]
        text = "" if pd.isna(cell) is True else str(cell).strip()[:40].removesuffix(".0")
        raise DataError(
            f"row {self.cells.index[position]}, column {self.number}{name}: {text!r} {problem}"
        )

    def first_fault(self) -> int | None:
        """The position of the first cell that is neither a gap nor a number that float32 holds."""
        faults = ~self.gaps & ~(np.abs(self._parsed) <= np.finfo(np.float32).max)
        return int(faults.argmax()) if faults.any() else None
