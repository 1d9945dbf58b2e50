"""One connection to Redis, whose failures come out as errors that a user can act on."""

import re
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha1
from importlib.resources import files
from pathlib import Path
from socket import socket
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import redis
from hiredis import pack_command
from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import SSLConnection, parse_url
from redis.retry import Retry

from stream_dq.errors import StateError, UnavailableError

Command = Sequence[Any]
Host = tuple[str, int]

IDLE_SECONDS = 30
"""Servers and firewalls drop idle connections, so one is made anew after this long."""
INFO_SECONDS = 1.0
"""How often a server is asked about itself. Its settings can change, and a proxy can keep a
socket open while it puts another server behind it."""
NO_RETRY = Retry(NoBackoff(), 0)
"""A command that timed out may have run, which only the caller can judge."""

# UNBLOCKED ends a blocking read when the primary becomes a replica.
_PASSING_REFUSALS = ("MISCONF", "BUSY", "NOREPLICAS", "UNBLOCKED", "WAIT cannot", "NOQUORUM")
_FROM_A_REPLICA = (exceptions.ReadOnlyError, exceptions.MasterDownError)
# OpenSSL's words for a certificate or a key that either side cannot load or does not accept.
_CERTIFICATE_TROUBLE = re.compile("CERTIFICATE|UNKNOWN_CA|PEM lib|KEY_VALUES_MISMATCH")
_FORMS = {
    "": "redis://HOST:PORT/DB",
    "cluster": "redis+cluster://HOST:PORT,HOST:PORT",
    "sentinel": "redis+sentinel://HOST:PORT,HOST:PORT/SERVICE/DB",
}
_SCRIPTS = {
    each.name.removesuffix(".lua"): each.read_text()
    for each in files(__package__).iterdir()
    if each.name.endswith(".lua")
}
_DIGESTS = {
    name: sha1(text.encode(), usedforsecurity=False).hexdigest() for name, text in _SCRIPTS.items()
}


def script(name: str, keys: Sequence[str], arguments: Sequence[object]) -> Command:
    """The command that runs one of this folder's scripts."""
    return ("EVALSHA", _DIGESTS[name], len(keys), *keys, *arguments)


class Location(NamedTuple):
    """What a state's URL says."""

    kind: str
    """Empty, `cluster` or `sentinel`."""
    address: str
    """For messages. It holds no password."""
    hosts: list[Host]
    service: str
    replicas: int
    """The fewest replicas that must hold a commit."""
    durable: bool
    """Whether writes are refused where a crash would lose them."""
    settings: dict[str, Any]
    sentinel_login: dict[str, str | None]


def parse_location(url: str) -> Location:
    scheme = url.partition("://")[0]
    plain, _, kind = scheme.partition("+")
    try:
        parts = urlsplit(url)
        login, at, listed = parts.netloc.rpartition("@")
        named = [urlsplit(f"//{each}") for each in listed.split(",")]
        port = 26379 if kind == "sentinel" else 6379
        hosts = [(each.hostname or "localhost", each.port or port) for each in named]
        service, path = "", parts.path
        if kind == "sentinel":
            service, slash, number = path[1:].partition("/")
            path = slash + number
        settings = parse_url(f"{plain}://{login}{at}{path}?{parts.query}")  # type: ignore[no-untyped-call]
        replicas = int(settings.pop("replicas", 0))
        durable = {"yes": True, "no": False}[settings.pop("durable", "yes")]
        names = settings.pop("ssl_names", "").split(",")
        sentinel_login = {k: settings.pop(f"sentinel_{k}", None) for k in ("username", "password")}
        redis.ConnectionPool(**settings).make_connection()
        is_wrong = {"": hosts[1:], "sentinel": not service, "cluster": settings.get("db")}
        if is_wrong[kind] or replicas < 0:
            raise ValueError
    except (ValueError, TypeError, KeyError):
        # The library's own text may quote the password.
        raise StateError(f"the Redis URL is not valid. Write {_FORMS[kind]}.") from None
    for option in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if option in settings and not Path(settings[option]).is_file():
            raise StateError(f"the Redis URL's {option} is not a file: {settings[option]}.")
    if plain == "rediss":
        names = [host for host, _ in hosts] + list(filter(None, names))
        settings["connection_class"] = _accepting(names)
    # Where another server can take over, a silent one is given up sooner.
    timeouts = {"socket_connect_timeout": 2 if kind else 5, "socket_timeout": 15 if kind else 60}
    where = settings.get("path") or ",".join(f"{host}:{port}" for host, port in hosts)
    address = f"{scheme}://{where}/{service}".removesuffix("/")
    settings = {**timeouts, **settings, "protocol": 2}
    service = unquote(service)
    return Location(kind, address, hosts, service, replicas, durable, settings, sentinel_login)


