"""Every request's way: the checks, in order, then its endpoint, then JSON or a page."""

import asyncio
import logging
import re
import secrets
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from stream_dq.errors import DecisionError, InputError, StreamDQError
from stream_dq.events import encode
from stream_dq.web import api
from stream_dq.web.access import COOKIE, Access, RefusedError, check_same_site
from stream_dq.web.openapi import openapi
from stream_dq.web.pages import (
    clusters,
    decisions,
    erasing,
    overview,
    pairs,
    previews,
    retraining,
    review,
    search,
)
from stream_dq.web.pages.rendering import (
    Download,
    Page,
    Redirect,
    compile_templates,
    local_url,
    render,
    render_bare,
)
from stream_dq.web.routing import (
    FORM_TYPE,
    MAX_BODY_BYTES,
    Ask,
    Endpoint,
    read_arguments,
    read_form,
)
from stream_dq.web.shapes import Problem
from stream_dq.web.site import Site

log = logging.getLogger(__name__)

STATE_PATIENCE = 3
"""Seconds until a slow page asks whether the state answers, and then for that answer."""

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ROUTED = (api, overview, search, clusters, pairs, review, decisions, previews, retraining, erasing)
_FORMS = {each.path for module in _ROUTED for each in module.routes if "form" in each.types}
_POSTED = {"/sign-in", "/sign-out", *_FORMS}
"""A browser shows these addresses after a form, so people open them again."""
_SEAT, _LAST_DECISION = "stream_dq_seat", "stream_dq_decision"
_STATIC = {"css": "text/css", "js": "text/javascript"}
_TOO_LARGE = f"a request's body can have at most {MAX_BODY_BYTES:,} bytes."
_ROUTER_MESSAGES = {
    404: "there is nothing at this address.",
    405: "this address does not take that method.",
    413: _TOO_LARGE,
}


class App:
    def __init__(self, site: Site, access: Access) -> None:
        self._site, self._access = site, access

    def build(self) -> web.Application:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            response = await self._guarded(request, handler)
            response.headers.update(_HEADERS)
            return response

        compile_templates()
        # A URL can hold a filter or a note of 2,000 characters, at up to twelve bytes for each.
        limits = {"max_line_size": 1 << 15, "max_field_size": 1 << 15}
        app = web.Application(
            middlewares=[guard], client_max_size=MAX_BODY_BYTES, handler_args=limits
        )
        for module in _ROUTED:
            for endpoint in module.routes:
                path = endpoint.path.replace("{source}/{id}", r"{source:[^/]+}/{id:[\s\S]+}")
                app.add_routes([web.route(endpoint.method, path, self._handler(endpoint))])
        # These hold no records, so they need no token.
        app.router.add_post("/sign-in", self._sign_in)
        app.router.add_post("/sign-out", self._sign_out)
        app.router.add_get("/health", self._health)
        app.router.add_get("/openapi.json", _constant(encode(openapi()), "application/json"))
        for file in (files("stream_dq.web") / "static").iterdir():
            if kind := _STATIC.get(file.name.rpartition(".")[2]):
                app.router.add_get(f"/static/{file.name}", _constant(file.read_bytes(), kind))
        return app

    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._access.check_host(request)
            check_same_site(request)
            if (request.content_length or 0) > MAX_BODY_BYTES:
                raise RefusedError(413, _TOO_LARGE)
            return await handler(request)
        except StreamDQError as error:
            return _problem(request, _status_of(error), str(error))
        except web.HTTPException as error:
            if error.status == 405 and request.method == "GET" and request.path in _POSTED:
                return _redirect("/")  # Which asks for a sign-in, if one is needed.
            message = _ROUTER_MESSAGES.get(error.status, f"{error.reason.lower()}.")
            return _problem(request, error.status, message)
        except Exception:
            log.exception("A %s request failed", request.method)
            return _problem(request, 500, "the server failed. Its log has the details.")

    def _handler(self, endpoint: Endpoint) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            if request.path == "/" and "token" in request.query:
                # The link that `serve` prints. The redirect takes the secret out of the address.
                return self._open_session(request, {"token": request.query["token"]})
            if (visitor := self._access.visitor(request)) is None:
                if "form" in endpoint.types and request.content_type == FORM_TYPE:
                    return _sign_in_page({**await read_form(request), "then": endpoint.path})
                raise RefusedError(401, "send a valid token, as Authorization: Bearer SECRET.")
            if endpoint.writes and not visitor.is_steward:
                raise RefusedError(403, f'the token "{visitor.name}" is read-only.')
            seat = _seat_of(request) if visitor.is_steward else ""
            latest = request.cookies.get(_LAST_DECISION, "")
            ask = Ask(self._site, visitor, request.rel_url, request.host, seat, latest)
            arguments = await read_arguments(request, endpoint)

            def answer() -> web.Response:
                return _response(ask, endpoint.function(ask, **arguments))

            def run() -> web.Response:
                if not endpoint.writes:
                    return self._site.across_rebuilds(answer)
                self._site.follow()
                return answer()

            lane = self._site.lanes.threads[endpoint.lane]
            work = asyncio.get_running_loop().run_in_executor(lane, run)
            # A script has its own timeout, and a write may still take effect, so those wait.
            if not endpoint.writes and not request.path.startswith("/api/"):
                await self._wait_while_state_answers(work)
            response = await work
            if seat and seat != request.cookies.get(_SEAT):
                response.set_cookie(_SEAT, seat, httponly=True, samesite="Lax")
            return response

        return handle

    async def _wait_while_state_answers(self, work: asyncio.Future[web.Response]) -> None:
        """A page may be slow. But a store that hangs would leave it blank for a minute or more."""
        lane = self._site.lanes.threads["probes"]
        while True:
            await asyncio.wait([work], timeout=STATE_PATIENCE)
            if work.done():
                return
            probe = asyncio.get_running_loop().run_in_executor(lane, self._site.probe)
            await asyncio.wait([probe], timeout=STATE_PATIENCE)
            if probe.cancel() and work.cancel():
                raise RefusedError(503, "the state does not answer. Check its server and network.")

    async def _health(self, _: web.Request) -> web.Response:
        lane = self._site.lanes.threads["reads"]
        try:
            await asyncio.get_running_loop().run_in_executor(lane, self._site.check_health)
        except StreamDQError as error:
            # Anyone may ask, so only the log says where the state is.
            log.warning("Unhealthy: %s", error)
            return web.Response(status=503, text="the state cannot be used; the log says why\n")
        return web.Response(text="ok\n")

    async def _sign_in(self, request: web.Request) -> web.Response:
        return self._open_session(request, dict(await read_form(request)))

    def _open_session(self, request: web.Request, form: dict[str, str]) -> web.Response:
        if (session := self._access.open_session(form.pop("token", ""))) is None:
            return _sign_in_page(form, failed=True)
        # With 307 the browser sends the form on, and it holds what an expired sign-in held up.
        response = (
            _redirect(form["then"], 307)
            if form.get("then") in _FORMS
            else _redirect(local_url(form.get("back", "/")))
        )
        secure = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(COOKIE, session, httponly=True, samesite="Lax", secure=secure)
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        self._access.close_session(request)
        response = _redirect("/")
        response.del_cookie(COOKIE)
        return response


