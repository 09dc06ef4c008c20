"""Which of a table's columns are the label, which are features, and which only name the rows.

A role is chosen unasked only where there is one reading. Otherwise one message lists the readings,
each with the options that load it.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnprobe.data.cells import Column, tidy
from nnprobe.data.labels import FEW_VALUES, TaskName, guess_task, is_one_hot
from nnprobe.data.options import option_name, spell
from nnprobe.errors import DataError

Wanted = str | int | Sequence[str | int]

_SURE_NAMES = ("label", "labels", "target")
LABEL_NAMES = (*_SURE_NAMES, "class", "species", "variety", "diagnosis", "outcome", "survived")
# Names that suit a label, but do not make one.
_FITTING = re.compile(
    r"(.*[-_ .])?(label|class|target|type|kind|category|group|quality|result|out(put)?|y)"
    r"([-_ .].*)?",
    re.IGNORECASE,
)
_PIXEL = re.compile(r"(pixel|pix|px)[-_ ]?\d+(_\d+)?|\d+x\d+", re.IGNORECASE)
_ID = re.compile(r"(?i:(.*[-_ .])?id)|.*[a-z]I[dD]")
_NUMBERING = re.compile(
    r"(.*[-_ .])?(#|n[or°]\.?|number|code|serial)|obs\.?|row(names?)?|index|idx|sample|unnamed: 0",
    re.IGNORECASE,
)
_TIME = re.compile(r".*(time|date|year|stamp|epoch|second).*|t|ts", re.IGNORECASE)
_FEW_CLASSES = 10
_MAX_CATEGORIES = 1000


@dataclass(frozen=True)
class Roles:
    """The label's columns, the features, and notes on the columns that are neither."""

    labels: list[Column]
    features: list[Column]
    notes: list[str]


def assign_roles(
    columns: list[Column], label: Wanted | None, ignore: Wanted, keep: Wanted, task: TaskName | None
) -> Roles:
    """Give each column its role, from the user's options and then from its name and values."""
    labels = [] if label is None else find_columns(columns, label, is_label=True)
    ignored, kept = find_columns(columns, ignore), find_columns(columns, keep)
    for column in set(kept) & {*ignored, *labels}:
        raise DataError(
            f"{_called(column)} cannot be kept as a feature and also be something else."
        )
    others = [column for column in columns if column not in {*ignored, *labels}]
    reasons = {c: reason for c in others if c not in kept and (reason := _no_feature(c, columns))}
    others = [column for column in others if column not in reasons]
    suspects = [c for c in others if c not in kept and _may_name_rows(c, c is columns[0])]

    def doubts(labels: list[Column], task: TaskName | None) -> list[Column]:
        alone = len(set(others) - set(labels)) == 1
        return [c for c in suspects if not alone and c not in labels and _matters(c, labels, task)]

    if not labels:
        if len(others) < 2:
            raise DataError(f"Expected features and a label. {_list(columns)} {_notes(reasons)}")
        choices = [c for c in others if c not in kept and (c not in suspects or c is others[-1])]
        closes = all(
            why == "identifier" for c, why in reasons.items() if c.number > others[-1].number
        )
        labels = _clear_label(choices or others, others, task, closes)
    if not labels:
        lines = []
        for candidate in _candidates(choices or others, task):
            options, kind = _reading(candidate, task)
            unsure = doubts(candidate, options.get("task", task))
            options["ignore"] = _keys([*ignored, *unsure]) if unsure else None
            lines.append(f"\n  {spell(**options)}  ({kind})")
        raise DataError(
            f"Cannot tell which column is the label. Pass one of:{''.join(lines)}\n"
            f"{option_name('label')} also takes any other column. {_list(columns)}"
            + (f" {_ask(suspects, ignored, kept)}" if "ignore" in "".join(lines) else "")
        )
    if unsure := doubts(labels, task):
        raise DataError(_ask(unsure, ignored, kept))
    features = [column for column in others if column not in labels]
    if not features:
        raise DataError(f"Found no column of features beside the label. {_notes(reasons)}")
    return Roles(labels, features, [_notes(reasons)] if reasons else [])


