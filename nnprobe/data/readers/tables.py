"""Tables as data sets: rows of features, or of pixels as in Kaggle's MNIST, each with a label."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnprobe.data.cells import LEADING_ZERO, Column, is_numeral, number, tidy
from nnprobe.data.dataset import Dataset, Split, name_labels
from nnprobe.data.encoding import ColumnEncoding, Kind, TableEncoding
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
from nnprobe.data.splitting import choose_splits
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

    first, numbers = labels["train"][0], tuple(column.number for column in roles.labels)
    heading = first.name if count == 1 and first.name else None
    width = table.columns[-1].number
    blank = TableEncoding((), width, numbers, table.has_header, markers, table.decimal, heading)
    features = {name: columns[count:] for name, columns in files.items()}
    groups = {n: _group_names(tables[n], grouping, labels[n][0]) for n in files if grouping} or None
    examples = _Examples(
        features, list(roles.features.values()), y, classes, blank, split_copies, groups
    )
    data = examples.dataset(saved if saved is not None and saved.labels else None)
    titles = {column.title for column in roles.names}
    row_names = {
        name: _row_names(tables.get(name, table), titles, rows)
        for name, rows in (data.rows or {}).items()
        if titles
    }
    data = dataclasses.replace(data, notes=(*notes, *data.notes), row_names=row_names or None)
    return name_labels(data, [column.title for column in roles.labels])


class _Inputs(NamedTuple):
    """The inputs of each file's rows, where they had gaps, and how they were made."""

    x: dict[str, np.ndarray]
    gaps: dict[str, np.ndarray] | None = None
    encoding: TableEncoding | None = None


@dataclasses.dataclass(frozen=True)
class _Examples:
    """The feature columns and the labels of the training file, and of the test file if any."""

    features: dict[str, list[Column]]
    kinds: list[Kind]
    y: dict[str, np.ndarray]
    classes: tuple[str, ...] | None
    blank: TableEncoding  # Without its columns.
    split_copies: bool
    groups: dict[str, np.ndarray] | None

    def dataset(self, saved: TableEncoding | None) -> Dataset:
        """Split the rows, and encode them as the default training rows have it."""
        side = image_side(self.features["train"])
        if side is not None:
            inputs = _Inputs({name: pixels(each, side) for name, each in self.features.items()})
        else:  # A first encoding, from all rows, serves only to find the copies.
            inputs = self._encode(self._fit(np.arange(len(self.y["train"]))))
        x, gaps, draft = inputs
        known = {n: draft.unfill(x[n], gaps[n]) for n in x} if draft and gaps else x
        positions, notes = choose_splits(
            {n: (known[n], self.y[n]) for n in x}, self.split_copies, self.groups
        )
        data = self._split(inputs, positions)
        if side is None:
            encoding = saved or self._fit(positions["train"][data.holdout()[0]])
            x, gaps, _ = inputs = self._encode(encoding)
            assert gaps is not None
            notes += encoding.notes(*(np.concatenate(list(each.values())) for each in (x, gaps)))
            used = {column.number for column in encoding.columns}
            if empty := [repr(c.title) for c in self.features["train"] if c.number not in used]:
                notes.append(f"Left out {', '.join(empty)}: no training row has a value there.")
            if not needs_float64(x["train"][positions["train"]]):
                inputs = inputs._replace(x={name: x[name].astype(np.float32) for name in x})
            data = self._split(inputs, positions)
        return dataclasses.replace(data, notes=tuple(notes))

    def _fit(self, rows: np.ndarray) -> TableEncoding:
        pairs = zip(self.features["train"], self.kinds, strict=True)
        columns = tuple(filter(None, (ColumnEncoding.fit(*pair, rows) for pair in pairs)))
        if not columns:
            raise DataError("The training rows have no value in any column of features.")
        return dataclasses.replace(self.blank, columns=columns)

    def _encode(self, encoding: TableEncoding) -> _Inputs:
        check_size("The table's inputs", 24 * len(self.y["train"]) * len(encoding.features))
        numbers = {column.number for column in encoding.columns}
        used = {n: [c for c in each if c.number in numbers] for n, each in self.features.items()}
        x = {name: encoding.encode_columns(columns) for name, columns in used.items()}
        gaps = {name: np.column_stack([c.gaps for c in columns]) for name, columns in used.items()}
        return _Inputs(x, gaps, encoding)

    def _split(self, inputs: _Inputs, positions: dict[str, np.ndarray]) -> Dataset:
        def split(by_file: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {n: by_file.get(n, by_file["train"])[at] for n, at in positions.items()}

        x, y = split(inputs.x), split(self.y)
        rows = split({name: each[0].cells.index.to_numpy() for name, each in self.features.items()})
        return Dataset(
            Split(x["train"], y["train"]),
            Split(x["test"], y["test"]),
            classes=self.classes,
            features=inputs.encoding.features if inputs.encoding else None,
            encoding=inputs.encoding,
            rows={name: tuple(numbers.tolist()) for name, numbers in rows.items()},
            gaps=split(inputs.gaps) if inputs.gaps else None,
            groups=split(self.groups) if self.groups else None,
            split_copies=self.split_copies,
        )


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
        found = []
        for column, kind in kinds.items():
            if (key := column.title if other.has_header else column.number - 1) not in frame:
                raise DataError(
                    f"It has no column {key!r}, and needs every feature and the label. For rows "
                    "without labels, use predict."
                )
            new = Column(frame[key], column.number, column.name, other.decimal, column.markers)
            if kind == "number":
                new.numbers()
            found.append(new)
    except DataError as error:
        raise DataError(f"The test file, {path}: {error}") from None
    return other, found


def _row_names(table: Table, titles: set[str], rows: Sequence[int]) -> tuple[str, ...]:
    at = table.rows.searchsorted(rows)
    parts = [column.words[at] for column in table.columns if column.title in titles]
    return tuple(" · ".join(part[i][:60] for part in parts if part[i]) for i in range(len(rows)))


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
