"""Which of a table's columns are the label, which are features, and which only name the rows.

A role is chosen without an option only where there is one reading. Otherwise one message lists the
readings, each with the options that load it.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnprobe.data.cells import PIXEL, Column, tidy
from nnprobe.data.encoding import Kind
from nnprobe.data.labels import FEW_VALUES, TaskName, guess_task
from nnprobe.data.options import option_name, spell
from nnprobe.data.readers.table_files import Table
from nnprobe.data.readers.table_kinds import column_kind
from nnprobe.errors import DataError

Wanted = str | int | Sequence[str | int]
Kinds = dict[Column, Kind]

LABEL_NAMES = (
    *("label", "labels", "target", "class", "species"),
    *("variety", "diagnosis", "outcome", "survived"),
)
_ID = re.compile(r"(?i:(.*[-_ .])?id)|.*[a-z]I[dD]")
_NUMBERING = re.compile(
    r"(.*[-_ .])?(#|n[or°]\.?|number|code|serial)|obs\.?|row(names?)?|index|idx|sample|unnamed: 0",
    re.IGNORECASE,
)
_CLOCK = re.compile(r".*(time|date|year|stamp|epoch|second).*|t|ts", re.IGNORECASE)
_MAX_CATEGORIES = 1000
_MAX_LISTED = 24


@dataclass(frozen=True)
class Roles:
    """The label's columns and the features, with their kinds, and the columns that name rows."""

    labels: Kinds
    features: Kinds
    names: list[Column]
    notes: list[str]


def assign_roles(
    table: Table, label: Wanted | None, ignore: Wanted, keep: Wanted, task: TaskName | None
) -> Roles:
    """Give each column its role, from the user's options and then from its name and values."""
    columns = table.columns
    labels = [] if label is None else find_columns(columns, label)
    ignored, kept = find_columns(columns, ignore), find_columns(columns, keep)
    for column in set(kept) & set(ignored):
        raise DataError(f"{column.called} cannot be both kept and ignored.")
    kinds = {c: column_kind(c, table.has_types) for c in columns if c in labels or c not in ignored}
    kinds |= {c: "words" for c in kept if kinds[c] == "number" and _may_be_categories(c)}
    others = [column for column in kinds if column not in labels]
    left_out = {
        c: why for c in others if c not in kept and (why := _no_feature(c, kinds[c], table))
    }
    usable = [column for column in others if column not in left_out]
    suspects = [
        c for c in usable if c not in kept and kinds[c] == "number" and _may_name_rows(c, table)
    ]
    if len(usable) + len(labels) < 2:
        raise DataError(f"Expected features and a label. {_list(columns)} {_note(left_out)}")
    if not labels:
        labels = _only_label(others, usable)
    if len(set(usable) - set(labels[:1])) <= 1 + (not labels):  # Then there is no other input.
        suspects = []
    if not labels:
        lines = [_offer(c, kinds[c], task, ignored, suspects) for c in _some(usable)]
        more = _ask(suspects, ignored, kept) if suspects else _note(left_out)
        raise DataError(
            f"Cannot tell which column is the label. Pass one of:{''.join(lines)}\n"
            f"{option_name('label')} takes any column, or a range such as 3-5. {more}".strip()
        )
    if unsure := [column for column in suspects if column not in labels]:
        raise DataError(_ask(unsure, ignored, kept))
    features = {column: kinds[column] for column in usable if column not in labels}
    left_out = {column: why for column, why in left_out.items() if column not in labels}
    if not features:
        raise DataError(f"Found no column of features beside the label. {_note(left_out)}")
    names = [column for column in left_out if column.filled and kinds[column] != "date"]
    roles = Roles(
        {c: kinds[c] for c in labels}, features, names, [_note(left_out)] if left_out else []
    )
    _refuse_stray_words(roles.labels | features, table, kept)
    return roles


