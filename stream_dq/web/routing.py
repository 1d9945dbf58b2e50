"""Endpoints are plain functions. Their annotations say how a request is read, and documented.

An endpoint takes an `Ask`, then any of `query` (the path's and the URL's parameters), `body`
(JSON) and `form`. It runs in a thread of its lane, since the stores block.
"""

import inspect
from collections.abc import Callable
from types import NoneType
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

import msgspec
from aiohttp import web
from multidict import MultiDict
from yarl import URL

from stream_dq.errors import InputError, json_fault
from stream_dq.web.access import RefusedError, Visitor
from stream_dq.web.lanes import Lane
from stream_dq.web.site import Site

MAX_BODY_BYTES = 1 << 20
FORM_TYPE = "application/x-www-form-urlencoded"

Function = TypeVar("Function", bound=Callable[..., Any])


class Ask(NamedTuple):
    site: Site
    visitor: Visitor
    url: URL
    host: str
    seat: str = ""
    """Tells a steward's browser from the others, which may all have one name."""
    last_decision: str = ""
    """The number of the latest that was made in this browser."""


class Endpoint(NamedTuple):
    method: str
    path: str
    function: Callable[..., Any]
    writes: bool
    types: dict[str, Any]
    lane: Lane

    @property
    def needs_body(self) -> bool:
        return NoneType not in get_args(self.types["body"])

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""


class Routes(list[Endpoint]):
    def add(
        self, method: str, path: str, *, writes: bool = False, scans: bool = False
    ) -> Callable[[Function], Function]:
        lane: Lane = "writes" if writes else "scans" if scans else "reads"

        def register(function: Function) -> Function:
            self.append(Endpoint(method, path, function, writes, get_type_hints(function), lane))
            return function

        return register


async def read_arguments(request: web.Request, endpoint: Endpoint) -> dict[str, Any]:
    types, arguments = endpoint.types, {}
    body = b""
    try:
        if "query" in types:
            given = MultiDict(request.query)
            given.update(request.match_info)
            arguments["query"] = _convert(given, types["query"])
        if "form" in types:
            arguments["form"] = _convert(await read_form(request), types["form"])
        if "body" in types and (request.body_exists or endpoint.needs_body):
            _require_type(request, "application/json")
            # Numbers keep the digits that they were sent with.
            decoder = msgspec.json.Decoder(types["body"], float_hook=str)
            body = await request.read()
            arguments["body"] = decoder.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"cannot read the request: {json_fault(error, body)}") from None
    return arguments


async def read_form(request: web.Request) -> MultiDict[str]:
    _require_type(request, FORM_TYPE)
    text = (await request.read()).decode(errors="replace")
    return MultiDict(URL.build(query_string=text, encoded=True).query)


def _convert(given: MultiDict[str], shape: type[msgspec.Struct]) -> msgspec.Struct:
    lists = {each.name for each in msgspec.structs.fields(shape) if each.default_factory is list}
    values = {name: given.getall(name) if name in lists else given[name] for name in given}
    return msgspec.convert(values, shape, strict=False)


def _require_type(request: web.Request, content_type: str) -> None:
    if request.content_type != content_type:
        raise RefusedError(415, f"send the body with the header Content-Type: {content_type}.")
