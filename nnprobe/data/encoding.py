"""How a table's columns become a network's inputs. A saved run keeps it, to read new rows alike."""

import dataclasses
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from nnprobe.data.labels import natural_order
from nnprobe.errors import DataError, warn_of_data

if TYPE_CHECKING:  # Only tables need pandas, so it is imported where they are read.
    import pandas as pd

    from nnprobe.data.cells import Column

Kind = Literal["number", "words", "date"]


@dataclass(frozen=True)
class ColumnEncoding:
    """One column of a table.

    Attributes:
        name: Its heading, or ``"column 3"`` if it has none.
        number: Its place in the file, from 1.
        fill: What a missing value becomes: the training rows' median, or their commonest category.
            With None, a missing value is refused.
        categories: The words that each have an input, or None for numbers and dates.
        is_date: Whether it holds dates, whose input is the days since 1970.
    """

    name: str
    number: int
    fill: Any = None
    categories: tuple[str, ...] | None = None
    is_date: bool = False

    @property
    def features(self) -> tuple[str, ...]:
        """The names of its inputs."""
        if self.categories is None:
            return (self.name,)
        return tuple(f"{self.name}: {category}" for category in self.categories)

    @property
    def kind(self) -> Kind:
        """How its cells are read."""
        return "date" if self.is_date else "number" if self.categories is None else "words"

    @classmethod
    def fit(cls, column: "Column", kind: Kind, rows: np.ndarray) -> "ColumnEncoding | None":
        """Learn the encoding from the training ``rows``. None if they have no value."""
        rows = rows[~column.gaps[rows]]
        if not len(rows):
            return None
        if kind != "words":
            values = column.days() if kind == "date" else column.values
            median = float(np.median(values[rows]))
            return cls(column.title, column.number, median, is_date=kind == "date")
        counts = Counter(column.words[rows])
        categories = tuple(natural_order(counts))
        return cls(column.title, column.number, max(categories, key=counts.__getitem__), categories)

    def encode(self, column: "Column") -> np.ndarray:
        """The column's inputs, as ``(row, input)``."""
        if self.fill is None and column.gaps.any():
            column.refuse(int(column.gaps.argmax()), "is missing, and this run cannot fill it in.")
        if self.categories is None:
            values = column.days() if self.is_date else column.numbers()
            return np.where(column.gaps, self.fill or 0.0, values)[:, None]
        fill = self.categories.index(self.fill)
        positions = np.where(column.gaps, fill, column.match(self.categories))
        return positions[:, None] == np.arange(len(self.categories))


