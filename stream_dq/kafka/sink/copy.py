"""The sink's side of the database: the tables, and how far they have followed their topics.

The progress is one row of the table `dq_sink`, written in the transaction of the rows that it
stands for. The row also names the one sink that may write. Another sink takes over by putting its
own name there, and `--out URL` deletes the row when it replaces the tables' contents.
"""

import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import sqlalchemy as sa
from msgspec import Struct, json

from stream_dq.events import GoldenColumn
from stream_dq.files.database import Database
from stream_dq.files.database_writing import OwnTable, progress_table, take_turn
from stream_dq.kafka.tables import KeyedTable
from stream_dq.runs.database_output import clear_other_tables


class Progress(Struct):
    """Of one table."""

    topic_id: str
    offsets: dict[int, int]
    read_until: float
    """Whatever is unread was written after this time."""
    tombstone_seconds: float | None
    """How long the topic kept tombstones then, if it told."""


class _Stored(Struct):
    tables: dict[str, Progress] = {}
    golden_columns: list[GoldenColumn] = []


class OvertakenError(Exception):
    """Another sink, or `--out URL`, has written the tables since this one took them."""


class Copy:
    def __init__(
        self,
        database: Database,
        name: str,
        tables: Mapping[str, KeyedTable],
        golden_columns: list[GoldenColumn],
    ) -> None:
        self.progress: dict[str, Progress] = {}
        """A table that is not here must be filled from its topic's beginning."""
        self._database, self._name, self._keyed = database, name, tables
        self._tables = {
            kind: OwnTable(database, name, each.schema) for kind, each in tables.items()
        }
        self._stored = progress_table(database, name)
        self._golden_columns = golden_columns
        self._holder = uuid.uuid4().hex

    @contextmanager
    def taking_over(self) -> Iterator[sa.Connection]:
        """The first transaction. It reads the progress, and brings the columns up to date."""
        with self._database.transaction() as connection:
            take_turn(connection, self._name)
            self._stored.prepare(connection)
            row = connection.execute(self._stored.table.select()).first()
            stored = json.decode(row[1], type=_Stored) if row else _Stored()
            self.progress = {k: each for k, each in stored.tables.items() if k in self._tables}
            if _are_read_otherwise(stored.golden_columns, self._golden_columns):
                self.progress.pop("golden", None)
            clear_other_tables(self._database, connection, self._name, self._tables)
            for kind, table in self._tables.items():
                if not table.prepare(connection):
                    self.progress.pop(kind, None)
            yield connection
            self._save(connection)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Any later one. After an error, `progress` is wrong, so make a new copy."""
        with self._database.transaction() as connection:
            take_turn(connection, self._name)
            row = connection.execute(self._stored.table.select()).first()
            if not row or row[0] != self._holder:
                raise OvertakenError
            yield connection
            self._save(connection)

    def clear(self, connection: sa.Connection, kind: str) -> None:
        self._tables[kind].clear(connection)

    def write(
        self, connection: sa.Connection, kind: str, values: Mapping[bytes, bytes | None]
    ) -> Counter[str]:
        """Count the rows that were written and deleted."""
        keyed, table = self._keyed[kind], self._tables[kind]
        gone = [keyed.key(key) for key, value in values.items() if value is None]
        rows = [keyed.row(value) for value in values.values() if value is not None]
        table.delete(connection, gone)
        table.upsert(connection, rows)
        return Counter(written=len(rows), deleted=len(gone))

    def _save(self, connection: sa.Connection) -> None:
        stored = json.encode(_Stored(self.progress, self._golden_columns)).decode()
        self._stored.clear(connection)
        self._stored.insert(connection, [(self._holder, stored)])


def _are_read_otherwise(before: list[GoldenColumn], after: list[GoldenColumn]) -> bool:
    """A rebuild publishes only golden records whose text differs, not those whose cells do."""
    earlier = {column.name: column for column in before}
    return any(earlier.get(column.name, column) != column for column in after)


def stored_progress(database: Database, name: str) -> object:
    """A value that changes with each transaction of a running sink."""
    table = progress_table(database, name)
    with database.reading() as connection:
        return table.exists(connection) and connection.execute(table.table.select()).first()
