"""Schema Registry's framing: a zero byte, a schema's id in four bytes, then the data."""

from base64 import b64encode
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

import msgspec
from msgspec import Struct, field

from stream_dq.errors import InputError, RecordError, UnavailableError
from stream_dq.kafka.feeds.documents import parse
from stream_dq.spec.nesting import MAX_DEPTH, TOO_DEEP

MAGIC = b"\0"

Reader = Callable[[bytes], Any]


class _Reference(Struct):
    subject: str
    version: int


class _Schema(Struct):
    schema: str
    kind: str = field(name="schemaType", default="AVRO")
    references: list[_Reference] | None = None


class _Refusal(Struct):
    error_code: int


class Registry:
    """Fetches each schema once. The URL may hold a user and a password."""

    def __init__(self, url: str = "") -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if url and parts.scheme not in ("http", "https"):
            raise InputError("the schema registry's URL must start with http:// or https://.")
        login, _, host = parts.netloc.rpartition("@")
        self._address = f"{parts.scheme}://{host}{parts.path.rstrip('/')}" if url else ""
        self._login = b64encode(unquote(login).encode()).decode()
        self._readers: dict[int, Reader] = {}

    def read(self, framed: bytes) -> Any:
        if len(framed) < 5:
            raise RecordError("the message ends inside its Schema Registry header")
        if (schema_id := int.from_bytes(framed[1:5], signed=True)) < 0:
            raise RecordError("the message starts with a zero byte, but no schema id follows")
        if schema_id not in self._readers:
            self._readers[schema_id] = self._new_reader(schema_id)
        return self._readers[schema_id](framed[5:])

    def _new_reader(self, schema_id: int) -> Reader:
        if not self._address:
            raise RecordError("the message is framed by a Schema Registry; set --schema-registry")
        found = self._fetch(f"/schemas/ids/{schema_id}")
        if found.kind == "JSON":
            return parse
        if found.kind != "AVRO":
            raise RecordError(f"schema {schema_id} is {found.kind}; only Avro and JSON are read")
        try:
            from stream_dq.kafka.feeds.avro import avro_reader
        except ImportError:
            raise InputError(
                'the input is Avro. Install stream-dq with its extra: pip install ".[avro]"'
            ) from None
        return avro_reader(self._with_references(found, 0))

    def _with_references(self, found: _Schema, depth: int) -> list[str]:
        """The schema's text, after that of each schema that it refers to."""
        if depth > MAX_DEPTH:
            raise RecordError(TOO_DEEP)
        texts = []
        for each in found.references or ():
            path = f"/subjects/{quote(each.subject, safe='')}/versions/{each.version}"
            texts += self._with_references(self._fetch(path), depth + 1)
        return list(dict.fromkeys([*texts, found.schema]))

    def _fetch(self, path: str) -> _Schema:
        request = Request(self._address + path)
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            with urlopen(request, timeout=10) as response:
                return msgspec.json.decode(response.read(), type=_Schema)
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            if isinstance(error, HTTPError) and _is_unknown_schema(error):
                raise RecordError(f"the schema registry has no {path}") from None
            raise UnavailableError(
                f"cannot read the schema registry at {self._address}: {error}"
            ) from None


def _is_unknown_schema(answer: HTTPError) -> bool:
    """A wrong URL gives a 404 too, but without one of the registry's codes, such as 40403."""
    try:
        return msgspec.json.decode(answer.read(), type=_Refusal).error_code // 100 == 404
    except (OSError, HTTPException, msgspec.DecodeError):
        return False
