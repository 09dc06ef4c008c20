"""Decide what a training table's cells are: numbers, words or dates, and examples or totals."""

import dataclasses
import re
from collections import Counter

import numpy as np
import pandas as pd

from nnprobe.data.cells import LEADING_ZERO, Column, is_numeral, spelling_key
from nnprobe.data.encoding import Kind
from nnprobe.data.labels import FEW_VALUES
from nnprobe.data.options import spell
from nnprobe.data.readers.table_files import Table

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[-+]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|(\d\d?[- ]{_MONTH}|{_MONTH} \d\d?,?)[- ]\d\d(\d\d)?)(,?[ T]{_TIME})?|{_TIME}",
    re.IGNORECASE,
)
_BOUND = re.compile(r"[<>≤≥~]=? ?[-+]?[\d.,]+")  # As laboratories write <5.
_TOTAL = re.compile(
    r"((grand|overall) )?(totals?|sum|mean|average|avg|summe|gesamt|totale|totaal|合計|合计):?",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r"(.* )?sub-?total\b.*", re.IGNORECASE)
_FEW_CODES = 10


def column_kind(column: Column, has_types: bool) -> Kind:
    """A column's kind. One of numbers may have stray words, for the caller to refuse.

    ``has_types`` says that the file tells text from numbers, as Excel and Parquet files do.
    """
    words, levels = column.non_numbers, column.levels
    dates = sum(count for word, count in words.items() if _DATE.fullmatch(word))
    if 2 * dates > column.filled:
        return "date"
    if isinstance(column.cells.dtype, pd.CategoricalDtype):
        return "words"
    if not words:
        return "words" if _holds_codes(column, has_types) else "number"
    if not len(levels):
        return "number" if all(map(is_numeral, words)) else "words"
    share = words.total() / column.filled
    if any(map(_BOUND.fullmatch, words)) or not any(map(str.isalnum, "".join(words))):
        return "number"
    if len(words) > 3:  # Codes such as 113803 and PC 17599, or a long column with a few slips.
        return "words" if share >= 0.02 and not all(map(is_numeral, words)) else "number"
    is_quantity = len(levels) > _FEW_CODES or ((levels % 1).any() and share < 0.5)
    are_slips = share < 0.05 or (max(words.values()) == 1 and share < 0.5)
    return "number" if is_quantity or are_slips else "words"  # Words are like 2, 4 and 5more.


def _holds_codes(column: Column, has_types: bool) -> bool:
    """Whether digits show two signs of being names: few values, leading zeros, stored as text."""
    is_text = pd.api.types.infer_dtype(column.cells) == "string"
    signs = int(len(column.levels) <= FEW_VALUES) + (has_types and is_text)
    if not is_text or not signs:
        return False
    words = set(column.words) - {""}
    return all(map(str.isdecimal, words)) and signs + any(map(LEADING_ZERO.fullmatch, words)) >= 2


def with_spellings(column: Column, spellings: str | None) -> Column:
    """A column of words, with those that differ only in letter case kept, merged or refused."""
    counts, usual = Counter(column.words[~column.gaps]), dict[str, str]()
    others = {
        word: other
        for word, _ in counts.most_common()
        if (other := usual.setdefault(spelling_key(word), word)) != word
    }
    if not others or spellings == "keep":
        return column
    if spellings == "merge":
        merged = pd.Series([others.get(word, word) for word in column.words], column.cells.index)
        return dataclasses.replace(column, cells=merged, missing=column.markers)
    word, other = next(iter(others.items()))
    column.refuse(
        int(np.argmax(column.words == word)),
        f"is nearly the same as {other!r}. Pass {spell(spellings='merge')} if such words are "
        f"one, or {spell(spellings='keep')} if they differ.",
    )


def without_totals(table: Table) -> Table:
    """The table without the rows that sum up the others, with a note that names them."""
    count = len(table.rows)
    is_total = np.zeros(count, bool)
    for column in (column for column in table.columns if column.non_numbers):
        for word, times in column.non_numbers.items():
            if _SUBTOTAL.fullmatch(word):
                is_total |= column.words == word
            elif times == 1 and count > 5 and _TOTAL.fullmatch(word):
                is_total[-5:] |= column.words[-5:] == word
                is_total[0] |= column.words[0] == word
    if len(rest := np.flatnonzero(~is_total)) > 5:  # Totals may have another name, or none.
        for row in (rest[0], rest[-1]):
            others = rest[rest != row]
            sums = [_is_sum(c.values, row, others) for c in table.columns if len(c.levels)]
            is_total[row] = sums.count(True) >= max(sums.count(False), 1)
    if not is_total.any():
        return table
    rows = table.rows[is_total]
    note = f"Left out the totals in row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:12]))}."
    columns = [
        dataclasses.replace(column, cells=column.cells[~is_total]) for column in table.columns
    ]
    return dataclasses.replace(table, columns=columns, notes=[*table.notes, note])


def _is_sum(values: np.ndarray, row: int, others: np.ndarray) -> bool | None:
    """Whether a row has the others' sum, far above any of them. None for an empty cell."""
    if np.isnan(value := values[row]):
        return None
    first_a_few = (others[:64], others)
    stands_out = not any((3 * np.abs(values[rows]) >= abs(value)).any() for rows in first_a_few)
    return bool(value and stands_out and abs(1 - np.nansum(values[others]) / value) <= 1e-3)
