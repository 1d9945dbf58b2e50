"""A store in dictionaries, for runs whose state need not outlive them."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from threading import RLock
from typing import Self

from stream_dq.events import Event
from stream_dq.store.base import LOGGED_KEYS, TABLES, Commit, Store, Table, join_log, poll


class MemoryStore(Store):
    address = "memory"

    def __init__(self) -> None:
        self._tables: dict[Table, dict[bytes, bytes]] = {table: {} for table in TABLES}
        self._counters = Counter[str]()
        self._position = 0
        self._log = deque[tuple[int, list[bytes]]]()
        self._outbox: list[tuple[int, list[Event]]] = []
        self._leases: dict[str, tuple[str, float]] = {}
        self._lock = RLock()

    def position(self) -> int:
        return self._position

    def read(self, table: Table, keys: Sequence[bytes]) -> list[bytes | None]:
        return list(map(self._tables[table].get, keys))

    def page(self, table: Table, cursor: str, limit: int) -> tuple[list[tuple[bytes, bytes]], str]:
        start = int(cursor or 0)
        rows = list(islice(self._tables[table].items(), start, start + limit))
        return rows, str(start + limit) if start + limit < self.count(table) else ""

    def scan(self, table: Table) -> Iterator[list[tuple[bytes, bytes]]]:
        rows = iter(list(self._tables[table].items()))
        while page := list(islice(rows, 2000)):
            yield page

    def count(self, table: Table) -> int:
        return len(self._tables[table])

    def counters(self) -> dict[str, int]:
        return dict(self._counters)

    def reserve(self, counter: str, amount: int) -> int:
        with self._lock:
            self._counters[counter] += amount
            return self._counters[counter]

    def written_since(self, position: int) -> tuple[int, list[bytes] | None]:
        with self._lock:
            later = [keys for end, keys in self._log if end > position]
            return self._position, join_log(later, self._position - position)

    def exclusive(self) -> AbstractContextManager[object]:
        return self._lock

    def commit(self, position: int, commit: Commit) -> int | None:
        with self._lock:
            if position != self._position:
                return None
            for table, rows in commit.writes.items():
                stored = self._tables[table]
                stored.update(rows)  # type: ignore[arg-type]
                for key in [key for key, value in rows.items() if value is None]:
                    del stored[key]
            self._position = commit.end(position)
            self._log.append((self._position, commit.keys()))
            while self._log[0][0] < self._position - LOGGED_KEYS:
                self._log.popleft()
            if commit.events:
                self._outbox.append((self._position, list(commit.events)))
            self._counters.update(commit.counts)
            return self._position

    def read_outbox(self, after: int, limit: int, wait: float = 0) -> list[tuple[int, list[Event]]]:
        return poll(lambda: [entry for entry in self._outbox if entry[0] > after][:limit], wait)

    def trim_outbox(self, through: int) -> None:
        with self._lock:
            self._outbox = [entry for entry in self._outbox if entry[0] > through]

    def outbox_length(self) -> int:
        return sum(len(events) for _, events in self._outbox)

    def hold_lease(self, name: str, holder: str, seconds: float) -> bool:
        with self._lock:
            current, expiry = self._leases.get(name, (holder, 0))
            if current != holder and expiry > time.time():
                return False
            self._leases[name] = (holder, time.time() + seconds)
            return True

    def adopt(self, position: int, other: Self, tables: Sequence[Table]) -> bool:
        with self._lock:
            if self.position() != position:
                return False
            for table in tables:
                self._tables[table], other._tables[table] = other._tables[table], {}
        return True

    def destroy(self) -> None:
        self._tables.clear()

    def old_rows_last_until(self, *, purge: bool) -> str:
        return ""

    def close(self) -> None:
        pass
