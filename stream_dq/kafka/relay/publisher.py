"""Writing events and the relay's position in one Kafka transaction."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from threading import Thread
from typing import NamedTuple
from zlib import crc32

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition, murmur2

from stream_dq.engine.engine import Engine
from stream_dq.engine.stages.erased import ERASED
from stream_dq.events import EVENT_TYPES, Event, event_id
from stream_dq.kafka.connection import TIMEOUT, Connection
from stream_dq.kafka.relay.clearing import Clearing
from stream_dq.kafka.relay.position import Published, relay_id
from stream_dq.kafka.sending import produce
from stream_dq.kafka.settings import COMPACTED_OUTPUTS
from stream_dq.kafka.topics import (
    ERASURE_HEADER,
    FLAT_KINDS,
    TopicInfo,
    output_topic,
    output_topics,
)
from stream_dq.spec.model import Spec

Entry = tuple[int, list[Event]]
"""A commit's position, and its events."""


class Copy(NamedTuple):
    """An event in another form, for another topic."""

    kind: str
    key: bytes
    value: bytes | None
    event_id: str


class Publisher:
    """Making one fences every earlier one, and ends any transaction that it left open.

    After a KafkaException the outcome is unknown: make a new one, and read the position back.
    """

    def __init__(
        self, connection: Connection, spec: Spec, partitions: Mapping[str, int] | None = None
    ) -> None:
        """`partitions` says for each compacted kind of event how many of them its topic uses."""
        self._spec = spec
        self._partitions = partitions or {}
        # Of every kind, since the outbox may hold events of the spec before or after a rebuild.
        self._topics = {
            kind: output_topic(spec, kind) for kind in (*EVENT_TYPES, *FLAT_KINDS.values())
        }
        with closing(Consumer(connection.client_config() | {"group.id": relay_id(spec)})) as group:
            self._group = group.consumer_group_metadata()
        config = {
            "transactional.id": relay_id(spec),
            "transaction.timeout.ms": 30_000,
            "linger.ms": 5,
            # A transaction that follows another at once is first told to try again.
            "retry.backoff.ms": 2,
            "delivery.report.only.error": True,
        }
        self._producer = Producer(connection.producer_config() | config)
        self._producer.init_transactions(TIMEOUT)

    def publish(
        self,
        entries: Sequence[Entry],
        published: Published,
        clearing: Clearing | None = None,
        copies: Iterable[Copy] = (),
        more_offsets: Sequence[TopicPartition] = (),
    ) -> None:
        """`clearing` and `copies` are those of these entries."""
        offsets = [*published.as_offsets(self._spec), *more_offsets]
        try:
            self._transact(entries, copies, clearing, offsets)
        except BaseException:
            _give_up_requests(self._producer)
            raise

    def _transact(
        self,
        entries: Sequence[Entry],
        copies: Iterable[Copy],
        clearing: Clearing | None,
        offsets: list[TopicPartition],
    ) -> None:
        producer, topics = self._producer, self._topics
        producer.begin_transaction()
        for position, events in entries:
            for index, (kind, key, value) in enumerate(events):
                if kind == ERASED:
                    continue
                headers = [("event_id", event_id(position, index))]
                at = self._partition(kind, key or b"")
                produce(producer, topics[kind], key, value, headers=headers, partition=at)
        for kind, key, value, id in copies:
            at = self._partition(kind, key)
            produce(producer, topics[kind], key, value, headers=[("event_id", id)], partition=at)
        if clearing and clearing.tombstones:
            self._clear_inputs(clearing)
        _within_timeout(lambda: producer.send_offsets_to_transaction(offsets, self._group, TIMEOUT))
        producer.commit_transaction(3 * TIMEOUT)

    def _clear_inputs(self, clearing: Clearing) -> None:
        headers = [(ERASURE_HEADER, b"")]
        for (topic, number), key in clearing.tombstones:
            produce(self._producer, topic, key, None, headers=headers, partition=number)
        if self._producer.flush(TIMEOUT):
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        clearing.confirm()

    def _partition(self, kind: str, key: bytes) -> int:
        """A key stays on its partition when others are added, or its old values would never go."""
        if kind not in self._partitions:
            return -1  # The producer chooses.
        if kind == "changelog":
            return crc32(key) % self._partitions[kind]
        return murmur2(key, self._partitions[kind])


def partitions_at_first(engine: Engine, outputs: dict[str, TopicInfo]) -> dict[str, int]:
    """How many each compacted output had when a worker first saw it. The changelog has its own."""
    counts = {}
    for kind, topic in output_topics(engine.spec).items():
        if kind in COMPACTED_OUTPUTS and kind != "changelog":
            id, partitions = outputs[topic]
            counts[kind] = int(engine.remember(f"partitions {topic}@{id}", str(partitions)))
    return counts


def _give_up_requests(producer: Producer) -> None:
    """librdkafka 2.16 frees memory twice if a broker refuses a request of a closing producer."""
    # This returns before the brokers' threads have obeyed, even with `blocking`.
    producer.purge()
    deadline = time.monotonic() + TIMEOUT
    while len(producer) and time.monotonic() < deadline:
        # Polling raises the fatal error again.
        with suppress(KafkaException):
            producer.poll(0.005)


def _within_timeout(call: Callable[[], None]) -> None:
    """After a broker restarts, librdkafka 2.16 can wait in send_offsets_to_transaction for ever.

    The call is then left behind with its producer, which the next publisher fences.
    """
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            call()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        outcome.result(TIMEOUT)
    except TimeoutError:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None
