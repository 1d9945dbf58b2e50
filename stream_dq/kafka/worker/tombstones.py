"""Noticing that compaction may have removed a delete before it was read.

Kafka keeps a tombstone for at least `delete.retention.ms` after it was written, and then leaves a
gap in the offsets. Replaced values and transactions leave gaps too, and nothing tells them apart.
So each partition has a time up to which it has been read: whatever is unread was written later.
A gap is harmless while that time is within the retention, and an error once it is not.

The time moves on with each message that is applied, and whenever the partition's end is reached,
so an idle partition never falls behind. A partition that was never read starts at the present,
since no record of the state can be waiting for one of its deletes.
"""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]
from msgspec import json

from stream_dq.engine.commit.meta import NOTE_PREFIX
from stream_dq.engine.commit.transaction import Transaction
from stream_dq.engine.engine import Engine
from stream_dq.errors import StateError
from stream_dq.kafka.reading import Partition
from stream_dq.kafka.settings import read_config
from stream_dq.kafka.worker.batch import Batch

MOST_SECONDS_BETWEEN_LOOKS = 3600
"""Each look at the partitions' ends costs a commit, even in an idle state."""
LEEWAY_SECONDS = 10
"""A worker that has just started or caught up is not behind, however short the retention is."""


class ReadUntil(NamedTuple):
    """As the state keeps it for each partition. Both are in seconds."""

    time: float
    retention: float
    """The topic's at that time. Raising it later brings no tombstone back."""

    def has_lapsed(self, retention: float) -> bool:
        return time.time() - self.time > min(self.retention, retention)


class TombstoneWatch:
    """For a worker's partitions of compacted topics. It runs on the engine's thread."""

    def __init__(self, engine: Engine, places: Mapping[str, str]) -> None:
        self.retention: dict[str, float] = {}
        """In seconds, for each compacted input topic."""
        self._engine, self._places = engine, places
        self._read_until: dict[Partition, ReadUntil] = {}
        self._ends: dict[Partition, tuple[int, float]] = {}
        """An end offset that is yet to be reached, and when it was the end."""
        self._leeway_until: dict[Partition, float] = {}

    @property
    def seconds_between_looks(self) -> float:
        """After a restart, the stored time is too early by at most this much."""
        tenths = [seconds / 10 for seconds in self.retention.values()]
        return max(min([MOST_SECONDS_BETWEEN_LOOKS, *tenths]), 1)

    def resume(self, offsets: Mapping[Partition, int | None]) -> None:
        self._read_until, self._ends, self._leeway_until = {}, {}, {}
        new = {}
        for (topic, number), offset in offsets.items():
            if topic not in self.retention:
                continue
            stored = _stored(self._engine, self._places[topic], number)
            if stored and offset is not None:
                self._read_until[topic, number] = stored
            else:
                new[topic, number] = time.time()
        self._catch_up(new)

    def expect(self, held: Mapping[Partition, range], when: float) -> None:
        """Whatever was written before `when` is among these offsets."""
        for partition in self._read_until.keys() & held.keys():
            self._ends.setdefault(partition, (held[partition].stop, when))

    def note_progress(self, applied: Mapping[Partition, int]) -> None:
        reached = {}
        for partition, (end, when) in self._ends.items():
            if applied.get(partition, 0) >= end:
                reached[partition] = when
        self._catch_up(reached)

    def check(self, batch: Batch) -> dict[Partition, ReadUntil]:
        """Refuse a batch that may lack a delete. Once it is applied, `advance` by the result."""
        watched = self._read_until.keys() & batch.spans.keys()
        return {partition: self._check(partition, batch) for partition in watched}

    def advance(self, times: Mapping[Partition, ReadUntil]) -> None:
        self._read_until.update(times)

    def _check(self, partition: Partition, batch: Batch) -> ReadUntil:
        until, retention = self._read_until[partition], self.retention[partition[0]]
        expected, end = batch.spans[partition]
        if not until.has_lapsed(retention) or time.time() < self._leeway_until.get(partition, 0):
            messages = batch.messages.get(partition)
            return _after(until, messages[-1].timestamp) if messages else until
        for message in batch.messages.get(partition, ()):
            if message.offset > expected and until.has_lapsed(retention):
                self._refuse_gap(partition, expected)
            until, expected = _after(until, message.timestamp), message.offset + 1
        if end > expected and until.has_lapsed(retention):
            self._refuse_gap(partition, expected)
        return until

    def _refuse_gap(self, partition: Partition, offset: int) -> None:
        topic, number = partition
        if (self._engine.offset(self._places[topic], number) or 0) > offset:
            return  # This worker was paused, and another has read on in its place.
        raise StateError(
            f"{topic} partition {number} went unread for longer than its delete.retention.ms, so "
            f"compaction may have removed deletes from offset {offset:,} on. Delete the records "
            "that their source no longer has, then run `stream-dq topics accept-loss`. See "
            "docs/how-to/operations.md."
        )

    def _catch_up(self, times: Mapping[Partition, float]) -> None:
        if not times:
            return
        reached, rows = {}, {}
        for (topic, number), when in times.items():
            reached[topic, number] = ReadUntil(when, self.retention[topic])
            rows[_key(self._places[topic], number)] = json.encode(reached[topic, number])
        self._engine.writer.write_alone(partial(_write, rows.items()))
        self._read_until |= reached
        for partition, when in times.items():
            self._leeway_until[partition] = when + LEEWAY_SECONDS
            self._ends.pop(partition, None)


def tombstone_retention(admin: AdminClient, topics: Iterable[str]) -> dict[str, float]:
    """In seconds, for each of the topics that is known to be compacted."""
    seconds = {}
    for topic in topics:
        with suppress(KafkaException):
            config = read_config(admin, ConfigResource("topic", topic))
            if "compact" in config.get("cleanup.policy", "") and "delete.retention.ms" in config:
                seconds[topic] = int(config["delete.retention.ms"]) / 1000
    return seconds


def accept_lapse(engine: Engine, place: str, number: int, retention: float) -> bool:
    """If the partition went unread for too long, let the next worker start its time anew."""
    stored = _stored(engine, place, number)
    if not stored or not stored.has_lapsed(retention):
        return False
    engine.writer.write_alone(partial(_write, [(_key(place, number), None)]))
    return True


def _after(until: ReadUntil, timestamp_ms: int) -> ReadUntil:
    """A producer may stamp its messages with any time, so they never set it back or ahead."""
    stamped = min(timestamp_ms / 1000, time.time())
    return until._replace(time=max(until.time, stamped))


def _key(place: str, number: int) -> bytes:
    return NOTE_PREFIX + f"read until {place}:{number}".encode()


def _stored(engine: Engine, place: str, number: int) -> ReadUntil | None:
    (row,) = engine.store.read("meta", [_key(place, number)])
    return json.decode(row, type=ReadUntil) if row else None


def _write(rows: Iterable[tuple[bytes, bytes | None]], tx: Transaction) -> None:
    for key, row in rows:
        tx.meta.write(key, row)
