"""A commit's rows and events as the log keeps them, with the costly part done before its turn.

A writer knows nearly all of its commit before its turn. In its turn it may drop some rows and
events, and add a few. So what it expected is packed and compressed beforehand, and is stored as it
is, with *amendments* that make it the real commit. They are right for any two commits.
"""

from collections.abc import Sequence

import msgspec
from lz4.block import compress, decompress

from stream_dq.events import Event
from stream_dq.store.base import Commit, Table, Writes, pack, unpack_events
from stream_dq.store.buckets import buckets_of

_ABSENT = object()


class Amendments(msgspec.Struct, array_like=True):
    dropped: dict[Table, list[bytes]]
    added: Writes


class Encoded:
    def __init__(self, expected: Commit) -> None:
        self._expected = expected
        self._buckets = buckets_of(expected.keys())
        self._places = {id(event): place for place, event in enumerate(expected.events)}
        self.rows: bytes = compress(pack(expected.writes))
        self.events: bytes = compress(pack(expected.events))
        """Once they are sent ahead, these two are labels: see parcels.py."""

    def amendments(self, writes: Writes) -> Amendments:
        before, dropped, added = self._expected.writes, {}, {}
        for table in {**before, **writes}:
            old, new = before.get(table, {}), writes.get(table, {})
            if new is not old:
                dropped[table] = [key for key in old if key not in new]
                if not new.items() <= old.items():
                    added[table] = {k: v for k, v in new.items() if old.get(k, _ABSENT) != v}
        return Amendments(dropped, added)

    def buckets(self, amendments: Amendments) -> set[int]:
        """All that the amended commit writes to, and perhaps more."""
        return self._buckets | buckets_of(Commit(amendments.added).keys())

    def event_order(self, events: Sequence[Event]) -> bytes:
        """For each event its place among the expected ones, or else itself. Empty if all agree."""
        if events is self._expected.events:
            return b""
        return pack(list(map(self._places.get, map(id, events), events)))


def decode_rows(rows: bytes, amendments: Amendments) -> Writes:
    writes = _unpack_writes(decompress(rows))
    for table, keys in amendments.dropped.items():
        for key in keys:
            del writes[table][key]
    for table, added in amendments.added.items():
        writes.setdefault(table, {}).update(added)
    return writes


def decode_events(events: bytes, order: bytes = b"") -> list[Event]:
    found = unpack_events(decompress(events))
    if not order:
        return found
    return [found[each] if isinstance(each, int) else each for each in _unpack_order(order)]


_unpack_writes = msgspec.msgpack.Decoder(dict[Table, dict[bytes, bytes | None]]).decode
_unpack_order = msgspec.msgpack.Decoder(list[int | Event]).decode
