"""Turning typed values, as from JSON, a sheet or a data frame, into a record's text fields."""

import json
import math
import sys
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np

from stream_dq.errors import RecordError
from stream_dq.spec.nesting import MAX_DEPTH, TOO_DEEP, by_path

# Unlike msgspec, this reads the NaN and Infinity that Python writes. A fraction stays the text that
# it was written as: a float would round it.
_decode = json.JSONDecoder(parse_float=str).decode


def decode_json(text: bytes | str) -> Any:
    """Decode without losing a digit, for `flat_fields`. Raises RecordError."""
    try:
        text = text.decode() if isinstance(text, bytes) else text
        value = _decode(text)
        if "\\ud" in text or "\\uD" in text:
            # This raises for half of a surrogate pair, which could not be stored or written.
            json.dumps(value, ensure_ascii=False).encode()
        return value
    except json.JSONDecodeError as error:
        raise RecordError(f"not valid JSON ({error.msg}: character {error.pos + 1})") from None
    except ValueError as error:
        raise RecordError(f"not valid JSON ({error})") from None
    except RecursionError:
        raise RecordError(TOO_DEEP) from None


def flat_fields(record: object) -> dict[str, str]:
    """A decoded object as text fields. Raises RecordError."""
    if not isinstance(record, dict):
        raise RecordError("a record must be an object of fields")
    return by_path(record, as_text)


def plain(value: object, depth: int = 1) -> object:
    """A value of numpy or pandas as Python's own, with None for all that mean "missing"."""
    if type(value) is str or value is None:
        return value
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, Mapping | list | tuple | np.ndarray):
        if depth > MAX_DEPTH:
            raise RecordError(TOO_DEEP)
        if isinstance(value, Mapping):
            return {key: plain(each, depth + 1) for key, each in value.items()}
        return [plain(each, depth + 1) for each in value]
    if isinstance(value, np.floating):
        value = float(str(value))  # Widening a 32-bit 0.1 would give it further digits.
    elif isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, np.generic):
        value = value.item()
    # pandas' values exist only if the caller has imported it.
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, Decimal):
        return None if value.is_nan() else value
    return None if isinstance(value, float) and math.isnan(value) else value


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
        case bytes():
            return _utf8(value)
    return str(value)


def _utf8(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise RecordError("a field holds bytes that are not UTF-8 text") from None
