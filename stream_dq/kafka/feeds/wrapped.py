"""Values that arrive wrapped: JSON in a text column, and MongoDB's and Debezium's typed objects.

They are opened in place, among a record's flat fields. A field that the spec reads under its
wrapped name stays as well.
"""

import re
from base64 import b64decode
from collections.abc import Container
from contextlib import suppress
from uuid import UUID

from stream_dq.errors import RecordError
from stream_dq.kafka.feeds.connect import from_epoch, read_decimal
from stream_dq.kafka.feeds.documents import as_text, flatten, parse
from stream_dq.records import fold_column

WHOLE_NUMBER = re.compile(r"-?[0-9]{1,20}")

_MONGO_TYPE = re.compile(
    r"(.+?)\.\$(date(?:\.\$numberLong)?|oid|uuid|binary(?:\.base64)?|number(?:Long|Int|Double|Decimal))"
)
_BINARY_SUBTYPES = {"binary": "$type", "binary.base64": "$binary.subType"}
"""Where the subtype stands in Debezium's form of extended JSON, and in the newer form."""
_UUID_SUBTYPES = ("04", "4")
"""Subtype 3 is a UUID too, but each driver gave its bytes another order."""
_SCALE = re.compile(r"-?[0-9]{1,3}")


def holds_json(text: str) -> bool:
    """Whether the text is an object or an array."""
    try:
        return text.lstrip().startswith(("{", "[")) and parse(text.encode()) is not None
    except RecordError:
        return False


def open_json(fields: dict[str, str], name: str, read: Container[str]) -> None:
    """Give the values inside a `json` or `jsonb` column their paths."""
    if holds_json(fields[name]):
        inside = flatten({name: parse(fields[name].encode())})
        if fold_column(name) not in read:
            del fields[name]
        fields |= {path: value for path, value in inside.items() if path not in fields}


def open_mongo_types(fields: dict[str, str], read: Container[str]) -> None:
    """`{"$oid": ...}`, `{"$date": ...}`, `{"$binary": ...}` and the like become plain values."""
    for name in [name for name in fields if ".$" in name]:
        if found := _MONGO_TYPE.fullmatch(name):
            value = fields[name] if fold_column(name) in read else fields.pop(name)
            if found[2].startswith("date") and WHOLE_NUMBER.fullmatch(value):
                value = as_text(from_epoch(int(value), "milliseconds"))
            elif found[2] in _BINARY_SUBTYPES:
                beside = f"{found[1]}.{_BINARY_SUBTYPES[found[2]]}"
                if fields.get(beside) in _UUID_SUBTYPES:
                    value = _uuid(value)
                if fold_column(beside) not in read:
                    fields.pop(beside, None)
            fields.setdefault(found[1], value)


def _uuid(base64: str) -> str:
    try:
        return str(UUID(bytes=b64decode(base64)))
    except ValueError:
        return base64


def mongo_id(key: str) -> str:
    """The `_id` that Debezium's key holds as JSON text."""
    with suppress(RecordError):
        fields = flatten({"_id": parse(key.encode())})
        open_mongo_types(fields, ())
        return fields.get("_id", "")
    return key


def open_decimals(fields: dict[str, str], read: Container[str]) -> None:
    """Without its schema, a NUMERIC of no fixed scale is `{"scale": 2, "value": "fQ=="}`."""
    for name in [name.removesuffix(".scale") for name in fields if name.endswith(".scale")]:
        scale, value = parts = [f"{name}.scale", f"{name}.value"]
        inside = {each for each in fields if each.startswith(f"{name}.")}
        is_read = any(fold_column(each) in read for each in parts)
        if inside == set(parts) and _SCALE.fullmatch(fields[scale]) and not is_read:
            with suppress(ValueError):
                if not WHOLE_NUMBER.fullmatch(fields[value]) and "." not in fields[value]:
                    fields[name] = as_text(read_decimal(fields[value], int(fields[scale])))
                    del fields[scale], fields[value]
