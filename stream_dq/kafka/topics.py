"""A spec's topics: their names, and what the brokers know of them."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from stream_dq.errors import InputError, SpecError
from stream_dq.events import EVENT_TYPES
from stream_dq.kafka.connection import TIMEOUT
from stream_dq.spec.model import Spec, source_topics

ERASURE_HEADER = "stream-dq-erasure"
"""On the relay's tombstone for a forgotten record. Workers skip it, since the record is gone from
the state already, or has been sent again and must stay."""
REPLAY_HEADER = "stream-dq-replays"
"""On a rejected message that is sent again: the offset that it had."""
FLAT_KINDS = {"golden": "flat_golden", "membership": "flat_membership"}
"""Where each kind of event goes as a flat row, if the spec has `flat_rows`."""


class MissingTopicError(InputError):
    """The brokers have no topic of that name."""


class TopicInfo(NamedTuple):
    id: str
    """Kafka gives a topic a new id when it is created again."""
    partitions: int


def replayed_offset(headers: Mapping[str, bytes | None]) -> int | None:
    offset = headers.get(REPLAY_HEADER)
    return int(offset) if offset and offset.isdigit() else None


def input_topics(spec: Spec) -> dict[str, str]:
    """Each source's topic."""
    topics = source_topics(spec)
    users = dict.fromkeys(output_topics(spec).values(), "stream-dq's own output")
    for name, topic in topics.items():
        if topic in users:
            raise SpecError(
                f'the source "{name}" and {users[topic]} both use the topic {topic}. '
                "Give the source a topic of its own."
            )
        users[topic] = f'the source "{name}"'
    return topics


def output_topics(spec: Spec) -> dict[str, str]:
    """The topic of each kind of event that the spec gives."""
    is_given = {"households": spec.households, "relations": spec.has_relations}
    kinds = [kind for kind in EVENT_TYPES if is_given.get(kind, True)]
    if spec.flat_rows:
        kinds += FLAT_KINDS.values()
    return {kind: output_topic(spec, kind) for kind in kinds}


def output_topic(spec: Spec, kind: str) -> str:
    return f"{spec.name}.{kind}"


def full_name(spec: Spec, topic: str) -> str:
    """Lets a person write "golden" for "dq.golden"."""
    known = {*input_topics(spec).values(), *output_topics(spec).values()}
    return f"{spec.name}.{topic}" if f"{spec.name}.{topic}" in known else topic


def topic_of_place(place: str) -> str:
    """A topic that was created again keeps its offsets under `topic@id`."""
    return place.partition("@")[0]


def describe_topics(admin: AdminClient, topics: Iterable[str]) -> dict[str, TopicInfo]:
    """An error if any of them does not exist."""
    found = {}
    for topic, answer in ask_about(admin, topics).items():
        try:
            description = answer.result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise InputError(f"Kafka does not let this user see the topic {topic}.") from None
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
            raise MissingTopicError(
                f"the topic {topic} does not exist. Run `stream-dq topics create`."
            ) from None
        found[topic] = TopicInfo(str(description.topic_id), len(description.partitions))
    return found


def require_named_topic(admin: AdminClient, topic: str, short_names: Iterable[str] = ()) -> None:
    """For a name that a person typed, and that `topics create` would not make."""
    try:
        describe_topics(admin, [topic])
    except MissingTopicError:
        known = [*short_names, *admin.list_topics(timeout=TIMEOUT).topics]
        hint = "".join(f' Did you mean "{each}"?' for each in get_close_matches(topic, known, n=1))
        raise InputError(
            f"the topic {topic} does not exist. A connector creates its topic only when it "
            f"sends the first row.{hint}"
        ) from None


def existing_topics(admin: AdminClient, topics: Iterable[str]) -> list[str]:
    """Those that this user can see."""
    found: list[str] = []
    for topic in topics:
        with suppress(InputError):
            found += describe_topics(admin, [topic])
    return found


def ask_about(admin: AdminClient, topics: Iterable[str]) -> dict[str, Future[Any]]:
    return admin.describe_topics(TopicCollection(list(topics)), request_timeout=TIMEOUT)
