"""Listing rejected messages, and sending them again after a fix."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from stream_dq.engine.stages.erased import mark_key, was_sent_before
from stream_dq.events import RejectEvent
from stream_dq.kafka.admin.changelog import Changelog
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.reading import Partition, origin_of, read_partitions, read_topic
from stream_dq.kafka.sending import Sender
from stream_dq.kafka.topics import REPLAY_HEADER, input_topics, output_topics, topic_of_place
from stream_dq.records import Change, Origin, record_key
from stream_dq.spec.model import Spec

_Record = tuple[str, str]
"""A topic and an id."""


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

    One is left out if a later message is about the same record, since it would undo that one.
    A replayed message is such a later message itself, so a second run sends nothing twice.
    """
    decoders = {
        topic: Decoder.for_source(spec, name, registry)
        for name, topic in input_topics(spec).items()
    }
    counts: Counter[str] = Counter()
    waiting: dict[_Record, Origin] = {}
    marks = Changelog(connection, spec).erasures
    for event in list_rejects(connection, spec, reason):
        topic = topic_of_place(event.origin)
        origin = Origin(
            topic, event.offset, event.partition, event.key, event.value, headers=event.headers
        )
        if event.truncated or event.partition is None or topic not in decoders:
            counts["not replayable"] += 1
        elif not isinstance(change := decoders[topic].decode(origin), Change):
            counts["still unreadable"] += 1
        elif (mark := marks.get(mark_key(record_key(change.source, change.id)))) and (
            was_sent_before(mark, Origin(event.origin, event.offset, event.partition))
        ):
            counts["forgotten"] += 1
        else:
            counts["superseded"] += (topic, change.id) in waiting
            waiting[topic, change.id] = origin
    counts["superseded"] += _drop_superseded(connection, decoders, waiting)
    counts["replayed"] = len(waiting)
    if not dry_run:
        with connection.explained(), Sender(connection) as sender:
            for origin in waiting.values():
                # An erasure that the changelog does not have yet must still keep it out.
                headers = {REPLAY_HEADER: b"%d" % origin.offset, **dict(origin.headers)}
                sender.send(
                    origin.place, origin.key, origin.value, origin.partition or 0, headers=headers
                )
    return counts


def _drop_superseded(
    connection: Connection, decoders: dict[str, Decoder], waiting: dict[_Record, Origin]
) -> int:
    starts: dict[Partition, int] = {}
    for origin in waiting.values():
        partition = origin.place, origin.partition or 0
        starts[partition] = min(origin.offset, starts.get(partition, origin.offset))
    before = len(waiting)
    for later in map(origin_of, read_partitions(connection, starts)):
        if isinstance(change := decoders[later.place].decode(later), Change):
            rejected = waiting.get((later.place, change.id))
            if (
                rejected
                and later.partition == rejected.partition
                and later.offset > rejected.offset
            ):
                del waiting[later.place, change.id]
    return before - len(waiting)
