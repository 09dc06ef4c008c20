"""Tables as data sets: rows of features, or of pixels as in Kaggle's MNIST, each with a label."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnprobe.data.cells import LEADING_ZERO, Column, is_numeral, number, tidy
from nnprobe.data.copies import find_copies
from nnprobe.data.dataset import Dataset, Split, name_labels
from nnprobe.data.encoding import ColumnEncoding, Kind, TableEncoding, column_places
from nnprobe.data.labels import FEW_VALUES, TaskName, encode_labels, guess_task, is_one_hot
from nnprobe.data.options import spell
from nnprobe.data.readers.files import check_size
from nnprobe.data.readers.table_files import Format, Table, open_table
from nnprobe.data.readers.table_kinds import with_spellings, without_totals
from nnprobe.data.readers.table_roles import (
    LABEL_NAMES,
    Roles,
    Wanted,
    assign_roles,
    find_columns,
    image_side,
)
from nnprobe.data.scaling import needs_float64
from nnprobe.data.splitting import VALIDATION_SHARE, choose_splits, hold_out, is_truth_table
from nnprobe.errors import DataError


def read_table(
    path: Path,
    saved: TableEncoding | None = None,
    *,
    label: Wanted | None = None,
    ignore: Wanted = (),
    keep: Wanted = (),
    group: str | int | None = None,
    task: TaskName | None = None,
    test: str | None = None,
    header: bool | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    spellings: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    split_copies: bool = False,
) -> Dataset:
    """Read a table. `load_dataset` describes the options.

    With the ``saved`` encoding of an older run, the columns are read as they were then.
    """
    if spellings not in (None, "keep", "merge"):
        raise DataError(f"spellings must be 'keep' or 'merge', not {spellings!r}.")
    markers = None if missing is None else tuple(map(tidy, _listed(missing)))
    given = Format(header, decimal, markers, encoding, sheet)
    names = {*LABEL_NAMES, *(name.lower() for name in _listed(label) if _is_word(name))}
    table = open_table(path, given, names)
    if len(table.columns) < 2:
        raise DataError(
            "Found a single column. Expected features and a label, separated by commas, "
            "semicolons, tabs or spaces."
        )
    table = without_totals(table) if saved is None else table
    grouping = [] if group is None else find_columns(table.columns, group)
    if saved is None:
        ignore = [*_listed(ignore), *(column.number for column in grouping)]
        roles = assign_roles(table, label, ignore, keep, task)
    else:
        roles, spellings = _saved_roles(table, saved), "keep"
    kinds, count = roles.labels | roles.features, len(roles.labels)
    _check_last_label(table, next(iter(kinds)))
    files = {"train": [with_spellings(c, spellings) if kinds[c] == "words" else c for c in kinds]}
    notes, tables = table.notes + roles.notes, {"train": table}
    if test is not None:
        given = dataclasses.replace(given, decimal=table.decimal)
        tables["test"], files["test"] = _read_test_file(Path(test), given, table, kinds)
        notes += [f"In the test file: {note}" for note in tables["test"].notes]
    files = {name: _labelled(columns, count, name, notes) for name, columns in files.items()}
    labels = {name: columns[:count] for name, columns in files.items()}
    y, classes = _read_labels(labels, list(roles.labels.values()), task, as_typed=saved is None)
    features = [columns[count:] for columns in files.values()]

    def fit(rows: np.ndarray) -> TableEncoding:
        pairs = zip(features[0], roles.features.values(), strict=True)
        columns = tuple(filter(None, (ColumnEncoding.fit(*pair, rows) for pair in pairs)))
        if not columns:
            raise DataError("The training rows have no value in any column of features.")
        width, numbers = table.columns[-1].number, tuple(column.number for column in roles.labels)
        heading = (count == 1 and labels["train"][0].name) or None
        return TableEncoding(
            columns, width, numbers, table.has_header, markers, table.decimal, heading
        )

    # The rows of both files are laid end to end. A draft of their inputs serves to find the copies.
    side, size = image_side(features[0]), len(y["train"])
    if side is None:
        draft = fit(np.arange(size))
        known = draft.unfill(*_encode(draft, features))
    else:
        known = np.concatenate([pixels(columns, side) for columns in features])
    by_file = {name: (x, y[name]) for name, x in zip(y, np.split(known, [size]), strict=False)}
    named = {n: _group_names(tables[n], grouping, labels[n][0]) for n in files if grouping} or None
    at, more = choose_splits(by_file, split_copies, named)
    at["test"] = at["test"] + size * (test is not None)
    named = named and {n: np.concatenate([*named.values()])[rows] for n, rows in at.items()}
    x, gaps, fitted, every_y = known, None, None, np.concatenate(list(y.values()))
    if side is None:
        splits = {name: (known[rows], every_y[rows]) for name, rows in at.items()}
        share = 0 if is_truth_table(splits["train"][0]) else VALIDATION_SHARE
        groups = find_copies(splits, split_copies=split_copies, named=named)["train"]
        kept = at["train"][hold_out(groups, splits["train"][1], share)[0]]
        fitted = saved if saved is not None and saved.labels else fit(kept)
        x, gaps = _encode(fitted, features)
        x = x if needs_float64(x[at["train"]]) else x.astype(np.float32)
        more += fitted.notes(x, gaps)
        used = {column.number for column in fitted.columns}
        if empty := [repr(column.title) for column in features[0] if column.number not in used]:
            more.append(f"Left out {', '.join(empty)}: no training row has a value there.")

    rows = [columns[0].cells.index.to_numpy() for columns in features]
    row_names = [_row_names(*each, roles.names) for each in zip(tables.values(), rows, strict=True)]
    data = Dataset(
        Split(x[at["train"]], every_y[at["train"]]),
        Split(x[at["test"]], every_y[at["test"]]),
        classes=classes,
        features=None if fitted is None else fitted.features,
        encoding=fitted,
        rows=_by_split(rows, at),
        row_names=_by_split(row_names, at) if roles.names else None,
        gaps=None if gaps is None else {name: gaps[rows] for name, rows in at.items()},
        groups=named,
        notes=(*notes, *more),
        split_copies=split_copies,
    )
    return name_labels(data, [column.title for column in roles.labels])


def _encode(encoding: TableEncoding, files: list[list[Column]]) -> tuple[np.ndarray, np.ndarray]:
    """The inputs of all the files' rows, and where they had gaps."""
    check_size("The table's inputs", 24 * len(files[0][0].cells) * len(encoding.features))
    numbers = {column.number for column in encoding.columns}
    used = [[column for column in columns if column.number in numbers] for columns in files]
    gaps = [np.column_stack([column.gaps for column in columns]) for columns in used]
    return np.concatenate(list(map(encoding.encode_columns, used))), np.concatenate(gaps)


