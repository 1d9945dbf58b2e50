"""Turning typed values (from JSON, msgpack, a sheet or Parquet) into a record's text fields."""

import math
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import msgspec

from stream_dq.errors import RecordError

MAX_DEPTH = 16

# A fraction stays the text that it was written as: a float would round it.
_decoder = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(text.encode()))


def decode_json(text: bytes | str) -> Any:
    """Decode without losing a digit, for `flat_fields`. Raises RecordError."""
    try:
        return _decoder.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise RecordError(f"not valid JSON ({error})") from None
    except RecursionError:
        raise RecordError(f"the record is nested more than {MAX_DEPTH} levels deep") from None


def flat_fields(record: object) -> dict[str, str]:
    """A decoded object as text fields. Raises RecordError.

    Null is "", a nested object gives "outer.inner" fields, and a list stays JSON.
    """
    if not isinstance(record, dict):
        raise RecordError("a record must be an object of fields")
    for key, value in record.items():
        if type(value) is not str or type(key) is not str:
            fields: dict[str, str] = {}
            _flatten(record, "", fields, MAX_DEPTH)
            return fields
    return record


def _flatten(record: Mapping[Any, Any], prefix: str, fields: dict[str, str], room: int) -> None:
    if not room:
        raise RecordError(f"the record is nested more than {MAX_DEPTH} levels deep")
    for key, value in record.items():
        name = prefix + as_text(key)
        if isinstance(value, dict):
            _flatten(value, name + ".", fields, room - 1)
        elif name in fields:
            raise RecordError(f'two fields are named "{name}"')
        else:
            fields[name] = as_text(value)


def as_text(value: object) -> str:
    match value:
        case str():
            return value
        case None | []:
            return ""
        case bool():
            return "true" if value else "false"
        case float():
            return "" if math.isnan(value) else repr(value).removesuffix(".0")
        case Decimal():
            return f"{value:f}"
        case datetime() if value.time() == time() and value.tzinfo is None:
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case bytes() | msgspec.Raw():
            return _utf8(bytes(value))
        case list() | tuple():
            return _json(value)
    return str(value)


def _utf8(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise RecordError("a field holds bytes that are not UTF-8 text") from None


def _json(value: object) -> str:
    try:
        return msgspec.json.encode(value, enc_hook=str).decode()
    except (TypeError, RecursionError):
        raise RecordError("a field holds a list that cannot be written as JSON") from None