def find_columns(columns: list[Column], wanted: Wanted, *, is_label: bool = False) -> list[Column]:
    """Columns by name, by number from 1, or by a range of numbers such as ``"13-16"``."""
    if not isinstance(wanted, str) and isinstance(wanted, Sequence):
        lists = [find_columns(columns, item, is_label=is_label) for item in wanted]
        return list(dict.fromkeys(column for found in lists for column in found))
    text = tidy(wanted)
    for fold in (str, str.casefold) if isinstance(wanted, str) else ():
        found = [column for column in columns if fold(column.title) == fold(text)]
        if len(found) > 1:
            raise DataError(f"{len(found)} columns are called {text!r}. Give a number from 1.")
        if found:
            return _by_name_or_number(found[0], columns, is_label)
    if "," in text:
        return find_columns(columns, [item for item in text.split(",") if item])
    if span := re.fullmatch(r"(?:column )?(\d{1,9})(?: ?[-–:] ?(\d{1,9}))?", text):
        first, last = int(span[1]), int(span[2] or span[1])
        found = [column for column in columns if first <= column.number <= last]
        if found and len(found) == last - first + 1:
            return found
    raise DataError(f"There is no column {wanted!r}. {_list(columns)}")


def _by_name_or_number(named: Column, columns: list[Column], is_label: bool) -> list[Column]:
    """The column meant by a name that may also be another's number."""
    both = [named, *(c for c in columns if str(c.number) == named.name and c is not named)]
    meant = [column for column in both if is_label and column.is_words] or both
    if len(meant) > 1:
        raise DataError(
            f"{named.name!r} is the name of one column and the number of another. Write "
            f"'column {named.number}' for the name, or 'column {named.name}' for the number."
        )
    return meant


def image_side(columns: list[Column]) -> int | None:
    """The side of the square image that these columns hold, if they hold one."""
    side, names = math.isqrt(len(columns)), [column.name for column in columns]
    if side**2 != len(columns) or side < 3:
        return None
    numbered = side == 28 and all(re.fullmatch(r"[A-Za-z_]{0,8}\d+|", name) for name in names)
    return side if numbered or all(map(_PIXEL.fullmatch, names)) else None


def _no_feature(column: Column, columns: list[Column]) -> str | None:
    """Why a column is surely no feature: "empty", "identifier" or "text". None if it may be one."""
    name, filled = column.name, column.filled
    if not filled:
        return "empty"
    if _ID.fullmatch(name) and not name.lower().startswith(LABEL_NAMES):
        return "identifier"
    if column.is_words:
        count, words = len(column.levels), column.words[~column.gaps]
        seldom_recur = count > max(filled / 2, 5) or count > max(filled / 5, FEW_VALUES)
        sentences = count > FEW_VALUES and np.mean([len(word) for word in words[:1000]]) > 50
        is_text = seldom_recur or sentences or count > _MAX_CATEGORIES
        return "text" if is_text and name.lower() not in LABEL_NAMES else None
    if name:
        numbers_rows = _NUMBERING.fullmatch(name) and _is_distinct(column)
    elif column is not columns[0]:
        return None
    elif any(other.name for other in columns):  # The index that pandas and R write.
        numbers_rows = _is_distinct(column)
    else:
        counts = any(np.array_equal(column.values, np.arange(filled) + i) for i in (0, 1))
        numbers_rows = counts and len(columns) > 3 and filled > FEW_VALUES
    return "identifier" if numbers_rows else None


def _is_distinct(column: Column) -> bool:
    return column.is_whole and len(column.levels) >= 0.9 * column.filled


def _may_name_rows(column: Column, is_first: bool) -> bool:
    """Whether nearly every row has its own whole number, which counts, rises or is a long code."""
    if column.filled <= FEW_VALUES or not _is_distinct(column) or _TIME.fullmatch(column.name):
        return False
    levels, steps = column.levels, np.diff(column.values[~column.gaps])
    long = np.median(levels) >= 10**4 and (is_first or levels[-1] < 2 * levels[0])
    in_order = max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9
    return bool(long or in_order or np.mean(np.diff(levels) == 1) > 0.8)


def _matters(suspect: Column, labels: list[Column], task: TaskName | None) -> bool:
    """In regression a named counter is likely the time, unless the rows are sorted by target."""
    options, kind = _reading(labels, task)
    if not suspect.name or not (kind.endswith("regression") or options.get("task")):
        return True
    steps = np.diff(labels[0].values[np.argsort(suspect.values)])
    return not ((steps > 0).any() and (steps < 0).any())


