"""The sink's side of Kafka: which tables there are, and their topics' events in batches."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from msgspec import json

from stream_dq.errors import UnavailableError
from stream_dq.events import TablesEvent
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.reading import (
    Partition,
    event_id_of,
    offset_ranges,
    partitions_of,
    read_partitions,
    reader_config,
)
from stream_dq.kafka.tables import keyed_tables
from stream_dq.kafka.topics import describe_topics
from stream_dq.kafka.worker.tombstones import tombstone_retention

MAX_BATCH_BYTES = 16 << 20
"""Bounds the memory of a batch of large golden records."""
_MESSAGES_AT_ONCE = 500
_LINGER_SECONDS = 0.05
"""A batch ends once the topics have not filled a read in this time."""


class ChangedError(Exception):
    """The tables' description, or one of their topics, is no longer what the feed began with."""


class Batch(NamedTuple):
    values: dict[str, dict[bytes, bytes | None]]
    """By topic, each key's last value."""
    offsets: dict[Partition, int]
    """Where reading goes on in the partitions that have moved."""


class Feed:
    """The topics as they stood when it was made."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._admin = connection, connection.admin()
        self._described_in = partitions_of(self._admin, f"{name}.tables")
        self._described_until = _ends(offset_ranges(self._admin, self._described_in))
        self.description = self._read_description(name)
        self.tables = keyed_tables(self.description)
        self.topics = {table: f"{name}.{table}" for table in self.tables}
        self.infos = describe_topics(self._admin, self.topics.values())
        self.retention = tombstone_retention(self._admin, self.infos)
        self._partitions = partitions_of(self._admin, *self.infos)
        self.held: dict[Partition, range] = {}
        self.ends: dict[Partition, int] = {}
        self.looked_at = 0.0
        """Whatever was written before this time lies before `ends`."""

    @contextmanager
    def reading(self, starts: Mapping[Partition, int], size: int) -> Iterator[Iterator[Batch]]:
        """Batches of about `size` messages, for ever. While the topics are idle they are empty."""
        config = reader_config(self._connection) | {
            "auto.offset.reset": "error",
            # The default would hold 64 MB of messages that wait for the database.
            "queued.max.messages.kbytes": MAX_BATCH_BYTES >> 10,
            "fetch.max.bytes": 1 << 20,
        }
        with closing(Consumer(config)) as consumer:
            consumer.assign([TopicPartition(*each, offset) for each, offset in starts.items()])
            yield self._batches(consumer, size)

    def _batches(self, consumer: Consumer, size: int) -> Iterator[Batch]:
        while True:
            batch = _read_batch(consumer, size)
            self.look()
            yield batch

    def look(self) -> None:
        """See where the topics end. This comes after a batch is read, and before it is used.

        The relay writes a description no later than the first event that needs it, so a batch that
        has a new column never gets past this.
        """
        began = time.time()
        if describe_topics(self._admin, self.infos) != self.infos:
            raise ChangedError
        held = offset_ranges(self._admin, [*self._described_in, *self._partitions])
        if {each: held.pop(each).stop for each in self._described_in} != self._described_until:
            raise ChangedError
        self.held, self.ends, self.looked_at = held, _ends(held), began

    def _read_description(self, name: str) -> TablesEvent:
        reached: dict[Partition, int] = {}
        starts = dict.fromkeys(self._described_in, OFFSET_BEGINNING)
        found = {}
        for message in read_partitions(self._connection, starts, ends=reached):
            if (id := event_id_of(message)) and (value := message.value()):
                found[id] = value
        if any(reached[each] < end for each, end in self._described_until.items()):
            raise UnavailableError(f"the relay has yet to end its transaction on {name}.tables.")
        if not found:
            raise UnavailableError(
                f"no worker has described the tables on {name}.tables yet. Start one. If that "
                "topic has lost its message, run `stream-dq recover --force` first."
            )
        return json.decode(found[max(found)], type=TablesEvent)


def _ends(held: Mapping[Partition, range]) -> dict[Partition, int]:
    return {partition: offsets.stop for partition, offsets in held.items()}


def _read_batch(consumer: Consumer, size: int) -> Batch:
    batch = Batch({}, {})
    count = length = 0
    # One message first, so that an idle sink sleeps and a lone event does not wait for others.
    messages = consumer.consume(1, timeout=1)
    while messages:
        for message in messages:
            topic, offset = message.topic() or "", message.offset() or 0
            partition = topic, message.partition() or 0
            if error := message.error():
                if error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                batch.offsets[partition] = offset  # This passes transactions' markers too.
                continue
            batch.offsets[partition] = offset + 1
            # A message without an event id is another producer's.
            if event_id_of(message):
                batch.values.setdefault(topic, {})[message.key() or b""] = message.value()
                length += len(message)
        count += len(messages)
        has_drained = count > 1 and len(messages) < _MESSAGES_AT_ONCE
        if has_drained or count >= size or length >= MAX_BATCH_BYTES:
            break
        messages = consumer.consume(min(_MESSAGES_AT_ONCE, size - count), _LINGER_SECONDS)
    return batch
