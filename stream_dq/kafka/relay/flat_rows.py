"""Golden and membership events again as flat rows with their schema, which Kafka Connect needs.

A row goes out in its event's transaction, with its event's id. That transaction also notes, beside
the relay's position, the position that the flat topics have reached and what they were written for.
If a relay finds anything else there, the setting, a topic or a column is new, or events went out
without their rows. It then publishes every row again before it goes on.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date

from confluent_kafka import TopicPartition
from msgspec import Raw
from xxhash import xxh3_64_hexdigest

from stream_dq.events import encode, event_id
from stream_dq.files.schema import Convert, Row, Schema, Type, TypedRows, exact_float
from stream_dq.files.sql_text import column_names, indexable_id, without_nul
from stream_dq.kafka.admin.latest import latest_events
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import event_id_of
from stream_dq.kafka.relay.position import read_committed_offset
from stream_dq.kafka.relay.publisher import Copy, Entry
from stream_dq.kafka.tables import KeyedTable, describe_tables, keyed_tables
from stream_dq.kafka.topics import FLAT_KINDS, describe_topics, output_topics
from stream_dq.spec.model import Spec
from stream_dq.store.scratch import scratch_database

_PAGE_BYTES = 8 << 20
"""Some thousands of rows, which take a small part of a transaction's 30 seconds."""
_EPOCH = date(1970, 1, 1)
_CONNECT_TYPES: Mapping[Type, Mapping[str, object]] = {
    Type.INTEGER: {"type": "int64"},
    # Connect's own decimal needs one scale for all values.
    Type.DECIMAL: {"type": "double"},
    Type.BOOLEAN: {"type": "boolean"},
    Type.DATE: {"type": "int32", "name": "org.apache.kafka.connect.data.Date", "version": 1},
}
"""Any other is a string."""
# A row that the database refuses stops the connector, so these suit the strictest one.
_ADAPTERS: Mapping[Type, Convert] = {
    Type.TEXT: without_nul,
    Type.RECORD_ID: indexable_id,
    Type.DECIMAL: exact_float,
    Type.DATE: lambda day: (day - _EPOCH).days,
    Type.LIST: lambda items: encode(items).decode(),
}


class FlatRows:
    def __init__(self, connection: Connection, spec: Spec) -> None:
        self._connection, self._spec, self._topics = connection, spec, output_topics(spec)
        description = describe_tables(spec)
        tables = keyed_tables(description)
        self._writers = {kind: _RowWriter(tables[kind]) for kind in FLAT_KINDS}
        names = [self._topics[kind] for kind in FLAT_KINDS.values()]
        ids = [info.id for info in describe_topics(connection.admin(), names).values()]
        self._anchor = names[0]
        self._written_for = xxh3_64_hexdigest(encode([ids, description.golden_columns]))

    def at(self, position: int) -> TopicPartition:
        return TopicPartition(self._anchor, 0, position, self._written_for)

    def have_reached(self, position: int) -> bool:
        found = read_committed_offset(self._connection, self._spec, self._anchor, settled=True)
        return (found.offset, found.metadata) == (position, self._written_for)

    def of_entries(self, entries: Sequence[Entry]) -> Iterator[Copy]:
        for position, events in entries:
            for index, (kind, key, value) in enumerate(events):
                if key and kind in self._writers:
                    yield self._writers[kind].copy(key, value, event_id(position, index))

    def of_all_published(self, keep_alive: Callable[[], None]) -> Iterator[list[Copy]]:
        """In pages, each for one transaction."""
        page, size = [], 0
        for copy in self._all_published(keep_alive):
            page.append(copy)
            size += len(copy.key) + len(copy.value or b"")
            if size > _PAGE_BYTES:
                yield page
                page, size = [], 0
        yield page

    def _all_published(self, keep_alive: Callable[[], None]) -> Iterator[Copy]:
        """Each key's last event, and a tombstone for each flat row that no event stands behind."""
        for kind, writer in self._writers.items():
            source, flat = self._topics[kind], self._topics[FLAT_KINDS[kind]]
            with closing(scratch_database()) as earlier:
                earlier.executescript("create table rows (key blob primary key, event_id); begin")
                for message in latest_events(self._connection, flat, keep_alive=keep_alive):
                    if message.value() is not None:
                        noted = message.key(), event_id_of(message)
                        earlier.execute("insert into rows values (?, ?)", noted)
                for message in latest_events(self._connection, source, keep_alive=keep_alive):
                    id = event_id_of(message) or ""
                    copy = writer.copy(message.key() or b"", message.value(), id)
                    earlier.execute("delete from rows where key = ?", [copy.key])
                    yield copy
                for key, id in earlier.execute("select key, event_id from rows"):
                    keep_alive()
                    yield Copy(FLAT_KINDS[kind], key, None, id)


class _RowWriter:
    def __init__(self, table: KeyedTable) -> None:
        schema = table.schema
        self._kind, self._table = FLAT_KINDS[schema.name], table
        key_columns = [column for column in schema.columns if column.name in schema.key]
        self._key = _Struct(Schema(f"{schema.name}.Key", key_columns, schema.key))
        self._value = _Struct(schema._replace(name=f"{schema.name}.Value"))

    def copy(self, key: bytes, value: bytes | None, id: str) -> Copy:
        row = None if value is None else self._value.encode(self._table.row(value))
        return Copy(self._kind, self._key.encode(self._table.key(key)), row, id)


class _Struct:
    """Writes rows as Connect's JsonConverter does with `schemas.enable`."""

    def __init__(self, schema: Schema) -> None:
        self._typed = TypedRows(schema, _ADAPTERS)
        legal = column_names([column.name for column in self._typed.columns])
        self._names, fields = [], []
        for column in self._typed.columns:
            self._names.append(legal[column.name])
            of_type = _CONNECT_TYPES.get(column.type, {"type": "string"})
            is_optional = column.name not in schema.key
            fields.append({"field": legal[column.name], **of_type, "optional": is_optional})
        name = f"stream_dq.{schema.name}"
        self._schema = Raw(encode({"type": "struct", "name": name, "fields": fields}))

    def encode(self, row: Row) -> bytes:
        (cells,) = self._typed.convert([row])
        payload = dict(zip(self._names, cells, strict=True))
        return encode({"schema": self._schema, "payload": payload})
