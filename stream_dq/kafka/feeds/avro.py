"""Avro, with Kafka Connect's and Debezium's logical types. It needs the `avro` extra."""

import json
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS
from fastavro.schema import SchemaParseException

from stream_dq.errors import RecordError
from stream_dq.kafka.feeds.connect import EPOCH_TYPES, VARIABLE_DECIMAL, from_epoch, to_decimal
from stream_dq.spec.nesting import MAX_DEPTH


def avro_reader(texts: Sequence[str]) -> Callable[[bytes], Any]:
    """Reads data of the last schema, which may refer to those before it."""
    named: dict[str, Any] = {}
    try:
        for text in texts:
            schema = parse_schema(json.loads(text, object_hook=_mark_logical_type), named)
    except (ValueError, LookupError, TypeError, SchemaParseException) as error:
        raise RecordError(f"the message's Avro schema is not valid ({error})") from None
    _takes_space(schema, named, 0)

    def read(data: bytes) -> Any:
        try:
            return schemaless_reader(BytesIO(data), schema)
        except (EOFError, ValueError, LookupError, ArithmeticError):
            raise RecordError("the message does not fit its Avro schema") from None

    return read


def _mark_logical_type(schema: dict[str, Any]) -> dict[str, Any]:
    name = schema.get("connect.name")
    if name in EPOCH_TYPES or name == VARIABLE_DECIMAL:
        return {**schema, "logicalType": "connect"}
    return schema


def _read_logical_type(value: Any, schema: Any, _: object) -> Any:
    name = schema.get("connect.name", "")
    if name == VARIABLE_DECIMAL:
        return to_decimal(value["value"], value["scale"])
    return from_epoch(value, EPOCH_TYPES.get(name, "none"))


LOGICAL_READERS.update(
    {f"{kind}-connect": _read_logical_type for kind in ("int", "long", "record")}
)


def _takes_space(schema: Any, named: dict[str, Any], depth: int) -> bool:
    """Whether each value takes a byte. Refuses schemas under which few bytes could fill memory."""
    if depth > MAX_DEPTH:
        raise RecordError(f"the Avro schema is recursive, or nested more than {MAX_DEPTH} deep")
    if isinstance(schema, str):
        return _takes_space(named[schema], named, depth) if schema in named else schema != "null"
    if isinstance(schema, list):
        for choice in schema:
            _takes_space(choice, named, depth)
    elif schema["type"] == "record":
        sizes = [_takes_space(field["type"], named, depth + 1) for field in schema["fields"]]
        return any(sizes)
    elif schema["type"] == "map":
        _takes_space(schema["values"], named, depth + 1)
    elif schema["type"] == "array" and not _takes_space(schema["items"], named, depth + 1):
        raise RecordError("the Avro schema has an array of empty values")
    return not isinstance(schema, dict) or (schema["type"] != "null" and schema.get("size") != 0)