def _clear_label(
    choices: list[Column], columns: list[Column], task: TaskName | None, closes: bool
) -> list[Column]:
    """The label, if there is one reading. ``closes`` says that the table ends with ``columns``."""
    first, last = choices[0], choices[-1]
    named = _named(choices, task)
    if len(named) == 1:  # Amid other columns, "class" may be a passenger's.
        sure = named[0] in (first, last) or named[0].name.lower() in _SURE_NAMES
        return named if sure or not _holds_classes(last) else []
    if image_side(columns):
        raise DataError(f"The table has {len(columns)} columns of pixels, but no label.")
    if ends := [end for end in (first, last) if image_side([c for c in columns if c is not end])]:
        return [max(ends, key=_is_no_corner_pixel)]
    if named or not closes or last is not columns[-1]:
        return []
    if _lists_all_patterns(columns[:-1]):
        return [last]
    if _one_hot_blocks(choices) or _numbered_targets(choices):
        return []
    if last.name.lower() == "y" and columns[-2].name.lower() != "x":
        return [last]

    words = [column for column in choices if column.is_words]
    if words == [first] and first is not last and task != "regression":
        return [first] if not last.is_whole and _suits(first) else []
    if words:
        return [last] if words == [last] else []
    if len(columns) == 2 or not _holds_classes(last):
        return [last] if len(columns) == 2 or task == "regression" else []
    if _FITTING.fullmatch(last.name) and not _FITTING.fullmatch(first.name):
        return [last]
    # Whole numbers in the last column are the label unless another column has an equal claim.
    between = choices[1:-1]
    rivals = [first, *between] if last.name and len(last.levels) > 2 else [first]
    if _is_like(last, between) or _exclude_each_other(columns[-2], last):
        return []
    rivals = [c for c in rivals if c is not last and _holds_classes(c, _FEW_CLASSES)]
    return [last] if all(_is_like(rival, between) for rival in rivals) else []


def _named(columns: list[Column], task: TaskName | None) -> list[Column]:
    found = [column for column in columns if column.name.lower() in LABEL_NAMES]
    return [column for column in found if not (column.is_words and task == "regression")]


def _suits(column: Column) -> bool:
    return not column.name or bool(_FITTING.fullmatch(column.name))


def _holds_classes(column: Column, most: int = FEW_VALUES) -> bool:
    count = len(column.levels)
    return column.is_words or (column.is_whole and 1 < count <= min(most, column.filled / 2))


def _is_like(column: Column, others: list[Column]) -> bool:
    """Whether a column takes the very values that most of the others do, as features would."""
    alike = sum(np.array_equal(column.levels, other.levels) for other in others)
    return alike > 1 and alike >= 0.75 * len(others)


def _exclude_each_other(a: Column, b: Column) -> bool:
    """Whether two columns of bits are hardly ever both 1, as the dummies of one category are."""
    if not set(a.levels) == set(b.levels) == {0, 1}:
        return False
    by_chance = np.nansum(a.values) * np.nanmean(b.values)
    return bool(by_chance >= 5 and np.nansum(a.values * b.values) < 0.02 * by_chance)


def _lists_all_patterns(columns: list[Column]) -> bool:
    """Whether the columns are the inputs of a truth table, or a full design of two levels."""
    if len(columns) > 20 or any(c.is_words or len(c.levels) != 2 for c in columns):
        return False
    counts = np.unique(np.column_stack([c.values for c in columns]), axis=0, return_counts=True)[1]
    return len(counts) == 2 ** len(columns) and (np.ptp(counts) == 0 or len(columns) <= 2)


def _is_no_corner_pixel(column: Column) -> bool:
    """A corner is nearly always one shade, or else takes far more values than there are classes."""
    commonest = column.cells.value_counts(normalize=True).max()
    return column.is_words or bool(commonest < 0.9 and column.levels[-1] <= 100)


