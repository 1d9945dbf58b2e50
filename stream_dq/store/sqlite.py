"""The embedded store: one SQLite file, which several processes and specs may share.

Python uses the system's SQLite, so the SQL keeps to 3.25: RETURNING, for one, needs 3.35.
"""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any, Self

from stream_dq.errors import StateError, UnavailableError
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

APPLICATION_ID = int.from_bytes(b"sdq0")
KEYS_PER_QUERY = 500
ROWS_PER_REMOVAL = 5000
WAIT_SECONDS = 60
_PASSING_TROUBLE = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL}
_SETTINGS = [
    "synchronous = full",
    "cache_size = -131072",
    # A large batch fills the default log of 4 MB alone, and each checkpoint writes its pages again.
    "wal_autocheckpoint = 16384",
    # Freed pages are zeroed, so a deleted record's values leave the file.
    "secure_delete = on",
]
_ROWS = "(key blob primary key, value blob not null)"
_SCHEMA: dict[str, str] = {
    **dict.fromkeys(map(str, TABLES), f"{_ROWS} without rowid"),
    # Without a rowid, a row of over 1,000 bytes takes a further page of 4,096. The queries are the
    # same for both kinds of table, so a state may have either.
    "nodes": _ROWS,
    "clusters": _ROWS,
    "cluster_pages": _ROWS,
    "record_pages": _ROWS,
    "counters": "(name text primary key, value integer not null) without rowid",
    "leases": "(name text primary key, holder text not null, expiry real not null) without rowid",
    "log": "(position integer primary key, keys blob not null)",
    "outbox": "(position integer primary key, size integer not null, events blob not null)",
}


