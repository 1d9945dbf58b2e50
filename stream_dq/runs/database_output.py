"""A result as tables in a database. Import this only once a URL is given."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from stream_dq.files.database import Database
from stream_dq.files.database_writing import OwnTable, progress_table, take_turn
from stream_dq.files.schema import Schema
from stream_dq.runs.outputs import Output, Write


class DatabaseOutput(Output):
    """One transaction replaces the rows of all the tables."""

    def __init__(self, database: Database, spec_name: str) -> None:
        self._database, self._spec_name = database, spec_name

    def takes(self, table: str) -> bool:
        return table != "clusters"  # In its place is `membership`, which the sink can keep current.

    @contextmanager
    def writing(self, schemas: Sequence[Schema]) -> Iterator[Write]:
        tables = {each.name: OwnTable(self._database, self._spec_name, each) for each in schemas}
        with self._database, self._database.transaction() as connection:
            take_turn(connection, self._spec_name)
            for table in tables.values():
                table.prepare(connection)
                table.clear(connection)
            # A sink's offsets no longer stand for these rows.
            if (progress := progress_table(self._database, self._spec_name)).exists(connection):
                progress.clear(connection)
            yield lambda name, rows: tables[name].insert(connection, rows)
