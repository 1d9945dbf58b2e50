"""A state on one Redis primary: a hash for each table, which a commit's script writes at once."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Self

from stream_dq.store.base import FORMAT_VERSION, TABLES, Commit, Table, Wanted
from stream_dq.store.redis_connection import script
from stream_dq.store.redis_log import RedisLog, Steps, expanded, expanded_pairs
from stream_dq.store.redis_servers import Servers

RECENT_PAGES = 25


class RedisStore(RedisLog):
    def __init__(self, servers: Servers, name: str) -> None:
        super().__init__(servers, f"{name}:")

    def read(self, table: Table, keys: Sequence[bytes]) -> list[bytes | None]:
        self._keep_lease()
        return expanded(table, self._call("HMGET", self._key(table), *keys)) if keys else []

    def read_from_position(self, wanted: Wanted) -> tuple[int, list[list[bytes | None]]]:
        held = self.position() if self._servers.is_replicated else None
        reads = [("HMGET", self._key(table), *keys) for table, keys in wanted if keys]
        replies = iter(self._call_many([("GET", self._key("position")), *reads]))
        self._reading_from = self._servers.answered_by
        latest = int(next(replies) or 0)
        rows = [expanded(table, next(replies)) if keys else [] for table, keys in wanted]
        return latest if held is None else held, rows

    def page(self, table: Table, cursor: str, limit: int) -> tuple[list[tuple[bytes, bytes]], str]:
        place, _, run = cursor.partition("@")
        following, flat = self._call("HSCAN", self._key(table), int(place or 0), "COUNT", limit)
        return expanded_pairs(table, flat), self._cursor_after(following, run, "")

    def scan(self, table: Table) -> Iterator[list[tuple[bytes, bytes]]]:
        # When the hash shrinks, HSCAN goes back to the start of one merged bucket. So it repeats
        # only recent rows, unless all but one in about 50,000 were deleted meanwhile.
        recent = deque[set[bytes]](maxlen=RECENT_PAGES)
        for rows in super().scan(table):
            keys = {key for key, _ in rows}
            repeated = set().union(*(keys & earlier for earlier in recent))
            yield [row for row in rows if row[0] not in repeated]
            recent.append(keys)

    def count(self, table: Table) -> int:
        return int(self._call("HLEN", self._key(table)))

    def commit(self, position: int, commit: Commit) -> int | None:
        steps = Steps(self._log_keys())
        steps.write(self._prefix, commit.writes)
        if following := self._append(position, commit, steps):
            self._confirm_in_time(following)
        return following

    def adopt(self, position: int, other: Self, tables: Sequence[Table]) -> bool:
        keys = [store._key(table) for table in tables for store in (other, self)]
        keys = [self._key("position"), self._key("format"), *keys]
        return bool(self._call(*script("adopt", keys, [position, FORMAT_VERSION]), held=True))

    def destroy(self) -> None:
        self._call("UNLINK", *self._log_keys(), *map(self._key, TABLES), held=True)