def _accepting(names: list[str]) -> type[SSLConnection]:
    """A kind of connection that takes a certificate for its own host or for any of these names.

    Clusters and Sentinels announce addresses, which a certificate seldom lists.
    """

    class Connection(SSLConnection):
        def _connect(self) -> Any:
            untried = list(dict.fromkeys([self.host, *names]))
            while True:
                self._expected_name = untried.pop(0)
                try:
                    return super()._connect()  # type: ignore[no-untyped-call]
                except ssl.SSLCertVerificationError as error:
                    if not untried or "mismatch" not in error.verify_message:
                        raise

        def _wrap_socket_with_ssl(self, sock: socket) -> Any:
            host, self.host = self.host, self._expected_name
            try:
                return super()._wrap_socket_with_ssl(sock)  # type: ignore[no-untyped-call]
            finally:
                self.host = host

    return Connection


class RedisConnection:
    def __init__(self, location: Location, host: Host) -> None:
        self._kind = location.kind
        self.address = f"{host[0]}:{host[1]}" if location.kind else location.address
        place: dict[str, Any] = {"host": host[0], "port": host[1]}
        settings = location.settings | ({} if "path" in location.settings else place)
        pool = redis.ConnectionPool(**settings, retry=NO_RETRY)
        self._connection: Any = pool.make_connection()
        self._used_at = self._inspected_at = 0.0
        self._info: dict[str, str] = {}
        self.run_id = ""
        """The server's, while the connection is open."""

    @property
    def is_open(self) -> bool:
        idle = time.monotonic() - self._used_at
        if not self.run_id or idle > IDLE_SECONDS:
            return False
        try:
            # A server that went away between two calls need not fail the second.
            return idle < 0.1 or not self._connection.can_read()
        except exceptions.RedisError:
            self.close()
            return False

    def open(self) -> None:
        """Nothing else reconnects, so calls between two of these share one socket."""
        if not self.is_open:
            self.close()
        if not self.run_id or time.monotonic() - self._inspected_at > INFO_SECONDS:
            self.inspect()

    def inspect(self) -> None:
        """Find out which server answers now, and refuse one that cannot hold a state."""
        self._info, self._inspected_at = self.info(), time.monotonic()
        try:
            self._check_server(self._info)
        except BaseException:
            self.close()
            raise
        self.run_id = self._info.get("run_id", "unknown")

    @property
    def has_append_only_file(self) -> bool:
        return self._info.get("aof_enabled") == "1"

    @property
    def has_replicas(self) -> bool:
        return online_replicas(self._info) > 0

    def send(self, commands: Sequence[Command]) -> None:
        self._used_at = time.monotonic()
        # redis-py's own packing looks at each argument in Python, and a batch has thousands.
        packed = b"".join([pack_command(tuple(command)) for command in commands])
        with self._closed_on_failure():
            self._connection.send_packed_command([packed])

    def receive(self, count: int) -> list[Any]:
        """Replies as they were sent. A command's refusal takes the place of its reply."""
        replies = []
        with self._closed_on_failure():
            for _ in range(count):
                try:
                    replies.append(self._connection.read_response())
                except exceptions.ResponseError as refusal:
                    replies.append(refusal)
        return replies

    def call(self, *command: object) -> Any:
        self.send([command])
        (reply,) = self.receive(1)
        if isinstance(reply, exceptions.RedisError):
            raise self.explain(reply) from reply
        return reply

    def load_scripts(self) -> None:
        for text in _SCRIPTS.values():
            self.call("SCRIPT", "LOAD", text)

    def info(self, *sections: str) -> dict[str, str]:
        lines = self.call("INFO", *sections).decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def find_keys(self, pattern: str) -> Iterator[str]:
        cursor = None
        while cursor != b"0":
            cursor, keys = self.call("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 10_000)
            yield from (key.decode(errors="replace") for key in keys)

    def persistence_warnings(self) -> list[str]:
        risk = "so a crash can lose commits that were already published"
        self.inspect()
        if not self.has_append_only_file:
            return [f"{self.address} has no append-only file, {risk}. Set appendonly yes."]
        try:
            policy = self.call("CONFIG", "GET", "appendfsync")[1].decode()
        except (StateError, IndexError):
            return [f"{self.address} does not tell its appendfsync setting. It should be always."]
        if policy != "always":
            return [f"{self.address} has appendfsync {policy}, {risk}. Set it to always."]
        return []

    def close(self) -> None:
        self.run_id = ""
        self._connection.disconnect()

    def explain(self, error: Exception) -> Exception:
        if isinstance(error, _FROM_A_REPLICA) or str(error).startswith(_PASSING_REFUSALS):
            self.close()
        return explain(error, self.address)

    @contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()  # Replies may be unread, and would answer the next call.
            if isinstance(error, exceptions.RedisError):
                raise self.explain(error) from error
            raise

    def _check_server(self, info: dict[str, str]) -> None:
        if int(info["redis_version"].partition(".")[0]) < 7:
            raise StateError(f"{self.address} runs Redis {info['redis_version']}; use 7 or later.")
        if info.get("redis_mode", info.get("server_mode")) == "sentinel":
            raise StateError(f"{self.address} is a Sentinel. Write {_FORMS['sentinel']}.")
        if info.get("cluster_enabled") == "1" and self._kind != "cluster":
            raise StateError(f"{self.address} is a Redis Cluster. Write {_FORMS['cluster']}.")
        if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
            raise StateError(
                f"{self.address} has maxmemory-policy {policy}, which can drop state. "
                "Set it to noeviction."
            )
        if info.get("loading") == "1":
            raise UnavailableError(f"{self.address} is still loading its data.")
        if self._kind == "sentinel" and info.get("role") != "master":
            raise UnavailableError(f"{self.address} is no longer the primary.")


def online_replicas(info: dict[str, str]) -> int:
    return sum("state=online" in info[key] for key in info if re.fullmatch(r"slave\d+", key))


def explain(error: BaseException, address: str) -> Exception:
    # An unknown command's error goes on to quote its arguments.
    cause = str(error).partition(", with args")[0].rstrip(".")
    if isinstance(error, exceptions.AuthenticationError):
        return StateError(f"{address} refused the password. Give it in the state's URL.")
    if _CERTIFICATE_TROUBLE.search(cause):
        return StateError(
            f"TLS to {address} failed: {cause}. In the state's URL, ssl_ca_certs gives the "
            "authority, ssl_names the names in the servers' certificates, and ssl_certfile "
            "your own certificate."
        )
    if isinstance(error, exceptions.OutOfMemoryError):
        return UnavailableError(f"{address} is out of memory. Raise its maxmemory.")
    if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError | OSError):
        return UnavailableError(f"cannot reach Redis at {address}: {cause}.")
    if isinstance(error, (*_FROM_A_REPLICA, exceptions.ClusterDownError)) or cause.startswith(
        _PASSING_REFUSALS
    ):
        return UnavailableError(f"{address} takes no writes for now: {cause}.")
    return StateError(f"{address} refused a command: {cause}.")
