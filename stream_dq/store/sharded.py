"""A state on a Redis Cluster: its rows in buckets on all primaries, and its log on one.

1. A commit is one script on the log's slot. It checks the position, and appends the commit's rows
   to the log. Only this step is done in turn, and a large commit's rows are sent before it.
2. Once the replicas hold that entry, the writer applies it to the buckets.
3. A read takes each bucket's position with its rows. If the bucket is behind, the reader applies
   the log to it. That covers a writer that died, and a replica that took over without some writes.
4. The log is trimmed only behind what every bucket's replicas hold.

If buckets are ahead of the log or behind what it still has, or if either lacks a key, confirmed
commits were lost. Then the log's head is marked, which makes every commit fail and every process
look for itself.
"""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from stream_dq.errors import LossError, StreamDQError, UnavailableError
from stream_dq.events import Event
from stream_dq.store.base import FORMAT_VERSION, TABLES, Commit, Table, Wanted
from stream_dq.store.buckets import (
    BUCKETS,
    EVERY_BUCKET,
    STAMP_BYTES,
    Head,
    bucket_prefixes,
    split_keys,
)
from stream_dq.store.encoding import Encoded
from stream_dq.store.parcels import Parcels
from stream_dq.store.redis_connection import Command, script
from stream_dq.store.redis_log import Entry, RedisLog, Steps, expanded, expanded_pairs
from stream_dq.store.redis_servers import Servers
from stream_dq.store.replay import Adoption, Redo, Replayer, position_in

TRIM_SECONDS = 1.0
HEAD_SECONDS = 1.0
"""A read outside any transaction checks buckets against a head that is at most this old."""
CHECK_SECONDS = 1.0
"""How long a check for lost keys is trusted. To lose one takes a failover, which takes longer."""
CHECKED_FORMAT = 3
"""The first format that stores what those checks need. Earlier releases cannot read it."""

_TORN = "torn".ljust(STAMP_BYTES)
_REMOVING = "removing".ljust(STAMP_BYTES)


