"""The interface that every store offers, in four parts: rows, a log, an outbox and leases.

A store has a *position* that every commit raises, by one more than the number of keys
that it writes. A commit names the position that it was
checked against, and is refused at any other. The log tells which keys were written since an
earlier position, so a writer can find out what it must decide again.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Literal, NamedTuple, Self, TypeVar, get_args

import msgspec

from stream_dq.errors import StateError, UnavailableError
from stream_dq.events import Event

FORMAT_VERSION = 3

LOGGED_KEYS = 500_000
"""How many written keys the log remembers. A writer further behind starts its batch again."""

Table = Literal[
    "meta",
    "records",
    "nodes",
    "blocks",
    "block_pages",
    "overflows",
    "common",
    "clusters",
    "cluster_pages",
    "record_pages",
    "retired",
    "reviews",
    "decisions",
    "rejects",
    "lookups",
    "ties",
    "holders",
    "unresolved",
    "announcements",
    "erasures",
]
TABLES: tuple[Table, ...] = get_args(Table)

Writes = Mapping[Table, Mapping[bytes, bytes | None]]
"""None deletes the key."""
Wanted = Sequence[tuple[Table, Sequence[bytes]]]


class Commit(NamedTuple):
    writes: Writes
    events: Sequence[Event] = ()
    counts: Mapping[str, int] = {}
    """Amounts to add to the store's counters."""
    skip: int = 0
    """Further positions to pass over. A recovered state must start past what was published."""

    def keys(self) -> list[bytes]:
        return list(chain.from_iterable(self.writes.values()))

    def end(self, position: int) -> int:
        """The position after it, if it is made at `position`."""
        return position + sum(map(len, self.writes.values())) + 1 + self.skip


class StaleCursorError(UnavailableError):
    """The rows are now in another order. From `restart` on, none is missed but some come again."""

    def __init__(self, message: str, restart: str = "") -> None:
        super().__init__(message)
        self.restart = restart


class Rows(ABC):
    """Tables of bytes. Reads are no snapshot, but they show every commit up to the position."""

    @abstractmethod
    def read(self, table: Table, keys: Sequence[bytes]) -> list[bytes | None]: ...

    @abstractmethod
    def page(self, table: Table, cursor: str, limit: int) -> tuple[list[tuple[bytes, bytes]], str]:
        """About `limit` rows, and the next cursor. The first and the last cursor are empty.

        Raises StaleCursorError if the server that gave the cursor no longer has the rows.
        """

    def page_with_repeats(
        self, table: Table, cursor: str, limit: int
    ) -> tuple[list[tuple[bytes, bytes]], str]:
        """As `page`, for a reader that would rather see rows twice than stop."""
        try:
            return self.page(table, cursor, limit)
        except StaleCursorError as stale:
            return self.page(table, stale.restart, limit)

    @abstractmethod
    def count(self, table: Table) -> int: ...

    def scan(self, table: Table) -> Iterator[list[tuple[bytes, bytes]]]:
        """Every row once, a page at a time."""
        rows, cursor = self.page(table, "", 2000)
        yield rows
        while cursor:
            rows, cursor = self.page(table, cursor, 2000)
            yield rows


class Log(ABC):
    """The one order of all commits, and the counters that they add to."""

    @abstractmethod
    def position(self) -> int: ...

    @abstractmethod
    def written_since(self, position: int) -> tuple[int, list[bytes] | None]:
        """The current position, and the keys written after `position` (None if forgotten)."""

    @abstractmethod
    def exclusive(self) -> AbstractContextManager[object]:
        """Hold other writers back. It ensures progress; correctness rests on `commit` alone.

        A commit that is made inside is confirmed only when the block has ended without an error.
        """

    def expect(self, commit: Commit) -> None:
        """The next commit will be much like this one, which can be sent ahead of its turn."""
        return

    @abstractmethod
    def commit(self, position: int, commit: Commit) -> int | None:
        """Apply all of `commit` and give the new position, or none of it and give None."""

    @abstractmethod
    def counters(self) -> dict[str, int]: ...

    @abstractmethod
    def reserve(self, counter: str, amount: int) -> int:
        """Add to a counter at once, outside any commit, and give its new value."""

    def server_run(self) -> str:
        """Names this run of the server that holds the log. A restart or a failover changes it."""
        return ""


class Outbox(ABC):
    """Each commit's events, until they are published."""

    @abstractmethod
    def read_outbox(self, after: int, limit: int, wait: float = 0) -> list[tuple[int, list[Event]]]:
        """Up to `limit` commits' positions and events, oldest first, waiting up to `wait` s."""

    @abstractmethod
    def trim_outbox(self, through: int) -> None: ...

    @abstractmethod
    def outbox_length(self) -> int:
        """How many events wait in the outbox."""


class Leases(ABC):
    @abstractmethod
    def hold_lease(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew a named lease, unless another holder has it. Zero seconds gives it up."""


class Store(Rows, Log, Outbox, Leases):
    """Any call may raise UnavailableError; a commit that does may or may not have happened."""

    address: str
    """Where the store is, for messages. It holds no password."""

    @abstractmethod
    def adopt(self, position: int, other: Self, tables: Sequence[Table]) -> bool:
        """At one stroke, take these tables, and their format, from a state in the same place.

        False, with nothing changed, if this state is no longer at `position`.
        """

    @abstractmethod
    def destroy(self) -> None:
        """Remove the whole state. Only `close` may follow."""

    @abstractmethod
    def close(self) -> None: ...

    def read_from_position(self, wanted: Wanted) -> tuple[int, list[list[bytes | None]]]:
        """The position, and then these rows. A remote store asks for all in one round trip."""
        return self.position(), [self.read(table, keys) if keys else [] for table, keys in wanted]

    def warnings(self) -> list[str]:
        """Settings under which a crash may lose commits."""
        return []

    def old_rows_last_until(self, *, purge: bool) -> str:
        """Empty if replaced rows are gone from the files. To `purge` is to do what can be done."""
        return "Redis and its replicas have rewritten them, which BGREWRITEAOF and BGSAVE force"

    def check_format(self, found: int) -> None:
        if found > FORMAT_VERSION:
            raise StateError(
                f"the state at {self.address} has format {found}, and this release reads up to "
                f"format {FORMAT_VERSION}. Upgrade stream-dq."
            )


def join_log(commits: list[list[bytes]], distance: int) -> list[bytes] | None:
    """The keys of these commits, or None if they do not add up to `distance` positions."""
    keys = list(chain.from_iterable(commits))
    return keys if len(keys) + len(commits) == distance else None


Found = TypeVar("Found")


def poll(look: Callable[[], Found], seconds: float) -> Found:
    """Look until something is found or the time is up."""
    deadline = time.monotonic() + seconds
    while not (found := look()) and time.monotonic() < deadline:
        time.sleep(0.002)
    return found


pack = msgspec.msgpack.Encoder().encode
unpack_keys = msgspec.msgpack.Decoder(list[bytes]).decode
unpack_events = msgspec.msgpack.Decoder(list[Event]).decode
