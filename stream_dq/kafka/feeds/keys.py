"""Message keys: an id as UTF-8, or a struct of a table's key columns."""

import re
from contextlib import suppress
from typing import Any

from stream_dq.errors import RecordError
from stream_dq.events import encode
from stream_dq.files.ids import joined_id
from stream_dq.kafka.feeds.connect import without_schema
from stream_dq.kafka.feeds.documents import as_text, flatten, parse
from stream_dq.kafka.feeds.registry import MAGIC, Registry, framing
from stream_dq.kafka.feeds.wrapped import open_decimals
from stream_dq.records import Origin

STRUCTURED = (MAGIC, b"{", b"Struct{")
# How Connect's StringConverter writes a struct: Struct{region=eu,id=7}
_STRUCT_TEXT = re.compile(r"Struct\{(\w+=.*)\}", re.DOTALL)
_JAVA_BYTES = re.compile(r"=(?:\[B@[0-9a-f]+[,}]|java\.nio\.HeapByteBuffer\[)")
_STRUCT_FIELD = re.compile(r"(?:^|,)(\w+)=")


def read_key(origin: Origin, registry: Registry) -> str | dict[str, str]:
    key = origin.key or b""
    if framed := framing(key, "key", origin):
        document = registry.read(framed)
    elif key.startswith(STRUCTURED):
        document = _struct(key)
    elif origin.headers and any(name.startswith("apicurio.key.") for name, _ in origin.headers):
        # As text, the Avro number 25 would be the id "2".
        raise RecordError(
            "the key's schema is named in Apicurio's headers; have its producer use Confluent's "
            "framing, with apicurio.registry.headers.enabled=false and as-confluent=true"
        )
    else:
        return _text(key)
    document = without_schema(document)
    if not isinstance(document, dict):
        return as_text(document)
    columns = flatten(document)
    open_decimals(columns, ())
    return columns


def key_id(key: str | dict[str, str]) -> str:
    return key if isinstance(key, str) else joined_id(key)


def write_key(id: str) -> bytes:
    """The key that reads back as `id`, even if the id looks like a struct."""
    key = id.encode()
    if key.startswith((MAGIC, b"Struct{")) or (key.startswith(b"{") and _struct(key) != id):
        return encode({"id": id})
    return key


def _struct(key: bytes) -> Any:
    """Text that only starts like a struct, such as a GUID in braces, stays text."""
    text = _text(key)
    if found := _STRUCT_TEXT.fullmatch(text):
        if _JAVA_BYTES.search(text):
            raise RecordError(
                "the key holds a Java object's address in place of a number or bytes, so it "
                "names no row; set the connector's key.converter to the JsonConverter"
            )
        parts = _STRUCT_FIELD.split(found[1])
        return dict(zip(parts[1::2], parts[2::2], strict=True))
    with suppress(RecordError):
        return parse(key)
    return text


def _text(key: bytes) -> str:
    try:
        return key.decode()
    except UnicodeDecodeError:
        raise RecordError("the key is not UTF-8 text") from None