@dataclass(frozen=True)
class TableEncoding:
    """How a table's rows become inputs. `Dataset.encoding` and `Network.encoding` hold one.

    A column of numbers or dates is one input. One of words has an input for each word of the
    training rows, which is 1 in the rows with that word. Any other word leaves all of them 0.

    Attributes:
        columns: The columns that give inputs, in the inputs' order.
        width: How many columns the file had, with the label and those left out.
        labels: The numbers, from 1, of the label's columns.
        has_header: Whether the file named its columns.
        missing: The words that stand for a missing value, besides an empty cell. None for the
            usual ones.
        decimal: The file's decimal mark, if it showed one.
        label: The heading of the label's column, if that is one column and has one.
        untrained: The positions of the inputs for which no training row has a value, as may happen
            in a subset. They are always 0.

    Example:
        >>> import pandas as pd
        >>> birds = pd.DataFrame({"site": ["east", "west"] * 10, "mass": np.arange(20) / 4})
        >>> birds.assign(species=["tit"] * 10 + ["jay"] * 10).to_csv("birds.csv", index=False)
        >>> encoding = nnp.load_dataset("birds.csv").encoding
        >>> encoding.features
        ('site: east', 'site: west', 'mass')
        >>> encoding.encode(pd.DataFrame({"mass": [1.5], "site": ["west"]})).tolist()
        [[0.0, 1.0, 1.5]]
    """

    columns: tuple[ColumnEncoding, ...]
    width: int
    labels: tuple[int, ...] = ()
    has_header: bool = True
    missing: tuple[str, ...] | None = None
    decimal: str | None = None
    label: str | None = None
    untrained: tuple[int, ...] = ()

    @classmethod
    def of_numbers(cls, names: Sequence[str]) -> "TableEncoding":
        """The encoding for a network that has none, such as one trained on arrays."""
        columns = tuple(ColumnEncoding(name, number) for number, name in enumerate(names, 1))
        has_header = not all(re.fullmatch(r"column \d+", name) for name in names)
        return cls(columns, len(names), has_header=has_header)

    @property
    def features(self) -> tuple[str, ...]:
        """The names of all inputs."""
        return tuple(name for column in self.columns for name in column.features)

    @property
    def spans(self) -> dict[str, range]:
        """The positions of each column's inputs, by the column's name."""
        spans, start = {}, 0
        for column in self.columns:
            spans[column.name] = range(start, start := start + len(column.features))
        return spans

    def encode(self, table: "pd.DataFrame") -> np.ndarray:
        """Turn new rows into inputs. A `DataWarning` counts filled gaps and unseen categories.

        Args:
            table: Its columns are found by name, and others are passed over. Without names they
                are in the file's order, with or without the label.

        Returns:
            ``float64`` inputs of shape ``(row, feature)``.
        """
        from nnprobe.data.cells import tidy

        names = [tidy(name) for name in table.columns]
        if names == list(self.features) and names != list(self.spans):  # Inputs already.
            return table.to_numpy(np.float64)
        columns = self.find_columns(table)
        x = self.encode_columns(columns)
        for note in self.notes(x, np.column_stack([column.gaps for column in columns])):
            warn_of_data(note)
        return x

    def find_columns(self, table: "pd.DataFrame") -> list["Column"]:
        """The cells of a table for each of ``self.columns``."""
        from nnprobe.data.cells import MISSING, Column, tidy

        names, columns = [tidy(name) for name in table.columns], []
        for column, position in zip(self.columns, self._positions(table, names), strict=True):
            usual = [word for word in MISSING if word not in (column.categories or ())]
            missing = usual if self.missing is None else self.missing
            name = names[position] if table.columns.dtype.kind != "i" else ""
            columns.append(
                Column(table.iloc[:, position], position + 1, name, self.decimal, missing)
            )
        return columns

    def encode_columns(self, columns: Sequence["Column"]) -> np.ndarray:
        """The inputs for the cells that `find_columns` gives."""
        parts = [each.encode(cells) for each, cells in zip(self.columns, columns, strict=True)]
        x = np.concatenate(parts, axis=1, dtype=np.float64)
        x[:, self.untrained] = 0
        return x

    def refit(self, x: np.ndarray, gaps: np.ndarray) -> "TableEncoding":
        """The encoding with the same inputs, learned from other rows that this one has encoded."""
        columns, untrained = [], list[int]()
        for column, span, is_gap in zip(self.columns, self.spans.values(), gaps.T, strict=True):
            known, fill = x[~is_gap, span.start : span.stop], column.fill
            if column.categories is not None:
                counts = np.count_nonzero(known, axis=0)
                fill = column.categories[counts.argmax()]
                untrained += [span[i] for i in np.flatnonzero(counts == 0)]
            elif not len(known):
                untrained += span
            elif abs((median := np.median(known)) - fill) > 2 * abs(np.spacing(median)):
                fill = float(median)  # Otherwise the two differ only in the rounding of x.
            columns.append(dataclasses.replace(column, fill=fill))
        return dataclasses.replace(self, columns=tuple(columns), untrained=tuple(untrained))

    def refill(self, x: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Rows that were encoded before `refit`, as this encoding gives them."""
        x = x.copy()
        for column, span, is_gap in zip(self.columns, self.spans.values(), gaps.T, strict=True):
            x[is_gap, span.start : span.stop] = (
                np.equal(column.categories, column.fill) if column.categories else column.fill
            )
        x[:, self.untrained] = 0
        return x

    def unfill(self, x: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """The inputs with NaN in place of the values that were filled in."""
        widths = [len(column.features) for column in self.columns]
        return np.where(np.repeat(gaps, widths, axis=1), np.nan, x)

    def notes(self, x: np.ndarray, gaps: np.ndarray) -> list[str]:
        """Sentences on the values that were filled in, and on the unknown words, in inputs."""
        filled = dict(zip(self.spans, gaps.sum(axis=0).tolist(), strict=True))
        unseen = {
            column.name: int((~x[:, span.start : span.stop].any(axis=1)).sum())
            for column, span in zip(self.columns, self.spans.values(), strict=True)
            if column.categories
        }
        notes = []
        if total := sum(filled.values()):
            notes.append(
                f"Filled in {total:,} missing value{'s' * (total > 1)} with the training rows' "
                f"median or commonest category: {_counted(filled)}."
            )
        if total := sum(unseen.values()):
            notes.append(
                f"Found {total:,} word{'s' * (total > 1)} that no training row has: "
                f"{_counted(unseen)}. Such a word sets all of its column's inputs to 0."
            )
        return notes

    def _positions(self, table: "pd.DataFrame", names: list[str]) -> list[int]:
        """Where each of ``self.columns`` is in a table."""
        places = list(map(column_places(names), self.spans))
        absent = [name for name, place in zip(self.spans, places, strict=True) if place is None]
        if not absent and len(set(places)) == len(places):
            return [place for place in places if place is not None]
        if self.has_header and table.columns.dtype.kind != "i":
            absent = absent or [name for name in self.spans if name not in names]
            raise DataError(
                f"The table lacks {len(absent):,} of the columns that were trained on: "
                f"{', '.join(map(repr, absent[:12]))}. It has {', '.join(map(repr, names[:12]))}."
            )
        numbers = [column.number for column in self.columns]
        if len(names) == self.width:
            return [number - 1 for number in numbers]
        if len(names) == self.width - len(self.labels):
            return [n - 1 - sum(label < n for label in self.labels) for n in numbers]
        if len(names) == len(numbers):
            return list(range(len(numbers)))
        raise DataError(
            f"Expected the {self.width:,} columns of the training table, with or without the "
            f"label, but found {len(names):,}."
        )

    def to_json(self) -> dict[str, Any]:
        """Plain values, for `from_json`."""
        return json.loads(json.dumps(dataclasses.asdict(self)))

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "TableEncoding":
        """The encoding that `to_json` described."""
        columns = tuple(ColumnEncoding(**_frozen(column)) for column in values["columns"])
        return cls(**_frozen({**values, "columns": columns}))


def column_places(names: Sequence[str]) -> Callable[[str], int | None]:
    """A function from a name to its position among ``names``, if need be in another letter case."""
    exact, folded = defaultdict(list), defaultdict(list)
    for position, name in enumerate(names):
        exact[name].append(position)
        folded[name.casefold()].append(position)

    def place(name: str) -> int | None:
        found = exact[name] or folded[name.casefold()]
        if len(found) > 1:
            raise DataError(f"The table has {len(found)} columns called {name!r}.")
        return found[0] if found else None

    return place


def _counted(counts: Mapping[str, int]) -> str:
    found = [f"{count:,} in {name!r}" for name, count in counts.items() if count]
    return ", ".join(found[:12]) + f" and others in {len(found) - 12:,} columns" * (len(found) > 12)


def _frozen(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in values.items()}