def find_columns(columns: list[Column], wanted: Wanted) -> list[Column]:
    """Columns by name, by number from 1, or by a range of numbers such as ``"13-16"``."""
    if not isinstance(wanted, str) and isinstance(wanted, Sequence):
        lists = [find_columns(columns, item) for item in wanted]
        return list(dict.fromkeys(column for found in lists for column in found))
    text = tidy(wanted)
    for fold in (str, str.casefold) if isinstance(wanted, str) else ():
        found = [column for column in columns if fold(column.title) == fold(text)]
        if len(found) > 1:
            raise DataError(f"{len(found)} columns are called {text!r}. Give a number from 1.")
        if found and any(str(c.number) == text and c is not found[0] for c in columns):
            raise DataError(
                f"{text!r} is the name of one column and the number of another. Write "
                f"'column {found[0].number}' for the name, or 'column {text}' for the number."
            )
        if found:
            return found
    if "," in text:
        return find_columns(columns, [item for item in text.split(",") if item])
    if span := re.fullmatch(r"(?:column )?(\d{1,9})(?: ?[-–:] ?(\d{1,9}))?", text):
        first, last = int(span[1]), int(span[2] or span[1])
        found = [column for column in columns if first <= column.number <= last]
        if found and len(found) == last - first + 1:
            return found
    raise DataError(f"There is no column {wanted!r}. {_list(columns)}")


def image_side(columns: list[Column]) -> int | None:
    """The side of the square image that these columns hold, if they hold one."""
    side, names = math.isqrt(len(columns)), [column.name for column in columns]
    if side**2 != len(columns) or side < 3:
        return None
    numbered = side == 28 and all(re.fullmatch(r"[A-Za-z_]{0,8}\d+|", name) for name in names)
    return side if numbered or all(map(PIXEL.fullmatch, names)) else None


def _only_label(columns: list[Column], usable: list[Column]) -> list[Column]:
    """The only column with a label's name, or that of a truth table or of pixels, or none."""
    named = [column for column in columns if column.name.lower() in LABEL_NAMES]
    if not named and all(column.name.lower() != "x" for column in columns):
        named = [column for column in columns if column.name.lower() == "y"]
    if named:
        return named if len(named) == 1 else []
    if image_side(usable):
        raise DataError(f"The table has {len(usable)} columns of pixels, but no label.")
    ends = [e for e in (usable[0], usable[-1]) if image_side([c for c in usable if c is not e])]
    if len(ends) == 2:  # Without names. A corner is nearly always one shade, or has any shade.
        ends = [
            e for e in ends if e.cells.value_counts(True).max() < 0.9 and (e.levels <= 100).all()
        ]
    if len(ends) == 1:
        return ends
    inputs = usable[:-1]
    if len(usable[0].cells) != 2 ** len(inputs) or any(len(set(c.words)) != 2 for c in inputs):
        return []
    patterns = set(zip(*(column.words for column in inputs), strict=True))
    return usable[-1:] if len(patterns) == 2 ** len(inputs) else []


def _no_feature(column: Column, kind: Kind, table: Table) -> str | None:
    """Why a column is surely no feature, or None if it may be one."""
    name, filled = column.name, column.filled
    if not filled:
        return "empty"
    if _ID.fullmatch(name) and not name.lower().startswith(LABEL_NAMES):
        return "an identifier"
    if kind == "date":
        return "dates or times"
    if kind == "words":
        words = column.words[~column.gaps]
        count = len(set(words))
        seldom_recur = count > max(filled / 2, 5) or count > max(filled / 5, FEW_VALUES)
        sentences = count > FEW_VALUES and np.mean([len(word) for word in words[:1000]]) > 50
        is_text = seldom_recur or sentences or count > _MAX_CATEGORIES
        is_text &= name.lower() not in LABEL_NAMES
        return "free text or nearly all distinct" if is_text else None
    if name or column is not table.columns[0]:
        numbers_rows = bool(_NUMBERING.fullmatch(name)) and _is_distinct(column)
    elif table.has_header:  # The index that pandas and R write.
        numbers_rows = _is_distinct(column)
    else:
        counts = any(np.array_equal(column.values, np.arange(filled) + i) for i in (0, 1))
        numbers_rows = counts and len(table.columns) > 3 and filled > FEW_VALUES
    return "an identifier" if numbers_rows else None


def _is_distinct(column: Column) -> bool:
    return len(column.levels) >= 0.9 * column.filled and not (column.levels % 1).any()


