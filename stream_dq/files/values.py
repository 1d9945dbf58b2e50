"""Turning typed values (from JSON, msgpack, a sheet or Parquet) into a record's text fields."""

import math
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import msgspec

from stream_dq.errors import RecordError
from stream_dq.spec.nesting import TOO_DEEP, by_path

# A fraction stays the text that it was written as: a float would round it.
_decoder = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(text.encode()))


def decode_json(text: bytes | str) -> Any:
    """Decode without losing a digit, for `flat_fields`. Raises RecordError."""
    try:
        return _decoder.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise RecordError(f"not valid JSON ({error})") from None
    except RecursionError:
        raise RecordError(TOO_DEEP) from None


def flat_fields(record: object) -> dict[str, str]:
    """A decoded object as text fields. Raises RecordError."""
    if not isinstance(record, dict):
        raise RecordError("a record must be an object of fields")
    return by_path(record, as_text)


def as_text(value: object) -> str:
    match value:
        case str():
            return value
        case None:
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
    return str(value)


def _utf8(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise RecordError("a field holds bytes that are not UTF-8 text") from None
