"""What every state in Redis keeps in one place: its log, outbox, counters and leases.

Where there are replicas, a commit can be lost until they hold it. So until then no position that
includes it is given out, its events are not read, and its writer is not told that it succeeded.
"""

import secrets
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import msgspec
from lz4.block import compress, decompress

from stream_dq.errors import UnavailableError
from stream_dq.events import Event
from stream_dq.store.base import (
    FORMAT_VERSION,
    LOGGED_KEYS,
    Commit,
    StaleCursorError,
    Store,
    Table,
    Writes,
    join_log,
    pack,
    poll,
    unpack_keys,
)
from stream_dq.store.encoding import Encoded, decode_events
from stream_dq.store.redis_connection import Command, script
from stream_dq.store.redis_servers import Servers

LEASE_SECONDS = 5
"""How long a writer that died while holding the others back can go on doing so."""
ARGUMENTS_PER_STEP = 4000
"""Lua's unpack() fails at 8,000."""
LOG_KEYS = ["position", "lease:writer", "format", "log", "outbox", "sizes", "counters"]

Entry = tuple[int, list[bytes]]
"""A stream entry's position and values."""

_OWN_COUNTERS = (b"outbox", b"whole")
_COMPRESSED: set[Table] = {"clusters", "cluster_pages", "record_pages"}
"""A cluster's records repeat each other, and their raw and standard forms do too.

The outbox is compressed as well: its events would be half of all that Redis writes to disk.
"""


class Steps:
    """Writes for a script to make: for each a command, its key's index and its argument count."""

    def __init__(self, keys: list[str]) -> None:
        self.keys = keys
        self.plan: list[tuple[str, int, int]] = []
        self.arguments: list[Any] = []
        self.needed: list[tuple[int, str]] = []
        """Fields that must exist, each with its hash's index."""

    def add(self, command: str, key: str, arguments: list[Any]) -> None:
        self.keys.append(key)
        self.arguments += arguments
        for start in range(0, len(arguments), ARGUMENTS_PER_STEP):
            count = min(ARGUMENTS_PER_STEP, len(arguments) - start)
            self.plan.append((command, len(self.keys), count))

    def write(self, prefix: str, writes: Writes) -> None:
        for table, rows in writes.items():
            deleted = [key for key, value in rows.items() if value is None]
            kept = [row for row in rows.items() if row[1] is not None] if deleted else rows.items()
            if flat := list(chain.from_iterable(kept)):
                if table in _COMPRESSED:
                    flat[1::2] = map(compress, flat[1::2])
                self.add("HSET", prefix + table, flat)
            if deleted:
                self.add("HDEL", prefix + table, deleted)


