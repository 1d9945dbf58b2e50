"""Bearer tokens for SASL/OAUTHBEARER, shared by every client of a connection."""

import asyncio
import logging
import re
import time
from base64 import b64encode
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from threading import Lock
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import msgspec

from stream_dq.errors import InputError, StreamDQError, UnavailableError

_UNSTATED_SECONDS = 60
"""How long a token is taken to last if its source does not say."""
_RETRY_SECONDS = 2
_BEARER = re.compile(r"[A-Za-z0-9._~+/-]+=*")

log = logging.getLogger(__name__)


class AccessToken(NamedTuple):
    text: str
    expires_at: float


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = _UNSTATED_SECONDS


class Tokens:
    """Renews a token halfway through its life, and keeps the old one while that fails."""

    def __init__(self, source: Callable[[], AccessToken], extensions: dict[str, str]) -> None:
        self._source, self._extensions = source, extensions
        self._token, self._renew_at = AccessToken("", 0), 0.0
        self._failure: StreamDQError | None = None
        self._lock = Lock()

    def current(self) -> AccessToken:
        with self._lock:
            if time.time() >= self._renew_at:
                self._renew()
            if self._failure and time.time() >= self._token.expires_at:
                raise self._failure.with_traceback(None)
            return self._token

    def _renew(self) -> None:
        """Clients reconnect many times a second, so a failure is not tried again at once."""
        try:
            self._token, self._failure = self._source(), None
            self._renew_at = (time.time() + self._token.expires_at) / 2
        except StreamDQError as error:
            if self._token.text and not self._failure:
                log.warning("The token cannot be renewed: %s", error)
            self._failure, self._renew_at = error, time.time() + _RETRY_SECONDS

    def for_librdkafka(self, _: str) -> tuple[str, float, str, dict[str, str]]:
        return *self._current_or_refused(), "stream-dq", self._extensions

    def for_aiokafka(self) -> object:
        # Importing aiokafka is slow, and only a worker needs it.
        from aiokafka.abc import AbstractTokenProvider

        tokens = self

        class Provider(AbstractTokenProvider):  # type: ignore[misc]
            async def token(self) -> str:
                return (await asyncio.to_thread(tokens._current_or_refused)).text

            def extensions(self) -> dict[str, str]:
                return tokens._extensions

        return Provider()

    def _current_or_refused(self) -> AccessToken:
        try:
            return self.current()
        except StreamDQError as error:
            # Both clients take this as a failed connection, and try again.
            raise ConnectionError(str(error)) from None


def request_token(url: str, client: str, secret: str, scope: str) -> AccessToken:
    """OAuth's client credentials grant."""
    form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
    request = Request(url, urlencode(form).encode(), {"Accept": "application/json"})
    login = b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
    request.add_unredirected_header("Authorization", f"Basic {login}")
    asked_at = time.time()
    try:
        with urlopen(request, timeout=5) as response:
            # Some providers write the lifetime as text.
            grant = msgspec.json.decode(response.read(), type=_Grant, strict=False)
    except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
        refusals = HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN
        is_refusal = isinstance(error, HTTPError) and error.code in refusals
        advice = " Check the user name, the password and the scope." if is_refusal else ""
        raise UnavailableError(
            f"cannot get a token for Kafka from {url} ({error}).{advice}"
        ) from None
    return _checked(AccessToken(grant.access_token, asked_at + grant.expires_in), url)


def read_token(path: str) -> AccessToken:
    """From a file that something else keeps fresh."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(f"cannot read Kafka's token from {path}: {error.strerror}.") from None
    return _checked(AccessToken(text, time.time() + _UNSTATED_SECONDS), path)


def msk_token(region: str) -> AccessToken:
    """Amazon MSK's IAM token, signed with the credentials that the AWS SDK finds."""
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise InputError('IAM for MSK needs an extra: pip install "stream-dq[msk]"') from None
    try:
        text, expires_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except Exception as error:  # Without credentials it raises AttributeError.
        raise UnavailableError(
            f"cannot sign a token for MSK in {region} ({error}). Check the AWS credentials."
        ) from None
    return AccessToken(text, expires_ms / 1000)


def _checked(token: AccessToken, origin: str) -> AccessToken:
    if not _BEARER.fullmatch(token.text):
        raise InputError(f"what {origin} gave is not a bearer token.")
    return token
