"""Which records a spec's sources hold, as far as the topics tell. It needs no state."""

from collections.abc import Iterator
from contextlib import closing

from stream_dq.engine.plan import Plan
from stream_dq.engine.stages.prepare import sent_id
from stream_dq.kafka.admin.changelog import Changelog
from stream_dq.kafka.admin.latest import latest_events
from stream_dq.kafka.connection import Connection
from stream_dq.kafka.feeds.decoder import Decoder
from stream_dq.kafka.feeds.registry import Registry
from stream_dq.kafka.reading import offset_ranges, origin_of, partitions_of, read_partitions
from stream_dq.kafka.topics import describe_topics, input_topics, output_topics
from stream_dq.records import Change, Ref, parse_record_key
from stream_dq.runs.replacing import RecordSet


def held_records(connection: Connection, plan: Plan, registry: Registry) -> Iterator[Ref]:
    """Those that are published, and those that still wait in the input, each once.

    The offsets are read first. So a record that a worker applies meanwhile is on one side or both.
    """
    with connection.explained(), closing(RecordSet()) as held:
        offsets = Changelog(connection, plan.spec).offsets
        held.update(_published(connection, plan))
        for source, topic in input_topics(plan.spec).items():
            decoder = Decoder.for_source(plan.spec, source, registry)
            held.update(_waiting(connection, decoder, topic, offsets))
        yield from held


def _published(connection: Connection, plan: Plan) -> Iterator[Ref]:
    for message in latest_events(connection, output_topics(plan.spec)["membership"]):
        ref = parse_record_key((message.key() or b"").decode())
        if message.value() is not None and ref.id == sent_id(plan, ref.id):
            yield ref


def _waiting(
    connection: Connection, decoder: Decoder, topic: str, offsets: dict[str, int]
) -> Iterator[Ref]:
    admin = connection.admin()
    adopted = f"{topic}@{describe_topics(admin, [topic])[topic].id}"
    place = adopted if f"{adopted}:0" in offsets else topic
    starts = {}
    for partition, held in offset_ranges(admin, partitions_of(admin, topic)).items():
        reached = offsets.get(f"{place}:{partition[1]}", 0)
        starts[partition] = reached if held.start <= reached <= held.stop else held.start
    for message in read_partitions(connection, starts):
        change = decoder.decode(origin_of(message))
        if isinstance(change, Change) and not change.deleted:
            yield Ref(change.source, change.id)
