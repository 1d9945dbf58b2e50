"""Compacted topics as tables: each key is a row, and a tombstone deletes it.

To make a table of another topic, give its result in `export.RESULTS` the topic's name, and columns
that are fields of its event. Then add it to `_KEYS`, and the sink keeps it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import json

from stream_dq.events import TablesEvent
from stream_dq.files.schema import Row, Schema
from stream_dq.records import parse_record_key
from stream_dq.runs.export import RESULTS
from stream_dq.runs.golden_columns import decode_golden, describe_columns, golden_row, table_columns
from stream_dq.spec.model import Spec


def _text_key(key: bytes) -> Row:
    return [key.decode()]


def _record_key(key: bytes) -> Row:
    ref = parse_record_key(key.decode())
    return ref.source, ref.id


_KEYS: Mapping[str, Callable[[bytes], Row]] = {
    "golden": _text_key,
    "membership": _record_key,
    "households": _text_key,
    "relations": json.decode,
}
"""How each topic's key gives the cells of its table's key. A tombstone has nothing else."""


class KeyedTable(NamedTuple):
    schema: Schema
    key: Callable[[bytes], Row]
    """The key's cells, from a message's key."""
    row: Callable[[bytes], Row]
    """All the cells, from a message's value."""


def describe_tables(spec: Spec) -> TablesEvent:
    names = [result.name for result in RESULTS if result.name in _KEYS and result.when(spec)]
    return TablesEvent(names, describe_columns(spec))


def keyed_tables(description: TablesEvent) -> dict[str, KeyedTable]:
    tables = {}
    for result in RESULTS:
        if result.name not in description.tables:
            continue
        if callable(result.columns):  # Only the golden table's depend on the spec.
            schema = Schema(result.name, table_columns(description.golden_columns), result.key)
            row = partial(_golden_row, [column.name for column in description.golden_columns])
        else:
            schema = Schema(result.name, result.columns, result.key)
            row = partial(_fields_of_event, schema.header)
        tables[result.name] = KeyedTable(schema, _KEYS[result.name], row)
    return tables


def _golden_row(columns: Sequence[str], value: bytes) -> Row:
    return golden_row(decode_golden(value), columns)


def _fields_of_event(columns: Sequence[str], value: bytes) -> Row:
    event = json.decode(value)
    return [event[name] for name in columns]