def _may_name_rows(column: Column, table: Table) -> bool:
    """Whether nearly every row has another number, which counts, rises or is a long code."""
    levels, steps = column.levels, np.diff(column.values[~column.gaps])
    if len(levels) < max(6, 0.9 * column.filled):
        return False
    in_order = max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9
    if (levels % 1).any():  # Rows may be sorted by a measurement, so fractions need a clock's name.
        return bool(in_order and _CLOCK.fullmatch(column.name))
    long = np.median(levels) >= 10**4 and (column is table.columns[0] or levels[-1] < 2 * levels[0])
    counts = np.mean(np.diff(levels) == 1) > 0.8
    return bool(in_order or (column.filled > FEW_VALUES and (long or counts)))


def _may_be_categories(column: Column) -> bool:
    """Whether a column has words among its numbers, and both recur."""
    words = len(column.non_numbers)
    return words > 0 and words + len(column.levels) <= min(column.filled / 2, 100)


def _refuse_stray_words(kinds: Kinds, table: Table, kept: list[Column]) -> None:
    for column in (c for c, kind in kinds.items() if kind == "number" and c.non_numbers):
        row = int(np.argmax(np.isnan(column.values) & ~column.gaps))
        markers = [marker for other in table.columns for marker in other.found_markers]
        problem = column.why_no_number(row, markers)
        if _may_be_categories(column):
            problem += (
                f" If the column holds categories, pass {spell(keep=_keys([*kept, column]))}."
            )
        if row == 0 and table.has_header:
            problem += " If that row holds units or a second header, delete it."
        elif row == 0:
            problem += f" If that row is the header, pass {spell(header=True)}."
        column.refuse(row, problem)


def _offer(
    column: Column, kind: Kind, task: TaskName | None, ignored: list[Column], suspects: list[Column]
) -> str:
    """A line with the options that make this column the label, and what would be learned."""
    options: dict[str, Any] = {"label": _keys([column])[0]}
    if kind != "number":
        options["task"], task = task and "classification", "classification"
    elif task is None:
        try:
            task = guess_task(column.values[np.isfinite(column.values), None])
        except DataError:
            task = options["task"] = "regression"
    if unsure := [suspect for suspect in suspects if suspect is not column]:
        options["ignore"] = _keys([*ignored, *unsure])
    if task == "regression":
        return f"\n  {spell(**options)}  (regression)"
    names = list(map(tidy, column.levels)) if kind == "number" else sorted(set(column.words) - {""})
    shown = ", ".join(name[:20] for name in names[:4]) + ", …" * (len(names) > 4)
    if kind == "number" and len(names) > 2:
        shown += f"; if they are amounts, add {spell(task='regression')}"
    return f"\n  {spell(**options)}  ({len(names):,} class{'es' * (len(names) > 1)}: {shown})"


def _ask(suspects: list[Column], ignored: list[Column], kept: list[Column]) -> str:
    return (
        f"Nearly every row has its own number in {', '.join(c.called for c in suspects)}. An "
        "identifier would give away the label of sorted rows: leave it out with "
        f"{spell(ignore=_keys([*ignored, *suspects]))}. If it is a measurement, pass "
        f"{spell(keep=_keys([*kept, *suspects]))}."
    )


def _note(left_out: dict[Column, str]) -> str:
    listed = ", ".join(f"{column.called} ({why})" for column, why in left_out.items())
    return listed and f"Left out {listed}. To use one, name it in {option_name('keep')}."


def _keys(columns: list[Column]) -> list[str | int]:
    """What to type for each column."""
    return [f"column {c.number}" if c.name.isdecimal() else c.name or c.number for c in columns]


def _some(columns: list[Column]) -> list[Column]:
    """The columns, or of many those at either end."""
    half = _MAX_LISTED // 2
    return columns if len(columns) <= _MAX_LISTED else [*columns[:half], *columns[-half:]]


def _list(columns: list[Column]) -> str:
    if not any(column.name for column in columns):
        return f"The table has no header, so columns go by number, 1 to {columns[-1].number}."
    shown = ", ".join(repr(column.title) for column in _some(columns))
    return f"The columns {'include' if len(columns) > _MAX_LISTED else 'are'} {shown}."
