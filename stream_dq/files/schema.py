"""The shape of a table that we write: its name, and its columns with their types."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

Row = Sequence[object]
"""A cell for each column. None and empty text both mean that there is no value."""


class Type(Enum):
    TEXT = auto()
    RECORD_ID = auto()
    """Text, which a data frame gives back as whole numbers if the caller's ids were such."""
    INTEGER = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    # A golden value is text in its row, since it may be invalid or partial. These say what the
    # text should be, and the writers of typed tables convert it.
    DATE = auto()
    NUMBER = auto()
    FLAG = auto()
    LIST = auto()


class Column(NamedTuple):
    name: str
    type: Type = Type.TEXT


class Schema(NamedTuple):
    name: str
    columns: Sequence[Column]
    key: tuple[str, ...] = ()
    """The columns that name a row, if any do. A database makes them the primary key."""

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]
