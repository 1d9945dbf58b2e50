"""Listing rejected messages, and sending them again after a fix."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import msgspec
from confluent_kafka import OFFSET_BEGINNING

from stream_dq.engine.stages.erased import mark_key, was_sent_before
from stream_dq.events import RejectEvent
from stream_dq.kafka.admin.changelog import Changelog
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.connect import TRUNCATED
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.reading import origin_of, partitions_of, read_partitions, read_topic
from stream_dq.kafka.sending import Sender
from stream_dq.kafka.topics import REPLAY_HEADER, input_topics, output_topics, topic_of_place
from stream_dq.records import Change, Origin, Ref, record_key
from stream_dq.spec.model import Spec


def list_rejects(connection: Connection, spec: Spec, reason: str = "") -> Iterator[RejectEvent]:
    """Those whose reason contains `reason`."""
    for message in read_topic(connection, output_topics(spec)["rejects"]):
        event = msgspec.json.decode(message.value() or b"", type=RejectEvent)
        if reason.casefold() in event.reason.casefold():
            yield event


def replay_rejects(
    connection: Connection, spec: Spec, registry: Registry, reason: str = "", dry_run: bool = False
) -> Counter[str]:
    """Put rejected messages back on their partitions, and count what became of each.

    One is left out if a later message is about its record or empties its table, since it would
    undo that one.
    A replayed message is such a later message itself, so a second run sends nothing twice.
    """
    decoders, counts = _decoders(spec, registry), Counter[str]()
    waiting: dict[str, dict[str, Origin]] = defaultdict(dict)  # By topic, and then by id.
    marks = Changelog(connection, spec).erasures
    for event in list_rejects(connection, spec, reason):
        origin = _message_of(event)
        topic = origin.place
        if event.truncated or event.partition is None or topic not in decoders:
            counts["not replayable"] += 1
        elif not isinstance(change := decoders[topic].decode(origin), Change):
            counts["still unreadable"] += 1
        elif (mark := marks.get(mark_key(record_key(change.source, change.id)))) and (
            was_sent_before(mark, Origin(event.origin, event.offset, event.partition))
        ):
            counts["forgotten"] += 1
        else:
            counts["superseded"] += change.id in waiting[topic]
            waiting[topic][change.id] = origin
    current = []
    for topic, rejected in waiting.items():
        outdated = set(_superseded(connection, decoders[topic], topic, rejected))
        current += [origin for id, origin in rejected.items() if id not in outdated]
    counts["superseded"] += sum(map(len, waiting.values())) - len(current)
    counts["replayed"] = len(current)
    if not dry_run:
        with connection.explained(), Sender(connection) as sender:
            for origin in current:
                # An erasure that the changelog does not have yet must still keep it out.
                headers = {REPLAY_HEADER: b"%d" % origin.offset, **dict(origin.headers)}
                sender.send(
                    origin.place, origin.key, origin.value, origin.partition or 0, headers=headers
                )
    return counts


def rejected_records(connection: Connection, spec: Spec, registry: Registry) -> set[Ref]:
    """Those that a replay might add, as far as their messages can be read yet."""
    decoders, found = _decoders(spec, registry), set()
    for event in list_rejects(connection, spec):
        origin = _message_of(event)
        if decoder := decoders.get(origin.place):
            change = decoder.decode(origin)
            if id := change.id if isinstance(change, Change) else decoder.id_in_key(origin):
                found.add(Ref(decoder.name, id))
    return found


def _decoders(spec: Spec, registry: Registry) -> dict[str, Decoder]:
    topics = input_topics(spec)
    return {topic: Decoder.for_source(spec, name, registry) for name, topic in topics.items()}


def _message_of(event: RejectEvent) -> Origin:
    topic = topic_of_place(event.origin)
    return Origin(
        topic, event.offset, event.partition, event.key, event.value, headers=event.headers
    )


def _superseded(
    connection: Connection, decoder: Decoder, topic: str, rejected: Mapping[str, Origin]
) -> Iterator[str]:
    """The ids whose rejected message is followed by another about its record, or by a truncate.

    All partitions are read, since a truncate is on any, and producers may place a key differently.
    """
    with connection.explained():
        starts = dict.fromkeys(partitions_of(connection.admin(), topic), OFFSET_BEGINNING)
    truncates, about = [], defaultdict(list)
    for message in map(origin_of, read_partitions(connection, starts)):
        item = decoder.decode(message)
        if isinstance(item, Change):
            for id in rejected.keys() & {item.id, (item.vacated or item).id}:
                about[id].append(message)
        elif item.reason == TRUNCATED:
            truncates.append(message)
    for id, message in rejected.items():
        # A reject keeps no timestamp. If the topic has lost the message, it is older than all.
        places = {(each.partition, each.offset): each for each in about[id]}
        message = places.get((message.partition, message.offset), message)
        if any(_follows(decoder, other, message) for other in [*about[id], *truncates]):
            yield id


def _follows(decoder: Decoder, message: Origin, earlier: Origin) -> bool:
    position, before = decoder.log_position(message), decoder.log_position(earlier)
    if message.key is None and before.table not in ("", position.table):
        return False  # Another table that shares the topic was truncated.
    if message.partition == earlier.partition:
        return message.offset > earlier.offset
    return before.is_before(position)
