"""How a table's columns become a network's inputs. A saved run keeps it, to read new rows alike."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nnprobe.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

MISSING = ("NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "?")


@dataclass(frozen=True)
class ColumnEncoding:
    """One column of a table.

    Attributes:
        name: Its heading, or ``"column 3"`` if it has none.
        number: Its place in the file, from 1.
        fill: What a missing value becomes: the training rows' median, or their commonest category.
        categories: The words that each have an input, or None for a column of numbers.
    """

    name: str
    number: int
    fill: float | str
    categories: tuple[str, ...] | None = None

    @property
    def features(self) -> tuple[str, ...]:
        """The names of its inputs."""
        if self.categories is None:
            return (self.name,)
        return tuple(f"{self.name}: {category}" for category in self.categories)


@dataclass(frozen=True)
class TableEncoding:
    """The way from a table's rows to inputs, as `Dataset.encoding` and `Network.encoding` hold it.

    A column of numbers is one input. A column of words has an input for each word of the training
    rows, which is 1 in the rows with that word. Any other word leaves all of them 0.

    Attributes:
        columns: The columns that give inputs, in the inputs' order.
        width: How many columns the file had, with the label and those left out.
        labels: The numbers, from 1, of the label's columns.
        has_header: Whether the file named its columns.
        missing: The words that stand for a missing value, besides an empty cell.
        decimal: The file's decimal mark.
    """

    columns: tuple[ColumnEncoding, ...]
    width: int
    labels: tuple[int, ...] = ()
    has_header: bool = True
    missing: tuple[str, ...] = MISSING
    decimal: str = "."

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
        """The rows of a pandas table as ``float64`` inputs. Other columns are passed over."""
        absent = [column.name for column in self.columns if column.name not in table]
        if absent:
            raise DataError(f"The table lacks the columns {absent}.")
        parts = []
        for column in self.columns:
            cells = table[column.name].mask(table[column.name].isin(self.missing))
            cells = cells.fillna(column.fill).to_numpy()[:, None]
            parts.append(cells if column.categories is None else cells == column.categories)
        return np.hstack(parts).astype(np.float64)

    def to_json(self) -> dict[str, Any]:
        """Plain values, for `from_json`."""
        return _plain(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "TableEncoding":
        """The encoding that `to_json` described."""
        columns = tuple(ColumnEncoding(**_frozen(column)) for column in values["columns"])
        return cls(**_frozen(values) | {"columns": columns})


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _frozen(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in values.items()}