def _response(ask: Ask, answer: object) -> web.Response:
    if isinstance(answer, Page):
        return _html(render(ask, answer), answer.status)
    if isinstance(answer, Download):
        return web.Response(text=answer.text, headers={"Content-Disposition": "attachment"})
    if isinstance(answer, Redirect):
        response = _redirect(answer.url)
        if answer.decision_id:
            made = str(answer.decision_id)
            response.set_cookie(_LAST_DECISION, made, httponly=True, samesite="Lax")
        return response
    return web.Response(body=encode(answer), content_type="application/json")


def _seat_of(request: web.Request) -> str:
    """A script gets none, since it would lose the cookie and so hold one item after another."""
    if re.fullmatch("[0-9a-f]{16}", seat := request.cookies.get(_SEAT, "")):
        return seat
    return secrets.token_hex(8) if "text/html" in request.headers.get("Accept", "") else ""


def _sign_in_page(pending: dict[str, str], *, failed: bool = False) -> web.Response:
    return _html(render_bare("sign_in.html", pending=pending, failed=failed), 401)


def _status_of(error: StreamDQError) -> int:
    if isinstance(error, RefusedError):
        return error.status
    return (
        409 if isinstance(error, DecisionError) else 400 if isinstance(error, InputError) else 503
    )


def _problem(request: web.Request, status: int, message: str) -> web.Response:
    message = message.encode(errors="replace").decode()
    if request.path.startswith("/api/"):
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        body = encode(Problem(message))
        return web.Response(
            body=body, status=status, headers=headers, content_type="application/json"
        )
    if status == 401:
        return _sign_in_page({"back": str(request.rel_url)})
    return _html(render_bare("problem.html", status=status, message=message), status)


def _html(text: str, status: int) -> web.Response:
    body = text.encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def _redirect(url: str, status: int = 303) -> web.Response:
    return web.Response(status=status, headers={"Location": url})


def _constant(body: bytes, content_type: str) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    return handle
