"""Schema Registry's framing, and its schemas.

A schema is named by a zero byte and its number in four bytes, or by a one and a GUID in sixteen.
That name stands either in a header, or before the data if it is a number.
"""

import time
from base64 import b64encode
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, Literal, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen
from uuid import UUID

import msgspec
from msgspec import Struct, field

from stream_dq.errors import InputError, RecordError, UnavailableError
from stream_dq.kafka.feeds.documents import parse
from stream_dq.kafka.topics import topic_of_place
from stream_dq.records import Origin
from stream_dq.spec.nesting import MAX_DEPTH, TOO_DEEP

MAGIC = b"\0"
UNKNOWN_SECONDS = 60.0
"""How long a schema that could not be read is not asked for again. It may yet be registered."""

_GUID_MAGIC = b"\1"
_PATIENCE_SECONDS = 10
_MAX_PAUSE_SECONDS = 60

Reader = Callable[[bytes], Any]
Part = Literal["key", "value"]


class Framed(NamedTuple):
    """A key or a value that was written under a registered schema."""

    schema_id: bytes
    subject: str
    data: bytes


def framing(data: bytes, part: Part, origin: Origin) -> Framed | None:
    """A header comes first, since the data then starts with any byte at all."""
    schema_id = dict(origin.headers).get(f"__{part}_schema_id") if origin.headers else None
    if schema_id is None:
        if not data.startswith(MAGIC):
            return None
        schema_id, data = data[:5], data[5:]
    return Framed(schema_id, f"{topic_of_place(origin.place)}-{part}", data)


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
        self._readers: dict[tuple[bytes, str], Reader] = {}
        self._schemas: dict[str, _Schema] = {}
        self._unreadable: dict[tuple[bytes, str], str] = {}
        self._absent: set[str] = set()
        self._forget_at = 0.0
        self._paused_until = 0.0

    def read(self, framed: Framed) -> Any:
        # In a registry with several contexts, a number means one schema in each.
        name = framed.schema_id, framed.subject
        if name not in self._readers:
            self._learn(name)
        return self._readers[name](framed.data)

    def _learn(self, name: tuple[bytes, str]) -> None:
        if time.monotonic() > self._forget_at:
            self._unreadable.clear()
            self._absent.clear()
            self._forget_at = time.monotonic() + UNKNOWN_SECONDS
        if name in self._unreadable:
            raise RecordError(self._unreadable[name])
        try:
            self._readers[name] = self._new_reader(*name)
        except RecordError as error:
            self._unreadable[name] = str(error)
            raise
        except UnavailableError:
            # The batch will be decoded again, and must get further each time.
            self._forget_at = time.monotonic() + UNKNOWN_SECONDS
            raise

    def _new_reader(self, schema_id: bytes, subject: str) -> Reader:
        path = _path_of(schema_id)
        if not self._address:
            raise RecordError("the message is framed by a Schema Registry; set --schema-registry")
        try:
            found = self._fetch(f"{path}?subject={quote(subject, safe='')}")
        except RecordError:
            found = self._fetch(path)  # Its producer may name subjects after records, not topics.
        if found.kind == "JSON":
            return parse
        if found.kind != "AVRO":
            raise RecordError(f"{path} is {found.kind}; only Avro and JSON are read")
        try:
            from stream_dq.kafka.feeds.avro import avro_reader
        except ImportError:
            raise InputError(
                'the input is Avro, which needs: pip install "stream-dq[avro]"'
            ) from None
        return avro_reader(self._with_references(found, 0))

    def _with_references(self, found: _Schema, depth: int) -> list[str]:
        """The schema's text, after that of each schema that it refers to."""
        if depth > MAX_DEPTH:
            raise RecordError(TOO_DEEP)
        texts = []
        for each in found.references or ():
            path = f"/subjects/{quote(each.subject, safe='')}/versions/{each.version}"
            # Messages outlive the versions that their schemas refer to.
            texts += self._with_references(self._fetch(f"{path}?deleted=true"), depth + 1)
        return list(dict.fromkeys([*texts, found.schema]))

    def _fetch(self, path: str) -> _Schema:
        """A registry that limits its rate is waited for, for a few seconds."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while path not in self._schemas:
            if path in self._absent:
                raise RecordError(f"the schema registry has no {path}")
            if self._paused_until > deadline:
                raise self._unavailable("it asks for fewer requests (HTTP 429)")
            time.sleep(max(self._paused_until - time.monotonic(), 0))
            try:
                self._schemas[path] = self._get(path)
            except HTTPError as error:
                if _is_unknown_schema(error):
                    self._absent.add(path)
                elif error.code == HTTPStatus.TOO_MANY_REQUESTS:
                    self._paused_until = time.monotonic() + _pause_asked_for(error)
                else:
                    raise self._unavailable(error) from None
            except (OSError, HTTPException, msgspec.DecodeError) as error:
                raise self._unavailable(error) from None
        return self._schemas[path]

    def _get(self, path: str) -> _Schema:
        request = Request(self._address + path)
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        with urlopen(request, timeout=10) as response:
            return msgspec.json.decode(response.read(), type=_Schema)

    def _unavailable(self, why: object) -> UnavailableError:
        return UnavailableError(f"cannot read the schema registry at {self._address}: {why}")


def _path_of(schema_id: bytes) -> str:
    """Protobuf puts more after the id."""
    if schema_id[:1] == _GUID_MAGIC and len(schema_id) >= 17:
        return f"/schemas/guids/{UUID(bytes=schema_id[1:17])}"
    if schema_id[:1] != MAGIC or len(schema_id) < 5:
        raise RecordError("the message's Schema Registry header is cut short, or is not one")
    if (number := int.from_bytes(schema_id[1:5], signed=True)) < 0:
        raise RecordError("the message starts with a zero byte, but no schema id follows")
    return f"/schemas/ids/{number}"


def _pause_asked_for(answer: HTTPError) -> int:
    seconds = answer.headers.get("Retry-After", "")
    return min(max(int(seconds), 1), _MAX_PAUSE_SECONDS) if seconds.isdecimal() else 1


def _is_unknown_schema(answer: HTTPError) -> bool:
    """A wrong URL gives a 404 too, but without one of the registry's codes, such as 40403."""
    try:
        return msgspec.json.decode(answer.read(), type=_Refusal).error_code // 100 == 404
    except (OSError, HTTPException, msgspec.DecodeError):
        return False
