"""Sending messages, and knowing that they arrived."""

from typing import Any

from confluent_kafka import KafkaError, Message, Producer

from stream_dq.errors import UnavailableError
from stream_dq.kafka.connection import Connection


def produce(
    producer: Producer, topic: str, key: bytes | None, value: bytes | None, **more: Any
) -> None:
    """Waits for room when the client's queue is full."""
    while True:
        try:
            return producer.produce(topic, value, key, **more)
        except BufferError:
            producer.poll(0.05)


class Sender:
    """On leaving its `with` block, everything has been delivered, or there is an error."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._failure: KafkaError | None = None
        config = {
            "linger.ms": 20,
            "message.timeout.ms": 60_000,
            "delivery.report.only.error": True,
            "on_delivery": self._note_failure,
        }
        self._producer = Producer(connection.producer_config() | config)

    def __enter__(self) -> "Sender":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or not (self._failure or kind is KeyboardInterrupt):
            self._producer.flush()
            self._check()

    def send(
        self, topic: str, key: bytes | None, value: bytes | None, partition: int = -1, **more: Any
    ) -> None:
        self._check()
        produce(self._producer, topic, key, value, partition=partition, **more)

    def _note_failure(self, error: KafkaError | None, _: Message) -> None:
        self._failure = self._failure or error

    def _check(self) -> None:
        if self._failure:
            raise UnavailableError(
                f"Kafka at {self._connection.brokers} did not take every message "
                f"({self._failure.str()}). It is safe to run the command again."
            )
