"""Our own tables in a database. Names and values reach SQL only as quoted names and parameters."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from msgspec import json
from sqlalchemy.dialects import postgresql, sqlite
from xxhash import xxh32_intdigest

from stream_dq.errors import InputError
from stream_dq.files.database import Database
from stream_dq.files.schema import Column, Convert, Row, Schema, Type, TypedRows, exact_float
from stream_dq.files.sql_text import column_names, indexable_id, short_hash, short_name, without_nul

_COPYING_DRIVER = "psycopg"

_TYPES: Mapping[Type, sa.types.TypeEngine[Any]] = {
    Type.TEXT: sa.Text(),
    Type.RECORD_ID: sa.Text(),
    Type.INTEGER: sa.BigInteger(),
    Type.FLOAT: sa.Double().with_variant(sa.DOUBLE_PRECISION(), "postgresql"),
    Type.BOOLEAN: sa.Boolean(),
    Type.DATE: sa.Date(),
    Type.DECIMAL: sa.Numeric().with_variant(sa.Numeric(asdecimal=False), "sqlite"),
    Type.LIST: sa.JSON(none_as_null=True).with_variant(sa.ARRAY(sa.Text()), "postgresql"),
}


def _sqlite_number(number: Decimal) -> float:
    if abs(number) >= 2**53:  # SQLite turns a whole float into an integer, with other digits.
        raise ValueError("too many digits")
    return exact_float(number)


_ADAPTERS: Mapping[str, Mapping[Type, Convert]] = {
    "postgresql": {
        Type.TEXT: without_nul,
        Type.RECORD_ID: indexable_id,
        Type.LIST: lambda items: list(map(without_nul, items)),
    },
    "sqlite": {Type.DECIMAL: _sqlite_number},
}


def table_name(spec_name: str, table: str) -> str:
    return short_name(f"{spec_name}_{table}")


class OwnTable:
    """One table of a spec's, such as `dq_golden`. Rows are as its schema gives them.

    A check constraint that is always true marks it as ours. Unlike an entry in a list of tables,
    the mark goes when the table is dropped, so a later table of that name is safe. Each of our
    columns has such a mark too, which tells one that the spec has lost from one that a user added.
    """

    def __init__(self, database: Database, spec_name: str, schema: Schema) -> None:
        self.name = table_name(spec_name, schema.name)
        self._address = database.address
        self._mark = "stream_dq_" + short_hash(f"{spec_name} {schema.name}")
        adapters = _ADAPTERS.get(database.kind, {})
        self._typed = TypedRows(schema, adapters)
        self._key_places = [schema.header.index(name) for name in schema.key]
        key_columns = [schema.columns[place] for place in self._key_places]
        self._typed_keys = TypedRows(Schema(schema.name, key_columns), adapters)
        names = column_names([column.name for column in self._typed.columns])
        columns = {}
        for place, column in enumerate(self._typed.columns):
            # The key names the column's parameter in a statement, so it is no text of the user's.
            name = names[column.name]
            columns[column.name] = sa.Column(
                name, _TYPES[column.type], self._marking(name), key=f"c{place}", quote=True
            )
        self._key = [columns[name] for name in schema.key]
        self.table = sa.Table(
            self.name,
            sa.MetaData(),
            *columns.values(),
            sa.PrimaryKeyConstraint(*self._key),
            sa.CheckConstraint("1 = 1", name=self._mark),
            quote=True,
        )

    def exists(self, connection: sa.Connection) -> bool:
        """Raises InputError if something that is not ours has the name, or is among its columns."""
        inspector = sa.inspect(connection)
        where = inspector.default_schema_name
        if not inspector.has_table(self.name, where):
            return False
        marks = [check["name"] for check in inspector.get_check_constraints(self.name, where)]
        if self._mark not in marks:
            raise InputError(
                f'{self._address} has a table "{self.name}" that stream-dq did not make for this '
                "spec, so it is left as it is. Rename or drop it, or give the spec another name."
            )
        for column in inspector.get_columns(self.name, where):
            if self._column_mark(column["name"]) not in marks:
                raise InputError(
                    f'{self._address}: stream-dq did not make the column "{column["name"]}" of '
                    f'"{self.name}", and replacing the rows would lose its values, so the table is '
                    "left as it is. Move that column to a table or a view of your own."
                )
        return True

    def prepare(self, connection: sa.Connection) -> bool:
        """Make the table, or bring its columns up to date. Tell whether its rows were kept.

        The table itself stays if it can, and with it the user's views, grants and indexes.
        """
        if not self.exists(connection):
            self.table.create(connection)
            return False
        dialect = connection.dialect
        held = {}
        for each in sa.inspect(connection).get_columns(self.name):
            held[each["name"]] = each["type"].compile(dialect)
        wanted = {column.name: column.type.compile(dialect) for column in self.table.columns}
        outdated = [name for name in held if held[name] != wanted.get(name)]
        for name in outdated:
            self._alter(
                connection, f"DROP COLUMN {dialect.identifier_preparer.quote_identifier(name)}"
            )
        for column in self.table.columns:
            if column.name in outdated or column.name not in held:
                definition = sa.schema.CreateColumn(column).compile(dialect=dialect)
                self._alter(connection, f"ADD COLUMN {definition}")
        return not any(name in wanted for name in outdated)

    def clear(self, connection: sa.Connection) -> None:
        """Unlike TRUNCATE, this lets others read the old rows until the commit."""
        connection.execute(self.table.delete())

    def insert(self, connection: sa.Connection, rows: Iterable[Row]) -> None:
        cells = self._typed.convert(rows)
        if cells and connection.dialect.driver == _COPYING_DRIVER:
            self._copy(connection, cells)
        elif cells:
            keys = self.table.columns.keys()
            connection.execute(
                self.table.insert(), [dict(zip(keys, row, strict=True)) for row in cells]
            )

    def upsert(self, connection: sa.Connection, rows: Sequence[Row]) -> None:
        """In PostgreSQL and SQLite, a row whose key is there is updated in place."""
        if not rows:
            return
        if connection.dialect.name not in ("postgresql", "sqlite"):
            self.delete(connection, [[row[at] for at in self._key_places] for row in rows])
            self.insert(connection, rows)
            return
        # Two keys may become one as they are adapted, and a statement can write a row only once.
        names, by_key = self.table.columns.keys(), {}
        for cells in self._typed.convert(rows):
            key = tuple(cells[at] for at in self._key_places)
            by_key[key] = dict(zip(names, cells, strict=True))
        if connection.dialect.name == "sqlite":
            connection.execute(self._or_update(sqlite.insert(self.table)), list(by_key.values()))
        else:
            given = self._from_json(json.encode(list(by_key.values())).decode())
            inserting = postgresql.insert(self.table).from_select(names, given)
            connection.execute(self._or_update(inserting))

    def delete(self, connection: sa.Connection, keys: Iterable[Row]) -> None:
        """Each key has a cell for each column of the schema's `key`."""
        cells = self._typed_keys.convert(keys)
        if cells:
            names = [f"key{place}" for place in range(len(self._key))]
            tests = [
                column == sa.bindparam(name) for column, name in zip(self._key, names, strict=True)
            ]
            connection.execute(
                self.table.delete().where(*tests),
                [dict(zip(names, row, strict=True)) for row in cells],
            )

    def _column_mark(self, column: str) -> str:
        return f"{self._mark}_{short_hash(column)}"

    def _marking(self, column: str) -> sa.CheckConstraint:
        """It names the column, so that PostgreSQL drops the two together."""
        quoted = column.replace('"', '""').replace(":", "\\:")  # A colon would begin a parameter.
        return sa.CheckConstraint(f'"{quoted}" IS NULL OR 1 = 1', name=self._column_mark(column))

    def _or_update(self, inserting: postgresql.Insert | sqlite.Insert) -> sa.Insert:
        """This always uses the key's index. A query for the keys might not, while a table fills."""
        others = [column for column in self.table.columns if not column.primary_key]
        changes = {column: inserting.excluded[column.key] for column in others}
        return inserting.on_conflict_do_update(index_elements=self._key, set_=changes)

    def _from_json(self, rows: str) -> sa.Select[Any]:
        """PostgreSQL takes all the rows as one parameter several times as fast as one by one."""
        columns = [sa.column(column.key, column.type) for column in self.table.columns]
        document = sa.cast(sa.literal(rows, sa.Text), sa.JSON)
        records = sa.func.json_to_recordset(document).table_valued(*columns)
        return sa.select(records.render_derived(with_types=True))

    def _alter(self, connection: sa.Connection, change: str) -> None:
        table = connection.dialect.identifier_preparer.format_table(self.table)
        connection.exec_driver_sql(f"ALTER TABLE {table} {change}")

    def _copy(self, connection: sa.Connection, rows: Sequence[Row]) -> None:
        """COPY is several times as fast as INSERT."""
        from psycopg import sql

        columns = sql.SQL(", ").join(sql.Identifier(each.name) for each in self.table.columns)
        statement = sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(self.name), columns)
        driver: Any = connection.connection.driver_connection
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)


def take_turn(connection: sa.Connection, spec_name: str) -> None:
    """Wait until no other transaction that took its turn writes this spec's tables.

    In SQLite all writers take turns anyway.
    """
    if connection.dialect.name == "postgresql":
        lock = sa.literal(xxh32_intdigest(f"stream-dq {spec_name}".encode()), sa.BigInteger)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))


def progress_table(database: Database, spec_name: str) -> OwnTable:
    """Where `stream-dq sink` notes how far the spec's other tables have followed their topics."""
    schema = Schema("sink", [Column("holder"), Column("progress")], ("holder",))
    return OwnTable(database, spec_name, schema)
