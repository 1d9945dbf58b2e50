"""Reading JSON and msgpack, and flattening them into fields of text, within limits."""

from base64 import b64encode
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgpack
import msgspec

from stream_dq.errors import RecordError, json_fault
from stream_dq.spec.nesting import TOO_DEEP, by_path

MAX_MESSAGE_BYTES = 1 << 20

# The first bytes of a map, and of nil.
_MSGPACK_STARTS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF, 0xC0])
# A number keeps the digits that it was written with.
_decode_json = msgspec.json.Decoder(float_hook=str).decode


def parse(data: bytes) -> Any:
    """A JSON document, or a msgpack map: the first byte tells which."""
    try:
        return _unpack(data) if data and data[0] in _MSGPACK_STARTS else _decode_json(data)
    except (RecursionError, msgpack.StackError):
        raise RecordError(TOO_DEEP) from None
    except UnicodeError:
        raise RecordError("the message holds text that is not UTF-8") from None
    except OverflowError:
        raise RecordError("the message holds a time outside the years 1 to 9999") from None
    except (ValueError, TypeError, msgpack.UnpackException, msgspec.DecodeError) as error:
        detail = json_fault(error, data) or "it is malformed"
        raise RecordError(f"the message is neither JSON nor msgpack ({detail})") from None


def _unpack(data: bytes) -> Any:
    # The first pass allocates nothing, and refuses lengths that the data does not have.
    checker = msgpack.Unpacker(max_buffer_size=len(data))
    checker.feed(data)
    checker.skip()
    return msgpack.unpackb(data, timestamp=3, strict_map_key=False, ext_hook=_refuse_extension)


def _refuse_extension(code: int, _: bytes) -> None:
    raise RecordError(f"the message holds a msgpack extension of the unknown type {code}")


def flatten(document: dict[Any, Any]) -> dict[str, str]:
    return by_path(document, as_text)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float | UUID):
        return str(value)
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None).isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return b64encode(value).decode()
    raise RecordError(f"the message holds a value of an unknown type ({type(value).__name__})")