def _by_split(by_file: list[np.ndarray], positions: dict[str, np.ndarray]) -> dict[str, tuple]:
    return {name: tuple(np.concatenate(by_file)[at].tolist()) for name, at in positions.items()}


def pixels(columns: list[Column], side: int) -> np.ndarray:
    """Columns of pixels as images."""
    # Sorting columns by name puts pixel10 before pixel2.
    columns = sorted(columns, key=lambda c: [int(n) for n in re.findall(r"\d+", c.name)])
    whole = not any((column.levels.astype(np.float32) % 1).any() for column in columns)
    x = np.empty((len(columns), len(columns[0].cells)), np.uint8 if whole else np.float32)
    for position, column in enumerate(columns):
        values = column.values
        if (is_bad := ~((values >= 0) & (values <= 255)) if whole else np.isnan(values)).any():
            column.refuse(int(is_bad.argmax()), "is not a pixel from 0 to 255.")
        x[position] = values
    return np.ascontiguousarray(x.T).reshape(-1, side, side, 1)


def _listed(value: object) -> list:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_word(name: object) -> bool:
    return isinstance(name, str) and not is_numeral(name)


def _saved_roles(table: Table, saved: TableEncoding) -> Roles:
    """The roles in a run's encoding. Format 1 saved no label: it is the last other column."""
    kinds = {column.name: column.kind for column in saved.columns}
    features = {column: kinds[column.title] for column in table.columns if column.title in kinds}
    others = [column for column in table.columns if column not in features]
    labels = [c for number in saved.labels for c in others if c.number == number] or others[-1:]
    if len(features) < len(kinds) or not labels:
        raise DataError("The table lacks some of the run's columns.")
    return Roles({c: "words" if c.non_numbers else "number" for c in labels}, features, [], [])


def _check_last_label(table: Table, column: Column) -> None:
    if table.ends_abruptly and column is table.columns[-1] and (counts := column.non_numbers):
        last = column.words[-1]
        if counts[last] == 1 and any(word.startswith(last) for word in counts if word != last):
            column.refuse(-1, "is the start of another label: the file seems cut off.")


def _read_test_file(
    path: Path, given: Format, table: Table, kinds: dict[Column, Kind]
) -> tuple[Table, list[Column]]:
    """The test file, and its cells for each of the training table's columns."""
    given = given if table.has_header else dataclasses.replace(given, header=False)
    names = {column.name.lower() for column in table.columns if _is_word(column.name)}
    try:
        other = without_totals(open_table(path, given, names))
        frame, width = other.frame(), table.columns[-1].number
        if not other.has_header and not other.columns[-1].number <= width <= frame.shape[1]:
            raise DataError(f"It has {other.columns[-1].number} columns instead of {width}.")
        found, places = [], column_places([column.title for column in other.columns])
        for column, kind in kinds.items():
            place = places(column.title) if other.has_header else column.number - 1
            if place is None:
                raise DataError(
                    f"It has no column {column.title!r}, and needs every feature and the label. "
                    "For rows without labels, use predict."
                )
            cells = frame.iloc[:, place]
            new = Column(cells, column.number, column.name, other.decimal, column.markers)
            if kind == "number":
                new.numbers()
            found.append(new)
    except DataError as error:
        raise DataError(f"The test file, {path}: {error}") from None
    return other, found


