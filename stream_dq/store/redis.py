"""A state on one Redis primary: a hash for each table, which a commit's script writes at once.

Its keys share a hash tag with those of its rebuild, because a proxy that shards a database runs a
script only on keys of one slot. A state that was made in format 1 or 2 keeps its untagged keys.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Self

from stream_dq.store.base import FORMAT_VERSION, TABLES, Commit, Rows, Table, Wanted
from stream_dq.store.redis_connection import script
from stream_dq.store.redis_log import RedisLog, Steps, expanded, expanded_pairs
from stream_dq.store.redis_servers import Servers

RECENT_PAGES = 25


class RedisStore(RedisLog):
    def __init__(self, servers: Servers, name: str) -> None:
        untagged = f"{name}:"
        self._untagged_format = f"{untagged}format"
        reads = [("EXISTS", f"{untagged}position"), ("GET", self._untagged_format)]
        ((is_untagged, found_format),) = servers.run([(untagged, reads)])
        tag = name.partition("~")[0]
        super().__init__(servers, untagged if is_untagged else f"{name}:{{{tag}}}:")
        self.check_format(int(found_format or 0))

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
        return expanded_pairs(table, flat), self._cursor_after(self._prefix, following, run, "")

    def _scan(self, table: Table) -> Iterator[list[tuple[bytes, bytes]]]:
        # When the hash shrinks, HSCAN goes back to the start of one merged bucket. So it repeats
        # only recent rows, unless all but one in about 50,000 were deleted meanwhile.
        recent = deque[set[bytes]](maxlen=RECENT_PAGES)
        for rows in Rows.scan(self, table):
            keys = {key for key, _ in rows}
            repeated = set().union(*(keys & earlier for earlier in recent))
            yield [row for row in rows if row[0] not in repeated]
            recent.append(keys)

    def count(self, table: Table) -> int:
        return int(self._call("HLEN", self._key(table)))

    def _position_and_count(self, table: Table) -> tuple[int, int]:
        reads = [("GET", self._key("position")), ("HLEN", self._key(table))]
        position, count = self._call_many(reads)
        return int(position or 0), count

    def commit(self, position: int, commit: Commit) -> int | None:
        if not position:
            # Without this, an earlier release would see no state here, and start a second one.
            self._servers.require_durable()
            self._call("SET", self._untagged_format, FORMAT_VERSION, "NX")
        if self._servers.may_hide_failovers:
            # No read has seen a later commit, which a failover could undo, if the server that
            # gave the rows is still at this position. `_append` compares the servers.
            if int(self._call("GET", self._key("position")) or 0) != position:
                return None
            self._servers.primary_of(self._prefix).inspect()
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
        self._call("UNLINK", *self._log_keys(), *map(self._key, TABLES))
        self._call("UNLINK", self._untagged_format, held=True)
