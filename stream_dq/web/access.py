"""Who may ask: tokens, sessions, and the checks against foreign hosts and other sites."""

import getpass
import hmac
import os
import re
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple
from urllib.parse import urlsplit

from aiohttp import web

from stream_dq.errors import InputError, StreamDQError

ROLES = ("read-only", "steward")
MIN_SECRET_LENGTH = 16
SESSION_SECONDS = 12 * 3600
COOKIE = "stream_dq_session"


class RefusedError(StreamDQError):
    """A request that is answered with an HTTP status of its own."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Visitor(NamedTuple):
    name: str
    is_steward: bool
    has_token: bool = True

    def sign(self, who: str) -> str:
        """The name on a decision. A token may speak for someone, but never hides behind them."""
        if not who.strip() or who == self.name:
            return self.name
        return f"{who} (via {self.name})" if self.has_token else who


def parse_tokens(text: str) -> dict[str, Visitor]:
    """Each secret's holder, from `name:role:secret` entries on lines or between commas."""
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    entries = [entry for line in lines for entry in line.split(",") if entry.strip()]
    tokens: dict[str, Visitor] = {}
    # A message never quotes an entry, since any part of a faulty one may be the secret.
    for number, entry in enumerate(entries, 1):
        parts = [part.strip() for part in entry.split(":", 2)]
        if len(parts) != 3 or not parts[0] or parts[1] not in ROLES:
            raise InputError(
                f"write token {number} as NAME:steward:SECRET or NAME:read-only:SECRET."
            )
        name, role, secret = parts
        if len(secret) < MIN_SECRET_LENGTH:
            raise InputError(
                f"the secret of token {number} is shorter than {MIN_SECRET_LENGTH} characters. "
                "`openssl rand -hex 16` makes a good one."
            )
        if secret in tokens:
            raise InputError(f"token {number} has the same secret as an earlier one.")
        tokens[secret] = Visitor(name, role == "steward")
    return tokens


def own_token(folder: Path) -> dict[str, Visitor]:
    """A steward's token for the user who runs the server, made once and kept in `folder`."""
    path = folder / "token"
    try:
        if not path.exists():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            # A temporary file is private, and of two servers that start at once only one links.
            with NamedTemporaryFile("w", dir=folder) as new, suppress(FileExistsError):
                print(secrets.token_hex(16), file=new, flush=True)
                os.link(new.name, path)
        secret = path.read_text(encoding="ascii", errors="ignore").strip()
    except OSError as error:
        raise InputError(
            f"cannot keep a token in {path}: {error.strerror}. "
            "Give --tokens-file FILE or set STREAM_DQ_TOKENS."
        ) from None
    if len(secret) < MIN_SECRET_LENGTH:
        raise InputError(f"{path} holds no token. Delete it, and a new one is made.")
    return {secret: Visitor(_local_user(), is_steward=True)}


class Access:
    """Without tokens, everyone is a steward. `folder` keeps what must outlast a restart."""

    def __init__(
        self, host: str, tokens: dict[str, Visitor], host_names: Iterable[str], folder: Path
    ) -> None:
        if not tokens and not _is_loopback(host):
            raise InputError(
                f'serving on "{host}" would open the records to the network, so it needs tokens. '
                "Leave out --no-token."
            )
        self._holders = {_digest(secret): visitor for secret, visitor in tokens.items()}
        self._closed = folder / "signed-out"
        """An empty file for each session that was signed out of, until it would have expired."""
        self._anyone = None if tokens else Visitor(_local_user(), True, has_token=False)
        named = {_host_name(name) or name for name in (host, *host_names)}
        self._hosts = {"localhost", "127.0.0.1", "::1", *named} - {""}

    def check_host(self, request: web.Request) -> None:
        """Stops a page whose own name was pointed at this server from reading it."""
        name = _host_name(request.headers.get("Host", ""))
        if name not in self._hosts and name != request.get_extra_info("sockname", [None])[0]:
            raise RefusedError(
                400, "this server does not go by that host name. Add it with --allow-host."
            )

    def visitor(self, request: web.Request) -> Visitor | None:
        if self._anyone:
            return self._anyone
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._holders.get(_digest(secret.strip()))
        return self._session_holder(request.cookies.get(COOKIE, ""))

    def open_session(self, secret: str) -> str | None:
        """A cookie's value for the holder of `secret`, if there is one.

        It is signed with the token, so it outlasts a restart and ends when the token is revoked.
        """
        if (key := _digest(secret.strip())) not in self._holders:
            return None
        return _signed(key, f"{int(time.time() + SESSION_SECONDS)}.{secrets.token_hex(16)}")

    def close_session(self, request: web.Request) -> None:
        session = request.cookies.get(COOKIE, "")
        if not self._session_holder(session):
            return
        try:
            self._closed.mkdir(0o700, parents=True, exist_ok=True)
            self._closed_file(session).touch()
            for each in self._closed.glob("[0-9]*.*"):
                if int(each.stem) <= time.time():
                    each.unlink(missing_ok=True)
        except OSError as error:
            raise RefusedError(
                503, f"you are not signed out: cannot write to {self._closed}: {error.strerror}."
            ) from None

    def _closed_file(self, session: str) -> Path:
        """Named by the session's end and its random part, which without the signature is no key."""
        return self._closed / session.rpartition(".")[0]

    def _session_holder(self, session: str) -> Visitor | None:
        found = re.fullmatch(r"(([0-9]{1,12})\.[0-9a-f]{32})\.[0-9a-f]{64}", session)
        if not found or time.time() >= int(found[2]) or self._closed_file(session).exists():
            return None
        for key, visitor in self._holders.items():
            if hmac.compare_digest(_signed(key, found[1]), session):
                return visitor
        return None


def check_same_site(request: web.Request) -> None:
    """A browser says where a request comes from. A script sends neither header."""
    if request.method in ("GET", "HEAD"):
        return
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site is not None:
        own = site in ("same-origin", "none")
    else:
        own = origin is None or origin.partition("://")[2] == request.headers.get("Host")
    if not own:
        raise RefusedError(403, "a page of another site made this request, so it is refused.")


def _signed(key: bytes, text: str) -> str:
    return f"{text}.{hmac.digest(key, text.encode(), sha256).hex()}"


def _digest(secret: str) -> bytes:
    """Secrets are looked up by their hash, so the time taken tells nothing about them."""
    return sha256(secret.encode(errors="replace")).digest()


def _host_name(host: str) -> str:
    with suppress(ValueError):
        if (parts := urlsplit(f"//{host}")).netloc == host and "@" not in host:
            return parts.hostname or ""
    return ""


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "steward"
