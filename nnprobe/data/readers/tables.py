"""Tables as data sets: rows of features, or of pixels as in Kaggle's MNIST, each with a label."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from nnprobe.data.cells import Column, is_numeral, spelling_key, tidy
from nnprobe.data.copies import find_copies
from nnprobe.data.dataset import Dataset, Split, name_labels
from nnprobe.data.encoding import ColumnEncoding, TableEncoding
from nnprobe.data.labels import TaskName, encode_labels, is_one_hot
from nnprobe.data.options import spell
from nnprobe.data.readers.files import check_size
from nnprobe.data.readers.table_files import Format, Table, open_table
from nnprobe.data.readers.table_roles import LABEL_NAMES, Wanted, assign_roles, image_side
from nnprobe.data.scaling import needs_float64
from nnprobe.data.splitting import VALIDATION_SHARE, choose_splits, hold_out, is_truth_table
from nnprobe.errors import DataError


def read_table(
    path: Path,
    *,
    label: Wanted | None = None,
    ignore: Wanted = (),
    keep: Wanted = (),
    task: TaskName | None = None,
    test: str | None = None,
    header: bool | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    split_copies: bool = False,
) -> Dataset:
    """Read a table. `load_dataset` describes the options."""
    markers = None if missing is None else tuple(map(tidy, _listed(missing)))
    given = Format(header, decimal, markers, encoding, sheet)
    names = {*LABEL_NAMES, *(name.lower() for name in _listed(label) if _is_word(name))}
    table = open_table(path, given, names)
    if len(table.columns) < 2:
        raise DataError(
            "Found a single column. Expected features and a label, separated by commas, "
            "semicolons, tabs or spaces."
        )
    roles = assign_roles(table.columns, label, ignore, keep, task)
    labels, features = roles.labels, roles.features
    _check_cells(table, labels, features)
    in_test = np.zeros(len(table.rows), bool)
    if test is not None:
        other = _open_test(Path(test), dataclasses.replace(given, decimal=table.decimal), table)
        in_test = np.append(in_test, np.ones(len(other.rows), bool))
        labels, features = (_extend(part, table, other, test) for part in (labels, features))

    notes = table.notes + roles.notes
    unlabelled = np.any([column.gaps for column in labels], axis=0)
    if unlabelled.any():
        notes.append(_note_unlabelled(labels, unlabelled, in_test))
        rows, in_test = np.flatnonzero(~unlabelled), in_test[~unlabelled]
        labels, features = ([c.take(rows) for c in part] for part in (labels, features))

    side = image_side(features)
    x = _comparable(features) if side is None else pixels(features, side)
    y, classes = _encode_labels(labels, task, in_test)
    sources = {"train": ~in_test} | ({"test": in_test} if test else {})
    at, more = choose_splits({name: (x[s], y[s]) for name, s in sources.items()}, split_copies)
    kept, held = at["train"], at["test"] + (int((~in_test).sum()) if test else 0)
    notes += more
    gaps = None
    fitted = None
    if side is None:
        numbers = tuple(column.number for column in labels)
        width = table.columns[-1].number
        name = labels[0].name if len(labels) == 1 and labels[0].name else None
        blank = TableEncoding((), width, numbers, table.has_header, markers, table.decimal, name)
        fitted, x, more = _encode(
            blank, features, y, kept, _default_kept(x, y, kept, held, split_copies)
        )
        used = {column.number for column in fitted.columns}
        is_gap = np.column_stack([c.gaps for c in features if c.number in used])
        gaps = {"train": is_gap[kept], "test": is_gap[held]}
        notes += more
    rows = labels[0].cells.index.to_numpy()
    data = Dataset(
        Split(x[kept], y[kept]),
        Split(x[held], y[held]),
        classes=classes,
        features=None if fitted is None else fitted.features,
        encoding=fitted,
        rows={"train": tuple(rows[kept].tolist()), "test": tuple(rows[held].tolist())},
        notes=tuple(notes),
        gaps=gaps,
        split_copies=split_copies,
    )
    return name_labels(data, [column.title for column in labels])


def pixels(columns: list[Column], side: int) -> np.ndarray:
    """Columns of pixels as images."""
    # Sorting columns by name puts pixel10 before pixel2.
    columns = sorted(columns, key=lambda c: [int(n) for n in re.findall(r"\d+", c.name)])
    x = np.empty((len(columns[0].cells), len(columns)), np.float32, order="F")
    for position, column in enumerate(columns):
        x[:, position] = column.values
    whole = not (x % 1 > 0).any()
    for row, position in np.argwhere(np.isnan(x) | (whole & ((x < 0) | (x > 255))))[:1]:
        columns[position].refuse(row, "is not a pixel from 0 to 255.")
    return np.ascontiguousarray(x, np.uint8 if whole else np.float32).reshape(-1, side, side, 1)


def _listed(value: object) -> list:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_word(name: object) -> bool:
    return isinstance(name, str) and not is_numeral(name)


def _check_cells(table: Table, labels: list[Column], features: list[Column]) -> None:
    """Refuse slips among numbers, and classes that are spelled in two ways."""
    for column in [*labels, *features]:
        if not column.is_words and (position := column.first_fault()) is not None:
            column.refuse(position, _why_no_number(table, column, position))
    column = labels[0]
    if not column.is_words:
        return
    words, usual = column.words, dict[str, str]()
    counts = Counter(words[~column.gaps])
    for word, _ in counts.most_common():
        if (other := usual.setdefault(spelling_key(word), word)) != word:
            problem = f"is nearly the same as {other!r}. Spell each class one way."
            column.refuse(int(np.argmax(words == word)), problem)
    cut_off = table.ends_abruptly and column is table.columns[-1] and counts[words[-1]] == 1
    if cut_off and any(word.startswith(words[-1]) for word in counts if word != words[-1]):
        column.refuse(-1, "is the start of another label: the file seems cut off.")


def _why_no_number(table: Table, column: Column, position: int) -> str:
    word = column.words[position]
    if not np.isnan(column.values[position]):
        return "is not a finite 32-bit number."
    if is_numeral(word):
        return f"has another decimal mark than expected. Pass {spell(decimal=',')} or correct it."
    markers = [marker for other in table.columns for marker in other.found_markers]
    missing = list(dict.fromkeys([*(column.missing or markers), word]))
    advice = f"Correct it, or pass {spell(missing=missing)} if it stands for a missing value."
    if position == 0 and not table.has_header:
        advice += f" If that row is the header, pass {spell(header=True)}."
    elif position == 0:
        advice += " If that row holds units or a second header, delete it."
    return f"is not a number. {advice}"


def _open_test(path: Path, given: Format, table: Table) -> Table:
    if not table.has_header:
        given = dataclasses.replace(given, header=False)
    names = {column.name.lower() for column in table.columns if _is_word(column.name)}
    try:
        return open_table(path, given, names)
    except DataError as error:
        raise DataError(f"The test file, {path}: {error}") from None


def _extend(columns: list[Column], table: Table, other: Table, path: str) -> list[Column]:
    """The columns with the test file's rows below them. Those follow the training file's kinds."""
    widths = [part.columns[-1].number for part in (table, other)]
    if not other.has_header and widths[0] != widths[1]:
        raise DataError(f"The test file, {path}, has {widths[1]} columns instead of {widths[0]}.")
    found = {c.title if other.has_header else c.number: c.cells for c in other.columns}
    empty = pd.Series(np.nan, other.rows)
    extended = []
    for column in columns:
        if other.has_header and column.title not in found:
            raise DataError(
                f"The test file, {path}, has no column {column.title!r}. It needs every feature "
                "and the label. For rows without labels, use predict."
            )
        cells = found.get(column.title if other.has_header else column.number, empty)
        decimal = table.decimal or other.decimal
        new = Column(cells, column.number, column.name, decimal, column.markers)
        if not column.is_words and (position := new.first_fault()) is not None:
            try:
                new.refuse(position, _why_no_number(other, new, position))
            except DataError as error:
                raise DataError(f"The test file, {path}: {error}") from None
        extended.append(column.followed_by(new))
    return extended


def _note_unlabelled(labels: list[Column], unlabelled: np.ndarray, in_test: np.ndarray) -> str:
    for part, name in ((~in_test, "table"), (in_test, "test file")):
        if part.any() and unlabelled[part].all():
            raise DataError(f"No row of the {name} has a label in {labels[0].title!r}.")
    rows = labels[0].cells.index[unlabelled]
    shown = ", ".join(map(str, rows[:5])) + ", …" * (len(rows) > 5)
    s = "s" * (len(rows) > 1)
    note = f"Left out {len(rows):,} row{s} with no label (row{s} {shown})."
    if labels[0].is_words and labels[0].found_markers:
        note += f" If {labels[0].found_markers[0]!r} is a class, pass {spell(missing=[])}."
    return note


def _encode_labels(
    labels: list[Column], task: TaskName | None, in_test: np.ndarray
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    first, classes = labels[0], None
    if len(labels) > 1:
        for column in (column for column in labels if column.is_words):
            raise DataError(
                f"Several label columns must hold numbers, but {column.title!r} has words."
            )
        y = np.column_stack([column.values for column in labels])
        if task != "regression" and is_one_hot(y):
            classes = [column.title for column in labels]
        elif task != "regression" and np.isin(y, (0, 1)).all():
            row = first.cells.index[np.argmax(y.sum(axis=1) != 1)]
            raise DataError(
                f"One-hot labels have a single 1 in each row, but row {row} does not. Correct it, "
                f"or pass {spell(task='regression')} to predict each column."
            )
    elif first.is_words:  # A test file may spell the classes a little differently.
        usual = {spelling_key(word): word for word in first.words[::-1]}
        y = np.array([usual[spelling_key(word)] for word in first.words])
    else:
        is_boolean = set(first.levels) <= {0, 1} and first.words[0].lower() in ("true", "false")
        y = first.values.astype(bool) if is_boolean else first.values
    given = {"train": y[~in_test]} | ({"test": y[in_test]} if in_test.any() else {})
    encoded, names = encode_labels(given, classes, task)
    y = np.concatenate(list(encoded.values()))
    return y, names


def _comparable(columns: list[Column]) -> np.ndarray:
    """Numbers that are equal where the cells are, to find copies before anything is filled in."""
    # Words count from 2, so that they never pass for a truth table's bits.
    return np.column_stack(
        [pd.factorize(c.words)[0] + 2.0 if c.is_words else c.values for c in columns]
    )


def _default_kept(
    x: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray, split_copies: bool
) -> np.ndarray:
    """The positions that `Dataset.holdout` keeps by default."""
    splits = {"train": (x[train], y[train]), "test": (x[test], y[test])}
    groups = find_copies(splits, split_copies=split_copies)["train"]
    return hold_out(groups, y[train], 0 if is_truth_table(x[train]) else VALIDATION_SHARE)[0]


def _encode(
    blank: TableEncoding, features: list[Column], y: np.ndarray, train: np.ndarray, fit: np.ndarray
) -> tuple[TableEncoding, np.ndarray, list[str]]:
    """Learn the encoding from the positions ``fit`` of the rows ``train``, and apply it to all."""
    fitted = {column: ColumnEncoding.fit(column, train[fit]) for column in features}
    used = {column: own for column, own in fitted.items() if own is not None}
    if not used:
        raise DataError("The training rows have no value in any column of features.")
    encoding = dataclasses.replace(blank, columns=tuple(used.values()))
    check_size("The table's inputs", 16 * len(y) * len(encoding.features))
    x = encoding.encode_columns(list(used))
    x = x if needs_float64(x[train]) else x.astype(np.float32)
    notes = encoding.notes(list(used), x)
    if empty := [repr(column.title) for column in features if column not in used]:
        notes.append(f"Left out {', '.join(empty)}: no training row has a value there.")
    return encoding, x, notes
