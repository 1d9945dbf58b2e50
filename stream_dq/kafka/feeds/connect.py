"""What Kafka Connect and Debezium wrap around a row: schemas, logical types and envelopes."""

import re
from base64 import b64decode
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from stream_dq.errors import RecordError
from stream_dq.kafka.feeds.documents import parse
from stream_dq.spec.nesting import MAX_DEPTH, TOO_DEEP
from stream_dq.spec.sources import EpochUnit

EPOCH_TYPES: dict[str, EpochUnit] = {
    "org.apache.kafka.connect.data.Date": "days",
    "org.apache.kafka.connect.data.Timestamp": "milliseconds",
    "io.debezium.time.Date": "days",
    "io.debezium.time.Timestamp": "milliseconds",
    "io.debezium.time.MicroTimestamp": "microseconds",
    "io.debezium.time.NanoTimestamp": "nanoseconds",
}
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"

_EPOCH = datetime(1970, 1, 1)
_MAX_DIGITS = 1000
_SCIENTIFIC = re.compile(r"-?[0-9](?:\.[0-9]+)?E[-+][0-9]{1,3}")

TRUNCATED = "Debezium reports a truncated table"
"""The reason for which the decoder rejects a truncate. A worker acts on it instead."""
_NANOSECONDS = {"ts_ns": 1, "ts_us": 1_000, "ts_ms": 1_000_000}
_LOG_PLACES = {"lsn": 1, "pos": 1}
"""PostgreSQL's and MySQL's."""


def from_epoch(count: int, unit: EpochUnit) -> date | int:
    """A count outside the calendar, such as PostgreSQL's "infinity", stays a number."""
    try:
        if unit == "none":
            return count
        if unit == "nanoseconds":
            return _EPOCH + timedelta(microseconds=count // 1000)
        moment = _EPOCH + timedelta(**{str(unit): count})
    except OverflowError:
        return count
    return moment.date() if unit == "days" else moment


def to_decimal(unscaled: bytes, scale: int) -> Decimal:
    if len(unscaled) > _MAX_DIGITS or abs(scale) > _MAX_DIGITS:
        raise RecordError(f"a decimal has more than {_MAX_DIGITS:,} digits")
    return Decimal(f"{int.from_bytes(unscaled, signed=True)}E{-scale}")


def without_schema(document: Any) -> Any:
    """The payload of Connect's `{"schema": ..., "payload": ...}`, with logical types decoded."""
    if type(document) is not dict or document.keys() != {"schema", "payload"}:
        return document
    try:
        return _convert(document["payload"], document["schema"], 0)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise RecordError("the payload does not fit the Kafka Connect schema beside it") from None


class LogPosition(NamedTuple):
    """Which table a message is about, and when it was sent, as far as it tells."""

    table: str
    order: tuple[int | None, int | None, int]
    """The connector's clock, the database's log and Kafka's clock. Each breaks the last's ties."""

    def is_before(self, other: "LogPosition") -> bool:
        for ours, theirs in zip(self.order, other.order, strict=True):
            if ours is not None and theirs is not None and ours != theirs:
                return ours < theirs
        return False


def log_position(document: Any, timestamp: int) -> LogPosition:
    """The connector's clock comes first, since after a restart it sends old changes again."""
    if type(document) is not dict or not is_envelope(document):
        return LogPosition("", (None, None, timestamp))
    source = document["source"] if type(document.get("source")) is dict else {}
    table = ".".join(str(source[part]) for part in ("db", "schema", "table") if source.get(part))
    sent, logged = _first_number(document, _NANOSECONDS), _first_number(source, _LOG_PLACES)
    return LogPosition(table, (sent, logged, timestamp))


def _first_number(fields: dict[str, Any], factors: dict[str, int]) -> int | None:
    for name, factor in factors.items():
        if type(number := fields.get(name)) is int:
            return number * factor
    return None


def is_envelope(document: dict[str, Any]) -> bool:
    if "op" not in document:
        return False
    return any(type(document.get(part)) is dict for part in ("source", "before", "after"))


def open_envelope(event: dict[str, Any]) -> tuple[Any, Any]:
    """The row before and after a Debezium event. After a delete it is None."""
    operation = event["op"]
    if operation == "t":
        raise RecordError(TRUNCATED)
    if operation not in ("c", "r", "u", "d"):
        raise RecordError("the Debezium event is not a create, read, update or delete")
    before, after = (_row(event.get(side)) for side in ("before", "after"))
    if operation != "d" and after is None:
        raise RecordError('the Debezium event has no "after"; have the connector send whole rows')
    return before, None if operation == "d" else after


def _row(value: Any) -> dict[str, Any] | None:
    # The connector for MongoDB sends each document as JSON text.
    row = parse(value.encode()) if isinstance(value, str) else value
    if row is not None and not isinstance(row, dict):
        raise RecordError("the Debezium event's row is not an object")
    return row


def _convert(value: Any, schema: dict[str, Any] | None, depth: int) -> Any:
    if value is None or schema is None:
        return value
    if depth > MAX_DEPTH:
        raise RecordError(TOO_DEEP)
    name = schema.get("name")
    if name in EPOCH_TYPES and type(value) is int:
        return from_epoch(value, EPOCH_TYPES[name])
    if name == "org.apache.kafka.connect.data.Decimal":
        return read_decimal(value, int(schema["parameters"]["scale"]))
    if name == VARIABLE_DECIMAL:
        return read_decimal(value["value"], int(value["scale"]))
    if schema["type"] == "struct":
        fields = {field["field"]: field for field in schema["fields"]}
        return {key: _convert(item, fields.get(key), depth + 1) for key, item in value.items()}
    if schema["type"] == "array":
        return [_convert(item, schema["items"], depth + 1) for item in value]
    return value


def read_decimal(value: Any, scale: int) -> Any:
    """Base64 by default. With `decimal.format=NUMERIC` it is a number already."""
    if not isinstance(value, str):
        return value
    # Java writes zero as 0E-8. The scale tells 1E+3 from base64 that looks the same.
    if _SCIENTIFIC.fullmatch(value) and Decimal(value).as_tuple().exponent == -scale:
        return Decimal(value)
    if "." in value:
        return value
    return to_decimal(b64decode(value, validate=True), scale)