def _one_hot_blocks(columns: list[Column]) -> list[list[Column]]:
    """The runs of columns, at either end, that have a single 1 in each row."""
    blocks = []
    for direction in (-1, 1):
        total = np.zeros(len(columns[0].cells))
        for count, column in enumerate(columns[::direction][:-1], 1):
            total = total + column.values
            if column.is_words or not set(column.levels) <= {0, 1} or (total > 1).any():
                break
            if count > 1 and not (total == 0).any():
                blocks.append(columns[::direction][:count][::direction])
                break
    # One-hot inputs often come first. They are a label only if the last column is none.
    return [b for b in blocks if b[-1] is columns[-1] or not _holds_classes(columns[-1])]


def _numbered_targets(columns: list[Column]) -> list[Column]:
    """The last columns, if they are named like ``Y1`` and ``Y2`` and the others are not."""
    stems = [re.sub(r"[-_ .]?\d+$", "", column.name) for column in columns]
    count = next((i for i, stem in enumerate(stems[::-1]) if stem != stems[-1]), 0)
    return columns[-count:] if count > 1 and _FITTING.fullmatch(stems[-1]) else []


def _candidates(columns: list[Column], task: TaskName | None) -> list[list[Column]]:
    """The likeliest labels, the likeliest first."""
    blocks = _one_hot_blocks(columns) or list(filter(None, [_numbered_targets(columns)]))
    singles = [*_named(columns, task), columns[-1], columns[0]]
    singles += [column for column in columns if _FITTING.fullmatch(column.name)]
    singles += [column for column in columns if column.is_words][:3]
    in_blocks = {column for block in blocks for column in block}
    return blocks + [
        [column]
        for column in dict.fromkeys(singles)
        if column not in in_blocks
        and len(column.levels) > 1
        and not (column.is_words and task == "regression")
    ]


def _reading(labels: list[Column], task: TaskName | None) -> tuple[dict[str, Any], str]:
    """The options that make these columns the label, and what that would be."""
    first, last = labels[0], labels[-1]
    if len(labels) > 1:
        y = np.column_stack([column.values for column in labels])
        one_hot = task != "regression" and is_one_hot(y[~np.isnan(y).any(axis=1)])
        span = f"{first.number}-{last.number}"
        options: dict[str, Any] = {"label": span} | (
            {} if one_hot or task else {"task": "regression"}
        )
        kind = f"one-hot, {len(labels)} classes" if one_hot else f"{len(labels)}-target regression"
        return options, f"columns {span}: {kind}"
    options = {"label": _keys(labels)[0]}
    if first.is_words:
        task = "classification"
    elif task is None and len(first.levels):
        try:
            task = guess_task(first.values[np.isfinite(first.values), None])
        except DataError:
            task = options["task"] = "regression"
    if task == "regression":
        return options, f"{_called(first)}: regression"
    shown = ", ".join(tidy(level)[:20] for level in first.levels[:4])
    kind = f"{len(first.levels):,} classes: {shown}{', …' * (len(first.levels) > 4)}"
    if not first.is_words and len(first.levels) > 2:
        kind += f"; if they are amounts, add {spell(task='regression')}"
    return options, f"{_called(first)}: {kind}"


def _ask(suspects: list[Column], ignored: list[Column], kept: list[Column]) -> str:
    return (
        f"Nearly every row has its own whole number in {', '.join(map(_called, suspects))}. An "
        "identifier would give away the label of sorted rows: leave it out with "
        f"{spell(ignore=_keys([*ignored, *suspects]))}. If it is a measurement, pass "
        f"{spell(keep=_keys([*kept, *suspects]))}."
    )


def _notes(reasons: dict[Column, str]) -> str:
    phrases = {"identifier": "an identifier", "text": "free text or nearly all distinct"}
    listed = ", ".join(f"{_called(c)} ({phrases.get(why, why)})" for c, why in reasons.items())
    return listed and f"Left out {listed}. To use one, name it in {option_name('keep')}."


def _keys(columns: list[Column]) -> list[str | int]:
    """What to type for each column."""
    return [f"column {c.number}" if c.name.isdecimal() else c.name or c.number for c in columns]


def _called(column: Column) -> str:
    return f"column {column.number}" + f" {column.name!r}" * bool(column.name)


def _list(columns: list[Column]) -> str:
    if not any(column.name for column in columns):
        return f"The table has no header, so columns go by number, 1 to {columns[-1].number}."
    titles = [repr(column.title) for column in columns]
    shown = titles if len(titles) <= 16 else [*titles[:8], "…", *titles[-4:]]
    return f"The columns are {', '.join(shown)}."
