"""What every file format becomes: named columns and rows of text, read in bounded memory."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from msgspec import Struct

from stream_dq.records import Origin, Reject
from stream_dq.reporting import Warn

MAX_COLUMNS = 1000


class Row(Struct, gc=False):
    line: int
    fields: dict[str, str]
    given: Collection[str] | None = None
    """The keys that a JSON object had itself, before it got the file's other columns as blanks."""


@dataclass
class Table:
    """Can be iterated once. In JSON, `columns` grows if a later record brings a new key."""

    name: str
    columns: list[str]
    rows: Iterator[Row | Reject]
    key: str | None = None
    """The column that holds a database's primary key, and so by default the ids."""
    may_name_sources: bool = True
    """False if that key alone names a row. A column called "source" then holds ordinary data."""

    def __iter__(self) -> Iterator[Row | Reject]:
        return self.rows


@dataclass(frozen=True)
class MemoryTable:
    """Stands where a file would. Its name is also the source of its records."""

    name: str
    open: Callable[[Warn], Table]
    size: int
    """About as many bytes as the file would have."""

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class DatabaseTable:
    """Stands where a file would. `urls.input_from` makes one."""

    name: str
    """The source of its records."""
    table: str
    schema: str | None
    database: str
    """Its address, for messages. Unlike `url`, it holds no password."""
    file: Path | None
    """That of a SQLite database."""
    url: str = field(repr=False)

    def __str__(self) -> str:
        source = "" if self.name == self.table else f"{self.name}="
        schema = f"{self.schema}." if self.schema else ""
        return f"{self.database}#{source}{schema}{self.table}"


Input = Path | MemoryTable | DatabaseTable


def file_of(input: object) -> Path | None:
    """The file that an input is read from, which no output may replace."""
    if isinstance(input, DatabaseTable):
        return input.file
    return input if isinstance(input, Path) else None


def reject(name: str, line: int, text: str, reason: str) -> Reject:
    return Reject(Origin(name, line, value=text.rstrip("\r\n").encode()), reason)


MAX_LINE = 1_000_000
TOO_LONG = f"the line is over {MAX_LINE:,} characters long"
_KEPT = 1000


class LongLine(str):
    """The start of a line that is too long to hold."""


def bounded_lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE + 2):
        if len(line) <= MAX_LINE or len(line.rstrip("\r\n")) <= MAX_LINE:
            yield line
            continue
        yield LongLine(line[:_KEPT])
        while line and not line.endswith(("\n", "\r")):
            line = text.readline(MAX_LINE)