class RedisLog(Store):
    """A subclass says where the rows are."""

    def __init__(self, servers: Servers, prefix: str) -> None:
        self._servers, self._prefix = servers, prefix
        self.address = servers.address
        self._holder = secrets.token_hex(8)
        self._lease_renewed: float | None = None
        self._unconfirmed = 0
        """The position of this writer's last commit, until it is confirmed."""
        self._held: object = None
        """The last reply to `_read_held`."""
        self._reading_from: str | None = None
        """The run of the server on which the present transaction began."""
        self._format = int(self._call("GET", self._key("format")) or 0)
        self.check_format(self._format)

    def position(self) -> int:
        return int(self._read_held("position") or 0)

    def scan(self, table: Table) -> Iterator[list[tuple[bytes, bytes]]]:
        start, stored = self._position_and_count(table)
        found = 0
        for rows in self._scan(table):
            found += len(rows)
            yield rows
        # Each row that was deleted meanwhile has raised the position by one.
        if found < stored and stored - found > self.position() - start:
            raise StaleCursorError(
                f"only {found:,} of {stored:,} {table} were read from {self.address}, which may "
                "have changed servers meanwhile. Start again."
            )

    def server_run(self) -> str:
        return self._servers.primary_of(self._prefix).run_id

    def counters(self) -> dict[str, int]:
        rows = pairs(self._call("HGETALL", self._key("counters")))
        return {name.decode(): int(value) for name, value in rows if name not in _OWN_COUNTERS}

    def reserve(self, counter: str, amount: int) -> int:
        return int(self._call("HINCRBY", self._key("counters"), counter, amount, held=True))

    def written_since(self, position: int) -> tuple[int, list[bytes] | None]:
        rows = entries(self._call("XRANGE", self._key("log"), position + 1, "+"))
        current = rows[-1][0] if rows else min(position, self.position())
        if self._has_failed_over():
            self._reading_from = None
            return current, None
        return current, join_log([unpack_keys(each[0]) for _, each in rows], current - position)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        if self._lease_renewed is not None:
            yield
            return
        if not poll(self._take_lease, 120):
            raise UnavailableError(f"another writer has held {self.address} for two minutes.")
        try:
            yield
        except BaseException:
            self._unconfirmed = 0
            raise
        finally:
            self._lease_renewed = None
            # The lease runs out by itself, and a commit made under it has happened.
            with suppress(UnavailableError):
                self.hold_lease("writer", self._holder, 0)
        # Others take their turns while this writer waits for the replicas.
        self._confirm_last()

    def read_outbox(self, after: int, limit: int, wait: float = 0) -> list[tuple[int, list[Event]]]:
        if wait:
            block = ("COUNT", 1, "BLOCK", max(round(wait * 1000), 1))
            if not self._call("XREAD", *block, "STREAMS", self._key("sizes"), after):
                return []
        last = self.position() if self._servers.is_replicated else "+"
        rows = entries(self._call("XRANGE", self._key("outbox"), after + 1, last, "COUNT", limit))
        return [(position, decode_events(*values)) for position, values in self._whole(rows)]

    def trim_outbox(self, through: int) -> None:
        keys = [self._key(part) for part in ("outbox", "sizes", "counters")]
        self._call(*script("trim", keys, [through, through + 1]))

    def outbox_length(self) -> int:
        return int(self._call("HGET", self._key("counters"), "outbox") or 0)

    def hold_lease(self, name: str, holder: str, seconds: float) -> bool:
        keys = [self._key(f"lease:{name}")]
        return bool(self._call(*script("lease", keys, [holder, round(seconds * 1000)])))

    def warnings(self) -> list[str]:
        return self._servers.warnings()

    def close(self) -> None:
        self._servers.close()

    @abstractmethod
    def _scan(self, table: Table) -> Iterator[list[tuple[bytes, bytes]]]: ...

    @abstractmethod
    def _position_and_count(self, table: Table) -> tuple[int, int]:
        """Read in that order."""

    def _whole(self, outbox: list[Entry]) -> list[Entry]:
        """With any values that are kept elsewhere."""
        return outbox

    def _append(
        self,
        position: int,
        commit: Commit,
        steps: Steps,
        encoded: Encoded | None = None,
        **guard: str,
    ) -> int | None:
        """The commit point. `steps` must begin with `_log_keys`."""
        self._servers.require_durable()
        self._confirm_last()
        if self._has_failed_over():
            return None
        following = commit.end(position)
        # Numbers go as text, since Lua would round or reformat large ones.
        plan = {
            "holder": self._holder,
            "from": str(position),
            "to": str(following),
            "oldest": str(max(following - LOGGED_KEYS, 0)),
            "format": str(FORMAT_VERSION),
            "events": str(len(commit.events)),
            "counts": {name: str(amount) for name, amount in commit.counts.items()},
            "steps": steps.plan,
            "needed": steps.needed,
            **guard,
        }
        events = encoded.events if encoded else compress(pack(commit.events))
        order = encoded.event_order(commit.events) if encoded else b""
        head = [msgspec.json.encode(plan), pack(commit.keys()), events, order]
        request = self._prefix, [script("commit", steps.keys, head + steps.arguments)]
        # A cluster's commits are guarded by their stamp, also when the log's slot moves.
        ((made,),) = self._servers.run([request], only_on=None if guard else self._reading_from)
        return following if made else None

    def _confirm_in_time(self, position: int) -> None:
        """At once, or else when this writer's turn ends."""
        self._unconfirmed = position
        if self._lease_renewed is None:
            self._confirm_last()

    def _confirm_last(self) -> None:
        position, self._unconfirmed = self._unconfirmed, 0
        if position:
            self._confirm(position)

    def _confirm(self, position: int) -> None:
        """Wait until the replicas hold this writer's commit, which a failover may have undone."""
        if self._servers.is_replicated:
            author = self._call(*script("author", [self._key("log")], [position]), held=True)
            if author != self._holder.encode():
                raise UnavailableError(f"{self.address} failed over during a commit.")

    def _read_held(self, part: str) -> bytes | None:
        """A key's value, once the replicas hold it."""
        found: bytes | None = self._call("GET", self._key(part))
        if self._servers.is_replicated and self._held != (self.server_run(), found):
            found = self._call("GET", self._key(part), held=True)
            self._held = (self.server_run(), found)
        return found

    def _has_failed_over(self) -> bool:
        """If so, what the transaction has read may be from commits that no longer exist."""
        return self._reading_from not in (None, self.server_run())

    def _cursor_after(self, prefix: str, place: bytes, run: str, restart: str) -> str:
        """For the HSCAN that was just answered, and whose cursor came from the server `run`.

        Each Redis process orders a hash in its own way, so another one would skip rows.
        """
        answered_by = self._servers.answered_by[:12]
        if not run and place == b"0":
            return ""
        # Behind a proxy, another server may have answered on the same socket.
        primary = self._servers.primary_of(prefix)
        primary.inspect()
        if {run or answered_by, primary.run_id[:12]} != {answered_by}:
            raise StaleCursorError(
                f"{self.address} restarted or changed servers while it was being read. "
                "Nothing is lost: start again.",
                restart,
            )
        return "" if place == b"0" else f"{place.decode()}@{answered_by}"

    def _keep_lease(self) -> None:
        if self._lease_renewed is not None and time.monotonic() > self._lease_renewed + 1:
            self._take_lease()

    def _take_lease(self) -> bool:
        taken = self.hold_lease("writer", self._holder, LEASE_SECONDS)
        if taken:
            self._lease_renewed = time.monotonic()
        return taken

    def _call(self, *command: object, held: bool = False) -> Any:
        return self._call_many([command], held=held)[0]

    def _call_many(self, commands: Sequence[Command], held: bool = False) -> list[Any]:
        return self._servers.run([(self._prefix, commands)], held=held)[0]

    def _log_keys(self) -> list[str]:
        return [self._prefix + part for part in LOG_KEYS]

    def _key(self, part: str) -> str:
        return self._prefix + part


def expanded(table: Table, rows: list[bytes | None]) -> list[bytes | None]:
    return [row and decompress(row) for row in rows] if table in _COMPRESSED else rows


def expanded_pairs(table: Table, flat: list[bytes]) -> list[tuple[bytes, bytes]]:
    if table in _COMPRESSED:
        flat[1::2] = map(decompress, flat[1::2])
    return pairs(flat)


def pairs(flat: list[bytes]) -> list[tuple[bytes, bytes]]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def entries(stream: list[Any]) -> list[Entry]:
    return [(int(entry_id.partition(b"-")[0]), fields[1::2]) for entry_id, fields in stream]
