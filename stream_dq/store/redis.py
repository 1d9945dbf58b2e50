"""The shared store: a Redis hash for each table, and streams for the log and the outbox."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from itertools import chain
from typing import Any, Self

import msgspec
from lz4.block import compress, decompress

from stream_dq.errors import UnavailableError
from stream_dq.events import Event
from stream_dq.store.base import (
    FORMAT_VERSION,
    LOGGED_KEYS,
    TABLES,
    Commit,
    Store,
    Table,
    join_log,
    pack,
    poll,
    unpack_events,
    unpack_keys,
)
from stream_dq.store.redis_connection import RedisConnection

LEASE_SECONDS = 5
"""How long a writer that died while holding the others back can go on doing so."""
ARGUMENTS_PER_STEP = 4000
"""Lua's unpack() fails at 8,000."""

_COMPRESSED: set[Table] = {"clusters", "record_pages"}
"""A cluster's records repeat each other, and their raw and standard forms do too.

The outbox is compressed as well: its events would be half of all that Redis writes to disk.
"""
_SCRIPTS = {
    name: (files(__package__) / f"{name}.lua").read_text()
    for name in ("commit", "trim", "lease", "adopt")
}
_COMMIT_KEYS = ["position", "lease:writer", "format", "log", "outbox", "sizes", "counters", *TABLES]