def _row_names(table: Table, rows: np.ndarray, names: list[Column]) -> np.ndarray:
    titles, at = {column.title for column in names}, table.rows.searchsorted(rows)
    parts = [column.words[at] for column in table.columns if column.title in titles]
    joined = [" · ".join(word[:60] for word in row if word) for row in zip(*parts, strict=True)]
    return np.array(joined or [""] * len(rows), object)


def _group_names(table: Table, grouping: list[Column], label: Column) -> np.ndarray:
    """The group of each row that has a label."""
    at, parts = table.rows.searchsorted(label.cells.index), []
    for column in find_columns(table.columns, [each.title for each in grouping]):
        if column.gaps[at].any():
            column.refuse(at[column.gaps[at].argmax()], "is missing, and every row needs a group.")
        parts.append(column.words[at])
    return np.array([" · ".join(words).casefold() for words in zip(*parts, strict=True)])


def _labelled(columns: list[Column], labels: int, split: str, notes: list[str]) -> list[Column]:
    """The columns without the rows that have a gap in one of the first ``labels`` columns."""
    first, unlabelled = columns[0], np.any([column.gaps for column in columns[:labels]], axis=0)
    where = "test file" if split == "test" else "table"
    if unlabelled.all():
        raise DataError(f"No row of the {where} has a label in {first.title!r}.")
    if not unlabelled.any():
        return columns
    rows = first.cells.index[unlabelled]
    s, shown = "s" * (len(rows) > 1), ", ".join(map(str, rows[:5])) + ", …" * (len(rows) > 5)
    shown += " of the test file" * (split == "test")
    notes.append(f"Left out {len(rows):,} row{s} with no label (row{s} {shown}).")
    if first.non_numbers and first.found_markers:
        notes[-1] += f" If {first.found_markers[0]!r} is a class, pass {spell(missing=[])}."
    return [column.take(~unlabelled) for column in columns]


def _read_labels(
    labels: dict[str, list[Column]], kinds: list[Kind], task: TaskName | None, *, as_typed: bool
) -> tuple[dict[str, np.ndarray], tuple[str, ...] | None]:
    """Each file's labels, and the classes. ``as_typed`` keeps 1.1, 1.10 and 01 as they stand."""
    first, classes = labels["train"][0], None
    if len(kinds) == 1 and kinds != ["number"] and (first.non_numbers or task != "regression"):
        return _classes_as_typed(labels, task)
    y = {name: np.column_stack([c.numbers() for c in each]) for name, each in labels.items()}
    if len(kinds) > 1:
        if task != "regression" and is_one_hot(y["train"]):
            classes = [column.title for column in labels["train"]]
        elif task != "regression" and np.isin(y["train"], (0, 1)).all():
            row = first.cells.index[np.argmax(y["train"].sum(axis=1) != 1)]
            raise DataError(
                f"One-hot labels have a single 1 in each row, but row {row} does not. Correct it, "
                f"or pass {spell(task='regression')} to predict each column."
            )
        return encode_labels(y, classes, task)
    few = len(first.levels) <= FEW_VALUES and (first.levels % 1).any()
    if task is None and as_typed and few and len(set(first.words)) > len(first.levels):
        raise DataError(
            f"{first.title!r} has equal numbers that are written differently, as the codes 1.1 and "
            f"1.10 are. Pass {spell(task='classification')} or {spell(task='regression')}."
        )
    task = task or guess_task(y["train"])
    y = {name: values[:, 0] for name, values in y.items()}
    if task == "classification":
        words = set(first.words)
        if as_typed and ((first.levels % 1).any() or any(map(LEADING_ZERO.fullmatch, words))):
            return _classes_as_typed(labels, task)
        if {word.lower() for word in words} <= {"true", "false"}:
            y = {name: values.astype(bool) for name, values in y.items()}
    return encode_labels(y, None, task)


def _classes_as_typed(
    labels: dict[str, list[Column]], task: TaskName | None
) -> tuple[dict[str, np.ndarray], tuple[str, ...] | None]:
    (first,) = labels["train"]
    names = np.array(sorted(set(first.words)), object)
    y = {}
    for name, (column,) in labels.items():  # A test file may spell the classes a little otherwise.
        known = column.match(names.tolist())
        y[name] = np.where(known < 0, column.words, names[known]).astype(str)
    classes: list[Any] | None = None
    if not first.non_numbers:
        found = sorted(set(np.concatenate(list(y.values())).tolist()))
        classes = sorted(found, key=lambda word: number(word, first.decimal))
    return encode_labels(y, classes, task)
