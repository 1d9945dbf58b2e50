"""A database's table as a table of text, like that of the same rows saved as a file.

One SELECT reads it, so the rows are those of one moment. They arrive a page at a time.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import sqlalchemy as sa

from stream_dq.errors import InputError, RecordError, did_you_mean
from stream_dq.files.database import Database
from stream_dq.files.header import distinct_names
from stream_dq.files.ids import JOINED_KEY, joined_id
from stream_dq.files.objects import nested_table
from stream_dq.files.table import MAX_COLUMNS, DatabaseTable, Row, Table
from stream_dq.files.values import as_text, decode_json, flat_fields
from stream_dq.reporting import Warn

PAGE_ROWS = 1_000
"""Larger pages are no faster, and a row may hold half a megabyte."""

_BINARY = (sa.LargeBinary, sa.BINARY, sa.VARBINARY)

Record = tuple[int, dict[str, Any]]
"""A row's number, from 1, and its cells."""


class _Column(NamedTuple):
    name: str
    type: sa.types.TypeEngine[Any]

    @property
    def is_nested(self) -> bool:
        return isinstance(self.type, sa.JSON | sa.ARRAY)


@contextmanager
def database_table(database: Database, place: DatabaseTable, warn: Warn) -> Iterator[Table]:
    with database, database.reading() as connection:
        columns, key = _describe(connection, place)
        columns = _without_binary(columns, key, place, warn)
        names = distinct_names([column.name for column in columns], str(place))
        name_of = {column.name: name for column, name in zip(columns, names, strict=True)}
        nested = [name_of[column.name] for column in columns if column.is_nested]
        id_columns = [name_of[each] for each in key]
        # As in our own `dq_membership`, where the same id may occur in several sources.
        has_sources = len(key) > 1 and "source" in map(str.casefold, key)
        if has_sources:
            id_columns = [each for each in id_columns if each.casefold() != "source"]
        with _select(connection, place, columns, key) as result:
            records = _records(names, result)
            if len(id_columns) > 1:
                records = _with_joined_key(records, id_columns)
                names, id_columns = [*names, JOINED_KEY], [JOINED_KEY]
            if nested:
                table = nested_table(place.name, names, records, _flattener(nested))
            else:
                table = Table(place.name, list(names), (Row(*record) for record in records))
            if id_columns:
                table.key, table.may_name_sources = id_columns[0], has_sources
            yield table


def _describe(connection: sa.Connection, place: DatabaseTable) -> tuple[list[_Column], list[str]]:
    """Its columns, and the names of those in its primary key."""
    inspector = sa.inspect(connection)
    if not inspector.has_table(place.table, place.schema):
        raise InputError(f"{place}: there is no such table. {_hint(inspector, place)}")
    with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # Unknown types.
        described = inspector.get_columns(place.table, place.schema)
    if len(described) > MAX_COLUMNS:
        raise InputError(f"{place} has {len(described):,} columns. The limit is {MAX_COLUMNS:,}.")
    key = inspector.get_pk_constraint(place.table, place.schema)["constrained_columns"]
    return [_Column(each["name"], each["type"]) for each in described], key


def _hint(inspector: sa.Inspector, place: DatabaseTable) -> str:
    schemas = inspector.get_schema_names()
    for schema in schemas:
        if inspector.has_table(place.table, schema):
            return f'Did you mean "{schema}.{place.table}"?'
    if place.schema and place.schema not in schemas:
        return f'There is no schema "{place.schema}". {did_you_mean(place.schema, schemas)}'
    names = [*inspector.get_table_names(place.schema), *inspector.get_view_names(place.schema)]
    return did_you_mean(place.table, sorted(names))


def _without_binary(
    columns: Sequence[_Column], key: Sequence[str], place: DatabaseTable, warn: Warn
) -> list[_Column]:
    """A photograph cannot be matched, and would take its record past the limit on size."""
    kept = []
    for column in columns:
        if isinstance(column.type, _BINARY) and column.name not in key:
            warn(f'{place.name}: the binary column "{column.name}" is not read.')
        else:
            kept.append(column)
    return kept


def _select(
    connection: sa.Connection, place: DatabaseTable, columns: Sequence[_Column], key: Sequence[str]
) -> sa.CursorResult[Any]:
    """In the key's order, so that the same rows get the same cluster ids each time."""
    # These columns have no types, so that SQLite's values come as they are, whatever was declared.
    untyped: list[sa.ColumnClause[Any]] = [sa.column(_quoted(each.name)) for each in columns]
    table = sa.table(_quoted(place.table), *untyped, schema=place.schema and _quoted(place.schema))
    cells: list[sa.ColumnElement[Any]] = [table.c[column.name] for column in columns]
    if connection.dialect.name == "postgresql":
        # The server's own text is what its CSV export holds. It is quicker to read than Python's
        # types too, and those cannot hold every value, such as the date "infinity".
        connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
        for at, column in enumerate(columns):
            cell = sa.func.to_json(cells[at]) if column.is_nested else cells[at]
            cells[at] = sa.cast(cell, sa.Text)
    labelled = [cell.label(f"c{at}") for at, cell in enumerate(cells)]
    query = sa.select(*labelled).order_by(*(table.c[name] for name in key))
    return connection.execute(query.execution_options(yield_per=PAGE_ROWS))


def _quoted(name: str) -> str:
    return sa.quoted_name(name, quote=True)


def _records(names: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[Record]:
    for number, row in enumerate(rows, 1):
        texts = [cell if type(cell) is str else _text(cell) for cell in row]
        yield number, dict(zip(names, texts, strict=True))


def _text(cell: object) -> str:
    if cell is None:
        return ""
    try:
        return as_text(cell)
    except RecordError:  # Bytes that are not text, such as a UUID's, as PostgreSQL shows them.
        assert isinstance(cell, bytes)
        return f"\\x{cell.hex()}"


def _with_joined_key(records: Iterator[Record], key: Sequence[str]) -> Iterator[Record]:
    for number, cells in records:
        cells[JOINED_KEY] = joined_id({name: cells[name] for name in key})
        yield number, cells


def _flattener(nested: Sequence[str]) -> Callable[[dict[str, Any]], dict[str, str]]:
    def flatten(cells: dict[str, Any]) -> dict[str, str]:
        record = dict(cells)
        for name in nested:
            if not record[name]:
                del record[name]  # A NULL in place of an object or an array is no column.
                continue
            with suppress(RecordError):  # SQLite lets such a column hold any text.
                record[name] = decode_json(record[name])
        return flat_fields(record)

    return flatten