class RedisStore(Store):
    def __init__(self, url: str, name: str) -> None:
        self._redis = RedisConnection(url)
        self.address = self._redis.address
        self._name = name
        self._holder = secrets.token_hex(8)
        self._lease_renewed: float | None = None
        self._redis.check_server()
        self.check_format(int(self._redis.call("GET", self._key("format")) or 0))

    @staticmethod
    def names(url: str) -> list[str]:
        connection = RedisConnection(url)
        try:
            connection.check_server()
            return [key.removesuffix(":format") for key in connection.find_keys("*:format")]
        finally:
            connection.close()

    def position(self) -> int:
        return int(self._redis.call("GET", self._key("position")) or 0)

    def read(self, table: Table, keys: Sequence[bytes]) -> list[bytes | None]:
        if self._lease_renewed is not None and time.monotonic() > self._lease_renewed + 1:
            self._take_lease()
        return _expanded(table, self._redis.call("HMGET", self._key(table), *keys)) if keys else []

    def read_from_position(
        self, wanted: Sequence[tuple[Table, Sequence[bytes]]]
    ) -> tuple[int, list[list[bytes | None]]]:
        reads = [("HMGET", self._key(table), *keys) for table, keys in wanted if keys]
        replies = iter(self._redis.call_many([("GET", self._key("position")), *reads]))
        position = int(next(replies) or 0)
        return position, [_expanded(table, next(replies)) if keys else [] for table, keys in wanted]

    def page(self, table: Table, cursor: str, limit: int) -> tuple[list[tuple[bytes, bytes]], str]:
        following, flat = self._redis.call(
            "HSCAN", self._key(table), int(cursor or 0), "COUNT", limit
        )
        if table in _COMPRESSED:
            flat[1::2] = map(decompress, flat[1::2])
        return _pairs(flat), "" if following == b"0" else following.decode()

    def scan(self, table: Table) -> Iterator[list[tuple[bytes, bytes]]]:
        # HSCAN may repeat a row while the hash shrinks.
        seen: set[bytes] = set()
        for rows in super().scan(table):
            yield [row for row in rows if row[0] not in seen]
            seen.update(key for key, _ in rows)

    def count(self, table: Table) -> int:
        return int(self._redis.call("HLEN", self._key(table)))

    def counters(self) -> dict[str, int]:
        rows = _pairs(self._redis.call("HGETALL", self._key("counters")))
        return {name.decode(): int(value) for name, value in rows if name != b"outbox"}

    def reserve(self, counter: str, amount: int) -> int:
        return int(self._redis.call("HINCRBY", self._key("counters"), counter, amount))

    def written_since(self, position: int) -> tuple[int, list[bytes] | None]:
        rows = _entries(self._redis.call("XRANGE", self._key("log"), position + 1, "+"))
        current = rows[-1][0] if rows else min(position, self.position())
        return current, join_log([unpack_keys(keys) for _, keys in rows], current - position)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        if self._lease_renewed is not None:
            yield
            return
        if not poll(self._take_lease, 120):
            raise UnavailableError(f"another writer has held {self.address} for two minutes.")
        try:
            yield
        finally:
            self._lease_renewed = None
            # The lease runs out by itself, and a commit made under it has happened.
            with suppress(UnavailableError):
                self.hold_lease("writer", self._holder, 0)

    def commit(self, position: int, commit: Commit) -> int | None:
        keys = commit.keys()
        following = position + len(keys) + 1 + commit.skip
        steps, arguments = _steps(commit.writes)
        # Numbers go as text, since Lua would round or reformat large ones.
        plan = {
            "holder": self._holder,
            "from": str(position),
            "to": str(following),
            "oldest": str(max(following - LOGGED_KEYS, 0)),
            "format": str(FORMAT_VERSION),
            "events": str(len(commit.events)),
            "counts": {name: str(amount) for name, amount in commit.counts.items()},
            "steps": steps,
        }
        head = [msgspec.json.encode(plan), pack(keys), compress(pack(commit.events))]
        return following if self._run("commit", _COMMIT_KEYS, head + arguments) else None

    def read_outbox(self, after: int, limit: int, wait: float = 0) -> list[tuple[int, list[Event]]]:
        block = ["BLOCK", max(round(wait * 1000), 1)] if wait else []
        streams = self._redis.call(
            "XREAD", "COUNT", limit, *block, "STREAMS", self._key("outbox"), after
        )
        rows = _entries(streams[0][1]) if streams else []
        return [(position, unpack_events(decompress(events))) for position, events in rows]

    def trim_outbox(self, through: int) -> None:
        self._run("trim", ["outbox", "sizes", "counters"], [through, through + 1])

    def outbox_length(self) -> int:
        return int(self._redis.call("HGET", self._key("counters"), "outbox") or 0)

    def hold_lease(self, name: str, holder: str, seconds: float) -> bool:
        return bool(self._run("lease", [f"lease:{name}"], [holder, round(seconds * 1000)]))

    def adopt(self, other: Self, tables: Sequence[Table]) -> None:
        keys = [store._key(table) for table in tables for store in (other, self)]
        self._redis.run(_SCRIPTS["adopt"], [self._key("format"), *keys], [FORMAT_VERSION])

    def destroy(self) -> None:
        self._redis.call("UNLINK", *map(self._key, _COMMIT_KEYS))

    def warnings(self) -> list[str]:
        return self._redis.persistence_warnings()

    def close(self) -> None:
        self._redis.close()

    def _take_lease(self) -> bool:
        taken = self.hold_lease("writer", self._holder, LEASE_SECONDS)
        if taken:
            self._lease_renewed = time.monotonic()
        return taken

    def _run(self, script: str, keys: list[str], arguments: Sequence[object]) -> Any:
        return self._redis.run(_SCRIPTS[script], [self._key(key) for key in keys], arguments)

    def _key(self, part: str) -> str:
        return f"{self._name}:{part}"


def _steps(
    writes: Mapping[Table, Mapping[bytes, bytes | None]],
) -> tuple[list[tuple[str, int, int]], list[Any]]:
    steps = []
    arguments: list[bytes | None] = []
    for table, rows in writes.items():
        deleted = [key for key, value in rows.items() if value is None]
        kept = [row for row in rows.items() if row[1] is not None] if deleted else rows.items()
        flat = list(chain.from_iterable(kept))
        if table in _COMPRESSED:
            flat[1::2] = map(compress, flat[1::2])
        for command, items in (("HSET", flat), ("HDEL", deleted)):
            arguments += items
            for start in range(0, len(items), ARGUMENTS_PER_STEP):
                count = min(ARGUMENTS_PER_STEP, len(items) - start)
                steps.append((command, _COMMIT_KEYS.index(table) + 1, count))
    return steps, arguments


def _expanded(table: Table, rows: list[bytes | None]) -> list[bytes | None]:
    return [row and decompress(row) for row in rows] if table in _COMPRESSED else rows


def _pairs(flat: list[bytes]) -> list[tuple[bytes, bytes]]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def _entries(stream: list[Any]) -> list[tuple[int, bytes]]:
    return [(int(entry_id.partition(b"-")[0]), fields[1]) for entry_id, fields in stream]
