"""A result as tables in a database. Import this only once a URL is given."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from stream_dq.errors import InputError
from stream_dq.files.database import Database
from stream_dq.files.database_writing import OwnTable, progress_table, table_name, take_turn
from stream_dq.files.schema import Schema
from stream_dq.files.table import DatabaseTable
from stream_dq.files.writing import refuse_overwriting
from stream_dq.runs.export import RESULTS
from stream_dq.runs.outputs import Output, Write


class DatabaseOutput(Output):
    """One transaction replaces the rows of all the tables."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def __str__(self) -> str:
        return self._database.address

    def takes(self, table: str) -> bool:
        return table != "clusters"  # In its place is `membership`, which the sink can keep current.

    def place(self, spec_name: str, table: str) -> str:
        return table_name(spec_name, "membership" if table == "clusters" else table)

    def check(self, schemas: Sequence[Schema], inputs: Sequence[object]) -> None:
        database = self._database
        # A table of the same database is no obstacle, unless it is one that is replaced.
        replaced = {self.place(each.spec_name, each.name) for each in schemas}
        for each in inputs:
            if isinstance(each, DatabaseTable) and each.table in replaced and self._holds(each):
                raise InputError(
                    f"{each} is an input of this command, and its output would overwrite it. "
                    "Give the spec another name."
                )
        if database.file:
            refuse_overwriting([each for each in inputs if isinstance(each, Path)], [database.file])
            if not database.file.exists():
                return
        with database, database.reading() as connection:
            for schema in schemas:
                OwnTable(database, schema.spec_name, schema).exists(connection)

    @contextmanager
    def writing(self, schemas: Sequence[Schema]) -> Iterator[Write]:
        spec_name = schemas[0].spec_name
        tables = {each.name: OwnTable(self._database, spec_name, each) for each in schemas}
        with self._database, self._database.transaction() as connection:
            take_turn(connection, spec_name)
            for table in tables.values():
                table.prepare(connection)
                table.clear(connection)
            clear_other_tables(self._database, connection, spec_name, tables)
            # A sink's offsets no longer stand for these rows.
            if (progress := progress_table(self._database, spec_name)).exists(connection):
                progress.clear(connection)
            yield lambda name, rows: tables[name].insert(connection, rows)

    def _holds(self, table: DatabaseTable) -> bool:
        if self._database.file and table.file:
            return self._database.file.resolve() == table.file.resolve()
        return self._database.address == table.database


def clear_other_tables(
    database: Database, connection: sa.Connection, spec_name: str, kept: Collection[str]
) -> None:
    """Empty the tables of an earlier result that are not `kept`.

    Their cluster ids may come to mean others, and no erasure would reach their rows.
    """
    for result in RESULTS:
        if result.name not in kept:
            table = OwnTable(database, spec_name, Schema(result.name, []))
            with suppress(InputError):  # It is not ours.
                if table.exists(connection):
                    table.clear(connection)
