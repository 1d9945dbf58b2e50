"""One connection to Redis, whose failures come out as errors that a user can act on."""

import time
from collections.abc import Sequence
from functools import cache
from hashlib import sha1
from typing import Any

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from stream_dq.errors import StateError, UnavailableError

IDLE_SECONDS = 30
"""Servers and firewalls drop idle connections, so one is made anew after this long."""

# UNBLOCKED ends a blocking read when the primary becomes a replica.
_PASSING_REFUSALS = ("MISCONF", "BUSY", "NOREPLICAS", "UNBLOCKED")
_FROM_A_REPLICA = (exceptions.ReadOnlyError, exceptions.MasterDownError)


class RedisConnection:
    def __init__(self, url: str) -> None:
        try:
            # No retries: a command that timed out may have run, which only the caller can judge.
            self._pool = redis.ConnectionPool.from_url(
                url,
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                socket_connect_timeout=5,
                socket_timeout=60,
            )
            self._connection: Any = self._pool.make_connection()
        except (ValueError, TypeError):
            # The library's own text may quote the password.
            raise StateError("the Redis URL is not valid. Write redis://HOST:PORT/DB.") from None
        settings = self._pool.connection_kwargs
        host = f"{settings.get('host', 'localhost')}:{settings.get('port', 6379)}"
        self.address = f"{url.partition(':')[0]}://{settings.get('path', host)}"
        self._used_at = time.monotonic()

    def call(self, *command: object) -> Any:
        """Redis's reply, as it was sent."""
        return self.call_many([command])[0]

    def call_many(self, commands: Sequence[Sequence[object]]) -> list[Any]:
        """The replies to several commands, which run in order, for one round trip."""
        if time.monotonic() - self._used_at > IDLE_SECONDS:
            self.close()
        self._used_at = time.monotonic()
        try:
            if len(commands) == 1:
                self._connection.send_command(*commands[0])
            else:
                self._connection.send_packed_command(self._connection.pack_commands(commands))
            return [self._connection.read_response() for _ in commands]
        except BaseException as error:
            if len(commands) > 1:
                self.close()  # Later replies may be unread, and would answer the next call.
            if isinstance(error, exceptions.RedisError):
                raise self._explain(error) from error
            raise

    def run(self, script: str, keys: Sequence[str], arguments: Sequence[object]) -> Any:
        try:
            return self.call("EVALSHA", _digest(script), len(keys), *keys, *arguments)
        except StateError as error:
            if not isinstance(error.__cause__, exceptions.NoScriptError):
                raise
        return self.call("EVAL", script, len(keys), *keys, *arguments)

    def find_keys(self, pattern: str) -> list[str]:
        cursor, found = b"0", set()
        while True:
            cursor, keys = self.call("SCAN", cursor, "MATCH", pattern, "COUNT", 10_000)
            found.update(keys)
            if cursor == b"0":
                return sorted(key.decode(errors="replace") for key in found)

    def check_server(self) -> None:
        info = self._info()
        if int(info["redis_version"].partition(".")[0]) < 7:
            raise StateError(f"{self.address} runs Redis {info['redis_version']}; use 7 or later.")
        if info.get("cluster_enabled") == "1":
            raise StateError(f"{self.address} is a Redis Cluster. Use a Redis with one primary.")
        if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
            raise StateError(
                f"{self.address} has maxmemory-policy {policy}, which can drop state. "
                "Set it to noeviction."
            )

    def persistence_warnings(self) -> list[str]:
        risk = "so a crash can lose commits that were already published"
        if self._info().get("aof_enabled") != "1":
            return [f"{self.address} has no append-only file, {risk}. Set appendonly yes."]
        try:
            policy = self.call("CONFIG", "GET", "appendfsync")[1].decode()
        except (StateError, IndexError):
            return [f"{self.address} does not tell its appendfsync setting. It should be always."]
        if policy != "always":
            return [f"{self.address} has appendfsync {policy}, {risk}. Set it to always."]
        return []

    def close(self) -> None:
        self._connection.disconnect()

    def _info(self) -> dict[str, str]:
        lines = self.call("INFO").decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def _explain(self, error: exceptions.RedisError) -> Exception:
        # An unknown command's error goes on to quote its arguments.
        cause = str(error).partition(", with args")[0].rstrip(".")
        if isinstance(error, exceptions.AuthenticationError):
            return StateError(f"{self.address} refused the password. Give it in the state's URL.")
        if isinstance(error, exceptions.OutOfMemoryError):
            return UnavailableError(f"{self.address} is out of memory. Raise its maxmemory.")
        if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError):
            return UnavailableError(f"cannot reach Redis at {self.address}: {cause}.")
        if isinstance(error, _FROM_A_REPLICA) or cause.startswith(_PASSING_REFUSALS):
            self.close()
            return UnavailableError(f"{self.address} takes no writes for now: {cause}.")
        return StateError(f"{self.address} refused a command: {cause}.")


@cache
def _digest(script: str) -> str:
    return sha1(script.encode(), usedforsecurity=False).hexdigest()
