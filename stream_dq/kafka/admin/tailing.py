"""Watching a topic."""

from collections.abc import Iterator
from typing import Any

import msgspec
from confluent_kafka import Message

from stream_dq.errors import RecordError
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.documents import flatten, parse
from stream_dq.kafka.reading import event_id_of, read_topic
from stream_dq.kafka.topics import full_name, input_topics, output_topics, require_named_topic
from stream_dq.spec.model import Spec


def tail_topic(
    connection: Connection, spec: Spec, topic: str, *, follow: bool
) -> Iterator[dict[str, Any]]:
    """Each committed message from the topic's beginning, in a form that JSON can hold."""
    topic = full_name(spec, topic)
    if topic not in (*input_topics(spec).values(), *output_topics(spec).values()):
        with connection.explained():
            require_named_topic(connection.admin(), topic, short_names=output_topics(spec))
    return map(_describe, read_topic(connection, topic, follow=follow))


def _describe(message: Message) -> dict[str, Any]:
    key, value = message.key(), message.value()
    return {
        "partition": message.partition(),
        "offset": message.offset(),
        "event_id": event_id_of(message),
        "key": None if key is None else key.decode(errors="backslashreplace"),
        "value": None if value is None else _readable(value),
    }


def _readable(value: bytes) -> Any:
    try:
        return msgspec.json.decode(value)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    try:
        document = parse(value)
        return flatten(document) if isinstance(document, dict) else document
    except RecordError:
        return value.decode(errors="backslashreplace")
