"""Debezium's truncate: deleting all of a source's records, whose rows are on many partitions.

The truncate is on one partition, and the others may have been read far past it, or not yet.
So the topic itself is read, to find where each partition stood when the table was emptied.

1. Each partition's stored offset is moved up to that *cut*. No worker can then apply an earlier
   row, and one that has just decided some loses its batch, as to any other writer.
2. The source's records are deleted a page at a time, except those that have a row after a cut.
   So a table that is emptied and filled again keeps its clusters, as far as its rows have arrived.
   Where the new rows have lower versions than the stored record, they are put in its place here,
   since a worker may already have ignored them.
3. The truncate's own offset is stored. A worker that is killed before that does it all again.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice

from msgspec import msgpack

from stream_dq.engine.commit.offsets import Offsets, Progress, decode_progress, offset_key
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.engine.stages.prepare import prepare
from stream_dq.engine.stages.versions import is_older
from stream_dq.errors import RecordError
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.connect import TRUNCATED
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.reading import (
    offset_ranges,
    offsets_at,
    origin_of,
    partitions_of,
    read_partitions,
)
from stream_dq.kafka.topics import topic_of_place
from stream_dq.records import Change, Origin, Ref, record_key
from stream_dq.runs.replacing import stored_records
from stream_dq.store.base import pack
from stream_dq.store.scratch import scratch_database

SETTLE_SECONDS = 5
"""How long an earlier row may still be on its way to another partition."""
_CLOCK_MARGIN_MS = 60_000
"""A message that is stamped this long before the truncate was sent before it, on any clock."""
_LOOK_BACK = 100
"""Messages before that, in each partition, which show whether other tables share the topic."""
_ROUTED_KEY = b"__dbz__physicalTableIdentifier"
"""Debezium adds this to the keys of tables that it routes to one topic."""
_PAGE_SIZE = 2_000

_unpack_change = msgpack.Decoder(Change).decode


class _LaterRows:
    """The upserts after the cuts. On disk, since they may be a whole table."""

    def __init__(self) -> None:
        self._database = scratch_database()
        self._database.executescript(
            "create table upserts (id, change); create index by_id on upserts (id); begin"
        )

    def add(self, change: Change) -> None:
        self._database.execute("insert into upserts values (?, ?)", (change.id, pack(change)))

    def of(self, id: str) -> list[Change]:
        query = "select change from upserts where id = ? order by rowid"
        return [_unpack_change(packed) for (packed,) in self._database.execute(query, [id])]

    def close(self) -> None:
        self._database.close()


class Truncation:
    def __init__(
        self, connection: Connection, engine: Engine, decoder: Decoder, message: Origin
    ) -> None:
        self._connection, self._engine, self._decoder = connection, engine, decoder
        self._message, self._topic = message, topic_of_place(message.place)
        self._own = message.partition or 0
        self._position = self._decoder.log_position(message)
        self._cuts: dict[int, int] = {}
        self._read: dict[int, int] = {}
        """How far each partition has been read."""
        self._is_past: set[int] = set()
        """The partitions in which a message from after the truncate has been seen."""

    def run(self, pause: Callable[[float], None]) -> int:
        """Give how many records it deleted. `pause` waits, and then for room in the outbox.

        Raises RecordError, with nothing changed, if the topic has other tables' rows too.
        """
        if self._is_applied():
            return 0
        age = time.time() - self._message.timestamp / 1000
        pause(min(max(SETTLE_SECONDS - age, 0), SETTLE_SECONDS))
        write_alone, deleted = self._engine.writer.write_alone, 0
        with closing(_LaterRows()) as later:
            self._find_cuts(later)
            write_alone(partial(self._move_offsets, self._cuts))
            for page in self._stored_pages():
                pause(0)
                deleted += write_alone(partial(self._delete, page, later))
        write_alone(partial(self._move_offsets, {self._own: self._message.offset + 1}))
        return deleted

    def _is_applied(self) -> bool:
        partition, offset = (self._message.place, self._own), self._message.offset
        rows = Transaction(self._engine.store).meta.read([offset_key(partition)])
        return Offsets({partition: (offset, offset + 1)}, rows).is_applied(self._message)

    def _find_cuts(self, later: _LaterRows) -> None:
        with self._connection.explained():
            admin = self._connection.admin()
            held = offset_ranges(admin, partitions_of(admin, self._topic))
            since = max(self._message.timestamp - _CLOCK_MARGIN_MS, 0)
            firsts = offsets_at(admin, list(held), since)
        for partition, offsets in held.items():
            first = offsets.stop if firsts[partition] < 0 else firsts[partition]
            self._cuts[partition[1]] = min(first, offsets.stop)
            self._read[partition[1]] = max(self._cuts[partition[1]] - _LOOK_BACK, offsets.start)
        self._cuts[self._own] = self._message.offset
        self._read[self._own] = min(self._read[self._own], self._message.offset)
        for message in self._read_on():
            if not self._is_earlier(message):
                self._note(message, later)

    def _is_earlier(self, message: Origin) -> bool:
        """It also moves the cut. In doubt a message is later, which deletes less."""
        number = message.partition or 0
        if number in self._is_past:
            return False
        position = self._decoder.log_position(message)
        is_routed = _ROUTED_KEY in (message.key or b"")
        if is_routed or (position.table and self._position.table not in ("", position.table)):
            raise RecordError(
                f"{TRUNCATED}, but the topic has other tables' rows too; delete that table's "
                "records one by one"
            )
        if message.offset < self._cuts[number]:
            return True
        if number == self._own or not position.is_before(self._position):
            # A tombstone has only its timestamp, which it may share with earlier rows behind it.
            if message.value is not None or number == self._own:
                self._is_past.add(number)
            return False
        self._cuts[number] = message.offset + 1
        return True

    def _read_on(self) -> Iterator[Origin]:
        starts = {(self._topic, number): offset for number, offset in self._read.items()}
        ends: dict[tuple[str, int], int] = {}
        yield from map(origin_of, read_partitions(self._connection, starts, ends=ends))
        self._read |= {number: end for (_, number), end in ends.items()}

    def _note(self, message: Origin, later: _LaterRows) -> None:
        change = self._decoder.decode(message)
        if isinstance(change, Change) and not change.deleted:
            later.add(change)

    def _stored_pages(self) -> Iterator[list[Ref]]:
        stored = stored_records(self._engine.plan, self._engine.store)
        own = (ref for ref in stored if ref.source == self._decoder.name)
        while page := list(islice(own, _PAGE_SIZE)):
            yield page

    def _delete(self, page: Sequence[Ref], later: _LaterRows, tx: Transaction) -> int:
        """No other writer commits meanwhile, so each later row that is applied can be known."""
        if any(self._reached(tx, number) > end for number, end in self._read.items()):
            for message in self._read_on():
                self._note(message, later)
        keys = {ref: record_key(ref.source, ref.id) for ref in page}
        stored = tx.records.read(keys.values())
        changes, deleted = [], 0
        for ref, key in keys.items():
            rows = later.of(ref.id)
            if key in stored and not any(self._outranks(row, stored[key].version) for row in rows):
                changes += [Change(ref.source, ref.id, {}, deleted=True), *rows]
                deleted += not rows
        self._engine.writer.decide(tx, prepare(self._engine.plan, changes).arrivals)
        return deleted

    def _outranks(self, row: Change, stored_version: str) -> bool:
        """Whether the row replaces the stored record by itself, or has done so."""
        try:
            return not stored_version or not is_older(
                self._engine.plan.versions.read(row), stored_version
            )
        except RecordError:
            return False

    def _reached(self, tx: Transaction, number: int) -> int:
        progress = self._progress(tx, number)
        return max([progress.watermark, *(offset + 1 for offset in progress.above)])

    def _move_offsets(self, offsets: dict[int, int], tx: Transaction) -> None:
        for number, offset in offsets.items():
            progress = self._progress(tx, number)
            if progress.watermark < offset:
                moved = Progress(offset, {each for each in progress.above if each >= offset})
                tx.meta.write(offset_key((self._message.place, number)), pack(moved))

    def _progress(self, tx: Transaction, number: int) -> Progress:
        row = tx.meta.get(offset_key((self._message.place, number)))
        return decode_progress(row) if row else Progress(0)
