"""Reading committed messages outside any group, leaving no offsets behind."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from typing import Any, cast

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from stream_dq.errors import UnavailableError
from stream_dq.kafka.connection import TIMEOUT, Connection, once_settled
from stream_dq.kafka.topics import describe_topics, existing_topics, input_topics
from stream_dq.records import Headers, Origin
from stream_dq.spec.model import Spec

Partition = tuple[str, int]

_PATIENCE = 3 * TIMEOUT


def partitions_of(admin: AdminClient, *topics: str) -> list[Partition]:
    described = describe_topics(admin, topics)
    return [(topic, n) for topic, info in described.items() for n in range(info.partitions)]


def offset_ranges(admin: AdminClient, partitions: list[Partition]) -> dict[Partition, range]:
    """The offsets that each partition holds now."""
    if not partitions:
        return {}
    first = _list_offsets(admin, partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]
    last = _list_offsets(admin, partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]
    return {each: range(first[each], last[each]) for each in partitions}


def offsets_at(admin: AdminClient, partitions: list[Partition], when: int) -> dict[Partition, int]:
    """Each one's first offset with that timestamp or a later one, or a negative number."""
    return _list_offsets(admin, partitions, OffsetSpec.for_timestamp(when))


def input_offsets(admin: AdminClient, spec: Spec) -> dict[Partition, range]:
    """As `offset_ranges`, for those of the spec's input topics that exist."""
    topics = list(input_topics(spec).values())
    return offset_ranges(admin, partitions_of(admin, *(existing_topics(admin, topics) or topics)))


def read_topic(connection: Connection, topic: str, *, follow: bool = False) -> Iterator[Message]:
    """From the beginning to the present end, or for ever."""
    with connection.explained():
        partitions = partitions_of(connection.admin(), topic)
    return read_partitions(connection, dict.fromkeys(partitions, OFFSET_BEGINNING), follow=follow)


def read_partitions(
    connection: Connection,
    starts: Mapping[Partition, int],
    *,
    follow: bool = False,
    committed: bool = True,
    ends: dict[Partition, int] | None = None,
) -> Iterator[Message]:
    """`ends` is given the offset at which each partition's reading ended."""
    config = reader_config(connection) | {
        "enable.partition.eof": not follow,
        "isolation.level": "read_committed" if committed else "read_uncommitted",
    }
    if not follow:
        # A partition's end shows only when a fetch has waited in vain, and a recovery reads many.
        config["fetch.wait.max.ms"] = 5
    unfinished = set(starts)
    with connection.explained(), closing(Consumer(config)) as consumer:
        for topic in {topic for topic, _ in starts}:
            # Without a leader to ask where a partition starts, the client waits half a second.
            with suppress(KafkaException):  # The loop below is the one to judge a silence.
                consumer.list_topics(topic, 1)
        consumer.assign([TopicPartition(*each, offset) for each, offset in starts.items()])
        silent_seconds = 0
        while unfinished:
            if (message := consumer.poll(1)) is None:
                silent_seconds += 1
                if silent_seconds > _PATIENCE and not follow:
                    raise UnavailableError(f"Kafka at {connection.brokers} stopped answering.")
                continue
            silent_seconds = 0
            if (error := message.error()) is None:
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                partition = message.topic() or "", message.partition() or 0
                unfinished.discard(partition)
                if ends is not None:
                    ends[partition] = message.offset() or 0
            else:
                raise KafkaException(error)


def reader_config(connection: Connection) -> dict[str, Any]:
    return connection.client_config() | {
        "group.id": "stream-dq-reader",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,
    }


def origin_of(message: Message) -> Origin:
    place, offset = message.topic() or "", message.offset() or 0
    headers = cast(Headers, message.headers() or ())
    key, value, (_, timestamp) = message.key(), message.value(), message.timestamp()
    return Origin(place, offset, message.partition(), key, value, timestamp, headers=headers)


def event_id_of(message: Message) -> str | None:
    found = dict(message.headers() or ()).get("event_id")
    return found.decode(errors="replace") if isinstance(found, bytes) else None


def _list_offsets(
    admin: AdminClient, partitions: list[Partition], which: OffsetSpec
) -> dict[Partition, int]:
    request = {TopicPartition(*each): which for each in partitions}

    def ask() -> dict[Partition, int]:
        answers = admin.list_offsets(request, request_timeout=TIMEOUT)
        return {(tp.topic, tp.partition): each.result().offset for tp, each in answers.items()}

    return once_settled(ask)
