"""Our own tables in a database. Names and values reach SQL only as quoted names and parameters."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import sqlalchemy as sa
from xxhash import xxh32_intdigest

from stream_dq.errors import InputError
from stream_dq.files.database import Database
from stream_dq.files.schema import Column, Convert, Row, Schema, Type, TypedRows, exact_float
from stream_dq.files.sql_text import column_names, indexable_id, short_hash, short_name, without_nul

_COPYING_DRIVER = "psycopg"
_KEYS_AT_ONCE = 1_000
"""In one statement. Every database takes so many parameters."""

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
    the mark goes when the table is dropped, so a later table of that name is safe.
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
            columns[column.name] = sa.Column(
                names[column.name], _TYPES[column.type], key=f"c{place}", quote=True
            )
        self._key = [columns[name] for name in schema.key]
        # In an UPDATE, a parameter that is named for a column would set it.
        self._key_parameters = [f"key{place}" for place in range(len(self._key))]
        # A record's id comes after its source. Any other key starts with a cluster's id.
        key_types = [column.type for column in key_columns]
        self._id_place = key_types.index(Type.RECORD_ID) if Type.RECORD_ID in key_types else 0
        self.table = sa.Table(
            self.name,
            sa.MetaData(),
            *columns.values(),
            sa.PrimaryKeyConstraint(*self._key),
            sa.CheckConstraint("1 = 1", name=self._mark),
            quote=True,
        )

    def exists(self, connection: sa.Connection) -> bool:
        """Raises InputError if something that is not ours has the name."""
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
        self._insert(connection, self._typed.convert(rows))

    def upsert(self, connection: sa.Connection, rows: Iterable[Row]) -> None:
        """A row whose key is there is updated in place, as the user's triggers would expect.

        There must be no other writer. So it can look the keys up first, and copy the new rows in.
        """
        by_key = {}
        for cells in self._typed.convert(rows):
            by_key[tuple(cells[place] for place in self._key_places)] = cells
        changed = []
        for key in self._keys_like(connection, list(by_key)):
            if key in by_key:
                changed.append(by_key.pop(key))
        self._update(connection, changed)
        self._insert(connection, list(by_key.values()))

    def delete(self, connection: sa.Connection, keys: Iterable[Row]) -> None:
        """Each key has a cell for each column of the schema's `key`."""
        if cells := self._typed_keys.convert(keys):
            parameters = [dict(zip(self._key_parameters, key, strict=True)) for key in cells]
            connection.execute(self.table.delete().where(*self._key_tests()), parameters)

    def _keys_like(
        self, connection: sa.Connection, keys: Sequence[Row]
    ) -> Iterator[tuple[Any, ...]]:
        """The stored keys that equal one of these up to its id. The index finds them quickly."""
        at = self._id_place
        groups: dict[tuple[object, ...], dict[object, None]] = {}
        for key in keys:
            groups.setdefault(tuple(key[:at]), {})[key[at]] = None
        for start, group in groups.items():
            same_start = [
                column == cell for column, cell in zip(self._key[:at], start, strict=True)
            ]
            ids = iter(group)
            while some := list(islice(ids, _KEYS_AT_ONCE)):
                query = sa.select(*self._key).where(*same_start, self._key[at].in_(some))
                yield from map(tuple, connection.execute(query))

    def _update(self, connection: sa.Connection, rows: Sequence[Row]) -> None:
        names = list(self.table.columns.keys())
        for place, name in zip(self._key_places, self._key_parameters, strict=True):
            names[place] = name
        if rows:
            parameters = [dict(zip(names, row, strict=True)) for row in rows]
            connection.execute(self.table.update().where(*self._key_tests()), parameters)

    def _key_tests(self) -> list[sa.ColumnElement[bool]]:
        pairs = zip(self._key, self._key_parameters, strict=True)
        return [column == sa.bindparam(name) for column, name in pairs]

    def _insert(self, connection: sa.Connection, rows: Sequence[Row]) -> None:
        if rows and connection.dialect.driver == _COPYING_DRIVER:
            self._copy(connection, rows)
        elif rows:
            keys = self.table.columns.keys()
            connection.execute(
                self.table.insert(), [dict(zip(keys, row, strict=True)) for row in rows]
            )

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
