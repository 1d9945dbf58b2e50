"""Reads the changelog back.

It is read twice. The first reading notes only where each record's last message is, and the second
applies those, a batch at a time. So the records are never all in memory, and a value that was
replaced or forgotten is not written anywhere again.
"""

from collections.abc import Iterator
from functools import partial

from confluent_kafka import Message
from msgspec import json

from stream_dq.engine.commit.changelog import COMPLETE, COUNTERS, ERASURE_PREFIX, OWN_PREFIX
from stream_dq.engine.commit.offsets import OFFSET_PREFIX
from stream_dq.engine.commit.rows import ERASURES, ErasureMark
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.events import ChangelogEvent
from stream_dq.kafka.admin.history import decode_event
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import event_id_of, read_topic
from stream_dq.kafka.topics import output_topics
from stream_dq.kafka.worker.processor import MAX_COMMIT_BYTES
from stream_dq.migration.copying import forget_versions
from stream_dq.records import Change, parse_record_key
from stream_dq.reporting import Reporter
from stream_dq.spec.model import Spec

BATCH_SIZE = 10_000

_Place = tuple[int, int, int]
"""A message's commit, partition and offset."""


class Changelog:
    def __init__(self, connection: Connection, spec: Spec, *, with_records: bool = True) -> None:
        self._read = partial(read_topic, connection, output_topics(spec)["changelog"])
        self._last: dict[bytes, _Place] = {}
        self._own: dict[bytes, bytes] = {}
        for message in self._read():
            key = message.key() or b""
            is_own = key.startswith(OWN_PREFIX)
            if (is_own or with_records) and self._note(key, message) and is_own:
                event = _event(message)
                self._own[key] = (event and event.row) or b""

    @property
    def is_complete(self) -> bool:
        """It is not until a worker has given it the records that the state held before."""
        return bool(self._own.get(OWN_PREFIX + COMPLETE))

    @property
    def counters(self) -> dict[str, int]:
        return json.decode(self._own.get(COUNTERS) or b"{}", type=dict[str, int])

    @property
    def erasures(self) -> dict[bytes, ErasureMark]:
        return {
            key.removeprefix(ERASURE_PREFIX): ERASURES.decode(row)
            for key, row in self._own.items()
            if row and key.startswith(ERASURE_PREFIX)
        }

    def record_keys(self) -> Iterator[bytes]:
        """Deleted records' too."""
        return (key for key in self._last if not key.startswith(OWN_PREFIX))

    def restore(self, engine: Engine, reporter: Reporter) -> None:
        """Bring the engine's records and offsets to where the changelog's stand."""
        is_empty = not engine.store.count("records")
        with reporter.progress("Reading the changelog", len(self._last)) as advance:
            for batch in self._batches():
                # What the changelog says holds, even if its version is the older.
                if not is_empty:
                    engine.apply([Change(each.source, each.id, {}, True) for each in batch])
                    forget_versions(engine, batch)
                engine.apply([each for each in batch if each.fields or not each.deleted])
                advance(len(batch))
        if self._own:
            engine.writer.write_alone(self._write_meta)

    def _note(self, key: bytes, message: Message) -> bool:
        """Whether it is the key's latest. After partitions are added, a key is on two of them."""
        commit = (event_id_of(message) or "").partition("-")[0]
        if not commit.isdecimal():  # It came from another producer.
            return False
        place = int(commit), message.partition() or 0, message.offset() or 0
        if (last := self._last.get(key)) and last[1] != place[1] and last > place:
            return False
        self._last[key] = place
        return True

    def _batches(self) -> Iterator[list[Change]]:
        batch, size = [], 0
        for message in self._read():
            key = message.key() or b""
            last = self._last.get(key, (0, -1, -1))
            if last[1:] != (message.partition(), message.offset()) or key.startswith(OWN_PREFIX):
                continue
            ref, event = parse_record_key(key.decode()), _event(message)
            fields, deleted = (event.fields, event.deleted) if event else ({}, True)
            batch.append(Change(ref.source, ref.id, fields, deleted))
            size += len(message)
            if len(batch) == BATCH_SIZE or size > MAX_COMMIT_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def _write_meta(self, tx: Transaction) -> None:
        for rows in tx.store.scan("meta"):
            for key in (key for key, _ in rows if key.startswith(OFFSET_PREFIX)):
                tx.meta.write(key, None)
        for key, row in self._own.items():
            if key != COUNTERS and not key.startswith(ERASURE_PREFIX):
                tx.meta.write(key.removeprefix(OWN_PREFIX), row or None)


def _event(message: Message) -> ChangelogEvent | None:
    event = decode_event("changelog", message)
    return event if isinstance(event, ChangelogEvent) else None