class ShardedStore(RedisLog):
    def __init__(self, servers: Servers, name: str) -> None:
        super().__init__(servers, f"{name}:{{{name}}}:")
        self._name, self._prefixes = name, bucket_prefixes(name)
        keeps_sizes = (self._format or FORMAT_VERSION) >= CHECKED_FORMAT
        self._replayer = Replayer(servers, name, self._prefix, keeps_sizes)
        self._parcels = Parcels(servers, self._prefix)
        self._head, self._head_at = Head.decode(None), 0.0
        """What the replicas hold, and so what reads must show."""
        self._checked_run = ""
        self._log_checked_at, self._checked_at = 0.0, [0.0] * BUCKETS
        self._expected: Encoded | None = None
        self._last_redo = Redo({}, {})
        self._trimmed_at, self._has_written = time.monotonic(), False
        if self._latest_head().stamp == _REMOVING:
            self.destroy()

    def position(self) -> int:
        head = self._checked(Head.decode(self._read_held("head")))
        self._head, self._head_at = head, time.monotonic()
        return head.position

    def read(self, table: Table, keys: Sequence[bytes]) -> list[bytes | None]:
        return self._read([(table, keys)])[0]

    def read_from_position(self, wanted: Wanted) -> tuple[int, list[list[bytes | None]]]:
        position = self.position()
        self._reading_from, self._expected = self._checked_run, None
        return position, self._read(wanted)

    def page(self, table: Table, cursor: str, limit: int) -> tuple[list[tuple[bytes, bytes]], str]:
        """A cursor is a bucket and a place in it. Small buckets are read whole, several at once."""
        where, _, run = cursor.partition("@")
        first, place = map(int, (where or "0-0").split("-"))
        if not place:
            sizes = self._ask_each("HLEN", table, range(first, BUCKETS))
            filled, whole = [bucket for bucket in sorted(sizes) if sizes[bucket]], []
            room = limit
            while filled and (room := room - sizes[filled[0]]) >= 0:
                whole.append(filled.pop(0))
            if whole or not filled:
                found = self._ask_each("HGETALL", table, whole)
                rows = [row for bucket in whole for row in expanded_pairs(table, found[bucket])]
                return rows, f"{filled[0]}-0" if filled else ""
            first = filled[0]
        following, flat = self._ask_each("HSCAN", table, [first], place, "COUNT", limit)[first]
        rest = self._cursor_after(self._prefixes[first], following, run, f"{first}-0")
        bucket = first + (not rest)
        return expanded_pairs(table, flat), f"{bucket}-{rest or 0}" if bucket < BUCKETS else ""

    def _scan(self, table: Table) -> Iterator[list[tuple[bytes, bytes]]]:
        # A bucket that shrinks or moves repeats rows, so one bucket's keys are remembered.
        cursor, seen = "0-0", set[bytes]()
        while cursor:
            if cursor.endswith("-0"):
                seen.clear()
            rows, cursor = self.page_with_repeats(table, cursor, 2000)
            yield [row for row in rows if row[0] not in seen]
            seen.update(key for key, _ in rows)

    def count(self, table: Table) -> int:
        return sum(self._ask_each("HLEN", table, EVERY_BUCKET).values())

    def _position_and_count(self, table: Table) -> tuple[int, int]:
        self._checked_at = [0.0] * BUCKETS
        return self.position(), self.count(table)

    def written_since(self, position: int) -> tuple[int, list[bytes] | None]:
        found = super().written_since(position)
        self._head_at = 0  # The caller may go on to read those keys.
        return found

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with super().exclusive():
            self._head_at = 0
            yield

    def expect(self, commit: Commit) -> None:
        encoded = Encoded(commit)
        self._keep_lease()
        encoded.rows, encoded.events = self._parcels.send(encoded.rows, encoded.events)
        self._expected = encoded

    def commit(self, position: int, commit: Commit) -> int | None:
        return self._commit(position, commit)

    def read_outbox(self, after: int, limit: int, wait: float = 0) -> list[tuple[int, list[Event]]]:
        # A relay calls this even when nobody commits, so the last commit's rows do not linger.
        self._trim_now_and_then()
        return super().read_outbox(after, limit, wait)

    def adopt(self, position: int, other: Self, tables: Sequence[Table]) -> bool:
        other._check_buckets()
        other._trim()
        other._call("SET", other._key("adopter"), self._name, held=True)
        # The position that is passed over tells readers that the log does not list what changed.
        commit, self._expected = Commit({}, skip=1), None
        with self.exclusive():
            while not self._commit(position, commit, (other._name, tables)):
                if self.position() != position:
                    return False
                self._reading_from = None
                self._keep_lease()
        self._trim()
        return True

    def destroy(self) -> None:
        """If this is cut short, whoever next opens the state finishes it."""
        if adopter := self._call("GET", self._key("adopter")):
            # Some of its buckets may not have taken their tables yet.
            ShardedStore(self._servers, adopter.decode())._trim()
        self._call("SETRANGE", self._key("head"), 0, _REMOVING, held=True)
        parts = ["position", *TABLES]
        removals = [(p, [("UNLINK", *(p + part for part in parts))]) for p in self._prefixes]
        self._servers.run(removals, held=True)
        keys = [
            *self._log_keys(),
            *map(self._key, ("head", "redo", "adopter")),
            *self._parcels.keys,
        ]
        self._call("UNLINK", *keys, held=True)
        self._has_written = False

    def close(self) -> None:
        if self._has_written:
            self._has_written = False
            with suppress(StreamDQError):
                self._trim()
        super().close()

    def _commit(self, position: int, commit: Commit, adopted: Adoption | None = None) -> int | None:
        head = self._checked(self._latest_head())
        if head.position != position or head.stamp == _REMOVING:
            return None
        following, due = commit.end(position), list(head.due)
        encoded = self._expected or Encoded(commit)
        amendments = encoded.amendments(commit.writes)
        buckets = EVERY_BUCKET if adopted else encoded.buckets(amendments)
        redo = Redo({bucket: due[bucket] for bucket in buckets}, commit.writes, adopted)
        for bucket in redo.after:
            due[bucket] = following
        steps = Steps(self._log_keys())
        steps.add("SET", self._key("head"), [Head(_new_stamp(), following, due).encode()])
        steps.add("XADD", self._key("redo"), [following, *redo.fields(encoded.rows, amendments)])
        if self._expected:
            self._parcels.claim(steps, [encoded.rows, encoded.events], following)
        if adopted:
            steps.add("SET", self._key("format"), [FORMAT_VERSION])
        if adopted or not position:
            # Any count would make the hash anew, so only this field shows that it was never lost.
            steps.add("HSET", self._key("counters"), ["whole", 1])
        if not self._append(position, commit, steps, encoded, stamp=head.stamp):
            return None
        self._head_at, self._has_written = 0, True
        self._expected, self._last_redo = None, redo
        self._confirm_in_time(following)
        return following

    def _whole(self, outbox: list[Entry]) -> list[Entry]:
        return self._parcels.unwrap("outbox", outbox)

    def _confirm(self, position: int) -> None:
        super()._confirm(position)
        redo, self._last_redo = self._last_redo, Redo({}, {})
        if late := self._replayer.apply(position, redo, redo.after):
            self._level(redo.after, late)
            self._replayer.apply(position, redo, late)
        self._trim_now_and_then()

    def _read(self, wanted: Wanted) -> list[list[bytes | None]]:
        splits = [split_keys(keys) for _, keys in wanted]
        commands: dict[int, list[Command]] = {}
        for (table, _), split in zip(wanted, splits, strict=True):
            for bucket, keys in split.items():
                read = ("HMGET", self._prefixes[bucket] + table, *keys)
                commands.setdefault(bucket, []).append(read)
        replies = {bucket: iter(found) for bucket, found in self._ask(commands).items()}
        rows = []
        for (table, asked), split in zip(wanted, splits, strict=True):
            found: dict[bytes, bytes | None] = {}
            for bucket, keys in split.items():
                found.update(zip(keys, next(replies[bucket]), strict=True))
            rows.append(expanded(table, [found[key] for key in asked]))
        return rows

    def _ask_each(
        self, command: str, table: Table, buckets: Iterable[int], *arguments: object
    ) -> dict[int, Any]:
        commands = {b: [(command, self._prefixes[b] + table, *arguments)] for b in buckets}
        return {bucket: reply for bucket, (reply,) in self._ask(commands).items()}

    def _ask(self, commands: Mapping[int, Sequence[Command]]) -> dict[int, list[Any]]:
        """Each bucket's replies, from a moment when it had every commit that is due."""
        self._keep_lease()
        self._confirm_last()
        if commands and time.monotonic() - self._head_at > HEAD_SECONDS:
            self.position()
        found, waiting, due = {}, list(commands), self._head.due
        while waiting:
            late = []
            for bucket, (at, *replies) in self._ask_with_positions(commands, waiting).items():
                if position_in(at) >= due[bucket]:
                    found[bucket] = replies
                else:
                    late.append(bucket)
            self._level(due, late)
            waiting = [bucket for bucket in waiting if bucket not in found]
        return found

    def _ask_with_positions(
        self, commands: Mapping[int, Sequence[Command]], buckets: list[int]
    ) -> dict[int, list[Any]]:
        """Each bucket's position, and then its replies. A bucket is left out if its last check for
        lost rows ran out meanwhile, as it does while a request waits for a moving slot.
        """
        sent_at, requests = time.monotonic(), []
        # Checking at half time leaves a request the other half for its answer.
        checked = {b for b in buckets if sent_at - self._checked_at[b] > CHECK_SECONDS / 2}
        for bucket in buckets:
            position_read = self._replayer.position_read(bucket, checked=bucket in checked)
            requests.append((self._prefixes[bucket], [position_read, *commands[bucket]]))
        answers = dict(zip(buckets, self._servers.run(requests), strict=True))
        oldest = time.monotonic() - CHECK_SECONDS
        for bucket in buckets:
            if bucket in checked and position_in(answers[bucket][0]) >= 0:
                self._checked_at[bucket] = sent_at
            elif bucket not in checked and self._checked_at[bucket] < oldest:
                del answers[bucket]
        return answers

    def _level(self, due: Mapping[int, int] | Sequence[int], buckets: Iterable[int]) -> None:
        if not self._replayer.level(due, buckets):
            raise self._torn("some of its rows are gone, or lack commits that have left its log")

    def _checked(self, head: Head) -> Head:
        if head.stamp == _TORN or self._checked_run != self.server_run():
            return self._check_buckets()
        if time.monotonic() - self._log_checked_at > CHECK_SECONDS:
            self._check_log()
        return head

    def _check_log(self) -> None:
        keys = [*self._log_keys(), self._key("head")]
        if not self._call(*script("log", keys, [STAMP_BYTES, CHECKED_FORMAT])):
            raise self._torn("a part of its log is gone")
        self._log_checked_at = time.monotonic()

    def _check_buckets(self) -> Head:
        """After the log's server has changed, before anything is read or committed."""
        run = self.server_run()
        reached = self._replayer.positions(EVERY_BUCKET)
        head = Head.decode(self._call("GET", self._key("head"), held=True))
        if head.stamp == _REMOVING:
            raise UnavailableError(f'the state "{self._name}" at {self.address} is being removed.')
        self._check_log()
        if any(at > head.due[bucket] for bucket, at in reached.items()):
            raise self._torn("its log lacks commits that its rows have")
        self._level(head.due, [bucket for bucket, at in reached.items() if at < head.due[bucket]])
        if head.stamp == _TORN:
            head = head._replace(stamp=_new_stamp())
            self._call("SETRANGE", self._key("head"), 0, head.stamp)
        self._checked_run = run
        return head

    def _torn(self, how: str) -> LossError:
        self._checked_run, self._head_at = "", 0
        self._call("SETRANGE", self._key("head"), 0, _TORN)
        return LossError(
            f'the state "{self._name}" at {self.address} has lost commits: {how}. Restore every '
            "primary from one backup, or run `stream-dq recover --force`. "
            "See docs/how-to/deployment.md."
        )

    def _latest_head(self) -> Head:
        return Head.decode(self._call("GET", self._key("head")))

    def _trim_now_and_then(self) -> None:
        if time.monotonic() - self._trimmed_at > TRIM_SECONDS:
            # Trimming can wait, and says nothing about the commit that came before it.
            with suppress(UnavailableError):
                self._trim()
            self._trimmed_at = time.monotonic()

    def _trim(self) -> None:
        if self._call("XLEN", self._key("redo")) or self._call("EXISTS", self._parcels.keys[0]):
            position, due = self.position(), self._head.due
            while late := [
                bucket
                for bucket, at in self._replayer.positions(EVERY_BUCKET, held=True).items()
                if at < due[bucket]
            ]:
                self._level(due, late)
            self._call("XTRIM", self._key("redo"), "MINID", position + 1)
            self._parcels.release(position)


def _new_stamp() -> str:
    return secrets.token_hex(STAMP_BYTES // 2)