class SqliteStore(Store):
    def __init__(self, path: Path, name: str) -> None:
        self.address = str(path)
        self._name = name
        self._querying = Lock()
        """Closing a connection while another thread reads through it crashes the interpreter."""
        with _explained(path):
            self._connection = _connect(path)
            self.check_format(self._one("pragma user_version"))
            _use_wal(self._connection)
            for setting in _SETTINGS:
                self._connection.execute(f"pragma {setting}")
        query = "select name from sqlite_master where name = ? collate nocase"
        if not (found := self._rows(query, f"{name}:outbox")):
            self._create()
        elif (known := found[0][0].removesuffix(":outbox")) != name:
            self.close()
            raise StateError(
                f'{path} holds the state "{known}", which SQLite cannot tell from "{name}". '
                "Use that name, or another file."
            )
        elif not all(self._rows(query, f"{name}:{table}") for table in _SCHEMA):
            # A table that is new since the state was made starts empty, as it does in Redis.
            self._add_tables()

    @staticmethod
    def names(path: Path) -> list[str]:
        if not path.exists():
            return []
        with _explained(path), closing(_connect(path)) as connection:
            rows = connection.execute("select name from sqlite_master where name like '%:meta'")
            return [name.removesuffix(":meta") for (name,) in rows]

    def position(self) -> int:
        return self._one(f"select max(position) from {self._table('log')}")

    def read(self, table: Table, keys: Sequence[bytes]) -> list[bytes | None]:
        found: dict[bytes, bytes] = {}
        # In key order, neighbouring look-ups share pages.
        ordered = sorted(keys)
        for start in range(0, len(ordered), KEYS_PER_QUERY):
            chunk = _bound(ordered[start : start + KEYS_PER_QUERY])
            slots = ",".join("?" * len(chunk))
            query = f"select key, value from {self._table(table)} where key in ({slots})"
            found.update(self._rows(query, *chunk))
        return list(map(found.get, keys))

    def page(self, table: Table, cursor: str, limit: int) -> tuple[list[tuple[bytes, bytes]], str]:
        query = f"select key, value from {self._table(table)} where key > ? order by key limit ?"
        rows = self._rows(query, bytes.fromhex(cursor), limit + 1)
        return rows[:limit], rows[limit - 1][0].hex() if len(rows) > limit else ""

    def count(self, table: Table) -> int:
        return self._one(f"select count(*) from {self._table(table)}")

    def counters(self) -> dict[str, int]:
        return dict(self._rows(f"select name, value from {self._table('counters')}"))

    def reserve(self, counter: str, amount: int) -> int:
        counters = self._table("counters")
        with self.exclusive():
            total = self._one(f"select max(value) from {counters} where name = ?", counter) + amount
            self._rows(f"insert or replace into {counters} values (?, ?)", counter, total)
            return total

    def written_since(self, position: int) -> tuple[int, list[bytes] | None]:
        query = f"select position, keys from {self._table('log')} where position > ? order by 1"
        rows = self._rows(query, position)
        current = rows[-1][0] if rows else min(position, self.position())
        return current, join_log([unpack_keys(keys) for _, keys in rows], current - position)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        with _explained(self.address), self._connection:
            self._connection.execute("begin immediate")
            yield

    def commit(self, position: int, commit: Commit) -> int | None:
        with self.exclusive():
            if position != self.position():
                return None
            for table, rows in commit.writes.items():
                self._write(self._table(table), rows)
            position = commit.end(position)
            log = self._table("log")
            self._rows(f"insert into {log} values (?, ?)", position, pack(commit.keys()))
            self._rows(f"delete from {log} where position < ?", position - LOGGED_KEYS)
            if commit.events:
                entry = (position, len(commit.events), pack(commit.events))
                self._rows(f"insert into {self._table('outbox')} values (?, ?, ?)", *entry)
            for counter, amount in commit.counts.items():
                self.reserve(counter, amount)
            return position

    def read_outbox(self, after: int, limit: int, wait: float = 0) -> list[tuple[int, list[Event]]]:
        outbox = self._table("outbox")
        query = f"select position, events from {outbox} where position > ? order by 1 limit ?"
        rows = poll(lambda: self._rows(query, after, limit), wait)
        return [(position, unpack_events(events)) for position, events in rows]

    def trim_outbox(self, through: int) -> None:
        self._rows(f"delete from {self._table('outbox')} where position <= ?", through)

    def outbox_length(self) -> int:
        return self._one(f"select sum(size) from {self._table('outbox')}")

    def hold_lease(self, name: str, holder: str, seconds: float) -> bool:
        now = time.time()
        query = (
            f"insert into {self._table('leases')} values (?, ?, ?) on conflict (name) do update "
            "set holder = excluded.holder, expiry = excluded.expiry "
            "where holder = excluded.holder or expiry <= ?"
        )
        with _explained(self.address):
            return self._connection.execute(query, (name, holder, now + seconds, now)).rowcount > 0

    def adopt(self, position: int, other: Self, tables: Sequence[Table]) -> bool:
        with self.exclusive():
            if self.position() != position:
                return False
            self._rows(f"pragma user_version = {FORMAT_VERSION}")
            for table in tables:
                # They trade places, since dropping a table takes as long as it is large.
                ours, theirs, spare = self._table(table), other._table(table), self._table("spare")
                for before, after in ((ours, spare), (theirs, ours), (spare, theirs)):
                    self._rows(f"alter table {before} rename to {after}")
            self._rows(f"delete from {other._table('meta')}")
        return True

    def destroy(self) -> None:
        """In steps, so that other states in the file go on. Without `meta` it is no longer one."""
        self._rows(f"delete from {self._table('meta')}")
        for name in map(self._table, TABLES):
            some = f"select key from {name} limit {ROWS_PER_REMOVAL}"
            while self._one(f"select count(*) from ({some})") == ROWS_PER_REMOVAL:
                self._rows(f"delete from {name} where key in ({some})")
                time.sleep(0.02)
        with self.exclusive():
            for table in _SCHEMA:
                self._rows(f"drop table if exists {self._table(table)}")

    def old_rows_last_until(self, *, purge: bool) -> str:
        is_busy = purge and self._one("pragma wal_checkpoint(truncate)")
        return "the last process has closed the state, and so its -wal file" if is_busy else ""

    def close(self) -> None:
        with self._querying:
            self._connection.close()

    def _write(self, table: str, rows: Mapping[bytes, bytes | None]) -> None:
        kept = [
            cell for key in sorted(rows) if (row := rows[key]) is not None for cell in (key, row)
        ]
        # Many rows in one statement cost a sixth less than one statement run for each.
        for start in range(0, len(kept), KEYS_PER_QUERY):
            cells = _bound(kept[start : start + KEYS_PER_QUERY])
            slots = ",".join(["(?, ?)"] * (len(cells) // 2))
            self._connection.execute(f"insert or replace into {table} values {slots}", cells)
        if deleted := [(key,) for key, row in rows.items() if row is None]:
            self._connection.executemany(f"delete from {table} where key = ?", deleted)

    def _create(self) -> None:
        with self.exclusive():
            self._rows(f"pragma application_id = {APPLICATION_ID}")
            self._rows(f"pragma user_version = {FORMAT_VERSION}")
            self._add_tables()

    def _add_tables(self) -> None:
        with self.exclusive():
            for table, columns in _SCHEMA.items():
                self._rows(f"create table if not exists {self._table(table)} {columns}")

    def _table(self, table: str) -> str:
        return '"{}:{}"'.format(self._name.replace('"', '""'), table)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with _explained(self.address), self._querying:
            return self._connection.execute(query, values).fetchall()

    def _one(self, query: str, *values: object) -> int:
        return self._rows(query, *values)[0][0] or 0


def _bound(values: Sequence[bytes]) -> list[bytearray]:
    """Python looks for an adapter for each `bytes` that it binds, but not for a `bytearray`."""
    return list(map(bytearray, values))


def _connect(path: Path) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < (3, 25):
        raise StateError(f"this Python has SQLite {sqlite3.sqlite_version}; use 3.25 or later.")
    # A state holds personal data. SQLite gives its WAL and its shared memory the file's own mode.
    with suppress(OSError):  # It exists, or SQLite will say why it cannot.
        path.resolve().touch(0o600, exist_ok=False)
    connection = sqlite3.connect(
        path, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    query = "select application_id, (select count(*) from sqlite_master) from pragma_application_id"
    application, tables = connection.execute(query).fetchone()
    if tables and application != APPLICATION_ID:
        connection.close()
        raise StateError(f"{path} is another program's database. Give the state a file of its own.")
    return connection


def _use_wal(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for the lock that this takes on a new file, whatever the timeout."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("pragma journal_mode = wal")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


@contextmanager
def _explained(path: object) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _PASSING_TROUBLE:
            raise UnavailableError(f"cannot write to the state at {path}: {error}.") from None
        raise StateError(f"cannot use {path} as a state: {error}.") from None
