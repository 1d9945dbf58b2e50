"""Writing events and the relay's position in one Kafka transaction."""

from collections.abc import Sequence
from contextlib import closing

from confluent_kafka import Consumer, Producer

from stream_dq.events import Event, event_id
from stream_dq.kafka.connection import TIMEOUT, Connection
from stream_dq.kafka.position import Published, relay_id
from stream_dq.kafka.sending import produce
from stream_dq.kafka.topics import output_topics
from stream_dq.spec.model import Spec

Entry = tuple[int, list[Event]]
"""A commit's position, and its events."""


class Publisher:
    """Making one fences every earlier one, and ends any transaction that it left open.

    After a KafkaException the outcome is unknown: make a new one, and read the position back.
    """

    def __init__(self, connection: Connection, spec: Spec) -> None:
        self._spec = spec
        self._topics = output_topics(spec)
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

    def publish(self, entries: Sequence[Entry], published: Published) -> None:
        producer, topics = self._producer, self._topics
        producer.begin_transaction()
        for position, events in entries:
            for index, (kind, key, value) in enumerate(events):
                headers = [("event_id", event_id(position, index))]
                produce(producer, topics[kind], key, value, headers=headers)
        producer.send_offsets_to_transaction(published.as_offsets(self._spec), self._group, TIMEOUT)
        producer.commit_transaction(3 * TIMEOUT)
