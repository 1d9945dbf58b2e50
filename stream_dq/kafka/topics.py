"""A spec's topics: their names, their settings, and creating them."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from xxhash import xxh32_hexdigest

from stream_dq.errors import InputError, SpecError
from stream_dq.events import EVENT_TYPES
from stream_dq.kafka.connection import MAX_EVENT_BYTES, TIMEOUT, Connection, once_settled
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import DEFAULT_SOURCE, Source

COMPACTED_OUTPUTS = frozenset({"golden", "membership", "decisions"})

_DAY_MS = 24 * 3600 * 1000
_COMPACTED = {
    "cleanup.policy": "compact",
    # This bounds how long a replaced or deleted value stays in the topic.
    "max.compaction.lag.ms": str(7 * _DAY_MS),
    # A reader that is further behind misses deletes, unnoticed. Kafka's default is one day.
    "delete.retention.ms": str(30 * _DAY_MS),
}
# The brokers' default may be to compact, which refuses a reject without a key.
_EXPIRING = {"cleanup.policy": "delete"}
_KEPT = _EXPIRING | {"retention.ms": "-1", "retention.bytes": "-1"}


class TopicInfo(NamedTuple):
    id: str
    """Kafka gives a topic a new id when it is created again."""
    partitions: int


def sources_of(spec: Spec) -> dict[str, Source]:
    return spec.sources or {DEFAULT_SOURCE: Source()}


def input_topics(spec: Spec) -> dict[str, str]:
    """Each source's topic."""
    topics: dict[str, str] = {}
    users = dict.fromkeys(output_topics(spec).values(), "stream-dq's own output")
    for name, source in sources_of(spec).items():
        suffix = f".{_legal(name)}" if topics else ""
        topic = topics[name] = source.topic or f"{spec.name}.records{suffix}"
        if topic in users:
            raise SpecError(
                f'the source "{name}" and {users[topic]} both use the topic {topic}. '
                "Give the source a topic of its own."
            )
        users[topic] = f'the source "{name}"'
    return topics


def output_topics(spec: Spec) -> dict[str, str]:
    """Each kind of event's topic."""
    return {kind: f"{spec.name}.{kind}" for kind in EVENT_TYPES}


def full_name(spec: Spec, topic: str) -> str:
    """Lets a person write "golden" for "dq.golden"."""
    known = {*input_topics(spec).values(), *output_topics(spec).values()}
    return f"{spec.name}.{topic}" if f"{spec.name}.{topic}" in known else topic


def topic_of_place(place: str) -> str:
    """A topic that was created again keeps its offsets under `topic@id`."""
    return place.partition("@")[0]


def create_topics(
    connection: Connection,
    spec: Spec,
    partitions: int = 6,
    output_partitions: int = 3,
    replication: int | None = None,
) -> dict[str, bool]:
    """Whether each topic is new. One that exists is left as it is."""
    wanted = [
        NewTopic(topic, partitions if is_input else output_partitions, replication or -1, config=c)
        for topic, is_input, c in _settings(spec)
    ]
    admin = connection.admin()
    created = {}
    with connection.explained():
        for topic, answer in admin.create_topics(wanted, request_timeout=3 * TIMEOUT).items():
            try:
                answer.result()
                created[topic] = True
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
                created[topic] = False
        # Brokers learn of a new topic a moment later, and the next command may come at once.
        once_settled(lambda: [answer.result() for answer in _describe(admin, created).values()])
    return created


def describe_topics(admin: AdminClient, topics: Iterable[str]) -> dict[str, TopicInfo]:
    """An error if any of them does not exist."""
    found = {}
    for topic, answer in _describe(admin, topics).items():
        try:
            description = answer.result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise InputError(f"Kafka does not let this user see the topic {topic}.") from None
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
            raise InputError(
                f"the topic {topic} does not exist. Run `stream-dq topics create`."
            ) from None
        found[topic] = TopicInfo(str(description.topic_id), len(description.partitions))
    return found


def _describe(admin: AdminClient, topics: Iterable[str]) -> dict[str, Future[Any]]:
    return admin.describe_topics(TopicCollection(list(topics)), request_timeout=TIMEOUT)


def _settings(spec: Spec) -> Iterator[tuple[str, bool, dict[str, str]]]:
    for name, topic in input_topics(spec).items():
        # Compaction goes by key, so it is safe only where the key is the id.
        yield topic, True, _KEPT if sources_of(spec)[name].id_field else _COMPACTED
    for kind, topic in output_topics(spec).items():
        # After a recovery, `changes` is all that tells a retired id's successor.
        history = _KEPT if kind == "changes" else _EXPIRING
        policy = _COMPACTED if kind in COMPACTED_OUTPUTS else history
        yield topic, False, policy | {"max.message.bytes": str(MAX_EVENT_BYTES)}


def _legal(source: str) -> str:
    """A name that had to be changed gains a hash, so that two sources never get one topic."""
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", source)[:100]
    return legal if legal == source else f"{legal}-{xxh32_hexdigest(source.encode())}"
