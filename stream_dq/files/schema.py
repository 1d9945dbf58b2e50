"""The shape of a table that we write: its name, and its columns with their types."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from enum import Enum, auto
from typing import Any, NamedTuple

from msgspec import json

Row = Sequence[object]
"""A cell for each column. None and empty text both mean that there is no value."""
Convert = Callable[[Any], object]
"""Raises ValueError for a value that does not fit."""

UNTYPED = "untyped_values"
"""The column that keeps the values which do not fit their own columns' types."""


class Type(Enum):
    TEXT = auto()
    RECORD_ID = auto()
    """Text, which a data frame gives back as whole numbers if the caller's ids were such."""
    INTEGER = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    DATE = auto()
    DECIMAL = auto()
    LIST = auto()
    """Of texts."""


class Column(NamedTuple):
    name: str
    type: Type = Type.TEXT
    parse: Convert | None = None
    """If given, the cells are text, which this turns into the type. A golden value is such: it may
    be invalid or partial, and CSV and data frames show it as it is."""


class Schema(NamedTuple):
    name: str
    columns: Sequence[Column]
    key: tuple[str, ...] = ()
    """The columns that name a row, if any do. A database makes them the primary key."""
    spec_name: str = ""
    """Whose result it is. A database holds those of several specs, so it names tables for them."""

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]


class TypedRows:
    """Rows as a typed table holds them.

    A text that does not fit its column, such as the date "circa 1958", leaves that cell empty. It
    is kept in one further column, as a JSON object by column name.
    """

    def __init__(self, schema: Schema, adapters: Mapping[Type, Convert]) -> None:
        """`adapters` turn values into those that the writer can store."""
        self.columns = list(schema.columns)
        self._has_untyped = any(column.parse for column in self.columns)
        self._steps: list[tuple[int, str, Convert]] = []
        for place, column in enumerate(self.columns):
            if convert := _in_turn(column.parse, adapters.get(column.type)):
                self._steps.append((place, column.name, convert))
        if self._has_untyped:
            name = UNTYPED
            while name in schema.header:
                name = f"_{name}"
            self.columns.append(Column(name))

    def convert(self, rows: Iterable[Row]) -> list[list[Any]]:
        return list(map(self._convert, rows))

    def _convert(self, row: Row) -> list[Any]:
        cells = [None if cell == "" else cell for cell in row]
        untyped = {}
        for place, name, convert in self._steps:
            if cells[place] is not None:
                try:
                    cells[place] = convert(cells[place])
                except ValueError:
                    cells[place], untyped[name] = None, cells[place]
        if self._has_untyped:
            cells.append(json.encode(untyped).decode() if untyped else None)
        return cells


def _in_turn(first: Convert | None, second: Convert | None) -> Convert | None:
    if first and second:
        return lambda value: second(first(value))
    return first or second


def exact_float(number: Decimal) -> float:
    """For a writer that has no decimal type. It must not round a long account number."""
    near = float(number)
    if Decimal(repr(near)) != number:
        raise ValueError("too many digits")
    return near
