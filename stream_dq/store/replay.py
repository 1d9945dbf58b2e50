"""Brings buckets level with the log.

Each bucket keeps the position of the last commit applied to it, and takes only the commit that
follows that one. So anyone may apply any commit at any time, once the log's replicas hold it.

A bucket's keys move to another primary one by one, and a failover can lose some of them. So its
position is stored with the sizes of its tables. If they differ, the position reads as -1, which
no commit follows.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import msgspec

from stream_dq.store.base import TABLES, Table, Writes, pack
from stream_dq.store.buckets import bucket_prefixes, split_writes
from stream_dq.store.encoding import Amendments, decode_rows
from stream_dq.store.parcels import Parcels
from stream_dq.store.redis_connection import Command, script
from stream_dq.store.redis_log import Steps, entries
from stream_dq.store.redis_servers import Request, Servers

PATIENCE_SECONDS = 0.2
"""How long a commit's own writer is given to apply it, before others repeat its work."""

_ENTRIES_PER_READ = 8


Adoption = tuple[str, Sequence[Table]]
"""The name of another state, and the tables that are taken from it."""


class Redo(NamedTuple):
    """A commit's rows, which the log keeps until every bucket's replicas hold them."""

    after: dict[int, int]
    """For each bucket that it goes to, the position that the bucket must be at."""
    writes: Writes
    adopted: Adoption | None = None

    @classmethod
    def decode(cls, rows: bytes, rest: bytes) -> Self:
        after, amendments, adopted = _unpack_rest(rest)
        return cls(after, decode_rows(rows, amendments), adopted)

    def fields(self, rows: bytes, amendments: Amendments) -> list[object]:
        return ["rows", rows, "rest", pack((self.after, amendments, self.adopted))]


_unpack_rest = msgspec.msgpack.Decoder(tuple[dict[int, int], Amendments, Adoption | None]).decode


class Replayer:
    def __init__(self, servers: Servers, name: str, log_prefix: str, keeps_sizes: bool) -> None:
        self._servers, self._log_prefix, self._keeps_sizes = servers, log_prefix, keeps_sizes
        self._prefixes, self._parcels = bucket_prefixes(name), Parcels(servers, log_prefix)

    def positions(self, buckets: Iterable[int], *, held: bool = False) -> dict[int, int]:
        requests = {b: (self._prefixes[b], [self.position_read(b)]) for b in buckets}
        replies = self._servers.run(list(requests.values()), held=held)
        return {b: position_in(reply) for b, (reply,) in zip(requests, replies, strict=True)}

    def position_read(self, bucket: int, *, checked: bool = True) -> Command:
        prefix = self._prefixes[bucket]
        if checked:
            return script("bucket", [prefix + part for part in ("position", *TABLES)], [])
        return "GET", f"{prefix}position"

    def apply(self, position: int, redo: Redo, buckets: Iterable[int]) -> list[int]:
        """Give those of the buckets that lack an earlier commit, and so did not take this one."""
        shares = split_writes(redo.writes)
        requests: dict[int, Request] = {}
        for bucket in buckets:
            prefix = self._prefixes[bucket]
            steps = Steps([f"{prefix}position"])
            steps.write(prefix, shares.get(bucket, {}))
            other, tables = redo.adopted or ("", ())
            for table in tables:
                steps.plan.append(("ADOPT", len(steps.keys) + 1, 0))
                steps.keys += [prefix + table, bucket_prefixes(other)[bucket] + table]
            if redo.adopted:
                steps.keys += [prefix + table for table in TABLES]  # So that all are counted.
            plan = {
                "from": str(redo.after[bucket]),
                "to": str(position),
                "steps": steps.plan,
                "tables": _table_indexes(prefix, steps.keys),
                "keeps_sizes": self._keeps_sizes or bool(redo.adopted),
            }
            arguments = [msgspec.json.encode(plan), *steps.arguments]
            requests[bucket] = prefix, [script("apply", steps.keys, arguments)]
        replies = self._servers.run(list(requests.values()))
        return [b for b, (reply,) in zip(requests, replies, strict=True) if int(reply) < position]

    def level(self, due: Mapping[int, int] | Sequence[int], buckets: Iterable[int]) -> bool:
        """Bring these buckets to their due positions. False if the log lacks what one needs."""

        def behind(buckets: Iterable[int], held: bool = False) -> dict[int, int]:
            return {b: at for b, at in self.positions(buckets, held=held).items() if at < due[b]}

        deadline = time.monotonic() + PATIENCE_SECONDS
        while (late := behind(buckets)) and time.monotonic() < deadline:
            buckets = late
            time.sleep(0.003)
        while late:
            helped = self._replay(late, max(due[bucket] for bucket in late))
            # Only a primary that its replicas still follow is proof of a loss.
            before, late = late, behind(late, held=True)
            if any(b not in helped and at == before[b] for b, at in late.items()):
                return False
        return True

    def _replay(self, late: Mapping[int, int], last: int) -> set[int]:
        """Give the buckets whose next commit was in the log."""
        reached, start = dict(late), min(late.values()) + 1
        while start <= last:
            read = ("XRANGE", f"{self._log_prefix}redo", start, last, "COUNT", _ENTRIES_PER_READ)
            listed = entries(self._servers.run([(self._log_prefix, [read])])[0][0])
            if not (found := self._parcels.unwrap("redo", listed)) and listed:
                continue  # The first was trimmed meanwhile, which says nothing of the others.
            for position, values in found:
                redo = Redo.decode(*values)
                if ready := [b for b, at in reached.items() if redo.after.get(b) == at]:
                    self.apply(position, redo, ready)
                    reached.update(dict.fromkeys(ready, position))
            start = (found[-1][0] if found else last) + 1
        return {bucket for bucket, at in late.items() if reached[bucket] != at}


def position_in(reply: bytes | int | None) -> int:
    """From the reply to `position_read`."""
    if isinstance(reply, bytes):
        return int(reply.partition(b" ")[0])
    return reply or 0


def _table_indexes(prefix: str, keys: list[str]) -> dict[str, int]:
    """Where a script finds each of the bucket's own tables. Its first key is the position."""
    numbered = enumerate(keys[1:], 2)
    return {key.removeprefix(prefix): index for index, key in numbered if key.startswith(prefix)}
