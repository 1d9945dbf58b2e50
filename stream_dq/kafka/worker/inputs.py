"""Where each input partition resumes, and noticing when that place is gone."""

from collections.abc import Mapping

from confluent_kafka.admin import AdminClient

from stream_dq.engine.engine import Engine
from stream_dq.errors import StateError
from stream_dq.kafka.reading import Partition, offset_ranges
from stream_dq.kafka.topics import TopicInfo, describe_topics, input_topics

_WAY_OUT = "then run `stream-dq topics accept-loss`. See docs/how-to/operations.md."


def find_place(engine: Engine, topic: str, info: TopicInfo) -> str | None:
    """The name that the topic's offsets are stored under. None if it is not the topic we knew."""
    if engine.remember(f"topic {topic}", info.id) == info.id:
        return topic
    place = f"{topic}@{info.id}"
    return None if engine.offset(place, 0) is None else place


def adopt_topic(admin: AdminClient, engine: Engine, topic: str, info: TopicInfo) -> str:
    """Read a topic that was created again from its beginning, under a new name."""
    place = f"{topic}@{info.id}"
    first = offset_ranges(admin, [(topic, 0)])[topic, 0].start
    engine.apply([], {(place, 0): (first, first)})
    return place


def check_places(engine: Engine, topics: Mapping[str, TopicInfo]) -> dict[str, str]:
    places = {}
    for topic, info in topics.items():
        if (place := find_place(engine, topic, info)) is None:
            raise recreated_error(topic)
        places[topic] = place
    return places


def read_lag(admin: AdminClient, engine: Engine) -> dict[str, int]:
    """For each `topic:partition`, the offsets that the state has yet to pass. It writes nothing."""
    lag = {}
    for topic, info in describe_topics(admin, input_topics(engine.spec).values()).items():
        adopted = f"{topic}@{info.id}"
        place = topic if engine.offset(adopted, 0) is None else adopted
        partitions = [(topic, number) for number in range(info.partitions)]
        for (_, number), held in offset_ranges(admin, partitions).items():
            offset = engine.offset(place, number) or held.start
            lag[f"{topic}:{number}"] = max(held.stop - offset, 0)
    return lag


def recreated_error(topic: str) -> StateError:
    return StateError(
        f"the topic {topic} was deleted and created again, so the stored offsets do not fit it. "
        f"To read the new topic from its beginning, stop the workers, {_WAY_OUT}"
    )


def check_offset(partition: Partition, offset: int, held: range) -> None:
    topic, number = partition
    if offset < held.start:
        raise StateError(
            f"retention deleted offsets {offset:,} to {held.start - 1:,} of {topic} partition "
            f"{number} before they were read. Send those records again, {_WAY_OUT}"
        )
    if offset > held.stop:
        raise StateError(
            f"{topic} partition {number} ends at offset {held.stop:,}, but was read up to "
            f"{offset:,}: Kafka lost messages. Create the topic again and fill it, {_WAY_OUT}"
        )
